/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The library's SYN cookies (lib/helper/cookie.c) as BPF instructions, with the testbed's secret.
 *
 * The kernel's helper is still called, so that its verifier judges the arguments, and it decides
 * the errors and the MSS. Only the cookie is replaced. The headers are fetched with
 * bpf_probe_read_kernel(), since what the verifier grants a helper it need not grant a load.
 */
#include <errno.h>
#include <stddef.h>
#include <string.h>

#include <rte_common.h>

#include "emit.h"
#include "testbed.h"

#define AT(member) ((int16_t)offsetof(struct shared_state, cookie.member))
#define NS_PER_MINUTE UINT64_C(60000000000)

/* Once the helper has returned. V0 to V3 are SipHash's state. */
enum {
	R0 = BPF_REG_0,
	STATE = BPF_REG_1,
	V0 = BPF_REG_2,
	V1 = BPF_REG_3,
	V2 = BPF_REG_4,
	V3 = BPF_REG_5,
};

enum {
	TCP_BYTES = 12, /* the ports and both sequence numbers */
	PLAIN_BITS = 7,
};

struct family {
	int32_t addresses; /* where they start in the IP header */
	int32_t address_bytes;
	int32_t larger_mss[3];
};

static const struct family ipv4 = {12, 8, {1300, 1440, 1460}};
static const struct family ipv6 = {8, 32, {1420, 1440, 8940}};

static void
with_register(struct code *code, uint8_t dst, uint8_t operation, uint8_t src)
{
	emit(code, BPF_ALU64 | operation | BPF_X, dst, src, 0);
}

static void
with_number(struct code *code, uint8_t dst, uint8_t operation, int32_t number)
{
	emit(code, BPF_ALU64 | operation, dst, 0, number);
}

static void
load(struct code *code, uint8_t dst, uint8_t size, int offset)
{
	emit(code, BPF_LDX | BPF_MEM | size, dst, STATE, 0)->off = (int16_t)offset;
}

static void
store(struct code *code, int offset, uint8_t size, uint8_t src)
{
	emit(code, BPF_STX | BPF_MEM | size, STATE, src, 0)->off = (int16_t)offset;
}

static void
rotate(struct code *code, uint8_t reg, int32_t bits)
{
	with_register(code, R0, BPF_MOV, reg);
	with_number(code, R0, BPF_RSH, 64 - bits);
	with_number(code, reg, BPF_LSH, bits);
	with_register(code, reg, BPF_OR, R0);
}

static void
mix(struct code *code, uint8_t sum, uint8_t other, int32_t bits)
{
	with_register(code, sum, BPF_ADD, other);
	rotate(code, other, bits);
	with_register(code, other, BPF_XOR, sum);
}

static void
two_rounds(struct code *code)
{
	for (int round = 0; round < 2; round++) {
		mix(code, V0, V1, 13);
		mix(code, V2, V3, 16);
		rotate(code, V0, 32);
		mix(code, V2, V1, 17);
		mix(code, V0, V3, 21);
		rotate(code, V2, 32);
	}
}

/* Takes in a word of the state, whose top byte is `length` if that is not 0. */
static void
absorb(struct code *code, uint8_t size, int offset, int32_t length)
{
	for (int half = 0; half < 2; half++) {
		uint8_t reg = half == 0 ? V3 : V0;

		if (half == 1)
			two_rounds(code);
		load(code, R0, size, offset);
		with_register(code, reg, BPF_XOR, R0);
		if (length != 0) {
			emit_wide(code, R0, 0, (uint64_t)length << 56);
			with_register(code, reg, BPF_XOR, R0);
		}
	}
}

/* Leaves in r0 the cookie of the scratch's addresses, ports, sequence number and stamp. */
static void
make_cookie(struct code *code, const struct family *family)
{
	uint64_t key[2];

	memcpy(key, TESTBED_COOKIE_SECRET, sizeof(key));
	emit_wide(code, V0, 0, key[0] ^ 0x736f6d6570736575);
	emit_wide(code, V1, 0, key[1] ^ 0x646f72616e646f6d);
	emit_wide(code, V2, 0, key[0] ^ 0x6c7967656e657261);
	emit_wide(code, V3, 0, key[1] ^ 0x7465646279746573);
	for (int done = 0; done < family->address_bytes; done += 8)
		absorb(code, BPF_DW, AT(addresses) + done, 0);
	absorb(code, BPF_DW, AT(ports), 0);
	absorb(code, BPF_W, AT(stamp), family->address_bytes + 12);
	with_number(code, V2, BPF_XOR, 0xff);
	two_rounds(code);
	two_rounds(code);
	with_register(code, V0, BPF_XOR, V1);
	with_register(code, V0, BPF_XOR, V2);
	with_register(code, V0, BPF_XOR, V3);
	emit(code, BPF_ALU | BPF_AND, V0, 0, ~PLAIN_BITS);
	load(code, R0, BPF_W, AT(stamp));
	with_number(code, R0, BPF_AND, PLAIN_BITS);
	with_register(code, R0, BPF_OR, V0);
}

