/* SPDX-License-Identifier: BSD-3-Clause */
/* Probing, where the kernel cannot be asked: the edges of the program's memory. */
#include "fixture.h"
#include "helper/secret.h"

static const char foreign[] = "secret";

static void
foreign_memory_is_unreadable(void)
{
	static const char *const of_two[] = {"bpf_strcmp",  "bpf_strcasecmp", "bpf_strncasecmp",
	                                     "bpf_strspn",  "bpf_strcspn",    "bpf_strstr",
	                                     "bpf_strnstr", "bpf_strcasestr", "bpf_strncasestr"};
	static const char *const of_one[] = {"bpf_strchr",  "bpf_strchrnul", "bpf_strnchr",
	                                     "bpf_strrchr", "bpf_strlen",    "bpf_strnlen"};
	const uint64_t own = (uintptr_t)test_stack;
	const uint64_t other = (uintptr_t)foreign;
	char out[] = "........";

	begin();
	for (size_t i = 0; i < RTE_DIM(of_two); i++) {
		CU_ASSERT_EQUAL(call_helper(of_two[i], (uint64_t[5]){own, other, 4}), -ERANGE);
		CU_ASSERT_EQUAL(call_helper(of_two[i], (uint64_t[5]){other, own, 4}), -ERANGE);
	}
	for (size_t i = 0; i < RTE_DIM(of_one); i++)
		CU_ASSERT_EQUAL(call_helper(of_one[i], (uint64_t[5]){other, 'e', 'e'}), -ERANGE);
	CU_ASSERT_EQUAL(CALL(probe_read_kernel, out, 2, foreign), -ERANGE);
	CU_ASSERT_EQUAL(CALL(probe_read_kernel_str, out + 3, 2, foreign), -ERANGE);
	CU_ASSERT_EQUAL(CALL(probe_read_kernel, out + 6, 1, &xdpb_process_secret), -ERANGE);
	CU_ASSERT(memcmp(out, "\0\0.\0\0.\0.", sizeof(out)) == 0);
}

/* `text` has `size` bytes before the program's memory ends. */
static void
check_edge(uint8_t *text, uint32_t size)
{
	uint8_t out[TEST_STACK_SIZE / 2];

	memset(text, 'x', size);
	CU_ASSERT_EQUAL(CALL(strlen, text), -EFAULT);
	CU_ASSERT_EQUAL(CALL(strrchr, text, 'x'), -EFAULT);
	CU_ASSERT_EQUAL(CALL(strcmp, text, text), -EFAULT);
	CU_ASSERT_EQUAL(CALL(strspn, text, text), -EFAULT);
	CU_ASSERT_EQUAL(CALL(strstr, text, text), -EFAULT);
	CU_ASSERT_EQUAL(CALL(strnlen, text, size), size);
	CU_ASSERT_EQUAL(CALL(strnchr, text, size, 'y'), -ENOENT);
	CU_ASSERT_EQUAL(CALL(strncasecmp, text, text, size), 0);
	CU_ASSERT_EQUAL(CALL(strchr, text, 'x'), 0);
	CU_ASSERT(CALL(probe_read_kernel, out, size, text) == 0 && out[size - 1] == 'x');
	CU_ASSERT(CALL(probe_read_kernel, out, size + 1, text) == -EFAULT && out[0] == 0);
	CU_ASSERT(CALL(probe_read_kernel_str, out, size, text) == size && out[size - 1] == 0);
	CU_ASSERT(CALL(probe_read_kernel_str, out, size + 1, text) == -EFAULT && out[0] == 0);
	text[size - 1] = '\0';
	CU_ASSERT_EQUAL(CALL(strlen, text), size - 1);
}

static void
reading_stops_where_the_programs_memory_does(void)
{
	const uint32_t key = 0;

	for (uint32_t size = 1; size < 300; size += 1 + size / 8) {
		begin();
		SET_PACKET({128, 300, 64});
		check_edge(test_stack + TEST_STACK_SIZE - size, size);
		check_edge(test_run->data_end - size, size);
		check_edge(CALL_FOR_POINTER(map_lookup_elem,
		                            add_map(BPF_MAP_TYPE_ARRAY, sizeof(key), size, 1),
		                            &key),
		           size);
	}
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(foreign_memory_is_unreadable),
		UNIT_TEST(reading_stops_where_the_programs_memory_does),
	};

	return UNIT_RUN("probing helpers", tests);
}
