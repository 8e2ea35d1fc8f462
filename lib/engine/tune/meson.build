# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'fold.c',
    'hot.c',
    'index.c',
    'index_hash.c',
    'index_loads.c',
    'index_trie.c',
    'known.c',
    'link.c',
    'profile.c',
    'restart.c',
    'sampler.c',
    'sums.c',
    'tables.c',
    'thread.c',
    'traffic.c',
    'tuner.c',
)
