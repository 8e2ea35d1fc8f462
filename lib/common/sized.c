/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/sized.h"

#include <string.h>

#include <rte_common.h>

#include "common/error.h"

enum {
	/* Far above any real structure; catches a size that was never set. */
	MAX_SIZE = 4096
};

static int
check_size(const void *theirs)
{
	size_t size = theirs != NULL ? *(const size_t *)theirs : 0;

	if (size < sizeof(size) || size > MAX_SIZE)
		return xdpb_fail(EINVAL, "a structure's size member is %zu: set it to its sizeof",
		                 size);
	return 0;
}

int
xdpb_sized_read(void *ours, size_t our_size, const void *theirs)
{
	memset(ours, 0, our_size);
	if (theirs == NULL)
		return 0;
	if (check_size(theirs) != 0)
		return -EINVAL;

	size_t size = *(const size_t *)theirs;
	for (size_t i = our_size; i < size; i++)
		if (((const char *)theirs)[i] != 0)
			return xdpb_fail(EINVAL,
			                 "an option is unknown to libxdpburst " XDPB_VERSION);
	memcpy(ours, theirs, RTE_MIN(size, our_size));
	return 0;
}

int
xdpb_sized_write(void *theirs, const void *ours, size_t our_size)
{
	if (check_size(theirs) != 0 || theirs == NULL)
		return -EINVAL;

	size_t size = *(size_t *)theirs;
	memset(theirs, 0, size);
	memcpy(theirs, ours, RTE_MIN(size, our_size));
	*(size_t *)theirs = size;
	return 0;
}
