/* SPDX-License-Identifier: BSD-3-Clause */
#include "guess.h"

#include <stdbool.h>

#define MAX_SLIPS 2

/* Whether a few added, dropped or changed letters turn the text up to `end` into the other. */
static bool
is_within(const char *a, const char *end, const char *b, size_t slips)
{
	for (; a < end && *a == *b; a++)
		b++;
	if (a == end && *b == '\0')
		return true;
	return slips > 0 && ((a < end && is_within(a + 1, end, b, slips - 1)) ||
	                     (*b != '\0' && is_within(a, end, b + 1, slips - 1)) ||
	                     (a < end && *b != '\0' && is_within(a + 1, end, b + 1, slips - 1)));
}

void
guess_offer(struct guess *guess, const char *typed, size_t length, const char *known)
{
	size_t limit = guess->best != NULL ? guess->slips : MAX_SLIPS + 1;

	for (size_t slips = 0; slips < limit && 2 * slips < length; slips++) {
		if (is_within(typed, typed + length, known, slips)) {
			*guess = (struct guess){known, slips};
			return;
		}
	}
}
