/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * If the analysis accepts a program, runs it in the reference interpreter, which checks every
 * access and each thing that the analysis says, and then on the engines, which must agree with it.
 */
#include <stdio.h>

#include "fuzz.h"
#include "program_input.h"
#include "trial.h"

enum {
	/* Endless loops would otherwise take most of the time. */
	STEPS = 1500
};

bool
fuzz_one(const uint8_t *data, size_t size)
{
	static struct program_input input;

	if (!input_decode(&input, data, size))
		return false;

	struct outcome outcome = run_trial_here(&(struct trial){
		.program = &input.program,
		.seed = input.seed,
		.with_llvm = input.with_llvm,
		.unsafe_steps = STEPS,
	});
	if (outcome.failure != NO_FAILURE) {
		program_print(&input.program);
		fflush(stdout);
		fuzz_stop(outcome.text, __FILE__, __LINE__);
	}
	return outcome.accepted;
}
