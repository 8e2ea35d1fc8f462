/* SPDX-License-Identifier: BSD-3-Clause */
#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <xdpburst_internal.h>

#include "progress.h"

#define PACKETS_PER_PROGRESS 256
/* Beside its frame: its place in the list, and what compare and bench keep for it. */
#define HELD_BYTES_PER_PACKET 128

static enum status
fail_reading(const struct input *input)
{
	return FAIL(STATUS_USAGE, "%s: %s", input->name, capture_reader_error(input->reader));
}

enum status
input_open(struct input *input, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;

	*input = (struct input){.name = is_stdin ? "standard input" : path};
	if (is_stdin && isatty(STDIN_FILENO))
		return FAIL(STATUS_USAGE, "standard input is a terminal, not a capture");

	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return FAIL(STATUS_USAGE, "%s: %s", input->name, strerror(errno));
	input->reader = must(capture_reader_create(fd));
	return capture_reader_start(input->reader) < 0 ? fail_reading(input) : STATUS_OK;
}

static void
note_conversion(const struct input *input, uint64_t count, const char *link)
{
	if (count > 0)
		message_notice("%s: gave an Ethernet header to %" PRIu64 " %s packet%s",
		               input->name, count, link, plural(count));
}

static void
print_notes(const struct input *input)
{
	const struct capture_notes *notes = capture_reader_notes(input->reader);

	note_conversion(input, notes->cooked, "Linux cooked");
	note_conversion(input, notes->raw_ip, "raw IP");
	if (notes->snapped > 0)
		message_warning("%s: a short snap length truncated %" PRIu64 " packet%s; "
		                "the program saw only the captured bytes",
		                input->name, notes->snapped, plural(notes->snapped));
	if (notes->cut_off)
		message_warning("%s: the file is cut off after %" PRIu64 " whole packet%s; "
		                "the truncated record was left out",
		                input->name, input->packets, plural(input->packets));
}

bool
input_next(struct input *input, struct capture_packet *packet)
{
	int result = capture_reader_next(input->reader, packet);

	if (result < 0)
		input->status = fail_reading(input);
	else if (result == 0)
		print_notes(input);
	else if (++input->packets % PACKETS_PER_PROGRESS == 0 && progress_due())
		progress_update("read", input->packets, capture_reader_fraction(input->reader));
	return result > 0;
}

void
input_close(struct input *input)
{
	capture_reader_destroy(input->reader);
	input->reader = NULL;
}

/* Makes room for `needed` items in steps that stay well within the limit on memory. */
static void *
grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (items != NULL && needed <= *capacity)
		return items;
	*capacity = needed + (needed / 4) + 1;
	return must(reallocarray(items, *capacity, item_size));
}

enum status
packet_list_read(struct packet_list *list, const char *path)
{
	struct capture_packet packet;
	struct input input;
	size_t packet_capacity = 0;
	size_t byte_capacity = 0;
	size_t used = 0;
	size_t limit = xdpb_memory_limit() / 2;
	enum status status = input_open(&input, path);

	*list = (struct packet_list){0};
	while (status == STATUS_OK && input_next(&input, &packet)) {
		if (used + (list->count * HELD_BYTES_PER_PACKET) > limit) {
			status = FAIL(
				STATUS_MACHINE,
				"%s: it is past the limit of %zu MiB, half of the memory that this process may use",
				input.name, limit >> 20);
			break;
		}
		list->packets =
			grow(list->packets, &packet_capacity, list->count + 1, sizeof(packet));
		list->packets[list->count++] = packet;
		list->bytes = grow(list->bytes, &byte_capacity, used + packet.length, 1);
		memcpy(list->bytes + used, packet.data, packet.length);
		used += packet.length;
	}
	input_close(&input);

	/* Only now have the bytes stopped moving. */
	used = 0;
	for (size_t i = 0; i < list->count; i++) {
		list->packets[i].data = list->bytes + used;
		used += list->packets[i].length;
	}
	return status != STATUS_OK ? status : input.status;
}

void
packet_list_free(struct packet_list *list)
{
	free(list->packets);
	free(list->bytes);
	*list = (struct packet_list){0};
}
