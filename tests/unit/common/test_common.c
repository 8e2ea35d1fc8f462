/* SPDX-License-Identifier: BSD-3-Clause */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <xdpburst/base.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/memory_limit.h"
#include "common/sized.h"
#include "harness.h"

static const char *
escaped(const char *text, size_t limit)
{
	static char out[64];

	return xdpb_text_escape(out, limit, text, strlen(text));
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

static void
put_file(const char *root, const char *name, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); slash != NULL; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}

	FILE *file = fopen(path, "we");
	REQUIRE(file != NULL);
	fputs(text, file);
	fclose(file);
}

static int
remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

/* On a machine with 1,000 bytes of memory and 100 of swap. */
static bool
limit_is(const char *root, uint64_t bytes, const char *set_by)
{
	struct xdpb_memory_limit limit = xdpb_memory_limit_in_cgroups(root, 1000, 100);

	return limit.bytes == bytes && strcmp(limit.set_by, set_by) == 0;
}

static void
cgroups_narrow_the_memory(void)
{
	char root[] = "/tmp/xdpburst-cgroups-XXXXXX";

	REQUIRE(mkdtemp(root) != NULL);
	CU_ASSERT(limit_is(root, 1100, "the machine"));

	put_file(root, "proc/self/cgroup", "0::/slice/unit\n");
	put_file(root, "sys/fs/cgroup/slice/unit/memory.max", "max\n");
	CU_ASSERT(limit_is(root, 1100, "the machine"));
	put_file(root, "sys/fs/cgroup/slice/memory.max", "500\n");
	CU_ASSERT(limit_is(root, 600, "the cgroup"));
	put_file(root, "sys/fs/cgroup/slice/unit/memory.swap.max", "0\n");
	CU_ASSERT(limit_is(root, 500, "the cgroup"));

	/* Version 1, in a container that has its own group as the mount. */
	put_file(root, "proc/self/cgroup", "5:cpu,cpuacct:/slice\n4:memory:/docker/1\n0::/\n");
	put_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
	CU_ASSERT(limit_is(root, 1100, "the machine"));
	put_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "300\n");
	put_file(root, "sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "350\n");
	CU_ASSERT(limit_is(root, 350, "the cgroup"));
	CU_ASSERT_EQUAL(nftw(root, remove_file, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(text_stays_text),
		UNIT_TEST(errors_take_context),
		UNIT_TEST(structures_can_grow),
		UNIT_TEST(arenas_and_vectors_keep_their_items),
		UNIT_TEST(cgroups_narrow_the_memory),
	};

	return UNIT_RUN("common", tests);
}
