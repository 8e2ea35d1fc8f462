/* SPDX-License-Identifier: BSD-3-Clause */
/* From an instruction to its function and source line. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/routine.h"
#include "common/error.h"

static uint32_t
function_at(const struct xdpb_code *code, uint32_t at)
{
	uint32_t first = 0;

	for (uint32_t end = code->function_count; end - first > 1;) {
		uint32_t middle = (first + end) / 2;

		if (code->functions[middle].start <= at)
			first = middle;
		else
			end = middle;
	}
	return first;
}

int32_t
xdpb_code_callee(const struct xdpb_code *code, uint32_t at)
{
	int64_t target = (int64_t)at + 1 + code->insns[at].imm;

	if (target < 0 || target >= code->insn_count)
		return -1;

	uint32_t index = function_at(code, (uint32_t)target);
	return code->functions[index].start == target ? (int32_t)index : -1;
}

static void
locate_insn(const struct xdpb_code *code, uint32_t at, struct xdpb_site *site)
{
	const struct xdpb_function *function = &code->functions[function_at(code, at)];
	uint32_t count = 0;

	for (uint32_t end = code->line_count; count < end;) {
		uint32_t middle = (count + end) / 2;

		if (code->lines[middle].insn <= at)
			count = middle + 1;
		else
			end = middle;
	}

	site->insn = at;
	site->function = function->name;
	if (count > 0 && code->lines[count - 1].insn >= function->start) {
		site->file = code->lines[count - 1].file;
		site->line = code->lines[count - 1].line;
		site->source = code->lines[count - 1].text;
	}
}

void
xdpb_locate(const struct xdpb_code *code, const struct xdpb_node *node,
            const struct xdpb_fact *fact, struct xdpb_site *site)
{
	while (node->instance->routine->function == NULL) {
		node = node->instance->caller;
		fact = &node->facts[node->fact_count - 1];
	}
	locate_insn(code, node->instance->routine->function->start + fact->index, site);
}

void
xdpb_format_place(char *out, size_t size, const struct xdpb_code *code, uint32_t at)
{
	struct xdpb_site site = {0};
	bool in_program = function_at(code, at) == 0;

	locate_insn(code, at, &site);
	snprintf(out, size, "instruction %u%s%s", at, in_program ? "" : " in ",
	         in_program ? "" : site.function);
	if (site.file != NULL)
		snprintf(out + strlen(out), size - strlen(out), " (%s:%u)", site.file, site.line);
}

int
xdpb_refuse_at(int err, const struct xdpb_code *code, uint32_t at, const char *format, ...)
{
	char place[1024];
	char reason[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	xdpb_format_place(place, sizeof(place), code, at);
	return xdpb_fail(err, "%s: %s", place, reason);
}
