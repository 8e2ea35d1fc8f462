/* SPDX-License-Identifier: BSD-3-Clause */
/* The container. Whatever these structures hold has been checked against the file's bounds. */
#ifndef XDPB_OBJECT_ELF_FILE_H
#define XDPB_OBJECT_ELF_FILE_H

#include <gelf.h>

#include "common/error.h"
#include "object/names.h"

enum {
	XDPB_MAX_OBJECT_BYTES = 128 << 20,
	XDPB_MAX_NAME = 1024, /* of a section, symbol or type */
};

#define xdpb_fail_damaged(...) xdpb_fail(EINVAL, "damaged object: " __VA_ARGS__)

struct xdpb_section {
	const char *name;
	const uint8_t *bytes; /* unaligned; NULL if the file stores none, as for .bss */
	uint32_t size;
	uint32_t type; /* SHT_* */
	bool executable;
	Elf_Data *relocations; /* those that apply to this section */
	uint32_t relocation_count;
};

struct xdpb_symbol {
	const char *name;
	uint32_t section; /* 0 if undefined or absolute */
	uint32_t offset;  /* offset and size lie within the section */
	uint32_t size;
	uint8_t type; /* STT_* */
	bool undefined;
	bool local;
	bool weak;
	bool hidden;
};

struct xdpb_relocation {
	uint32_t offset; /* of 8 aligned bytes within the section */
	uint32_t symbol;
	int64_t addend; /* in bytes, without what an instruction holds itself */
};

struct xdpb_elf {
	Elf *handle;
	struct xdpb_section *sections;
	uint32_t section_count;
	struct xdpb_symbol *symbols;
	uint32_t symbol_count;
	xdpb_names section_names;
	xdpb_names global_names; /* the symbols that are not local */
};

/* Says what the file is instead, if its first bytes are not those of a BPF object. */
int xdpb_elf_check_header(const uint8_t *bytes, size_t length);

/* `bytes` and `arena` must outlive `elf`, which needs closing even after a failure. */
int xdpb_elf_open(struct xdpb_elf *elf, struct xdpb_arena *arena, uint8_t *bytes, size_t length);
void xdpb_elf_close(struct xdpb_elf *elf);

/* The index of the section with this name and with bytes in the file, or 0. */
uint32_t xdpb_elf_find_stored(const struct xdpb_elf *elf, const char *name);

int xdpb_elf_relocation(const struct xdpb_elf *elf, const struct xdpb_section *section,
                        uint32_t index, struct xdpb_relocation *relocation);

#endif
