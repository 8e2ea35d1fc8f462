/* SPDX-License-Identifier: BSD-3-Clause */
#include "network/trie.h"

#include <stdlib.h>

#include "common/error.h"

enum {
	SLOTS = 256,
	MAX_DEPTH = 16,
};

/* A node with each slot spelt out. */
struct draft {
	xdpb_trie_entry cover;
	xdpb_trie_entry slots[SLOTS];
};

static bool
starts_run(const struct xdpb_trie_node *node, unsigned int slot)
{
	return (node->starts[slot / 64] >> slot % 64 & 1) != 0;
}

/* A leaf reads as an empty node that it covers. */
static void
expand(xdpb_trie_entry entry, struct draft *draft)
{
	if (!xdpb_trie_is_node(entry)) {
		*draft = (struct draft){.cover = entry};
		return;
	}

	const struct xdpb_trie_node *node = xdpb_trie_node(entry);
	unsigned int runs = 0;

	draft->cover = node->cover;
	for (unsigned int slot = 0; slot < SLOTS; slot++) {
		runs += starts_run(node, slot);
		draft->slots[slot] = node->runs[runs - 1];
	}
}

/* An empty node becomes its cover. The draft's slots are used up. */
static int
compress(struct draft *draft, xdpb_trie_entry *entry)
{
	struct xdpb_trie_node head = {.cover = draft->cover};
	xdpb_trie_entry last = ~draft->slots[0];
	unsigned int runs = 0;

	for (unsigned int word = 0; word < SLOTS / 64; word++) {
		uint64_t starts = 0;

		head.before[word] = runs;
		for (unsigned int bit = 0; bit < 64; bit++) {
			xdpb_trie_entry slot = draft->slots[(word * 64) + bit];

			starts |= (uint64_t)(slot != last) << bit;
			draft->slots[runs] = slot;
			runs += slot != last;
			last = slot;
		}
		head.starts[word] = starts;
	}
	if (runs == 1 && last == 0) {
		*entry = draft->cover;
		return 0;
	}

	struct xdpb_trie_node *node = malloc(sizeof(*node) + runs * sizeof(*node->runs));
	if (node == NULL)
		return xdpb_fail_memory();
	*node = head;
	memcpy(node->runs, draft->slots, runs * sizeof(*node->runs));
	*entry = (uintptr_t)node + 1;
	return 0;
}

/* Makes a copy of the node that holds the prefix, and changes the covers below it in place. */
static int
set_leaves(xdpb_trie_entry *entry, unsigned int depth, const struct xdpb_index_key *prefix,
           xdpb_trie_entry leaf)
{
	const unsigned int first = prefix->address.bytes[depth];
	const unsigned int end = first + (SLOTS >> (prefix->length - 8 * depth));
	struct draft draft;

	expand(*entry, &draft);
	for (unsigned int slot = first; slot < end; slot++)
		if (!xdpb_trie_is_node(draft.slots[slot]) &&
		    xdpb_trie_length(draft.slots[slot]) <= prefix->length)
			draft.slots[slot] = leaf;
	if (compress(&draft, entry) != 0)
		return -ENOMEM;
	for (unsigned int slot = first; slot < end && xdpb_trie_is_node(*entry); slot++) {
		xdpb_trie_entry child = *xdpb_trie_slot(xdpb_trie_node(*entry), slot);

		if (xdpb_trie_is_node(child) &&
		    xdpb_trie_length(xdpb_trie_node(child)->cover) <= prefix->length)
			XDPB_NET_PUBLISH(xdpb_trie_node(child)->cover, leaf);
	}
	return 0;
}

int
xdpb_trie_set(xdpb_trie_entry *root, struct xdpb_garbage *garbage,
              const struct xdpb_index_key *prefix, xdpb_trie_entry leaf)
{
	const uint8_t *bytes = prefix->address.bytes;
	const unsigned int bottom = xdpb_trie_first_length(prefix->length) / 8;
	xdpb_trie_entry old[MAX_DEPTH] = {*root};
	xdpb_trie_entry made[MAX_DEPTH] = {0};
	unsigned int top = bottom;

	for (unsigned int i = 0; i < bottom && xdpb_trie_is_node(old[i]); i++)
		old[i + 1] = *xdpb_trie_slot(xdpb_trie_node(old[i]), bytes[i]);

	xdpb_trie_entry entry = old[bottom];
	int err = set_leaves(&entry, bottom, prefix, leaf);

	/* Only where a node comes or goes do its parent's runs change. */
	while (err == 0 && top > 0 && !(xdpb_trie_is_node(old[top]) && xdpb_trie_is_node(entry))) {
		struct draft draft;

		made[top--] = entry;
		expand(old[top], &draft);
		draft.slots[bytes[top]] = entry;
		err = compress(&draft, &entry);
	}
	if (err != 0) {
		for (unsigned int i = top; i <= bottom; i++)
			if (xdpb_trie_is_node(made[i]))
				free(xdpb_trie_node(made[i]));
		return err;
	}
	if (top > 0)
		root = xdpb_trie_slot(xdpb_trie_node(old[top - 1]), bytes[top - 1]);
	XDPB_NET_PUBLISH(*root, entry);
	for (unsigned int i = top; i <= bottom; i++)
		if (xdpb_trie_is_node(old[i]))
			xdpb_garbage_add(garbage, xdpb_trie_node(old[i]));
	return 0;
}

void
xdpb_trie_release(xdpb_trie_entry root) /* NOLINT(misc-no-recursion): MAX_DEPTH at most */
{
	if (!xdpb_trie_is_node(root))
		return;

	struct xdpb_trie_node *node = xdpb_trie_node(root);
	for (const xdpb_trie_entry *run = xdpb_trie_slot(node, SLOTS - 1); run >= node->runs; run--)
		xdpb_trie_release(*run);
	free(node);
}
