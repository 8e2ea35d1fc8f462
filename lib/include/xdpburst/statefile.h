/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Keeping maps, and the values given to globals, across restarts.
 *
 *     state = xdpb_statefile_open(path, NULL);
 *     xdpb_statefile_add_port(state, name, ifindex);      for each port
 *     xdpb_statefile_restore(state, object, &opts);       for each object, before it is loaded
 *     control = xdpb_control_create(datapath, &opts); with `state` among the options
 *
 * From the first xdpb_control_serve() on, what clients change goes to a journal, and
 * xdpb_control_save() writes everything. No file but the lock is written before that, so a start
 * that fails leaves the state as it was. Calls on a state must not overlap each other or those on
 * its control.
 */
#ifndef XDPBURST_STATE_H
#define XDPBURST_STATE_H

#include <stdbool.h>

#include "mapfile.h"

struct xdpb_statefile;

struct xdpb_statefile_opts {
	size_t size;
	/**
	 * Gets one line for each thing that could not be restored, and for trouble with the disk.
	 * Default: a warning in DPDK's log, of the type "lib.xdpburst".
	 */
	void (*on_warning)(const char *text, void *arg);
	void *arg;
};

/**
 * Locks the state at `path`, which need not exist yet. Other files get that name with a suffix.
 * If the state has a secret for SYN cookies, that becomes the process's.
 *
 * Errors: EBUSY, it is open elsewhere; EINVAL, it is not a regular file; those of open(2); ENOMEM.
 */
XDPB_API struct xdpb_statefile *xdpb_statefile_open(const char *path,
                                                    const struct xdpb_statefile_opts *opts);

/** Call it after the control is destroyed. Takes NULL. */
XDPB_API void xdpb_statefile_close(struct xdpb_statefile *state);

/**
 * Declares a port, by the name that the control will know it by. Saved devmap entries and the
 * objects' files go by that name. Declare all ports before the first xdpb_statefile_restore().
 *
 * Errors: ENOMEM.
 */
XDPB_API int xdpb_statefile_add_port(struct xdpb_statefile *state, const char *name,
                                     uint32_t ifindex);

struct xdpb_restore_opts {
	size_t size;
	/** The declared ports that will run the object, ending in NULL. Default: all of them. */
	const char *const *ports;
	/** The map file to start with. What has changed in it since the last start is applied. */
	const struct xdpb_mapfile *maps;
	/**
	 * "GLOBAL=VALUE", ending in NULL. They apply last, except where the last start had the same
	 * and a client has set another value since.
	 */
	const char *const *globals;
	/** The name of the program that will run, to warn if a client had chosen another. */
	const char *program;
	/** Whether a cpumap entry can name this CPU. Default: any of the object's. */
	bool (*has_cpu)(uint32_t cpu, void *arg);
	void *arg;
	/** Maps that start as they would without a state, ending in NULL. Default: none. */
	const char *const *reset;
};

/**
 * How many CPU ids the object of `opts->ports` had when it was saved, or 0. With as many, every
 * per-CPU value keeps its place. With fewer, those of the missing CPUs are added to the others.
 */
XDPB_API uint32_t xdpb_statefile_cpus(struct xdpb_statefile *state,
                                      const struct xdpb_restore_opts *opts);

/**
 * Fills a newly opened object from the saved state, if there is one, and from the options. It may
 * move the monotonic clocks of all the process's programs ahead, past the times that were saved.
 *
 * What the files hold never makes it fail. Whatever cannot be used is named in a warning, and stays
 * on disk.
 *
 * Errors: those of xdpb_mapfile_apply() and xdpb_object_set_global(), for the options; ENODEV, an
 * undeclared port; EEXIST, a port has an object already; those of open(2); ENOMEM.
 */
XDPB_API int xdpb_statefile_restore(struct xdpb_statefile *state, struct xdpb_object *object,
                                    const struct xdpb_restore_opts *opts);

#endif
