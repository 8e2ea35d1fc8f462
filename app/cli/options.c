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

enum status
options_refuse(const struct command *command, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = vformat_string(format, args);
	va_end(args);

	message_error("%s: %s", command->name, text);
	free(text);
	fprintf(stderr, "Usage: xdpburst %s %s\nTry 'xdpburst %s --help'.\n", command->name,
	        command->synopsis, command->name);
	return STATUS_USAGE;
}

static enum status
store_word(const struct command *command, const struct option_spec *spec, void *member,
           const char *text)
{
	const char *const *words = option_words(spec);
	unsigned int index = 0;

	while (words[index] != NULL && strcmp(words[index], text) != 0)
		index++;
	if (words[index] == NULL) {
		char *choices = option_choices(spec);

		options_refuse(command, "--%s takes %s, not '%s'", spec->name, choices, text);
		free(choices);
		return STATUS_USAGE;
	}
	if (spec->kind == OPTION_SWITCH)
		*(bool *)member = index == 0;
	else
		*(unsigned int *)member = index;
	return STATUS_OK;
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

void
string_list_add(struct string_list *list, const char *text)
{
	list->items = must(reallocarray(list->items, list->count + 2, sizeof(*list->items)));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

static enum status
store(const struct parser *parser, const struct option_spec *spec, size_t offset, const char *text)
{
	const struct command *command = parser->command;
	const void *initial = (const char *)command->defaults + offset;
	void *member = parser->config + offset;
	uint64_t number = 0;

	switch (spec->kind) {
	case OPTION_FLAG:
		*(bool *)member = true;
		break;
	case OPTION_SWITCH:
	case OPTION_CHOICE:
		return store_word(command, spec, member, text);
	case OPTION_STRING:
		/* Letting the last one win would silently drop a file that the user named. */
		if (*(const char **)member != *(const char *const *)initial)
			return options_refuse(command, "--%s can be given only once", spec->name);
		*(const char **)member = text;
		break;
	case OPTION_LIST:
		string_list_add(member, text);
		break;
	case OPTION_U32:
	case OPTION_U64:
		if (!options_read_number(text, 10, &number) || number < spec->min ||
		    number > spec->max)
			return options_refuse(command,
			                      "--%s takes a number from %" PRIu64 " to %" PRIu64
			                      ", not '%s'",
			                      spec->name, spec->min, spec->max, text);
		if (spec->kind == OPTION_U32)
			*(uint32_t *)member = (uint32_t)number;
		else
			*(uint64_t *)member = number;
		break;
	case OPTION_MASK:
		if (!options_read_number(text, 16, member) || *(uint64_t *)member == 0)
			return options_refuse(command,
			                      "--%s takes a non-zero hexadecimal mask, not '%s'",
			                      spec->name, text);
		break;
	}
	return STATUS_OK;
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

/* `value` is what follows "=" in the argument, or NULL. */
static enum status
take_option(struct parser *parser, const struct option_spec *spec, size_t offset, const char *value)
{
	if (spec->kind == OPTION_FLAG) {
		if (value != NULL)
			return options_refuse(parser->command, "--%s takes no value", spec->name);
	} else {
		if (value == NULL && parser->next < parser->end && !is_long_option(*parser->next))
			value = *parser->next++;
		if (value == NULL || value[0] == '\0')
			return options_refuse(parser->command, "--%s needs a value", spec->name);
	}
	return store(parser, spec, offset, value);
}

static enum status
parse_option(struct parser *parser, const char *argument)
{
	const struct command *command = parser->command;
	const size_t length = strcspn(argument, "=");
	const size_t dashes = strspn(argument, "-");
	const char *value = argument[length] == '=' ? argument + length + 1 : NULL;
	struct guess guess = {0};

	for (const struct option_group *group = command->options; group->specs != NULL; group++) {
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++) {
			if (names_option(argument, length, spec))
				return take_option(parser, spec, group->offset + spec->offset,
				                   value);
			guess_offer(&guess, argument + dashes, length - dashes, spec->name);
		}
	}
	if (guess.best != NULL)
		return options_refuse(command, "unknown option '%.*s': did you mean '--%s'?",
		                      (int)length, argument, guess.best);
	return options_refuse(command, "unknown option '%.*s'", (int)length, argument);
}

struct operands
options_read(const struct command *command, int argc, char **argv, void *config)
{
	struct parser parser = {command, config, argv + 1, argv + argc};
	struct operands operands = {0};
	bool options_ended = false;

	memcpy(config, command->defaults, command->config_size);
	while (operands.status == STATUS_OK && parser.next < parser.end) {
		const char *argument = *parser.next++;

		if (options_ended || argument[0] != '-' || argument[1] == '\0' ||
		    isdigit((unsigned char)argument[1])) {
			if (operands.count == command->max_operands)
				operands.status = options_refuse(command, "unexpected operand '%s'",
				                                 argument);
			else
				operands.items[operands.count++] = argument;
		} else if (strcmp(argument, "--") == 0) {
			options_ended = true;
		} else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
			command_help(command);
			return operands;
		} else {
			operands.status = parse_option(&parser, argument);
		}
	}
	if (operands.status == STATUS_OK && operands.count < command->min_operands)
		operands.status = options_refuse(command, "missing operand");
	operands.can_run = operands.status == STATUS_OK;
	return operands;
}

struct operands
options_parse(const struct command *command, int argc, char **argv, void *config)
{
	const struct operands operands = options_read(command, argc, argv, config);

	if (!operands.can_run)
		exit((int)operands.status);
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
