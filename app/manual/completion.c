/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <stdlib.h>

#include "generate.h"

static void
write_option(const struct command *command, const struct option_spec *spec)
{
	char *choices = option_choices(spec);

	printf("\t['%s --%s']='%s'\n", command->name, spec->name, choices ?: spec->value_name ?: "");
	free(choices);
}

void
completion_write_tables(void)
{
	puts("\ndeclare -ga _xdpburst_phrases=(");
	for (const struct command *const *command = all_commands; *command != NULL; command++) {
		const struct subcommand *row = NULL;

		printf("\t'%s' 'help %s'\n", (*command)->name, (*command)->name);
		while ((row = command_next_subcommand(*command, row)) != NULL)
			printf("\t'%s %s'\n", (*command)->name, row->words);
	}
	puts(")\n\ndeclare -gA _xdpburst_options=(");
	for (const struct command *const *command = all_commands; *command != NULL; command++) {
		const struct option_group *group;

		for (group = (*command)->options; group->specs != NULL; group++) {
			for (const struct option_spec *spec = group->specs; spec->name != NULL;
			     spec++)
				write_option(*command, spec);
		}
	}
	puts(")");
}
