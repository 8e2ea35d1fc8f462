/* SPDX-License-Identifier: BSD-3-Clause */
#include "object/elf_file.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Files that get passed by mistake. */
static const struct {
	const char *magic;
	const char *description;
} lookalikes[] = {
	{"BC\xc0\xde", "LLVM bitcode: compile without -emit-llvm, or pass it through llc"},
	{"!<arch>\n", "an archive: extract the object with ar"},
	{"\x1f\x8b", "compressed with gzip: unpack it first"},
	{"\x9f\xeb", "bare BTF, which holds no programs"},
	{"\xd4\xc3\xb2\xa1", "a packet capture"},
	{"\x4d\x3c\xb2\xa1", "a packet capture"},
	{"\n\r\r\n", "a packet capture"},
};

static bool
has_magic(const uint8_t *bytes, size_t length, const char *magic)
{
	return length >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool
looks_like_text(const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length && i < sizeof(Elf64_Ehdr); i++)
		if (bytes[i] < ' ' && (bytes[i] < '\t' || bytes[i] > '\r'))
			return false;
	return true;
}

static int
refuse_foreign_file(const uint8_t *bytes, size_t length)
{
	if (length == 0)
		return xdpb_fail(EINVAL, "not an ELF object: the file is empty");
	for (size_t i = 0; i < RTE_DIM(lookalikes); i++)
		if (has_magic(bytes, length, lookalikes[i].magic))
			return xdpb_fail(EINVAL, "not an ELF object: it is %s",
			                 lookalikes[i].description);
	if (looks_like_text(bytes, length))
		return xdpb_fail(EINVAL, "not an ELF object: it is text; compile a C source first, "
		                         "with clang -O2 -g -target bpf -c");
	return xdpb_fail(EINVAL, "not an ELF object");
}

int
xdpb_elf_check_header(const uint8_t *bytes, size_t length)
{
	Elf64_Ehdr header;

	if (!has_magic(bytes, length, ELFMAG))
		return refuse_foreign_file(bytes, length);
	if (length < sizeof(header))
		return xdpb_fail(EINVAL, "truncated object: it ends within the ELF header");
	memcpy(&header, bytes, sizeof(header));
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return xdpb_fail(EINVAL, "a 32-bit ELF file: compile with clang -target bpf");
	if (header.e_ident[EI_DATA] == ELFDATA2MSB)
		return xdpb_fail(EINVAL, "a big-endian ELF file: compile with clang -target bpfel");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return xdpb_fail_damaged("unknown ELF class or byte order");
	/* Early compilers left the machine unset. */
	if (header.e_machine != EM_BPF && header.e_machine != EM_NONE)
		return xdpb_fail(
			EINVAL,
			"not a BPF object: its ELF machine is %u; compile with clang -target bpf",
			header.e_machine);
	if (header.e_type != ET_REL)
		return xdpb_fail(EINVAL, "not a relocatable object: compile with clang -c");
	return 0;
}

static bool
within(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

static int
check_section_table(const Elf64_Ehdr *header, size_t length)
{
	if (header->e_shoff == 0 || header->e_shentsize != sizeof(Elf64_Shdr))
		return xdpb_fail_damaged("it has no valid section table");
	if (header->e_shnum == 0 || header->e_shnum >= SHN_LORESERVE)
		return xdpb_fail(E2BIG, "the object must have 1 to %u sections", SHN_LORESERVE - 1);
	if (!within(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), length))
		return xdpb_fail(EINVAL,
		                 "truncated object: its section table lies past its %zu bytes",
		                 length);
	return 0;
}

static int
fail_libelf(void)
{
	return xdpb_fail_damaged("%s", elf_errmsg(-1));
}

static int
read_section_header(const struct xdpb_elf *elf, uint32_t index, GElf_Shdr *header)
{
	return gelf_getshdr(elf_getscn(elf->handle, index), header) != NULL ? 0 : fail_libelf();
}

static int
read_name(const struct xdpb_elf *elf, uint32_t table_index, uint32_t offset, const char **name)
{
	const struct xdpb_section *table;

	if (table_index >= elf->section_count || elf->sections[table_index].type != SHT_STRTAB)
		return xdpb_fail_damaged("section %u is not a string table", table_index);
	table = &elf->sections[table_index];
	if (offset >= table->size || table->bytes[table->size - 1] != '\0')
		return xdpb_fail_damaged("a name lies outside its string table");
	*name = (const char *)table->bytes + offset;
	if (strnlen(*name, XDPB_MAX_NAME + 1) > XDPB_MAX_NAME)
		return xdpb_fail(E2BIG, "the name '%.40s...' is longer than %u bytes", *name,
		                 XDPB_MAX_NAME);
	return 0;
}

