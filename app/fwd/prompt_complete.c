/* SPDX-License-Identifier: BSD-3-Clause */
#include "prompt_complete.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "prompt_commands.h"

struct search {
	struct completions *found;
	struct forwarder *forwarder;
	const char *line;
	const char *last_word; /* The end of the line; it may be empty. */
};

/* A name that the editor could not have been given by hand is not offered. */
static void
offer(const struct search *search, const char *word, size_t length)
{
	struct completions *found = search->found;

	if (length == 0 || length < found->typed ||
	    strncmp(word, search->last_word, found->typed) != 0)
		return;
	for (size_t i = 0; i < length; i++)
		if (!isgraph((unsigned char)word[i]))
			return;
	for (size_t i = 0; i < found->count; i++)
		if (strlen(found->words[i]) == length && memcmp(found->words[i], word, length) == 0)
			return;
	found->words = must(reallocarray(found->words, found->count + 1, sizeof(*found->words)));
	found->words[found->count++] = must(strndup(word, length));
}

static void
offer_ports(const struct search *search)
{
	FOR_EACH_PORT(port, search->forwarder)
		offer(search, port->name, strlen(port->name));
}

static void
offer_maps(const struct search *search)
{
	FOR_EACH_PORT(port, search->forwarder) {
		struct xdpb_program *program = programs_running_on(search->forwarder, port);
		struct xdpb_object *object = program != NULL ? xdpb_program_object(program) : NULL;
		struct xdpb_map *map = NULL;

		while (object != NULL && (map = xdpb_object_next_map(object, map)) != NULL) {
			struct xdpb_map_info info = {.size = sizeof(info)};

			if (xdpb_map_get_info(map, &info) == 0)
				offer(search, info.name, strlen(info.name));
		}
	}
}

static void
offer_files(const struct search *search)
{
	char *pattern = format_string("%s*", search->last_word);
	glob_t files = {0};

	if (glob(pattern, GLOB_MARK, NULL, &files) == 0)
		for (size_t i = 0; i < files.gl_pathc; i++)
			offer(search, files.gl_pathv[i], strlen(files.gl_pathv[i]));
	globfree(&files);
	free(pattern);
}

/* `form` begins with one word of a command's syntax, such as "dump", "[MAP]" or "PORT|all". */
static void
offer_form(const struct search *search, const char *form)
{
	static const struct {
		const char *name;
		void (*offer)(const struct search *search);
	} operands[] = {{"PORT", offer_ports},
	                {"MAP", offer_maps},
	                {"FILE", offer_files},
	                {"OBJ", offer_files}};

	for (size_t length; *form != '\0' && *form != ' '; form += RTE_MAX(length, (size_t)1)) {
		length = strcspn(form, " []|.");
		if (islower((unsigned char)*form))
			offer(search, form, length);
		for (size_t i = 0; i < RTE_DIM(operands); i++)
			if (strlen(operands[i].name) == length &&
			    memcmp(operands[i].name, form, length) == 0)
				operands[i].offer(search);
	}
}

static const char *
next_word(const char *text)
{
	text += strcspn(text, BLANKS);
	return text + strspn(text, BLANKS);
}

static void
offer_subcommand(const struct search *search, const struct subcommand *syntax)
{
	const char *word = search->line + strspn(search->line, BLANKS);
	const char *form = syntax->words;

	for (; word < search->last_word && *form != '\0'; word = next_word(word)) {
		size_t length = strcspn(form, " ");

		if (strcspn(word, BLANKS) != length || memcmp(word, form, length) != 0)
			return;
		form = next_word(form);
	}
	if (*form == '\0' && syntax->operands != NULL)
		form = syntax->operands;
	for (; word < search->last_word; word = next_word(word))
		form = next_word(form);
	offer_form(search, form);
}

void
completions_find(struct completions *found, struct forwarder *forwarder, const char *line)
{
	const struct command *const commands[] = {&prompt_command, &ctl_command};
	const char *space = strrchr(line, ' ');
	const struct search search = {found, forwarder, line, space != NULL ? space + 1 : line};

	completions_clear(found);
	found->typed = strlen(search.last_word);
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		const struct subcommand *syntax = NULL;

		while ((syntax = command_next_subcommand(commands[i], syntax)) != NULL)
			offer_subcommand(&search, syntax);
	}
}

bool
completions_agree(const struct completions *found, char *out, size_t size)
{
	const char *first;
	size_t common;

	if (found->count == 0)
		return false;
	first = found->words[0];
	common = strlen(first);
	for (size_t i = 1; i < found->count; i++)
		while (strncmp(first, found->words[i], common) != 0)
			common--;
	snprintf(out, size, "%.*s%s", (int)(common - found->typed), first + found->typed,
	         found->count == 1 && first[common - 1] != '/' ? " " : "");
	return out[0] != '\0';
}

void
completions_clear(struct completions *found)
{
	for (size_t i = 0; i < found->count; i++)
		free(found->words[i]);
	free(found->words);
	*found = (struct completions){0};
}
