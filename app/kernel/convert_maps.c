/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns legacy and static maps into global ones that BTF describes in .maps. */
#include <stdlib.h>
#include <string.h>

#include <bpf/btf.h>
#include <linux/bpf.h>

#include <rte_common.h>

#include "convert.h"
#include "message.h"

/* The 32-bit words of a legacy definition. */
enum word {
	TYPE,
	KEY_SIZE,
	VALUE_SIZE,
	MAX_ENTRIES,
	FLAGS,
	ID_OR_INNER_INDEX,
	INNER_POINTER, /* goebpf */
	INNER_ID,      /* iproute2 */
	INNER_KEY,
	WORD_COUNT,
};

static const char *const attributes[] = {
	[TYPE] = "type",
	[KEY_SIZE] = "key_size",
	[VALUE_SIZE] = "value_size",
	[MAX_ENTRIES] = "max_entries",
	[FLAGS] = "map_flags",
};

enum {
	POINTER_BITS = 64,
	DECLARATION_SIZE = (FLAGS + 1) * sizeof(uint64_t),
};

struct map {
	Elf64_Sym *symbol;
	bool is_legacy;
	size_t size;
	uint32_t words[WORD_COUNT];
	const struct map *pointee;
};

struct converter {
	struct elf_copy *copy;
	struct map *maps; /* In the order of the file. */
	size_t count;
	struct btf *btf;
	int byte_type;
};

static int
compare_places(const void *left, const void *right)
{
	const Elf64_Sym *a = ((const struct map *)left)->symbol;
	const Elf64_Sym *b = ((const struct map *)right)->symbol;

	if (a->st_shndx != b->st_shndx)
		return a->st_shndx < b->st_shndx ? -1 : 1;
	return (a->st_value > b->st_value) - (a->st_value < b->st_value);
}

static struct map *
map_at(const struct converter *converter, size_t section, uint64_t offset)
{
	Elf64_Sym place = {.st_shndx = section, .st_value = offset};

	return bsearch(&(struct map){.symbol = &place}, converter->maps, converter->count,
	               sizeof(struct map), compare_places);
}

static bool
is_legacy_section(const char *name)
{
	return strcmp(name, "maps") == 0 || strncmp(name, "maps/", strlen("maps/")) == 0;
}

/* Returns whether libbpf would refuse any of them. */
static bool
find_maps(struct converter *converter)
{
	const struct elf_copy *copy = converter->copy;
	bool refused = false;

	for (size_t i = 0; i < copy->symbol_count; i++) {
		Elf64_Sym *symbol = &copy->symbols[i];
		const char *section = elf_copy_section_name(copy, symbol->st_shndx);
		bool is_legacy = is_legacy_section(section);

		if (ELF64_ST_TYPE(symbol->st_info) == STT_SECTION ||
		    elf_copy_section_of(copy, symbol) == NULL ||
		    (!is_legacy && strcmp(section, ".maps") != 0))
			continue;
		converter->maps[converter->count++] =
			(struct map){.symbol = symbol, .is_legacy = is_legacy};
		refused |= is_legacy || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
	}
	qsort(converter->maps, converter->count, sizeof(struct map), compare_places);
	return refused;
}

static void
read_words(const struct converter *converter, struct map *map)
{
	const Elf64_Sym *symbol = map->symbol;
	const Elf_Data *data = converter->copy->sections[symbol->st_shndx].data;
	const Elf64_Sym *next = map + 1 < converter->maps + converter->count ? map[1].symbol : NULL;
	size_t end =
		next != NULL && next->st_shndx == symbol->st_shndx ? next->st_value : data->d_size;
	uint32_t *words = map->words;

	map->size = symbol->st_size != 0 ? symbol->st_size : end - symbol->st_value;
	memcpy(words, (char *)data->d_buf + symbol->st_value,
	       RTE_MIN(map->size, sizeof(map->words)));
	/* A template has no map on our side from which these could be taken later. */
	if (words[TYPE] == BPF_MAP_TYPE_LPM_TRIE)
		words[FLAGS] |= BPF_F_NO_PREALLOC;
	if (words[KEY_SIZE] == 0 &&
	    (words[TYPE] == BPF_MAP_TYPE_ARRAY || words[TYPE] == BPF_MAP_TYPE_PERCPU_ARRAY))
		words[KEY_SIZE] = sizeof(uint32_t);
}

