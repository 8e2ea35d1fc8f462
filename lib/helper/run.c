/* SPDX-License-Identifier: BSD-3-Clause */
#include "helper/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_mbuf.h>

#include "common/error.h"
#include "helper/holdings.h"
#include "map/map.h"

struct xdpb_run *
xdpb_run_create(uint32_t cpu, uint64_t random_seed)
{
	static const struct xdpb_services none;
	struct xdpb_run *run = aligned_alloc(alignof(struct xdpb_run), sizeof(*run));
	struct xdpb_holdings *holdings = calloc(1, sizeof(*holdings));

	if (run == NULL || holdings == NULL) {
		free(run);
		free(holdings);
		xdpb_fail(ENOMEM, "no memory for the state of CPU %u", cpu);
		return NULL;
	}
	memset(run, 0, sizeof(*run));
	run->cpu = cpu;
	run->services = &none;
	run->random_state = random_seed;
	run->holdings = holdings;
	return run;
}

void
xdpb_run_destroy(struct xdpb_run *run)
{
	if (run == NULL)
		return;
	free(run->holdings);
	free(run);
}

uint64_t
xdpb_run_fault(struct xdpb_run *run, struct xdpb_site *site)
{
	__atomic_fetch_add(&site->failures, 1, __ATOMIC_RELAXED);
	run->faults[run->index] = site;
	run->misuse = 0;
	xdpb_run_release(run);
	return XDPB_RESULT_FAULT;
}

static bool
lies_within(const void *address, uint64_t size, const void *start, uint64_t length)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)start;

	return offset <= length && size <= length - offset;
}

static bool
packet_owns(const struct xdpb_run *run, const void *address, uint64_t size)
{
	if (run->mbuf == NULL)
		return false;

	const uint8_t *start = run->data - run->heads[run->index].meta_length;

	if (lies_within(address, size, start, (uint64_t)(run->data_end - start)))
		return true;
	for (const struct rte_mbuf *part = run->mbuf->next; part != NULL; part = part->next) {
		if (lies_within(address, size, rte_pktmbuf_mtod(part, void *), part->data_len))
			return true;
	}
	return false;
}

static bool
holdings_own(const struct xdpb_holdings *held, const void *address, uint64_t size)
{
	for (uint32_t i = 0; i < held->record_count; i++) {
		if (lies_within(address, size, held->records[i].data, held->records[i].size))
			return true;
	}
	return lies_within(address, size, held->current_bits,
	                   held->iterator_handles.count * sizeof(held->current_bits[0]));
}

uint64_t
xdpb_run_owns(struct xdpb_run *run, const void *address, uint64_t size)
{
	if (lies_within(address, size, run->stack, run->stack_size) ||
	    lies_within(address, size, &run->call_back.index, sizeof(run->call_back.index)) ||
	    packet_owns(run, address, size) || holdings_own(run->holdings, address, size))
		return true;
	/* Maps of maps take longest to answer, so they come last. */
	for (int outer = 0; outer <= 1; outer++) {
		for (uint32_t i = 0; i < run->scope->map_count; i++) {
			const struct xdpb_map *map = run->scope->maps[i];

			if ((map->def.inner != NULL) == outer && xdpb_map_owns(map, address, size))
				return true;
		}
	}
	return false;
}
