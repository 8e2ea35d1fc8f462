/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a trie's direct tables true to its nodes. Each store is a release, for read_direct(). */
#include "map/lpm.h"

enum {
	/* The tables are filled a little with each change, so that none makes a packet wait. */
	FIRST_ENTRIES = XDPB_LPM_DIRECT_ENTRIES / 2,
	CELLS_A_CHANGE = XDPB_LPM_DIRECT_CELLS / (XDPB_LPM_DIRECT_ENTRIES - FIRST_ENTRIES),
	SAMPLES = 16,     /* of the prefixes, to choose a stem by */
	STEM_SAMPLES = 6, /* that must have it */
};

/* The stem and a cell's number, as the start of an address. */
struct top {
	uint32_t words[XDPB_LPM_MAX_STEM + 1];
};

static struct top
top_of(const struct xdpb_lpm *lpm, uint32_t cell)
{
	struct top top = {0};

	memcpy(top.words, lpm->stem, sizeof(lpm->stem));
	top.words[lpm->stem_words] = htobe32(cell << 16);
	return top;
}

static struct xdpb_prefix
prefix_in(const struct xdpb_lpm *lpm, const struct top *top, uint32_t bits)
{
	return (struct xdpb_prefix){(const uint8_t *)top->words, 32 * lpm->stem_words + bits};
}

/* `known` is 0, or has been below the cell: that spares a walk down to a leaf. */
static uint32_t
find_below(const struct xdpb_lpm *lpm, uint32_t cell, uint32_t known)
{
	const struct top top = top_of(lpm, cell);
	const struct xdpb_prefix prefix = prefix_in(lpm, &top, XDPB_LPM_DIRECT_BITS);
	uint32_t reference = lpm->root;

	while (xdpb_lpm_is_node(reference) && lpm->nodes[reference].bit < prefix.length) {
		const union xdpb_lpm_node *node = &lpm->nodes[reference];

		reference = node->slots[xdpb_lpm_slot(prefix, node->bit)];
	}
	if (reference == known)
		return known;

	/* The way may have skipped bits that differ. */
	const uint32_t leaf = xdpb_lpm_first_leaf(lpm, reference);
	return leaf != 0 && xdpb_lpm_shared_bits(lpm, leaf, prefix) == prefix.length ? reference
	                                                                             : 0;
}

static uint32_t
find_cover(const struct xdpb_lpm *lpm, uint32_t cell)
{
	const struct top top = top_of(lpm, cell);
	const uint32_t leaf = xdpb_lpm_match(lpm, prefix_in(lpm, &top, XDPB_LPM_DIRECT_BITS - 1));

	return leaf != 0 && xdpb_lpm_leaf(lpm, leaf)->length >= 32 * lpm->stem_words + 8 ? leaf : 0;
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
	const struct top top = top_of(lpm, cell);

	__atomic_store_n(&lpm->direct->covers[cell >> 8],
	                 xdpb_lpm_match(lpm, prefix_in(lpm, &top, 7)), __ATOMIC_RELEASE);
}

static void
mend_prefix(struct xdpb_lpm *lpm, struct xdpb_prefix prefix)
{
	const size_t stem_size = lpm->stem_words * sizeof(*lpm->stem);

	if (memcmp(prefix.bits, lpm->stem, RTE_MIN(prefix.length / 8, stem_size)) != 0)
		return;

	const union xdpb_lpm_cell *cells = lpm->direct->cells;
	const uint32_t length = prefix.length - RTE_MIN(prefix.length, 32 * lpm->stem_words);
	const uint32_t count =
		XDPB_LPM_DIRECT_CELLS >> RTE_MIN(length, (uint32_t)XDPB_LPM_DIRECT_BITS);
	const uint32_t first = be16toh(xdpb_load16(&prefix.bits[stem_size])) & -count;

	if (length >= XDPB_LPM_DIRECT_BITS) {
		set_cell(lpm, first, find_below(lpm, first, cells[first].below),
		         cells[first].cover);
	} else if (length >= 8) {
		for (uint32_t cell = first; cell < first + count; cell++)
			set_cell(lpm, cell, cells[cell].below, find_cover(lpm, cell));
	} else {
		for (uint32_t cell = first; cell < first + count; cell += 1 << 8)
			mend_short_cover(lpm, cell);
	}
}