/* A static map is named as its section plus an offset, but libbpf reads only the symbol. */
static void
follow_relocation(const struct converter *converter, size_t section, Elf64_Rel *relocation)
{
	const struct elf_copy *copy = converter->copy;
	const struct elf_section *target = &copy->sections[section];
	bool in_code = (target->header->sh_flags & SHF_EXECINSTR) != 0;
	uint32_t addend;

	if (ELF64_R_SYM(relocation->r_info) >= copy->symbol_count || target->data->d_buf == NULL ||
	    target->data->d_size < sizeof(uint64_t) ||
	    relocation->r_offset > target->data->d_size - sizeof(uint64_t))
		return;

	const Elf64_Sym *symbol = &copy->symbols[ELF64_R_SYM(relocation->r_info)];
	char *place = (char *)target->data->d_buf + relocation->r_offset +
	              (in_code ? offsetof(struct bpf_insn, imm) : 0);

	memcpy(&addend, place, sizeof(addend));

	const struct map *map = map_at(converter, symbol->st_shndx, symbol->st_value + addend);
	struct map *outer =
		map_at(converter, section, relocation->r_offset - INNER_POINTER * sizeof(uint32_t));

	if (map == NULL)
		return;
	if (outer != NULL)
		outer->pointee = map;
	memset(place, 0, sizeof(addend));
	relocation->r_info =
		ELF64_R_INFO(map->symbol - copy->symbols, ELF64_R_TYPE(relocation->r_info));
}

static void
follow_relocations(const struct converter *converter)
{
	const struct elf_copy *copy = converter->copy;

	for (size_t i = 1; i < copy->section_count; i++) {
		size_t count;
		Elf64_Rel *relocations = elf_copy_relocations(copy, i, &count);

		for (size_t j = 0; j < count; j++)
			follow_relocation(converter, copy->sections[i].header->sh_info,
			                  &relocations[j]);
	}
}

static bool
holds_maps(const struct map *map)
{
	return map->words[TYPE] == BPF_MAP_TYPE_ARRAY_OF_MAPS ||
	       map->words[TYPE] == BPF_MAP_TYPE_HASH_OF_MAPS;
}

static const struct map *
find_template(const struct converter *converter, const struct map *outer)
{
	size_t words = outer->size / sizeof(uint32_t);
	bool by_index = words == ID_OR_INNER_INDEX + 1 || words == ID_OR_INNER_INDEX + 2;
	bool by_id = words == WORD_COUNT && outer->words[INNER_ID] != 0;
	uint32_t index = 0;

	for (size_t i = 0; i < converter->count; i++) {
		const struct map *map = &converter->maps[i];

		if (!map->is_legacy)
			continue;
		if ((by_index && index++ == outer->words[ID_OR_INNER_INDEX]) ||
		    (by_id && map->words[ID_OR_INNER_INDEX] == outer->words[INNER_ID]))
			return map;
	}
	return outer->pointee;
}

/* libbpf fails to add a type only for want of memory. */
static int
added(int result)
{
	if (result < 0)
		out_of_memory();
	return result;
}

static int
add_array(const struct converter *converter, int element, uint32_t length)
{
	return added(btf__add_array(converter->btf, converter->byte_type, element, length));
}

/* The structure that __uint() makes, with __array(values, ...) unless `values` is 0. */
static int
add_declaration(const struct converter *converter, const struct map *map, int values)
{
	struct btf *btf = converter->btf;
	int numbers[FLAGS + 1];

	for (int i = 0; i <= FLAGS; i++)
		numbers[i] = added(btf__add_ptr(
			btf, add_array(converter, converter->byte_type, map->words[i])));

	int declaration = added(btf__add_struct(btf, NULL, DECLARATION_SIZE));

	for (int i = 0; i <= FLAGS; i++)
		added(btf__add_field(btf, attributes[i], numbers[i], i * POINTER_BITS, 0));
	if (values != 0)
		added(btf__add_field(btf, "values", values, (FLAGS + 1) * POINTER_BITS, 0));
	return declaration;
}

static int
add_variable(const struct converter *converter, const struct map *map)
{
	const struct map *template = holds_maps(map) ? find_template(converter, map) : NULL;
	int values = 0;

	if (template != NULL && !holds_maps(template)) {
		int inner = add_declaration(converter, template, 0);

		values = add_array(converter, added(btf__add_ptr(converter->btf, inner)), 0);
	}

	int declaration = add_declaration(converter, map, values);

	return btf__add_var(converter->btf, elf_copy_symbol_name(converter->copy, map->symbol),
	                    BTF_VAR_GLOBAL_ALLOCATED, declaration);
}

