/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: write_program NUMBER. Writes a seed for fuzz_soundness.c to standard output. */
#include <stdio.h>
#include <stdlib.h>

#include "program_input.h"

int
main(int argc, char **argv)
{
	static struct program_input input;
	uint8_t data[MAX_INPUT_SIZE];

	if (argc != 2)
		return EXIT_FAILURE;
	input_generate(&input, strtoull(argv[1], NULL, 0));
	input.with_llvm = input.seed % 8 == 0;
	return fwrite(data, input_encode(&input, data, sizeof(data)), 1, stdout) != 1;
}
