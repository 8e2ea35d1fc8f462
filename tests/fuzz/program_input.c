/* SPDX-License-Identifier: BSD-3-Clause */
#include "program_input.h"

#include <string.h>

#include "generator.h"
#include "world.h"

/* The functions follow, and then the instructions. */
struct header {
	uint64_t seed;
	uint8_t with_llvm;
	uint8_t function_count;
	struct {
		uint16_t length;
		uint8_t global;
		uint8_t is_target;
		uint8_t kinds[XDPB_MAX_ARGS];
		uint8_t sizes[XDPB_MAX_ARGS];
	} __attribute__((packed)) functions[];
} __attribute__((packed));

static size_t
header_size(uint32_t function_count)
{
	return sizeof(struct header) +
	       function_count * sizeof(((struct header *)NULL)->functions[0]);
}

static size_t
encoded_size(const struct program *program)
{
	return header_size(program->function_count) + program->length * sizeof(program->insns[0]);
}

void
input_generate(struct program_input *input, uint64_t seed)
{
	static struct recipe recipe;
	static struct statement_list written;
	struct dice dice = {seed};

	do {
		uint32_t size = PICK(&dice, 3, 6, 12, 24);

		recipe.seed = input->seed = roll64(&dice);
		recipe.size = 1 + roll(&dice, size);
		generate(&recipe, &input->program, &written);
	} while (encoded_size(&input->program) > MAX_INPUT_SIZE);
}

static bool
maps_exist(const struct program *program)
{
	for (const struct bpf_insn *insn = program->insns; insn < program->insns + program->length;
	     insn++)
		if (insn->code == WIDE_LOAD && insn->src_reg != 0 &&
		    insn->src_reg != BPF_PSEUDO_FUNC && (uint32_t)insn->imm >= MAP_COUNT)
			return false;
	return true;
}

bool
input_decode(struct program_input *input, const uint8_t *data, size_t size)
{
	const struct header *header = (const struct header *)data;
	struct program *program = &input->program;

	if (size <= sizeof(*header) || size > MAX_INPUT_SIZE ||
	    header->function_count > MAX_FUNCTIONS || size <= header_size(header->function_count))
		return false;
	input->seed = header->seed;
	input->with_llvm = header->with_llvm != 0;
	program->length = program->function_count = 0;
	program->targets = 0;
	for (int i = 0; i < header->function_count && header->functions[i].length != 0; i++) {
		struct xdpb_function *function = &program->functions[program->function_count++];

		*function = (struct xdpb_function){
			.name = i == 0 ? "main" : "function",
			.start = program->length,
			.length = header->functions[i].length,
			.global = header->functions[i].global != 0,
		};
		for (int j = 0; j < XDPB_MAX_ARGS; j++) {
			function->params[j].kind = header->functions[i].kinds[j] % XDPB_PARAM_OTHER;
			function->params[j].size = header->functions[i].sizes[j];
		}
		program->length += function->length;
		program->targets |= (uint64_t)(header->functions[i].is_target != 0) << i;
	}
	if (program->function_count != header->function_count || encoded_size(program) != size ||
	    __builtin_popcountll(program->targets | 1) > MAX_PROGRAMS)
		return false;
	memcpy(program->insns, data + header_size(program->function_count),
	       program->length * sizeof(program->insns[0]));
	return maps_exist(program);
}

size_t
input_encode(const struct program_input *input, uint8_t *data, size_t max_size)
{
	const struct program *program = &input->program;
	struct header *header = (struct header *)data;
	size_t size = encoded_size(program);

	if (size > max_size || size > MAX_INPUT_SIZE)
		return 0;
	header->seed = input->seed;
	header->with_llvm = input->with_llvm;
	header->function_count = program->function_count;
	for (uint32_t i = 0; i < program->function_count; i++) {
		header->functions[i].length = program->functions[i].length;
		header->functions[i].global = program->functions[i].global;
		header->functions[i].is_target = program->targets >> i & 1;
		for (int j = 0; j < XDPB_MAX_ARGS; j++) {
			header->functions[i].kinds[j] = program->functions[i].params[j].kind;
			header->functions[i].sizes[j] = program->functions[i].params[j].size;
		}
	}
	memcpy(data + header_size(program->function_count), program->insns,
	       program->length * sizeof(program->insns[0]));
	return size;
}
