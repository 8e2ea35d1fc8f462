/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The raw SYN cookie helpers, with the kernel's MSS values, lifetime and errors. A cookie is:
 *
 *     bits 0-1    the MSS's place in its table
 *     bit 2       the lowest bit of the minute in which it was made
 *     bits 3-31   those bits of a SipHash-2-4
 *
 * The hash covers both addresses, both ports and the SYN's sequence number, as they are on the
 * wire, and then 4 times the minute plus the MSS's place, as 4 little-endian bytes. So making or
 * checking a cookie takes one hash, and a guess is right once in 2^29 tries, as in Linux.
 *
 * Minutes are the wall clock's, since the secret can outlast a boot. app/kernel/substitute_cookie.c
 * has the same cookie as BPF instructions.
 */
#include "helper/table.h"

#include <errno.h>
#include <string.h>

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>

#include <rte_byteorder.h>

#include "common/clock.h"
#include "helper/secret.h"
#include "helper/siphash.h"

enum {
	MSS_CHOICES = 4,
	PLAIN_BITS = 7,
	SECONDS_PER_MINUTE = 60,
	OPTION_END = 0,
	OPTION_PADDING = 1,
	OPTION_MSS = 2,
	OPTION_MSS_SIZE = 4,
	LARGEST_MSS = 8940,
};

struct family {
	uint8_t addresses; /* where they start in the IP header */
	uint8_t address_words;
	uint16_t mss[MSS_CHOICES];
};

static const struct family ipv4 = {offsetof(struct iphdr, saddr), 1, {536, 1300, 1440, 1460}};
static const struct family ipv6 = {
	offsetof(struct ipv6hdr, saddr), 4, {1220, 1420, 1440, LARGEST_MSS}};

static inline uint32_t
this_minute(const struct xdpb_run *run)
{
	struct timespec now;

	if (run->packet_times != NULL)
		return run->packet_times[run->index] / (SECONDS_PER_MINUTE * XDPB_NS_PER_SECOND);
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return (uint64_t)now.tv_sec / SECONDS_PER_MINUTE;
}

