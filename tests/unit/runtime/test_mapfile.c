/* SPDX-License-Identifier: BSD-3-Clause */
/* What only the library shows of map files. Their syntax is tested through the command. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"

/* Single quotes stand for double ones. */
static struct xdpb_mapfile *
open_text(const char *text)
{
	char path[64];
	FILE *out = fdopen(memfd_create("maps", 0), "w");

	REQUIRE(out != NULL);
	for (; *text != '\0'; text++)
		fputc(*text == '\'' ? '"' : *text, out);
	fflush(out);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(out));

	struct xdpb_mapfile *file = xdpb_mapfile_open(path);
	fclose(out);
	return file;
}

static int
apply(const char *text)
{
	struct xdpb_mapfile *file = open_text(text);
	int result = file != NULL ? xdpb_mapfile_apply(file, object) : -errno;

	xdpb_mapfile_close(file);
	return result;
}

static char *
dump(void)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	REQUIRE(out != NULL);
	CU_ASSERT(xdpb_object_dump_maps(object, out, NULL) == 0);
	fclose(out);
	return text;
}

static void
a_bad_file_changes_nothing(void)
{
	static const char *const endings[] = {
		"'table': [{'key': 9, 'value': -1}]",
		"'table': [{'key': 8, 'value': 1}, {'key': 9, 'value': 1}]",
		"'jumps': [{'key': 4, 'value': 'ping'}]",
		"'jumps': [{'key': 2, 'value': 'jumbo'}]",
		"'jumps': [{'key': 2, 'value': 'refused'}]",
		"'groups': [{'key': 1, 'value': 'table'}]",
		"'ports': [{'key': 1, 'value': {'ifindex': 2, 'prog': 'ping'}}]",
		"'.rodata': [{'value': {'limit': 8}}]",
		"'ring': [{'value': 1}]",
		"'nothing': []",
	};
	char text[512];

	reopen();
	REQUIRE(apply("{'table': [{'key': 1, 'value': 1}]}") == 0);
	REQUIRE(xdpb_program_load(program("entry")) == 0);

	char *before = dump();
	uint32_t map_count = object->maps.count;
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++) {
		snprintf(text, sizeof(text),
		         "{'table': [{'key': 1, 'value': 2}], '.data': [{'value': {'counter': 0}}],"
		         " 'groups': [{'key': 0, 'value': 'east'}], 'east': [], %s}",
		         endings[i]);
		CU_ASSERT(apply(text) < 0);

		char *after = dump();
		CU_ASSERT_STRING_EQUAL(before, after);
		CU_ASSERT(object->maps.count == map_count);
		free(after);
	}
	free(before);
}

static void
present_and_repeated_keys_take_no_room(void)
{
	reopen();
	CU_ASSERT(apply("{'table': [{'key': 1, 'value': 1}, {'key': 2, 'value': 1}]}") == 0);
	CU_ASSERT(apply("{'table': [{'key': 1, 'value': 2}, {'key': 2, 'value': 2},"
	                " {'key': 1, 'value': 3}]}") == 0);
	CU_ASSERT(apply("{'table': [{'key': 3, 'value': 1}]}") == -EINVAL);
	CU_ASSERT(said("map 'table', entry 1 (line 1): the map is full: its max_entries is 2"));
}

static void
a_dump_reads_back_after_a_load(void)
{
	reopen();
	REQUIRE(xdpb_program_load(program("entry")) == 0);

	char *text = dump();
	CU_ASSERT(apply(text) == 0);
	free(text);
	CU_ASSERT(xdpb_object_set_global(object, "limit", "8") == -EPERM);
	CU_ASSERT(xdpb_object_set_global(object, "counter", "8") == 0);
}

static void
a_dump_leaves_untouched_pages_alone(void)
{
	struct rusage before;
	struct rusage after;

	reopen();
	REQUIRE(apply("{'huge': [{'key': 16777215, 'value': 5}]}") == 0);
	getrusage(RUSAGE_SELF, &before);

	char *text = dump();
	getrusage(RUSAGE_SELF, &after);
	CU_ASSERT(strstr(text, "{\"key\":16777215,\"value\":5}") != NULL);
	CU_ASSERT(after.ru_minflt - before.ru_minflt < 4096); /* of the array's 32,768 pages */
	free(text);
}

static void
a_failed_dump_is_reported(void)
{
	const char *const only[] = {"table", "tabel", NULL};
	const struct xdpb_dump_opts opts = {.size = sizeof(opts), .only = only};
	FILE *full = fopen("/dev/full", "w");

	reopen();
	REQUIRE(full != NULL);
	CU_ASSERT(xdpb_object_dump_maps(object, full, &opts) == -ENOENT && said("'table'?"));
	CU_ASSERT(xdpb_object_dump_maps(object, full, NULL) == -ENOSPC);
	fclose(full);
}

/* Appends each entry's key to a decimal number. */
static int
note_key(const void *key, const void *value, void *arg)
{
	uint32_t *digits = arg;

	*digits = (*digits * 10) + *(const uint32_t *)key;
	return *(const uint64_t *)value == 0;
}

static void
walks(void)
{
	struct xdpb_mapfile *file =
		open_text("{'table': [{'key': 7, 'value': 1}, {'key': 3, 'value': 0}]}");
	uint32_t digits = 0;

	reopen();
	REQUIRE(file != NULL && xdpb_mapfile_apply(file, object) == 0);
	CU_ASSERT(xdpb_mapfile_for_each(file, object, map("table"), note_key, &digits) == 1 &&
	          digits == 73);
	digits = 0;
	CU_ASSERT(xdpb_map_for_each(map("table"), note_key, &digits) == 1 && digits == 3);
	xdpb_mapfile_close(file);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(a_bad_file_changes_nothing),
		UNIT_TEST(present_and_repeated_keys_take_no_room),
		UNIT_TEST(a_dump_reads_back_after_a_load),
		UNIT_TEST(a_dump_leaves_untouched_pages_alone),
		UNIT_TEST(a_failed_dump_is_reported),
		UNIT_TEST(walks),
	};
	int status = UNIT_RUN("mapfile", tests);

	xdpb_object_close(object);
	return status;
}
