/* SPDX-License-Identifier: BSD-3-Clause */
/* One comparison, whose results are both this side's and the seed for the other's. */
#ifndef XDPB_TEST_FUZZ_RECORDING_H
#define XDPB_TEST_FUZZ_RECORDING_H

#include "trial/results.h"

/* Call it once. The trial lasts as long as the process. */
const struct trial *recording_write(FILE *out);

#endif
