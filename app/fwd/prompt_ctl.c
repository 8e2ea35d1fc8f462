/* SPDX-License-Identifier: BSD-3-Clause */
#include "prompt_ctl.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prompt_commands.h"

/* "xdpburst ctl --socket PATH --json", and the final NULL. */
#define OTHER_ARGUMENTS 6

/* Each of these two copies a word, and returns where it ends in the line; NULL if it does not. */
static const char *
copy_json(const char *line, char *out)
{
	json_error_t where;
	json_t *value = json_loads(line, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &where);

	if (value == NULL) {
		message_error("bad JSON: %s", where.text);
		return NULL;
	}
	json_decref(value);
	memcpy(out, line, (size_t)where.position);
	return line + where.position;
}

static const char *
copy_quoted(const char *line, char *out)
{
	char quote = '\0';

	for (; *line != '\0' && (quote != '\0' || strchr(BLANKS, *line) == NULL); line++) {
		if (*line == quote)
			quote = '\0';
		else if (quote == '\0' && (*line == '"' || *line == '\''))
			quote = *line;
		else
			*out++ = *line;
	}
	if (quote == '\0')
		return line;
	message_error("the quote %c is not closed", quote);
	return NULL;
}

/* `text` is zeroed, and has room for the line with a NUL after every byte. */
static bool
split_line(const char *line, char *text, const char **words)
{
	while (line != NULL && *(line += strspn(line, BLANKS)) != '\0') {
		line = *line == '{' || *line == '[' ? copy_json(line, text)
		                                    : copy_quoted(line, text);
		*words++ = text;
		text += strlen(text) + 1;
	}
	return line != NULL;
}

static pid_t
spawn_self(const char **argv)
{
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t child;
	int err;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawn(&child, "/proc/self/exe", NULL, &attributes, (char **)argv, environ);
	posix_spawnattr_destroy(&attributes);
	if (err == 0)
		return child;
	message_error("cannot run ctl: %s", strerror(err));
	return 0;
}

pid_t
prompt_spawn_ctl(const struct forwarder *forwarder, const char *line)
{
	const char **argv = must(calloc(strlen(line) + OTHER_ARGUMENTS, sizeof(*argv)));
	char *text = must(calloc(strlen(line) + 1, 2));
	const char **next = argv;
	pid_t child = 0;

	*next++ = "xdpburst";
	*next++ = "ctl";
	*next++ = "--socket";
	*next++ = forwarder->socket_path;
	if (forwarder->config.shared.json)
		*next++ = "--json";
	if (forwarder->socket_path == NULL)
		message_error("that command needs the control socket; start with --socket PATH");
	else if (split_line(line, text, next))
		child = spawn_self(argv);
	free(text);
	free(argv);
	return child;
}
