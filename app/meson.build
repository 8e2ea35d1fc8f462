# SPDX-License-Identifier: BSD-3-Clause
app_sources = files(
    'bench/bench.c',
    'bench/cycle.c',
    'check.c',
    'commands.c',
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
    'replay/out_dir.c',
    'replay/replay.c',
    'replay/trace.c',
)
subdir('fwd')

subdir('compare')

app_include = include_directories('common')
app_deps = [drivers_dep, libbpf, cc.find_library('m')]
commands_dep = declare_dependency(
    include_directories: app_include,
    link_with: static_library('commands', app_sources,
        include_directories: app_include,
        dependencies: app_deps,
    ),
    dependencies: app_deps,
)

xdpburst = executable('xdpburst', 'main.c', dependencies: commands_dep, install: true)

subdir('manual')
