/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "guess.h"

struct parser {
	const struct command *command;
	char *config;
	char **next; /* The arguments that are left. */
	char **end;
};

void
options_fail(const struct command *command, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = vformat_string(format, args);
	va_end(args);

	message_error("%s: %s", command->name, text);
	free(text);
	fprintf(stderr, "Usage: xdpburst %s %s\nTry 'xdpburst %s --help'.\n", command->name,
	        command->synopsis, command->name);
	exit(STATUS_USAGE);
}

static unsigned int
parse_word(const struct command *command, const struct option_spec *spec, const char *text)
{
	const char *const *words = option_words(spec);

	for (unsigned int i = 0; words[i] != NULL; i++) {
		if (strcmp(words[i], text) == 0)
			return i;
	}
	options_fail(command, "--%s takes %s, not '%s'", spec->name, option_choices(spec), text);
}

bool
options_read_number(const char *text, int base, uint64_t *number)
{
	char *end;

	if (!isxdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : base);
	return errno == 0 && *end == '\0';
}

static uint64_t
parse_number(const struct command *command, const struct option_spec *spec, const char *text)
{
	uint64_t number;

	if (!options_read_number(text, 10, &number) || number < spec->min || number > spec->max)
		options_fail(command,
		             "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		             spec->name, spec->min, spec->max, text);
	return number;
}

static uint64_t
parse_mask(const struct command *command, const struct option_spec *spec, const char *text)
{
	uint64_t mask;

	if (!options_read_number(text, 16, &mask) || mask == 0)
		options_fail(command, "--%s takes a non-zero hexadecimal mask, not '%s'",
		             spec->name, text);
	return mask;
}

void
string_list_add(struct string_list *list, const char *text)
{
	list->items = must(reallocarray(list->items, list->count + 2, sizeof(*list->items)));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

static void
store(const struct parser *parser, const struct option_spec *spec, size_t offset, const char *text)
{
	const struct command *command = parser->command;
	const void *initial = (const char *)command->defaults + offset;
	void *member = parser->config + offset;

	switch (spec->kind) {
	case OPTION_FLAG:
		*(bool *)member = true;
		break;
	case OPTION_SWITCH:
		*(bool *)member = parse_word(command, spec, text) == 0;
		break;
	case OPTION_STRING:
		/* Letting the last one win would silently drop a file that the user named. */
		if (*(const char **)member != *(const char *const *)initial)
			options_fail(command, "--%s can be given only once", spec->name);
		*(const char **)member = text;
		break;
	case OPTION_LIST:
		string_list_add(member, text);
		break;
	case OPTION_CHOICE:
		*(unsigned int *)member = parse_word(command, spec, text);
		break;
	case OPTION_U32:
		*(uint32_t *)member = (uint32_t)parse_number(command, spec, text);
		break;
	case OPTION_U64:
		*(uint64_t *)member = parse_number(command, spec, text);
		break;
	case OPTION_MASK:
		*(uint64_t *)member = parse_mask(command, spec, text);
		break;
	}
}

static bool
is_long_option(const char *argument)
{
	return strncmp(argument, "--", 2) == 0;
}

static bool
names_option(const char *argument, size_t length, const struct option_spec *spec)
{
	if (!is_long_option(argument))
		return length == 2 && argument[1] == spec->letter;
	return strlen(spec->name) == length - 2 &&
	       memcmp(spec->name, argument + 2, length - 2) == 0;
}

static const struct option_spec *
find_option(const struct command *command, const char *argument, size_t length, size_t *offset)
{
	for (const struct option_group *group = command->options; group->specs != NULL; group++) {
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++) {
			if (names_option(argument, length, spec)) {
				*offset = group->offset + spec->offset;
				return spec;
			}
		}
	}
	return NULL;
}

static _Noreturn void
refuse_option(const struct command *command, const char *argument, size_t length)
{
	size_t dashes = strspn(argument, "-");
	struct guess guess = {0};

	for (const struct option_group *group = command->options; group->specs != NULL; group++)
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++)
			guess_offer(&guess, argument + dashes, length - dashes, spec->name);
	if (guess.best != NULL)
		options_fail(command, "unknown option '%.*s': did you mean '--%s'?", (int)length,
		             argument, guess.best);
	options_fail(command, "unknown option '%.*s'", (int)length, argument);
}

static void
parse_option(struct parser *parser, const char *argument)
{
	const struct command *command = parser->command;
	size_t length = strcspn(argument, "=");
	const char *value = argument[length] == '=' ? argument + length + 1 : NULL;
	size_t offset = 0;
	const struct option_spec *spec = find_option(command, argument, length, &offset);

	if (spec == NULL)
		refuse_option(command, argument, length);

	if (spec->kind == OPTION_FLAG) {
		if (value != NULL)
			options_fail(command, "--%s takes no value", spec->name);
	} else {
		if (value == NULL && parser->next < parser->end && !is_long_option(*parser->next))
			value = *parser->next++;
		if (value == NULL || value[0] == '\0')
			options_fail(command, "--%s needs a value", spec->name);
	}
	store(parser, spec, offset, value);
}

struct operands
options_parse(const struct command *command, int argc, char **argv, void *config)
{
	struct parser parser = {command, config, argv + 1, argv + argc};
	struct operands operands = {0};
	bool options_ended = false;

	memcpy(config, command->defaults, command->config_size);
	while (parser.next < parser.end) {
		const char *argument = *parser.next++;

		if (options_ended || argument[0] != '-' || argument[1] == '\0' ||
		    isdigit((unsigned char)argument[1])) {
			if (operands.count == command->max_operands)
				options_fail(command, "unexpected operand '%s'", argument);
			operands.items[operands.count++] = argument;
		} else if (strcmp(argument, "--") == 0) {
			options_ended = true;
		} else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
			command_help(command);
			exit(STATUS_OK);
		} else {
			parse_option(&parser, argument);
		}
	}
	if (operands.count < command->min_operands)
		options_fail(command, "missing operand");
	return operands;
}

void
options_release(const struct command *command, void *config)
{
	for (const struct option_group *group = command->options; group->specs != NULL; group++) {
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++) {
			void *member = (char *)config + group->offset + spec->offset;

			if (spec->kind == OPTION_LIST)
				free(((struct string_list *)member)->items);
		}
	}
}
