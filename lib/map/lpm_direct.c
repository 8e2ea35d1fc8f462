/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a trie's direct tables true to its nodes. */
#include "map/lpm.h"

enum {
	/* The tables are filled a little with each change, so that none makes a packet wait. */
	FIRST_ENTRIES = XDPB_LPM_DIRECT_ENTRIES / 2,
	CELLS_A_CHANGE = XDPB_LPM_DIRECT_CELLS / (XDPB_LPM_DIRECT_ENTRIES - FIRST_ENTRIES),
};

/* A key that begins with a cell's number. Leaves are compared with it a word at a time. */
struct top {
	uint8_t bits[sizeof(uint32_t)];
};

static struct top
top_of(uint32_t cell)
{
	return (struct top){{(uint8_t)(cell >> 8), (uint8_t)cell}};
}

static uint32_t
find_below(const struct xdpb_lpm *lpm, uint32_t cell)
{
	const struct top top = top_of(cell);
	const struct xdpb_prefix prefix = {top.bits, XDPB_LPM_DIRECT_BITS};
	uint32_t reference = lpm->root;

	while (xdpb_lpm_is_node(reference) && lpm->nodes[reference].bit < prefix.length)
		reference = lpm->nodes[reference]
		                    .slots[xdpb_lpm_slot(prefix, lpm->nodes[reference].bit)];

	/* The way may have skipped bits that differ. */
	const uint32_t leaf = xdpb_lpm_first_leaf(lpm, reference);
	return leaf != 0 && xdpb_lpm_shared_bits(lpm, leaf, prefix) == prefix.length ? reference
	                                                                             : 0;
}

/* The longest match that ends within the byte which starts at `first_bit`, or 0. */
static uint32_t
find_cover(const struct xdpb_lpm *lpm, uint32_t cell, uint32_t first_bit)
{
	const struct top top = top_of(cell);
	const uint32_t leaf = xdpb_lpm_match(lpm, (struct xdpb_prefix){top.bits, first_bit + 7});

	return leaf != 0 && xdpb_lpm_leaf(lpm, leaf)->length >= first_bit ? leaf : 0;
}

/* Pages of zeros that are not written take no memory. */
static void
set_cell(struct xdpb_lpm *lpm, uint32_t cell, uint32_t below, uint32_t cover)
{
	const union xdpb_lpm_cell right = {.below = below, .cover = cover};

	if (lpm->direct->cells[cell].word != right.word)
		__atomic_store_n(&lpm->direct->cells[cell].word, right.word, __ATOMIC_RELEASE);
}

static void
mend_short_cover(struct xdpb_lpm *lpm, uint32_t cell)
{
	__atomic_store_n(&lpm->direct->covers[cell >> 8], find_cover(lpm, cell, 0),
	                 __ATOMIC_RELEASE);
}

static void
mend_prefix(struct xdpb_lpm *lpm, struct xdpb_prefix prefix)
{
	const union xdpb_lpm_cell *cells = lpm->direct->cells;
	const uint32_t count =
		XDPB_LPM_DIRECT_CELLS >> RTE_MIN(prefix.length, (uint32_t)XDPB_LPM_DIRECT_BITS);
	const uint32_t first = be16toh(xdpb_load16(prefix.bits)) & -count;

	if (prefix.length >= XDPB_LPM_DIRECT_BITS) {
		set_cell(lpm, first, find_below(lpm, first), cells[first].cover);
	} else if (prefix.length >= 8) {
		for (uint32_t cell = first; cell < first + count; cell++)
			set_cell(lpm, cell, cells[cell].below, find_cover(lpm, cell, 8));
	} else {
		for (uint32_t cell = first; cell < first + count; cell += 1 << 8)
			mend_short_cover(lpm, cell);
	}
}

static void
fill_more(struct xdpb_lpm *lpm)
{
	mend_short_cover(lpm, lpm->filled_cells);
	for (uint32_t i = 0; i < CELLS_A_CHANGE; i++) {
		const uint32_t cell = lpm->filled_cells++;

		set_cell(lpm, cell, find_below(lpm, cell), find_cover(lpm, cell, 8));
	}
}

void
xdpb_lpm_direct_suspend(struct xdpb_lpm *lpm)
{
	/* The release that publishes the change keeps this before it. */
	if (lpm->usable != NULL)
		__atomic_store_n(&lpm->usable, NULL, __ATOMIC_RELAXED);
}

void
xdpb_lpm_direct_mend(struct xdpb_lpm *lpm, struct xdpb_prefix changed)
{
	if (lpm->direct == NULL || (lpm->filled_cells == 0 && lpm->count < FIRST_ENTRIES))
		return;
	mend_prefix(lpm, changed);
	if (lpm->filled_cells < XDPB_LPM_DIRECT_CELLS)
		fill_more(lpm);
	/* Pairs with the acquire load of a lookup. */
	if (lpm->filled_cells == XDPB_LPM_DIRECT_CELLS)
		__atomic_store_n(&lpm->usable, lpm->direct, __ATOMIC_RELEASE);
}
