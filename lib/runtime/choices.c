/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/choices.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include <xdpburst_internal.h>

enum {
	MAX_COMPARED = 128,
	TAIL_ROOM = 40, /* for " and N more" */
};

const char *
xdpb_name_escape(char out[XDPB_NAME_SIZE], const char *name)
{
	return xdpb_text_escape(out, XDPB_NAME_SIZE, name, strlen(name));
}

bool
xdpb_name_may_be_escaped(const char *wanted)
{
	return strchr(wanted, '\\') != NULL;
}

bool
xdpb_name_matches(const char *name, const char *wanted)
{
	char shown[XDPB_NAME_SIZE];

	if (strcmp(name, wanted) == 0)
		return true;
	return xdpb_name_may_be_escaped(wanted) &&
	       strcmp(xdpb_text_escape(shown, sizeof(shown), name, strlen(name)), wanted) == 0;
}

static bool
same_letter(char a, char b)
{
	return tolower((uint8_t)a) == tolower((uint8_t)b);
}

/* The edits that turn one name into the other, whatever their case. Swapping neighbours is one. */
static size_t
edit_distance(const char *a, size_t a_length, const char *b)
{
	size_t b_length = strlen(b);
	size_t rows[3][MAX_COMPARED + 1];

	if (a_length > MAX_COMPARED || b_length > MAX_COMPARED)
		return SIZE_MAX;
	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3];
		const size_t *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			size_t shorter = RTE_MIN(above[j], row[j - 1]);

			row[j] = RTE_MIN(above[j - 1] + !same_letter(a[i - 1], b[j - 1]),
			                 shorter + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = RTE_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

size_t
xdpb_typo_distance(const char *typed, size_t length, const char *known)
{
	size_t distance = edit_distance(typed, length, known);

	return distance <= (length + 2) / 3 && distance < strlen(known) ? distance : SIZE_MAX;
}

static void
consider(struct xdpb_choices *choices, const char *name)
{
	size_t distance = xdpb_typo_distance(choices->wanted, strlen(choices->wanted), name);

	if (distance < (choices->nearest != NULL ? choices->nearest_distance : SIZE_MAX)) {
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
