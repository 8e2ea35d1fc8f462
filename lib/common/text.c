/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <xdpburst/base.h>

/* Controls, and the marks that reorder or break a line on a terminal. */
static bool
is_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* The length of the printable UTF-8 character that starts `text`, or 0. */
static size_t
printable_length(const unsigned char *text, size_t available)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

	if (text[0] < 0x80)
		return is_control(text[0]) ? 0 : 1;

	size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
	if (length < 2 || length > 4 || length > available)
		return 0;

	uint32_t point = text[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3f);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	return is_control(point) ? 0 : length;
}

char *
xdpb_text_escape(char *out, size_t out_size, const char *text, size_t length)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t used = 0;

	if (out_size == 0)
		return out;
	for (size_t i = 0; i < length;) {
		size_t printable = printable_length(bytes + i, length - i);
		size_t needed = printable != 0 ? printable : strlen("\\xNN");

		if (used + needed >= out_size)
			break;
		if (printable != 0) {
			memcpy(out + used, bytes + i, printable);
			i += printable;
		} else {
			snprintf(out + used, needed + 1, "\\x%02x", bytes[i++]);
		}
		used += needed;
	}
	out[used] = '\0';
	return out;
}
