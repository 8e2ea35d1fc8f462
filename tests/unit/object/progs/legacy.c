/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct definition {
	__u32 type, key_size, value_size, max_entries, flags, id, pinning;
};

struct definition unused SEC("maps") = {BPF_MAP_TYPE_ARRAY, 4, 4, 1};
struct definition flows SEC("maps") = {BPF_MAP_TYPE_HASH, 4, 8, 100, BPF_F_NO_PREALLOC, 0, 2};

int
only(struct xdp_md *ctx)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&flows, &key) ? XDP_DROP : XDP_PASS;
}

char licence[] SEC("license") = "Proprietary";
