/* SPDX-License-Identifier: BSD-3-Clause */
/* Character classes as the kernel has them: Latin-1, whatever the application's locale. */
#ifndef XDPB_HELPER_CHARACTER_H
#define XDPB_HELPER_CHARACTER_H

#include <stdbool.h>
#include <stdint.h>

static inline bool
is_space(uint8_t c)
{
	return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xa0; /* the no-break space */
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
	bool accented = c >= 0xc0 && c != 0xd7 && c != 0xf7;

	return accented || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}

#endif
