/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/error.h"
#include "control/commands.h"
#include "mapfile/scalar.h"

enum {
	MAX_SNAPLEN = 256 * 1024,
};

static int
read_choice(struct xdpb_request *request, struct xdpb_watch_opts *opts, uint32_t *snaplen)
{
	struct xdpb_json length = request->params[XDPB_PARAM_SNAPLEN];
	struct xdpb_port *port = NULL;
	const char **actions = NULL;
	int err = xdpb_request_port(request, &port);

	if (err == 0)
		err = xdpb_request_list(request, XDPB_PARAM_ACTIONS, &actions);
	if (err != 0)
		return err;
	opts->ifindex = port != NULL ? port->ifindex : 0;
	for (; actions != NULL && *actions != NULL; actions++) {
		int action = xdpb_word_index(xdpb_capture_actions, *actions);

		if (action < 0)
			return xdpb_param_blame(XDPB_PARAM_ACTIONS, action);
		opts->actions |= 1U << action;
	}
	*snaplen = MAX_SNAPLEN;
	if (length.start != NULL &&
	    (!xdpb_number_read_u32(length, snaplen) || *snaplen == 0 || *snaplen > MAX_SNAPLEN))
		return xdpb_param_blame(XDPB_PARAM_SNAPLEN,
		                        xdpb_json_expected("a number from 1 to 262144", length));
	return 0;
}

static int
check_limits(struct xdpb_request *request)
{
	uint32_t captures = 0;

	if (request->client->capture != NULL)
		return xdpb_fail(EALREADY, "this client is capturing already");
	XDPB_FOR_EACH_CLIENT(client, request->control)
		captures += client->capture != NULL;
	if (captures < XDPB_MAX_CAPTURES)
		return 0;
	request->failure = XDPB_FAILURE_UNAVAILABLE;
	return xdpb_fail(EBUSY, "%d captures are running, which is the limit", XDPB_MAX_CAPTURES);
}

int
xdpb_command_capture_start(struct xdpb_request *request)
{
	struct xdpb_watch_opts opts = {.size = sizeof(opts)};
	uint32_t snaplen = 0;
	int err = read_choice(request, &opts, &snaplen);

	if (err == 0)
		err = check_limits(request);
	return err != 0 ? err : xdpb_capture_start(request->client, &opts, snaplen);
}

int
xdpb_command_capture_stop(struct xdpb_request *request)
{
	if (request->client->capture == NULL)
		return xdpb_fail(EINVAL, "this client is not capturing");
	xdpb_capture_stop(request->client->capture);
	return 0;
}
