/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies the trial's maps into the kernel, and reads them back. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "kernel.h"
#include "network.h"
#include "network_source.h"
#include "stand_in.h"

enum {
	BATCH_BYTES = 1 << 20,
	MIN_BATCH_ENTRIES = 64, /* A hash gives only whole buckets. */
};

/* Buffers for entries in the kernel's layout. */
struct batch {
	const struct kernel *kernel;
	const struct map_shape *shape;
	int fd;
	size_t value_size;
	uint32_t capacity;
	uint8_t *keys;
	uint8_t *values;
};

static struct batch
batch_create(const struct kernel *kernel, const struct trial_map *map)
{
	const struct map_shape *shape = &map->shape;
	size_t value_size = shape->slots > 0 ? (size_t)shape->slot_size * libbpf_num_possible_cpus()
	                                     : shape->value_size;
	size_t fitting = BATCH_BYTES / (shape->info.key_size + value_size + 1);
	uint32_t wanted = RTE_MAX(fitting, (uint32_t)MIN_BATCH_ENTRIES);
	uint32_t capacity = RTE_MIN(wanted, shape->info.max_entries ?: 1);

	return (struct batch){
		.kernel = kernel,
		.shape = shape,
		.fd = kernel->map_fds[map - kernel->trial->maps],
		.value_size = value_size,
		.capacity = capacity,
		.keys = must(calloc(capacity, shape->info.key_size + 1)),
		.values = must(calloc(capacity, value_size + 1)),
	};
}

static void
batch_free(struct batch *batch)
{
	free(batch->keys);
	free(batch->values);
}

/* Where our slot lies in the kernel's value: CPU 0 and its stand-in change places. */
static size_t
kernel_slot_offset(const struct batch *batch, uint32_t slot)
{
	uint32_t stand_in = batch->kernel->cpu;

	if (slot == 0 || slot == stand_in)
		slot = stand_in - slot;
	return (size_t)slot * batch->shape->slot_size;
}

static void
value_to_kernel(const struct batch *batch, uint8_t *to, const uint8_t *from)
{
	const struct map_shape *shape = batch->shape;

	if (shape->slots == 0)
		memcpy(to, from, shape->value_size);
	for (uint32_t slot = 0; slot < shape->slots; slot++)
		memcpy(to + kernel_slot_offset(batch, slot), from + (size_t)slot * shape->slot_size,
		       shape->info.value_size);
}

static void
value_from_kernel(const struct batch *batch, uint8_t *to, const uint8_t *from)
{
	const struct map_shape *shape = batch->shape;

	if (shape->slots == 0)
		memcpy(to, from, shape->value_size);
	for (uint32_t slot = 0; slot < shape->slots; slot++)
		memcpy(to + (size_t)slot * shape->slot_size, from + kernel_slot_offset(batch, slot),
		       shape->info.value_size);
}

static enum status
map_failure(const struct map_shape *shape, const char *verb, int err)
{
	return FAIL(STATUS_MACHINE, "map '%s': the kernel cannot %s it: %s", shape->info.name, verb,
	            strerror(-err));
}

static enum status
fill_in_batches(struct batch *batch, const struct contents *contents)
{
	for (size_t done = 0; done < contents->count; done += batch->capacity) {
		uint32_t count = RTE_MIN(contents->count - done, batch->capacity);

		for (uint32_t i = 0; i < count; i++)
			value_to_kernel(batch, batch->values + i * batch->value_size,
			                contents_value(contents, done + i));

		int err = bpf_map_update_batch(batch->fd, contents_key(contents, done),
		                               batch->values, &count, NULL);

		if (err != 0)
			return map_failure(batch->shape, "fill", err);
	}
	return STATUS_OK;
}

