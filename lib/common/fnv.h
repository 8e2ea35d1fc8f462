/* SPDX-License-Identifier: BSD-3-Clause */
/* FNV-1a, for digests that are stored: unlike the maps' own, it is the same in every process. */
#ifndef XDPB_COMMON_FNV_H
#define XDPB_COMMON_FNV_H

#include <stddef.h>
#include <stdint.h>

#define XDPB_FNV_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t
xdpb_fnv(uint64_t digest, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return digest;
}

#endif
