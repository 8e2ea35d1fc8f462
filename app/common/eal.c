/* SPDX-License-Identifier: BSD-3-Clause */
#include "eal.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#define CPU_DIRECTORY "/sys/devices/system/cpu"

static int
init_eal(unsigned int megabytes)
{
	char memory[16];
	char lcores[16];
	char *argv[] = {
		"xdpburst",       "--no-huge",   "--no-shconf", "--no-pci",
		"--no-telemetry", "--iova-mode", "va",          "-m",
		memory,           "--lcores",    lcores,        "--log-level=*:emergency",
	};
	int cpu = sched_getcpu();

	snprintf(memory, sizeof(memory), "%u", megabytes);
	snprintf(lcores, sizeof(lcores), "0@%d", cpu < 0 ? 0 : cpu);
	/* The EAL makes a runtime directory even when it has no use for one, unless it cannot. */
	setenv("RUNTIME_DIRECTORY", "/dev/null", 1);
	rte_log_set_global_level(RTE_LOG_EMERG);
	rte_openlog_stream(stderr);

	int result = rte_eal_init(sizeof(argv) / sizeof(argv[0]), argv);
	/* DPDK stays silent, but the library says when "auto" falls back. */
	rte_log_set_level_pattern("lib.xdpburst", RTE_LOG_WARNING);
	rte_log_set_global_level(RTE_LOG_WARNING);
	return result;
}

enum status
eal_start_private(unsigned int megabytes)
{
	static bool started;
	cpu_set_t affinity;
	sigset_t all;
	sigset_t before;

	if (started)
		return STATUS_OK;
	/* As in a bare chroot. The EAL would find no CPU, and answer with its own usage text. */
	if (access(CPU_DIRECTORY, R_OK) != 0)
		return FAIL(STATUS_MACHINE, "DPDK needs %s; mount sysfs on /sys", CPU_DIRECTORY);

	bool has_affinity = sched_getaffinity(0, sizeof(affinity), &affinity) == 0;
	/* The EAL's threads inherit this mask, which leaves all signals to the command's. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	started = init_eal(megabytes) >= 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (has_affinity)
		sched_setaffinity(0, sizeof(affinity), &affinity);

	if (!started)
		return FAIL(STATUS_MACHINE, "cannot start DPDK with %u MB of memory: %s", megabytes,
		            rte_strerror(rte_errno));
	return STATUS_OK;
}
