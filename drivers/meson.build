# SPDX-License-Identifier: BSD-3-Clause
driver_sources = files(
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

drivers_dep = declare_dependency(
    include_directories: include_directories('.'),
    link_with: static_library('drivers', driver_sources, dependencies: xdpburst_dep),
    dependencies: xdpburst_dep,
)
