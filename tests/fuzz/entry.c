/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins a target to libFuzzer. */
#include "fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one(data, size);
	return 0;
}
