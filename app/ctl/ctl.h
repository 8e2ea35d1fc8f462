/* SPDX-License-Identifier: BSD-3-Clause */
/* What the forwarder needs of `xdpburst ctl`. */
#ifndef XDPBURST_APP_CTL_CTL_H
#define XDPBURST_APP_CTL_CTL_H

/*
 * Where to listen, for the caller to free(). `given` is a path if it has a slash, otherwise a name
 * in the user's directory of sockets, which this creates. With NULL the name is the process id.
 * NULL, after a warning, if that directory cannot be used.
 */
char *ctl_socket_path(const char *given);

#endif
