/* SPDX-License-Identifier: BSD-3-Clause */
/* One line of progress on standard error, shown only on a terminal and only after half a second. */
#ifndef XDPBURST_APP_PROGRESS_H
#define XDPBURST_APP_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Cheap enough to call once a burst. `fraction` is from 0 to 1, or negative if unknown. */
void progress_update(const char *activity, uint64_t packets, double fraction);

/* Shows at once what is about to take long. The text must be safe for a terminal. */
void progress_announce(const char *activity, const char *subject);

/* Whether progress_update() would print now, for a caller whose figures take work. */
bool progress_due(void);

/* Erases the line. Messages and reports do so themselves. */
void progress_clear(void);

/* What that clock will read so much later. */
struct timespec clock_timespec_in(uint32_t milliseconds);

#endif
