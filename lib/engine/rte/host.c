/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/rte/host.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_bpf.h>
#include <rte_errno.h>

static const struct rte_bpf_arg any_pointer = {.type = RTE_BPF_ARG_PTR, .size = SIZE_MAX / 4};
static const struct rte_bpf_arg any_number = {.type = RTE_BPF_ARG_RAW, .size = sizeof(uint64_t)};

static struct rte_bpf_xsym
declare(const struct xdpb_host_symbol *symbol)
{
	struct rte_bpf_xsym xsym = {.name = "xdpburst"};

	if (!symbol->is_function) {
		xsym.type = RTE_BPF_XTYPE_VAR;
		xsym.var.val = (void *)symbol->address;
		xsym.var.desc = any_pointer;
		return xsym;
	}
	xsym.type = RTE_BPF_XTYPE_FUNC;
	xsym.func.val = (__typeof__(xsym.func.val))symbol->address;
	xsym.func.ret = symbol->returns_pointer ? any_pointer : any_number;
	for (; xsym.func.nb_args < symbol->arg_count; xsym.func.nb_args++)
		xsym.func.args[xsym.func.nb_args] = any_number;
	return xsym;
}

struct rte_bpf *
xdpb_host_load(const void *insns, uint32_t insn_count, const struct xdpb_host_symbol *symbols,
               uint32_t symbol_count)
{
	struct rte_bpf_xsym *xsyms = calloc(symbol_count + 1, sizeof(*xsyms));

	if (xsyms == NULL)
		return NULL;
	for (uint32_t i = 0; i < symbol_count; i++)
		xsyms[i] = declare(&symbols[i]);

	struct rte_bpf *program = rte_bpf_load(&(struct rte_bpf_prm){
		.ins = insns,
		.nb_ins = insn_count,
		.xsym = xsyms,
		.nb_xsym = symbol_count,
		.prog_arg = any_pointer,
	});
	free(xsyms);
	if (program == NULL)
		errno = rte_errno;
	return program;
}

void
xdpb_host_destroy(struct rte_bpf *program)
{
	rte_bpf_destroy(program);
}

uint64_t
xdpb_host_interpret(const struct rte_bpf *program, void *argument)
{
	return rte_bpf_exec(program, argument);
}

const uint8_t *
xdpb_host_native_code(const struct rte_bpf *program, size_t *size)
{
	struct rte_bpf_jit jit = {0};

	if (rte_bpf_get_jit(program, &jit) != 0)
		return NULL;
	*size = jit.sz;
	return (const uint8_t *)jit.func;
}
