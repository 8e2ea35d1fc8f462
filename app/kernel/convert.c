/* SPDX-License-Identifier: BSD-3-Clause */
#include "convert.h"

#include <string.h>

#include <bpf/btf.h>
#include <linux/bpf.h>

#include <rte_common.h>

#define PIN_BY_NAME 1 /* The last kind of pinning that libbpf knows. */

static bool
is_function(const struct elf_copy *copy, const Elf64_Sym *symbol)
{
	const struct elf_section *section = elf_copy_section_of(copy, symbol);
	int type = ELF64_ST_TYPE(symbol->st_info);

	return section != NULL && (section->header->sh_flags & SHF_EXECINSTR) != 0 &&
	       (type == STT_FUNC ||
	        (type == STT_NOTYPE && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL));
}

static size_t
function_end(const struct elf_copy *copy, const Elf64_Sym *function)
{
	size_t end = copy->sections[function->st_shndx].data->d_size;

	for (size_t i = 0; i < copy->symbol_count; i++) {
		const Elf64_Sym *other = &copy->symbols[i];

		if (other->st_shndx == function->st_shndx && other->st_value > function->st_value &&
		    is_function(copy, other))
			end = RTE_MIN(end, other->st_value);
	}
	return end;
}

/* Where nothing is exported, the label at the start of each section names a program. */
static bool
export_first_labels(struct elf_copy *copy)
{
	bool changed = false;

	for (size_t i = 0; i < copy->symbol_count; i++)
		if (is_function(copy, &copy->symbols[i]) &&
		    ELF64_ST_BIND(copy->symbols[i].st_info) != STB_LOCAL)
			return false;
	for (size_t i = 0; i < copy->symbol_count; i++) {
		Elf64_Sym *symbol = &copy->symbols[i];
		Elf64_Sym exported = *symbol;

		exported.st_info = ELF64_ST_INFO(STB_GLOBAL, ELF64_ST_TYPE(symbol->st_info));
		if (symbol->st_value == 0 && is_function(copy, &exported) &&
		    strncmp(elf_copy_symbol_name(copy, symbol), "LBB", strlen("LBB")) != 0 &&
		    strncmp(elf_copy_section_name(copy, symbol->st_shndx), ".text",
		            strlen(".text")) != 0) {
			*symbol = exported;
			changed = true;
		}
	}
	return changed;
}

/* Old compilers and assembly give a function neither a type nor a size. */
static bool
convert_functions(struct elf_copy *copy)
{
	bool changed = false;

	for (size_t i = 0; i < copy->symbol_count; i++) {
		Elf64_Sym *symbol = &copy->symbols[i];

		if (!is_function(copy, symbol) ||
		    (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size != 0))
			continue;
		symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
		if (symbol->st_size == 0)
			symbol->st_size = function_end(copy, symbol) - symbol->st_value;
		changed = true;
	}
	return changed;
}

static bool
calls_function(const Elf_Data *code, uint64_t offset)
{
	struct bpf_insn insn;

	if (code->d_size < sizeof(insn) || offset > code->d_size - sizeof(insn))
		return false;
	memcpy(&insn, (const char *)code->d_buf + offset, sizeof(insn));
	return insn.code == (BPF_JMP | BPF_CALL) && insn.src_reg == BPF_PSEUDO_CALL;
}

static void
store_addend(const struct elf_section *target, const Elf64_Rela *relocation)
{
	const Elf_Data *data = target->data;
	bool in_code = (target->header->sh_flags & SHF_EXECINSTR) != 0;
	uint32_t addend;

	if (data->d_buf == NULL || data->d_size < sizeof(uint64_t) ||
	    relocation->r_offset > data->d_size - sizeof(uint64_t))
		return;

	char *place = (char *)data->d_buf + relocation->r_offset +
	              (in_code ? offsetof(struct bpf_insn, imm) : 0);

	memcpy(&addend, place, sizeof(addend));
	addend += in_code && calls_function(data, relocation->r_offset)
	                  ? relocation->r_addend / (int64_t)sizeof(struct bpf_insn)
	                  : relocation->r_addend;
	memcpy(place, &addend, sizeof(addend));
}

