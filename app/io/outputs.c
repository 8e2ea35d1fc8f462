/* SPDX-License-Identifier: BSD-3-Clause */
#include "outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "progress.h"
#include "staged_file.h"

struct output {
	struct output *next;
	char *name;   /* As the user wrote it. */
	char *target; /* The file that `staged` becomes; NULL if written directly. */
	struct staged_file staged;
	FILE *stream;
	int fd;
	int error; /* Of the first failure, on any thread; stdio would not keep it. */
	bool given_up;
};

static int
error_of(const struct output *output)
{
	return __atomic_load_n(&output->error, __ATOMIC_RELAXED);
}

/* The descriptor that a path such as /dev/fd/3 stands for, or -1. */
static int
descriptor_named(const char *path)
{
	static const char *const prefixes[] = {"/dev/fd/", "/proc/self/fd/"};

	for (size_t i = 0; i < RTE_DIM(prefixes); i++) {
		size_t length = strlen(prefixes[i]);
		char *end;

		if (strncmp(path, prefixes[i], length) != 0)
			continue;
		long fd = strtol(path + length, &end, 10);
		if (end != path + length && *end == '\0' && fd >= 0 && fd <= INT_MAX)
			return (int)fd;
	}
	return -1;
}

/* Follows symbolic links, dangling ones too, so that the file is replaced and not the link. */
static char *
follow_links(const char *name)
{
	char *path = must(strdup(name));

	for (int depth = 0; depth < MAXSYMLINKS && descriptor_named(path) < 0; depth++) {
		char link[PATH_MAX] = "";

		if (readlink(path, link, sizeof(link) - 1) < 0)
			break;
		char *next = link[0] == '/' ? must(strdup(link))
		                            : format_string("%s/%s", dirname(path), link);
		free(path);
		path = next;
	}
	return path;
}

/* The one spelling of a file that need not exist yet. NULL if its directory does not. */
static char *
canonical_path(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *base = slash != NULL ? slash + 1 : path;
	char *relative = format_string("%.*s.", (int)(base - path), path);
	char *directory = realpath(relative, NULL);
	char *canonical = directory != NULL ? format_string("%s/%s", directory, base) : NULL;

	free(directory);
	free(relative);
	return canonical;
}

static int
open_descriptor(struct output *output, const char *path)
{
	int inherited = strcmp(output->name, "-") == 0 ? STDOUT_FILENO : descriptor_named(path);
	struct stat old;

	if (inherited >= 0)
		return fcntl(inherited, F_DUPFD_CLOEXEC, 0);

	bool exists = stat(path, &old) == 0;
	if (!exists && errno != ENOENT)
		return -1;
	if (exists && !S_ISREG(old.st_mode))
		return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

	output->target = canonical_path(path);
	return output->target != NULL ? staged_file_create(&output->staged, output->target) : -1;
}

static ssize_t
write_all(void *cookie, const char *bytes, size_t length)
{
	struct output *output = cookie;

	if (output->target == NULL)
		progress_clear();
	for (size_t done = 0; done < length && error_of(output) == 0;) {
		ssize_t written = write(output->fd, bytes + done, length - done);

		if (written >= 0)
			done += (size_t)written;
		else /* Also EINTR, with which the prompt ends a command. */
			__atomic_store_n(&output->error, errno, __ATOMIC_RELAXED);
	}
	if (error_of(output) == 0)
		return (ssize_t)length;
	errno = error_of(output);
	return 0;
}

static bool
same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool
is_same_open_file(int fd, int other_fd)
{
	struct stat one;
	struct stat other;

	return fstat(fd, &one) == 0 && fstat(other_fd, &other) == 0 && same_file(&one, &other);
}

/* Whether `fd` is the same file or pipe as standard output. Any number may share /dev/null. */
static bool
is_stdout(int fd)
{
	struct stat ours;

	return is_same_open_file(fd, STDOUT_FILENO) && fstat(fd, &ours) == 0 &&
	       !S_ISCHR(ours.st_mode);
}

void
outputs_protect(struct outputs *outputs, const char *path)
{
	if (path != NULL)
		string_list_add(&outputs->inputs, strcmp(path, "-") == 0 ? "/dev/stdin" : path);
}

/* `target` is as canonical_path() gives it, if it does not exist. */
static bool
is_file_at(const char *target, const char *path)
{
	struct stat ours;
	struct stat theirs;

	if (stat(target, &ours) == 0)
		return stat(path, &theirs) == 0 && same_file(&ours, &theirs);

	char *canonical = canonical_path(path);
	bool same = canonical != NULL && strcmp(canonical, target) == 0;

	free(canonical);
	return same;
}

static bool
is_input(const struct outputs *outputs, const char *target, const char *except)
{
	for (size_t i = 0; target != NULL && i < outputs->inputs.count; i++) {
		const char *input = outputs->inputs.items[i];

		if (input != except && is_file_at(target, input))
			return true;
	}
	return false;
}

static bool
has_target(const struct output *first, const char *target)
{
	for (const struct output *output = first; output != NULL; output = output->next) {
		if (output->target != NULL && strcmp(output->target, target) == 0)
			return true;
	}
	return false;
}

static enum status
fail_output(const struct output *output, int err)
{
	return FAIL(STATUS_USAGE, "cannot write %s: %s", output->name, strerror(err));
}

FILE *
outputs_open(struct outputs *outputs, const char *path)
{
	return outputs_open_update(outputs, path, NULL);
}

