# SPDX-License-Identifier: BSD-3-Clause
embedded += custom_target('feeder.o',
    input: 'feeder.bpf.c',
    output: 'feeder.o',
    depend_files: 'feeder.h',
    command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)

app_sources += files(
    'child.c',
    'compare.c',
    'contents.c',
    'difference.c',
    'here.c',
    'kernel_load.c',
    'kernel_maps.c',
    'kernel_run.c',
    'libbpf_watch.c',
    'omissions.c',
    'results_read.c',
    'results_write.c',
    'speed.c',
    'speed_here.c',
    'speed_kernel.c',
    'stand_in.c',
    'substitute.c',
    'trial.c',
    'verify.c',
)
