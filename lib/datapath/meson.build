# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'attach.c',
    'broadcast.c',
    'burst.c',
    'counters.c',
    'cpumap.c',
    'datapath.c',
    'gro.c',
    'merge.c',
    'pass.c',
    'pool.c',
    'port.c',
    'recycle.c',
    'redirect.c',
    'ring.c',
    'socket.c',
    'transmit.c',
)
