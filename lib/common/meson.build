# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'arena.c',
    'error.c',
    'rcu.c',
    'sized.c',
    'text.c',
)
