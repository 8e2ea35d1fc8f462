/* SPDX-License-Identifier: BSD-3-Clause */
/* The directory of replay's --out: a pcap file for each place where frames end. */
#ifndef XDPBURST_APP_REPLAY_OUT_DIR_H
#define XDPBURST_APP_REPLAY_OUT_DIR_H

#include <xdpburst.h>

#include "capture.h"
#include "outputs.h"

enum place_kind {
	PLACE_PASS,
	PLACE_TX,
	PLACE_DROP,
	PLACE_DEVICE, /* This and the next have a file for each number that gets a frame. */
	PLACE_SOCKET,
};

struct place {
	enum place_kind kind;
	uint32_t number;
};

struct out_dir {
	const char *path;
	struct outputs *outputs;
	struct place_file *files;
	size_t file_count;
	enum capture_precision precision; /* For the files that have no frame yet. */
	enum status status;               /* Not STATUS_OK once a file could not be opened. */
};

struct place place_of_batch(const struct xdpb_batch *batch);

/* Creates the directory, and retires the numbered files of an earlier run. */
enum status out_dir_open(struct out_dir *dir, const char *path, struct outputs *outputs);

void out_dir_write(struct out_dir *dir, struct place place, const struct capture_packet *packet);

/* Completes the files that got no frame. */
void out_dir_finish(struct out_dir *dir);

/* Takes a zeroed one. */
void out_dir_close(struct out_dir *dir);

#endif
