# SPDX-License-Identifier: BSD-3-Clause
support_tables = executable('support_tables', 'support_tables.c',
    dependencies: xdpburst_private_dep,
)
support_page = files('../doc/support.md')

run_target('update-support', command: [support_tables, 'update', support_page])
test('support_matrix', support_tables, args: ['check', support_page], suite: 'unit')
