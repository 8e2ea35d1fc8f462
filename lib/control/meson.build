# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'buffer.c',
    'capture.c',
    'client.c',
    'commands.c',
    'control.c',
    'events.c',
    'listener.c',
    'maps.c',
    'metrics.c',
    'params.c',
    'ports.c',
    'programs.c',
    'request.c',
    'save.c',
    'stats.c',
    'telemetry.c',
)
