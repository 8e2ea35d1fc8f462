/* SPDX-License-Identifier: BSD-3-Clause */
/* A command is one `struct command`, with a row in the table of main.c. */
#ifndef XDPBURST_APP_COMMAND_H
#define XDPBURST_APP_COMMAND_H

#include <stddef.h>

#include "message.h"
#include "options.h"

struct command {
	const char *name;
	const char *synopsis;    /* What follows the name in the usage line. */
	const char *summary;     /* One line, for the list of commands. */
	const char *description; /* Paragraphs for --help, already wrapped; may be NULL. */
	unsigned int min_operands;
	unsigned int max_operands;
	const struct option_group *options; /* Ends in an empty row. */
	/* The structure that the options fill, with its defaults. Help shows them. */
	const void *defaults;
	size_t config_size;
	/* argv[0] is the command's name. It starts with options_parse(). */
	enum status (*run)(int argc, char **argv);
};

/* Prints the usage line, the description and the options on standard output. */
void command_help(const struct command *command);

extern const struct command bench_command;
extern const struct command check_command;
extern const struct command compare_command;
extern const struct command fwd_command;
extern const struct command replay_command;

#endif
