/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open object: its image, its maps and its programs.
 *
 * One control thread at a time changes these structures. Workers read only a program's `target`,
 * and the members that are fixed when the object is opened.
 */
#ifndef XDPB_RUNTIME_RUNTIME_H
#define XDPB_RUNTIME_RUNTIME_H

#include <xdpburst/map.h>
#include <xdpburst/object.h>

#include "common/arena.h"
#include "engine/engine.h"
#include "object/image.h"

struct xdpb_program {
	/* `exec` is NULL until the program is loaded. The address never changes. */
	struct xdpb_target target;
	struct xdpb_object *object;
	const struct xdpb_image_program *def; /* its name, attach kind and frags flag */
	struct xdpb_code *code;               /* this and `compiled` are NULL until it is loaded */
	struct xdpb_compiled *compiled;
	uint64_t load_nanoseconds;
};

struct xdpb_object {
	const char *name; /* of the file, for messages */
	const struct xdpb_image *image;
	const struct xdpb_engine *engine;
	uint32_t cpus;
	uint32_t loop_budget;
	/* Those of the image, in its order, then the inner maps that were created later. */
	XDPB_VECTOR(struct xdpb_map *) maps;
	struct xdpb_map *log;          /* takes the text of bpf_printk() */
	struct xdpb_program *programs; /* as many as the image has, in its order */
};

#endif
