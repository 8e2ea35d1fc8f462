/* SPDX-License-Identifier: BSD-3-Clause */
/* The TAP device of --pass linux, which stands for its port in Linux. */
#include <string.h>
#include <sys/utsname.h>

#include <zlib.h>

#include "ethdev.h"
#include "forwarder.h"
#include "tap.h"

/* A TAP device's ifindex for programs is this plus its port's number. */
#define IFINDEX_BASE 1000000

void
port_describe_tap(struct port *tap, const struct port *beside, const char *prefix)
{
	snprintf(tap->name, sizeof(tap->name), "%s%u", prefix, beside->number);
	tap->kind = &tap_kind;
	tap->driver = "tap";
	tap->ifindex = IFINDEX_BASE + beside->number;
	tap->mtu = beside->mtu;
	tap->node = beside->node;
}

static enum status
plan(const struct forwarder *forwarder, struct port *port)
{
	port_plan_descriptors(forwarder, port, 1);
	return STATUS_OK;
}

static const char *
cure(int err)
{
	switch (-err) {
	case EBUSY:
		return "; another process uses it, so choose another name with --tap-prefix";
	case EINVAL:
		return "; the name is taken by something other than a TAP device with one queue, "
		       "so choose another with --tap-prefix";
	case EPERM:
	case EACCES:
		return "; run as root, or with CAP_NET_ADMIN";
	case ENOENT:
		return "; /dev/net/tun is missing, so run 'modprobe tun'";
	default:
		return "";
	}
}

static enum status
open_device(struct forwarder *forwarder, struct port *port, struct xdpb_port_opts *opts)
{
	const struct vnet_reader_opts reader = port_reader_opts(forwarder, port);
	int err = tap_open(port->name, &reader, &port->tap);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "cannot open the TAP device %s: %s%s", port->name,
		            strerror(-err), cure(err));
	return port_add_sink(forwarder, port, tap_send, port->tap, opts);
}

static struct vnet_reader *
reader(struct port *port, uint16_t queue __rte_unused)
{
	return tap_reader(port->tap);
}

/* The same at every start, and different for the two ends of a virtual link. */
static struct rte_ether_addr
derive_mac(const struct port *beside)
{
	struct rte_ether_addr mac = {{RTE_ETHER_LOCAL_ADMIN_ADDR, (uint8_t)beside->number}};
	struct utsname machine;

	uname(&machine);

	char *text = format_string("%s %s %s", machine.nodename, beside->name,
	                           ethdev_args(beside->number));
	const uint32_t sum = (uint32_t)crc32_z(0, (const uint8_t *)text, strlen(text));
	memcpy(&mac.addr_bytes[2], &sum, sizeof(sum));
	free(text);
	return mac;
}

/* Neighbours remember the address, so one that changed would cut the host off for a while. */
static struct rte_ether_addr
choose_mac(const struct port *beside)
{
	struct rte_ether_addr mac = beside->netdev.mac;

	if (beside->linux_receives || ethdev_read_lasting_mac(beside->number, &mac))
		return mac;
	return derive_mac(beside);
}

static int
bring_up(const struct port *port, struct tap *tap)
{
	const struct rte_ether_addr mac = choose_mac(port->next);

	tap_set_carrier(tap, port->next->link);
	return tap_bring_up(tap, port->mtu, &mac);
}

static enum status
start(struct forwarder *forwarder __rte_unused, struct port *port)
{
	int err = bring_up(port, port->tap);

	if (err != 0)
		return FAIL(STATUS_MACHINE, "cannot bring the TAP device %s up: %s", port->name,
		            strerror(-err));
	return STATUS_OK;
}

static bool
has_link(const struct port *port)
{
	return tap_is_up(port->tap);
}

static bool
restore(const struct forwarder *forwarder, struct port *port)
{
	const struct vnet_reader_opts opts = port_reader_opts(forwarder, port);
	struct tap *fresh = NULL;
	int err = tap_open(port->name, &opts, &fresh);

	if (err == 0)
		err = bring_up(port, fresh) ?: tap_replace(port->tap, fresh);
	tap_close(fresh);
	if (err == 0)
		message_notice(
			"%s is back: it was created again, and needs its addresses and routes",
			port->name);
	return err == 0;
}

static bool
watch(struct forwarder *forwarder, struct port *port)
{
	if (port->gone) {
		port->gone = !restore(forwarder, port);
		return !port->gone;
	}
	return tap_is_gone(port->tap) && port_note_removal(port);
}

static void
read_losses(struct port *port, struct xdpb_device_counters *losses)
{
	vnet_add_losses(tap_reader(port->tap), losses);
}

static void
close_device(struct port *port)
{
	tap_close(port->tap);
}

const struct port_kind tap_kind = {
	.plan = plan,
	.open = open_device,
	.reader = reader,
	.start = start,
	.has_link = has_link,
	.watch = watch,
	.read_losses = read_losses,
	.close = close_device,
};
