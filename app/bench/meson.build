# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'bench.c',
    'cycle.c',
    'experiments.c',
    'heat.c',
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

# The one part of the command that sees inside the library: it calls the library's own maps.
native_programs = static_library('native', 'native.c',
    include_directories: include_directories('../../bpf_progs'),
    dependencies: xdpburst_private_dep,
)
