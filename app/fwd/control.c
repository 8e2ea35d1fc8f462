/* SPDX-License-Identifier: BSD-3-Clause */
/* The main thread's loop: it waits on descriptors, and does its chores between. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "progress.h"
#include "stats.h"

#define TICK_MS 10
/* A link that is down is asked about on every tick, since frames for it are being dropped. */
#define TICKS_PER_LINK_CHECK 10

enum status
control_open(struct forwarder *forwarder)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	forwarder->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (forwarder->signal_fd < 0)
		return FAIL(STATUS_MACHINE, "cannot wait for signals: %s", strerror(errno));
	return STATUS_OK;
}

static void
explain_errors(struct forwarder *forwarder)
{
	FOR_EACH_PORT(port, forwarder) {
		struct rx_losses losses = {0};

		if (port->kind != &iface_kind || port->errors_explained)
			continue;
		port->kind->read_losses(port, &losses);
		port->errors_explained = losses.errors != 0;
		if (port->errors_explained)
			message_warning(
				"%s: dropping frames that are too long, or that their sender left "
				"to be segmented inside a tunnel; match the MTUs, or run 'ethtool -K "
				"PEER tx off' on a veth peer and 'ethtool -K %s gro off' here",
				port->name, port->name);
	}
}

/* Takes the last periodic report, and returns the new one. */
static json_t *
print_period(struct forwarder *forwarder, json_t *earlier)
{
	json_t *report = stats_report(forwarder);

	stats_add_rates(report, earlier);
	stats_print(forwarder, report);
	json_decref(earlier);
	return report;
}

enum status
control_run(struct forwarder *forwarder)
{
	const uint64_t period_ns = (uint64_t)forwarder->config.stats_period * NS_PER_S;
	struct pollfd stop = {.fd = forwarder->signal_fd, .events = POLLIN};
	uint64_t report_ns = forwarder->start_ns + period_ns;
	enum status status = STATUS_OK;
	json_t *report = NULL;

	for (uint64_t tick = 1; status == STATUS_OK && poll(&stop, 1, TICK_MS) <= 0; tick++) {
		bool check_all = tick % TICKS_PER_LINK_CHECK == 0;

		if (forwarder->subject.object != NULL)
			events_poll(&forwarder->config.events, forwarder->subject.object);
		ports_watch_links(forwarder, !check_all);
		if (check_all)
			explain_errors(forwarder);
		if (period_ns != 0 && clock_now_ns() >= report_ns) {
			report = print_period(forwarder, report);
			report_ns += ((clock_now_ns() - report_ns) / period_ns + 1) * period_ns;
		}
		status = outputs_check(&forwarder->outputs);
	}
	json_decref(report);
	return status;
}
