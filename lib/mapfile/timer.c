/* SPDX-License-Identifier: BSD-3-Clause */
#include "mapfile/timer.h"

#include "common/error.h"
#include "mapfile/format.h"
#include "mapfile/scalar.h"
#include "runtime/choices.h"
#include "runtime/context.h"

enum {
	CLOCK,
	CALLBACK,
	CPU,
	EXPIRY,
	MEMBERS
};

void
xdpb_timer_format(FILE *out, const struct xdpb_timer_state *state)
{
	if (!state->is_initialised)
		return;
	fputs(",\"timer\":{\"clock\":", out);
	xdpb_write_number(out, state->clock);
	if (state->callback != NULL) {
		fputs(",\"callback\":", out);
		xdpb_write_name(out, state->callback);
	}
	if (state->is_armed) {
		fputs(",\"cpu\":", out);
		xdpb_write_number(out, state->cpu);
		fputs(",\"expiry\":", out);
		xdpb_write_number(out, state->expiry);
	}
	fputs("}", out);
}

static bool
parse(struct xdpb_json timer, struct xdpb_timer_state *state, char name[XDPB_NAME_SIZE])
{
	static const char *const names[MEMBERS] = {"clock", "callback", "cpu", "expiry"};
	struct xdpb_json fields[MEMBERS];
	struct xdpb_number expiry;

	if (xdpb_json_kind(timer) != XDPB_JSON_OBJECT ||
	    xdpb_json_split(timer, names, MEMBERS, fields) != 0 ||
	    !xdpb_number_read_u32(fields[CLOCK], &state->clock))
		return false;
	state->is_initialised = true;
	state->callback = xdpb_json_text(fields[CALLBACK], name, XDPB_NAME_SIZE) ? name : NULL;
	state->is_armed = fields[EXPIRY].start != NULL;
	if (!state->is_armed)
		return true;
	if (!xdpb_number_read(fields[EXPIRY], &expiry) || expiry.negative)
		return false;
	state->expiry = (uint64_t)RTE_MIN(expiry.magnitude, (xdpb_u128)XDPB_NEVER);
	return xdpb_number_read_u32(fields[CPU], &state->cpu);
}

int
xdpb_timer_store_entry(struct xdpb_map *map, const void *key, const void *value,
                       struct xdpb_json timer)
{
	struct xdpb_timer_state state = {0};
	char name[XDPB_NAME_SIZE];

	if (map->timers == NULL)
		return xdpb_fail(EINVAL, "its values have no timer now");
	if (!parse(timer, &state, name))
		return xdpb_fail(EINVAL, "a timer is not valid");

	int err = xdpb_map_store(map, key, value, BPF_ANY);

	if (err != 0)
		return err;
	err = xdpb_timer_write(map, key, &state);
	/* Without its timer, the entry might stay for ever. */
	if (err != 0 && map->def.type != BPF_MAP_TYPE_ARRAY)
		xdpb_map_remove(map, key);
	return err;
}
