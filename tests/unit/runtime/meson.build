# SPDX-License-Identifier: BSD-3-Clause
holders = custom_target('holders.bpf.o',
    input: 'holders.bpf.c',
    output: 'holders.bpf.o',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
foreach name : ['runtime', 'mapfile']
    test(name,
        executable('test_' + name, 'test_' + name + '.c',
            c_args: '-DHOLDERS_OBJECT="@0@"'.format(holders.full_path()),
            dependencies: unit_dep,
        ),
        depends: holders,
        suite: 'unit',
    )
endforeach
