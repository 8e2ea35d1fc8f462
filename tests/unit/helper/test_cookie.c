/* SPDX-License-Identifier: BSD-3-Clause */
/* SYN cookies: the hash, what they cover, and how long they last. */
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>

#include "fixture.h"
#include "helper/secret.h"
#include "helper/siphash.h"

#define MINUTE_NS UINT64_C(60000000000)

static const struct family {
	const char *generate;
	const char *check;
	size_t first_address_byte;
	size_t size;
} families[] = {
	{"bpf_tcp_raw_gen_syncookie_ipv4", "bpf_tcp_raw_check_syncookie_ipv4",
         offsetof(struct iphdr, saddr), sizeof(struct iphdr)},
	{"bpf_tcp_raw_gen_syncookie_ipv6", "bpf_tcp_raw_check_syncookie_ipv6",
         offsetof(struct ipv6hdr, saddr), sizeof(struct ipv6hdr)},
};

static uint8_t ip[sizeof(struct ipv6hdr)];
static struct tcphdr tcp;
static uint64_t times[TEST_INDEX + 1];

static void
start(void)
{
	begin();
	xdpb_secret_set(&(struct xdpb_secret){{1, 2}});
	test_run->packet_times = times;
}

/* Leaves the client's ACK in `tcp`. */
static void
shake_hands(const struct family *family)
{
	tcp = (struct tcphdr){.source = 1, .dest = 2, .seq = UINT32_MAX, .doff = 5};

	int64_t result = call_helper(family->generate,
	                             (uint64_t[5]){(uintptr_t)ip, (uintptr_t)&tcp, sizeof(tcp)});

	CU_ASSERT(result > 0);
	tcp.seq = 0;
	tcp.ack_seq = rte_cpu_to_be_32((uint32_t)result + 1);
}

static int64_t
check(const struct family *family)
{
	return call_helper(family->check, (uint64_t[5]){(uintptr_t)ip, (uintptr_t)&tcp});
}

/* The example in the appendix of SipHash's paper. */
static void
the_hash_is_siphash(void)
{
	struct xdpb_siphash hash = xdpb_siphash_start(0x0706050403020100, 0x0f0e0d0c0b0a0908);

	xdpb_siphash_add(&hash, 0x0706050403020100);
	CU_ASSERT_EQUAL(xdpb_siphash_end(&hash, 0x0e0d0c0b0a0908, 15), 0xa129ca6149be45e5);
}

static void
flip_each_bit(const struct family *family, uint8_t *bytes, size_t size, int64_t result)
{
	for (size_t bit = 0; bit < 8 * size; bit++) {
		bytes[bit / 8] ^= 1 << bit % 8;
		CU_ASSERT_EQUAL(check(family), result);
		bytes[bit / 8] ^= 1 << bit % 8;
	}
}

static void
a_cookie_covers_its_connection_and_the_secret(void)
{
	for (const struct family *family = families; family < families + 2; family++) {
		const size_t covered = offsetof(struct tcphdr, ack_seq) + sizeof(tcp.ack_seq);
		struct xdpb_secret secret = {{3, 4}};
		const struct xdpb_services services = {.secret = &secret};

		start();
		test_run->services = &services;
		shake_hands(family);
		flip_each_bit(family, ip, family->first_address_byte, 0);
		flip_each_bit(family, ip + family->first_address_byte,
		              family->size - family->first_address_byte, -EACCES);
		flip_each_bit(family, (uint8_t *)&tcp, covered, -EACCES);
		flip_each_bit(family, (uint8_t *)&tcp + covered, sizeof(tcp) - covered, 0);
		flip_each_bit(family, (uint8_t *)&secret, sizeof(secret), -EACCES);
	}
}

static void
a_cookie_lasts_for_its_minute_and_the_next(void)
{
	for (uint64_t minute = 1000; minute < 1004; minute++) {
		const struct family *family = &families[minute / 2 % 2];

		start();
		times[TEST_INDEX] = minute * MINUTE_NS + MINUTE_NS / 2;
		shake_hands(family);
		for (uint64_t then = minute - 300; then < minute + 300; then++) {
			int64_t result = then == minute || then == minute + 1 ? 0 : -EACCES;

			times[TEST_INDEX] = then * MINUTE_NS;
			CU_ASSERT_EQUAL(check(family), result);
			times[TEST_INDEX] += MINUTE_NS - 1;
			CU_ASSERT_EQUAL(check(family), result);
		}
	}
}

static void
on_ports_the_minute_is_the_wall_clocks(void)
{
	start();
	test_run->packet_times = NULL;
	shake_hands(families);
	CU_ASSERT_EQUAL(check(families), 0);
	test_run->packet_times = times;
	times[TEST_INDEX] = (uint64_t)time(NULL) * (MINUTE_NS / 60);
	CU_ASSERT_EQUAL(check(families), 0);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(the_hash_is_siphash),
		UNIT_TEST(a_cookie_covers_its_connection_and_the_secret),
		UNIT_TEST(a_cookie_lasts_for_its_minute_and_the_next),
		UNIT_TEST(on_ports_the_minute_is_the_wall_clocks),
	};

	return UNIT_RUN("SYN cookies", tests);
}
