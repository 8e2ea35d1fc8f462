/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The string kfuncs. Each reads no further than its answer needs, so a string may lack its NUL
 * where a count or a match ends the search. A search gives an index, or ENOENT.
 */
#include "helper/character.h"
#include "helper/probe.h"

enum {
	MAX_LENGTH = 65536, /* the kernel gives up here, with E2BIG */
};

/* Latin-1's capitals count too. */
static int
folded(int c)
{
	return c >= 0xc0 && c <= 0xde && c != 0xd7 ? c + ('a' - 'A') : to_lower((uint8_t)c);
}

static inline int
char_at(struct xdpb_probe *text, uint64_t index, bool ignores_case)
{
	int c = xdpb_probe_byte(text, index);

	return ignores_case && c > 0 ? folded(c) : c;
}

static int
compare(struct xdpb_run *run, uint64_t left_address, uint64_t right_address, uint64_t count,
        bool ignores_case)
{
	struct xdpb_probe left;
	struct xdpb_probe right;

	if (!xdpb_probe_open(&left, run, left_address) ||
	    !xdpb_probe_open(&right, run, right_address))
		return -ERANGE;
	for (int i = 0; i < MAX_LENGTH; i++) {
		if ((uint64_t)i == count)
			return 0;

		int a = char_at(&left, i, ignores_case);
		int b = char_at(&right, i, ignores_case);

		if (a < 0 || b < 0)
			return -EFAULT;
		if (a != b || a == '\0')
			return (a > b) - (a < b);
	}
	return -E2BIG;
}

/* The index of `wanted`, of the NUL or `count`, whichever is first. `*found` tells if `wanted`. */
static int
scan(struct xdpb_probe *text, uint64_t count, int wanted, bool *found)
{
	*found = false;
	for (int i = 0; i < MAX_LENGTH; i++) {
		if ((uint64_t)i == count)
			return i;

		int c = xdpb_probe_byte(text, i);

		if (c < 0)
			return c;
		*found = c == wanted;
		if (*found || c == '\0')
			return i;
	}
	return -E2BIG;
}

static int
find_char(struct xdpb_run *run, uint64_t address, uint64_t count, uint8_t wanted, bool or_end)
{
	struct xdpb_probe text;
	bool found;

	if (!xdpb_probe_open(&text, run, address))
		return -ERANGE;

	int index = scan(&text, count, wanted, &found);

	return index < 0 || found || or_end ? index : -ENOENT;
}

/* How many characters at the start are all in the set, or all outside it. */
static int
span(struct xdpb_run *run, uint64_t text_address, uint64_t set_address, bool in_set)
{
	struct xdpb_probe text;
	struct xdpb_probe set;

	if (!xdpb_probe_open(&text, run, text_address) || !xdpb_probe_open(&set, run, set_address))
		return -ERANGE;
	for (int i = 0; i < MAX_LENGTH; i++) {
		int c = xdpb_probe_byte(&text, i);
		bool found;

		if (c <= 0)
			return c < 0 ? c : i;

		int index = scan(&set, MAX_LENGTH, c, &found);

		if (index < 0)
			return index;
		if (found != in_set)
			return i;
	}
	return -E2BIG;
}

struct search {
	struct xdpb_probe text;
	struct xdpb_probe word;
	uint64_t count; /* of the text's characters that may be used */
	bool ignores_case;
};

/* 1 if the word stands at `start`, 0 if it may still stand later, or an error. */
static int
stands_at(struct search *search, uint64_t start)
{
	for (uint64_t i = 0; i < MAX_LENGTH; i++) {
		int wanted = char_at(&search->word, i, search->ignores_case);

		if (wanted <= 0)
			return wanted < 0 ? wanted : 1;
		if (start + i == search->count)
			return -ENOENT;

		int c = char_at(&search->text, start + i, search->ignores_case);

		if (c <= 0)
			return c < 0 ? c : -ENOENT;
		if (c != wanted)
			return 0;
	}
	return -E2BIG;
}

static int
find_word(struct xdpb_run *run, uint64_t text, uint64_t word, uint64_t count, bool ignores_case)
{
	struct search search = {.count = count, .ignores_case = ignores_case};

	if (!xdpb_probe_open(&search.text, run, text) || !xdpb_probe_open(&search.word, run, word))
		return -ERANGE;
	for (int start = 0; start < MAX_LENGTH; start++) {
		int result = stands_at(&search, start);

		if (result != 0)
			return result < 0 ? result : start;
	}
	return -E2BIG;
}

HELPER(last_char, address, wanted)
{
	struct xdpb_probe text;
	int last = -ENOENT;

	if (!xdpb_probe_open(&text, run, address))
		return from_signed(-ERANGE);
	for (int i = 0; i < MAX_LENGTH; i++) {
		int c = xdpb_probe_byte(&text, i);

		if (c < 0)
			return from_signed(c);
		/* Alone among these, it takes a whole int. */
		if (c == (int)wanted)
			last = i;
		if (c == '\0')
			return from_signed(last);
	}
	return from_signed(-E2BIG);
}

/* Defines a kfunc of the arguments a, b and c. */
#define KFUNC(function, result)             \
	HELPER(function, a, b, c)           \
	{                                   \
		return from_signed(result); \
	}

KFUNC(compare_all, compare(run, a, b, MAX_LENGTH, false))
KFUNC(compare_all_folded, compare(run, a, b, MAX_LENGTH, true))
KFUNC(compare_some_folded, compare(run, a, b, c, true))
KFUNC(first_char, find_char(run, a, MAX_LENGTH, (uint8_t)b, false))
KFUNC(first_char_or_end, find_char(run, a, MAX_LENGTH, (uint8_t)b, true))
KFUNC(first_char_within, find_char(run, a, b, (uint8_t)c, false))
KFUNC(length, find_char(run, a, MAX_LENGTH, '\0', true))
KFUNC(length_within, find_char(run, a, b, '\0', true))
KFUNC(span_inside, span(run, a, b, true))
KFUNC(span_outside, span(run, a, b, false))
KFUNC(first_word, find_word(run, a, b, MAX_LENGTH, false))
KFUNC(first_word_folded, find_word(run, a, b, MAX_LENGTH, true))
KFUNC(first_word_within, find_word(run, a, b, c, false))
KFUNC(first_word_within_folded, find_word(run, a, b, c, true))

#define ROW(kfunc, function, ...)             \
	{.name = (kfunc),                     \
	 .fn = (function),                    \
	 .args = {__VA_ARGS__},               \
	 .result = RETURNS_UP_TO(MAX_LENGTH), \
	 .flags = XDPB_PROBES}

const struct xdpb_helper xdpb_probe_text_helpers[] = {
	ROW("bpf_strcmp", compare_all, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strcasecmp", compare_all_folded, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strncasecmp", compare_some_folded, ARG(NUMBER), ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strchr", first_char, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strchrnul", first_char_or_end, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strnchr", first_char_within, ARG(NUMBER), ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strrchr", last_char, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strlen", length, ARG(NUMBER)),
	ROW("bpf_strnlen", length_within, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strspn", span_inside, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strcspn", span_outside, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strstr", first_word, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strcasestr", first_word_folded, ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strnstr", first_word_within, ARG(NUMBER), ARG(NUMBER), ARG(NUMBER)),
	ROW("bpf_strncasestr", first_word_within_folded, ARG(NUMBER), ARG(NUMBER), ARG(NUMBER)),
	{0},
};
