# SPDX-License-Identifier: BSD-3-Clause
embedded = []
app_sources = files(
    'check.c',
    'commands.c',
    'common/counters.c',
    'common/eal.c',
    'common/events.c',
    'common/file.c',
    'common/frames.c',
    'common/guess.c',
    'common/help.c',
    'common/input.c',
    'common/machine.c',
    'common/message.c',
    'common/options.c',
    'common/outputs.c',
    'common/progress.c',
    'common/race.c',
    'common/report.c',
    'common/shared_options.c',
    'common/staged_file.c',
    'common/subject.c',
    'common/testbed.c',
    'replay/out_dir.c',
    'replay/replay.c',
    'replay/trace.c',
)
subdir('ctl')
subdir('fwd')

subdir('compare')
subdir('bench')

app_sources += custom_target('embedded.c',
    input: ['common/embed_files.py', embedded],
    output: 'embedded.c',
    capture: true,
    command: [find_program('python3'), '@INPUT@'],
)

app_include = include_directories('common')
app_deps = [drivers_dep, libbpf, cc.find_library('m')]
commands_dep = declare_dependency(
    include_directories: app_include,
    link_with: static_library('commands', app_sources,
        # bench/native.c includes the example programs.
        include_directories: [app_include, '../bpf_progs'],
        dependencies: app_deps,
    ),
    dependencies: app_deps,
)

xdpburst = executable('xdpburst', 'main.c', dependencies: commands_dep, install: true)

subdir('manual')
