/* SPDX-License-Identifier: BSD-3-Clause */
/* Saving maps. A crash at any point leaves either the old file or the new one. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "control/commands.h"
#include "mapfile/dump.h"
#include "mapfile/source.h"
#include "runtime/describe.h"

enum {
	SUFFIX_ROOM = 32,
	STATE_PATH_SIZE = PATH_MAX + (SUFFIX_ROOM / 2),
};

/* A draft has a fixed name, so that those which a kill leaves behind do not pile up. */
struct draft {
	char path[PATH_MAX + SUFFIX_ROOM];
	FILE *out;
};

static int
open_draft(struct draft *draft, const char *target)
{
	struct stat old = {.st_mode = S_IFREG | S_IRUSR | S_IWUSR};

	draft->out = NULL;
	snprintf(draft->path, sizeof(draft->path), "%s.new", target);
	if (stat(target, &old) == 0 && !S_ISREG(old.st_mode))
		return xdpb_fail(EINVAL, "it is not a regular file");
	unlink(draft->path);

	int fd = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return xdpb_fail_system();
	/* A file system without permissions refuses this, and loses nothing by it. */
	fchmod(fd, old.st_mode & ACCESSPERMS);
	draft->out = fdopen(fd, "w");
	if (draft->out != NULL)
		return 0;
	close(fd);
	unlink(draft->path);
	return xdpb_fail_memory();
}

static void
sync_directory(char *path_within)
{
	int fd = open(dirname(path_within), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

/* With no object, only finds out whether a draft can be made. */
static int
save_object(struct xdpb_object *object, const char *target)
{
	struct draft draft;
	int err = open_draft(&draft, target);

	if (err == 0 && object != NULL) {
		err = xdpb_dump_maps(object, draft.out, NULL, XDPB_DUMP_STATE);
		if (err == 0 && (fsync(fileno(draft.out)) != 0 || rename(draft.path, target) != 0))
			err = xdpb_fail_system();
	}
	if (draft.out != NULL) {
		fclose(draft.out);
		if (err == 0 && object != NULL)
			sync_directory(draft.path);
		else
			unlink(draft.path);
	}
	if (err != 0)
		return xdpb_fail(-err, "cannot save the state to %s: %s", target,
		                 xdpb_last_error());
	return 0;
}

/* Saving is streamed, but restoring is not. Better to learn that now than at the next start. */
static int
check_restorable(const char *path)
{
	struct stat saved;
	int err = stat(path, &saved) == 0
	                  ? xdpb_file_check_size(&xdpb_map_file, (uint64_t)saved.st_size)
	                  : 0;

	if (err != 0)
		return xdpb_fail(-err, "the state is saved in %s, but a start will refuse it: %s",
		                 path, xdpb_last_error());
	return 0;
}

int
xdpb_state_choose(struct xdpb_control *control, const char *path)
{
	if (path[0] == '\0' || strlen(path) >= PATH_MAX - SUFFIX_ROOM)
		return xdpb_fail(EINVAL, "the path of the state file is empty or too long");
	/* A symbolic link stays one. */
	control->state_path = realpath(path, NULL) ?: strdup(path);
	if (control->state_path == NULL)
		return xdpb_fail_memory();
	return save_object(NULL, control->state_path);
}

void
xdpb_state_assign(struct xdpb_control *control)
{
	const struct xdpb_object *first = NULL;

	XDPB_FOR_EACH_PORT(port, control)
		if (control->ports[port->slot].keeps_state)
			return;
	XDPB_FOR_EACH_PORT(port, control) {
		const struct xdpb_program *program = xdpb_port_program(port);

		if (program == NULL)
			continue;
		first = first ?: program->object;
		control->ports[port->slot].keeps_state = program->object == first;
	}
}

/* NULL if its ports have no program now: another object's maps must not take its place. */
static const struct xdpb_object *
owner_of_state(struct xdpb_control *control)
{
	xdpb_state_assign(control);
	XDPB_FOR_EACH_PORT(port, control) {
		const struct xdpb_program *program = xdpb_port_program(port);

		if (program != NULL && control->ports[port->slot].keeps_state)
			return program->object;
	}
	return NULL;
}

static void
name_state(const struct xdpb_control *control, const struct xdpb_port *port,
           const struct xdpb_object *owner, char path[STATE_PATH_SIZE])
{
	if (xdpb_port_program(port)->object == owner)
		snprintf(path, STATE_PATH_SIZE, "%s", control->state_path);
	else
		snprintf(path, STATE_PATH_SIZE, "%s.%u", control->state_path, port->ifindex);
}

/* Adds the name of each file to `*files`, unless `files` is NULL. */
static int
save_all(struct xdpb_control *control, json_t **files)
{
	const struct xdpb_object *owner = owner_of_state(control);
	struct xdpb_running running;
	char path[STATE_PATH_SIZE];
	int err = 0;

	if (control->state_path == NULL)
		return xdpb_fail(EINVAL, "the application was started without a state file");
	xdpb_control_running(control, &running);
	for (uint32_t i = 0; err == 0 && i < running.count; i++) {
		name_state(control, running.ports[i], owner, path);
		err = save_object(running.objects[i], path);
		if (files != NULL)
			*files = xdpb_describe_append(*files, xdpb_describe_text(path));
	}
	for (uint32_t i = 0; err == 0 && i < running.count; i++) {
		name_state(control, running.ports[i], owner, path);
		err = check_restorable(path);
	}
	return err;
}

int
xdpb_control_save(struct xdpb_control *control)
{
	return save_all(control, NULL);
}

int
xdpb_command_state_save(struct xdpb_request *request)
{
	struct xdpb_running running;
	int err = xdpb_request_objects(request, &running);

	if (err != 0)
		return err;

	json_t *files = json_array();
	err = save_all(request->control, &files);
	if (err == 0)
		return xdpb_request_reply(request, json_pack("{s:o}", "files", files));
	if (request->control->state_path != NULL)
		request->failure = XDPB_FAILURE_UNAVAILABLE;
	json_decref(files);
	return err;
}
