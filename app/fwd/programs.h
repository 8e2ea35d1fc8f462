/* SPDX-License-Identifier: BSD-3-Clause */
/* The forwarder's objects and programs. A step that fails has printed why. */
#ifndef XDPBURST_APP_FWD_PROGRAMS_H
#define XDPBURST_APP_FWD_PROGRAMS_H

#include "port.h"
#include "subject.h"

/* An object from the command line. */
struct hosted_object {
	struct subject subject;
	struct shared_options options;
	struct xdpb_object *earlier[MAX_PORTS + 1]; /* For `options`. */
};

/* Keeps other forwarders off the file of --state. */
enum status programs_lock_state(struct forwarder *forwarder);

/* Opens the objects, fills their maps, and loads each port's program. */
enum status programs_load(struct forwarder *forwarder);

enum status programs_attach(struct forwarder *forwarder);

/* A client may have replaced the program that the port started with. NULL if it has none. */
struct xdpb_program *programs_running_on(const struct forwarder *forwarder,
                                         const struct port *port);

/* Walks the objects whose programs are running. Start with `*position` at 0. */
struct xdpb_object *programs_next_object(struct forwarder *forwarder, unsigned int *position);

/* For --dump-maps: the maps of OBJ, or of what has replaced it. */
enum status programs_write_dump(const struct forwarder *forwarder);

/* Takes a forwarder at any stage. */
void programs_close(struct forwarder *forwarder);

#endif
