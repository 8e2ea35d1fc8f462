/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Formatting takes two passes, as in the kernel. The first checks the format and copies what the
 * arguments point to, so the output may overlap them. The second writes the text.
 */
#include "helper/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "helper/character.h"
#include "helper/table.h"

enum {
	ARG_SPACE = 512,
	MAX_WIDTH = (1 << 23) - 1,
	POINTER_WIDTH = 16,
	DELETE = 0x7f,
};

/* One conversion, ready to be padded and written. */
struct field {
	size_t start; /* its place in the format */
	size_t end;
	uint32_t width;
	bool left;
	bool zero_padded;
	char positive_sign; /* '+', ' ' or NUL */
	char sign;
	const char *text;
	size_t length;
	char digits[sizeof("18446744073709551615")];
};

struct parser {
	struct xdpb_run *run;
	const struct xdpb_format *format;
	size_t position;
	struct field fields[XDPB_MAX_FORMAT_ARGS];
	uint32_t field_count;
	size_t space_used; /* numbers are counted too, to run out where the kernel does */
	char space[ARG_SPACE];
};

struct output {
	char *text;
	size_t capacity;
	size_t length;
};

static uint8_t
peek(const struct parser *parser, size_t ahead)
{
	size_t at = parser->position + ahead;

	return at < parser->format->length ? (uint8_t)parser->format->text[at] : '\0';
}

static bool
accept(struct parser *parser, const char *text)
{
	size_t length = strlen(text);

	for (size_t i = 0; i < length; i++) {
		if (peek(parser, i) != (uint8_t)text[i])
			return false;
	}
	parser->position += length;
	return true;
}

static bool
at_word_end(const struct parser *parser)
{
	return !is_letter(peek(parser, 0)) && !is_digit(peek(parser, 0));
}

static void
parse_padding(struct parser *parser, struct field *field)
{
	for (;;) {
		if (accept(parser, "0"))
			field->zero_padded = true;
		else if (accept(parser, "-"))
			field->left = true;
		else if (accept(parser, "+"))
			field->positive_sign = '+';
		else if (!accept(parser, " "))
			break;
		else if (field->positive_sign != '+')
			field->positive_sign = ' ';
	}
	for (uint8_t c; is_digit(c = peek(parser, 0)); parser->position++)
		field->width = RTE_MIN(field->width * 10 + (c - '0'), (uint32_t)MAX_WIDTH);
}

static int
claim_space(struct parser *parser, size_t alignment, size_t size)
{
	size_t start = RTE_ALIGN_CEIL(parser->space_used, alignment);

	if (start + size > ARG_SPACE)
		return -ENOSPC;
	parser->space_used = start + size;
	return 0;
}

static void
set_digits(struct field *field, uint64_t value, unsigned int base, const char *alphabet)
{
	char *end = field->digits + sizeof(field->digits);
	char *first = end;

	do {
		*--first = alphabet[value % base];
		value /= base;
	} while (value != 0);
	field->text = first;
	field->length = (size_t)(end - first);
}

static int
parse_integer(struct parser *parser, struct field *field, uint64_t value)
{
	bool wide = accept(parser, "ll") || accept(parser, "l");

	if (accept(parser, "d") || accept(parser, "i")) {
		int64_t number = wide ? (int64_t)value : (int32_t)value;

		field->sign = (char)(number < 0 ? '-' : field->positive_sign);
		set_digits(field, number < 0 ? -(uint64_t)number : (uint64_t)number, 10,
		           "0123456789");
	} else {
		value = wide ? value : (uint32_t)value;
		if (accept(parser, "u"))
			set_digits(field, value, 10, "0123456789");
		else if (accept(parser, "x"))
			set_digits(field, value, 16, "0123456789abcdef");
		else if (accept(parser, "X"))
			set_digits(field, value, 16, "0123456789ABCDEF");
		else
			return -EINVAL;
	}
	return claim_space(parser, sizeof(uint32_t), wide ? sizeof(uint64_t) : sizeof(uint32_t));
}

static int
take_character(struct parser *parser, struct field *field, uint64_t value)
{
	field->digits[0] = (char)value;
	field->text = field->digits;
	field->length = 1;
	field->zero_padded = false;
	return claim_space(parser, 1, 1);
}

/* A string that leaves the program's memory before its NUL counts as empty. */
static int
take_string(struct parser *parser, struct field *field, uint64_t address)
{
	char *copy = parser->space + parser->space_used;
	size_t left = ARG_SPACE - parser->space_used;
	size_t length = 0;

	if (!at_word_end(parser))
		return -EINVAL;
	for (; length + 1 < left; length++) {
		const char *next = as_pointer(address + length);

		if (!xdpb_run_owns(parser->run, next, 1)) {
			length = 0;
			break;
		}
		copy[length] = *next;
		if (copy[length] == '\0')
			break;
	}
	field->text = copy;
	field->length = length;
	field->zero_padded = false;
	return claim_space(parser, 1, length + 1);
}

/* The forms of %p that print the bytes of a network address. */
static const struct address_form {
	const char *name;
	uint8_t size;
	uint8_t group; /* bytes between separators */
	const char *separator;
	uint8_t base;
	uint8_t digits; /* the least for each byte */
} address_forms[] = {
	{"I4", 4, 1, ".", 10, 1},
	{"i4", 4, 1, ".", 10, 3},
	{"I6", 16, 2, ":", 16, 2},
	{"i6", 16, 2, "", 16, 2},
};

