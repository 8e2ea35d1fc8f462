/* SPDX-License-Identifier: BSD-3-Clause */
#include "guess.h"

#include <xdpburst_internal.h>

/* Commands are short and alike: with more, "global" would be taken for "global get". */
#define MAX_SLIPS 2

void
guess_offer(struct guess *guess, const char *typed, size_t length, const char *known)
{
	size_t slips = xdpb_typo_distance(typed, length, known);

	if (slips < (guess->best != NULL ? guess->slips : MAX_SLIPS + 1) && 2 * slips < length)
		*guess = (struct guess){known, slips};
}
