# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'machine.c',
    'timing.c',
)