/* Turns our ids in `words` into descriptors, and provides what the entry names. */
static enum status
translate_entry(const struct batch *batch, const uint8_t *key, uint32_t *words)
{
	const struct kernel *kernel = batch->kernel;
	const struct map_shape *shape = batch->shape;
	const char *name = shape->info.name;
	uint32_t program = map_value_program(shape, words);
	uint32_t cpu;
	int result;

	if (program != 0)
		words[shape->kind == KIND_PROGRAMS ? 0 : 1] =
			kernel_program_fd(kernel, trial_program_name(kernel->trial, program));

	switch (shape->kind) {
	case KIND_MAPS:
		words[0] = kernel->map_fds[trial_map_by_id(kernel->trial, words[0]) -
		                           kernel->trial->maps];
		break;
	case KIND_DEVICES:
		result = stand_in_device(words[0]);
		if (result < 0)
			return FAIL(STATUS_MACHINE,
			            "map '%s': cannot make a TAP device in a private network "
			            "namespace to stand for ifindex %u: %s",
			            name, words[0], strerror(-result));
		break;
	case KIND_CPUS:
		memcpy(&cpu, key, sizeof(cpu));
		if (cpu >= (uint32_t)libbpf_num_possible_cpus())
			return FAIL(STATUS_MACHINE, "map '%s': this machine has no CPU %u", name,
			            cpu);
		break;
	case KIND_SOCKETS:
		result = stand_in_socket();
		if (result < 0)
			return FAIL(STATUS_MACHINE, "map '%s': cannot make an AF_XDP socket: %s",
			            name, strerror(-result));
		words[0] = result;
		break;
	default:
		break;
	}
	return STATUS_OK;
}

static enum status
fill_one_by_one(struct batch *batch, const struct contents *contents)
{
	const struct map_shape *shape = batch->shape;

	for (size_t i = 0; i < contents->count; i++) {
		const uint8_t *key = contents_key(contents, i);

		value_to_kernel(batch, batch->values, contents_value(contents, i));
		if (translate_entry(batch, key, (uint32_t *)batch->values) != STATUS_OK)
			return STATUS_MACHINE;

		int err = bpf_map_update_elem(batch->fd, shape->info.key_size > 0 ? key : NULL,
		                              batch->values, BPF_ANY);

		if (err != 0)
			return map_failure(shape, "fill", err);
	}
	return STATUS_OK;
}

static bool
takes_batches(const struct map_shape *shape)
{
	return shape->kind == KIND_ARRAY || shape->kind == KIND_HASH || shape->kind == KIND_LRU;
}

static enum status
fill_map(const struct kernel *kernel, const struct trial_map *map)
{
	struct bpf_map *declared = kernel_find_map(kernel, map->shape.info.name);

	/* Global variables got their values at load. */
	if (declared != NULL && bpf_map__is_internal(declared))
		return STATUS_OK;

	struct batch batch = batch_create(kernel, map);
	enum status status = takes_batches(&map->shape) ? fill_in_batches(&batch, &map->initial)
	                                                : fill_one_by_one(&batch, &map->initial);

	batch_free(&batch);
	return status;
}

/* Finds the object's own map, or creates one like an inner map that a map file has added. */
static int
open_map(const struct kernel *kernel, const struct xdpb_map_info *info)
{
	struct bpf_map *declared = kernel_find_map(kernel, info->name);

	if (declared != NULL)
		return bpf_map__fd(declared);

	LIBBPF_OPTS(bpf_map_create_opts, opts, .map_flags = info->flags);

	return bpf_map_create(info->type, NULL, info->key_size, info->value_size, info->max_entries,
	                      &opts);
}

/* Each side has read the definition for itself, and all buffers have the sizes of ours. */
static enum status
check_shape(int fd, const struct map_shape *shape)
{
	const struct xdpb_map_info *ours = &shape->info;
	struct bpf_map_info theirs = {0};
	uint32_t size = sizeof(theirs);
	int err = bpf_obj_get_info_by_fd(fd, &theirs, &size);

	if (err != 0)
		return map_failure(shape, "describe", err);
	/* A perf event array may have a slot for each of its side's CPUs. */
	if (theirs.type == ours->type && theirs.key_size == ours->key_size &&
	    theirs.value_size == ours->value_size &&
	    (theirs.max_entries == ours->max_entries || shape->kind == KIND_PERF))
		return STATUS_OK;
	return FAIL(STATUS_MACHINE, "map '%s': libbpf gives it another type or other sizes",
	            ours->name);
}

static enum status
copy_maps(struct kernel *kernel)
{
	const struct trial *trial = kernel->trial;
	enum status status = STATUS_OK;

	kernel->map_fds = must(calloc(trial->map_count + 1, sizeof(int)));
	for (uint32_t i = 0; i < trial->map_count; i++) {
		kernel->map_fds[i] = open_map(kernel, &trial->maps[i].shape.info);
		if (kernel->map_fds[i] < 0)
			return map_failure(&trial->maps[i].shape, "create", kernel->map_fds[i]);
		if (check_shape(kernel->map_fds[i], &trial->maps[i].shape) != STATUS_OK)
			return STATUS_MACHINE;
	}
	for (uint32_t i = 0; status == STATUS_OK && i < trial->map_count; i++)
		status = fill_map(kernel, &trial->maps[i]);
	return status;
}

