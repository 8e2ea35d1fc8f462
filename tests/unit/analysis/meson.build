# SPDX-License-Identifier: BSD-3-Clause
test('analysis_range', executable('test_range', 'test_range.c', dependencies: unit_dep),
    suite: 'unit',
)

state_cases = custom_target(
    input: custom_target(
        input: 'states.s',
        output: 'states.o',
        command: [clang, '-target', 'bpf', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    ),
    output: 'states.h',
    command: [embed, '@INPUT@', '@OUTPUT@', '.text'],
)
test('analysis_states',
    executable('test_states', 'test_states.c', state_cases, dependencies: unit_dep),
    suite: 'unit',
)
