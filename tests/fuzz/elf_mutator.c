/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An ELF file is full of offsets, so nearly every change of length is refused at once. These
 * changes keep the length, and treat small sections as well as large ones. Symbols, relocations,
 * BTF and BTF.ext are all records of 32-bit words: ids, offsets and counts.
 */
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "dice.h"
#include "fuzz.h"

enum {
	WORD = sizeof(uint32_t),
	WINDOW = 32,
	MAX_RECORD_WORDS = 6,
	BTF_KINDS = 20,
	BLIND_PERCENT = 2,
};

/* Those that mean something to the loader. */
static const char *const names[] = {
	".BTF",       ".BTF.ext",
	".bss",       ".data",
	".kconfig",   ".ksyms",
	".maps",      ".rodata",
	".rodata.x",  ".text",
	"license",    "maps",
	"xdp",        "?xdp",
	"xdp.frags",  "xdp/cpumap",
	"xdp/devmap", "type",
	"key",        "key_size",
	"value",      "value_size",
	"values",     "max_entries",
	"map_flags",  "map_extra",
	"pinning",    "bpf_spin_lock",
	"bpf_timer",  "bpf_dynptr",
	"kptr",       "xdp_md",
	"iphdr___x",  "task_struct",
	"arg:ctx",    "arg:nonnull",
	"CONFIG_HZ",  "LINUX_KERNEL_VERSION",
	"0",          "0:0",
	"1:1:1",      "0:65535:0",
	"",           "\"\\\n\x1b\xff",
};

struct part {
	uint8_t *bytes;
	size_t size;
};

/* A section, the table of sections, or else the whole file. */
static struct part
some_part(struct dice *dice, uint8_t *data, size_t size)
{
	Elf64_Ehdr file;
	Elf64_Shdr section;

	memcpy(&file, data, sizeof(file));

	size_t table_size = file.e_shnum * sizeof(section);
	if (table_size == 0 || file.e_shoff > size || table_size > size - file.e_shoff)
		return (struct part){data, size};

	uint32_t index = roll(dice, file.e_shnum);
	if (index == 0)
		return (struct part){data + file.e_shoff, table_size};
	memcpy(&section, data + file.e_shoff + index * sizeof(section), sizeof(section));
	if (section.sh_size < WORD || section.sh_offset > size ||
	    section.sh_size > size - section.sh_offset || chance(dice, 40))
		return (struct part){data, size};
	return (struct part){data + section.sh_offset, section.sh_size};
}

static void
change_number(struct dice *dice, struct part part, size_t at)
{
	uint32_t word;

	memcpy(&word, part.bytes + at, WORD);
	switch (roll(dice, 4)) {
	case 0:
		word += PICK(dice, -8, -4, -2, -1, 1, 2, 4, 8);
		break;
	case 1:
		word = roll(dice, PICK(dice, 4, 32, 128));
		break;
	case 2:
		word = (word & 0x00ffffff) | roll(dice, BTF_KINDS) << 24 | roll(dice, 2) << 31;
		break;
	default:
		word = (uint32_t)roll_edge(dice);
	}
	memcpy(part.bytes + at, &word, WORD);
}

/* Often the same member of another record, or all of it. */
static void
copy_words(struct dice *dice, struct part part, size_t at)
{
	size_t record = WORD * (size_t)PICK(dice, 1, 2, 3, 4, MAX_RECORD_WORDS);
	size_t from = at % record + record * roll(dice, part.size / record + 1);
	size_t length = chance(dice, 70) ? WORD : record;

	if (MAX(from, at) + length <= part.size)
		memmove(part.bytes + at, part.bytes + from, length);
}

static void
replace_name(struct dice *dice, struct part part, size_t at)
{
	const char *name = names[roll(dice, sizeof(names) / sizeof(names[0]))];

	while (at > 0 && part.bytes[at - 1] != '\0')
		at--;
	if (strlen(name) < part.size - at)
		memcpy(part.bytes + at, name, strlen(name) + 1);
}

static bool
looks_like_text(const uint8_t *word)
{
	return word[0] >= ' ' && word[1] >= ' ' && word[2] >= ' ' && word[3] < 0x80;
}

size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	struct dice dice = {seed};

	if (size < sizeof(Elf64_Ehdr) || chance(&dice, BLIND_PERCENT))
		return LLVMFuzzerMutate(data, size, max_size);

	struct part part = some_part(&dice, data, size);
	size_t at = (size_t)WORD * roll(&dice, part.size / WORD);
	size_t window = MIN(part.size - at, WINDOW);

	if (chance(&dice, 30))
		LLVMFuzzerMutate(part.bytes + at, window, window);
	else if (looks_like_text(part.bytes + at))
		replace_name(&dice, part, at);
	else if (chance(&dice, 50))
		change_number(&dice, part, at);
	else
		copy_words(&dice, part, at);
	return size;
}
