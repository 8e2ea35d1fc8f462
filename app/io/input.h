/* SPDX-License-Identifier: BSD-3-Clause */
/* A capture as a command's input: the reader of drivers/capture.h, with messages and progress. */
#ifndef XDPBURST_APP_INPUT_H
#define XDPBURST_APP_INPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "capture.h"
#include "message.h"

struct input {
	const char *name; /* For messages. */
	struct capture_reader *reader;
	uint64_t packets;
	enum status status; /* Not STATUS_OK once reading has failed. */
};

/* "-" is standard input. Call input_close() even on failure. */
enum status input_open(struct input *input, const char *path);

/*
 * Reads a packet, valid until the next call. At the end it prints the notices and warnings about
 * the capture and returns false. After an error it prints that, sets `status` and returns false.
 */
bool input_next(struct input *input, struct capture_packet *packet);

void input_close(struct input *input);

/* A whole capture in memory. */
struct packet_list {
	struct capture_packet *packets;
	size_t count;
	uint8_t *bytes; /* Holds the packets' data, one after another. */
};

/* Call packet_list_free() even on failure. */
enum status packet_list_read(struct packet_list *list, const char *path);
void packet_list_free(struct packet_list *list);

#endif
