/* SPDX-License-Identifier: BSD-3-Clause */
#include "map/digest.h"

#include <sys/random.h>

#include "common/error.h"

/* The first hexadecimal digits of pi. */
const struct xdpb_digest_seed xdpb_digest_fixed_seed = {
	.keys = {
		{0x243f6a8885a308d3, 0x13198a2e03707344},
		{0xa4093822299f31d0, 0x082efa98ec4e6c89},
		{0x452821e638d01377, 0xbe5466cf34e90c6c},
		{0xc0ac29b7c97c50dd, 0x3f84d5b5b5470917},
	}};

bool
xdpb_digest_uses_aes(void)
{
#ifdef __x86_64__
	return __builtin_cpu_supports("aes");
#else
	return false;
#endif
}

int
xdpb_digest_seed_init(struct xdpb_digest_seed *seed)
{
	seed->aes = xdpb_digest_uses_aes();
	while (getrandom(seed->keys, sizeof(seed->keys), 0) < 0) {
		if (errno != EINTR)
			return xdpb_fail(errno, "cannot get a random seed: %s", strerror(errno));
	}
	return 0;
}
