/* SPDX-License-Identifier: BSD-3-Clause */
#include "shrink.h"

#include <string.h>
#include <sys/param.h>

enum {
	MAX_ATTEMPTS = 4000
};

struct search {
	struct test_case *test;
	struct outcome outcome;
	uint32_t attempts;
};

void
case_build(struct test_case *test)
{
	generate(&test->recipe, &test->program, &test->statements);
	for (uint32_t i = 0; i < test->mutation_count; i++)
		program_mutate(&test->program, test->mutations[i]);
}

static bool
still_fails(struct search *search)
{
	if (search->attempts++ >= MAX_ATTEMPTS)
		return false;

	struct outcome outcome = run_trial(&search->test->trial);
	if (outcome.failure != search->outcome.failure)
		return false;
	search->outcome = outcome;
	return true;
}

static bool
leave_out_statements(struct search *search, uint32_t first, uint32_t count)
{
	struct test_case *test = search->test;
	struct statement_list *left_out = &test->recipe.left_out;

	count = MIN(count, MIN(test->statements.count - first, MAX_STATEMENTS - left_out->count));
	memcpy(&left_out->ids[left_out->count], &test->statements.ids[first],
	       count * sizeof(uint64_t));
	left_out->count += count;
	case_build(test);
	if (count > 0 && still_fails(search))
		return true;
	left_out->count -= count;
	case_build(test);
	return false;
}

static bool
remove_insns(struct search *search, uint32_t first, uint32_t count)
{
	static struct program before;
	struct program *program = &search->test->program;
	uint32_t removed = 0;

	before = *program;
	while (removed < count && program_remove(program, first))
		removed++;
	if (removed > 0 && still_fails(search))
		return true;
	*program = before;
	return false;
}

/* Tries to drop ever shorter runs of items, until no single one can go. */
static void
whittle(struct search *search, bool (*drop)(struct search *, uint32_t, uint32_t),
        const uint32_t *items)
{
	search->attempts = 0;
	for (uint32_t run = MAX(*items / 8, 1); run > 0 && search->attempts < MAX_ATTEMPTS;) {
		uint32_t before = *items;

		for (uint32_t first = 0; first < *items;)
			if (!drop(search, first, run))
				first += run;
		if (run > 1 || *items == before)
			run /= 2;
	}
}

struct outcome
case_shrink(struct test_case *test, struct outcome outcome)
{
	struct search search = {test, outcome, 0};

	test->trial.with_kernel = outcome.failure == FAILURE_KERNEL_DIFFERS;
	test->trial.with_llvm &=
		!test->trial.with_kernel && strncmp(outcome.text, "rte", strlen("rte")) != 0;
	whittle(&search, leave_out_statements, &test->statements.count);

	/* Without some instruction, a program is no longer known to be safe. */
	if (outcome.failure >= FAILURE_CRASHED) {
		test->trial.is_safe = false;
		whittle(&search, remove_insns, &test->program.length);
	}
	return search.outcome;
}
