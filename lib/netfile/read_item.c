/* SPDX-License-Identifier: BSD-3-Clause */
/* One item from JSON. A failure says which member is at fault. */
#include <ctype.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <rte_common.h>
#include <rte_ether.h>

#include "common/error.h"
#include "mapfile/scalar.h"
#include "netfile/items.h"
#include "runtime/choices.h"

enum {
	MAX_TEXT = 64,
	IPV4_SIZE = 4,
	IPV6_SIZE = 16,
};

static int
fail_word(const struct xdpb_word *words, const char *text)
{
	struct xdpb_choices choices = {.wanted = text};

	for (; words->name != NULL; words++)
		xdpb_choices_add(&choices, words->name);
	return xdpb_fail(EINVAL, "'%s' has no meaning here: %s", text, xdpb_choices_hint(&choices));
}

static int
read_number(struct xdpb_json given, const struct xdpb_word *words, size_t size, uint32_t *number)
{
	const uint32_t most = (uint32_t)xdpb_bit_mask(size * CHAR_BIT);
	char text[MAX_TEXT];

	if (xdpb_number_read_u32(given, number) && *number <= most)
		return 0;
	if (words == NULL || !xdpb_json_text(given, text, sizeof(text)) ||
	    text[strspn(text, "0123456789")] == '\0') {
		snprintf(text, sizeof(text), "a %snumber from 0 to %u",
		         words != NULL ? "name or a " : "", most);
		return xdpb_json_expected(text, given);
	}
	for (const struct xdpb_word *word = words; word->name != NULL; word++) {
		if (strcmp(word->name, text) == 0) {
			*number = word->value;
			return 0;
		}
	}
	return fail_word(words, text);
}

static int
read_flags(const struct xdpb_item_member *member, struct xdpb_json given, void *item)
{
	struct xdpb_json each = {0};

	if (xdpb_json_kind(given) != XDPB_JSON_LIST)
		return xdpb_json_expected("a list of names", given);
	while (xdpb_json_next(given, &each)) {
		uint32_t flag = 0;
		int err = read_number(each, member->words, member->place.size, &flag);

		if (err != 0)
			return err;
		xdpb_place_set(item, member->place, xdpb_place_get(item, member->place) | flag);
	}
	return 0;
}

/* An address without a length stands for itself alone. */
static int
read_length(const char *digits, uint32_t most, uint32_t *length)
{
	char *end = NULL;
	const unsigned long number = digits != NULL ? strtoul(digits, &end, 10) : most;

	if (digits != NULL && (!isdigit((unsigned char)*digits) || *end != '\0' || number > most))
		return xdpb_fail(EINVAL, "expected a length from 0 to %u, not '%s'", most, digits);
	*length = (uint32_t)number;
	return 0;
}

static int
read_address(const struct xdpb_item_type *type, const struct xdpb_item_member *member,
             struct xdpb_json given, void *item)
{
	const bool is_prefix = member->kind == XDPB_MEMBER_PREFIX;
	const uint64_t earlier = xdpb_place_get(item, type->family);
	char text[MAX_TEXT] = "";
	char *digits = text;
	uint8_t bytes[XDPB_MAX_ADDRESS_SIZE];
	uint32_t length = 0;

	xdpb_json_text(given, text, sizeof(text));
	if (is_prefix)
		strsep(&digits, "/");

	const uint32_t size = xdpb_address_read(text, bytes);
	const uint64_t family = size == IPV4_SIZE ? AF_INET : AF_INET6;
	if (size != IPV4_SIZE && size != IPV6_SIZE)
		return xdpb_json_expected(
			is_prefix ? "an IPv4 or IPv6 prefix, such as \"192.0.2.0/24\""
				  : "an IPv4 or IPv6 address",
			given);
	if (earlier != 0 && earlier != family)
		return xdpb_fail(EINVAL, "%s is of another family than the rest of the %s", text,
		                 type->name);
	xdpb_place_set(item, type->family, family);
	memcpy((char *)item + member->place.offset, bytes, size);
	if (!is_prefix)
		return 0;

	int err = read_length(digits, size * CHAR_BIT, &length);
	xdpb_place_set(item, member->second, length);
	return err;
}

static int
read_mac(struct xdpb_json given, void *mac)
{
	char text[MAX_TEXT];
	uint8_t bytes[XDPB_MAX_ADDRESS_SIZE];

	if (!xdpb_json_text(given, text, sizeof(text)) ||
	    xdpb_address_read(text, bytes) != RTE_ETHER_ADDR_LEN)
		return xdpb_json_expected("a MAC address", given);
	memcpy(mac, bytes, RTE_ETHER_ADDR_LEN);
	return 0;
}

