# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'compare.c',
    'difference.c',
    'speed.c',
)
