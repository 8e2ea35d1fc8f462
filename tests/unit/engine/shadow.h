/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of a per-CPU value's shadow share with their programs. */
#ifndef XDPB_TEST_SHADOW_H
#define XDPB_TEST_SHADOW_H

/* What happens to the value between the stores and the loads. */
enum change {
	CHANGE_NOTHING,
	CHANGE_A_BYTE,
	CHANGE_ACROSS_WORDS,
	CHANGE_BY_INDEX,
	CHANGE_ATOMICALLY,
	CHANGE_BY_EXCHANGE,
	CHANGE_BY_HELPER,
	CHANGE_BY_UPDATE,
	CHANGE_BY_CPU_NUMBER,
	CHANGE_THIS_OR_THE_STACK,
	CHANGE_IN_A_LOOP,
	CHANGE_IN_A_CALLEE,
	CHANGES,
};

#endif
