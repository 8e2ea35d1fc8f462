/* SPDX-License-Identifier: BSD-3-Clause */
#include "guess.h"

#include <xdpburst_internal.h>

/* More would turn a noun such as "global" into one of its commands. */
#define MAX_SLIPS 2

void
guess_offer(struct guess *guess, const char *typed, size_t length, const char *known)
{
	size_t slips = xdpb_typo_distance(typed, length, known);

	if (slips < (guess->best != NULL ? guess->slips : MAX_SLIPS + 1))
		*guess = (struct guess){known, slips};
}
