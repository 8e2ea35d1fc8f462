/* SPDX-License-Identifier: BSD-3-Clause */
/* The EAL, started as the user says. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>

#include "forwarder.h"

#define MAX_DEFAULTS 2

static bool
has_port(const struct rte_devargs *devargs)
{
	struct rte_eth_dev_info info;
	uint16_t id;

	/* Some drivers own other ports, which hides those from RTE_ETH_FOREACH_DEV. */
	for (id = 0; id < RTE_MAX_ETHPORTS; id++)
		if (rte_eth_dev_is_valid_port(id) && rte_eth_dev_info_get(id, &info) == 0 &&
		    rte_dev_devargs(info.device) == devargs)
			return true;
	return false;
}

/* The EAL goes on without a device that fails, and the ports after it would change numbers. */
static enum status
check_named_devices(void)
{
	const struct rte_devargs *devargs;

	RTE_EAL_DEVARGS_FOREACH(NULL, devargs)
		if (devargs->policy != RTE_DEV_BLOCKED && !has_port(devargs))
			return FAIL(
				STATUS_MACHINE,
				"the device %s gave no usable port. Check its arguments and DPDK's "
				"messages above; for a NIC, 'dpdk-devbind.py --status' shows whether "
				"it is bound to a driver that DPDK can use",
				devargs->name);
	return STATUS_OK;
}

/*
 * Returns the new number of arguments, which is at most MAX_DEFAULTS more. From DPDK 25.11 on, the
 * EAL refuses an option that is given twice.
 */
static int
add_defaults(int argc, char **argv)
{
	static char memory_size[] = "-m512"; /* Pages that are not used cost nothing. */
	static char unshared[] = "--no-shconf";
	bool no_huge = false;
	bool sized = false;
	bool is_unshared = false;

	for (int i = 1; i < argc; i++) {
		sized |= strncmp(argv[i], "-m", 2) == 0 || is_option(argv[i], "--socket-mem") ||
		         is_option(argv[i], "--numa-mem") || is_option(argv[i], "--memory-size");
		is_unshared |= is_option(argv[i], unshared);
		no_huge |= is_option(argv[i], "--no-huge");
	}
	/* Without hugepages the EAL would take 64 MB, too little for a few queues or a cpumap. */
	if (no_huge && !sized)
		argv[argc++] = memory_size;
	/* No secondary process can join it then, and the files would keep a second one out. */
	if (no_huge && !is_unshared)
		argv[argc++] = unshared;
	return argc;
}

static enum status
explain_failure(int error)
{
	if (error == EINVAL)
		return FAIL(STATUS_USAGE,
		            "the EAL refused its options, which are those before '--'");
	if (error == ENODEV)
		return FAIL(
			STATUS_MACHINE,
			"no usable port: the EAL knows no such device or driver; see its message "
			"above");
	/* It gives no cause when it cannot lock its files. */
	if (error == 0)
		return FAIL(
			STATUS_MACHINE,
			"no usable port: the EAL did not start. If another DPDK process is running, "
			"give this one --in-memory or its own --file-prefix");
	return FAIL(STATUS_MACHINE,
	            "no usable port: the EAL did not start (%s). NICs need root and hugepages "
	            "('dpdk-hugepages.py --setup 2G'); virtual devices run with --no-huge; "
	            "--iface NAME takes a Linux interface with no EAL options",
	            rte_strerror(error));
}

static bool eal_is_starting;

/* From DPDK 25.11 on, the EAL ends the process with -EINVAL if it cannot parse an option. */
static void
correct_exit_status(int code, void *arg __rte_unused)
{
	if (eal_is_starting && code == -EINVAL)
		_exit((int)explain_failure(EINVAL));
}

enum status
dpdk_start(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;
	int argc = config->eal_argc;

	if (config->eal_argv == NULL)
		return STATUS_OK;

	/* The EAL reorders its arguments. */
	char **argv = must(calloc((size_t)argc + MAX_DEFAULTS + 1, sizeof(*argv)));
	enum status status = STATUS_OK;
	int used;

	memcpy(argv, config->eal_argv, (size_t)argc * sizeof(*argv));
	argc = add_defaults(argc, argv);
	rte_openlog_stream(stderr);
	on_exit(correct_exit_status, NULL);
	eal_is_starting = true;
	used = rte_eal_init(argc, argv);
	eal_is_starting = false;
	forwarder->eal_started = used >= 0;
	if (used < 0)
		status = explain_failure(rte_errno);
	else if (used + 1 < argc)
		status = FAIL(STATUS_USAGE, "'%s' is not an EAL option; put it after '--'",
		              argv[used + 1]);
	free(argv);
	return status == STATUS_OK ? check_named_devices() : status;
}

/* The EAL would close an af_xdp port that is still open, and so remove someone's XDP program. */
void
dpdk_stop(const struct forwarder *forwarder)
{
	struct rte_eth_dev_info info;

	if (!forwarder->eal_started)
		return;
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++)
		if (rte_eth_dev_is_valid_port(id) && rte_eth_dev_info_get(id, &info) == 0 &&
		    strcmp(info.driver_name, "net_af_xdp") == 0)
			return;
	rte_eal_cleanup();
}