/* libbpf passes over relocations that have their own addends, as GNU's tools write them. */
static bool
convert_relocations(struct elf_copy *copy)
{
	bool changed = false;

	for (size_t i = 1; i < copy->section_count; i++) {
		const struct elf_section *table = &copy->sections[i];
		size_t count = table->data->d_size / sizeof(Elf64_Rela);
		size_t target = table->header->sh_info;

		if (table->data->d_type != ELF_T_RELA || target >= copy->section_count)
			continue;
		for (size_t j = 0; j < count; j++) {
			Elf64_Rela old = ((Elf64_Rela *)table->data->d_buf)[j];

			store_addend(&copy->sections[target], &old);
			((Elf64_Rel *)table->data->d_buf)[j] =
				(Elf64_Rel){old.r_offset, old.r_info};
		}
		table->data->d_type = ELF_T_REL;
		table->data->d_size = table->header->sh_size = count * sizeof(Elf64_Rel);
		table->header->sh_type = SHT_REL;
		table->header->sh_entsize = sizeof(Elf64_Rel);
		/* libbpf knows this one by its name. */
		if (strcmp(elf_copy_section_name(copy, target), ".maps") == 0)
			elf_copy_rename(copy, i, ".rel.maps");
		changed = true;
	}
	return changed;
}

/* Such calls have no relocation, and libbpf would look for their targets in .text. */
static bool
has_calls_within(const struct elf_copy *copy, size_t section)
{
	const Elf_Data *code = copy->sections[section].data;
	size_t calls = 0;

	for (size_t offset = 0; offset < code->d_size; offset += sizeof(struct bpf_insn))
		calls += calls_function(code, offset);
	for (size_t i = 1; i < copy->section_count; i++) {
		size_t count;
		const Elf64_Rel *relocations = elf_copy_relocations(copy, i, &count);

		for (size_t j = 0; copy->sections[i].header->sh_info == section && j < count; j++)
			calls -= calls_function(code, relocations[j].r_offset);
	}
	return calls != 0;
}

/* libbpf refuses a static function outside .text. As a global one it is a program, not loaded. */
static bool
export_functions(struct elf_copy *copy)
{
	bool changed = false;

	for (size_t i = 0; i < copy->symbol_count; i++) {
		Elf64_Sym *symbol = &copy->symbols[i];

		if (!is_function(copy, symbol) || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL ||
		    strcmp(elf_copy_section_name(copy, symbol->st_shndx), ".text") == 0 ||
		    has_calls_within(copy, symbol->st_shndx))
			continue;
		symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
		changed = true;
	}
	return changed;
}

/* NULL unless the member is __uint(pinning, N). */
static const struct btf_type *
pinning_of(const struct btf *btf, const struct btf_member *member)
{
	const char *name = btf__name_by_offset(btf, member->name_off);
	const struct btf_type *type = btf__type_by_id(btf, member->type);

	if (name == NULL || strcmp(name, "pinning") != 0 || type == NULL || !btf_is_ptr(type))
		return NULL;
	type = btf__type_by_id(btf, type->type);
	return type != NULL && btf_is_array(type) ? type : NULL;
}

/*
 * libbpf refuses the kinds of pinning that other loaders have added. Nothing is pinned here, so the
 * member gets a new type that says 0: the old one may stand for other numbers too.
 */
static bool
clear_pinning(struct btf *btf)
{
	bool changed = false;

	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (uint32_t i = 0; btf_is_struct(type) && i < btf_vlen(type); i++) {
			const struct btf_type *number = pinning_of(btf, &btf_members(type)[i]);

			if (number == NULL || btf_array(number)->nelems <= PIN_BY_NAME)
				continue;

			struct btf_array old = *btf_array(number);
			int zero = btf__add_ptr(
				btf, btf__add_array(btf, (int)old.index_type, (int)old.type, 0));

			if (zero < 0)
				return false;
			/* Adding types moves the others. */
			type = btf__type_by_id(btf, id);
			btf_members(type)[i].type = zero;
			changed = true;
		}
	}
	return changed;
}

void *
convert_object(const void *bytes, size_t size, size_t *new_size)
{
	struct elf_copy copy;
	bool changed = false;

	if (elf_copy_open(&copy, bytes, size)) {
		changed |= convert_relocations(&copy);
		changed |= export_first_labels(&copy);
		changed |= convert_functions(&copy);
		changed |= convert_text(&copy);
		changed |= export_functions(&copy);
		changed |= copy.btf != NULL && clear_pinning(copy.btf);
		changed |= convert_maps(&copy);
	}

	void *converted = changed ? elf_copy_write(&copy, new_size) : NULL;

	elf_copy_close(&copy);
	return converted;
}
