/* SPDX-License-Identifier: BSD-3-Clause */
/* BPF's operations on plain numbers, from RFC 9669. It shares nothing with the library. */
#ifndef XDPB_TEST_ARITHMETIC_H
#define XDPB_TEST_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

#include <linux/bpf.h>

#define BINARY_OPERATIONS                                                                        \
	BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_MOD, BPF_OR, BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH, \
		BPF_ARSH
#define CONDITIONS                                                                          \
	BPF_JEQ, BPF_JNE, BPF_JGT, BPF_JGE, BPF_JLT, BPF_JLE, BPF_JSGT, BPF_JSGE, BPF_JSLT, \
		BPF_JSLE, BPF_JSET

static inline uint64_t
as_unsigned(uint64_t number, unsigned int width)
{
	return number << (64 - width) >> (64 - width);
}

static inline int64_t
as_signed(uint64_t number, unsigned int width)
{
	return (int64_t)(number << (64 - width)) >> (64 - width);
}

static inline uint64_t
swapped(uint64_t number, unsigned int width)
{
	uint64_t result = 0;

	for (unsigned int bit = 0; bit < width; bit += 8)
		result = result << 8 | (uint8_t)(number >> bit);
	return result;
}

static inline uint64_t
divided(bool remainder, bool is_signed, unsigned int width, uint64_t a, uint64_t b)
{
	int64_t x = as_signed(a, width);
	int64_t y = as_signed(b, width);

	if (b == 0)
		return remainder ? a : 0;
	if (!is_signed)
		return remainder ? a % b : a / b;
	if (y == -1)
		return remainder ? 0 : -a;
	return (uint64_t)(remainder ? x % y : x / y);
}

static inline uint64_t
evaluate(unsigned int op, bool is_signed, unsigned int width, uint64_t a, uint64_t b)
{
	a = as_unsigned(a, width);
	b = as_unsigned(b, width);
	switch (op) {
	case BPF_ADD:
		return as_unsigned(a + b, width);
	case BPF_SUB:
		return as_unsigned(a - b, width);
	case BPF_MUL:
		return as_unsigned(a * b, width);
	case BPF_OR:
		return a | b;
	case BPF_AND:
		return a & b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return as_unsigned(a << b % width, width);
	case BPF_RSH:
		return a >> b % width;
	case BPF_ARSH:
		return as_unsigned((uint64_t)(as_signed(a, width) >> b % width), width);
	default:
		return as_unsigned(divided(op == BPF_MOD, is_signed, width, a, b), width);
	}
}

static inline bool
holds(unsigned int condition, unsigned int width, uint64_t a, uint64_t b)
{
	a = as_unsigned(a, width);
	b = as_unsigned(b, width);
	switch (condition) {
	case BPF_JEQ:
		return a == b;
	case BPF_JNE:
		return a != b;
	case BPF_JGT:
		return a > b;
	case BPF_JGE:
		return a >= b;
	case BPF_JLT:
		return a < b;
	case BPF_JLE:
		return a <= b;
	case BPF_JSGT:
		return as_signed(a, width) > as_signed(b, width);
	case BPF_JSGE:
		return as_signed(a, width) >= as_signed(b, width);
	case BPF_JSLT:
		return as_signed(a, width) < as_signed(b, width);
	case BPF_JSLE:
		return as_signed(a, width) <= as_signed(b, width);
	default:
		return (a & b) != 0;
	}
}

#endif
