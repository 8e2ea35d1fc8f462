/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/assembler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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

void
xdpb_assemble_distance(struct xdpb_assembler *assembler, uint32_t label)
{
	XDPB_ASSEMBLE(assembler, 0, 0, 0, 0);
	assembler->failed |= !XDPB_PUSH(&assembler->references,
	                                (struct xdpb_reference){assembler->bytes.count, label});
}

uint8_t *
xdpb_assemble_finish(struct xdpb_assembler *assembler)
{
	size_t size = assembler->bytes.count;
	uint8_t *code = assembler->failed ? MAP_FAILED
	                                  : mmap(NULL, size, PROT_READ | PROT_WRITE,
	                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED) {
		xdpb_fail_memory();
		return NULL;
	}
	memcpy(code, assembler->bytes.items, size);
	for (uint32_t i = 0; i < assembler->references.count; i++) {
		const struct xdpb_reference *reference = &assembler->references.items[i];
		uint32_t distance = assembler->labels.items[reference->label] - reference->end;

		memcpy(code + reference->end - sizeof(distance), &distance, sizeof(distance));
	}
	if (mprotect(code, size, PROT_READ | PROT_EXEC) == 0)
		return code;
	if (errno == ENOMEM)
		xdpb_fail_memory();
	else
		xdpb_fail(
			ENOTSUP,
			"this process may not make executable memory (%s); the rte-interp engine needs none",
			strerror(errno));
	munmap(code, size);
	return NULL;
}

void
xdpb_assembler_release(struct xdpb_assembler *assembler)
{
	free(assembler->bytes.items);
	free(assembler->labels.items);
	free(assembler->references.items);
}
