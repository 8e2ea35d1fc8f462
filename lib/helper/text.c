/* SPDX-License-Identifier: BSD-3-Clause */
/* Comparing strings and reading numbers from them. */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

#include "helper/character.h"

enum {
	MAX_NUMBER_LENGTH = 63, /* the kernel reads no further */
	NOT_A_DIGIT = 16,
};

struct number {
	uint64_t magnitude;
	bool negative;
};

HELPER(compare, left_arg, size, right_arg)
{
	const uint8_t *left = as_pointer(left_arg);
	const uint8_t *right = as_pointer(right_arg);

	for (uint32_t i = 0; i < (uint32_t)size; i++) {
		/* Read once: another worker may be writing `left`. */
		uint8_t c = __atomic_load_n(&left[i], __ATOMIC_RELAXED);

		if (c != right[i])
			return from_signed(c < right[i] ? -1 : 1);
		if (c == '\0')
			break;
	}
	return 0;
}

static unsigned int
digit_value(uint8_t c)
{
	if (is_digit(c))
		return c - '0';
	return to_lower(c) >= 'a' && to_lower(c) <= 'f' ? to_lower(c) - 'a' + 10 : NOT_A_DIGIT;
}

/* Returns how many characters of the NUL-terminated text it used, or an error. */
static int
read_digits(const uint8_t *text, uint64_t base, uint64_t *value)
{
	bool hex_prefix = text[0] == '0' && to_lower(text[1]) == 'x';

	if (base == 0 && hex_prefix && digit_value(text[2]) != NOT_A_DIGIT)
		base = 16;
	else if (base == 0)
		base = text[0] == '0' ? 8 : 10;

	int first = base == 16 && hex_prefix ? 2 : 0;
	int end = first;

	for (*value = 0; digit_value(text[end]) < base; end++) {
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit_value(text[end]), value))
			return -ERANGE;
	}
	return end > first ? end : -EINVAL;
}

static int64_t
read_number(const uint8_t *text, uint64_t length, uint64_t base, struct number *number)
{
	uint8_t digits[MAX_NUMBER_LENGTH + 1] = {0};
	uint64_t start = 0;

	if (base != 0 && base != 8 && base != 10 && base != 16)
		return -EINVAL;
	while (start < length && is_space(text[start]))
		start++;
	number->negative = start < length && text[start] == '-';
	start += number->negative;
	if (start == length)
		return -EINVAL;
	memcpy(digits, text + start, RTE_MIN(length - start, (uint64_t)MAX_NUMBER_LENGTH));

	int used = read_digits(digits, base, &number->magnitude);

	return used < 0 ? used : (int64_t)start + used;
}

static void
store_result(uint64_t result, uint64_t value)
{
	memcpy(as_pointer(result), &value, sizeof(value));
}

/* As in the kernel, both clear the result first, which shows where it overlaps the text. */
HELPER(to_signed, text, length, base, result)
{
	struct number number = {0};

	store_result(result, 0);

	int64_t used = read_number(as_pointer(text), length, base, &number);

	if (used < 0)
		return from_signed(used);
	if (number.magnitude > (uint64_t)INT64_MAX + number.negative)
		return from_signed(-ERANGE);
	store_result(result, number.negative ? -number.magnitude : number.magnitude);
	return from_signed(used);
}

HELPER(to_unsigned, text, length, base, result)
{
	struct number number = {0};

	store_result(result, 0);

	int64_t used = read_number(as_pointer(text), length, base, &number);

	if (used < 0)
		return from_signed(used);
	if (number.negative)
		return from_signed(-EINVAL);
	store_result(result, number.magnitude);
	return from_signed(used);
}

#define CONVERTS(helper, function)                            \
	{                                                     \
		.name = (helper), .fn = (function), .args = { \
			ARG_SIZED_BY(2, 0),                   \
			ARG(NUMBER),                          \
			ARG(NUMBER),                          \
			ARG_FIXED(8, XDPB_ARG_WRITTEN)        \
		}                                             \
	}

const struct xdpb_helper xdpb_string_helpers[] = {
	{
		.name = "bpf_strncmp",
		.fn = compare,
		.args = {ARG_SIZED_BY(2, 0), ARG(NUMBER), ARG(STRING)},
		.result = RETURNS_RANGE(-1, 1),
	},
	CONVERTS("bpf_strtol", to_signed),
	CONVERTS("bpf_strtoul", to_unsigned),
	{0},
};
