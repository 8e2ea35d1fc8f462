/* SPDX-License-Identifier: BSD-3-Clause */
/* A state's life: its lock, and its ports. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_log.h>

#include "common/error.h"
#include "common/sized.h"
#include "state/files.h"
#include "state/secret.h"

#define LOCK_SUFFIX ".lock"

enum {
	WARNING_SIZE = 4096
};

void
xdpb_statefile_warn(const struct xdpb_statefile *state, const char *format, ...)
{
	char raw[WARNING_SIZE];
	char text[WARNING_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	xdpb_text_escape(text, sizeof(text), raw, strlen(raw));
	if (state->opts.on_warning != NULL)
		state->opts.on_warning(text, state->opts.arg);
	else
		rte_log(RTE_LOG_WARNING, rte_log_register("lib.xdpburst"), "xdpburst: %s\n", text);
}

/* Its last holder removes the lock file, so the one that was opened may no longer be the lock. */
static int
take_lock(struct xdpb_statefile *state)
{
	char path[XDPB_STATE_PATH_SIZE];
	struct stat locked;
	struct stat named;

	xdpb_path_with(path, state->path, LOCK_SUFFIX);
	for (;;) {
		bool is_new = !xdpb_path_exists(path);

		state->lock_fd =
			open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
		if (state->lock_fd < 0)
			return xdpb_fail_system();
		if (flock(state->lock_fd, LOCK_EX | LOCK_NB) != 0)
			return errno == EWOULDBLOCK
			               ? xdpb_fail(EBUSY, "it is in use by another forwarder")
			               : xdpb_fail_system();
		if (fstat(state->lock_fd, &locked) == 0 && stat(path, &named) == 0 &&
		    locked.st_ino == named.st_ino) {
			state->removes_lock = is_new;
			return 0;
		}
		close(state->lock_fd);
	}
}

static int
claim_path(struct xdpb_statefile *state, const char *path)
{
	struct stat old;

	if (path[0] == '\0' || strlen(path) >= PATH_MAX)
		return xdpb_fail(EINVAL, "the path is empty or too long");
	/* A symbolic link stays one. */
	state->path = realpath(path, NULL) ?: strdup(path);
	if (state->path == NULL)
		return xdpb_fail_memory();
	if (stat(state->path, &old) == 0 && !S_ISREG(old.st_mode))
		return xdpb_fail(EINVAL, "it is not a regular file");
	return take_lock(state);
}

struct xdpb_statefile *
xdpb_statefile_open(const char *path, const struct xdpb_statefile_opts *opts)
{
	struct xdpb_statefile *state = calloc(1, sizeof(*state));
	int err = state != NULL ? 0 : xdpb_fail_memory();

	if (err == 0) {
		state->lock_fd = -1;
		err = xdpb_sized_read(&state->opts, sizeof(state->opts), opts)
		              ?: claim_path(state, path);
	}
	if (err == 0) {
		if (xdpb_statefile_read_secret(state) != 0)
			xdpb_statefile_warn(state, "%s, so SYN cookies get a new secret",
			                    xdpb_last_error());
		return state;
	}
	xdpb_statefile_close(state);
	xdpb_set_error(-err, "cannot save the state to %s: %s", path, xdpb_last_error());
	return NULL;
}

void
xdpb_statefile_close(struct xdpb_statefile *state)
{
	char path[XDPB_STATE_PATH_SIZE];

	if (state == NULL)
		return;
	while (state->files.count > 0)
		xdpb_statefile_drop_file(state->files.items[0]);
	if (state->removes_lock || state->started)
		unlink(xdpb_path_with(path, state->path, LOCK_SUFFIX));
	if (state->lock_fd >= 0)
		close(state->lock_fd);
	free((void *)state->files.items);
	free(state->ports.items);
	free(state->path);
	free(state);
}

struct xdpb_statefile_port *
xdpb_statefile_find_port(const struct xdpb_statefile *state, const char *name)
{
	for (uint32_t i = 0; name != NULL && i < state->ports.count; i++)
		if (strcmp(state->ports.items[i].name, name) == 0)
			return &state->ports.items[i];
	return NULL;
}

int
xdpb_statefile_add_port(struct xdpb_statefile *state, const char *name, uint32_t ifindex)
{
	struct xdpb_statefile_port port = {.ifindex = ifindex};

	xdpb_text_escape(port.name, sizeof(port.name), name, strlen(name));

	struct xdpb_statefile_port *known = xdpb_statefile_find_port(state, port.name);
	if (known != NULL)
		known->ifindex = ifindex;
	return known != NULL || XDPB_PUSH(&state->ports, port) ? 0 : -ENOMEM;
}
