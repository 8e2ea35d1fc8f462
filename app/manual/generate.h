/* SPDX-License-Identifier: BSD-3-Clause */
/* Each of these writes to standard output. */
#ifndef XDPBURST_APP_MANUAL_GENERATE_H
#define XDPBURST_APP_MANUAL_GENERATE_H

#include "command.h"

void man_write_overview(void);
void man_write_command(const struct command *command);

/* The arrays that completion.bash reads. */
void completion_write_tables(void);

#endif
