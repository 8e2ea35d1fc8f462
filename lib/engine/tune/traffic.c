/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/traffic.h"

#include <stdlib.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/tune/lookups.h"
#include "engine/tune/profile.h"
#include "engine/tune/thread.h"

enum {
	MAX_GAINS = 3,            /* that lengthen the wait for the next, to about a minute */
	MAX_CHANGING_WINDOWS = 2, /* the one in which the traffic shifts, and the next */
};

static int
make_counting_code(struct xdpb_traffic *traffic)
{
	struct xdpb_ir *ir = &traffic->linked.ir;
	const size_t size = xdpb_profile_size(ir);
	struct xdpb_ir counting = {0};

	traffic->counts = XDPB_ARENA_NEW(&ir->arena, uint64_t, 2 * size);
	traffic->last = XDPB_ARENA_NEW(&ir->arena, float, 3 * size);
	if (traffic->counts == NULL || traffic->last == NULL)
		return -ENOMEM;
	traffic->counts_before = traffic->counts + size;
	traffic->recent = traffic->last + size;
	traffic->tuned_for = traffic->recent + size;

	/* It runs seldom, so it is made by the engine that is quick to compile. */
	int err = xdpb_profile_instrument(ir, traffic->counts, &traffic->usual_keys, &counting);
	if (err == 0) {
		traffic->counting = xdpb_engine_rte.generate(
			&counting,
			&(struct xdpb_generate_opts){.disabled = XDPB_DISABLE_LOOKAHEAD});
		err = traffic->counting != NULL ? 0 : -errno;
	}
	xdpb_ir_release(&counting);
	return err;
}

struct xdpb_traffic *
xdpb_traffic_create(const struct xdpb_ir *ir, bool takes_recent,
                    const struct xdpb_rcu_reader *reader)
{
	struct xdpb_traffic *traffic = xdpb_alloc_lines(sizeof(*traffic));

	if (traffic == NULL)
		return NULL;
	traffic->linked.tables.takes_recent = takes_recent;
	xdpb_section_enter(reader);

	int err = xdpb_link(ir, &traffic->linked);
	xdpb_section_leave(reader);
	if (err == 0)
		err = make_counting_code(traffic);
	if (err == 0)
		return traffic;
	xdpb_traffic_destroy(traffic);
	errno = -err;
	return NULL;
}

void
xdpb_traffic_destroy(struct xdpb_traffic *traffic)
{
	if (traffic == NULL)
		return;
	if (traffic->counting != NULL)
		xdpb_engine_rte.destroy(traffic->counting);
	xdpb_linked_release(&traffic->linked);
	free(traffic);
}

/* The earlier of the two windows in `recent` may have begun before a shift. */
static bool
is_changing(const struct xdpb_traffic *traffic)
{
	const struct xdpb_ir *ir = &traffic->linked.ir;

	return xdpb_lookups_fit(ir, traffic->recent, traffic->last) != XDPB_LOOKUPS_FIT ||
	       xdpb_profile_has_shifted(traffic->last, traffic->recent, xdpb_profile_size(ir)) ||
	       xdpb_profile_has_shifted(traffic->recent, traffic->last, xdpb_profile_size(ir));
}

void
xdpb_traffic_read(struct xdpb_traffic *traffic)
{
	const uint32_t size = xdpb_profile_size(&traffic->linked.ir);
	const int64_t packets = (int64_t)(__atomic_load_n(&traffic->counts[0], __ATOMIC_RELAXED) -
	                                  traffic->counts_before[0]);

	if (packets < XDPB_WINDOW_PACKETS)
		return;
	for (uint32_t i = 0; i < size; i++) {
		const uint64_t count = __atomic_load_n(&traffic->counts[i], __ATOMIC_RELAXED);
		/* Two workers that count at once can set a counter back. */
		const float share =
			count > traffic->counts_before[i]
				? (float)(count - traffic->counts_before[i]) / (float)packets
				: 0;

		traffic->recent[i] = traffic->windows != 0 ? (traffic->last[i] + share) / 2 : share;
		traffic->last[i] = share;
		traffic->counts_before[i] = count;
	}
	traffic->windows++;
	traffic->changing_windows = is_changing(traffic) ? traffic->changing_windows + 1 : 0;

	const enum xdpb_lookups_fit fit =
		RTE_MAX(xdpb_lookups_fit(&traffic->linked.ir, traffic->tuned_for, traffic->last),
	                xdpb_usual_keys_read(&traffic->usual_keys, (uint64_t)packets));
	const bool has_shifted = fit == XDPB_LOOKUPS_MISFIT ||
	                         xdpb_profile_has_shifted(traffic->tuned_for, traffic->last, size);

	traffic->shifted_windows = has_shifted ? traffic->shifted_windows + 1 : 0;
	traffic->gaining_windows =
		fit == XDPB_LOOKUPS_COULD_GAIN ? traffic->gaining_windows + 1 : 0;
}

bool
xdpb_traffic_has_settled(const struct xdpb_traffic *traffic)
{
	return traffic->changing_windows == 0 || traffic->changing_windows > MAX_CHANGING_WINDOWS;
}

/* The wait grows each time, or traffic that swings would be compiled for without end. */
bool
xdpb_traffic_could_gain(const struct xdpb_traffic *traffic)
{
	return traffic->gaining_windows >= 2U << 2 * RTE_MIN(traffic->gains, (uint32_t)MAX_GAINS);
}

const float *
xdpb_traffic_adopt(struct xdpb_traffic *traffic, float kept)
{
	if (traffic->tuned_for[0] == 0)
		kept = 0;
	else
		traffic->gains += xdpb_traffic_could_gain(traffic);
	for (uint32_t i = 0; i < xdpb_profile_size(&traffic->linked.ir); i++)
		traffic->tuned_for[i] =
			kept * traffic->tuned_for[i] + (1 - kept) * traffic->recent[i];
	xdpb_usual_keys_adopt(&traffic->usual_keys, kept != 0);
	traffic->shifted_windows = traffic->gaining_windows = 0;
	return traffic->tuned_for;
}
