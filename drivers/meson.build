# SPDX-License-Identifier: BSD-3-Clause
driver_sources = files(
    'capture.c',
    'capture_link.c',
    'capture_pcap.c',
    'capture_pcapng.c',
    'ethdev.c',
    'iface.c',
    'netdev.c',
    'profile.c',
    'profile_intel.c',
    'profile_mlx5.c',
    'segmenter.c',
    'tap.c',
    'vnet.c',
)
driver_deps = [xdpburst_dep, dependency('libpcap'), dependency('zlib')]

drivers_dep = declare_dependency(
    include_directories: include_directories('.'),
    link_with: static_library('drivers', driver_sources, dependencies: driver_deps),
    dependencies: driver_deps,
)
