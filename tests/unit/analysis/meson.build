# SPDX-License-Identifier: BSD-3-Clause
test('analysis_range', executable('test_range', 'test_range.c', dependencies: unit_dep),
    suite: 'unit',
)
