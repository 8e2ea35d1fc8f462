/* SPDX-License-Identifier: BSD-3-Clause */
#include "message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xdpburst.h>

#include "progress.h"

void
out_of_memory(void)
{
	/* Past stderr, which a command may have diverted to a stream that allocates. */
	dprintf(STDERR_FILENO, "xdpburst: out of memory\n");
	exit(STATUS_MACHINE);
}

char *
vformat_string(const char *format, va_list args)
{
	char *text = NULL;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *
format_string(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = vformat_string(format, args);
	va_end(args);
	return text;
}

char *
escape_string(const char *text, size_t length)
{
	size_t size = length * strlen("\\xNN") + 1;

	return xdpb_text_escape(must(malloc(size)), size, text, length);
}

void
message_print(const char *label, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = vformat_string(format, args);
	va_end(args);

	char *escaped = escape_string(text, strlen(text));
	progress_clear();
	fprintf(stderr, "xdpburst: %s%s\n", label, escaped);
	free(escaped);
	free(text);
}

char *
join_string(char *list, const char *separator, const char *word)
{
	char *longer = format_string("%s%s%s", list ?: "", list != NULL ? separator : "", word);

	free(list);
	return longer;
}
