# SPDX-License-Identifier: BSD-3-Clause
# The part of the library behind xdpburst/device.h.
driver_sources = files(
    'bond.c',
    'device.c',
    'device_add.c',
    'device_af_xdp.c',
    'device_ethdev.c',
    'device_iface.c',
    'device_linux.c',
    'device_nic.c',
    'device_routes.c',
    'device_tap.c',
    'devices.c',
    'ethdev.c',
    'netdev.c',
    'pools.c',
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
