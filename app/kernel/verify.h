/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel's verifier about a program. */
#ifndef XDPBURST_APP_KERNEL_VERIFY_H
#define XDPBURST_APP_KERNEL_VERIFY_H

#include <jansson.h>

#include "subject.h"

/* Why this process cannot load XDP programs, for the caller to free(); NULL if it can. */
char *kernel_obstacle(void);

/* Fails with that reason. */
enum status kernel_probe(void);

/*
 * Loads the program into the kernel, with the subject's globals, and unloads it again. It need
 * not have loaded here. Sets "kernel" in `report`: {accepted} and, for a refusal, {reason, log}.
 * If the verifier gave no answer, `accepted` is null and there is a {reason}.
 *
 * Returns STATUS_NO for the verifier's refusal. Other failures print why.
 */
enum status kernel_verify(const struct subject *subject, struct xdpb_program *program,
                          json_t *report);

#endif
