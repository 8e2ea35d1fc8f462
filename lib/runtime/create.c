/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating maps and programs that have no file. */
#include "common/error.h"
#include "common/sized.h"
#include "runtime/context.h"

static int
read_types(struct xdpb_btf *btf, const struct xdpb_map_opts *given, struct xdpb_map_def *def)
{
	struct xdpb_map_opts opts;

	xdpb_sized_read(&opts, sizeof(opts), given);
	def->btf_key_type = opts.btf_key_type;
	def->btf_value_type = opts.btf_value_type;
	if (def->btf_key_type == 0 && def->btf_value_type == 0)
		return 0;
	if (btf == NULL)
		return xdpb_fail(EINVAL, "map '%s' has types, but no BTF", def->name);
	return xdpb_image_type_map(btf->image, def);
}

static struct xdpb_map *
create_map(struct xdpb_context *context, const struct xdpb_map_opts *opts)
{
	struct xdpb_image_map source = {.def.name = opts->name ?: "map"};
	struct xdpb_map_def inner = {0};

	if (opts->btf != NULL && opts->btf->context != context) {
		xdpb_set_error(EXDEV, "map '%s': its BTF is of another context", source.def.name);
		return NULL;
	}
	if (xdpb_map_opts_apply(opts, &source.def, &inner) != 0 ||
	    read_types(opts->btf, opts, &source.def) != 0 ||
	    (opts->inner != NULL && read_types(opts->btf, opts->inner, &inner) != 0))
		return NULL;

	struct xdpb_map *map = xdpb_context_add_map(context, &source, opts->btf, context->cpus, "");
	if (map == NULL || map->unsupported == NULL)
		return map;
	xdpb_set_error(ENOTSUP, "cannot create map '%s': %s is not supported", map->def.name,
	               map->unsupported);
	xdpb_map_put(map);
	return NULL;
}

struct xdpb_map *
xdpb_context_create_map(struct xdpb_context *context, const struct xdpb_map_opts *opts)
{
	struct xdpb_map_opts ours;

	if (xdpb_sized_read(&ours, sizeof(ours), opts) != 0)
		return NULL;
	context = xdpb_context_lock(context);

	struct xdpb_map *map = create_map(context, &ours);
	xdpb_context_unlock(context);
	return map;
}

static int
check_program_options(const struct xdpb_context *context, const struct xdpb_program_opts *opts,
                      const struct xdpb_object_opts *load)
{
	if (opts->kind > XDPB_PROGRAM_CPUMAP || load->context != NULL || load->flags != 0 ||
	    (opts->flags & ~(uint64_t)(XDPB_PROGRAM_FRAGS | XDPB_PROGRAM_GPL)) != 0)
		return xdpb_fail(EINVAL, "an unknown kind, flag or option of a program");
	for (uint32_t i = 0; i < opts->map_count; i++) {
		if (opts->maps == NULL || opts->maps[i] == NULL)
			return xdpb_fail(EINVAL, "map %u of a program is NULL", i);
		if (xdpb_map_state(opts->maps[i])->context != context)
			return xdpb_fail(EXDEV, "map '%s' is of another context",
			                 opts->maps[i]->def.name);
	}
	return 0;
}

static int
load_instructions(struct xdpb_program *program, const struct xdpb_program_opts *opts)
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
create_program(struct xdpb_context *context, const struct xdpb_program_opts *opts)
{
	static const char *const sections[] = {"xdp", "xdp/devmap", "xdp/cpumap"};
	struct xdpb_object_opts load;

	if (xdpb_sized_read(&load, sizeof(load), opts->load) != 0 ||
	    check_program_options(context, opts, &load) != 0)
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
	if (program == NULL || load_instructions(program, opts) == 0)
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

	struct xdpb_program *program = create_program(context, &ours);
	xdpb_context_unlock(context);
	return program;
}
