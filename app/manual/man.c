/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "generate.h"

/* Text that a user may copy keeps its ASCII hyphens and quotes. */
static void
put_text(const char *text, size_t length)
{
	fputs("\\&", stdout);
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '-')
			fputs("\\-", stdout);
		else if (text[i] == '\\')
			fputs("\\e", stdout);
		else if (text[i] == '\'')
			fputs("\\(aq", stdout);
		else
			putchar(text[i]);
	}
}

static void
put_line(const char *text)
{
	put_text(text, strlen(text));
	putchar('\n');
}

/* `rest` may be NULL. */
static void
put_term(const char *bold, const char *rest)
{
	fputs("\\fB", stdout);
	put_text(bold, strlen(bold));
	fputs("\\fR", stdout);
	if (rest != NULL) {
		putchar(' ');
		put_text(rest, strlen(rest));
	}
	putchar('\n');
}

static void
put_item(const char *bold, const char *rest, const char *text)
{
	puts(".TP");
	put_term(bold, rest);
	put_line(text);
}

static void
put_head(const char *name, const char *summary)
{
	fputs(".TH ", stdout);
	for (const char *c = name; *c != '\0'; c++)
		putchar(toupper((unsigned char)*c));
	printf(" 1 \"\" \"xdpburst %s\"\n.nh\n.ad l\n.SH NAME\n%s \\- ", XDPB_VERSION, name);
	put_line(summary);
	puts(".SH SYNOPSIS");
}

/* As in --help, empty lines part paragraphs, and indented lines are examples. */
static void
put_description(const char *text)
{
	bool in_example = false;

	puts(".SH DESCRIPTION");
	while (*text != '\0') {
		size_t length = strcspn(text, "\n");

		if (in_example != (text[0] == ' '))
			puts(in_example ? ".EE" : ".EX");
		in_example = text[0] == ' ';
		if (length == 0)
			fputs(".PP", stdout);
		else
			put_text(text, length);
		putchar('\n');
		text += length + (text[length] == '\n');
	}
	if (in_example)
		puts(".EE");
}

static void
put_option(const struct option_spec *spec, const void *defaults)
{
	char *name = spec->letter != 0 ? format_string("-%c, --%s", spec->letter, spec->name)
	                               : format_string("--%s", spec->name);
	char *choices = option_choices(spec);
	char *help = option_help(spec, defaults);

	put_item(name, choices ?: spec->value_name, help);
	free(help);
	free(choices);
	free(name);
}

static void
put_exit_statuses(void)
{
	puts(".SH EXIT STATUS");
	put_item("0", NULL, "Done.");
	put_item("1", NULL, "The answer is no: a program is refused, or results differ.");
	put_item("2", NULL, "Wrong usage, bad input, or an output that cannot be written.");
	put_item("3", NULL, "The machine cannot do it: no kernel BPF, no port, too little memory.");
}

void
man_write_command(const struct command *command)
{
	char *page = format_string("xdpburst-%s", command->name);
	char *words = format_string("xdpburst %s", command->name);
	const struct subcommand *row = NULL;

	put_head(page, command->summary);
	put_term(words, command->synopsis);
	put_description(command->description ?: command->summary);
	if (command->subcommands != NULL)
		puts(".SH COMMANDS");
	while ((row = command_next_subcommand(command, row)) != NULL)
		put_item(row->words, row->operands, row->summary);
	puts(".SH OPTIONS");
	for (const struct option_group *group = command->options; group->specs != NULL; group++) {
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++)
			put_option(spec, (const char *)command->defaults + group->offset);
	}
	put_item("-h, --help", NULL, "Show the command's help");
	put_exit_statuses();
	puts(".SH SEE ALSO\n.BR xdpburst (1)");
	free(words);
	free(page);
}

void
man_write_overview(void)
{
	put_head("xdpburst", "Run XDP object files, as built for Linux, on DPDK");
	put_term("xdpburst", "COMMAND [OPTION...] [OPERAND...]");
	puts(".br");
	put_term("xdpburst", "--help | --version");
	put_description("Options match exactly, never by prefix, and may follow the operands.\n"
	                "Data goes to standard output, and messages to standard error.\n");
	puts(".SH COMMANDS");
	for (const struct command *const *command = all_commands; *command != NULL; command++)
		put_item((*command)->name, (*command)->synopsis, (*command)->summary);
	put_exit_statuses();
	puts(".SH FILES");
	put_item(XDPB_DOC_DIR, NULL, "The manual, and examples of the library.");
	put_item(XDPB_PROGRAM_DIR, NULL, "Example programs, and map files for them.");
	puts(".SH SEE ALSO");
	for (const struct command *const *command = all_commands; *command != NULL; command++)
		printf(".BR xdpburst\\-%s (1)%s\n", (*command)->name,
		       command[1] != NULL ? "," : "");
}
