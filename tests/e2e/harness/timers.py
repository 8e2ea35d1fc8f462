# SPDX-License-Identifier: BSD-3-Clause
"""The orders that progs/timers.c takes."""

import struct
from collections import namedtuple

from .bpf import compile_bpf

UPDATE, DELETE, INIT, SET_CALLBACK, START, CANCEL, NEXT_CALL = range(7)
LINGER, NOTHING, DELETE_ITSELF, REPEAT, CANCEL_ITSELF, CANCEL_NEXT = range(6)
REPLACE_ITSELF, RENEW_ITSELF = 6, 7
REALTIME, MONOTONIC, BOOTTIME = 0, 1, 7
ABSOLUTE, PINNED = 1, 2
KINDS = ["ARRAY", "HASH", "LRU_HASH"]
MILLISECOND = 10**6
DAY = 86400 * 10**9

LAYOUT = struct.Struct("IIQQq")
Call = namedtuple("Call", "key time callback result")


def timers_object(kind="HASH", **macros):
    macros["KIND"] = f"BPF_MAP_TYPE_{kind}"
    return compile_bpf("timers.c", flags=[f"-D{name}={text}" for name, text in macros.items()])


def order(operation, key=0, first=0, second=0):
    return LAYOUT.pack(operation, key, first % 2**64, second, 0).ljust(60, b"\0")


def result_of(frame):
    return LAYOUT.unpack_from(frame)[-1]


def call_in(data):
    """What an entry of the map `calls`, or the answer to NEXT_CALL, says. None if it is empty."""
    call = Call(*LAYOUT.unpack_from(data)[1:])
    return call if call.time else None


def armed(key, delay, action=NOTHING, flags=0, clock=MONOTONIC, callback=0):
    return [
        order(UPDATE, key, action),
        order(INIT, key, clock),
        order(SET_CALLBACK, key, callback),
        order(START, key, delay, flags),
    ]
