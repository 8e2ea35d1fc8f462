/* SPDX-License-Identifier: BSD-3-Clause */
/* The input of fuzz_soundness.c: a program, and the seed of its packets and maps. */
#ifndef XDPB_TEST_FUZZ_PROGRAM_INPUT_H
#define XDPB_TEST_FUZZ_PROGRAM_INPUT_H

#include <stddef.h>

#include "program.h"

enum {
	MAX_INPUT_SIZE = 4096
};

struct program_input {
	uint64_t seed;
	bool with_llvm;
	struct program program;
};

/* A small program that is safe. */
void input_generate(struct program_input *input, uint64_t seed);

/* False unless the functions cover the instructions, and the maps exist. */
bool input_decode(struct program_input *input, const uint8_t *data, size_t size);

/* Returns the size, or 0 if it does not fit. */
size_t input_encode(const struct program_input *input, uint8_t *data, size_t max_size);

#endif
