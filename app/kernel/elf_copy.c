/* SPDX-License-Identifier: BSD-3-Clause */
#include "elf_copy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bpf/btf.h>

#include "message.h"

static bool
add_section(struct elf_copy *copy, Elf64_Shdr *header, Elf_Data *data)
{
	copy->sections = must(
		reallocarray(copy->sections, copy->section_count + 1, sizeof(*copy->sections)));
	copy->sections[copy->section_count++] = (struct elf_section){header, data, NULL};
	return header != NULL && data != NULL;
}

static bool
read_sections(struct elf_copy *copy)
{
	static Elf64_Shdr no_header;
	static Elf_Data no_data;

	add_section(copy, &no_header, &no_data);
	for (Elf_Scn *next = NULL; (next = elf_nextscn(copy->elf, next)) != NULL;) {
		Elf64_Shdr *header = elf64_getshdr(next);
		Elf_Data *data = elf_getdata(next, NULL);

		if (!add_section(copy, header, data))
			return false;
		if (data->d_type == ELF_T_SYM && header->sh_type == SHT_SYMTAB) {
			copy->symbols = data->d_buf;
			copy->symbol_count = data->d_size / sizeof(*copy->symbols);
			copy->symbol_names = header->sh_link;
		}
	}
	return elf_getshdrstrndx(copy->elf, &copy->section_names) == 0 &&
	       copy->section_names != 0 && copy->section_names < copy->section_count &&
	       copy->symbol_names < copy->section_count;
}

bool
elf_copy_open(struct elf_copy *copy, const void *bytes, size_t size)
{
	*copy = (struct elf_copy){.fd = memfd_create("object", MFD_CLOEXEC)};
	if (copy->fd < 0 || write(copy->fd, bytes, size) != (ssize_t)size)
		return false;
	elf_version(EV_CURRENT);
	copy->elf = elf_begin(copy->fd, ELF_C_RDWR, NULL);
	if (copy->elf == NULL || !read_sections(copy))
		return false;

	const Elf_Data *types = copy->sections[elf_copy_find(copy, ".BTF")].data;

	if (types->d_buf != NULL && types->d_size != 0)
		copy->btf = btf__new(types->d_buf, types->d_size);
	return true;
}

void
elf_copy_close(struct elf_copy *copy)
{
	btf__free(copy->btf);
	elf_end(copy->elf);
	for (size_t i = 0; i < copy->section_count; i++)
		free(copy->sections[i].grown);
	free(copy->sections);
	if (copy->fd >= 0)
		close(copy->fd);
}

void *
elf_copy_write(struct elf_copy *copy, size_t *size)
{
	if (copy->btf != NULL) {
		size_t section = elf_copy_need(copy, ".BTF");
		uint32_t types_size;
		const void *types = must((void *)btf__raw_data(copy->btf, &types_size));

		copy->sections[section].data->d_size = 0;
		elf_copy_append(copy, section, types, types_size);
	}
	elf_flagelf(copy->elf, ELF_C_SET, ELF_F_DIRTY);

	int64_t length = elf_update(copy->elf, ELF_C_WRITE);

	if (length < 0)
		return NULL;

	void *bytes = must(malloc(length));

	*size = length;
	if (pread(copy->fd, bytes, length, 0) == length)
		return bytes;
	free(bytes);
	return NULL;
}

static const char *
name_at(const struct elf_copy *copy, size_t table, size_t offset)
{
	const Elf_Data *data = copy->sections[table].data;
	const char *names = data->d_buf;

	if (names == NULL || offset >= data->d_size || names[data->d_size - 1] != '\0')
		return "";
	return names + offset;
}

const char *
elf_copy_section_name(const struct elf_copy *copy, size_t section)
{
	if (section >= copy->section_count)
		return "";
	return name_at(copy, copy->section_names, copy->sections[section].header->sh_name);
}

const char *
elf_copy_symbol_name(const struct elf_copy *copy, const Elf64_Sym *symbol)
{
	return name_at(copy, copy->symbol_names, symbol->st_name);
}

const struct elf_section *
elf_copy_section_of(const struct elf_copy *copy, const Elf64_Sym *symbol)
{
	if (symbol->st_shndx >= copy->section_count)
		return NULL;

	const struct elf_section *section = &copy->sections[symbol->st_shndx];
	size_t size = section->data->d_buf != NULL ? section->data->d_size : 0;

	return symbol->st_value < size && symbol->st_size <= size - symbol->st_value ? section
	                                                                             : NULL;
}

size_t
elf_copy_find(const struct elf_copy *copy, const char *name)
{
	for (size_t i = 1; i < copy->section_count; i++) {
		if (strcmp(elf_copy_section_name(copy, i), name) == 0)
			return i;
	}
	return 0;
}

size_t
elf_copy_need(struct elf_copy *copy, const char *name)
{
	size_t index = elf_copy_find(copy, name);

	if (index != 0)
		return index;

	Elf_Scn *section = must(elf_newscn(copy->elf));
	Elf64_Shdr *header = must(elf64_getshdr(section));
	Elf_Data *data = must(elf_newdata(section));

	header->sh_type = SHT_PROGBITS;
	data->d_align = sizeof(uint64_t);
	add_section(copy, header, data);
	elf_copy_rename(copy, copy->section_count - 1, name);
	return copy->section_count - 1;
}

void
elf_copy_rename(struct elf_copy *copy, size_t section, const char *name)
{
	copy->sections[section].header->sh_name =
		elf_copy_append(copy, copy->section_names, name, strlen(name) + 1);
}

size_t
elf_copy_append(struct elf_copy *copy, size_t section, const void *bytes, size_t size)
{
	struct elf_section *target = &copy->sections[section];
	size_t start = target->data->d_buf != NULL ? target->data->d_size : 0;
	char *grown = must(calloc(1, start + size + 1));

	if (start != 0)
		memcpy(grown, target->data->d_buf, start);
	if (bytes != NULL)
		memcpy(grown + start, bytes, size);
	free(target->grown);
	target->grown = grown;
	target->data->d_buf = grown;
	target->data->d_size = start + size;
	target->header->sh_size = start + size;
	return start;
}

Elf64_Rel *
elf_copy_relocations(const struct elf_copy *copy, size_t section, size_t *count)
{
	const struct elf_section *table = &copy->sections[section];
	bool valid =
		table->data->d_type == ELF_T_REL && table->header->sh_info < copy->section_count;

	*count = valid ? table->data->d_size / sizeof(Elf64_Rel) : 0;
	return table->data->d_buf;
}
