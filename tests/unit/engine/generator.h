/* SPDX-License-Identifier: BSD-3-Clause */
/* Random programs that are safe on every path, and end. */
#ifndef XDPB_TEST_GENERATOR_H
#define XDPB_TEST_GENERATOR_H

#include "program.h"

enum {
	MAX_STATEMENTS = 8192
};

struct statement_list {
	uint64_t ids[MAX_STATEMENTS];
	uint32_t count;
};

/* Leaving statements out gives a smaller program that is still safe. */
struct recipe {
	uint64_t seed;
	uint32_t size; /* roughly, in statements */
	struct statement_list left_out;
};

/* `written` gets the program's statements, each before those inside it. */
void generate(const struct recipe *recipe, struct program *program, struct statement_list *written);

#endif
