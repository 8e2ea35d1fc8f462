/* SPDX-License-Identifier: BSD-3-Clause */
#include "convert.h"

#include <string.h>
#include <sys/param.h>

#include <linux/bpf.h>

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
			end = MIN(end, other->st_value);
	}
	return end;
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

void *
convert_object(const void *bytes, size_t size, size_t *new_size)
{
	struct elf_copy copy;
	bool changed = false;

	if (elf_copy_open(&copy, bytes, size)) {
		changed |= convert_functions(&copy);
		changed |= export_functions(&copy);
		changed |= convert_maps(&copy);
	}

	void *converted = changed ? elf_copy_write(&copy, new_size) : NULL;

	elf_copy_close(&copy);
	return converted;
}
