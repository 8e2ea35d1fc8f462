/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPB_TEST_EAL_H
#define XDPB_TEST_EAL_H

#include <stdbool.h>

/* Starts the EAL on this thread alone, with no hugepages, devices, files or privilege. */
bool eal_start(void);

#endif
