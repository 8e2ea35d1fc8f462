/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_OBJECT_MAP_DEF_H
#define XDPB_OBJECT_MAP_DEF_H

#include <stdbool.h>
#include <stdint.h>

/* A map as its object declares it. Strings belong to the object's image. */
struct xdpb_map_def {
	const char *name;
	uint32_t type; /* BPF_MAP_TYPE_* */
	uint32_t key_size;
	uint32_t value_size;
	uint32_t max_entries;
	uint32_t flags; /* BPF_F_* */
	uint64_t extra;
	uint32_t btf_key_type; /* 0 without BTF */
	uint32_t btf_value_type;
	bool has_lock; /* the value holds a struct bpf_spin_lock, at lock_offset */
	uint32_t lock_offset;
	bool has_timer; /* likewise a struct bpf_timer */
	uint32_t timer_offset;
	const char *unsupported_field;    /* such as a second bpf_spin_lock */
	const struct xdpb_map_def *inner; /* the template of a map of maps */
};

#endif
