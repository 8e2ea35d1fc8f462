/* SPDX-License-Identifier: BSD-3-Clause */
/* A program: instructions, and the maps that they name. */
#include <stdlib.h>

#include "common/error.h"
#include "common/sized.h"
#include "runtime/context.h"

#define WIDE_LOAD (BPF_LD | BPF_IMM | BPF_DW)

struct xdpb_program *
xdpb_context_add_program(struct xdpb_context *context, const struct xdpb_image_program *def,
                         struct xdpb_origin *origin, struct xdpb_btf *btf)
{
	struct xdpb_program *program = malloc(sizeof(*program) + strlen(def->name) + 1);
	uint32_t id = program != NULL ? xdpb_ids_add(&context->programs, program) : 0;

	if (id == 0) {
		free(program);
		xdpb_fail_memory();
		return NULL;
	}
	*program = (struct xdpb_program){
		.target.id = id,
		.counted = {.users = 1, .is_program = true},
		.context = context,
		.origin = origin,
		.def = *def,
		.btf = xdpb_btf_hold(btf),
	};
	program->def.name = memcpy(program->name, def->name, strlen(def->name) + 1);
	origin->references++;
	context->references++;
	return program;
}

void
xdpb_program_free(struct xdpb_program *program)
{
	xdpb_compiled_free(program->compiled);
	xdpb_code_free(program->code);
	free((void *)program->maps.items);
	xdpb_origin_put(program->origin);
	xdpb_btf_put(program->btf);
	program->context->references--;
	free(program);
}

/* Renumbers the maps in the code. `places` has for each of `maps` its new index plus one. */
static int
list_maps(struct xdpb_program *program, struct xdpb_code *code, struct xdpb_map *const *maps,
          uint32_t map_count, uint32_t *places)
{
	struct bpf_insn *insns = (struct bpf_insn *)code->insns;

	for (uint32_t at = 0; at < code->insn_count; at += 1 + (insns[at].code == WIDE_LOAD)) {
		const uint32_t index = (uint32_t)insns[at].imm;

		/* An index out of range stays so, for the analysis to refuse. */
		if (insns[at].code != WIDE_LOAD || index >= map_count ||
		    (insns[at].src_reg != BPF_PSEUDO_MAP_IDX &&
		     insns[at].src_reg != BPF_PSEUDO_MAP_IDX_VALUE))
			continue;
		if (places[index] == 0 && !XDPB_PUSH(&program->maps, maps[index]))
			return -ENOMEM;
		places[index] = places[index] ?: program->maps.count;
		insns[at].imm = (int32_t)places[index] - 1;
	}
	return 0;
}

int
xdpb_program_set_code(struct xdpb_program *program, struct xdpb_code *code,
                      struct xdpb_map *const *maps, uint32_t map_count)
{
	uint32_t *places = calloc((size_t)map_count + 1, sizeof(*places));
	int err = places != NULL ? list_maps(program, code, maps, map_count, places)
	                         : xdpb_fail_memory();

	free(places);
	if (err != 0) {
		program->maps.count = 0;
		xdpb_code_free(code);
		return err;
	}
	for (uint32_t i = 0; i < program->maps.count; i++)
		xdpb_map_state(program->maps.items[i])->programs++;
	code->name = program->name;
	program->code = code;
	return 0;
}

static int
check_options(const struct xdpb_context *context, const struct xdpb_program_opts *opts,
              const struct xdpb_object_opts *load)
{
	if (opts->kind > XDPB_PROGRAM_CPUMAP || load->context != NULL || load->flags != 0 ||
	    (opts->flags & ~(uint64_t)(XDPB_PROGRAM_FRAGS | XDPB_PROGRAM_GPL)) != 0)
		return xdpb_fail(EINVAL, "an unknown kind, flag or option of a program");
	for (uint32_t i = 0; i < opts->map_count; i++)
		if (xdpb_map_state(opts->maps[i])->context != context)
			return xdpb_fail(EXDEV, "map '%s' is of another context",
			                 opts->maps[i]->def.name);
	return 0;
}

static int
fill(struct xdpb_program *program, const struct xdpb_program_opts *opts)
{
	struct xdpb_code *code = xdpb_code_create(opts->insns, opts->insn_count, program->name,
	                                          opts->kfuncs, opts->kfunc_count);

	if (code == NULL)
		return -errno;
	code->attach = program->def.attach;
	code->frags = program->def.frags;
	code->gpl_compatible = (opts->flags & XDPB_PROGRAM_GPL) != 0;
	return xdpb_program_set_code(program, code, opts->maps, opts->map_count)
	               ?: xdpb_program_load(program);
}

static struct xdpb_program *
create(struct xdpb_context *context, const struct xdpb_program_opts *opts)
{
	static const char *const sections[] = {"xdp", "xdp/devmap", "xdp/cpumap"};
	struct xdpb_object_opts load;

	if (xdpb_sized_read(&load, sizeof(load), opts->load) != 0 ||
	    check_options(context, opts, &load) != 0)
		return NULL;

	const struct xdpb_image_program def = {
		.name = opts->name ?: "program",
		.section = sections[opts->kind],
		.is_xdp = true,
		.attach = (enum xdpb_attach)opts->kind,
		.frags = (opts->flags & XDPB_PROGRAM_FRAGS) != 0,
	};
	struct xdpb_origin *origin = xdpb_origin_create(context, "", &load);
	struct xdpb_program *program =
		origin != NULL ? xdpb_context_add_program(context, &def, origin, NULL) : NULL;

	xdpb_origin_put(origin);
	if (program == NULL || fill(program, opts) == 0)
		return program;
	xdpb_program_put(program);
	return NULL;
}

struct xdpb_program *
xdpb_context_create_program(struct xdpb_context *context, const struct xdpb_program_opts *opts)
{
	struct xdpb_program_opts ours;

	if (xdpb_sized_read(&ours, sizeof(ours), opts) != 0)
		return NULL;
	context = xdpb_context_lock(context);

	struct xdpb_program *program = create(context, &ours);
	xdpb_context_unlock(context);
	return program;
}

const char *
xdpb_program_name(const struct xdpb_program *program)
{
	return program->name;
}

struct xdpb_object *
xdpb_program_object(const struct xdpb_program *program)
{
	return program->object;
}

uint32_t
xdpb_program_id(const struct xdpb_program *program)
{
	return program->target.id;
}
