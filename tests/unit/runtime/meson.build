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

scarce = []
foreach name : [
    'aligned_alloc',
    'btf__free',
    'btf__new',
    'calloc',
    'free',
    'malloc',
    'mmap64',
    'mprotect',
    'munmap',
    'open_memstream',
    'realloc',
    'reallocarray',
    'rte_bpf_destroy',
    'rte_bpf_load',
    'strdup',
    'xdpb_arena_alloc',
]
    scarce += '-Wl,--wrap=' + name
endforeach
test('scarcity',
    executable('test_scarcity', 'test_scarcity.c', 'scarcity.c',
        link_args: scarce,
        dependencies: unit_dep,
    ),
    args: [
        holders, files('holders.json'),
        bpf_progs['blocklist'], files('unnamed.json'),
        test_objects['calls.v3'],
    ],
    suite: 'unit',
    timeout: 120,
)
