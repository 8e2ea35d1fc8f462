# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'items.c',
    'read.c',
    'read_item.c',
    'write.c',
)
