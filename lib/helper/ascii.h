/* SPDX-License-Identifier: BSD-3-Clause */
/* Character classes as the kernel has them, whatever the application's locale. */
#ifndef XDPB_HELPER_ASCII_H
#define XDPB_HELPER_ASCII_H

#include <stdbool.h>
#include <stdint.h>

static inline bool
is_space(uint8_t c)
{
	return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xa0; /* Latin-1's no-break space */
}

static inline bool
is_digit(uint8_t c)
{
	return c >= '0' && c <= '9';
}

static inline uint8_t
to_lower(uint8_t c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline bool
is_letter(uint8_t c)
{
	return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

#endif