static int
locate_sections(struct xdpb_elf *elf, const uint8_t *bytes, size_t length)
{
	uint64_t stored = 0;

	elf->sections[0].name = "";
	for (uint32_t i = 1; i < elf->section_count; i++) {
		struct xdpb_section *section = &elf->sections[i];
		GElf_Shdr header;
		int err = read_section_header(elf, i, &header);

		if (err != 0)
			return err;
		if (header.sh_type != SHT_NOBITS) {
			if (!within(header.sh_offset, header.sh_size, length))
				return xdpb_fail_damaged("section %u lies past the end of the file",
				                         i);
			section->bytes = bytes + header.sh_offset;
			stored += header.sh_size;
		} else if (header.sh_size > INT32_MAX) {
			return xdpb_fail(E2BIG, "section %u is 2 GiB or larger", i);
		}
		section->size = header.sh_size;
		section->type = header.sh_type;
		section->executable =
			header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_EXECINSTR) != 0;
	}
	/* This keeps all later work in proportion to the size of the file. */
	return stored <= length ? 0 : xdpb_fail_damaged("its sections overlap");
}

static int
read_table(const struct xdpb_elf *elf, uint32_t index, size_t entry_size, Elf_Data **data,
           uint32_t *count)
{
	*data = elf_getdata(elf_getscn(elf->handle, index), NULL);
	if (*data == NULL)
		return fail_libelf();
	*count = (*data)->d_size / entry_size;
	/* libelf would hand out unaligned entries of a compressed table. */
	if (*count != 0 && (*data)->d_type != ELF_T_SYM && (*data)->d_type != ELF_T_REL &&
	    (*data)->d_type != ELF_T_RELA)
		return xdpb_fail_damaged("section %u is a compressed table", index);
	return 0;
}

static int
attach_relocations(struct xdpb_elf *elf, uint32_t index, const GElf_Shdr *header)
{
	struct xdpb_section *target;

	if (header->sh_info >= elf->section_count)
		return xdpb_fail_damaged("section %u relocates no section", index);
	target = &elf->sections[header->sh_info];
	if (target->relocations != NULL)
		return xdpb_fail_damaged("section %u has two relocation tables", header->sh_info);
	return read_table(elf, index,
	                  header->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel),
	                  &target->relocations, &target->relocation_count);
}

static int
read_symbol(struct xdpb_elf *elf, const GElf_Sym *raw, uint32_t strings, struct xdpb_symbol *symbol)
{
	int err = read_name(elf, strings, raw->st_name, &symbol->name);

	if (err != 0)
		return err;
	symbol->type = GELF_ST_TYPE(raw->st_info);
	symbol->undefined = raw->st_shndx == SHN_UNDEF;
	symbol->local = GELF_ST_BIND(raw->st_info) == STB_LOCAL;
	symbol->weak = GELF_ST_BIND(raw->st_info) == STB_WEAK;
	symbol->hidden = GELF_ST_VISIBILITY(raw->st_other) == STV_HIDDEN ||
	                 GELF_ST_VISIBILITY(raw->st_other) == STV_INTERNAL;
	if (symbol->undefined || raw->st_shndx >= SHN_LORESERVE)
		return 0;
	if (raw->st_shndx >= elf->section_count ||
	    !within(raw->st_value, raw->st_size, elf->sections[raw->st_shndx].size))
		return xdpb_fail_damaged("symbol '%s' lies outside its section", symbol->name);
	symbol->section = raw->st_shndx;
	symbol->offset = raw->st_value;
	symbol->size = raw->st_size;
	return 0;
}

