/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_TEST_HARNESS_H
#define XDPB_TEST_HARNESS_H

#include <stddef.h>

#include <CUnit/CUnit.h>

struct unit_test {
	const char *name;
	void (*run)(void);
};

#define UNIT_TEST(function) {#function, function}

/* Runs the tests as one CUnit suite and returns the exit status for meson. */
int unit_run(const char *suite_name, const struct unit_test *tests, size_t count);

#define UNIT_RUN(suite_name, tests) unit_run(suite_name, tests, sizeof(tests) / sizeof((tests)[0]))

/* Prints the reason and returns the exit status that meson reports as a skip. */
int unit_skip(const char *reason);

_Noreturn void unit_stop(const char *condition, const char *file, unsigned int line);

/* Like CU_ASSERT_FATAL, but static analysis can see that a failure ends the test. */
#define REQUIRE(condition)                                                                        \
	((condition) ? (void)CU_assertImplementation(CU_TRUE, __LINE__, #condition, __FILE__, "", \
	                                             CU_FALSE)                                    \
	             : unit_stop(#condition, __FILE__, __LINE__))

#endif
