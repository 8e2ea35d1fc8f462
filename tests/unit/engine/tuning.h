/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of tuning share with their programs. */
#ifndef XDPB_TEST_TUNING_H
#define XDPB_TEST_TUNING_H

#include <linux/types.h>

enum {
	NAME = 7,
	MISSING = 0x7fffffff,
	LATE_BIT = 1 << 2, /* no address has it until a test sets it */
};

enum found {
	FOUND_RULES,
	FOUND_SETTING,
	FOUND_GLOBAL,
	FOUND_NAMED,
	FOUND_EMPTY,
	FOUND_SERVICE,
	FOUND_V4,
	FOUND_V6,
	FOUND_INNER,
	FOUND_COUNT,
};

/* What the programs that count do after they have added to their counters. */
enum look {
	LOOK_NOWHERE,
	LOOK_AT_A_BYTE,
	LOOK_BY_INDEX,
	LOOK_AS_A_KEY,
	LOOK_BY_FETCHING,
	LOOK_AFTER_A_TAIL_CALL,
	LOOK_IN_THE_INNER_MAP,
	REPLACE_IT,
	ADD_TO_A_HALF,
	SEND_A_RECORD,
	TAKE_A_LOCK,
	KEEP_THE_OLD_COUNT,
	KEEP_THE_NEW_COUNT,
	DOUBLE_IT,
	LOSE_A_COUNT,
	LOSE_AN_ATOMIC_COUNT,
	COUNT_AGAIN,
	ADD_BY_INDEX,
	ADD_ACROSS_WORDS,
	MOVE_A_COUNT,
	LOSE_A_COUNT_BY_INDEX,
	LOOKS,
};

/* What becomes of the packet's dynptr before a slice is taken. */
enum dynptr_change {
	DYNPTR_KEPT,
	DYNPTR_NARROWED,
	DYNPTR_REPLACED,
	DYNPTR_GARBLED,
	DYNPTR_CHANGES,
};

struct tally {
	__u64 packets;
	__u64 bytes;
	__u32 narrow_packets;
	__u32 narrow_bytes;
};

struct address {
	__u32 words[4];
};

struct prefix_v4 {
	__u32 length;
	__u32 address;
};

struct prefix_v6 {
	__u32 length;
	struct address address;
};

struct frame {
	struct address address;
	__u32 found[FOUND_COUNT];
};

#endif
