/* SPDX-License-Identifier: BSD-3-Clause */
/* Which functions are programs, and which of those are XDP. */
#include <string.h>

#include "object/loader.h"

static const struct xdp_section {
	const char *stem; /* alone, or before a slash */
	enum xdpb_attach attach;
	bool frags;
	bool legacy; /* libbpf does not take it as proof of the program's type */
} xdp_sections[] = {
	{"xdp.frags/devmap", XDPB_ATTACH_DEVMAP, true, false},
	{"xdp.frags/cpumap", XDPB_ATTACH_CPUMAP, true, false},
	{"xdp.frags", XDPB_ATTACH_PORT, true, false},
	{"xdp/devmap", XDPB_ATTACH_DEVMAP, false, false},
	{"xdp/cpumap", XDPB_ATTACH_CPUMAP, false, false},
	{"xdp", XDPB_ATTACH_PORT, false, false},
	{"xdp_devmap", XDPB_ATTACH_DEVMAP, false, true},
	{"xdp_cpumap", XDPB_ATTACH_CPUMAP, false, true},
};

/* Programs here can take a struct xdp_md without being XDP programs. */
static const char *const attached_to_programs[] = {"freplace", "fentry", "fexit", "fmod_ret"};

/* The name of the structure that the first parameter points to, or "". */
static const char *
context_name(const struct xdpb_loader *loader, const struct xdpb_routine *routine)
{
	const struct btf_type *prototype;

	if (routine->btf_func == 0)
		return "";
	prototype = xdpb_type(&loader->types, xdpb_type(&loader->types, routine->btf_func)->type);
	if (btf_vlen(prototype) == 0)
		return "";
	return xdpb_loader_pointee_name(loader, btf_params(prototype)->type);
}

/* Loaders that set the type themselves accept any section name, so the context type decides. */
static bool
is_legacy_xdp(const char *section, const char *context)
{
	for (size_t i = 0; i < RTE_DIM(attached_to_programs); i++)
		if (xdpb_name_starts(section, attached_to_programs[i]))
			return false;
	if (context[0] != '\0')
		return xdpb_name_in_family(context, "xdp_md", '_');
	return xdpb_name_starts(section, "xdp") || strcmp(section, "prog") == 0 ||
	       strcmp(section, ".text") == 0;
}

static void
classify(struct xdpb_image_program *program, const char *context)
{
	/* A question mark only tells libbpf not to load the program unasked. */
	const char *section = program->section + (program->section[0] == '?');

	program->is_xdp = is_legacy_xdp(section, context);
	for (size_t i = 0; i < RTE_DIM(xdp_sections); i++) {
		const struct xdp_section *known = &xdp_sections[i];

		if (xdpb_name_in_family(section, known->stem, '/')) {
			program->is_xdp |= !known->legacy;
			program->attach = known->attach;
			program->frags = known->frags;
			return;
		}
	}
}

/* iproute2 gives the programs in its ID/KEY sections the type of the one that it was asked for. */
static void
classify_tail_calls(struct xdpb_loader *loader)
{
	bool has_xdp = false;

	for (uint32_t i = 0; i < loader->programs.count; i++)
		has_xdp |= loader->programs.items[i].is_xdp;
	for (uint32_t i = 0; has_xdp && i < loader->programs.count; i++) {
		struct xdpb_image_program *program = &loader->programs.items[i];
		const struct xdpb_routine *routine =
			&loader->routines.items[loader->entries.items[i]];
		uint32_t key;

		if (context_name(loader, routine)[0] != '\0' ||
		    xdpb_iproute2_slot_of(loader, program->section, &key) == XDPB_NO_INDEX)
			continue;
		program->is_xdp = true;
		loader->sections[loader->elf.symbols[routine->symbol].section].runs = true;
	}
}

static bool
has_code_outside_text(const struct xdpb_elf *elf)
{
	for (uint32_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].executable && elf->sections[i].size != 0 &&
		    !xdpb_name_in_family(elf->sections[i].name, ".text", '.'))
			return true;
	return false;
}

int
xdpb_load_programs(struct xdpb_loader *loader)
{
	const bool has_sections = has_code_outside_text(&loader->elf);

	for (uint32_t i = 0; i < loader->routines.count; i++) {
		const struct xdpb_routine *routine = &loader->routines.items[i];
		const struct xdpb_symbol *symbol = &loader->elf.symbols[routine->symbol];
		struct xdpb_section_use *use = &loader->sections[symbol->section];
		struct xdpb_image_program program = {
			.name = symbol->name,
			.section = loader->elf.sections[symbol->section].name,
		};
		/* Compilers put cold functions in .text.unlikely and the like. */
		bool in_family = xdpb_name_in_family(program.section, ".text", '.');
		bool in_text = strcmp(program.section, ".text") == 0 || (in_family && has_sections);

		use->runs |= in_family;
		/* .text holds subprograms, unless its function is the object's only one. */
		if (symbol->local || (in_text && loader->routines.count > 1))
			continue;
		classify(&program, context_name(loader, routine));
		use->runs |= program.is_xdp;
		if (!XDPB_PUSH(&loader->programs, program) || !XDPB_PUSH(&loader->entries, i))
			return -ENOMEM;
	}
	classify_tail_calls(loader);
	return 0;
}
