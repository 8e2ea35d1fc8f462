/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/native.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"

int
xdpb_native_reserve(struct xdpb_native *code, size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return xdpb_fail_memory();
	*code = (struct xdpb_native){start, size};
	return 0;
}

int
xdpb_native_seal(const struct xdpb_native *code)
{
	if (mprotect(code->start, code->size, PROT_READ | PROT_EXEC) == 0)
		return 0;
	if (errno == ENOMEM)
		return xdpb_fail_memory();
	return xdpb_fail(
		ENOTSUP,
		"this process may not make executable memory (%s); the rte-interp engine needs none",
		strerror(errno));
}

void
xdpb_native_release(const struct xdpb_native *code)
{
	if (code->start != NULL)
		munmap(code->start, code->size);
}

/* perf(1) looks for the names of generated code in /tmp/perf-PID.map. */
void
xdpb_native_name(const struct xdpb_native *code, const char *program, const char *part)
{
	char path[64];
	char name[128];
	struct stat status;

	if (secure_getenv("XDPBURST_PERF_MAP") == NULL)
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
		dprintf(fd, "%" PRIxPTR " %zx xdp:%s:%s\n", (uintptr_t)code->start, code->size,
		        name, part);
	close(fd);
}
