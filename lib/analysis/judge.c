/* SPDX-License-Identifier: BSD-3-Clause */
/* The decision to refuse a program, once all that it can reach is known. */
#include <stdio.h>
#include <string.h>

#include "analysis/graph.h"
#include "common/error.h"

struct missing_list {
	const struct xdpb_code *code;
	char text[3500];
	bool cut;
};

static void
add_missing(struct missing_list *list, const struct xdpb_node *node, const struct xdpb_fact *fact,
            const char *feature)
{
	struct xdpb_site site = {0};
	char entry[1024];
	size_t used = strlen(list->text);

	snprintf(entry, sizeof(entry), "%s at ", feature);
	if (strstr(list->text, entry) != NULL)
		return;
	xdpb_locate(list->code, node, fact, &site);
	xdpb_format_place(entry + strlen(entry), sizeof(entry) - strlen(entry), list->code,
	                  site.insn);
	if (used + strlen(entry) + strlen("; ") < sizeof(list->text))
		snprintf(list->text + used, sizeof(list->text) - used, "%s%s",
		         used != 0 ? "; " : "", entry);
	else
		list->cut = true;
}

/* Names what the instruction needs and cannot have. False if there is nothing. */
static bool
name_missing(const struct xdpb_analysis *analysis, const struct xdpb_fact *fact, char *out,
             size_t size)
{
	const struct xdpb_code *code = analysis->code;
	const struct bpf_insn *insn = &fact->insn;

	if (fact->map >= 0 && analysis->maps[fact->map]->unsupported != NULL) {
		const struct xdpb_map *map = analysis->maps[fact->map];

		snprintf(out, size, "map %s (%s)", map->def.name, map->unsupported);
		return true;
	}
	if (insn->code != XDPB_CODE_CALL || insn->src_reg == BPF_PSEUDO_CALL ||
	    insn->src_reg == XDPB_PSEUDO_BUILTIN || xdpb_code_helper(code, insn) != NULL)
		return false;

	if (insn->src_reg != 0)
		snprintf(out, size, "%s%s", insn->src_reg == BPF_PSEUDO_KFUNC_CALL ? "kfunc " : "",
		         code->names[insn->imm]);
	else if (xdpb_helper_name(insn->imm) != NULL)
		snprintf(out, size, "helper %s", xdpb_helper_name(insn->imm));
	else
		snprintf(out, size, "helper number %d", insn->imm);
	return true;
}

static int
refuse_missing(const struct xdpb_analysis *analysis)
{
	struct missing_list list = {.code = analysis->code};
	char feature[400];

	for (uint32_t i = 0; i < analysis->nodes.count; i++) {
		const struct xdpb_node *node = analysis->nodes.items[i];

		for (uint32_t j = 0; j < node->fact_count; j++)
			if (name_missing(analysis, &node->facts[j], feature, sizeof(feature)))
				add_missing(&list, node, &node->facts[j], feature);
	}
	if (list.text[0] == '\0')
		return 0;
	return xdpb_fail(ENOTSUP, "not supported: %s%s", list.text, list.cut ? "; and more" : "");
}

int
xdpb_accept_or_refuse(const struct xdpb_analysis *analysis)
{
	int err = refuse_missing(analysis);

	/* A doubtful trap stays in the program, and aborts the packets that do reach it. */
	for (uint32_t i = 0; err == 0 && i < analysis->nodes.count; i++) {
		const struct xdpb_node *node = analysis->nodes.items[i];
		struct xdpb_site site = {0};

		if (node->ending != XDPB_END_TRAP || node->doubtful)
			continue;
		xdpb_locate(analysis->code, node, &node->facts[node->fact_count - 1], &site);
		err = xdpb_refuse_at(EACCES, analysis->code, site.insn, "%s", node->problem);
	}
	return err;
}
