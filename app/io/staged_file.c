/* SPDX-License-Identifier: BSD-3-Clause */
#include "staged_file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "outputs.h"

static LIST_HEAD(, staged_file) hidden_files;

void
staged_files_remove_hidden(void)
{
	for (struct staged_file *file = LIST_FIRST(&hidden_files); file != NULL;
	     file = LIST_NEXT(file, link))
		xdpb_draft_discard(&file->draft);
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
	for (size_t i = 0; i < RTE_DIM(signals); i++) {
		struct sigaction old;

		if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(signals[i], &action, NULL);
	}
}

int
staged_file_create(struct staged_file *file, const char *target)
{
	unsigned long long unique = (unsigned long long)getpid();
	struct stat old;

	*file = (struct staged_file){.draft.target = target, .replaces = stat(target, &old) == 0};
	if (file->replaces && access(target, W_OK) < 0)
		return -1;
	while (getrandom(&unique, sizeof(unique), 0) < 0 && errno == EINTR)
		continue;
	file->draft.name = format_string("%.*s/.xdpburst-%016llx",
	                                 (int)(strrchr(target, '/') - target), target, unique);
	arrange_removal();
	LIST_INSERT_HEAD(&hidden_files, file, link);
	if (xdpb_draft_open_unnamed(&file->draft, DEFFILEMODE) != 0 &&
	    xdpb_draft_open(&file->draft, DEFFILEMODE) != 0)
		return -1;
	/* A file system without permissions refuses this, and loses nothing by it. */
	if (file->replaces)
		fchmod(file->draft.fd, old.st_mode & ACCESSPERMS);
	return file->draft.fd;
}

void
staged_file_release(struct staged_file *file)
{
	if (file->draft.name == NULL)
		return;
	xdpb_draft_discard(&file->draft);
	LIST_REMOVE(file, link);
	free((void *)file->draft.name);
	file->draft.name = NULL;
}
