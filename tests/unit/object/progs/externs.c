/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define TAG(text) __attribute__((btf_decl_tag(text)))

extern unsigned int LINUX_KERNEL_VERSION __kconfig;
extern _Bool LINUX_HAS_BPF_COOKIE __kconfig;
extern unsigned long CONFIG_HZ __kconfig;
extern int CONFIG_OPTIONAL __kconfig __weak;
extern int CONFIG_REQUIRED __kconfig;
extern void bpf_rcu_read_lock___old(void) __ksym;
extern void maybe(void) __ksym __weak;
extern const void bpf_prog_active __ksym;

SEC("xdp")
int
configured(struct xdp_md *ctx)
{
	return LINUX_KERNEL_VERSION + LINUX_HAS_BPF_COOKIE + CONFIG_HZ + CONFIG_OPTIONAL;
}

SEC("xdp")
int
unconfigured(struct xdp_md *ctx)
{
	return CONFIG_REQUIRED;
}

SEC("xdp")
int
kfuncs(struct xdp_md *ctx)
{
	bpf_rcu_read_lock___old();
	if (maybe)
		maybe();
	return XDP_PASS;
}

SEC("xdp")
int
kernel_variable(struct xdp_md *ctx)
{
	return (long)&bpf_prog_active;
}

__noinline int
tagged(void *ctx TAG("arg:ctx"), __u64 *number TAG("arg:nonnull"), void *opaque)
{
	return ((struct xdp_md *)ctx)->data + *number + (long)opaque;
}

__noinline int
handler(__u64 cookie)
{
	return cookie;
}

SEC("xdp")
TAG("exception_callback:handler")
int
thrower(struct xdp_md *ctx)
{
	__u64 number = 1;

	return tagged(ctx, &number, ctx);
}
