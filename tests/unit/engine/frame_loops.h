/* SPDX-License-Identifier: BSD-3-Clause */
/* Loops over a frame, which the test runs both as BPF and as its own code. */
#ifndef XDPB_TEST_FRAME_LOOPS_H
#define XDPB_TEST_FRAME_LOOPS_H

#include <linux/types.h>

/* A frame starts with this. The loop gets `number`, and leaves its sum and its place there. */
struct loop_header {
	__u64 number;
	__u64 place;
};

typedef __u16 word16 __attribute__((may_alias));
typedef __u32 word32 __attribute__((may_alias));

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and statements. */
#define FRAME_LOOP(name, sum_type, word_type, step, counter, goes_on, add)                        \
	static inline __attribute__((always_inline)) void name##_loop(struct loop_header *header, \
	                                                              const void *end)            \
	{                                                                                         \
		word_type *first = (void *)(header + 1);                                          \
		word_type *word = first;                                                          \
		const __u64 number = header->number;                                              \
		sum_type sum = (sum_type)number;                                                  \
                                                                                                  \
		for (counter; (const void *)(word + (step)) <= end && (goes_on); word += (step))  \
			add;                                                                      \
		header->number = sum;                                                             \
		header->place = word - first;                                                     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* Such loops are done many turns at once. */
#define QUICK_LOOPS(X)                                                                            \
	X(pairs, __u32, word16, 1, int n = 0, n++ < 750, sum += *word)                            \
	X(swapped_pairs, __u32, word16, 1, int n = 750, n-- > 0, sum += __builtin_bswap16(*word)) \
	X(short_sum, __u16, word16, 1, int n = 0, n++ < 750, sum += *word)                        \
	X(bytes, __u64, __u8, 1, __u16 n = 0, n++ < (__u16)number, sum += *word)                  \
	X(wide_words, __u64, word32, 1, __u32 n = 0, n++ != 300, sum += *word)                    \
	X(narrow_words, __u32, word32, 1, long n = 0, n++ < (int)number, sum += *word)            \
	X(swapped_words, __u64, word32, 1, int n = 0, n++ < 400, sum += __builtin_bswap32(*word)) \
	X(three_at_once, __u32, word16, 3, int n = 0, n++ < 200,                                  \
	  sum += word[2] + word[0] + word[1])                                                     \
	X(wrapping_count, __u32, word16, 1, __u8 n = (__u8)number, n++ != 100, sum += *word)      \
	X(signed_count, __u32, word16, 1, int n = (__s16)number, n++ < 200, sum += *word)

#define OTHER_LOOPS(X)                                                                             \
	X(every_second, __u32, word16, 2, int n = 0, n++ < 400, sum += *word)                      \
	X(one_twice, __u32, word16, 2, int n = 0, n++ < 400, sum += word[0] + 2 * word[1])         \
	X(half_swapped, __u32, word16, 2, int n = 0, n++ < 400,                                    \
	  sum += word[0] + __builtin_bswap16(word[1]))                                             \
	X(folding, __u32, word16, 1, int n = 0, n++ < 750,                                         \
	  sum = (sum & 0xffff) + (sum >> 16) + *word)                                              \
	X(up_to_a_zero, __u32, __u8, 1, int n = 0, n++ < 750 && *word != 0, sum += *word)          \
	X(masking, __u32, __u8, 1, int n = 0, n++ < 1400, *word ^= number)                         \
	X(masking_by_place, __u32, __u8, 1, int n = 0, n++ < 1400, *word ^= number >> 8 * (n & 7)) \
	X(moving_down, __u32, __u8, 1, int n = 0, n++ < 1400, word[-3] = *word)                    \
	X(smearing, __u32, __u8, 2, int n = 0, n++ < 700, word[1] = word[-1] + *word)              \
	X(clearing, __u32, word16, 1, __u8 n = (__u8)number, n++ != 100, *word = 0)                \
	X(counting, __u32, __u8, 1, int n = 0, n++ < (__u16)number, sum += *word > 100)            \
	X(clipping, __u32, __u8, 1, int n = 0, n++ < 1400, if (*word > 200) *word = sum++)         \
	X(hashing, __u32, __u8, 1, int n = 0, n++ < 1400, sum = (sum ^ *word) * 16777619)          \
	X(uneven_count, __u32, __u8, 1, int n = 0, n < 900, n += 1 + (*word > 100))                \
	X(unknown_step, __u32, __u8, 1, __u32 n = 0, n < 9000, (n += (__u8)number, (*word)++))     \
	X(stored_count, __u32, __u8, 1, volatile int n = 0, n++ < 900, *word += sum++)

QUICK_LOOPS(FRAME_LOOP)
OTHER_LOOPS(FRAME_LOOP)

#endif
