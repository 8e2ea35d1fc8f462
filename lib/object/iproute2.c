/* SPDX-License-Identifier: BSD-3-Clause */
/* iproute2's tail calls: the program in a section named ID/KEY fills that slot of the map with that
 * id. */
#include <ctype.h>
#include <stdlib.h>

#include "object/loader.h"

/* Decimal, octal or hexadecimal, as in C. Moves `text` past it. */
static bool
take_number(const char **text, uint32_t *number)
{
	char *end;
	unsigned long long value = strtoull(*text, &end, 0);
	bool valid = isdigit((unsigned char)**text) && value <= UINT32_MAX;

	*text = end;
	*number = (uint32_t)value;
	return valid;
}

uint32_t
xdpb_iproute2_slot_of(const struct xdpb_loader *loader, const char *section, uint32_t *key)
{
	uint32_t id;

	if (!take_number(&section, &id) || *section++ != '/' || !take_number(&section, key))
		return XDPB_NO_INDEX;

	uint32_t index = XDPB_COUNT_BELOW(&loader->map_ids, id);

	if (index == loader->map_ids.count || loader->map_ids.items[index].id != id)
		return XDPB_NO_INDEX;
	return loader->map_ids.items[index].map;
}

int
xdpb_load_iproute2_slots(struct xdpb_loader *loader)
{
	uint32_t most = loader->map_ids.count != 0 ? loader->programs.count : 0;
	struct xdpb_filled_slot *filled =
		XDPB_ARENA_NEW(&loader->arena, struct xdpb_filled_slot, most);
	uint32_t count = 0;

	if (filled == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < most; i++) {
		const struct xdpb_image_program *program = &loader->programs.items[i];
		uint32_t key = 0;
		uint32_t map = xdpb_iproute2_slot_of(loader, program->section, &key);
		bool starts_section = i == 0 || program[-1].section != program->section;

		if (map != XDPB_NO_INDEX && program->is_xdp && starts_section)
			filled[count++] = (struct xdpb_filled_slot){map, map, {key, i}};
	}
	return xdpb_loader_set_slots(loader, filled, count);
}
