/* SPDX-License-Identifier: BSD-3-Clause */
/* Formatting and parsing, where the kernel cannot be asked: foreign pointers, and the log. */
#include "fixture.h"

static const char *
formatted(const char *format, const void *pointer)
{
	static char out[128];
	const uint64_t args[] = {(uintptr_t)pointer};

	return CALL(snprintf, out, sizeof(out), format, args, sizeof(args)) > 0 ? out : "error";
}

static void
pointers_are_followed_only_into_the_programs_memory(void)
{
	static const char foreign[16] = "secret";
	uint8_t *last = test_stack + TEST_STACK_SIZE - 4;

	begin();
	CU_ASSERT_STRING_EQUAL(formatted("<%s>", memcpy(last, "own", 4)), "<own>");
	CU_ASSERT_STRING_EQUAL(formatted("<%s>", memset(last, 'x', 4)), "<>");
	CU_ASSERT_STRING_EQUAL(formatted("<%s>", foreign), "<>");
	CU_ASSERT_STRING_EQUAL(formatted("<%pks>", NULL), "<>");
	CU_ASSERT_STRING_EQUAL(formatted("%pI4", test_run->data), "1.2.3.4");
	CU_ASSERT_STRING_EQUAL(formatted("%pI4", test_run->data_end - 3), "0.0.0.0");
	CU_ASSERT_STRING_EQUAL(formatted("%pi6", foreign), "00000000000000000000000000000000");
	CU_ASSERT_STRING_EQUAL(formatted("%n", last), "error");
}

static void
output_is_cut_to_its_buffer(void)
{
	static const uint64_t args[] = {7};
	char out[] = "........";

	begin();
	CU_ASSERT_EQUAL(CALL(snprintf, out, 4, "%1000000d", args, 8), 1000001);
	CU_ASSERT(memcmp(out, "   \0....", sizeof(out)) == 0);
	CU_ASSERT_EQUAL(CALL(snprintf, NULL, 100, "%d", args, 8), 2);
	CU_ASSERT_EQUAL(CALL(snprintf, out, 4, "%d", NULL, 8), -EINVAL);
	CU_ASSERT_EQUAL(CALL(snprintf, out, 4, "%d%d", args, 8), -EINVAL);
	CU_ASSERT_EQUAL(CALL(snprintf, out, 4, "%d", test_stack, 13 * 8), -EINVAL);
}

static void
printk_writes_lines_to_the_log(void)
{
	static const char three[] = "%d %llx %c\n";
	static const char wide[] = "%2000d";
	static const uint64_t args[] = {1};

	begin();
	CU_ASSERT_EQUAL(CALL(trace_printk, three, sizeof(three), -1, UINT64_C(1) << 32, 'z'), 15);
	CU_ASSERT_STRING_EQUAL(take_records(test_run->scope->log).data, "-1 100000000 z\n");
	CU_ASSERT_EQUAL(CALL(trace_printk, three, sizeof(three) - 1), -EINVAL);
	CU_ASSERT_EQUAL(CALL(trace_printk, three, 0), -EINVAL);
	CU_ASSERT_EQUAL(take_records(test_run->scope->log).count, 0);

	/* Lines are cut, and a full log is not the program's concern. */
	for (int line = 0; line < 10; line++)
		CU_ASSERT_EQUAL(CALL(trace_vprintk, wide, sizeof(wide), args, sizeof(args)), 2000);

	struct records records = take_records(test_run->scope->log);

	CU_ASSERT(records.count == 3 && records.size == 1023);
}

static void
parsing_stops_at_the_given_length(void)
{
	int64_t number = 1;

	begin();
	CU_ASSERT(CALL(strtol, " -1234", 4, 10, &number) == 4 && number == -12);
	CU_ASSERT(CALL(strtol, "   7", 3, 10, &number) == -EINVAL && number == 0);
	CU_ASSERT_EQUAL(CALL(strtoul, "7", 0, 10, &number), -EINVAL);
	CU_ASSERT_EQUAL(CALL(strncmp, "abcx", 3, "abcd"), 0);
	CU_ASSERT_EQUAL(CALL(strncmp, "ab\xff", 3, "ab"), 1);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(pointers_are_followed_only_into_the_programs_memory),
		UNIT_TEST(output_is_cut_to_its_buffer),
		UNIT_TEST(printk_writes_lines_to_the_log),
		UNIT_TEST(parsing_stops_at_the_given_length),
	};

	return UNIT_RUN("text helpers", tests);
}
