/* SPDX-License-Identifier: BSD-3-Clause */
#include "progress.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

#define FIRST_DELAY_NS 500000000
#define INTERVAL_NS 200000000
#define ERASE_LINE "\r\033[K"

/* There is one terminal, so there is one line. */
static uint64_t next_update_ns;
static bool on_terminal;
static bool shown;

struct timespec
clock_timespec_in(uint32_t milliseconds)
{
	uint64_t then_ns = clock_now_ns() + (milliseconds * UINT64_C(1000000));

	return (struct timespec){(time_t)(then_ns / 1000000000), (long)(then_ns % 1000000000)};
}

bool
progress_due(void)
{
	if (next_update_ns == 0) {
		on_terminal = isatty(STDERR_FILENO);
		next_update_ns = clock_now_ns() + FIRST_DELAY_NS;
	}
	return on_terminal && clock_now_ns() >= next_update_ns;
}

void
progress_update(const char *activity, uint64_t packets, double fraction)
{
	if (!progress_due())
		return;
	next_update_ns = clock_now_ns() + INTERVAL_NS;
	fprintf(stderr, ERASE_LINE "%s: %" PRIu64 " packets", activity, packets);
	if (fraction >= 0)
		fprintf(stderr, " (%.0f%%)", 100 * fraction);
	shown = true;
}

void
progress_announce(const char *activity, const char *subject)
{
	shown = isatty(STDERR_FILENO);
	if (shown)
		fprintf(stderr, ERASE_LINE "%s: %s", activity, subject);
}

void
progress_clear(void)
{
	if (shown) {
		fputs(ERASE_LINE, stderr);
		shown = false;
	}
}