static int
take_address(struct parser *parser, struct field *field, const struct address_form *form,
             uint64_t address)
{
	uint8_t bytes[16] = {0};
	char text[sizeof("0000:0000:0000:0000:0000:0000:0000:0000")];
	size_t left = ARG_SPACE - parser->space_used;
	size_t length = 0;

	if (left < form->size)
		return -ENOSPC;
	if (xdpb_run_owns(parser->run, as_pointer(address), form->size))
		memcpy(bytes, as_pointer(address), form->size);
	for (size_t i = 0; i < form->size; i++) {
		const char *separator = i != 0 && i % form->group == 0 ? form->separator : "";

		length += (size_t)snprintf(text + length, sizeof(text) - length,
		                           form->base == 10 ? "%s%0*u" : "%s%0*x", separator,
		                           form->digits, bytes[i]);
	}
	field->length = RTE_MIN(length, left - 1);
	field->text = memcpy(parser->space + parser->space_used, text, field->length);
	field->width = 0;
	return claim_space(parser, 1, field->length + 1);
}

/* There are no kernel symbols to name, and addresses are no secret from the application. */
static int
take_pointer(struct parser *parser, struct field *field, uint64_t value, bool symbolic)
{
	if (symbolic) {
		field->text = field->digits;
		field->length =
			(size_t)snprintf(field->digits, sizeof(field->digits), "0x%" PRIx64, value);
		field->zero_padded = false;
	} else {
		set_digits(field, value, 16, "0123456789abcdef");
		if (field->width == 0) {
			field->width = POINTER_WIDTH;
			field->zero_padded = true;
		}
	}
	return claim_space(parser, sizeof(uint32_t), sizeof(uint64_t));
}

static int
parse_pointer_kind(struct parser *parser, struct field *field, uint64_t value)
{
	if (accept(parser, "ks") || accept(parser, "us")) {
		field->width = 0;
		return take_string(parser, field, value);
	}
	if (at_word_end(parser) || accept(parser, "K") || accept(parser, "x"))
		return take_pointer(parser, field, value, false);
	if (accept(parser, "s") || accept(parser, "S") || accept(parser, "B"))
		return take_pointer(parser, field, value, true);
	for (size_t i = 0; i < RTE_DIM(address_forms); i++) {
		if (accept(parser, address_forms[i].name))
			return take_address(parser, field, &address_forms[i], value);
	}
	return -EINVAL;
}

static int
parse_field(struct parser *parser, struct field *field, uint64_t value)
{
	parse_padding(parser, field);
	if (accept(parser, "s"))
		return take_string(parser, field, value);
	if (accept(parser, "c"))
		return take_character(parser, field, value);
	if (!accept(parser, "p"))
		return parse_integer(parser, field, value);

	int err = parse_pointer_kind(parser, field, value);

	/* The kernel swallows the rest of the word, such as the "c" of %pI6c. */
	while (!at_word_end(parser))
		parser->position++;
	return err;
}

static int
parse(struct parser *parser)
{
	const struct xdpb_format *format = parser->format;

	while (parser->position < format->length) {
		size_t start = parser->position;
		uint8_t c = peek(parser, 0);

		if ((c < ' ' && !is_space(c)) || c == DELETE)
			return -EINVAL;
		parser->position++;
		if (c != '%' || accept(parser, "%"))
			continue;
		if (parser->field_count == format->arg_count)
			return -EINVAL;

		struct field *field = &parser->fields[parser->field_count];

		*field = (struct field){.start = start};

		int err = parse_field(parser, field, format->args[parser->field_count++]);

		if (err != 0)
			return err;
		field->end = parser->position;
	}
	return 0;
}

static void
repeat(struct output *output, char c, size_t count)
{
	if (output->length < output->capacity)
		memset(output->text + output->length, c,
		       RTE_MIN(count, output->capacity - output->length));
	output->length += count;
}

static void
write_literal(struct output *output, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i += text[i] == '%' ? 2 : 1)
		repeat(output, text[i], 1);
}

static void
write_field(struct output *output, const struct field *field)
{
	size_t sign_length = field->sign != '\0';
	size_t length = sign_length + field->length;
	size_t padding = field->width > length ? field->width - length : 0;

	repeat(output, ' ', !field->left && !field->zero_padded ? padding : 0);
	repeat(output, field->sign, sign_length);
	repeat(output, '0', !field->left && field->zero_padded ? padding : 0);
	for (size_t i = 0; i < field->length; i++)
		repeat(output, field->text[i], 1);
	repeat(output, ' ', field->left ? padding : 0);
}

int
xdpb_format(struct xdpb_run *run, const struct xdpb_format *format, char *out, size_t size)
{
	struct parser parser = {.run = run, .format = format};
	struct output output = {.text = out, .capacity = size != 0 ? size - 1 : 0};
	size_t position = 0;
	int err = parse(&parser);

	if (err != 0)
		return err;
	for (uint32_t i = 0; i < parser.field_count; i++) {
		write_literal(&output, format->text + position, parser.fields[i].start - position);
		write_field(&output, &parser.fields[i]);
		position = parser.fields[i].end;
	}
	write_literal(&output, format->text + position, format->length - position);
	if (size != 0)
		out[RTE_MIN(output.length, output.capacity)] = '\0';
	return (int)output.length;
}
