/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Map contents and global variables as text, typed through the object's BTF.
 */
#ifndef XDPBURST_MAPFILE_H
#define XDPBURST_MAPFILE_H

#include <stdio.h>

#include "map.h"

struct xdpb_mapfile;

/** Reads a map file. Errors: those of open(2); EINVAL, not a map file; E2BIG, past a limit. */
XDPB_API struct xdpb_mapfile *xdpb_mapfile_open(const char *path);

/** Takes NULL. */
XDPB_API void xdpb_mapfile_close(struct xdpb_mapfile *file);

/**
 * How many CPU ids an object needs so that every CPU which the file names, in per-CPU values or
 * as the key of a cpumap entry, exists. 0 if it names none.
 */
XDPB_API uint32_t xdpb_mapfile_cpus(const struct xdpb_mapfile *file,
                                    const struct xdpb_object *object);

/**
 * Checks the whole file against the object, then stores its entries.
 *
 * Errors: EINVAL, the file does not fit; ENOMEM; those of xdpb_program_load(), for a program that
 * the file puts within reach of a loaded one.
 */
XDPB_API int xdpb_mapfile_apply(const struct xdpb_mapfile *file, struct xdpb_object *object);

/**
 * The same, but stores nothing in the maps that `saved` lists, even as empty. Use it before
 * applying a saved state, so that entries which were deleted since the first start stay deleted.
 * `saved` may be NULL.
 */
XDPB_API int xdpb_mapfile_apply_except(const struct xdpb_mapfile *file, struct xdpb_object *object,
                                       const struct xdpb_mapfile *saved);

struct xdpb_dump_opts {
	size_t size;
	/** The names of the maps to write, ending in NULL. Default: every map. */
	const char *const *only;
};

/** Writes a map file. Errors: ENOENT, an unknown name, before any output; those of write(2). */
XDPB_API int xdpb_object_dump_maps(struct xdpb_object *object, FILE *out,
                                   const struct xdpb_dump_opts *opts);

/**
 * Sets a global variable. `value` is written as in a map file; the quotes around text are optional.
 *
 * Errors: ENOENT; EINVAL, a value that does not fit; EPERM, a constant after the first load.
 */
XDPB_API int xdpb_object_set_global(struct xdpb_object *object, const char *name,
                                    const char *value);

#endif
