/* SPDX-License-Identifier: BSD-3-Clause */
/* The graph of function instances, which grows as the analysis reaches calls. */
#ifndef XDPB_ANALYSIS_GRAPH_H
#define XDPB_ANALYSIS_GRAPH_H

#include "analysis/step.h"

struct xdpb_graph {
	struct xdpb_step step;
	struct xdpb_state *spare_state;
	struct xdpb_routine *routines; /* by function */
	struct xdpb_routine builtins[XDPB_INTRINSIC_ITER_NUM_DESTROY + 1];
	XDPB_VECTOR(struct xdpb_node *) created;
	XDPB_VECTOR(struct xdpb_node *) queue; /* a heap, earliest first */
	uint64_t expanded_length;
	uint64_t steps;      /* instructions visited, and cells carried along edges */
	uint64_t kept_bytes; /* in the states of nodes */
	uint64_t bytes_known_to_fit;
	uint32_t instance_count;
};

/* Failures of these set graph->step.err. */

/* `caller` is NULL for the program and for a shared function. The frame is not yet set. */
struct xdpb_instance *xdpb_graph_instantiate(struct xdpb_graph *graph, struct xdpb_routine *routine,
                                             struct xdpb_node *caller);

/* Lets `state` flow into a block, and queues the block if that is news to it. */
struct xdpb_node *xdpb_graph_flow(struct xdpb_graph *graph, struct xdpb_instance *instance,
                                  uint32_t block, const struct xdpb_state *state, bool loops);

/* Takes the earliest queued node, with its state in graph->step.state. NULL when none is left. */
struct xdpb_node *xdpb_graph_take(struct xdpb_graph *graph);

/* Runs a node's instructions, and lets the results flow on. */
void xdpb_graph_visit(struct xdpb_graph *graph, struct xdpb_node *node);

/* Makes entry points of what these arguments of bpf_timer_set_callback() may be. */
void xdpb_graph_add_callbacks(struct xdpb_graph *graph, const struct xdpb_value *timer,
                              const struct xdpb_value *callback);

/* Fills analysis->nodes with the nodes that can still be reached, in order. */
int xdpb_graph_list_reachable(struct xdpb_graph *graph);

/* Frees what the graph holds outside the arena. */
void xdpb_graph_release(struct xdpb_graph *graph);

/* Refuses the program if its reachable nodes lack features or are wrong. */
int xdpb_accept_or_refuse(const struct xdpb_analysis *analysis);

#endif