static void
fetch(struct code *code, int to, int32_t size, int pointer, int32_t offset)
{
	load(code, BPF_REG_3, BPF_DW, pointer);
	with_number(code, BPF_REG_3, BPF_ADD, offset);
	with_number(code, BPF_REG_2, BPF_MOV, size);
	with_number(code, BPF_REG_1, BPF_ADD, to);
	emit(code, BPF_JMP | BPF_CALL, 0, 0, BPF_FUNC_probe_read_kernel);
	emit_address(code, STATE, 0);
}

/* Calls the helper, fills the scratch up to the stamp, and leaves the minute in V0. */
static void
begin(struct code *code, const struct family *family, enum bpf_func_id helper)
{
	emit_address(code, R0, 0);
	emit(code, BPF_STX | BPF_MEM | BPF_DW, R0, BPF_REG_1, 0)->off = AT(ip);
	emit(code, BPF_STX | BPF_MEM | BPF_DW, R0, BPF_REG_2, 0)->off = AT(tcp);
	emit(code, BPF_JMP | BPF_CALL, 0, 0, helper);
	emit_address(code, STATE, 0);
	store(code, AT(result), BPF_DW, R0);
	fetch(code, AT(addresses), family->address_bytes, AT(ip), family->addresses);
	fetch(code, AT(ports), TCP_BYTES, AT(tcp), 0);
	load(code, V0, BPF_DW, offsetof(struct shared_state, time_ns));
	emit_wide(code, V1, 0, NS_PER_MINUTE);
	with_register(code, V0, BPF_DIV, V1);
}

static void
generate(struct code *code, const struct family *family, enum bpf_func_id helper)
{
	begin(code, family, helper);
	with_number(code, V0, BPF_LSH, 2);
	load(code, V1, BPF_W, AT(result) + 4);
	/* Without branches, which would multiply the verifier's paths. */
	for (size_t i = 0; i < RTE_DIM(family->larger_mss); i++) {
		with_number(code, V2, BPF_MOV, family->larger_mss[i] - 1);
		with_register(code, V2, BPF_SUB, V1);
		with_number(code, V2, BPF_RSH, 63);
		with_register(code, V0, BPF_ADD, V2);
	}
	store(code, AT(stamp), BPF_W, V0);
	make_cookie(code, family);
	load(code, V0, BPF_DW, AT(result));
	emit(code, BPF_JMP | BPF_JSLT, V0, 0, 0)->off = 1;
	store(code, AT(result), BPF_W, R0);
	load(code, R0, BPF_DW, AT(result));
}

/* One less than a number that is in network order. */
static void
load_previous(struct code *code, uint8_t dst, int offset)
{
	load(code, dst, BPF_W, offset);
	emit(code, BPF_ALU | BPF_END | BPF_TO_BE, dst, 0, 32);
	emit(code, BPF_ALU | BPF_SUB, dst, 0, 1);
}

static void
check(struct code *code, const struct family *family, enum bpf_func_id helper)
{
	begin(code, family, helper);
	load_previous(code, V1, AT(sequence));
	emit(code, BPF_ALU | BPF_END | BPF_TO_BE, V1, 0, 32);
	store(code, AT(sequence), BPF_W, V1);

	/* The latest stamp that ends in the cookie's plain bits, and is not of a later minute. */
	load_previous(code, V1, AT(acknowledgement));
	with_number(code, V0, BPF_LSH, 2);
	with_number(code, V0, BPF_OR, 3);
	with_register(code, V2, BPF_MOV, V0);
	with_register(code, V2, BPF_SUB, V1);
	with_number(code, V2, BPF_AND, PLAIN_BITS);
	with_register(code, V0, BPF_SUB, V2);
	store(code, AT(stamp), BPF_W, V0);

	make_cookie(code, family);
	load_previous(code, V1, AT(acknowledgement));
	with_register(code, V1, BPF_XOR, R0);
	with_number(code, R0, BPF_MOV, 0);
	emit(code, BPF_JMP | BPF_JEQ, V1, 0, 0)->off = 1;
	with_number(code, R0, BPF_MOV, -EACCES);
}

void
emit_generate_ipv4(struct code *code)
{
	generate(code, &ipv4, BPF_FUNC_tcp_raw_gen_syncookie_ipv4);
}

void
emit_generate_ipv6(struct code *code)
{
	generate(code, &ipv6, BPF_FUNC_tcp_raw_gen_syncookie_ipv6);
}

void
emit_check_ipv4(struct code *code)
{
	check(code, &ipv4, BPF_FUNC_tcp_raw_check_syncookie_ipv4);
}

void
emit_check_ipv6(struct code *code)
{
	check(code, &ipv6, BPF_FUNC_tcp_raw_check_syncookie_ipv6);
}
