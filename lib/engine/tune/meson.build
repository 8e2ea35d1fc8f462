# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'fold.c',
    'hot.c',
    'known.c',
    'link.c',
    'profile.c',
    'sampler.c',
    'search.c',
    'tables.c',
    'thread.c',
    'traffic.c',
    'tuner.c',
)
