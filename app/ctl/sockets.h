/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the socket to talk to. ctl.h has the other half: where to listen. */
#ifndef XDPBURST_APP_CTL_SOCKETS_H
#define XDPBURST_APP_CTL_SOCKETS_H

#include "message.h"

/* Connects to a path, to a name, or with NULL to the only forwarder of this user. */
enum status sockets_connect(const char *given, int *fd);

#endif
