# SPDX-License-Identifier: BSD-3-Clause
test('common', executable('test_common', 'test_common.c', dependencies: unit_dep), suite: 'unit')
