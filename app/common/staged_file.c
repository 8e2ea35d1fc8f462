/* SPDX-License-Identifier: BSD-3-Clause */
#include "staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"

static LIST_HEAD(, staged_file) hidden_files;

void
staged_files_remove_hidden(void)
{
	for (struct staged_file *file = LIST_FIRST(&hidden_files); file != NULL;
	     file = LIST_NEXT(file, link))
		unlink(file->hidden_name);
}

static void
die_of_signal(int number)
{
	staged_files_remove_hidden();
	raise(number);
}

/* Signals that the command handles or ignores stay as they are. */
static void
arrange_removal(void)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
	static bool arranged;
	const struct sigaction action = {.sa_handler = die_of_signal, .sa_flags = SA_RESETHAND};

	if (arranged)
		return;
	arranged = true;
	atexit(staged_files_remove_hidden);
	for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++) {
		struct sigaction old;

		if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(signals[i], &action, NULL);
	}
}

static char *
directory_of(const char *target)
{
	return must(strndup(target, strrchr(target, '/') + 1 - target));
}

static void
choose_hidden_name(struct staged_file *file)
{
	char *directory = directory_of(file->target);
	unsigned long long unique = (unsigned long long)getpid();

	while (getrandom(&unique, sizeof(unique), 0) < 0 && errno == EINTR)
		continue;
	file->hidden_name = format_string("%s.xdpburst-%016llx", directory, unique);
	free(directory);
	arrange_removal();
	LIST_INSERT_HEAD(&hidden_files, file, link);
}

static void
forget_hidden_name(struct staged_file *file)
{
	LIST_REMOVE(file, link);
	free(file->hidden_name);
	file->hidden_name = NULL;
}

static int
open_unnamed(const char *target)
{
	/* Without privilege, /proc is the only way to name the file later. */
	if (access("/proc/self/fd", X_OK) < 0)
		return -1;

	char *directory = directory_of(target);
	int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
	free(directory);
	return fd;
}

int
staged_file_create(struct staged_file *file, const char *target)
{
	struct stat old;

	*file = (struct staged_file){.target = target, .replaces = stat(target, &old) == 0};
	if (file->replaces && access(target, W_OK) < 0)
		return -1;

	file->fd = open_unnamed(target);
	if (file->fd < 0) {
		choose_hidden_name(file);
		file->fd = open(file->hidden_name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
		                DEFFILEMODE);
	}
	if (file->fd < 0)
		return -1;
	/* A file system without permissions refuses this, and loses nothing by it. */
	if (file->replaces)
		fchmod(file->fd, old.st_mode & ACCESSPERMS);
	return 0;
}

int
staged_file_seal(struct staged_file *file)
{
	/* Otherwise a crash could leave an empty file in the place of the older one. */
	if (file->replaces && fdatasync(file->fd) < 0)
		return -1;
	if (file->hidden_name != NULL)
		return 0;

	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
	choose_hidden_name(file);
	return linkat(AT_FDCWD, link, AT_FDCWD, file->hidden_name, AT_SYMLINK_FOLLOW);
}

int
staged_file_publish(struct staged_file *file)
{
	if (rename(file->hidden_name, file->target) < 0)
		return -1;
	forget_hidden_name(file);
	return 0;
}

void
staged_file_release(struct staged_file *file)
{
	if (file->hidden_name != NULL) {
		unlink(file->hidden_name);
		forget_hidden_name(file);
	}
}
