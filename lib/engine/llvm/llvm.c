/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/llvm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/error.h"
#include "engine/llvm/image.h"
#include "engine/llvm/process.h"
#include "engine/llvm/text.h"
#include "engine/tune/value_use.h"

enum {
	MAX_OPERATIONS = 24000,
	MAX_BLOCKS = 16000,
	MAX_BRANCHES = 5000,
	MAX_CALLS = 1200,
	/* In operations, or what takes as long. Without optimisation that is about 3 s. */
	MAX_WORK = 300000,
};

struct optimised {
	struct xdpb_generated generated;
	const char *name;
	char *text; /* until it is compiled */
	unsigned int job_flags;
	struct xdpb_native code;
	struct xdpb_look_choice *choices;
	uint8_t *recent;
	size_t recent_size;
};

struct size {
	uint64_t operations;
	uint64_t blocks;
	uint64_t branches;
	uint64_t calls;
};

static struct size
size_of(const struct xdpb_ir *ir)
{
	struct size size = ir->original != NULL ? size_of(ir->original) : (struct size){0};

	size.blocks += ir->blocks.count;
	for (uint32_t i = 0; i < ir->blocks.count; i++) {
		const struct xdpb_ir_block *block = ir->blocks.items[i];

		size.operations += block->op_count;
		size.branches += block->ending == XDPB_IR_BRANCH;
		for (uint32_t op = 0; op < block->op_count; op++)
			size.calls += ir->ops.items[block->first_op + op].code == XDPB_IR_CALL;
	}
	return size;
}

bool
xdpb_llvm_is_huge(const struct xdpb_ir *ir)
{
	const struct size size = size_of(ir);

	return size.operations > MAX_OPERATIONS || size.blocks > MAX_BLOCKS ||
	       size.branches > MAX_BRANCHES || size.calls > MAX_CALLS;
}

bool
xdpb_llvm_takes_long(const struct xdpb_ir *ir)
{
	const struct size size = size_of(ir);

	return size.operations + 2 * size.blocks + 8 * size.calls > MAX_WORK;
}

static void
destroy(struct xdpb_generated *generated)
{
	struct optimised *optimised = (struct optimised *)generated;

	xdpb_native_release(&optimised->code);
	free(optimised->text);
	free(optimised->choices);
	if (optimised->recent != NULL)
		munmap(optimised->recent, optimised->recent_size);
	free(optimised);
}

