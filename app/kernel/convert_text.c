/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves the subprograms of .text.NAME sections to .text, the only place where libbpf seeks them. */
#include <stdlib.h>
#include <string.h>

#include <bpf/btf.h>

#include "convert.h"
#include "message.h"

/* After its first word, the header of .BTF.ext has its length, and then these. */
struct table_place {
	uint32_t offset;
	uint32_t length;
};

/* A table is the size of its records, and then such a block for each section. */
struct block {
	uint32_t section_name;
	uint32_t count;
	uint32_t records[]; /* Each starts with an offset in the section. */
};

struct move {
	struct btf *btf;
	const char *name; /* Of the section. */
	uint32_t start;   /* Of its code in .text. */
};

static size_t
block_size(const struct block *block, uint32_t record_size)
{
	return sizeof(*block) + ((size_t)block->count * record_size);
}

/* NULL if there is none. */
static struct block *
find_block(const struct btf *btf, uint32_t *table, uint32_t length, const char *section)
{
	for (size_t at = sizeof(*table); at + sizeof(struct block) <= length;) {
		struct block *block = (struct block *)(table + (at / sizeof(*table)));

		at += block_size(block, *table);
		if (at <= length &&
		    strcmp(btf__name_by_offset(btf, block->section_name) ?: "", section) == 0)
			return block;
	}
	return NULL;
}

/* libbpf reads only one block for a section, so the records join those of .text. */
static void
move_records(const struct move *move, uint32_t *table, uint32_t *length)
{
	struct block *from = find_block(move->btf, table, *length, move->name);
	struct block *to = find_block(move->btf, table, *length, ".text");
	char *end = (char *)table + *length;

	if (from == NULL || *table == 0)
		return;
	for (size_t i = 0; i < from->count; i++)
		from->records[i * (*table / sizeof(*table))] += move->start;
	if (to == NULL) {
		from->section_name = btf__add_str(move->btf, ".text");
		return;
	}

	const size_t size = block_size(from, *table);
	const size_t added = size - sizeof(*from);
	struct block *taken = memcpy(must(malloc(size)), from, size);

	memmove(from, (char *)from + size, end - (char *)from - size);
	to = to < from ? to : (struct block *)((char *)to - size);

	char *gap = (char *)to + block_size(to, *table);

	memmove(gap + added, gap, end - size - gap);
	memcpy(gap, taken->records, added);
	to->count += taken->count;
	*length -= sizeof(*from);
	free(taken);
}

/* Of functions, of source lines and for CO-RE. */
static void
move_tables(struct elf_copy *copy, const struct move *move)
{
	const size_t section = elf_copy_find(copy, ".BTF.ext");
	const Elf_Data *data = copy->sections[section].data;

	if (move->btf == NULL || data->d_buf == NULL || data->d_size < 2 * sizeof(uint32_t))
		return;
	/* This aligns the bytes. */
	elf_copy_append(copy, section, NULL, 0);

	char *bytes = data->d_buf;
	const uint64_t header_length = ((uint32_t *)data->d_buf)[1];
	struct table_place *places = data->d_buf;

	for (size_t i = 1; header_length <= data->d_size && i < header_length / sizeof(*places);
	     i++) {
		const uint64_t start = header_length + places[i].offset;

		if (start % sizeof(uint32_t) == 0 && start + places[i].length <= data->d_size &&
		    places[i].length >= sizeof(uint32_t) &&
		    ((uint32_t *)(bytes + start))[0] % sizeof(uint32_t) == 0)
			move_records(move, (uint32_t *)(bytes + start), &places[i].length);
	}
}

static void
move_section(struct elf_copy *copy, size_t section)
{
	const size_t text = elf_copy_need(copy, ".text");
	Elf_Data *code = copy->sections[section].data;
	const size_t start = elf_copy_append(copy, text, code->d_buf, code->d_size);

	copy->sections[text].header->sh_flags |= SHF_ALLOC | SHF_EXECINSTR;
	code->d_size = copy->sections[section].header->sh_size = 0;
	for (size_t i = 0; i < copy->symbol_count; i++) {
		if (copy->symbols[i].st_shndx == section) {
			copy->symbols[i].st_shndx = text;
			copy->symbols[i].st_value += start;
		}
	}
	for (size_t i = 1; i < copy->section_count; i++) {
		size_t count;
		Elf64_Rel *relocations = elf_copy_relocations(copy, i, &count);

		if (count == 0 || copy->sections[i].header->sh_info != section)
			continue;
		copy->sections[i].header->sh_info = text;
		for (size_t j = 0; j < count; j++)
			relocations[j].r_offset += start;
	}
	move_tables(copy, &(struct move){copy->btf, elf_copy_section_name(copy, section), start});
}

static bool
has_code(const struct elf_copy *copy, size_t section)
{
	const struct elf_section *found = &copy->sections[section];

	return (found->header->sh_flags & SHF_EXECINSTR) != 0 && found->data->d_buf != NULL &&
	       found->data->d_size != 0;
}

static bool
is_further_text(const struct elf_copy *copy, size_t section)
{
	return strncmp(elf_copy_section_name(copy, section), ".text.", strlen(".text.")) == 0;
}

bool
convert_text(struct elf_copy *copy)
{
	bool has_programs = false;
	bool changed = false;

	for (size_t i = 1; i < copy->section_count; i++)
		has_programs |= has_code(copy, i) && !is_further_text(copy, i) &&
		                strcmp(elf_copy_section_name(copy, i), ".text") != 0;
	for (size_t i = 1; has_programs && i < copy->section_count; i++) {
		if (has_code(copy, i) && is_further_text(copy, i)) {
			move_section(copy, i);
			changed = true;
		}
	}
	return changed;
}
