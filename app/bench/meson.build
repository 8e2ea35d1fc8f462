# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'bench.c',
    'cycle.c',
    'disturbances.c',
    'experiments.c',
    'map_files.c',
    'measurement.c',
    'paths.c',
    'programs.c',
    'second.c',
    'suite.c',
    'traffic.c',
    'wire.c',
)

# Unlike the rest of the command, these reach into the maps as an engine does.
ceilings = static_library('ceilings',
    'ceiling/balancer.c',
    'ceiling/firewall.c',
    'ceiling/gateway.c',
    # DPDK's -march tunes for old CPUs: its bit scans wait for their own destination.
    c_args: cc.get_supported_arguments('-mtune=generic', '-funroll-loops', '-fno-tree-vectorize'),
    include_directories: '../../bpf_progs',
    dependencies: xdpburst_private_dep,
)

embedded += custom_target('verdicts.o',
    input: 'verdicts.bpf.c',
    output: 'verdicts.o',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
foreach name : ['balancer', 'blocklist', 'drop', 'firewall', 'gateway', 'macswap', 'ratelimit']
    embedded += bpf_progs[name]
endforeach