/* Only the pages that workers touch take memory. */
static uint8_t *
map_recent(struct optimised *optimised, const struct xdpb_ir *ir)
{
	optimised->recent_size = ir->cpus * xdpb_recent_table_size(ir->hinted_sites);

	void *pages = mmap(NULL, optimised->recent_size, PROT_READ | PROT_WRITE,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return optimised->recent = pages != MAP_FAILED ? pages : NULL;
}

static void
describe_far_lookup(struct xdpb_settings *settings, const struct xdpb_ir *ir,
                    const struct xdpb_ir_op *op)
{
	const struct xdpb_ir_call *call = op->call;

	if (xdpb_ir_site_of(call) == XDPB_MAX_SITES) {
		settings->has_fetches = true;
		return;
	}

	struct xdpb_site_settings *site = &settings->sites[xdpb_ir_site_of(call)];
	site->map = call->map;
	site->key_size = call->shape->key_size;
	site->has_cpu_map = call->has_cpu_map;
	site->seldom_finds = call->seldom_finds;
	if (call->digest_site != 0 && !call->seldom_finds)
		settings->looks = RTE_MAX(settings->looks, XDPB_LOOK_TO_BUCKETS + 1U);
	if (op->result != XDPB_IR_NO_VARIABLE && !call->supposes_miss && !call->seldom_finds) {
		settings->leading_sites |= 1U << xdpb_ir_site_of(call);
		settings->looks = XDPB_LOOK_BY_SAMPLES + 1;
	}
	site->offset_count =
		xdpb_value_use_offsets(ir, call->shape, site->offsets, XDPB_MAX_VALUE_OFFSETS);
	if (call->map != NULL) {
		site->table = *xdpb_hash_table_of(call->map);
		/* An update's lock holds up all that follows, so even the first cache is far. */
		site->is_far = call->owns_site || xdpb_map_prefetch_pays(call->map);
	}
}

static void
describe_slice(struct xdpb_settings *settings, const struct xdpb_ir *ir,
               const struct xdpb_ir *slice)
{
	for (uint32_t i = 0; i < slice->blocks.count; i++) {
		const struct xdpb_ir_block *block = slice->blocks.items[i];

		for (uint32_t at = block->first_op; at < block->first_op + block->op_count; at++) {
			const struct xdpb_ir_op *op = &slice->ops.items[at];

			if (op->code == XDPB_IR_CALL && op->call->role == XDPB_IR_CALL_LOOKUP &&
			    op->call->is_far)
				describe_far_lookup(settings, ir, op);
		}
	}
}

static void
describe_updates(struct xdpb_settings *settings, const struct xdpb_ir *ir)
{
	for (uint32_t i = 0; i < ir->ops.count; i++) {
		const struct xdpb_ir_call *call = ir->ops.items[i].call;

		if (call == NULL || call->role != XDPB_IR_CALL_UPDATE ||
		    xdpb_ir_site_of(call) == XDPB_MAX_SITES)
			continue;

		const struct xdpb_ir_operand flags = call->args[call->key_arg + 2];
		struct xdpb_site_settings *site = &settings->sites[xdpb_ir_site_of(call)];

		site->may_swap |= site->key_size != 0 && !site->seldom_finds &&
		                  !xdpb_map_type_has(call->shape->type, XDPB_MAP_PER_CPU) &&
		                  (flags.kind != XDPB_IR_CONSTANT || flags.value != BPF_NOEXIST);
	}
}

static char *
write_module(struct optimised *optimised, const struct xdpb_ir *ir, const struct xdpb_ir *slice,
             const struct xdpb_generate_opts *opts)
{
	struct xdpb_settings settings = {
		.sampler = opts->sampler,
		.loop_budget = ir->loop_budget,
		.hinted_sites = ir->hinted_sites,
		.digest_sites = ir->digest_sites,
		.sum_count = ir->sum_count,
		.may_restart = ir->original != NULL,
		.slice_reach = slice->reach,
		.needs = ir->needs,
		.looks = slice->blocks.count != 0 ? XDPB_LOOK_TO_ALL + 1 : 1,
		.prefetch = (ir->needs & XDPB_IR_NEEDS_DATA) &&
	                    !(opts->disabled & XDPB_DISABLE_PREFETCH),
	};

	memcpy(settings.sums, ir->sums, sizeof(settings.sums));
	describe_slice(&settings, ir, slice);
	describe_updates(&settings, ir);

	const bool has_choice = settings.looks + settings.prefetch > 1;
	if (has_choice)
		settings.choices = optimised->choices = xdpb_look_choices_create(ir->cpus);
	if (ir->hinted_sites != 0)
		settings.recent_tables = map_recent(optimised, ir);
	if ((!has_choice || settings.choices != NULL) &&
	    (ir->hinted_sites == 0 || settings.recent_tables != NULL))
		return xdpb_llvm_write_module(ir, slice, &settings);
	xdpb_fail_memory();
	return NULL;
}

struct xdpb_generated *
xdpb_llvm_prepare(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	struct optimised *optimised = calloc(1, sizeof(*optimised));
	struct xdpb_ir slice = {0};
	bool is_huge = xdpb_llvm_is_huge(ir);

	if (optimised == NULL) {
		xdpb_fail_memory();
		return NULL;
	}
	optimised->name = ir->name;
	optimised->generated.exec.features = ir->features;
	optimised->job_flags =
		(ir->may_follow_tail_call ? XDPB_JOB_RUN_ONE : 0) | (is_huge ? XDPB_JOB_QUICK : 0);

	const bool looks_ahead = !(opts->disabled & XDPB_DISABLE_LOOKAHEAD) && !is_huge;
	if ((!looks_ahead || xdpb_ir_slice(ir, &slice) == 0) &&
	    (!opts->is_tuned || xdpb_ir_count_loops(ir) == 0))
		optimised->text = write_module(optimised, ir, &slice, opts);
	xdpb_ir_release(&slice);
	if (optimised->text != NULL)
		return &optimised->generated;
	destroy(&optimised->generated);
	errno = ENOMEM;
	return NULL;
}

int
xdpb_llvm_finish(struct xdpb_generated *generated, FILE *listing, int cancel, uint64_t *cpu_ns)
{
	struct optimised *optimised = (struct optimised *)generated;
	int object = xdpb_job_run(&(struct xdpb_job){
		.text = optimised->text,
		.flags = optimised->job_flags | (listing != NULL ? XDPB_JOB_LIST : 0),
		.seconds = XDPB_JOB_SECONDS,
		.cancel = cancel,
		.listing = listing,
		.cpu_ns = cpu_ns,
	});

	free(optimised->text);
	optimised->text = NULL;
	if (object < 0)
		return object;

	int error = xdpb_llvm_load(object, &optimised->code, &generated->exec);
	close(object);
	generated->native_size = (uint32_t)optimised->code.size;
	if (error == 0)
		xdpb_native_name(&optimised->code, optimised->name, xdpb_engine_llvm.name);
	return error;
}

static struct xdpb_generated *
generate(struct xdpb_ir *ir, const struct xdpb_generate_opts *opts)
{
	struct xdpb_generated *generated = xdpb_llvm_prepare(ir, opts);
	int error = generated != NULL ? xdpb_llvm_finish(generated, opts->listing, -1, NULL) : 0;

	if (error == 0)
		return generated;
	destroy(generated);
	errno = -error;
	return NULL;
}

const struct xdpb_engine xdpb_engine_llvm = {"llvm", generate, destroy};