FILE *
outputs_open_update(struct outputs *outputs, const char *path, const char *source)
{
	struct output *output = must(calloc(1, sizeof(*output)));
	char *followed = follow_links(path);

	output->name = must(strdup(path));
	output->next = outputs->first;
	outputs->first = output;
	output->fd = open_descriptor(output, followed);
	output->error = output->fd < 0 ? errno : 0;
	free(followed);
	if (output->fd < 0) {
		fail_output(output, error_of(output));
		return NULL;
	}
	if (is_input(outputs, output->target, source)) {
		message_error("cannot write %s: it is one of the inputs", path);
		return NULL;
	}
	if (outputs->are_private && output->target != NULL && !output->staged.replaces)
		fchmod(output->fd, S_IRUSR | S_IWUSR);

	bool takes_stdout = is_stdout(output->fd);
	if (output->target != NULL ? has_target(output->next, output->target)
	                           : takes_stdout && outputs->uses_stdout) {
		message_error("cannot write two outputs to %s", path);
		return NULL;
	}
	outputs->uses_stdout |= takes_stdout;
	output->stream =
		must(fopencookie(output, "w", (cookie_io_functions_t){.write = write_all}));
	return output->stream;
}

enum status
outputs_retire(struct outputs *outputs, const char *path)
{
	if (is_input(outputs, path, NULL))
		return FAIL(STATUS_USAGE, "cannot clear away %s: it is one of the inputs", path);
	string_list_add(&outputs->retired, NULL);
	outputs->retired.items[outputs->retired.count - 1] = must(strdup(path));
	return STATUS_OK;
}

void
outputs_give_up(struct outputs *outputs, const FILE *stream)
{
	for (struct output *output = outputs->first; output != NULL; output = output->next)
		output->given_up |= output->stream == stream;
}

enum status
outputs_check(const struct outputs *outputs)
{
	for (const struct output *output = outputs->first; output != NULL; output = output->next) {
		if (error_of(output) != 0 && !output->given_up)
			return fail_output(output, error_of(output));
	}
	return STATUS_OK;
}

enum status
outputs_give_up_failed(struct outputs *outputs)
{
	enum status status = STATUS_OK;

	for (struct output *output = outputs->first; output != NULL; output = output->next) {
		fflush(output->stream);
		if (error_of(output) == 0)
			continue;
		status = STATUS_USAGE;
		if (output->given_up)
			continue;
		output->given_up = true;

		bool freed = output->target != NULL && ftruncate(output->fd, 0) == 0;
		message_error("cannot write %s: %s; going on without it%s", output->name,
		              strerror(error_of(output)),
		              freed ? ", and its space is free again" : "");
	}
	return status;
}

int
outputs_direct_fd(const struct outputs *outputs, const FILE *stream)
{
	for (const struct output *output = outputs->first; output != NULL; output = output->next) {
		if (output->stream == stream && output->target == NULL)
			return output->fd;
	}
	return -1;
}

static enum status
for_each_staged(struct outputs *outputs, bool publish)
{
	for (struct output *output = outputs->first; output != NULL; output = output->next) {
		if (output->target != NULL && !output->given_up &&
		    (publish ? xdpb_draft_publish(&output->staged.draft)
		             : xdpb_draft_seal(&output->staged.draft, output->staged.replaces)) !=
		            0)
			return fail_output(output, errno);
	}
	return STATUS_OK;
}

static bool
is_output(const struct outputs *outputs, const char *name)
{
	for (const struct output *output = outputs->first; output != NULL; output = output->next) {
		if (strcmp(output->name, name) == 0)
			return true;
	}
	return false;
}

static enum status
remove_retired(const struct outputs *outputs)
{
	for (const char **path = outputs->retired.items; path != NULL && *path != NULL; path++)
		if (!is_output(outputs, *path) && unlink(*path) < 0 && errno != ENOENT)
			return FAIL(STATUS_USAGE, "cannot remove %s of an earlier run: %s", *path,
			            strerror(errno));
	return STATUS_OK;
}

enum status
outputs_commit(struct outputs *outputs)
{
	sigset_t all;
	sigset_t before;

	for (struct output *output = outputs->first; output != NULL; output = output->next)
		fflush(output->stream);

	enum status status = outputs_check(outputs);
	if (status == STATUS_OK)
		status = for_each_staged(outputs, false);
	if (status != STATUS_OK)
		return status;

	/* A signal between two renames would leave the files of two runs side by side. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	status = for_each_staged(outputs, true);
	if (status == STATUS_OK)
		status = remove_retired(outputs);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return status;
}

void
outputs_close(struct outputs *outputs)
{
	while (outputs->first != NULL) {
		struct output *output = outputs->first;

		outputs->first = output->next;
		if (output->stream != NULL)
			fclose(output->stream);
		if (output->fd >= 0)
			close(output->fd);
		staged_file_release(&output->staged);
		free(output->target);
		free(output->name);
		free(output);
	}
	for (size_t i = 0; i < outputs->retired.count; i++)
		free((void *)outputs->retired.items[i]);
	free((void *)outputs->retired.items);
	free((void *)outputs->inputs.items);
	outputs->inputs = outputs->retired = (struct string_list){0};
}

FILE *
outputs_summary_stream(const struct outputs *outputs)
{
	return outputs->uses_stdout ? stderr : stdout;
}
