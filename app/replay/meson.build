# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'out_dir.c',
    'replay.c',
    'trace.c',
)
