/* SPDX-License-Identifier: BSD-3-Clause */
/* The image is a table with an import for each symbol, and then the sections. None is writable. */
#include "engine/llvm/image.h"

#include <dlfcn.h>
#include <libelf.h>
#include <stdlib.h>
#include <sys/param.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/llvm/compiler/job.h"
#include "engine/tune/sampler.h"
#include "map/hash_clock.h"
#include "map/lock.h"
#include "map/redirect.h"

/* What is outside the image may be too far away for a 32-bit distance, so it is reached from here.
 */
struct import {
	uint64_t address;
	uint8_t jump[8];
};

/* jmp *address(%rip); ud2 */
static const uint8_t jump_to_address[] = {0xff, 0x25, 0xf2, 0xff, 0xff, 0xff, 0x0f, 0x0b};

struct image {
	Elf *elf;
	const Elf64_Sym *symbols;
	size_t symbol_count;
	size_t names;
	size_t *offsets; /* by section; 0 if it is not loaded */
	size_t section_count;
	uint8_t *start;
};

static int
fail_strange(const char *what)
{
	return xdpb_fail(EIO, "cannot load LLVM's code: %s", what);
}

/* What the bitcode uses in this library, which hides its symbols, or else in the C library. */
static uintptr_t
find_outside(const char *name)
{
#define OWN(symbol) {#symbol, (uintptr_t)(symbol)}
	const struct {
		const char *name;
		uintptr_t address;
	} own[] = {
		OWN(xdpb_fast_clock_anchor), OWN(xdpb_hash_lookup_slowly),
		OWN(xdpb_map_prefetch_pays), OWN(xdpb_net_fetch),
		OWN(xdpb_redirect_resolve),  OWN(xdpb_run_fault),
		OWN(xdpb_program_clock),     OWN(xdpb_sample),
		OWN(xdpb_hash_wind),         OWN(xdpb_spin_wait),
		OWN(xdpb_stripes),           OWN(xdpb_fast_clock_measure_boot),
	};

	for (size_t i = 0; i < sizeof(own) / sizeof(own[0]); i++)
		if (strcmp(own[i].name, name) == 0)
			return own[i].address;
	return (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

static const void *
contents_of(const struct image *image, size_t section)
{
	const Elf_Data *data = elf_getdata(elf_getscn(image->elf, section), NULL);

	return data != NULL ? data->d_buf : NULL;
}

static const Elf64_Shdr *
header_of(const struct image *image, size_t section)
{
	return elf64_getshdr(elf_getscn(image->elf, section));
}

/* Returns the image's size, or 0 if the object lacks a part or has one that is writable. */
static size_t
lay_out(struct image *image)
{
	for (size_t i = 1; i < image->section_count; i++) {
		const Elf64_Shdr *header = header_of(image, i);

		if (header == NULL || (header->sh_size != 0 && contents_of(image, i) == NULL))
			return 0;
		if (header->sh_type == SHT_SYMTAB) {
			image->symbols = contents_of(image, i);
			image->symbol_count = header->sh_size / sizeof(Elf64_Sym);
			image->names = header->sh_link;
		}
	}

	size_t size = image->symbol_count * sizeof(struct import);
	for (size_t i = 1; size != 0 && i < image->section_count; i++) {
		const Elf64_Shdr *header = header_of(image, i);

		if (!(header->sh_flags & SHF_ALLOC) || header->sh_size == 0)
			continue;
		if (header->sh_flags & SHF_WRITE)
			return 0;
		/* On a cache line, a loop lies as LLVM has placed it, whatever precedes it. */
		image->offsets[i] = roundup(size, RTE_MAX(header->sh_addralign, 64));
		size = image->offsets[i] + header->sh_size;
	}
	return size;
}

static int
import_symbols(const struct image *image, struct xdpb_exec *exec)
{
	for (size_t i = 1; i < image->symbol_count; i++) {
		const Elf64_Sym *symbol = &image->symbols[i];
		const char *name = elf_strptr(image->elf, image->names, symbol->st_name) ?: "";
		struct import *import = (struct import *)image->start + i;

		memcpy(import->jump, jump_to_address, sizeof(import->jump));
		if (symbol->st_shndx == SHN_UNDEF)
			import->address = find_outside(name);
		else if (symbol->st_shndx < image->section_count)
			import->address = (uintptr_t)image->start +
			                  image->offsets[symbol->st_shndx] + symbol->st_value;
		if (symbol->st_shndx == SHN_UNDEF && import->address == 0)
			return xdpb_fail(EIO, "cannot load LLVM's code: it needs %s", name);
		if (strcmp(name, XDPB_BURST_FUNCTION) == 0)
			exec->run_burst = (__typeof__(exec->run_burst))import->address;
		if (strcmp(name, XDPB_ONE_FUNCTION) == 0)
			exec->run_one = (__typeof__(exec->run_one))import->address;
	}
	return 0;
}

/* False for what position-independent code of the small model does not have. */
static bool
relocate(const struct image *image, uint8_t *section, const Elf64_Rela *relocation)
{
	size_t symbol = ELF64_R_SYM(relocation->r_info);
	const struct import *import = (const struct import *)image->start + symbol;
	uint8_t *place = section + relocation->r_offset;
	uint64_t target = import->address;

	switch (ELF64_R_TYPE(relocation->r_info)) {
	case R_X86_64_PC32:
		break;
	case R_X86_64_PLT32:
		if (image->symbols[symbol].st_shndx == SHN_UNDEF)
			target = (uintptr_t)import->jump;
		break;
	case R_X86_64_GOTPCREL:
	case R_X86_64_GOTPCRELX:
	case R_X86_64_REX_GOTPCRELX:
		target = (uintptr_t)&import->address;
		break;
	default:
		return false;
	}

	int64_t distance = (int64_t)(target + (uint64_t)relocation->r_addend - (uintptr_t)place);
	xdpb_store32(place, (uint32_t)distance);
	return distance == (int32_t)distance;
}

static int
fill(const struct image *image)
{
	for (size_t i = 1; i < image->section_count; i++)
		if (image->offsets[i] != 0)
			memcpy(image->start + image->offsets[i], contents_of(image, i),
			       header_of(image, i)->sh_size);
	for (size_t i = 1; i < image->section_count; i++) {
		const Elf64_Shdr *header = header_of(image, i);
		const Elf64_Rela *relocations = contents_of(image, i);

		if (header->sh_type != SHT_RELA || image->offsets[header->sh_info] == 0)
			continue;
		for (size_t j = 0; j < header->sh_size / sizeof(*relocations); j++)
			if (!relocate(image, image->start + image->offsets[header->sh_info],
			              &relocations[j]))
				return fail_strange("it has an unknown kind of relocation");
	}
	return 0;
}

static int
load(struct image *image, struct xdpb_native *code, struct xdpb_exec *exec)
{
	if (elf_getshdrnum(image->elf, &image->section_count) != 0)
		return fail_strange(elf_errmsg(-1));
	image->offsets = calloc(image->section_count, sizeof(*image->offsets));
	if (image->offsets == NULL)
		return xdpb_fail_memory();

	size_t size = lay_out(image);
	if (size == 0)
		return fail_strange("a section is unreadable or writable");

	int err = xdpb_native_reserve(code, size);
	image->start = code->start;
	if (err == 0)
		err = import_symbols(image, exec);
	if (err == 0)
		err = fill(image);
	return err != 0 ? err : xdpb_native_seal(code);
}

int
xdpb_llvm_load(int object, struct xdpb_native *code, struct xdpb_exec *exec)
{
	elf_version(EV_CURRENT);

	struct image image = {.elf = elf_begin(object, ELF_C_READ, NULL)};
	int err = load(&image, code, exec);

	free(image.offsets);
	elf_end(image.elf);
	return err;
}
