# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['concurrent', 'floods', 'growth', 'hash', 'lpm', 'shared', 'types', 'walk']
    test('map_' + name,
        executable('test_map_' + name, 'test_@0@.c'.format(name), dependencies: unit_dep),
        suite: 'unit',
    )
endforeach

map_probe = custom_target('map_probe',
    input: 'probe.bpf.c',
    output: 'probe.bpf.o',
    depend_files: 'probe.h',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
kernel_map_dep = declare_dependency(
    include_directories: include_directories('.'),
    link_with: static_library('kernel_map', 'kernel.c', dependencies: xdpburst_private_dep),
    dependencies: unit_dep,
)
test('map_kernel', executable('test_map_kernel', 'test_kernel.c', dependencies: kernel_map_dep),
    args: map_probe,
    suite: 'unit',
)
