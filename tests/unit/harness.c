/* SPDX-License-Identifier: BSD-3-Clause */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

#include <CUnit/Basic.h>

enum {
	MESON_SKIP = 77
};

int
unit_run(const char *suite_name, const struct unit_test *tests, size_t count)
{
	if (CU_initialize_registry() != CUE_SUCCESS)
		return EXIT_FAILURE;

	CU_pSuite suite = CU_add_suite(suite_name, NULL, NULL);
	for (size_t i = 0; i < count; i++)
		if (CU_add_test(suite, tests[i].name, tests[i].run) == NULL)
			return EXIT_FAILURE;

	CU_basic_set_mode(CU_BRM_VERBOSE);
	CU_basic_run_tests();
	unsigned int failures = CU_get_number_of_failures();
	CU_cleanup_registry();
	return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int
unit_skip(const char *reason)
{
	printf("skipped: %s\n", reason);
	return MESON_SKIP;
}

void
unit_stop(const char *condition, const char *file, unsigned int line)
{
	CU_assertImplementation(CU_FALSE, line, condition, file, "", CU_TRUE);
	abort();
}
