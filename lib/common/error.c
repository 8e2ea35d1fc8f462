/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_errno.h>

#include <xdpburst/base.h>

enum {
	MESSAGE_SIZE = 4096
};

static _Thread_local char message[MESSAGE_SIZE];

void
xdpb_set_error(int code, const char *format, ...)
{
	char raw[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	xdpb_text_escape(message, sizeof(message), raw, strlen(raw));
	rte_errno = code;
	errno = code;
}

int
xdpb_blame(const char *name, int result)
{
	return result < 0 && name[0] != '\0' ? xdpb_fail(-result, "%s: %s", name, xdpb_last_error())
	                                     : result;
}

const char *
xdpb_last_error(void)
{
	return message;
}

const char *
xdpb_version(void)
{
	return XDPB_VERSION;
}
