/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst bench with no operands: runs the experiments, and reports them with the machine. */
#ifndef XDPBURST_APP_BENCH_SUITE_H
#define XDPBURST_APP_BENCH_SUITE_H

#include "message.h"
#include "shared_options.h"

struct suite_options {
	struct string_list only;
	const char *job;
	const char *way;
	bool quick;
};

extern const struct option_spec suite_option_specs[];

enum status suite_run(const struct shared_options *shared, const struct suite_options *options);

#endif
