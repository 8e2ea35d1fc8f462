/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/support.h"

#include <alloca.h>
#include <string.h>

#include "analysis/isa.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define DEFINE_ATOMIC(name, type)                                                     \
	static uint64_t name(type *address, type value, uint64_t imm, type expected)  \
	{                                                                             \
		switch (imm & ~(uint64_t)BPF_FETCH) {                                 \
		case BPF_ADD:                                                         \
			return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);  \
		case BPF_AND:                                                         \
			return __atomic_fetch_and(address, value, __ATOMIC_SEQ_CST);  \
		case BPF_OR:                                                          \
			return __atomic_fetch_or(address, value, __ATOMIC_SEQ_CST);   \
		case BPF_XOR:                                                         \
			return __atomic_fetch_xor(address, value, __ATOMIC_SEQ_CST);  \
		case BPF_XCHG & ~BPF_FETCH:                                           \
			return __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST); \
		case XDPB_ATOMIC_LOAD:                                                \
			return __atomic_load_n(address, __ATOMIC_ACQUIRE);            \
		case XDPB_ATOMIC_STORE:                                               \
			__atomic_store_n(address, value, __ATOMIC_RELEASE);           \
			return 0;                                                     \
		default:                                                              \
			return __sync_val_compare_and_swap(address, expected, value); \
		}                                                                     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ATOMIC(atomic8, uint8_t)
DEFINE_ATOMIC(atomic16, uint16_t)
DEFINE_ATOMIC(atomic32, uint32_t)
DEFINE_ATOMIC(atomic64, uint64_t)

uint64_t
xdpb_support_atomic(void *address, uint64_t value, uint64_t imm, uint64_t bytes, uint64_t expected)
{
	switch (bytes) {
	case 1:
		return atomic8(address, (uint8_t)value, imm, (uint8_t)expected);
	case 2:
		return atomic16(address, (uint16_t)value, imm, (uint16_t)expected);
	case 4:
		return atomic32(address, (uint32_t)value, imm, (uint32_t)expected);
	default:
		return atomic64(address, value, imm, expected);
	}
}

uint64_t
xdpb_support_has_nul(const char *text, uint64_t size)
{
	return memchr(text, 0, size) != NULL;
}

uint64_t
xdpb_support_nested_call(struct xdpb_run *run, const struct xdpb_exec *target, uint64_t area_size)
{
	/* Usually 1 or 2 KB. Calls nest at most XDPB_MAX_TAIL_CALLS deep. */
	void *saved = alloca(area_size);

	memcpy(saved, run->engine_area, area_size);

	uint64_t result = xdpb_run_nested(run, target);
	memcpy(run->engine_area, saved, area_size);
	return result;
}
