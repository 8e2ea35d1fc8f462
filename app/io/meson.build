# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'embedded.c',
    'file.c',
    'input.c',
    'outputs.c',
    'report.c',
    'staged_file.c',
)
