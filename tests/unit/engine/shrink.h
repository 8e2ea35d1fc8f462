/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the case that a seed stands for, and makes a failing one small. */
#ifndef XDPB_TEST_SHRINK_H
#define XDPB_TEST_SHRINK_H

#include "generator.h"
#include "trial.h"

enum {
	MAX_MUTATIONS = 3
};

struct test_case {
	struct recipe recipe;
	uint64_t mutations[MAX_MUTATIONS]; /* tags */
	uint32_t mutation_count;
	struct statement_list statements;
	struct program program;
	struct trial trial;
};

/* Writes the program of the recipe and the mutations. */
void case_build(struct test_case *test);

/* Leaves the smallest program found that fails in the same way, and returns its outcome. */
struct outcome case_shrink(struct test_case *test, struct outcome outcome);

#endif
