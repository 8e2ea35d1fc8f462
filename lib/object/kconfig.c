/* SPDX-License-Identifier: BSD-3-Clause */
/* __kconfig externs. They describe this library's behaviour, never the running kernel. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "object/loader.h"

enum {
	MAX_KCONFIG_BYTES = 1 << 20,
	MAX_ALIGNMENT = 8,
};

static const struct setting {
	const char *name;
	uint64_t value;
} settings[] = {
	{"LINUX_KERNEL_VERSION", XDPB_LINUX_VERSION},
	{"LINUX_HAS_BPF_COOKIE", 1},
	{"LINUX_HAS_SYSCALL_WRAPPER", 1},
	{"CONFIG_HZ", 1000}, /* the rate of bpf_jiffies64() */
};

static const struct setting *
find_setting(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(settings); i++)
		if (strcmp(settings[i].name, name) == 0)
			return &settings[i];
	return NULL;
}

static bool
can_hold(const struct btf_type *type, uint64_t value)
{
	return (btf_is_int(type) || btf_is_any_enum(type)) && type->size <= sizeof(value) &&
	       (type->size == sizeof(value) || value >> (type->size * CHAR_BIT) == 0);
}

/* Gives an extern its place at the end of the map, whose size so far is `*size`. */
static int
place_extern(struct xdpb_loader *loader, struct btf_var_secinfo *place, uint32_t *size)
{
	const struct btf_type *variable = xdpb_type(&loader->types, place->type);
	const char *name = xdpb_type_name(&loader->types, variable);
	const struct xdpb_type_facts *facts = &loader->types.facts[place->type];
	const struct setting *setting = find_setting(name);
	uint32_t symbol = xdpb_names_find(&loader->elf.global_names, name);
	struct xdpb_image_global global;

	if (!btf_is_var(variable) || !facts->sized || facts->size == 0)
		return xdpb_fail(EINVAL, "kconfig extern '%s' has no size", name);
	if (setting != NULL &&
	    !can_hold(xdpb_type_bare(&loader->types, variable->type), setting->value))
		return xdpb_fail(EINVAL, "the type of kconfig extern '%s' cannot hold its value",
		                 name);
	place->size = facts->size;
	place->offset =
		RTE_ALIGN_CEIL(*size, RTE_MIN(facts->size & -facts->size, (uint32_t)MAX_ALIGNMENT));
	if ((uint64_t)place->offset + place->size > MAX_KCONFIG_BYTES)
		return xdpb_fail(E2BIG, "kconfig externs take more than %u bytes",
		                 MAX_KCONFIG_BYTES);
	*size = place->offset + place->size;
	if (symbol == 0)
		return 0;
	loader->symbols[symbol] = (struct xdpb_symbol_use){
		.is_kconfig = true,
		.has_value = setting != NULL || loader->elf.symbols[symbol].weak,
		.kconfig_offset = place->offset,
	};
	global = (struct xdpb_image_global){
		.name = name,
		.map = loader->kconfig_map,
		.offset = place->offset,
		.size = place->size,
		.btf_type = variable->type,
	};
	return !loader->symbols[symbol].has_value || XDPB_PUSH(&loader->globals, global) ? 0
	                                                                                 : -ENOMEM;
}

static const uint8_t *
fill_values(struct xdpb_loader *loader, const struct btf_type *datasec)
{
	uint8_t *bytes = xdpb_arena_alloc(&loader->arena, datasec->size, 1);

	for (uint32_t i = 0; bytes != NULL && i < btf_vlen(datasec); i++) {
		const struct btf_var_secinfo *place = &btf_var_secinfos(datasec)[i];
		const struct btf_type *variable = xdpb_type(&loader->types, place->type);
		const struct setting *setting =
			find_setting(xdpb_type_name(&loader->types, variable));

		if (setting != NULL)
			memcpy(bytes + place->offset, &setting->value, place->size);
	}
	return bytes;
}

int
xdpb_load_kconfig(struct xdpb_loader *loader)
{
	struct btf_type *datasec;
	const uint8_t *values;
	int err = 0;
	int id;

	if (loader->types.btf == NULL)
		return 0;
	id = btf__find_by_name_kind(loader->types.btf, ".kconfig", BTF_KIND_DATASEC);
	if (id <= 0)
		return 0;
	datasec = (struct btf_type *)xdpb_type(&loader->types, id);
	datasec->size = 0;
	loader->kconfig_map = loader->maps.count;
	for (uint32_t i = 0; err == 0 && i < btf_vlen(datasec); i++)
		err = place_extern(loader, &btf_var_secinfos(datasec)[i], &datasec->size);
	if (err != 0 || datasec->size == 0)
		return err;
	values = fill_values(loader, datasec);
	if (values == NULL)
		return -ENOMEM;
	err = xdpb_loader_add_section_map(loader, ".kconfig", values, datasec->size,
	                                  BPF_F_RDONLY_PROG | BPF_F_MMAPABLE);
	if (err == 0)
		loader->maps.items[loader->kconfig_map].def.btf_value_type = id;
	return err;
}
