/* SPDX-License-Identifier: BSD-3-Clause */
/* bpf_snprintf(), and the two helpers behind bpf_printk(). */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

#include "helper/format.h"
#include "map/events.h"

enum {
	MAX_LINE_SIZE = 1024 /* with its NUL, as in the kernel */
};

static bool
load_args(struct xdpb_format *format, uint64_t args, uint32_t size)
{
	if (size % sizeof(format->args[0]) != 0 || size > sizeof(format->args) ||
	    (size != 0 && args == 0))
		return false;
	if (size != 0)
		memcpy(format->args, as_pointer(args), size);
	format->arg_count = size / sizeof(format->args[0]);
	return true;
}

/* A full log loses the line, which the ring buffer counts. The program is not told. */
static uint64_t
log_line(struct xdpb_run *run, struct xdpb_format *format, uint64_t text, uint32_t text_size)
{
	char line[MAX_LINE_SIZE];

	if (text_size == 0)
		return from_signed(-EINVAL);
	format->text = as_pointer(text);
	format->length = strnlen(format->text, text_size);
	if (format->length == text_size)
		return from_signed(-EINVAL);

	int length = xdpb_format(run, format, line, sizeof(line));

	if (length >= 0 && run->scope->log != NULL)
		xdpb_ringbuf_output(run->scope->log, line, strlen(line), 0);
	return from_signed(length);
}

HELPER(trace_printk, text, text_size, first, second)
{
	struct xdpb_format format = {.args = {first, second, run->fifth_arg}, .arg_count = 3};

	return log_line(run, &format, text, (uint32_t)text_size);
}

HELPER(trace_vprintk, text, text_size, args, args_size)
{
	struct xdpb_format format;

	if (!load_args(&format, args, (uint32_t)args_size))
		return from_signed(-EINVAL);
	return log_line(run, &format, text, (uint32_t)text_size);
}

HELPER(print_to_buffer, out, size, text, args)
{
	struct xdpb_format format = {.text = as_pointer(text), .length = strlen(as_pointer(text))};

	if (!load_args(&format, args, (uint32_t)run->fifth_arg))
		return from_signed(-EINVAL);

	int length = xdpb_format(run, &format, as_pointer(out), out != 0 ? (uint32_t)size : 0);

	return from_signed(length < 0 ? length : length + 1);
}

enum {
	FORMATS = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_SCOPED | XDPB_HELPER_USES_PACKET
};

const struct xdpb_helper xdpb_print_helpers[] = {
	{
		.name = "bpf_trace_printk",
		.fn = trace_printk,
		.args = {ARG_SIZED_BY(2, 0), ARG(NUMBER), ARG(OPTIONAL), ARG(OPTIONAL),
                         ARG(OPTIONAL)},
		.flags = FORMATS,
	},
	{
		.name = "bpf_trace_vprintk",
		.fn = trace_vprintk,
		.args = {ARG_SIZED_BY(2, 0), ARG(NUMBER), ARG_SIZED_BY(4, XDPB_ARG_OR_NULL),
                         ARG(NUMBER)},
		.flags = FORMATS,
	},
	{
		.name = "bpf_snprintf",
		.fn = print_to_buffer,
		.args = {ARG_SIZED_BY(2, XDPB_ARG_WRITTEN | XDPB_ARG_OR_NULL), ARG(NUMBER),
                         ARG(STRING), ARG_SIZED_BY(5, XDPB_ARG_OR_NULL), ARG(NUMBER)},
		.flags = FORMATS,
	},
	{0},
};
