/* SPDX-License-Identifier: BSD-3-Clause */
/* A 64-bit digest that tells inputs apart. It detects accidents, not forgery. */
#ifndef XDPBURST_APP_TRIAL_DIGEST_H
#define XDPBURST_APP_TRIAL_DIGEST_H

#include <stddef.h>
#include <stdint.h>

#define DIGEST_START UINT64_C(0xcbf29ce484222325)

/* FNV-1a. */
static inline uint64_t
digest_add(uint64_t digest, const void *bytes, size_t length)
{
	const uint8_t *next = bytes;

	/* The analyser takes the upper bytes of a number for garbage. */
	for (size_t i = 0; i < length; i++)
		/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
		digest = (digest ^ next[i]) * UINT64_C(0x100000001b3);
	return digest;
}

#endif
