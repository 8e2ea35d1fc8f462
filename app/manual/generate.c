/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A build tool:
 *
 *	generate man [COMMAND]
 *	generate completion <completion.bash
 */
#include "generate.h"

#include <stdio.h>
#include <string.h>

static bool
write_man(const char *name)
{
	if (name == NULL) {
		man_write_overview();
		return true;
	}
	for (const struct command *const *command = all_commands; *command != NULL; command++) {
		if (strcmp((*command)->name, name) == 0) {
			man_write_command(*command);
			return true;
		}
	}
	return false;
}

int
main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "completion") == 0) {
		for (int c; (c = getchar()) != EOF;)
			putchar(c);
		completion_write_tables();
	} else if (argc < 2 || strcmp(argv[1], "man") != 0 || !write_man(argv[2])) {
		return FAIL(STATUS_USAGE, "usage: generate man [COMMAND] | generate completion");
	}
	return fflush(stdout) == 0 && !ferror(stdout) ? STATUS_OK : STATUS_USAGE;
}
