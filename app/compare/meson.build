# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'compare.c',
    'difference.c',
    'multipath.c',
    'speed.c',
)