/* A name that is not UTF-8 comes as a list of its bytes. */
static int
read_name(struct xdpb_json given, char *name, size_t size)
{
	struct xdpb_json each = {0};
	bool fits = xdpb_json_kind(given) == XDPB_JSON_LIST;

	if (xdpb_json_text(given, name, size))
		return 0;
	for (size_t i = 0; fits && xdpb_json_next(given, &each); i++) {
		uint32_t byte = 0;

		fits = i < size - 1 && xdpb_number_read_u32(each, &byte) && byte <= UINT8_MAX;
		name[i] = (char)byte;
	}
	return fits ? 0 : xdpb_json_expected("a link's name", given);
}

static int
read_ports(struct xdpb_json given, uint16_t ports[2])
{
	struct xdpb_json each = {0};
	uint32_t numbers[2] = {0};
	size_t count = 0;

	while (xdpb_json_kind(given) == XDPB_JSON_LIST && xdpb_json_next(given, &each)) {
		int err = read_number(each, NULL, sizeof(ports[0]), &numbers[count++ % 2]);

		if (err != 0)
			return err;
	}
	if (count != 2 || numbers[0] > numbers[1])
		return xdpb_fail(EINVAL, "expected the first and the last port, such as [80, 89]");
	ports[0] = (uint16_t)numbers[0];
	ports[1] = (uint16_t)numbers[1];
	return 0;
}

static int
read_hops(const struct xdpb_item_member *member, struct xdpb_json given, void *item,
          xdpb_hop_list *hops)
{
	struct xdpb_json each = {0};

	if (hops == NULL || xdpb_json_kind(given) != XDPB_JSON_LIST)
		return xdpb_json_expected("a list of hops", given);
	hops->count = 0;
	while (xdpb_json_next(given, &each)) {
		struct xdpb_hop hop;
		int err = xdpb_item_read(&xdpb_hop_type, each, &hop, NULL);

		if (err != 0)
			return err;
		if (!XDPB_PUSH(hops, hop))
			return -ENOMEM;
	}
	xdpb_place_set(item, member->place, (uintptr_t)hops->items);
	xdpb_place_set(item, member->second, hops->count);
	return 0;
}

static int
read_member(const struct xdpb_item_type *type, const struct xdpb_item_member *member,
            struct xdpb_json given, void *item, xdpb_hop_list *hops)
{
	void *at = (char *)item + member->place.offset;
	uint32_t number = 0;
	int err;

	switch (member->kind) {
	case XDPB_MEMBER_NUMBER:
		err = read_number(given, member->words, member->place.size, &number);
		xdpb_place_set(item, member->place, number);
		if (member->flag != 0)
			xdpb_place_set(item, member->second,
			               xdpb_place_get(item, member->second) | member->flag);
		return err;
	case XDPB_MEMBER_FLAGS:
		return read_flags(member, given, item);
	case XDPB_MEMBER_ADDRESS:
	case XDPB_MEMBER_PREFIX:
		return read_address(type, member, given, item);
	case XDPB_MEMBER_MAC:
		return read_mac(given, at);
	case XDPB_MEMBER_NAME:
		return read_name(given, at, member->place.size);
	case XDPB_MEMBER_PORTS:
		return read_ports(given, at);
	case XDPB_MEMBER_HOPS:
		return read_hops(member, given, item, hops);
	}
	return 0;
}

int
xdpb_item_read(const struct xdpb_item_type *type, struct xdpb_json given, void *item,
               xdpb_hop_list *hops)
{
	const char *names[XDPB_MAX_MEMBERS];
	struct xdpb_json values[XDPB_MAX_MEMBERS];
	size_t count = 0;

	memset(item, 0, type->size);
	*(size_t *)item = type->size;
	if (xdpb_json_kind(given) != XDPB_JSON_OBJECT)
		return xdpb_json_expected("an object", given);
	for (; type->members[count].name != NULL; count++)
		names[count] = type->members[count].name;

	int err = xdpb_json_split(given, names, count, values);
	for (size_t i = 0; err == 0 && i < count; i++) {
		const struct xdpb_item_member *member = &type->members[i];

		if (values[i].start != NULL)
			err = xdpb_blame(member->name,
			                 read_member(type, member, values[i], item, hops));
		else if (member->is_required)
			err = xdpb_fail(EINVAL, "'%s' is missing", member->name);
	}
	return err;
}
