/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Instructions that refer to maps, variables, functions and externs. A reference that cannot be
 * resolved spoils only its instruction, so the rest of the object stays usable.
 */
#include <stdlib.h>

#include "object/loader.h"

enum {
	MAX_KERNEL_NAME = 128, /* bounds the copy that each use makes */
};

static int
add_name(struct xdpb_loader *loader, const char *name, int32_t *index)
{
	*index = (int32_t)loader->names.count;
	return name != NULL && XDPB_PUSH(&loader->names, name) ? 0 : -ENOMEM;
}

int
xdpb_loader_unresolve(struct xdpb_loader *loader, uint32_t insn, const char *reason)
{
	struct bpf_insn stand_in = {.code = XDPB_OP_CALL, .src_reg = XDPB_PSEUDO_UNRESOLVED};
	int err = add_name(loader, reason, &stand_in.imm);

	if (loader->insns[insn].code == XDPB_OP_WIDE_LOAD && insn + 1 < loader->insn_count &&
	    loader->insns[insn + 1].code == 0)
		loader->insns[insn + 1] = stand_in;
	loader->insns[insn] = stand_in;
	return err;
}

#define unresolve(loader, insn, ...) \
	xdpb_loader_unresolve(loader, insn, xdpb_loader_text(loader, __VA_ARGS__))

static void
set_wide_load(struct bpf_insn *insn, uint8_t kind, uint32_t first, uint32_t second)
{
	insn[0].src_reg = kind;
	insn[0].imm = (int32_t)first;
	insn[1].imm = (int32_t)second;
}

/* The name under which the kernel would look for an extern. */
static const char *
kernel_name(struct xdpb_loader *loader, const char *name)
{
	size_t length = xdpb_name_essence(name);

	if (name[length] == '\0')
		return name;
	return xdpb_loader_text(loader, "%.*s", (int)RTE_MIN(length, (size_t)MAX_KERNEL_NAME),
	                        name);
}

static int
refer_to_extern(struct xdpb_loader *loader, uint32_t at, uint32_t index)
{
	const struct xdpb_symbol *symbol = &loader->elf.symbols[index];
	const struct xdpb_symbol_use *use = &loader->symbols[index];
	struct bpf_insn *insn = &loader->insns[at];

	if (insn->code == XDPB_OP_CALL) {
		*insn = (struct bpf_insn){.code = XDPB_OP_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL};
		return add_name(loader, kernel_name(loader, symbol->name), &insn->imm);
	}
	if (use->has_value) {
		set_wide_load(insn, BPF_PSEUDO_MAP_IDX_VALUE, loader->kconfig_map,
		              use->kconfig_offset + insn->imm);
		return 0;
	}
	if (use->is_kconfig)
		return unresolve(loader, at, "kconfig extern '%.80s', which has no value here",
		                 symbol->name);
	if (!symbol->weak)
		return unresolve(loader, at, "extern '%.80s', which the object does not define",
		                 symbol->name);
	set_wide_load(insn, BPF_PSEUDO_BTF_ID, 0, 0);
	return add_name(loader, kernel_name(loader, symbol->name), &insn->imm);
}

static int
refer_to_function(struct xdpb_loader *loader, uint32_t at, uint32_t section, int64_t offset)
{
	uint32_t routine = xdpb_loader_routine_at(loader, section, offset);
	struct bpf_insn *insn = &loader->insns[at];

	if (routine == XDPB_NO_INDEX)
		return xdpb_loader_unresolve(loader, at,
		                             "a reference to code where no function starts");
	if (!loader->sections[section].runs)
		return unresolve(loader, at, "function '%.80s', whose section holds no XDP program",
		                 loader->routines.items[routine].function.name);
	if (insn->code == XDPB_OP_WIDE_LOAD) {
		set_wide_load(insn, BPF_PSEUDO_FUNC, routine, 0);
	} else {
		insn->src_reg = BPF_PSEUDO_CALL;
		insn->imm = (int32_t)routine;
	}
	return 0;
}

/* A call counts in instructions, from the one after `base`. */
static int
refer_to_callee(struct xdpb_loader *loader, uint32_t at, uint32_t section, int64_t base)
{
	int64_t distance = ((int64_t)loader->insns[at].imm + 1) * (int64_t)sizeof(struct bpf_insn);

	return refer_to_function(loader, at, section, base + distance);
}

