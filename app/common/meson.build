# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'counters.c',
    'eal.c',
    'events.c',
    'frames.c',
    'map_options.c',
    'shared_options.c',
    'subject.c',
    'testbed.c',
)
