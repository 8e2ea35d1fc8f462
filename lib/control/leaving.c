/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects that clients have taken off their ports. */
#include <stdlib.h>

#include "common/clock.h"
#include "control/state.h"

enum {
	LAST_BATCHES = 256 /* of events: more than the buffer of bpf_printk() holds */
};

int
xdpb_leaving_add(struct xdpb_control *control, struct xdpb_object *object)
{
	for (uint32_t i = 0; i < control->leaving.count; i++)
		if (control->leaving.items[i].object == object)
			return 0;
	if (!XDPB_PUSH(&control->leaving, (struct xdpb_leaving_object){.object = object}))
		return -ENOMEM;
	xdpb_object_hold(object);
	return 0;
}

static void
reduce_budget(struct xdpb_leaving_object *leaving, bool wanted)
{
	if (leaving->is_reduced != wanted)
		xdpb_budget_reduce(&leaving->object->origin->budget, wanted);
	leaving->is_reduced = wanted;
}

bool
xdpb_leaving_sweep(struct xdpb_control *control)
{
	for (uint32_t i = control->leaving.count; i-- > 0;) {
		struct xdpb_leaving_object *leaving = &control->leaving.items[i];
		const int err = xdpb_datapath_release_object(control->datapath, leaving->object);

		leaving->since_ns = leaving->since_ns ?: xdpb_clock_ns();
		reduce_budget(leaving, err == -EAGAIN && xdpb_wait_is_overdue(leaving->since_ns));
		if (err == -EAGAIN)
			continue;
		/* A shared map may never run dry, but then its other object goes on with it. */
		for (int batch = 0; err == 0 && batch < LAST_BATCHES &&
		                    xdpb_events_forward(control, leaving->object);)
			batch++;
		xdpb_object_close(leaving->object);
		*leaving = control->leaving.items[--control->leaving.count];
	}
	return control->leaving.count != 0;
}

void
xdpb_leaving_close(struct xdpb_control *control)
{
	for (uint32_t i = 0; i < control->leaving.count; i++) {
		reduce_budget(&control->leaving.items[i], false);
		xdpb_object_close(control->leaving.items[i].object);
	}
	free(control->leaving.items);
}
