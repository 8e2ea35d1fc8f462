/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the cases of states.s, which describes their form. */
#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <xdpburst/base.h>

#include "analysis/graph.h"
#include "harness.h"

static const alignas(uint64_t) unsigned char cases[] = {
#include "states.h"
};

static const struct {
	const char *name;
	uint16_t kinds;
} kinds[] = {
	{"number", XDPB_KIND_NUMBER}, {"context", XDPB_KIND_CONTEXT},
	{"packet", XDPB_KIND_PACKET}, {"end", XDPB_KIND_PACKET_END},
	{"value", XDPB_KIND_VALUE},   {"value-or-null", XDPB_KIND_VALUE | XDPB_KIND_NULL},
};

static void
set_register(struct xdpb_state *state, char *text)
{
	struct xdpb_value *value =
		xdpb_state_fixed(state, strtoul(strchr(text, 'r') + 1, &text, 10));
	const char *name = strtok_r(text, " ", &text);
	size_t i = 0;

	while (i < RTE_DIM(kinds) && strcmp(kinds[i].name, name) != 0)
		i++;
	REQUIRE(i < RTE_DIM(kinds));

	int64_t min = strtoll(text, &text, 10);
	int64_t max = strtoll(text + strlen(".."), &text, 10);
	uint64_t size = *text != '\0' ? strtoull(text + strlen(" size"), NULL, 10) : 0;

	*value = kinds[i].kinds == XDPB_KIND_NUMBER
	                 ? xdpb_value_unknown()
	                 : xdpb_value_pointer(kinds[i].kinds, size, true);
	value->range = xdpb_range_between(min, max);
	value->maps = (value->kinds & XDPB_KIND_VALUE) != 0;
}

static void
print_registers(FILE *out, struct xdpb_state *state)
{
	for (unsigned int reg = 0; reg < BPF_REG_10; reg++) {
		const struct xdpb_value *value = xdpb_state_fixed(state, reg);

		for (size_t i = 0; i < RTE_DIM(kinds) && !value->unset; i++) {
			if (value->kinds != kinds[i].kinds)
				continue;
			fprintf(out, " r%u %s %" PRId64 "..%" PRId64, reg, kinds[i].name,
			        value->range.wide.smin, value->range.wide.smax);
			if ((value->kinds & XDPB_KINDS_MEMORY) != 0)
				fprintf(out, " size %d", value->bytes_ahead);
			fputc(';', out);
		}
	}
}

static void
print_accesses(FILE *out, const struct xdpb_node *node)
{
	for (uint32_t i = 0; i < node->fact_count; i++) {
		const struct xdpb_check *check = &node->facts[i].check;

		if (check->what != NULL)
			fprintf(out, " %s %s;", check->what,
			        check->guards != 0 ? "guarded" : "proven");
	}
}

/* Prints all that is known at the first of the code's two exits. */
static void
analyse(FILE *out, const struct bpf_insn *insns, uint32_t length, char *before)
{
	const struct xdpb_function function = {.name = "case", .length = length};
	const struct xdpb_code code = {.name = "case",
	                               .insns = insns,
	                               .insn_count = length,
	                               .functions = &function,
	                               .function_count = 1};
	struct xdpb_map map = {.def = {.type = BPF_MAP_TYPE_HASH, .value_size = 64}};
	struct xdpb_analysis analysis = {.code = &code, .maps = {&map}, .map_count = 1};
	struct xdpb_routine routine = {.function = &function, .insns = insns, .length = length};
	struct xdpb_graph graph = {
		.step = {.analysis = &analysis, .state = xdpb_state_create()},
		.spare_state = xdpb_state_create(),
		.routines = &routine,
	};
	struct xdpb_state *after = xdpb_state_create();
	struct xdpb_instance *program = xdpb_graph_instantiate(&graph, &routine, NULL);
	bool reached = false;

	REQUIRE(program != NULL);
	program->returns = XDPB_RETURN_FROM_PROGRAM;
	*xdpb_state_fixed(graph.step.state, BPF_REG_0) = xdpb_value_unknown();
	for (char *item; (item = strtok_r(before, ";", &before)) != NULL;)
		set_register(graph.step.state, item);
	xdpb_graph_flow(&graph, program, 0, graph.step.state, false);
	for (struct xdpb_node *node; (node = xdpb_graph_take(&graph)) != NULL;) {
		xdpb_graph_visit(&graph, node);
		if (graph.step.fact->index == length - 2) {
			xdpb_state_copy(after, graph.step.state);
			reached = true;
		}
	}
	REQUIRE(graph.step.err == 0 && xdpb_graph_list_reachable(&graph) == 0);

	if (xdpb_accept_or_refuse(&analysis) != 0)
		fprintf(out, " refused: %s;", xdpb_last_error());
	else if (reached)
		print_registers(out, after);
	else
		fputs(" unreachable;", out);
	for (uint32_t i = 0; i < analysis.nodes.count; i++)
		print_accesses(out, analysis.nodes.items[i]);

	xdpb_graph_release(&graph);
	free(after);
	free((void *)analysis.nodes.items);
	xdpb_arena_free(&analysis.arena);
}

static bool
holds(const char *known, char *expected)
{
	static const char refused[] = "refused: ";
	char item[128];

	if (strncmp(expected, refused, strlen(refused)) == 0)
		return strstr(known, refused) != NULL &&
		       strstr(known, expected + strlen(refused)) != NULL;
	for (char *next; (next = strtok_r(expected, ";", &expected)) != NULL;) {
		snprintf(item, sizeof(item), "%s;", next);
		if (strstr(known, item) == NULL)
			return false;
	}
	return true;
}

static const char *
after_text(const char *text)
{
	return RTE_PTR_ALIGN_CEIL(strchr(text, '\0') + 1, sizeof(struct bpf_insn));
}

static void
each_case_ends_in_its_state(void)
{
	for (const char *name = (const char *)cases; name < (const char *)cases + sizeof(cases);) {
		const char *before = strchr(name, '\0') + 1;
		const struct bpf_insn *insns = (const struct bpf_insn *)after_text(before);
		char known[2048] = "";
		char copy[256];
		uint32_t length = 2;

		while (insns[length - 2].code != XDPB_CODE_EXIT)
			length++;

		const char *after = (const char *)&insns[length];
		FILE *out = fmemopen(known, sizeof(known), "w");
		REQUIRE(out != NULL);
		snprintf(copy, sizeof(copy), "%s", before);
		analyse(out, insns, length, copy);
		fclose(out);
		snprintf(copy, sizeof(copy), "%s", after);

		bool held = holds(known, copy);
		if (!held)
			printf("\n%s\n  expected: %s\n  found:   %s\n", name, after, known);
		CU_ASSERT(held);
		name = after_text(after);
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {UNIT_TEST(each_case_ends_in_its_state)};

	return UNIT_RUN("analysis_states", tests);
}
