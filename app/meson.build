# SPDX-License-Identifier: BSD-3-Clause
app_sources = files(
    'bench/bench.c',
    'bench/cycle.c',
    'check.c',
    'common/counters.c',
    'common/eal.c',
    'common/events.c',
    'common/frames.c',
    'common/help.c',
    'common/input.c',
    'common/message.c',
    'common/options.c',
    'common/outputs.c',
    'common/progress.c',
    'common/report.c',
    'common/shared_options.c',
    'common/staged_file.c',
    'common/subject.c',
    'common/testbed.c',
    'main.c',
    'replay/out_dir.c',
    'replay/replay.c',
    'replay/trace.c',
)
subdir('fwd')

subdir('compare')

xdpburst = executable('xdpburst', app_sources,
    include_directories: include_directories('common'),
    dependencies: [drivers_dep, libbpf, cc.find_library('m')],
    build_by_default: false,
)
