/* SPDX-License-Identifier: BSD-3-Clause */
#include "network_source.h"

#include <errno.h>

static enum status
copy_linux(struct xdpb_network **network)
{
	struct xdpb_mirror *mirror = xdpb_mirror_create(NULL);
	enum status status = STATUS_OK;

	if (mirror != NULL && xdpb_mirror_sync(mirror) == 0)
		*network = xdpb_network_get(xdpb_mirror_network(mirror));
	else
		status = FAIL_LIBRARY(STATUS_MACHINE);
	xdpb_mirror_destroy(mirror);
	return status;
}

enum status
network_source_open(const char *source, struct xdpb_network **network)
{
	*network = NULL;
	if (network_source_file(source) == NULL)
		return strcmp(source, NETWORK_LINUX) == 0 ? copy_linux(network) : STATUS_OK;
	*network = xdpb_network_open(strcmp(source, "-") == 0 ? "/dev/stdin" : source, NULL);
	if (*network != NULL)
		return STATUS_OK;

	const int err = errno;
	return FAIL(err == ENOMEM ? STATUS_MACHINE : STATUS_USAGE, "%s%s", xdpb_last_error(),
	            err == ENOENT ? "; --network takes 'linux', 'none' or a network file" : "");
}

bool
network_is_used(void)
{
	struct xdpb_context_info info = {.size = sizeof(info)};

	return xdpb_context_get_info(NULL, &info) == 0 && info.uses_network != 0;
}
