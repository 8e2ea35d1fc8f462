/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/memory.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/sanitizer.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1; older kernels leave the work to khugepaged */
#endif

uint64_t
xdpb_memory_span(uint64_t count, uint64_t item_size)
{
	return RTE_ALIGN_CEIL(count * item_size, (uint64_t)RTE_CACHE_LINE_SIZE);
}

uint64_t
xdpb_memory_place(uint64_t *total, uint64_t count, uint64_t item_size)
{
	uint64_t offset = *total;

	*total += xdpb_memory_span(count, item_size);
	return offset;
}

static int
fail_to_reserve(uint64_t size)
{
	struct rlimit limit;
	bool limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;

	return xdpb_fail(ENOMEM, "it needs %" PRIu64 " bytes, which the system refuses%s", size,
	                 limited ? " under RLIMIT_AS" : "");
}

/*
 * A program reads the first entries of many small maps. At the starts of pages, they would compete
 * for one set of the first-level cache.
 */
static uint64_t
next_colour(uint64_t size)
{
	const uint64_t step = 11 * RTE_CACHE_LINE_SIZE; /* an odd number of lines reaches all */
	static uint64_t colour;

	if (size > XDPB_HUGE_PAGE - XDPB_SMALL_PAGE)
		return 0;

	/* A map that fits in one page stays in one. */
	const uint64_t most = XDPB_SMALL_PAGE - (size <= XDPB_SMALL_PAGE ? size : 0);
	const uint64_t next = __atomic_add_fetch(&colour, step, __ATOMIC_RELAXED) % XDPB_SMALL_PAGE;

	return RTE_ALIGN_FLOOR(next % (most + 1), RTE_CACHE_LINE_SIZE);
}

/* It starts `colour` bytes into a page. If there is room, a huge page can start at `aligned`. */
static int
reserve(struct xdpb_map *map, uint64_t size, uint64_t aligned, uint64_t colour)
{
	uint64_t length = RTE_ALIGN_CEIL(colour + size, (uint64_t)getpagesize());
	uint64_t slack = length >= XDPB_HUGE_PAGE ? XDPB_HUGE_PAGE : 0;
	uint8_t *mapping = mmap(NULL, length + slack, PROT_READ | PROT_WRITE,
	                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (mapping == MAP_FAILED)
		return fail_to_reserve(size);

	uint64_t lead = slack != 0 ? -((uintptr_t)mapping + aligned) % XDPB_HUGE_PAGE : 0;

	if (lead != 0)
		munmap(mapping, lead);
	if (slack != 0)
		munmap(mapping + lead + length, slack - lead);
	madvise(mapping + lead, length, MADV_NOHUGEPAGE);
	map->memory = mapping + lead + colour;
	map->memory_size = length - colour;
	map->promised = (map->def.flags & BPF_F_NO_PREALLOC) != 0
	                        ? XDPB_SMALL_PAGE
	                        : RTE_ALIGN_CEIL(size, (uint64_t)getpagesize());
	XDPB_POISON(mapping + lead, colour);
	XDPB_POISON(map->memory + size, map->memory_size - size);
	return 0;
}

int
xdpb_memory_reserve(struct xdpb_map *map, uint64_t size)
{
	return reserve(map, size, 0, next_colour(size));
}

int
xdpb_memory_reserve_pages(struct xdpb_map *map, uint64_t size)
{
	return reserve(map, size, 0, 0);
}

int
xdpb_memory_reserve_growing(struct xdpb_map *map, uint64_t size, uint64_t small, uint64_t end)
{
	int err = reserve(map, size, small, next_colour(size));

	if (err == 0 && end >= small + XDPB_HUGE_PAGE)
		madvise(map->memory + small, RTE_ALIGN_FLOOR(end - small, XDPB_HUGE_PAGE),
		        MADV_HUGEPAGE);
	return err;
}

void
xdpb_memory_release(struct xdpb_map *map)
{
	if (map->memory == NULL)
		return;

	uint8_t *start = RTE_PTR_ALIGN_FLOOR(map->memory, getpagesize());
	uint8_t *end = map->memory + map->memory_size;

	XDPB_UNPOISON(start, getpagesize());
	XDPB_UNPOISON(end - getpagesize(), getpagesize());
	munmap(start, end - start);
}

void
xdpb_memory_expect_dense(uint8_t *start, uint64_t size)
{
	/* By the time that a huge page is touched, at least half as much is in use. */
	uint64_t skipped = XDPB_HUGE_PAGE / 2;

	skipped += -((uintptr_t)start + skipped) % XDPB_HUGE_PAGE;
	if (size >= skipped + XDPB_HUGE_PAGE)
		madvise(start + skipped, RTE_ALIGN_FLOOR(size - skipped, XDPB_HUGE_PAGE),
		        MADV_HUGEPAGE);
}

void
xdpb_memory_promote(const struct xdpb_map *map, uint64_t offset, unsigned int one_in)
{
	unsigned char resident[XDPB_HUGE_PAGE / XDPB_SMALL_PAGE];
	size_t pages = XDPB_HUGE_PAGE / getpagesize();
	size_t used = 0;

	if (offset + XDPB_HUGE_PAGE > map->memory_size ||
	    mincore(map->memory + offset, XDPB_HUGE_PAGE, resident) != 0)
		return;
	for (size_t page = 0; page < pages; page++)
		used += resident[page] & 1;
	if (used >= pages / one_in &&
	    madvise(map->memory + offset, XDPB_HUGE_PAGE, MADV_HUGEPAGE) == 0)
		madvise(map->memory + offset, XDPB_HUGE_PAGE, MADV_COLLAPSE);
}

void
xdpb_memory_promote_behind(const struct xdpb_map *map, uint64_t offset, uint64_t size)
{
	uint64_t within = offset % XDPB_HUGE_PAGE;

	if (within + size >= XDPB_HUGE_PAGE)
		xdpb_memory_promote(map, offset - within, 2);
}

uint64_t
xdpb_memory_cache_size(void)
{
	const long usual = 1 << 20;
	long size = sysconf(_SC_LEVEL2_CACHE_SIZE);

	return size > 0 ? size : usual;
}

bool
xdpb_memory_within(const struct xdpb_memory_items *items, const void *address, size_t size)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)items->start;
	uint64_t within = offset % items->stride;

	return offset / items->stride < items->count && within >= items->from &&
	       within <= items->to && size <= items->to - within;
}
