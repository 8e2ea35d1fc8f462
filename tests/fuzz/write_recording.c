/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the seed for recorded results to standard output. */
#include "recording.h"

int
main(void)
{
	recording_write(stdout);
	return fflush(stdout) != 0;
}
