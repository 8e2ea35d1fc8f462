# SPDX-License-Identifier: BSD-3-Clause
driver_sources = files(
    'af_xdp.c',
    'bond.c',
    'checksum.c',
    'ethdev.c',
    'ethdev_events.c',
    'iface.c',
    'netdev.c',
    'profile.c',
    'profile_intel.c',
    'profile_mlx5.c',
    'segmenter.c',
    'takeover.c',
    'tap.c',
    'tc.c',
    'vnet.c',
)

# The programs that Linux runs for us.
foreach name : ['af_xdp', 'takeover']
    object = custom_target(name + '.o',
        input: name + '.bpf.c',
        output: name + '.o',
        depend_files: 'takeover_settings.h',
        command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    driver_sources += custom_target(name + '.inc',
        input: object,
        output: name + '.inc',
        command: [embed, '@INPUT@', '@OUTPUT@'],
    )
endforeach

driver_deps = [xdpburst_dep, libbpf, dependency('zlib')]

drivers_dep = declare_dependency(
    include_directories: include_directories('.'),
    link_with: static_library('drivers', driver_sources, dependencies: driver_deps),
    dependencies: driver_deps,
)