/* A test run looks routes up in the namespace that the process is in. */
static enum status
copy_maps_and_network(struct kernel *kernel)
{
	const struct subject *subject = kernel->trial->subject;
	const char *file = network_source_file(subject->options->network);

	if (subject->network == NULL)
		return copy_maps(kernel);
	if (file != NULL)
		return kernel_build_network(subject->network, file) ?: copy_maps(kernel);

	enum status status = copy_maps(kernel);
	int err = stand_in_leave();

	if (status == STATUS_OK && err != 0)
		return FAIL(STATUS_MACHINE, "cannot return to this network namespace: %s",
		            strerror(-err));
	return status;
}

enum status
kernel_start(struct kernel *kernel)
{
	kernel->only_known_maps = true;

	const char *path = kernel->trial->subject->path;
	enum kernel_answer answer = kernel_load(kernel);

	if (answer == KERNEL_ACCEPTED)
		return copy_maps_and_network(kernel);
	if (answer == KERNEL_UNKNOWN) {
		kernel_report_unknown(path, kernel->reason);
		return STATUS_MACHINE;
	}

	json_t *lines = kernel_log_tail(kernel);
	json_t *line;
	size_t i;

	message_error("%s: the kernel does not load it: %s", path, kernel->reason);
	json_array_foreach(lines, i, line)
		message_notice("verifier: %s", json_string_value(line));
	json_decref(lines);
	return STATUS_MACHINE;
}

/* Returns false if the array cannot be mapped. */
static bool
read_mapped(const struct batch *batch, struct contents *contents)
{
	const uint32_t slots_at_once = 1024;
	const struct map_shape *shape = batch->shape;
	size_t size = (size_t)shape->info.max_entries * shape->slot_size;
	uint8_t *values =
		size != 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED, batch->fd, 0) : MAP_FAILED;

	if (values == MAP_FAILED)
		return false;
	for (uint64_t first = 0; first < shape->info.max_entries; first += slots_at_once) {
		uint32_t count = RTE_MIN(shape->info.max_entries - first, slots_at_once);

		if (is_all_zero(values + first * shape->slot_size,
		                (size_t)count * shape->slot_size))
			continue;
		for (uint32_t key = first; key < first + count; key++)
			contents_add(contents, &key, values + (size_t)key * shape->slot_size);
	}
	munmap(values, size);
	return true;
}

static int
read_in_batches(struct batch *batch, struct contents *contents)
{
	const struct map_shape *shape = batch->shape;
	void *position = must(calloc(1, shape->info.key_size + sizeof(uint64_t)));
	uint8_t *value = must(calloc(1, shape->value_size));
	int err = 0;

	for (void *from = NULL; err == 0; from = position) {
		uint32_t count = batch->capacity;

		err = bpf_map_lookup_batch(batch->fd, from, position, batch->keys, batch->values,
		                           &count, NULL);
		/* ENOENT comes with the last entries. */
		for (size_t i = 0; (err == 0 || err == -ENOENT) && i < count; i++) {
			value_from_kernel(batch, value, batch->values + i * batch->value_size);
			contents_add(contents, batch->keys + i * shape->info.key_size, value);
		}
	}
	free(position);
	free(value);
	return err;
}

static int
pop_all(struct batch *batch, struct contents *contents)
{
	int err;

	while ((err = bpf_map_lookup_and_delete_elem(batch->fd, NULL, batch->values)) == 0)
		contents_add(contents, batch->keys, batch->values);
	if (batch->shape->kind == KIND_STACK)
		contents_reverse(contents);
	return err;
}

enum status
kernel_read_map(const struct trial_map *map, struct contents *contents, const void *kernel)
{
	struct batch batch = batch_create(kernel, map);
	int err = -ENOENT;

	if (!takes_batches(&map->shape))
		err = pop_all(&batch, contents);
	else if (map->shape.info.type != BPF_MAP_TYPE_ARRAY || !read_mapped(&batch, contents))
		err = read_in_batches(&batch, contents);
	batch_free(&batch);
	return err == -ENOENT ? STATUS_OK : map_failure(&map->shape, "read", err);
}