/* A type cannot be removed, since ids are positions. A union has records of the same size. */
static void
disable_datasec(const struct converter *converter, struct btf_type *type)
{
	uint32_t count = btf_vlen(type);

	*type = (struct btf_type){.info = BTF_KIND_UNION << 24 | count, .size = 1};
	for (uint32_t i = 0; i < count; i++)
		btf_members(type)[i] = (struct btf_member){.type = converter->byte_type};
}

/* Returns the variables of .maps, with room for those of the legacy maps. */
static struct btf_var_secinfo *
take_datasecs(const struct converter *converter, size_t *count)
{
	struct btf *btf = converter->btf;
	struct btf_var_secinfo *places = must(calloc(converter->count, sizeof(*places)));

	*count = 0;
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off) ?: "";
		bool is_typed = strcmp(name, ".maps") == 0;

		if (!btf_is_datasec(type) || (!is_typed && !is_legacy_section(name)))
			continue;
		places = must(reallocarray(places, *count + btf_vlen(type) + converter->count,
		                           sizeof(*places)));
		for (uint32_t i = 0; is_typed && i < btf_vlen(type); i++)
			places[(*count)++] = btf_var_secinfos(type)[i];
		disable_datasec(converter, type);
	}
	return places;
}

/* libbpf takes the section's size and the variables' offsets from the symbols. */
static bool
describe_maps(const struct converter *converter)
{
	struct btf *btf = converter->btf;
	size_t count;
	struct btf_var_secinfo *places = take_datasecs(converter, &count);
	bool done = true;

	for (size_t i = 0; i < converter->count; i++) {
		if (converter->maps[i].is_legacy)
			places[count++] = (struct btf_var_secinfo){
				.type = add_variable(converter, &converter->maps[i]),
				.size = DECLARATION_SIZE,
			};
	}
	added(btf__add_datasec(btf, ".maps", 0));
	for (size_t i = 0; done && i < count; i++) {
		const struct btf_type *variable = btf__type_by_id(btf, places[i].type);

		done = variable != NULL && btf_is_var(variable);
		if (done) {
			btf_var(variable)->linkage = BTF_VAR_GLOBAL_ALLOCATED;
			added(btf__add_datasec_var_info(btf, (int)places[i].type, 0,
			                                places[i].size));
		}
	}
	free(places);
	return done;
}

static void
move_symbols(const struct converter *converter)
{
	struct elf_copy *copy = converter->copy;
	size_t section = elf_copy_need(copy, ".maps");
	size_t offset = elf_copy_append(copy, section, NULL, converter->count * DECLARATION_SIZE);
	size_t legacy;

	for (size_t i = 0; i < converter->count; i++, offset += DECLARATION_SIZE) {
		Elf64_Sym *symbol = converter->maps[i].symbol;

		symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
		symbol->st_other = STV_DEFAULT;
		if (converter->maps[i].is_legacy) {
			symbol->st_shndx = section;
			symbol->st_value = offset;
			symbol->st_size = DECLARATION_SIZE;
		}
	}
	/* libbpf refuses the very name. */
	while ((legacy = elf_copy_find(copy, "maps")) != 0)
		elf_copy_rename(copy, legacy, "maps/converted");
}

static bool
convert(struct converter *converter)
{
	struct elf_copy *copy = converter->copy;

	/* Damaged types are for libbpf to refuse. */
	if (copy->btf == NULL && copy->sections[elf_copy_find(copy, ".BTF")].data->d_size != 0)
		return false;
	converter->btf = copy->btf = copy->btf ?: must(btf__new_empty());
	converter->byte_type = added(btf__add_int(converter->btf, "unsigned char", 1, 0));
	for (size_t i = 0; i < converter->count; i++)
		read_words(converter, &converter->maps[i]);
	follow_relocations(converter);
	if (!describe_maps(converter))
		return false;
	move_symbols(converter);
	return true;
}

bool
convert_maps(struct elf_copy *copy)
{
	struct converter converter = {
		.copy = copy,
		.maps = must(calloc(copy->symbol_count + 1, sizeof(struct map))),
	};
	bool converted = find_maps(&converter) && convert(&converter);

	free(converter.maps);
	return converted;
}
