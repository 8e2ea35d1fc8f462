/* SPDX-License-Identifier: BSD-3-Clause */
#include "out_dir.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A program that takes its ifindex from the packet could otherwise fill the directory. */
#define MAX_FILES 4096

struct place_file {
	struct place place;
	struct capture_writer writer;
	bool has_header;
};

static const char *const stems[] = {
	[PLACE_PASS] = "pass",   [PLACE_TX] = "tx",       [PLACE_DROP] = "drop",
	[PLACE_DEVICE] = "dev-", [PLACE_SOCKET] = "xsk-",
};

struct place
place_of_batch(const struct xdpb_batch *batch)
{
	if (batch->action != XDPB_REDIRECT)
		return (struct place){batch->action == XDPB_PASS ? PLACE_PASS : PLACE_TX, 0};
	if (batch->ifindex != 0)
		return (struct place){PLACE_DEVICE, batch->ifindex};
	return (struct place){PLACE_SOCKET, batch->xsk};
}

static char *
path_of(const struct out_dir *dir, struct place place)
{
	if (place.kind < PLACE_DEVICE)
		return format_string("%s/%s.pcap", dir->path, stems[place.kind]);
	return format_string("%s/%s%u.pcap", dir->path, stems[place.kind], place.number);
}

static struct place_file *
find_or_open(struct out_dir *dir, struct place place)
{
	for (size_t i = 0; i < dir->file_count; i++) {
		if (dir->files[i].place.kind == place.kind &&
		    dir->files[i].place.number == place.number)
			return &dir->files[i];
	}
	if (dir->status == STATUS_OK && dir->file_count == MAX_FILES)
		dir->status = FAIL(STATUS_USAGE, "%s: the frames need more than %d files",
		                   dir->path, MAX_FILES);
	if (dir->status != STATUS_OK)
		return NULL;

	char *path = path_of(dir, place);
	FILE *out = outputs_open(dir->outputs, path);
	free(path);
	if (out == NULL) {
		dir->status = STATUS_USAGE;
		return NULL;
	}
	dir->files = must(reallocarray(dir->files, dir->file_count + 1, sizeof(*dir->files)));
	dir->files[dir->file_count] = (struct place_file){.place = place, .writer.out = out};
	return &dir->files[dir->file_count++];
}

/* Like mkdir -p. Any failure shows in the last step. */
static int
make_directories(const char *path)
{
	char *prefix = must(strdup(path));

	for (char *slash = prefix; (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(prefix, ACCESSPERMS);
		*slash = '/';
	}
	free(prefix);
	return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST ? 0 : -1;
}

/* Only a name that this command would write itself is taken for its own. */
static void
retire_if_numbered(struct out_dir *dir, const char *name)
{
	char *path = format_string("%s/%s", dir->path, name);
	unsigned long number = strtoul(name + strcspn(name, "0123456789"), NULL, 10);

	for (int kind = PLACE_DEVICE; kind <= PLACE_SOCKET; kind++) {
		char *ours = path_of(dir, (struct place){kind, (uint32_t)number});

		if (strcmp(path, ours) == 0)
			dir->status = dir->status ?: outputs_retire(dir->outputs, path);
		free(ours);
	}
	free(path);
}

enum status
out_dir_open(struct out_dir *dir, const char *path, struct outputs *outputs)
{
	DIR *listing = make_directories(path) == 0 ? opendir(path) : NULL;

	*dir = (struct out_dir){.path = path, .outputs = outputs};
	if (listing == NULL)
		return FAIL(STATUS_USAGE, "cannot use %s as a directory: %s", path,
		            strerror(errno));
	for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
		retire_if_numbered(dir, entry->d_name);
	closedir(listing);

	for (int kind = PLACE_PASS; kind <= PLACE_DROP; kind++)
		find_or_open(dir, (struct place){kind, 0});
	return dir->status;
}

static void
ensure_header(const struct out_dir *dir, struct place_file *file)
{
	if (file->has_header)
		return;
	file->writer.precision = dir->precision;
	capture_write_header(&file->writer);
	file->has_header = true;
}

void
out_dir_write(struct out_dir *dir, struct place place, const struct capture_packet *packet)
{
	struct place_file *file = find_or_open(dir, place);

	if (file != NULL) {
		ensure_header(dir, file);
		capture_write_packet(&file->writer, packet);
	}
}

void
out_dir_finish(struct out_dir *dir)
{
	for (size_t i = 0; i < dir->file_count; i++)
		ensure_header(dir, &dir->files[i]);
}

void
out_dir_close(struct out_dir *dir)
{
	free(dir->files);
	*dir = (struct out_dir){0};
}
