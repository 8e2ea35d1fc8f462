/* SPDX-License-Identifier: BSD-3-Clause */
#include "helper/table.h"

#include <string.h>

static const struct xdpb_helper *const families[] = {
	xdpb_map_helpers,    xdpb_flow_helpers,   xdpb_packet_helpers,     xdpb_checksum_helpers,
	xdpb_device_helpers, xdpb_route_helpers,  xdpb_redirect_helpers,   xdpb_system_helpers,
	xdpb_output_helpers, xdpb_dynptr_helpers, xdpb_bits_helpers,       xdpb_print_helpers,
	xdpb_string_helpers, xdpb_probe_helpers,  xdpb_probe_text_helpers, xdpb_cookie_helpers,
	xdpb_timer_helpers,
};

/* Linux adds only kfuncs now. These last helpers are newer than the oldest headers that we take. */
enum {
	FIRST_LATE_HELPER = 210
};
static const char *const late_names[] = {"bpf_cgrp_storage_get", "bpf_cgrp_storage_delete"};

#define KERNEL_NAME(name) "bpf_" #name
static const char *const kernel_names[] = {__BPF_FUNC_MAPPER(KERNEL_NAME)};

const char *
xdpb_helper_name(int32_t id)
{
	if (id <= BPF_FUNC_unspec)
		return NULL;
	if ((size_t)id < RTE_DIM(kernel_names))
		return kernel_names[id];
	if (id >= FIRST_LATE_HELPER && (size_t)(id - FIRST_LATE_HELPER) < RTE_DIM(late_names))
		return late_names[id - FIRST_LATE_HELPER];
	return NULL;
}

int32_t
xdpb_helper_id(const struct xdpb_helper *helper)
{
	for (size_t id = 1; id < RTE_DIM(kernel_names); id++) {
		if (strcmp(kernel_names[id], helper->name) == 0)
			return (int32_t)id;
	}
	return 0;
}

const struct xdpb_helper *
xdpb_helper_at(size_t position)
{
	for (size_t i = 0; i < RTE_DIM(families); i++) {
		for (const struct xdpb_helper *row = families[i]; row->name != NULL; row++) {
			if (position-- == 0)
				return row;
		}
	}
	return NULL;
}

static const struct xdpb_helper *
find_row(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(families); i++) {
		for (const struct xdpb_helper *row = families[i]; row->name != NULL; row++) {
			if (strcmp(row->name, name) == 0)
				return row;
		}
	}
	return NULL;
}

const struct xdpb_helper *
xdpb_helper_by_id(int32_t id)
{
	const char *name = xdpb_helper_name(id);

	return name != NULL ? find_row(name) : NULL;
}

const struct xdpb_helper *
xdpb_kfunc_by_name(const char *name)
{
	const struct xdpb_helper *row = find_row(name);

	return row != NULL && xdpb_helper_id(row) == 0 ? row : NULL;
}