/* A leaf of those in use, or 0. */
static uint32_t
sample_at(const struct xdpb_lpm *lpm, uint32_t index)
{
	const uint32_t reference = lpm->order[(uint64_t)lpm->positions * index / SAMPLES];

	return (reference & XDPB_LPM_LEAF) != 0 ? reference : 0;
}

static bool
is_common(const struct xdpb_lpm *lpm, struct xdpb_prefix stem)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < SAMPLES; i++)
		count += sample_at(lpm, i) != 0 &&
		         xdpb_lpm_shared_bits(lpm, sample_at(lpm, i), stem) == stem.length;
	return count >= STEM_SAMPLES;
}

/* Takes the longest that is common. If that is another, the tables are filled anew. */
static void
choose_stem(struct xdpb_lpm *lpm)
{
	const uint32_t most =
		RTE_MIN((lpm->max_length - XDPB_LPM_DIRECT_BITS) / 32, (uint32_t)XDPB_LPM_MAX_STEM);
	uint32_t stem[XDPB_LPM_MAX_STEM] = {0};
	uint32_t words = 0;

	lpm->chosen_at = lpm->count;
	for (uint32_t i = 0; i < SAMPLES; i++) {
		const uint8_t *bits = xdpb_lpm_leaf(lpm, sample_at(lpm, i))->bits;

		while (words < most && is_common(lpm, (struct xdpb_prefix){bits, 32 * (words + 1)}))
			memcpy(stem, bits, ++words * sizeof(*stem));
	}
	if (words == lpm->stem_words && memcmp(stem, lpm->stem, sizeof(stem)) == 0)
		return;
	lpm->filled_cells = 0;
	__atomic_store_n(&lpm->stem_words, words, __ATOMIC_RELEASE);
	for (uint32_t i = 0; i < XDPB_LPM_MAX_STEM; i++)
		__atomic_store_n(&lpm->stem[i], stem[i], __ATOMIC_RELEASE);
}

/* False once the tables are in use. */
static bool
fill_more(struct xdpb_lpm *lpm)
{
	for (uint32_t i = 0; i < CELLS_A_CHANGE && lpm->filled_cells < XDPB_LPM_DIRECT_CELLS; i++) {
		const uint32_t cell = lpm->filled_cells++;

		if (i == 0)
			mend_short_cover(lpm, cell);
		set_cell(lpm, cell, find_below(lpm, cell, 0), find_cover(lpm, cell));
	}
	if (lpm->filled_cells < XDPB_LPM_DIRECT_CELLS)
		return true;
	if (lpm->sequence % 2 == 0)
		__atomic_store_n(&lpm->sequence, lpm->sequence + 1, __ATOMIC_RELEASE);
	return false;
}

void
xdpb_lpm_direct_suspend(struct xdpb_lpm *lpm)
{
	if (lpm->sequence % 2 != 0)
		__atomic_store_n(&lpm->sequence, lpm->sequence + 1, __ATOMIC_RELEASE);
}

void
xdpb_lpm_direct_mend(struct xdpb_lpm *lpm, struct xdpb_prefix changed)
{
	if (lpm->direct == NULL)
		return;
	if (lpm->count >= FIRST_ENTRIES && lpm->count / 2 >= lpm->chosen_at)
		choose_stem(lpm);
	if (lpm->chosen_at == 0)
		return;
	mend_prefix(lpm, changed);
	fill_more(lpm);
}

void
xdpb_lpm_direct_complete(struct xdpb_lpm *lpm)
{
	/* The caller's own change may have left nothing to do. */
	bool lacks =
		lpm->direct != NULL && __atomic_load_n(&lpm->sequence, __ATOMIC_RELAXED) % 2 == 0;

	while (lacks) {
		xdpb_spin_lock(&lpm->lock);
		lacks = lpm->chosen_at != 0 && fill_more(lpm);
		xdpb_spin_unlock(&lpm->lock);
	}
}
