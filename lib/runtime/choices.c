/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/choices.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <xdpburst/base.h>

enum {
	MAX_COMPARED = 128,
	TAIL_ROOM = 40, /* for " and N more" */
};

bool
xdpb_name_matches(const char *name, const char *wanted)
{
	char shown[XDPB_NAME_SIZE];

	if (strcmp(name, wanted) == 0)
		return true;
	return strchr(wanted, '\\') != NULL &&
	       strcmp(xdpb_text_escape(shown, sizeof(shown), name, strlen(name)), wanted) == 0;
}

/* The edits that turn one name into the other, whatever their case. */
static size_t
edit_distance(const char *a, const char *b)
{
	size_t b_length = strlen(b);
	size_t row[MAX_COMPARED + 1];

	if (strlen(a) > MAX_COMPARED || b_length > MAX_COMPARED)
		return SIZE_MAX;
	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (; *a != '\0'; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			bool differ = tolower((uint8_t)*a) != tolower((uint8_t)b[j - 1]);
			size_t shorter = MIN(row[j], row[j - 1]);
			size_t best = MIN(diagonal + differ, shorter + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[b_length];
}

static void
consider(struct xdpb_choices *choices, const char *name)
{
	size_t distance = edit_distance(choices->wanted, name);
	size_t tolerated = (strlen(choices->wanted) + 2) / 3;

	if (distance <= tolerated && distance < strlen(name) &&
	    (choices->nearest == NULL || distance < choices->nearest_distance)) {
		choices->nearest = name;
		choices->nearest_distance = distance;
	}
}

void
xdpb_choices_add(struct xdpb_choices *choices, const char *name)
{
	const char *separator = choices->listed == 0 ? "the choices are " : ", ";
	size_t used = strlen(choices->text);

	if (choices->wanted != NULL)
		consider(choices, name);
	choices->count++;
	if (used + strlen(separator) + strlen(name) + TAIL_ROOM < sizeof(choices->text)) {
		snprintf(choices->text + used, sizeof(choices->text) - used, "%s%s", separator,
		         name);
		choices->listed++;
	}
}

const char *
xdpb_choices_hint(struct xdpb_choices *choices)
{
	size_t used = strlen(choices->text);

	if (choices->count == 0)
		return "there is none";
	if (choices->nearest != NULL)
		snprintf(choices->text, sizeof(choices->text), "did you mean '%s'?",
		         choices->nearest);
	else if (choices->listed < choices->count)
		snprintf(choices->text + used, sizeof(choices->text) - used, " and %zu more",
		         choices->count - choices->listed);
	return choices->text;
}
