/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/files.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"
#include "state/base.h"

const char *
xdpb_path_with(char out[XDPB_STATE_PATH_SIZE], const char *path, const char *suffix)
{
	snprintf(out, XDPB_STATE_PATH_SIZE, "%.*s%s",
	         XDPB_STATE_PATH_SIZE - XDPB_PORT_NAME_SIZE / 2, path, suffix);
	return out;
}

const char *
xdpb_path_of_port(char out[XDPB_STATE_PATH_SIZE], const struct xdpb_statefile *state,
                  const struct xdpb_statefile_port *port, bool by_ifindex)
{
	if (by_ifindex)
		snprintf(out, XDPB_STATE_PATH_SIZE, "%s.%u", state->path, port->ifindex);
	else
		snprintf(out, XDPB_STATE_PATH_SIZE, "%s" XDPB_PORT_SUFFIX "%s", state->path,
		         port->name);
	for (char *slash = out + strlen(state->path); (slash = strchr(slash, '/')) != NULL;)
		*slash = '_';
	return out;
}

const char *
xdpb_path_kept(char out[XDPB_STATE_PATH_SIZE], const char *path, json_int_t number)
{
	char suffix[XDPB_PORT_NAME_SIZE / 4];

	snprintf(suffix, sizeof(suffix), XDPB_KEPT_SUFFIX "%" JSON_INTEGER_FORMAT, number);
	return xdpb_path_with(out, path, suffix);
}

bool
xdpb_path_exists(const char *path)
{
	return access(path, F_OK) == 0 || errno != ENOENT;
}

void
xdpb_path_sync_directory(const char *path)
{
	char copy[XDPB_STATE_PATH_SIZE];

	xdpb_path_with(copy, path, "");

	int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

struct xdpb_snapshot *
xdpb_statefile_add_file(struct xdpb_statefile *state, const char *path, uint32_t port)
{
	struct xdpb_snapshot *file = malloc(sizeof(*file));

	if (file == NULL || !XDPB_PUSH(&state->files, file)) {
		free(file);
		xdpb_fail_memory();
		return NULL;
	}
	*file = (struct xdpb_snapshot){
		.state = state,
		.port = port,
		.absent = json_object(),
		.kept = json_array(),
		.journal.fd = -1,
		.stale = true,
	};
	xdpb_path_with(file->path, path, "");
	xdpb_path_with(file->read_path, path, "");
	if (file->absent != NULL && file->kept != NULL)
		return file;
	xdpb_statefile_drop_file(file);
	xdpb_fail_memory();
	return NULL;
}

void
xdpb_statefile_drop_file(struct xdpb_snapshot *file)
{
	struct xdpb_statefile *state = file->state;
	uint32_t count = 0;

	for (uint32_t i = 0; i < state->files.count; i++)
		if (state->files.items[i] != file)
			state->files.items[count++] = state->files.items[i];
	state->files.count = count;
	for (uint32_t i = 0; i < state->ports.count; i++)
		if (state->ports.items[i].file == file)
			state->ports.items[i].file = NULL;
	if (file->journal.pending != NULL)
		fclose(file->journal.pending);
	if (file->journal.fd >= 0)
		close(file->journal.fd);
	free(file->journal.text);
	json_decref(file->journal.facts);
	json_decref(file->maps);
	json_decref(file->start_maps);
	json_decref(file->given);
	json_decref(file->absent);
	json_decref(file->kept);
	json_decref(file->to_keep);
	xdpb_base_release(file->base);
	free(file);
}

json_int_t
xdpb_snapshot_next_kept(const struct xdpb_snapshot *file)
{
	char path[XDPB_STATE_PATH_SIZE];
	char journal[XDPB_STATE_PATH_SIZE];
	json_int_t number = 1;

	while (access(xdpb_path_kept(path, file->path, number), F_OK) == 0 ||
	       access(xdpb_path_with(journal, path, XDPB_JOURNAL_SUFFIX), F_OK) == 0)
		number++;
	return number;
}

int
xdpb_snapshot_keep(struct xdpb_snapshot *file, const char *map)
{
	file->stale = true;
	file->to_keep = file->to_keep ?: json_array();
	if (file->to_keep == NULL ||
	    (map != NULL && json_array_append_new(file->to_keep, json_string(map)) != 0))
		return xdpb_fail_memory();
	return 0;
}
