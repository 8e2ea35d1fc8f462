/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

enum {
	HELP_COLUMN = 26,
	LINE_WIDTH = 80,
};

const char *const *
option_words(const struct option_spec *spec)
{
	static const char *const switch_words[] = {"on", "off", NULL};

	return spec->kind == OPTION_SWITCH ? switch_words : spec->choices;
}

char *
option_choices(const struct option_spec *spec)
{
	char *joined = NULL;

	for (const char *const *word = option_words(spec); word != NULL && *word != NULL; word++)
		joined = join_string(joined, "|", *word);
	return joined;
}

static char *
with_number(const struct option_spec *spec, uint64_t number)
{
	if (number == 0 || number < spec->min || number > spec->max)
		return must(strdup(spec->help));
	return format_string("%s (default: %" PRIu64 ")", spec->help, number);
}

char *
option_help(const struct option_spec *spec, const void *defaults)
{
	const void *member = (const char *)defaults + spec->offset;
	const char *word = NULL;

	switch (spec->kind) {
	case OPTION_U32:
		return with_number(spec, *(const uint32_t *)member);
	case OPTION_U64:
		return with_number(spec, *(const uint64_t *)member);
	case OPTION_SWITCH:
		word = *(const bool *)member ? "on" : "off";
		break;
	case OPTION_STRING:
		word = *(const char *const *)member;
		break;
	case OPTION_CHOICE:
		for (unsigned int i = 0; spec->choices[i] != NULL; i++) {
			if (i == *(const unsigned int *)member)
				word = spec->choices[i];
		}
		break;
	case OPTION_LIST:
		return format_string("%s (repeatable)", spec->help);
	case OPTION_FLAG:
	case OPTION_MASK:
		break;
	}
	return word == NULL ? must(strdup(spec->help))
	                    : format_string("%s (default: %s)", spec->help, word);
}

/* Prints `text` in the help column, wrapped, on a line of which `column` characters are taken. */
static void
print_wrapped(int column, const char *text)
{
	bool line_is_full = column > HELP_COLUMN - 2;

	while (*text != '\0') {
		int length = (int)strcspn(text, " ");

		if (line_is_full || column + 1 + length > LINE_WIDTH) {
			putchar('\n');
			column = 0;
			line_is_full = false;
		}
		column += printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "",
		                 length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

static void
print_option(const struct option_spec *spec, const char *defaults)
{
	char *choices = option_choices(spec);
	char *help = option_help(spec, defaults);
	const char *value = choices != NULL ? choices : spec->value_name;
	int column = spec->letter != 0 ? printf("  -%c, --%s", spec->letter, spec->name)
	                               : printf("  --%s", spec->name);

	if (value != NULL)
		column += printf(" %s", value);
	print_wrapped(column, help);
	free(help);
	free(choices);
}

const struct subcommand *
command_next_subcommand(const struct command *command, const struct subcommand *previous)
{
	const struct subcommand *next = command->subcommands;

	if (previous != NULL)
		next = (const void *)((const char *)previous +
		                      (command->subcommand_size ?: sizeof(*previous)));
	return next != NULL && next->words != NULL ? next : NULL;
}

void
command_list_subcommands(const struct command *command)
{
	const struct subcommand *row = NULL;

	while ((row = command_next_subcommand(command, row)) != NULL) {
		int column = printf("  %s", row->words);

		if (row->operands != NULL && row->operands[0] != '\0')
			column += printf(" %s", row->operands);
		print_wrapped(column, row->summary);
	}
}

void
command_help(const struct command *command)
{
	printf("Usage: xdpburst %s %s\n\n%s\n", command->name, command->synopsis, command->summary);
	if (command->description != NULL) {
		size_t length = strlen(command->description);

		printf("\n%s%s", command->description,
		       length > 0 && command->description[length - 1] == '\n' ? "" : "\n");
	}
	if (command->subcommands != NULL) {
		puts("\nCommands:");
		command_list_subcommands(command);
	}
	puts("\nOptions:");
	for (const struct option_group *group = command->options; group->specs != NULL; group++) {
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++)
			print_option(spec, (const char *)command->defaults + group->offset);
	}
	print_wrapped(printf("  -h, --help"), "Show this help");
}
