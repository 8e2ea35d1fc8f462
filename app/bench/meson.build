# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'bench.c',
    'cycle.c',
    'experiments.c',
    'measurement.c',
    'native.c',
    'paths.c',
    'programs.c',
    'suite.c',
    'traffic.c',
    'wire.c',
)

embedded += custom_target('verdicts.o',
    input: 'verdicts.bpf.c',
    output: 'verdicts.o',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
foreach name : ['balancer', 'blocklist', 'drop', 'firewall', 'macswap', 'ratelimit']
    embedded += bpf_progs[name]
endforeach
