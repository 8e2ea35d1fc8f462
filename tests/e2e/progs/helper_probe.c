/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

#define HALF (PROBE_BYTES / 2)
#define LONG_TEXT 65544
#define ADDRESS 64 /* A place from here on stands for itself. */

int bpf_strcmp(const char *left, const char *right) __ksym;
int bpf_strcasecmp(const char *left, const char *right) __ksym __weak;
int bpf_strncasecmp(const char *left, const char *right, __u64 count) __ksym __weak;
int bpf_strchr(const char *text, char c) __ksym;
int bpf_strchrnul(const char *text, char c) __ksym;
int bpf_strnchr(const char *text, __u64 count, char c) __ksym;
int bpf_strrchr(const char *text, int c) __ksym;
int bpf_strlen(const char *text) __ksym;
int bpf_strnlen(const char *text, __u64 count) __ksym;
int bpf_strspn(const char *text, const char *set) __ksym;
int bpf_strcspn(const char *text, const char *set) __ksym;
int bpf_strstr(const char *text, const char *word) __ksym;
int bpf_strcasestr(const char *text, const char *word) __ksym __weak;
int bpf_strnstr(const char *text, const char *word, __u64 count) __ksym;
int bpf_strncasestr(const char *text, const char *word, __u64 count) __ksym __weak;

/* The test fills it with letters, up to a NUL in its last byte. */
char long_text[LONG_TEXT];

enum place {
	IN_VALUE,
	IN_STACK,
	IN_FRAME,
	IN_CONSTANT,
	IN_LONG_TEXT, /* and above, for so many bytes further on */
};

/* The frame and `stack` have copies of the probe's bytes. */
static __always_inline const char *
choose(struct xdp_md *ctx, struct probe *probe, const char *stack, __u64 place, const int offset)
{
	const char *frame = (const char *)(long)ctx->data;

	if (place >= ADDRESS)
		return (const char *)place;
	if (place >= IN_LONG_TEXT)
		return long_text + (place - IN_LONG_TEXT);
	if (place == IN_CONSTANT)
		return "aB";
	if (place == IN_FRAME)
		return frame + offset;
	return place == IN_STACK ? stack + offset : probe->bytes + offset;
}

static __always_inline void
spread(struct xdp_md *ctx, const struct probe *probe, char *stack)
{
	bpf_probe_read_kernel(stack, PROBE_BYTES, probe->bytes);
	bpf_xdp_store_bytes(ctx, 0, stack, PROBE_BYTES);
}

/* in[0] and in[1] are the places of the two halves, in[2] is a count and in[3] a character. */
#define STRINGS(name)                                                                              \
	static __always_inline void name##_calls(const char *a, const char *b, __u64 count, int c, \
	                                         __s64 *out);                                      \
	PROBE(name)                                                                                \
	{                                                                                          \
		char stack[PROBE_BYTES];                                                           \
                                                                                                   \
		spread(ctx, probe, stack);                                                         \
		name##_calls(choose(ctx, probe, stack, in[0], 0),                                  \
		             choose(ctx, probe, stack, in[1], HALF), in[2], in[3], out);           \
	}                                                                                          \
	static __always_inline void name##_calls(const char *a, const char *b, __u64 count, int c, \
	                                         __s64 *out)

STRINGS(characters)
{
	out[0] = bpf_strchr(a, c);
	out[1] = bpf_strchrnul(a, c);
	out[2] = bpf_strnchr(a, count, c);
	out[3] = bpf_strrchr(a, c);
	out[4] = bpf_strlen(a);
	out[5] = bpf_strnlen(a, count);
	out[6] = bpf_strspn(a, b);
	out[7] = bpf_strcspn(a, b);
}

STRINGS(words)
{
	out[0] = bpf_strcmp(a, b);
	out[1] = bpf_strcasecmp(a, b);
	out[2] = bpf_strncasecmp(a, b, count);
	out[3] = bpf_strstr(a, b);
	out[4] = bpf_strcasestr(a, b);
	out[5] = bpf_strnstr(a, b, count);
	out[6] = bpf_strncasestr(a, b, count);
}

/* From the place in[0], in[1] bytes go to the offset in[2]; as a string if in[3] is set. */
PROBE(copy)
{
	char stack[PROBE_BYTES];

	spread(ctx, probe, stack);

	const char *from = choose(ctx, probe, stack, in[0], 16);
	char *to = probe->bytes + size_from_0(in[2]);

	if (in[3])
		out[0] = bpf_probe_read_kernel_str(to, size_from_0(in[1]), from);
	else
		out[0] = bpf_probe_read_kernel(to, size_from_0(in[1]), from);
}

/* Nothing but the helper reads these stores, and its own store must not be taken for known. */
static __noinline int
read_callers_frame(__u64 address)
{
	__u64 value = 1;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)address);
	return value;
}

PROBE(hidden)
{
	volatile __u64 number = in[0];

	probe->in[1] = (__u64)&number;
	out[0] = read_callers_frame(*(volatile __u64 *)&probe->in[1]);
	number = 7;
	out[1] = read_callers_frame(*(volatile __u64 *)&probe->in[1]);
	probe->in[1] = 0;
}
