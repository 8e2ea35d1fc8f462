/* SPDX-License-Identifier: BSD-3-Clause */
/* All that both sides of a comparison start from. Nothing in it has run a packet. */
#ifndef XDPBURST_APP_TRIAL_TRIAL_H
#define XDPBURST_APP_TRIAL_TRIAL_H

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "contents.h"
#include "frames.h"
#include "input.h"
#include "subject.h"

enum {
	/* The kernel's test run takes up to 17 fragments. */
	TEST_RUN_MAX_FRAME = FRAME_MAX_LINEAR + 17 * FRAME_FRAGMENT_SIZE,
	TEST_RUN_MAX_OUTPUT = FRAME_HEADROOM + TEST_RUN_MAX_FRAME,
};

struct trial_map {
	struct map_shape shape;
	struct contents initial;
};

/* OBJ, or a file of --with. */
struct trial_file {
	const char *path;
	void *bytes;
	size_t size;
};

struct trial {
	const struct subject *subject;
	struct xdpb_program *program;
	struct trial_file *files;
	uint32_t file_count;
	uint32_t cpus; /* The CPU ids that both sides have. */
	struct trial_map *maps;
	uint32_t map_count;
	/* By name, the descriptions of the program and of those that maps hold. */
	json_t *programs;
	struct packet_list capture; /* Empty unless the caller reads one. */
	bool is_recorded;           /* The kernel's results must then stand on their own. */
};

/* Call trial_close() even on failure. */
enum status trial_open(struct trial *trial, const struct subject *subject,
                       struct xdpb_program *program, uint32_t cpus);
void trial_close(struct trial *trial);

/* NULL if the map is not part of the trial. */
const struct trial_map *trial_find_map(const struct trial *trial, const char *name);
const struct trial_map *trial_map_by_id(const struct trial *trial, uint32_t id);

/* The name of a program that a map holds. */
const char *trial_program_name(const struct trial *trial, uint32_t id);

/* Whether a program calls a helper of this name, or one with this flag, such as "uses_clock". */
bool trial_calls(const struct trial *trial, const char *name_or_flag);

/* Whether a map of maps holds this one. */
bool trial_holds_map(const struct trial *trial, const struct map_shape *shape);

/* Whether that is so, or a program names it. */
bool trial_uses_map(const struct trial *trial, const struct map_shape *shape);

/* Whether a devmap or cpumap entry has a program. */
bool trial_has_second_programs(const struct trial *trial);

/* Neither side runs the other frames. */
static inline bool
trial_runs_frame(const struct capture_packet *packet)
{
	return !frame_is_runt(packet) && packet->length <= TEST_RUN_MAX_FRAME;
}

#endif