static inline uint32_t
load32(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* `stamp` is 4 times the minute plus the MSS's place. `sequence` is in network order. */
static __rte_always_inline uint32_t
make_cookie(const struct xdpb_run *run, const struct family *family, const uint8_t *ip,
            const uint8_t *tcp, uint32_t sequence, uint32_t stamp)
{
	const struct xdpb_secret *secret = run->services->secret ?: &xdpb_process_secret;
	struct xdpb_siphash hash =
		xdpb_siphash_start(__atomic_load_n(&secret->words[0], __ATOMIC_RELAXED),
	                           __atomic_load_n(&secret->words[1], __ATOMIC_RELAXED));
	const uint8_t *next = ip + family->addresses;

	for (unsigned int i = 0; i < family->address_words; i++, next += sizeof(uint64_t))
		xdpb_siphash_add(&hash, load32(next) | (uint64_t)load32(next + 4) << 32);
	xdpb_siphash_add(&hash, load32(tcp) | (uint64_t)sequence << 32);

	uint32_t digest = xdpb_siphash_end(&hash, stamp, 8 * family->address_words + 12);

	return (digest & ~PLAIN_BITS) | (stamp & PLAIN_BITS);
}

/* The last that is not 0, up to a malformed option. 0 if there is none. */
static inline uint16_t
offered_mss(const uint8_t *tcp, uint32_t length)
{
	uint16_t mss = 0;

	for (uint32_t at = sizeof(struct tcphdr); at + OPTION_MSS_SIZE <= length;) {
		uint8_t kind = tcp[at];
		uint8_t size = kind == OPTION_PADDING ? 1 : tcp[at + 1];

		if (kind == OPTION_END || (kind != OPTION_PADDING && size < 2))
			break;
		if (kind == OPTION_MSS && size == OPTION_MSS_SIZE)
			mss = (tcp[at + 2] << 8 | tcp[at + 3]) ?: mss;
		at += size;
	}
	return mss;
}

static __rte_always_inline uint64_t
generate(const struct xdpb_run *run, const struct family *family, const uint8_t *ip,
         const uint8_t *tcp, uint32_t length)
{
	const size_t data_offset = offsetof(struct tcphdr, ack_seq) + sizeof(uint32_t);

	if (length < sizeof(struct tcphdr) || length != (tcp[data_offset] >> 4) * 4U)
		return from_signed(-EINVAL);

	uint32_t minute = this_minute(run);
	uint16_t mss = offered_mss(tcp, length);
	uint32_t place =
		(mss >= family->mss[1]) + (mss >= family->mss[2]) + (mss >= family->mss[3]);

	return (uint64_t)family->mss[place] << 32 |
	       make_cookie(run, family, ip, tcp, load32(tcp + offsetof(struct tcphdr, seq)),
	                   minute * MSS_CHOICES + place);
}

/* A cookie holds in its own minute and the next. */
static __rte_always_inline uint64_t
check(const struct xdpb_run *run, const struct family *family, const uint8_t *ip,
      const uint8_t *tcp)
{
	uint32_t minute = this_minute(run);
	uint32_t sequence = rte_be_to_cpu_32(load32(tcp + offsetof(struct tcphdr, seq))) - 1;
	uint32_t cookie = rte_be_to_cpu_32(load32(tcp + offsetof(struct tcphdr, ack_seq))) - 1;

	minute -= (minute ^ cookie / MSS_CHOICES) & 1;

	uint32_t right = make_cookie(run, family, ip, tcp, rte_cpu_to_be_32(sequence),
	                             minute * MSS_CHOICES + cookie % MSS_CHOICES);

	return from_signed(cookie == right ? 0 : -EACCES);
}

HELPER(generate_ipv4, ip, tcp, length)
{
	return generate(run, &ipv4, as_pointer(ip), as_pointer(tcp), (uint32_t)length);
}

HELPER(generate_ipv6, ip, tcp, length)
{
	return generate(run, &ipv6, as_pointer(ip), as_pointer(tcp), (uint32_t)length);
}

HELPER(check_ipv4, ip, tcp)
{
	return check(run, &ipv4, as_pointer(ip), as_pointer(tcp));
}

HELPER(check_ipv6, ip, tcp)
{
	return check(run, &ipv6, as_pointer(ip), as_pointer(tcp));
}

enum {
	COOKIES = XDPB_HELPER_GPL_ONLY | XDPB_HELPER_USES_CLOCK | XDPB_HELPER_USES_SECRET
};

#define GENERATED RETURNS_UP_TO((int64_t)LARGEST_MSS << 32 | UINT32_MAX)

const struct xdpb_helper xdpb_cookie_helpers[] = {
	{
		.name = "bpf_tcp_raw_gen_syncookie_ipv4",
		.fn = generate_ipv4,
		.args = {ARG_FIXED(sizeof(struct iphdr), 0), ARG_SIZED_BY(3, 0), ARG(NUMBER)},
		.result = GENERATED,
		.flags = COOKIES,
	},
	{
		.name = "bpf_tcp_raw_gen_syncookie_ipv6",
		.fn = generate_ipv6,
		.args = {ARG_FIXED(sizeof(struct ipv6hdr), 0), ARG_SIZED_BY(3, 0), ARG(NUMBER)},
		.result = GENERATED,
		.flags = COOKIES,
	},
	{
		.name = "bpf_tcp_raw_check_syncookie_ipv4",
		.fn = check_ipv4,
		.args = {ARG_FIXED(sizeof(struct iphdr), 0), ARG_FIXED(sizeof(struct tcphdr), 0)},
		.result = RETURNS_STATUS,
		.flags = COOKIES,
	},
	{
		.name = "bpf_tcp_raw_check_syncookie_ipv6",
		.fn = check_ipv6,
		.args = {ARG_FIXED(sizeof(struct ipv6hdr), 0), ARG_FIXED(sizeof(struct tcphdr), 0)},
		.result = RETURNS_STATUS,
		.flags = COOKIES,
	},
	{0},
};
