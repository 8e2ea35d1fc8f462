/* SPDX-License-Identifier: BSD-3-Clause */
/* Contexts, and what their maps and programs share: BTF, and the options of a load. */
#include "runtime/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include <rte_common.h>

#include "common/error.h"
#include "common/memory_limit.h"
#include "common/sized.h"
#include "runtime/references.h"

static struct xdpb_context own_context = {
	.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
	.references = 1,
};

static const struct xdpb_map_def log_def = {
	.name = "bpf_printk",
	.type = BPF_MAP_TYPE_RINGBUF,
	.max_entries = 1 << 20,
};

static int
check_cpus(size_t cpus)
{
	if (cpus <= XDPB_MAP_MAX_CPUS)
		return 0;
	return xdpb_fail(E2BIG, "%zu CPUs are past the limit of %d", cpus, XDPB_MAP_MAX_CPUS);
}

struct xdpb_context *
xdpb_context_create(const struct xdpb_context_opts *opts)
{
	struct xdpb_context_opts ours;

	if (xdpb_sized_read(&ours, sizeof(ours), opts) != 0 || check_cpus(ours.cpus) != 0)
		return NULL;

	struct xdpb_context *context = malloc(sizeof(*context));
	if (context == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	*context = (struct xdpb_context){.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
	                                 .references = 1,
	                                 .cpus = (uint32_t)ours.cpus};
	return context;
}

struct xdpb_context *
xdpb_context_lock(struct xdpb_context *context)
{
	context = context ?: &own_context;
	pthread_mutex_lock(&context->lock);
	context->lock_depth++;
	context->cpus = context->cpus ?: (uint32_t)RTE_MIN(get_nprocs_conf(), XDPB_MAP_MAX_CPUS);
	return context;
}

void
xdpb_context_unlock(struct xdpb_context *context)
{
	const int cause = errno;

	if (context->lock_depth == 1)
		xdpb_reclaim(context);

	const bool is_unused = --context->lock_depth == 0 && context->references == 0;
	pthread_mutex_unlock(&context->lock);
	if (is_unused && context != &own_context) {
		pthread_mutex_destroy(&context->lock);
		free(context);
	}
	errno = cause;
}

void
xdpb_context_put(struct xdpb_context *context)
{
	if (context == NULL)
		return;
	xdpb_context_lock(context)->references--;
	xdpb_context_unlock(context);
}

int
xdpb_context_get_info(struct xdpb_context *context, struct xdpb_context_info *info)
{
	context = xdpb_context_lock(context);
	if (context->lock_depth == 1)
		xdpb_reclaim(context);

	const struct xdpb_context_info ours = {
		.maps = context->maps.count,
		.programs = context->programs.count,
		.btfs = context->btfs.count,
		.map_bytes = context->promised_memory,
		.waiting = context->garbage.count,
		.uses_network = context->uses_network,
	};
	xdpb_context_unlock(context);
	return xdpb_sized_write(info, &ours, sizeof(ours));
}

uint32_t
xdpb_context_next_map_id(struct xdpb_context *context, uint32_t previous)
{
	context = xdpb_context_lock(context);

	uint32_t id = xdpb_ids_next(&context->maps, previous);
	xdpb_context_unlock(context);
	return id;
}

uint32_t
xdpb_context_next_program_id(struct xdpb_context *context, uint32_t previous)
{
	context = xdpb_context_lock(context);

	uint32_t id = xdpb_ids_next(&context->programs, previous);
	xdpb_context_unlock(context);
	return id;
}

struct xdpb_map *
xdpb_context_get_map(struct xdpb_context *context, uint32_t id)
{
	context = xdpb_context_lock(context);

	struct xdpb_map *map = xdpb_map_get(xdpb_ids_find(&context->maps, id));
	if (map == NULL)
		xdpb_set_error(ENOENT, "no map has the id %u", id);
	xdpb_context_unlock(context);
	return map;
}

struct xdpb_program *
xdpb_context_get_program(struct xdpb_context *context, uint32_t id)
{
	context = xdpb_context_lock(context);

	struct xdpb_program *program = xdpb_program_get(xdpb_ids_find(&context->programs, id));
	if (program == NULL)
		xdpb_set_error(ENOENT, "no program has the id %u", id);
	xdpb_context_unlock(context);
	return program;
}

static void
count_user(struct xdpb_context *context, struct xdpb_counted *counted, bool is_new)
{
	xdpb_context_lock(context);
	if (is_new)
		counted->users++;
	else
		xdpb_counted_put(counted);
	xdpb_context_unlock(context);
}

struct xdpb_map *
xdpb_map_get(struct xdpb_map *map)
{
	if (map != NULL)
		count_user(xdpb_map_state(map)->context, &xdpb_map_state(map)->counted, true);
	return map;
}

struct xdpb_program *
xdpb_program_get(struct xdpb_program *program)
{
	if (program != NULL)
		count_user(program->context, &program->counted, true);
	return program;
}

void
xdpb_map_put(struct xdpb_map *map)
{
	if (map != NULL)
		count_user(xdpb_map_state(map)->context, &xdpb_map_state(map)->counted, false);
}

void
xdpb_program_put(struct xdpb_program *program)
{
	if (program != NULL)
		count_user(program->context, &program->counted, false);
}

int
xdpb_context_check_memory(struct xdpb_context *context, uint64_t extra)
{
	uint64_t needed = context->promised_memory + extra;

	if (needed <= context->memory_limit)
		return 0;

	struct xdpb_memory_limit limit = xdpb_memory_limit_find();
	context->memory_limit = limit.bytes;
	if (needed <= limit.bytes)
		return 0;
	return xdpb_fail(ENOMEM,
	                 "it needs %" PRIu64 " bytes beside the %" PRIu64
	                 " of other maps, past the limit of %" PRIu64
	                 " bytes of memory that %s allows",
	                 extra, context->promised_memory, limit.bytes, limit.set_by);
}

struct xdpb_btf *
xdpb_btf_create(struct xdpb_context *context, struct xdpb_image *image)
{
	struct xdpb_btf *btf = malloc(sizeof(*btf));
	uint32_t id = btf != NULL && image->btf != NULL ? xdpb_ids_add(&context->btfs, btf) : 0;

	if (btf == NULL || (image->btf != NULL && id == 0)) {
		free(btf);
		xdpb_image_close(image);
		xdpb_fail_memory();
		return NULL;
	}
	*btf = (struct xdpb_btf){context, image, id, 1};
	context->references++;
	return btf;
}

struct xdpb_btf *
xdpb_context_create_btf(struct xdpb_context *context, const void *bytes, size_t length)
{
	struct xdpb_image *image = xdpb_image_open_types(bytes, length);

	if (image == NULL)
		return NULL;
	context = xdpb_context_lock(context);

	struct xdpb_btf *btf = xdpb_btf_create(context, image);
	xdpb_context_unlock(context);
	return btf;
}

uint32_t
xdpb_btf_id(const struct xdpb_btf *btf)
{
	return btf->id;
}

struct xdpb_btf *
xdpb_btf_hold(struct xdpb_btf *btf)
{
	if (btf != NULL)
		btf->references++;
	return btf;
}

void
xdpb_btf_put(struct xdpb_btf *btf)
{
	if (btf == NULL)
		return;

	struct xdpb_context *context = xdpb_context_lock(btf->context);
	xdpb_btf_release(btf);
	xdpb_context_unlock(context);
}

static int
take_options(struct xdpb_origin *origin, const struct xdpb_object_opts *opts)
{
	if (check_cpus(opts->cpus) != 0)
		return -E2BIG;
	if (opts->loop_budget > UINT32_MAX)
		return xdpb_fail(E2BIG, "a loop budget must be below 2^32");
	if (opts->auto_llvm > XDPB_AUTO_LLVM_NEVER)
		return xdpb_fail(EINVAL, "unknown value of the option 'auto_llvm'");
	origin->auto_llvm = opts->auto_llvm;
	origin->cpus = opts->cpus ?: origin->cpus;
	origin->budget.whole = (uint32_t)opts->loop_budget ?: XDPB_DEFAULT_LOOP_BUDGET;
	origin->budget.turns = origin->budget.whole;
	origin->engine = xdpb_engine_find(opts->engine);
	origin->log = origin->engine != NULL ? xdpb_map_create(&log_def, origin->cpus) : NULL;
	return origin->log != NULL ? 0 : -errno;
}

struct xdpb_origin *
xdpb_origin_create(struct xdpb_context *context, const char *name,
                   const struct xdpb_object_opts *opts)
{
	struct xdpb_origin *origin = malloc(sizeof(*origin) + strlen(name) + 1);

	if (origin == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	*origin = (struct xdpb_origin){.references = 1, .cpus = context->cpus};
	memcpy(origin->name, name, strlen(name) + 1);
	if (take_options(origin, opts) != 0) {
		free(origin);
		return NULL;
	}
	LIST_INSERT_HEAD(&context->origins, origin, link);
	return origin;
}
