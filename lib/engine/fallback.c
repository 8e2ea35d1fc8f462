/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/fallback.h"

#include <string.h>

#include <rte_log.h>
#include <rte_version.h>

#include <xdpburst/base.h>

RTE_LOG_REGISTER(xdpb_log_type, lib.xdpburst, WARNING)

void
xdpb_report_fallback(const char *program, const struct xdpb_engine *engine, const char *why)
{
	char name[256];

	rte_log(RTE_LOG_WARNING, (uint32_t)xdpb_log_type,
	        "xdpburst: program %s runs without the %s engine: %s\n",
	        xdpb_text_escape(name, sizeof(name), program, strlen(program)), engine->name, why);
}

void
xdpb_report_untuned(const char *program, const char *why)
{
	char name[256];

	rte_log(RTE_LOG_WARNING, (uint32_t)xdpb_log_type,
	        "xdpburst: program %s is not tuned for its traffic: %s\n",
	        xdpb_text_escape(name, sizeof(name), program, strlen(program)), why);
}

void
xdpb_report_unchecked_jit(const char *program)
{
	char name[256];

	rte_log(RTE_LOG_WARNING, (uint32_t)xdpb_log_type,
	        "xdpburst: program %s: the JIT of %s made code of an unknown form, whose jumps "
	        "are not checked; the rte-interp engine needs no JIT\n",
	        xdpb_text_escape(name, sizeof(name), program, strlen(program)), rte_version());
}
