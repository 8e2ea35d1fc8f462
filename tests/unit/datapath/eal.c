/* SPDX-License-Identifier: BSD-3-Clause */
#include "eal.h"

#include <sched.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_eal.h>

bool
eal_start(void)
{
	char lcores[32];
	char *arguments[] = {"test",           "--no-huge",         "--no-pci", "--no-shconf",
	                     "--no-telemetry", "--log-level=error", "-m128",    lcores};
	cpu_set_t allowed;

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
	    rte_eal_init(RTE_DIM(arguments), arguments) < 0)
		return false;
	/* The EAL pins its caller, and threads started later would share that one CPU. */
	return sched_setaffinity(0, sizeof(allowed), &allowed) == 0;
}
