/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <string.h>

#include <xdpburst/base.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/sized.h"
#include "harness.h"

static const char *
escaped(const char *text, size_t room)
{
	static char out[64];

	return xdpb_text_escape(out, room, text, strlen(text));
}

static void
text_stays_text(void)
{
	CU_ASSERT_STRING_EQUAL(escaped("gr\xc3\xbcn", 64), "gr\xc3\xbcn");
	CU_ASSERT_STRING_EQUAL(escaped("a\033[2J\n", 64), "a\\x1b[2J\\x0a");
	CU_ASSERT_STRING_EQUAL(escaped("\xc2\x9b|\xc0\xaf|\xff", 64),
	                       "\\xc2\\x9b|\\xc0\\xaf|\\xff");
	CU_ASSERT_STRING_EQUAL(escaped("ab\xc3\xbc", 4), "ab");
}

static void
errors_take_context(void)
{
	CU_ASSERT_EQUAL(xdpb_fail(EINVAL, "bad\tname"), -EINVAL);
	CU_ASSERT_EQUAL(xdpb_fail(ENOENT, "file: %s", xdpb_last_error()), -ENOENT);
	CU_ASSERT_STRING_EQUAL(xdpb_last_error(), "file: bad\\x09name");
}

static void
structures_can_grow(void)
{
	size_t older[2] = {sizeof(older), 7};
	size_t newer[3] = {sizeof(newer), 8, 9};

	CU_ASSERT_EQUAL(xdpb_sized_read(older, sizeof(older), newer), -EINVAL);
	newer[2] = 0;
	CU_ASSERT_EQUAL(xdpb_sized_read(older, sizeof(older), newer), 0);
	CU_ASSERT_EQUAL(older[1], 8);

	newer[2] = 9;
	CU_ASSERT_EQUAL(xdpb_sized_write(newer, older, sizeof(older)), 0);
	CU_ASSERT(newer[0] == sizeof(newer) && newer[1] == 8 && newer[2] == 0);
}

static void
arenas_and_vectors_keep_their_items(void)
{
	struct xdpb_arena arena = {0};
	XDPB_VECTOR(int *) numbers = {0};

	for (int i = 0; i < 10000; i++) {
		int *number = XDPB_ARENA_NEW(&arena, int, 1 + i % 50);

		REQUIRE(number != NULL && *number == 0);
		*number = i;
		REQUIRE(XDPB_PUSH(&numbers, number));
	}
	for (uint32_t i = 0; i < numbers.count; i++)
		CU_ASSERT_EQUAL(*numbers.items[i], (int)i);
	CU_ASSERT_PTR_NULL(xdpb_arena_alloc(&arena, SIZE_MAX / 2, 4));
	free((void *)numbers.items);
	xdpb_arena_free(&arena);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(text_stays_text),
		UNIT_TEST(errors_take_context),
		UNIT_TEST(structures_can_grow),
		UNIT_TEST(arenas_and_vectors_keep_their_items),
	};

	return UNIT_RUN("common", tests);
}
