/* SPDX-License-Identifier: BSD-3-Clause */
/* perf(1) looks for the names of generated code in /tmp/perf-PID.map. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/backend.h"

void
xdpb_name_code(const void *start, size_t size, const char *program, const char *part)
{
	char path[64];
	char name[128];
	struct stat status;

	if (secure_getenv("XDPB_PERF_MAP") == NULL)
		return;
	snprintf(name, sizeof(name), "%s", program);
	for (char *letter = name; *letter != '\0'; letter++)
		if (!isgraph((unsigned char)*letter))
			*letter = '_';

	/* The directory is everyone's, so the file must be shown to be ours. */
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
	              0600);
	if (fd < 0)
		return;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	    status.st_nlink == 1)
		dprintf(fd, "%" PRIxPTR " %zx xdp:%s:%s\n", (uintptr_t)start, size, name, part);
	close(fd);
}
