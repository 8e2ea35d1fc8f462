/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy of an ELF object that can be changed. */
#ifndef XDPBURST_APP_KERNEL_ELF_COPY_H
#define XDPBURST_APP_KERNEL_ELF_COPY_H

#include <stdbool.h>
#include <stddef.h>

#include <libelf.h>

struct elf_section {
	Elf64_Shdr *header;
	Elf_Data *data;
	void *grown; /* The data, once it has been replaced. */
};

struct elf_copy {
	int fd;
	Elf *elf;
	struct elf_section *sections;
	size_t section_count;
	Elf64_Sym *symbols;
	size_t symbol_count;
	size_t section_names; /* These two index `sections`. */
	size_t symbol_names;
	struct btf *btf; /* Becomes .BTF. NULL if the file has none. */
};

/* False if the copy cannot be made. Call elf_copy_close() even then. */
bool elf_copy_open(struct elf_copy *copy, const void *bytes, size_t size);
void elf_copy_close(struct elf_copy *copy);

/* The file as it now stands, for the caller to free(); NULL if libelf cannot write it. */
void *elf_copy_write(struct elf_copy *copy, size_t *size);

/* These give "" for a name that is out of range. A name lasts until a section is named. */
const char *elf_copy_section_name(const struct elf_copy *copy, size_t section);
const char *elf_copy_symbol_name(const struct elf_copy *copy, const Elf64_Sym *symbol);

/* The section that holds a symbol's bytes; NULL if the file stores none. */
const struct elf_section *elf_copy_section_of(const struct elf_copy *copy, const Elf64_Sym *symbol);

/* The index of the section with this name, or 0. */
size_t elf_copy_find(const struct elf_copy *copy, const char *name);

/* The same, but adds an empty section if there is none. */
size_t elf_copy_need(struct elf_copy *copy, const char *name);

void elf_copy_rename(struct elf_copy *copy, size_t section, const char *name);

/* Adds bytes to a section, or zeroes for NULL. Returns where they start. */
size_t elf_copy_append(struct elf_copy *copy, size_t section, const void *bytes, size_t size);

/* A section's relocations, which are none unless it has the type SHT_REL. */
Elf64_Rel *elf_copy_relocations(const struct elf_copy *copy, size_t section, size_t *count);

#endif
