# SPDX-License-Identifier: BSD-3-Clause
helper_sources = files(
    'bits.c',
    'checksum.c',
    'device.c',
    'dynptr.c',
    'fast_clock.c',
    'flow.c',
    'format.c',
    'holdings.c',
    'maps.c',
    'output.c',
    'packet.c',
    'print.c',
    'redirect.c',
    'route.c',
    'run.c',
    'system.c',
    'table.c',
    'text.c',
)
lib_sources += helper_sources
