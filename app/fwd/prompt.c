/* SPDX-License-Identifier: BSD-3-Clause */
/* For rdline_new() and its kin, which are stable from DPDK 23.11. */
#define ALLOW_EXPERIMENTAL_API

#include "prompt.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include <cmdline_rdline.h>

#include "prompt_commands.h"
#include "prompt_complete.h"
#include "prompt_ctl.h"

#define PROMPT "xdpburst> "
/* DPDK's editor ignores what is typed past its buffer, so a line that fills it may be cut. */
#define MAX_EDITED_LINE 510
#define MAX_SCRIPT_LINE 65536

struct prompt {
	struct session session;
	struct rdline *editor; /* NULL unless the input is a terminal. */
	struct termios cooked;
	struct completions completions;
	struct ctl_job *job; /* NULL unless a command of ctl is running. */
	size_t length;
	char line[MAX_SCRIPT_LINE + 2]; /* One byte more shows that a line is too long. */
};

static int
write_char(struct rdline *editor __rte_unused, char c)
{
	return (int)write(STDERR_FILENO, &c, 1);
}

static void
take_line(struct rdline *editor, const char *line, unsigned int size __rte_unused)
{
	struct prompt *prompt = rdline_get_opaque(editor);

	prompt->length = strcspn(line, "\n");
	memcpy(prompt->line, line, prompt->length);
}

/* The editor starts with a state of 0 for TAB and -1 for '?', and lists while it gets 1. */
static int
complete(struct rdline *editor, const char *line, char *out, unsigned int size, int *state)
{
	struct prompt *prompt = rdline_get_opaque(editor);
	struct completions *found = &prompt->completions;

	if (*state <= 0) {
		completions_find(found, prompt->session.forwarder, line);
		if (*state == 0 && completions_agree(found, out, size))
			return RDLINE_RES_COMPLETE;
		*state = 0;
	}
	if ((size_t)*state == found->count)
		return 0;
	snprintf(out, size, "%s", found->words[(*state)++]);
	return 1;
}

static void
start_line(struct prompt *prompt)
{
	struct termios raw = prompt->cooked;

	prompt->length = 0;
	if (prompt->editor == NULL || prompt->session.quit)
		return;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	rdline_newline(prompt->editor, PROMPT);
}

static void
restore_terminal(const struct prompt *prompt)
{
	if (prompt->editor != NULL)
		tcsetattr(STDIN_FILENO, TCSANOW, &prompt->cooked);
}

static void
run_line(struct prompt *prompt)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	const size_t limit = prompt->editor != NULL ? MAX_EDITED_LINE : MAX_SCRIPT_LINE;
	char *line = prompt->line;

	if (prompt->length > 0 && line[prompt->length - 1] == '\r')
		prompt->length--;
	line[prompt->length] = '\0';
	restore_terminal(prompt);
	if (prompt->length > limit) {
		message_error("the line is longer than %zu bytes; 'map load' takes a file", limit);
	} else if (strlen(line) != prompt->length) {
		message_error("the line is not text: it has a NUL byte");
	} else {
		if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
			line += strlen(byte_order_mark);
		line += strspn(line, BLANKS);
		if (prompt->editor != NULL && *line != '\0')
			rdline_add_history(prompt->editor, line);
		if (*line != '\0' && *line != '#' && !session_run(&prompt->session, line))
			prompt->job = ctl_job_start(prompt->session.forwarder, line);
	}
	if (prompt->job == NULL)
		start_line(prompt);
}

/* Each of these two returns whether the line is complete. */
static bool
edit_line(struct prompt *prompt, char c)
{
	int result = rdline_char_in(prompt->editor, c);

	if (result == RDLINE_RES_EOF) {
		fputc('\n', stderr);
		prompt->session.quit = true;
	}
	return result == RDLINE_RES_VALIDATED || result == RDLINE_RES_EOF;
}

static bool
gather_line(struct prompt *prompt, char c)
{
	bool ends = c == '\n' || c == '\r';

	if (!ends && prompt->length <= MAX_SCRIPT_LINE)
		prompt->line[prompt->length++] = c;
	return ends;
}

/* Reads a byte at a time, so that what follows the line is left for its command. */
static bool
read_line(struct prompt *prompt)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	char c;

	for (size_t i = 0; i < MAX_SCRIPT_LINE && poll(&input, 1, 0) > 0; i++) {
		if (read(STDIN_FILENO, &c, 1) != 1) {
			prompt->session.quit = true;
			return true;
		}
		if (prompt->editor != NULL ? edit_line(prompt, c) : gather_line(prompt, c))
			return true;
	}
	return false;
}

bool
prompt_serve(struct prompt *prompt)
{
	if (prompt == NULL)
		return true;
	if (prompt->job == NULL) {
		if (read_line(prompt))
			run_line(prompt);
	} else if (ctl_job_reap(prompt->job)) {
		prompt->job = NULL;
		start_line(prompt);
	}
	return !prompt->session.quit || prompt->job != NULL;
}

struct prompt *
prompt_open(struct forwarder *forwarder)
{
	struct prompt *prompt = must(calloc(1, sizeof(*prompt)));

	prompt->session.forwarder = forwarder;
	if (tcgetattr(STDIN_FILENO, &prompt->cooked) == 0)
		prompt->editor = must(rdline_new(write_char, take_line, complete, prompt));
	start_line(prompt);
	return prompt;
}

void
prompt_close(struct prompt *prompt)
{
	if (prompt == NULL)
		return;
	/* It may be waiting for an answer, which nothing will give any more. */
	while (prompt->job != NULL && !ctl_job_reap(prompt->job)) {
		ctl_job_interrupt(prompt->job);
		usleep(US_PER_S / 100);
	}
	restore_terminal(prompt);
	rdline_free(prompt->editor);
	completions_clear(&prompt->completions);
	session_release(&prompt->session);
	free(prompt);
}

int
prompt_fd(const struct prompt *prompt)
{
	return prompt != NULL && prompt->job == NULL ? STDIN_FILENO : -1;
}

bool
prompt_interrupt(struct prompt *prompt)
{
	if (prompt == NULL || prompt->editor == NULL)
		return false;
	if (prompt->job != NULL)
		ctl_job_interrupt(prompt->job);
	return true;
}

void
prompt_redisplay(struct prompt *prompt)
{
	if (prompt != NULL && prompt->editor != NULL && prompt->job == NULL)
		rdline_redisplay(prompt->editor);
}
