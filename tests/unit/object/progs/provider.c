/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* Linked with calls.c by bpftool: this definition replaces the weak one there. */
extern __u32 zeroed;
static volatile __u32 private_count = 6;

__noinline int
replaceable(int number)
{
	return number + zeroed + private_count;
}
