/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a map and a program with no ELF file. The program counts packets and drops them. */
#include "example.h"

#include <linux/bpf.h>

static const struct bpf_insn insns[] = {
	/* r1 = the address of the first map's value */
	{.code = BPF_LD | BPF_DW, .dst_reg = 1, .src_reg = BPF_PSEUDO_MAP_IDX_VALUE},
	{0},
	/* lock *(u64 *)r1 += 1 */
	{.code = BPF_ALU64 | BPF_MOV, .dst_reg = 2, .imm = 1},
	{.code = BPF_STX | BPF_DW | BPF_ATOMIC, .dst_reg = 1, .src_reg = 2, .imm = BPF_ADD},
	/* return XDP_DROP */
	{.code = BPF_ALU64 | BPF_MOV, .dst_reg = 0, .imm = XDP_DROP},
	{.code = BPF_JMP | BPF_EXIT},
};

int
main(int argc, char **argv)
{
	const uint32_t key = 0;
	uint64_t packets;

	start_dpdk(argc, argv, 0, "");

	const struct xdpb_map_opts map_opts = {
		.size = sizeof(map_opts),
		.name = "packets",
		.type = BPF_MAP_TYPE_ARRAY,
		.key_size = sizeof(key),
		.value_size = sizeof(packets),
		.max_entries = 1,
	};
	struct xdpb_map *map = xdpb_context_create_map(NULL, &map_opts);
	check(map != NULL);

	const struct xdpb_program_opts program_opts = {
		.size = sizeof(program_opts),
		.name = "count",
		.insns = insns,
		.insn_count = RTE_DIM(insns),
		.maps = &map,
		.map_count = 1,
	};
	struct xdpb_program *program = xdpb_context_create_program(NULL, &program_opts);
	struct xdp xdp = start_datapath(NULL);

	check(program != NULL && xdpb_port_attach(xdp.port, program) == 0);
	/* The port has a reference of its own. */
	xdpb_program_put(program);

	process_packets(&xdp);
	check(xdpb_map_lookup(map, &key, sizeof(key), &packets, sizeof(packets), 0) == 0);
	printf("packets %" PRIu64 "\n", packets);
	xdpb_map_put(map);
	return stop(&xdp);
}