static int
refer_to_address(struct xdpb_loader *loader, uint32_t at, const struct xdpb_symbol *symbol)
{
	const struct xdpb_section *section = &loader->elf.sections[symbol->section];
	uint32_t data_map = loader->sections[symbol->section].data_map;
	struct bpf_insn *insn = &loader->insns[at];
	int64_t offset = (int64_t)symbol->offset + insn->imm;
	uint32_t map = xdpb_loader_map_at(loader, symbol->section, offset);

	if (section->executable)
		return refer_to_function(loader, at, symbol->section, offset);
	if (map != XDPB_NO_INDEX)
		set_wide_load(insn, BPF_PSEUDO_MAP_IDX, map, 0);
	else if (data_map != XDPB_NO_INDEX)
		set_wide_load(insn, BPF_PSEUDO_MAP_IDX_VALUE, data_map, offset);
	else
		return unresolve(loader, at, "'%.80s' in section '%.80s', which is no map or data",
		                 symbol->name, section->name);
	return 0;
}

static int
apply_relocation(struct xdpb_loader *loader, uint32_t section,
                 const struct xdpb_relocation *relocation, bool *resolved)
{
	const struct xdpb_symbol *symbol = &loader->elf.symbols[relocation->symbol];
	uint32_t at = xdpb_loader_insn_at(loader, section, relocation->offset);
	struct bpf_insn *insn = &loader->insns[at];
	bool wide =
		insn->code == XDPB_OP_WIDE_LOAD &&
		xdpb_loader_insn_at(loader, section, relocation->offset + (int64_t)sizeof(*insn)) !=
			XDPB_NO_INDEX &&
		insn[1].code == 0;

	if (resolved[at] || (!wide && insn->code != XDPB_OP_CALL))
		return xdpb_fail_damaged(
			"instruction %zu of section '%s' cannot take its relocation",
			relocation->offset / sizeof(*insn), loader->elf.sections[section].name);
	resolved[at] = true;
	resolved[at + wide] = true;
	if (wide)
		insn->imm = (int32_t)(insn->imm + relocation->addend);
	if (symbol->undefined)
		return refer_to_extern(loader, at, relocation->symbol);
	if (wide)
		return refer_to_address(loader, at, symbol);
	return refer_to_callee(loader, at, symbol->section, symbol->offset + relocation->addend);
}

/* Calls within a section come without a relocation. Any other such reference is made up. */
static int
resolve_unrelocated(struct xdpb_loader *loader, uint32_t section, bool *resolved)
{
	uint32_t size = loader->elf.sections[section].size;
	int err = 0;

	for (uint32_t offset = 0; err == 0 && offset < size; offset += sizeof(struct bpf_insn)) {
		uint32_t at = xdpb_loader_insn_at(loader, section, offset);
		const struct bpf_insn *insn = &loader->insns[at];
		bool wide = insn->code == XDPB_OP_WIDE_LOAD;

		if (resolved[at] || insn->src_reg == 0 || (!wide && insn->code != XDPB_OP_CALL))
			continue;
		if (wide && at + 1 < loader->insn_count && insn[1].code == 0)
			resolved[at + 1] = true;
		if (!wide && insn->src_reg == BPF_PSEUDO_CALL)
			err = refer_to_callee(loader, at, section, offset);
		else
			err = xdpb_loader_unresolve(loader, at,
			                            "a reference that has no relocation");
	}
	return err;
}

static int
resolve_section(struct xdpb_loader *loader, uint32_t index, bool *resolved)
{
	const struct xdpb_section *section = &loader->elf.sections[index];

	for (uint32_t i = 0; i < section->relocation_count; i++) {
		struct xdpb_relocation relocation;
		int err = xdpb_elf_relocation(&loader->elf, section, i, &relocation);

		if (err == 0)
			err = apply_relocation(loader, index, &relocation, resolved);
		if (err != 0)
			return err;
	}
	return resolve_unrelocated(loader, index, resolved);
}

int
xdpb_load_references(struct xdpb_loader *loader)
{
	bool *resolved = calloc(loader->insn_count + 1, sizeof(*resolved));
	int err = 0;

	if (resolved == NULL)
		return xdpb_fail_memory();
	for (uint32_t i = 0; err == 0 && i < loader->elf.section_count; i++)
		if (loader->sections[i].runs)
			err = resolve_section(loader, i, resolved);
	free(resolved);
	return err;
}
