/* SPDX-License-Identifier: BSD-3-Clause */
#include "program_input.h"

#include <string.h>

#include "generator.h"
#include "world.h"

/* The instructions follow. */
struct header {
	uint64_t seed;
	uint8_t with_llvm;
	struct {
		uint16_t length; /* 0 past the last function */
		uint8_t global;
		uint8_t kinds[XDPB_MAX_ARGS];
		uint8_t sizes[XDPB_MAX_ARGS];
	} __attribute__((packed)) functions[MAX_FUNCTIONS];
} __attribute__((packed));

static size_t
encoded_size(const struct program *program)
{
	return sizeof(struct header) + program->length * sizeof(program->insns[0]);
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

	if (size <= sizeof(*header) || size > MAX_INPUT_SIZE)
		return false;
	input->seed = header->seed;
	input->with_llvm = header->with_llvm != 0;
	program->length = program->function_count = 0;
	for (int i = 0; i < MAX_FUNCTIONS && header->functions[i].length != 0; i++) {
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
	}
	if (encoded_size(program) != size)
		return false;
	memcpy(program->insns, header + 1, size - sizeof(*header));
	return maps_exist(program);
}

size_t
input_encode(const struct program_input *input, uint8_t *data, size_t max_size)
{
	const struct program *program = &input->program;
	struct header header = {.seed = input->seed, .with_llvm = input->with_llvm};
	size_t size = encoded_size(program);

	if (size > max_size || size > MAX_INPUT_SIZE)
		return 0;
	for (uint32_t i = 0; i < program->function_count; i++) {
		header.functions[i].length = program->functions[i].length;
		header.functions[i].global = program->functions[i].global;
		for (int j = 0; j < XDPB_MAX_ARGS; j++) {
			header.functions[i].kinds[j] = program->functions[i].params[j].kind;
			header.functions[i].sizes[j] = program->functions[i].params[j].size;
		}
	}
	memcpy(data, &header, sizeof(header));
	memcpy(data + sizeof(header), program->insns, size - sizeof(header));
	return size;
}
