# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'config.c',
    'control.c',
    'dpdk.c',
    'fwd.c',
    'pools.c',
    'port_choice.c',
    'port_ethdev.c',
    'port_linux.c',
    'ports.c',
    'stats.c',
    'worker_choice.c',
    'worker_loop.c',
    'workers.c',
)
