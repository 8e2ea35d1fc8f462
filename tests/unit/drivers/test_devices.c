/* SPDX-License-Identifier: BSD-3-Clause */
/* The contracts of xdpburst/device.h, on null ports. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <xdpburst.h>

#include "../datapath/eal.h"
#include "harness.h"

static bool
failed_with(int code, const char *text)
{
	return errno == code && strstr(xdpb_last_error(), text) != NULL;
}

static uint16_t
make_port(const char *name)
{
	uint16_t port_id = 0;

	if (rte_eth_dev_get_port_by_name(name, &port_id) == 0)
		return port_id;
	rte_eal_hotplug_remove("vdev", name);
	REQUIRE(rte_eal_hotplug_add("vdev", name, "") == 0);
	REQUIRE(rte_eth_dev_get_port_by_name(name, &port_id) == 0);
	return port_id;
}

static void
test_bad_devices_are_refused_and_leave_the_set_usable(void)
{
	struct xdpb_devices *devices = xdpb_devices_create(NULL);
	const uint16_t id = make_port("net_null0");
	struct xdpb_device_opts opts = {.size = sizeof(opts), .flags = 1U << 31};

	CU_ASSERT(!xdpb_devices_add_ethdev(devices, id, &opts) && failed_with(EINVAL, "flags"));
	opts = (struct xdpb_device_opts){.size = sizeof(opts), .rx_queues = 65537};
	CU_ASSERT(!xdpb_devices_add_ethdev(devices, id, &opts) && failed_with(EINVAL, "queues"));
	CU_ASSERT(!xdpb_devices_add_ethdev(devices, 999, NULL) && failed_with(ENODEV, "999"));
	CU_ASSERT(!xdpb_devices_add_interface(devices, "no:such", NULL) &&
	          failed_with(ENODEV, "no:such"));

	struct xdpb_device *device = xdpb_devices_add_ethdev(devices, id, NULL);
	REQUIRE(device != NULL);
	opts = (struct xdpb_device_opts){.size = sizeof(opts), .ifindex = 7};
	CU_ASSERT(!xdpb_devices_add_ethdev(devices, id, &opts) && failed_with(EEXIST, "twice"));
	CU_ASSERT_EQUAL(xdpb_device_pass_to_host(device), -ENOTSUP);
	CU_ASSERT_EQUAL(xdpb_device_pass_to_device(device, device), 0);
	CU_ASSERT(!xdpb_device_pass_to_tap(device, "tap", NULL) && failed_with(EINVAL, "already"));
	CU_ASSERT_EQUAL(xdpb_devices_start(devices), -EINVAL);
	CU_ASSERT_EQUAL(xdpb_devices_maintain(devices), -EINVAL);
	CU_ASSERT(xdpb_device_port(device) == NULL && xdpb_devices_pool_bytes(devices) == 0);
	xdpb_devices_destroy(devices);
	CU_ASSERT(rte_eth_dev_is_valid_port(id));
}

static void
test_a_set_that_has_failed_can_only_be_destroyed(void)
{
	struct xdpb_devices *devices = xdpb_devices_create(NULL);
	const struct xdpb_prepare_opts opts = {.size = sizeof(opts), .mbuf_size = 100};

	REQUIRE(xdpb_devices_add_ethdev(devices, make_port("net_null0"), NULL) != NULL);
	CU_ASSERT(xdpb_devices_prepare(devices, &opts) == -EINVAL &&
	          failed_with(EINVAL, "`mbuf_size`"));
	CU_ASSERT(xdpb_devices_prepare(devices, NULL) == -EINVAL && failed_with(EINVAL, "failed"));
	CU_ASSERT_EQUAL(xdpb_devices_destroy(devices), 0);
}

struct running {
	struct xdpb_devices *devices;
	struct xdpb_device *device;
	struct xdpb_datapath *datapath;
	struct xdpb_worker *worker;
	unsigned int warnings;
};

static void
count_warning(enum xdpb_notice_level level, const char *text, void *count)
{
	*(unsigned int *)count += level == XDPB_NOTICE_WARNING && strstr(text, "`mbufs`") != NULL;
}

static void
open_set(struct running *set, const char *name)
{
	const struct xdpb_devices_opts opts = {sizeof(opts), count_warning, &set->warnings};
	const struct xdpb_prepare_opts small = {.size = sizeof(small), .mbufs = 256};

	*set = (struct running){xdpb_devices_create(&opts), .datapath = xdpb_datapath_create(NULL)};
	set->worker = xdpb_datapath_add_worker(set->datapath, 0, NULL);
	set->device = xdpb_devices_add_ethdev(set->devices, make_port(name), NULL);
	REQUIRE(set->device != NULL && xdpb_device_pass_to_device(set->device, set->device) == 0);
	REQUIRE(xdpb_devices_prepare(set->devices, &small) == 0);
	REQUIRE(xdpb_devices_open(set->devices, set->datapath) == 0);
}

static void
test_two_sets_receive_only_once_started(void)
{
	struct rte_mbuf *mbufs[XDPB_MAX_BURST];
	struct running sets[2];

	open_set(&sets[0], "net_null0");
	open_set(&sets[1], "net_null1");
	for (struct running *set = sets; set < sets + 2; set++) {
		struct xdpb_queue *queue = xdpb_device_add_queue(set->device, set->worker, 0);
		const struct xdpb_device_info *info = xdpb_device_get_info(set->device);

		CU_ASSERT(!xdpb_device_add_queue(set->device, set->worker, 1) && errno == EINVAL);
		CU_ASSERT(xdpb_device_receive(set->device, 0, mbufs, 8) == 0 && !info->up);
		REQUIRE(queue != NULL && xdpb_devices_start(set->devices) == 0);
		CU_ASSERT(xdpb_devices_maintain(set->devices) == 0 && info->up &&
		          set->warnings == 1);
		REQUIRE(xdpb_device_receive(set->device, 0, mbufs, 1000) == XDPB_MAX_BURST);
		xdpb_queue_process(queue, mbufs, XDPB_MAX_BURST - 1);
		xdpb_datapath_stop(set->datapath, NULL, NULL);
		xdpb_datapath_destroy(set->datapath);
		CU_ASSERT_EQUAL(xdpb_devices_destroy(set->devices), 1);
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(test_bad_devices_are_refused_and_leave_the_set_usable),
		UNIT_TEST(test_a_set_that_has_failed_can_only_be_destroyed),
		UNIT_TEST(test_two_sets_receive_only_once_started),
	};

	return eal_start() ? UNIT_RUN("devices", tests) : EXIT_FAILURE;
}
