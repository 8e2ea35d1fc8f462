/* SPDX-License-Identifier: BSD-3-Clause */
/* A random change to JSON seldom leaves JSON, so half of the changes replace one whole value. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

static const char *const odd_values[] = {
	"0",
	"-1",
	"256",
	"65536",
	"4294967295",
	"4294967296",
	"18446744073709551615",
	"-9223372036854775809",
	"340282366920938463463374607431768211456",
	"1.5e3",
	"true",
	"null",
	"[]",
	"{}",
	"[[]]",
	"[\"0x01\", \"0x00\", \"0x00\", \"0x00\"]",
	"\"\"",
	"\"\\u0000\"",
	"\"\\u001b\\n\\\"\\\\\"",
	"\"\\ud83d\\ude00\"",
	"\"::/129\"",
	"\"0x\"",
};

struct piece {
	const uint8_t *start;
	size_t length;
};

/* The first string, number, list or object from `at` on. It need not be exact. */
static struct piece
find_value(const uint8_t *data, size_t size, size_t at)
{
	bool quoted = false;
	int depth = 0;

	while (at < size && (at == 0 || strchr(" [{", data[at - 1]) == NULL))
		at++;

	size_t end = at;
	for (; end < size; end++) {
		uint8_t byte = data[end];

		quoted ^= byte == '"';
		if (quoted)
			continue;
		if (depth == 0 && strchr(",:]}", byte) != NULL)
			break;
		depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
	}
	return (struct piece){data + at, end - at};
}

size_t
LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	if (size == 0 || rand_r(&seed) % 2 == 0)
		return LLVMFuzzerMutate(data, size, max_size);

	const size_t odd_count = sizeof(odd_values) / sizeof(odd_values[0]);
	const char *odd = odd_values[rand_r(&seed) % odd_count];
	struct piece old = find_value(data, size, rand_r(&seed) % size);
	struct piece new = rand_r(&seed) % 2 == 0 ? find_value(data, size, rand_r(&seed) % size)
	                                          : (struct piece){(const void *)odd, strlen(odd)};
	size_t start = old.start - data;
	uint8_t copy[1024];

	if (new.length > sizeof(copy) || size - old.length + new.length > max_size)
		return LLVMFuzzerMutate(data, size, max_size);
	memcpy(copy, new.start, new.length);
	memmove(data + start + new.length, old.start + old.length, size - start - old.length);
	memcpy(data + start, copy, new.length);
	return size - old.length + new.length;
}
