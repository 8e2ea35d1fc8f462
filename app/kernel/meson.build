# SPDX-License-Identifier: BSD-3-Clause
embedded += custom_target('feeder.o',
    input: 'feeder.bpf.c',
    output: 'feeder.o',
    depend_files: 'feeder.h',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)

app_sources += files(
    'convert.c',
    'convert_maps.c',
    'convert_text.c',
    'elf_copy.c',
    'libbpf_watch.c',
    'load.c',
    'maps.c',
    'network.c',
    'rtnetlink.c',
    'run.c',
    'speed_kernel.c',
    'stand_in.c',
    'substitute.c',
    'substitute_cookie.c',
    'verify.c',
)
