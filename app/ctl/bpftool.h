/* SPDX-License-Identifier: BSD-3-Clause */
/* The map commands as bpftool spells them: `map update name MAP key hex 0a 00 value 1 0 noexist`.
 */
#ifndef XDPBURST_APP_CTL_BPFTOOL_H
#define XDPBURST_APP_CTL_BPFTOOL_H

#include "message.h"

/* Zero it first. */
struct translation {
	int argc;
	char **argv;
	char *key;
	char *value;
};

/* Gives the command line in ctl's own words; any other passes through. Release it either way. */
enum status bpftool_translate(struct translation *line, int argc, char **argv);

void bpftool_release(struct translation *line);

#endif
