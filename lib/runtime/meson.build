# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'budget.c',
    'choices.c',
    'describe.c',
    'element.c',
    'events.c',
    'holder.c',
    'inherit.c',
    'load.c',
    'maps.c',
    'object.c',
    'pages.c',
    'program.c',
    'walk.c',
)