static int
read_symbols(struct xdpb_elf *elf, struct xdpb_arena *arena, uint32_t index, uint32_t strings)
{
	Elf_Data *data;
	int err;

	if (elf->symbols != NULL)
		return xdpb_fail_damaged("it has two symbol tables");
	err = read_table(elf, index, sizeof(Elf64_Sym), &data, &elf->symbol_count);
	if (err != 0)
		return err;
	elf->symbols = XDPB_ARENA_NEW(arena, struct xdpb_symbol, elf->symbol_count);
	if (elf->symbols == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; err == 0 && i < elf->symbol_count; i++) {
		struct xdpb_symbol *symbol = &elf->symbols[i];
		GElf_Sym raw;

		if (gelf_getsym(data, (int)i, &raw) == NULL)
			return fail_libelf();
		err = read_symbol(elf, &raw, strings, symbol);
		if (err == 0 && !symbol->local)
			err = xdpb_names_add(&elf->global_names, symbol->name, i);
	}
	return err;
}

static int
read_section(struct xdpb_elf *elf, struct xdpb_arena *arena, uint32_t index, uint32_t strings)
{
	struct xdpb_section *section = &elf->sections[index];
	GElf_Shdr header;
	int err = read_section_header(elf, index, &header);

	if (err == 0)
		err = read_name(elf, strings, header.sh_name, &section->name);
	if (err == 0)
		err = xdpb_names_add(&elf->section_names, section->name, index);
	if (err == 0 && (section->type == SHT_REL || section->type == SHT_RELA))
		err = attach_relocations(elf, index, &header);
	if (err == 0 && section->type == SHT_SYMTAB)
		err = read_symbols(elf, arena, index, header.sh_link);
	return err;
}

static void
start_libelf(void)
{
	elf_version(EV_CURRENT);
}

int
xdpb_elf_open(struct xdpb_elf *elf, struct xdpb_arena *arena, uint8_t *bytes, size_t length)
{
	static pthread_once_t started = PTHREAD_ONCE_INIT;
	Elf64_Ehdr header;
	int err = xdpb_elf_check_header(bytes, length);

	if (err != 0)
		return err;
	memcpy(&header, bytes, sizeof(header));
	err = check_section_table(&header, length);
	if (err != 0)
		return err;

	pthread_once(&started, start_libelf);
	elf->handle = elf_memory((char *)bytes, length);
	if (elf->handle == NULL)
		return fail_libelf();
	elf->section_count = header.e_shnum;
	elf->sections = XDPB_ARENA_NEW(arena, struct xdpb_section, elf->section_count);
	if (elf->sections == NULL)
		return -ENOMEM;
	err = locate_sections(elf, bytes, length);
	for (uint32_t i = 1; err == 0 && i < elf->section_count; i++)
		err = read_section(elf, arena, i, header.e_shstrndx);
	if (err != 0)
		return err;
	if (elf->symbols == NULL)
		return xdpb_fail(EINVAL,
		                 "the object has no symbol table: strip only with llvm-strip -g");
	xdpb_names_sort(&elf->section_names);
	xdpb_names_sort(&elf->global_names);
	return 0;
}

void
xdpb_elf_close(struct xdpb_elf *elf)
{
	elf_end(elf->handle);
	free(elf->section_names.items);
	free(elf->global_names.items);
}

uint32_t
xdpb_elf_find_stored(const struct xdpb_elf *elf, const char *name)
{
	uint32_t index = xdpb_names_find(&elf->section_names, name);

	return elf->sections[index].bytes != NULL && elf->sections[index].size != 0 ? index : 0;
}

int
xdpb_elf_relocation(const struct xdpb_elf *elf, const struct xdpb_section *section, uint32_t index,
                    struct xdpb_relocation *relocation)
{
	GElf_Rela raw = {0};
	GElf_Rel plain;
	int32_t stored = 0;

	if (gelf_getrel(section->relocations, (int)index, &plain) != NULL)
		raw = (GElf_Rela){plain.r_offset, plain.r_info, 0};
	else if (gelf_getrela(section->relocations, (int)index, &raw) == NULL)
		return fail_libelf();
	if (raw.r_offset % sizeof(uint64_t) != 0 || raw.r_addend != (int32_t)raw.r_addend ||
	    !within(raw.r_offset, sizeof(uint64_t), section->size) ||
	    GELF_R_SYM(raw.r_info) >= elf->symbol_count)
		return xdpb_fail_damaged("relocation %u of section '%s' is out of range", index,
		                         section->name);
	if (!section->executable && section->bytes != NULL)
		memcpy(&stored, section->bytes + raw.r_offset, sizeof(stored));
	relocation->addend = raw.r_addend + stored;
	relocation->offset = raw.r_offset;
	relocation->symbol = GELF_R_SYM(raw.r_info);
	return 0;
}
