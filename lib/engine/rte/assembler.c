/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/assembler.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

void
xdpb_assemble_bytes(struct xdpb_assembler *assembler, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		assembler->failed |= !XDPB_PUSH(&assembler->bytes, ((const uint8_t *)bytes)[i]);
}

uint32_t
xdpb_assemble_labels(struct xdpb_assembler *assembler, uint32_t count)
{
	uint32_t first = assembler->labels.count;

	for (uint32_t i = 0; i < count; i++)
		assembler->failed |= !XDPB_PUSH(&assembler->labels, 0);
	return first;
}

void
xdpb_assemble_here(struct xdpb_assembler *assembler, uint32_t label)
{
	if (!assembler->failed)
		assembler->labels.items[label] = assembler->bytes.count;
}

/* From its own end to the label. */
static void
add_distance(struct xdpb_assembler *assembler, uint32_t label)
{
	XDPB_ASSEMBLE(assembler, 0, 0, 0, 0);
	assembler->failed |= !XDPB_PUSH(&assembler->references,
	                                (struct xdpb_reference){assembler->bytes.count, label});
}

void
xdpb_assemble_call(struct xdpb_assembler *assembler, uint32_t label)
{
	XDPB_ASSEMBLE(assembler, 0xe8);
	add_distance(assembler, label);
}

void
xdpb_assemble_jump(struct xdpb_assembler *assembler, enum xdpb_x86_condition condition,
                   uint32_t label)
{
	if (condition == XDPB_X86_ALWAYS)
		XDPB_ASSEMBLE(assembler, 0xe9);
	else
		XDPB_ASSEMBLE(assembler, 0x0f, 0x80 | condition);
	add_distance(assembler, label);
}

int
xdpb_assemble_finish(const struct xdpb_assembler *assembler, struct xdpb_native *code)
{
	if (assembler->failed || xdpb_native_reserve(code, assembler->bytes.count) != 0)
		return xdpb_fail_memory();
	memcpy(code->start, assembler->bytes.items, code->size);
	for (uint32_t i = 0; i < assembler->references.count; i++) {
		const struct xdpb_reference *reference = &assembler->references.items[i];
		uint32_t distance = assembler->labels.items[reference->label] - reference->end;

		memcpy(code->start + reference->end - sizeof(distance), &distance,
		       sizeof(distance));
	}
	return xdpb_native_seal(code);
}

void
xdpb_assembler_release(struct xdpb_assembler *assembler)
{
	free(assembler->bytes.items);
	free(assembler->labels.items);
	free(assembler->references.items);
}
