# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'counters.c',
    'eal.c',
    'events.c',
    'frames.c',
    'map_options.c',
    'network_source.c',
    'shared_options.c',
    'subject.c',
    'testbed.c',
)
