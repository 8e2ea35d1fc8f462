/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Options as tables, which give both parsing and help.
 *
 * Names match exactly. A value follows as the next argument or after "=". Options and operands
 * mix freely until "--". A lone "-" and a negative number are operands.
 */
#ifndef XDPBURST_APP_OPTIONS_H
#define XDPBURST_APP_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "message.h"

struct command;

/* `items` ends in NULL, or is NULL when the list is empty. The strings are those of argv. */
struct string_list {
	const char **items;
	size_t count;
};

void string_list_add(struct string_list *list, const char *text);

enum option_kind {
	OPTION_FLAG,   /* bool; takes no value */
	OPTION_SWITCH, /* bool; "on" or "off" */
	OPTION_STRING, /* const char *; may be given once */
	OPTION_LIST,   /* struct string_list; may be repeated */
	OPTION_CHOICE, /* unsigned int, an index into `choices` */
	OPTION_U32,    /* uint32_t from `min` to `max`; decimal, or hexadecimal after 0x */
	OPTION_U64,    /* uint64_t, likewise */
	OPTION_MASK,   /* uint64_t, not zero; hexadecimal with or without 0x */
};

struct option_spec {
	const char *name;       /* Without the dashes. */
	char letter;            /* A short form, as in -i; or 0. */
	const char *value_name; /* For help. Flags, switches and choices need none. */
	const char *help;       /* Help adds the default, unless that is NULL, 0 or out of range. */
	enum option_kind kind;
	size_t offset; /* Of the member, within the group's structure. */
	uint64_t min;
	uint64_t max;
	const char *const *choices; /* Ends in NULL. */
};

/* A row for a member of `structure`. More of the row may follow its help. */
#define OPTION_IN(structure, option, value, type, member, text, ...) \
	{.name = (option),                                           \
	 .value_name = (value),                                      \
	 .help = (text),                                             \
	 .kind = OPTION_##type,                                      \
	 .offset = offsetof(structure, member),                      \
	 __VA_ARGS__}

/* Rows, ending in an empty one, and where their structure lies in the command's. */
struct option_group {
	const struct option_spec *specs;
	size_t offset;
};

#define MAX_OPERANDS 8

struct operands {
	const char *items[MAX_OPERANDS];
	unsigned int count;
	bool can_run; /* Not after --help or wrong usage, which has been printed. */
	enum status status;
};

/* Fills `config` from the command's defaults and from argv[1] onwards. */
struct operands options_read(const struct command *command, int argc, char **argv, void *config);

/* The same, but it exits unless the command can run, so call it before anything is opened. */
struct operands options_parse(const struct command *command, int argc, char **argv, void *config);

/* Unlike strtoull(), this takes no sign, space or octal. After 0x, `base` is 16. */
bool options_read_number(const char *text, int base, uint64_t *number);

/* Frees the lists in `config`. */
void options_release(const struct command *command, void *config);

/* The words that a switch or a choice takes, as "a|b", for the caller to free(); otherwise NULL. */
char *option_choices(const struct option_spec *spec);
/* The same as a list that ends in NULL. */
const char *const *option_words(const struct option_spec *spec);

/* The option's help with its default, for the caller to free(). `defaults` are its group's. */
char *option_help(const struct option_spec *spec, const void *defaults);

/* Reports wrong usage, and points to the command's help. The second then exits. */
enum status options_refuse(const struct command *command, const char *format, ...) PRINTF_LIKE(2);
#define options_fail(...) exit((int)options_refuse(__VA_ARGS__))

#endif
