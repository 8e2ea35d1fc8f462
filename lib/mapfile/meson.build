# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'apply.c',
    'check.c',
    'dump.c',
    'encode.c',
    'entry.c',
    'format.c',
    'global.c',
    'inner.c',
    'json.c',
    'json_parse.c',
    'mapfile.c',
    'scalar.c',
    'shape.c',
    'source.c',
    'target.c',
)
