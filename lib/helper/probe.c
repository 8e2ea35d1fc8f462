/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_probe_read_kernel() and its form for strings. */
#include "helper/probe.h"

#include <string.h>

enum {
	FIRST_STEP = 32
};

/* On x86-64. Linux tries to read from here on, and fails with EFAULT where nothing is mapped. */
#define KERNEL_ADDRESSES UINT64_C(0xffff800000000000)

bool
xdpb_probe_open(struct xdpb_probe *probe, struct xdpb_run *run, uint64_t address)
{
	*probe = (struct xdpb_probe){.run = run, .start = address};
	return address >= KERNEL_ADDRESSES || xdpb_probe_reach(probe, 1);
}

/* Each question searches the maps, so the steps grow with the length, and shrink near an end. */
bool
xdpb_probe_reach(struct xdpb_probe *probe, uint64_t size)
{
	uint64_t step = RTE_MAX(probe->readable, (uint64_t)FIRST_STEP);

	while (probe->readable < size && step != 0) {
		if (xdpb_run_owns(probe->run, as_pointer(probe->start + probe->readable), step))
			probe->readable += step;
		else
			step /= 2;
	}
	return probe->readable >= size;
}

static uint64_t
fail(uint64_t to, uint32_t size, int error)
{
	memset(as_pointer(to), 0, size);
	return from_signed(-error);
}

/* Forwards, in the kernel's pieces, which shows where the two overlap. */
static void
copy_in_words(uint8_t *to, const uint8_t *from, uint32_t size)
{
#pragma GCC unroll 4
	for (uint32_t width = sizeof(uint64_t); width != 0; width /= 2)
		for (; size >= width; size -= width, to += width, from += width)
			memmove(to, from, width);
}

HELPER(read_bytes, to, size_arg, from)
{
	uint32_t size = (uint32_t)size_arg;
	struct xdpb_probe probe;

	/* Most reads lie within one object, and so take one question. */
	if (!xdpb_run_owns(run, as_pointer(from), size)) {
		if (!xdpb_probe_open(&probe, run, from))
			return fail(to, size, ERANGE);
		if (!xdpb_probe_reach(&probe, size))
			return fail(to, size, EFAULT);
	}
	copy_in_words(as_pointer(to), as_pointer(from), size);
	return 0;
}

HELPER(read_string, to, size_arg, from)
{
	uint32_t size = (uint32_t)size_arg;
	uint8_t *copy = as_pointer(to);
	struct xdpb_probe probe;
	uint32_t length = 0;

	if (size == 0)
		return 0;
	if (!xdpb_probe_open(&probe, run, from))
		return fail(to, size, ERANGE);
	for (int c = 1; c != '\0' && length < size; length++) {
		c = xdpb_probe_byte(&probe, length);
		if (c < 0)
			return fail(to, size, EFAULT);
		copy[length] = (uint8_t)c;
	}
	copy[length - 1] = '\0';
	return length;
}

/* The kernel refuses bpf_probe_read() and bpf_probe_read_str() to XDP programs. */
const struct xdpb_helper xdpb_probe_helpers[] = {
	{
		.name = "bpf_probe_read_kernel",
		.fn = read_bytes,
		.args = {ARG_SIZED_BY(2, XDPB_ARG_WRITTEN), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_STATUS,
		.flags = XDPB_PROBES,
	},
	{
		.name = "bpf_probe_read_kernel_str",
		.fn = read_string,
		.args = {ARG_SIZED_BY(2, XDPB_ARG_WRITTEN), ARG(NUMBER), ARG(NUMBER)},
		.result = RETURNS_UP_TO(INT32_MAX),
		.flags = XDPB_PROBES,
	},
	{0},
};
