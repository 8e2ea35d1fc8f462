# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'bits.c',
    'checksum.c',
    'device.c',
    'dynptr.c',
    'flow.c',
    'format.c',
    'holdings.c',
    'maps.c',
    'output.c',
    'packet.c',
    'print.c',
    'redirect.c',
    'run.c',
    'system.c',
    'table.c',
    'text.c',
)
