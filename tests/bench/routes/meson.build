# SPDX-License-Identifier: BSD-3-Clause
route_feeder = custom_target('route_feeder',
    input: 'feeder.bpf.c',
    output: 'feeder.bpf.o',
    depend_files: 'feeder.h',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
benchmark('routes',
    executable('bench_routes', 'bench_routes.c', 'internet.c', 'in_kernel.c',
        link_with: stopwatch,
        include_directories: '../datapath',
        dependencies: [traffic_dep, kernel_map_dep],
    ),
    args: [bpf_progs['router'], route_feeder],
    verbose: true,
    timeout: 300,
)
