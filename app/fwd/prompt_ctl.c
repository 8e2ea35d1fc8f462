/* SPDX-License-Identifier: BSD-3-Clause */
#include "prompt_ctl.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "prompt_commands.h"

/* Makes a call that waits for the terminal or a pipe fail. By default it is ignored. */
#define WAKE_SIGNAL SIGURG

struct ctl_job {
	pthread_t thread;
	int fd;
	int interrupts;
	char *text;
	char *argv[];
};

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
split_line(const char *line, char *text, char **words)
{
	while (line != NULL && *(line += strspn(line, BLANKS)) != '\0') {
		line = *line == '{' || *line == '[' ? copy_json(line, text)
		                                    : copy_quoted(line, text);
		*words++ = text;
		text += strlen(text) + 1;
	}
	return line != NULL;
}

static void
wake(int number __rte_unused)
{
}

static void *
run_job(void *arg)
{
	struct ctl_job *job = arg;
	int argc = 0;

	while (job->argv[argc] != NULL)
		argc++;
	ctl_run(argc, job->argv, job->fd, &job->interrupts);
	fflush(stdout);
	if (__atomic_load_n(&job->interrupts, __ATOMIC_RELAXED) != 0)
		clearerr(stdout);
	return NULL;
}

/* Returns an errno value. */
static int
start_job(struct ctl_job *job, struct xdpb_control *control)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return errno;
	job->fd = ends[1];
	sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = wake}, NULL);

	int err = -xdpb_control_add_client(control, ends[0])
	                  ?: pthread_create(&job->thread, NULL, run_job, job);
	if (err != 0)
		close(job->fd);
	return err;
}

struct ctl_job *
ctl_job_start(const struct forwarder *forwarder, const char *line)
{
	static char name[] = "ctl";
	static char json[] = "--json";
	struct ctl_job *job = must(calloc(1, sizeof(*job) + ((strlen(line) + 3) * sizeof(char *))));
	char **next = job->argv;

	job->text = must(calloc(strlen(line) + 1, 2));
	*next++ = name;
	if (forwarder->config.shared.json)
		*next++ = json;
	if (split_line(line, job->text, next)) {
		const int err = start_job(job, forwarder->control);

		if (err == 0)
			return job;
		message_error("cannot run the command: %s", strerror(err));
	}
	free(job->text);
	free(job);
	return NULL;
}

void
ctl_job_interrupt(struct ctl_job *job)
{
	__atomic_store_n(&job->interrupts, 1, __ATOMIC_RELAXED);
}

/* A signal can come just before the call that it should end, so it is sent each time. */
bool
ctl_job_reap(struct ctl_job *job)
{
	if (pthread_tryjoin_np(job->thread, NULL) != 0) {
		if (__atomic_load_n(&job->interrupts, __ATOMIC_RELAXED) != 0)
			pthread_kill(job->thread, WAKE_SIGNAL);
		return false;
	}
	free(job->text);
	free(job);
	return true;
}
