/* SPDX-License-Identifier: BSD-3-Clause */
/* Which file an object starts from. */
#include "common/error.h"
#include "common/sized.h"
#include "runtime/choices.h"
#include "state/saved.h"

struct choice {
	const struct xdpb_statefile_port *port;
	char path[XDPB_STATE_PATH_SIZE];
	char read_path[XDPB_STATE_PATH_SIZE];
};

static bool
is_among(const struct xdpb_statefile_port *port, const char *const *ports)
{
	char name[XDPB_PORT_NAME_SIZE];

	for (const char *const *each = ports; each != NULL && *each != NULL; each++)
		if (strcmp(xdpb_text_escape(name, sizeof(name), *each, strlen(*each)),
		           port->name) == 0)
			return true;
	return ports == NULL;
}

/* The first of the ports in FILE's header that is still there, or NULL. */
static const struct xdpb_statefile_port *
owner_of(const struct xdpb_statefile *state, bool *names_ports)
{
	json_t *header = xdpb_saved_header(state->path);
	const json_t *names = json_object_get(header, "runs_on");
	const struct xdpb_statefile_port *owner = NULL;

	for (size_t i = 0; owner == NULL && i < json_array_size(names); i++)
		owner = xdpb_statefile_find_port(state,
		                                 json_string_value(json_array_get(names, i)));
	*names_ports = json_array_size(names) != 0;
	json_decref(header);
	return owner;
}

static bool
take_existing(struct choice *choice, const struct xdpb_statefile *state, const char *const *ports,
              bool by_ifindex)
{
	for (uint32_t i = 0; i < state->ports.count; i++) {
		const struct xdpb_statefile_port *port = &state->ports.items[i];

		if (is_among(port, ports) && xdpb_path_exists(xdpb_path_of_port(
						     choice->read_path, state, port, by_ifindex))) {
			choice->port = port;
			xdpb_path_of_port(choice->path, state, port, false);
			return true;
		}
	}
	return false;
}

/* FILE goes with the ports that it names. If none of them is left, it is the first object's. */
static int
choose(struct choice *choice, const struct xdpb_statefile *state, const char *const *ports)
{
	const struct xdpb_statefile_port *first = NULL;
	bool names_ports;
	const struct xdpb_statefile_port *owner = owner_of(state, &names_ports);
	bool is_free = owner == NULL && state->files.count == 0;

	for (uint32_t i = 0; state->ports.items != NULL && i < state->ports.count; i++) {
		const struct xdpb_statefile_port *port = &state->ports.items[i];

		if (is_among(port, ports) && port->file != NULL)
			return xdpb_fail(EEXIST, "port %s has an object already", port->name);
		if (is_among(port, ports) && first == NULL)
			first = port;
	}
	if (first == NULL)
		return xdpb_fail(ENODEV, "the state has none of the object's ports");

	bool owns = owner != NULL && is_among(owner, ports);
	bool is_unnamed = is_free && !names_ports && xdpb_path_exists(state->path);
	if (!owns && !is_unnamed &&
	    (take_existing(choice, state, ports, false) ||
	     (!is_free && take_existing(choice, state, ports, true))))
		return 0;
	choice->port = owns ? owner : first;
	if (owns || is_free)
		xdpb_path_with(choice->path, state->path, "");
	else
		xdpb_path_of_port(choice->path, state, first, false);
	xdpb_path_with(choice->read_path, choice->path, "");
	return 0;
}

struct xdpb_snapshot *
xdpb_statefile_claim_file(struct xdpb_statefile *state, const char *const *ports)
{
	struct choice choice;

	if (choose(&choice, state, ports) != 0)
		return NULL;

	struct xdpb_snapshot *file = xdpb_statefile_add_file(
		state, choice.path, (uint32_t)(choice.port - state->ports.items));
	if (file == NULL)
		return NULL;
	xdpb_path_with(file->read_path, choice.read_path, "");
	file->restored = true;
	for (uint32_t i = 0; i < state->ports.count; i++)
		if (is_among(&state->ports.items[i], ports))
			state->ports.items[i].file = file;
	return file;
}

uint32_t
xdpb_statefile_cpus(struct xdpb_statefile *state, const struct xdpb_restore_opts *opts)
{
	struct xdpb_restore_opts ours;
	struct choice choice;

	if (xdpb_sized_read(&ours, sizeof(ours), opts) != 0 ||
	    choose(&choice, state, ours.ports) != 0)
		return 0;
	return xdpb_saved_cpus(choice.read_path);
}
