/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "forwarder.h"
#include "network_source.h"
#include "trial/digest.h"

#define SERVE_PERIOD_MS 100

/* The same after a restart. Two routers in a row that hashed alike would leave links idle. */
static uint64_t
multipath_seed(void)
{
	struct utsname machine;

	uname(&machine);
	return digest_add(DIGEST_START, machine.nodename, strlen(machine.nodename));
}

enum status
routing_open(struct forwarder *forwarder)
{
	struct routing *routing = &forwarder->routing;
	const char *source = forwarder->config.shared.network;
	const struct xdpb_mirror_opts opts = {.size = sizeof(opts),
	                                      .multipath_seed = multipath_seed()};

	outputs_protect(&forwarder->outputs, network_source_file(source));
	if (source != NULL && strcmp(source, NETWORK_LINUX) != 0)
		return network_source_open(source, &routing->saved);
	routing->is_used = forwarder->config.mode == MODE_XDP && network_is_used();
	routing->mirror = xdpb_mirror_create(&opts);
	/* A filter has no reason to fail where netlink is barred. */
	if (routing->mirror == NULL && (routing->is_used || source != NULL))
		return FAIL_LIBRARY(STATUS_MACHINE);
	return STATUS_OK;
}

static void
warn_of_ports(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder)
		if (!port->is_tap && !port->info->has_host && port->pass != PASS_LINUX &&
		    forwarder->config.ifindex_count == 0)
			message_warning("Linux has no link for %s, so no route leads to it; "
			                "--pass linux gives it one",
			                port->name);
}

/* A large table is read only for a program that needs it. The control sees to later ones. */
enum status
routing_connect(struct forwarder *forwarder)
{
	struct routing *routing = &forwarder->routing;

	if (routing->mirror == NULL) {
		xdpb_datapath_set_network(forwarder->datapath, routing->saved);
		return STATUS_OK;
	}
	if (xdpb_devices_set_mirror(forwarder->devices, routing->mirror) != 0)
		return FAIL_LIBRARY(STATUS_MACHINE);
	if (!routing->is_used)
		return STATUS_OK;
	warn_of_ports(forwarder);

	int err = xdpb_mirror_sync(routing->mirror);
	if (err == -EAGAIN)
		message_warning("%s; until they can, Linux does the routing", xdpb_last_error());
	return err == 0 || err == -EAGAIN ? STATUS_OK : FAIL_LIBRARY(STATUS_MACHINE);
}

static void *
follow(void *arg)
{
	struct routing *routing = arg;
	struct pollfd waits[] = {
		{.fd = routing->stop_fd, .events = POLLIN},
		{.fd = xdpb_mirror_fd(routing->mirror), .events = POLLIN},
	};

	for (;;) {
		poll(waits, RTE_DIM(waits), SERVE_PERIOD_MS);
		if (waits[0].revents != 0)
			return NULL;
		if (xdpb_mirror_serve(routing->mirror, 0) != 0)
			free(__atomic_exchange_n(&routing->failure, strdup(xdpb_last_error()),
			                         __ATOMIC_ACQ_REL));
	}
}

enum status
routing_follow(struct forwarder *forwarder)
{
	struct routing *routing = &forwarder->routing;

	if (routing->mirror == NULL)
		return STATUS_OK;
	routing->stop_fd = eventfd(0, EFD_CLOEXEC);

	int err = routing->stop_fd >= 0 ? pthread_create(&routing->thread, NULL, follow, routing)
	                                : errno;
	if (err != 0)
		return FAIL(STATUS_MACHINE, "cannot start a thread to follow the routes: %s",
		            strerror(err));
	routing->has_thread = true;
	pthread_setname_np(routing->thread, "xdpb-routes");
	return STATUS_OK;
}

bool
routing_report(struct routing *routing)
{
	char *failure = __atomic_exchange_n(&routing->failure, NULL, __ATOMIC_ACQ_REL);

	if (failure == NULL)
		return false;
	message_warning("%s", failure);
	free(failure);
	return true;
}

void
routing_close(struct routing *routing)
{
	if (routing->has_thread) {
		eventfd_write(routing->stop_fd, 1);
		pthread_join(routing->thread, NULL);
		close(routing->stop_fd);
	}
	xdpb_mirror_destroy(routing->mirror);
	xdpb_network_put(routing->saved);
	free(routing->failure);
	*routing = (struct routing){0};
}
