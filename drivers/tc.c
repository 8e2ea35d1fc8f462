/* SPDX-License-Identifier: BSD-3-Clause */
#include "tc.h"

#include <errno.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include "netdev.h"

/* From the headers of Linux 6.6: BPF_TCX_INGRESS, which egress follows, and BPF_F_BEFORE. */
#define ATTACH_TCX_INGRESS 46
#define ATTACH_BEFORE_ALL (1U << 3)

#define FILTER_PRIORITY 1
#define FILTER_HANDLE 0x78647062 /* "xdpb" */

static struct bpf_tc_hook
hook_of(const struct tc_attachment *attachment)
{
	return (struct bpf_tc_hook){
		.sz = sizeof(struct bpf_tc_hook),
		.ifindex = (int)attachment->ifindex,
		.attach_point = attachment->side == TC_INGRESS ? BPF_TC_INGRESS : BPF_TC_EGRESS,
	};
}

/* In doubt, true. libbpf can look for one filter, but not list them. */
static bool
has_filters(uint32_t ifindex, uint32_t side)
{
	const struct {
		struct nlmsghdr header;
		struct tcmsg about;
	} request = {
		{sizeof(request), RTM_GETTFILTER, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
		{.tcm_ifindex = (int)ifindex, .tcm_parent = TC_H_MAKE(TC_H_CLSACT, side)},
	};
	struct nlmsghdr first;

	return xdpb_netdev_ask_netlink(&request.header, &first, sizeof(first)) != sizeof(first) ||
	       first.nlmsg_type != NLMSG_DONE;
}

static int
attach_filter(struct tc_attachment *attachment, int program_fd)
{
	struct bpf_tc_hook hook = hook_of(attachment);
	LIBBPF_OPTS(bpf_tc_opts, filter, .prog_fd = program_fd, .flags = BPF_TC_F_REPLACE,
	            .handle = FILTER_HANDLE, .priority = FILTER_PRIORITY);
	int err = bpf_tc_hook_create(&hook);

	attachment->made_qdisc = err == 0;
	return err == 0 || err == -EEXIST ? bpf_tc_attach(&hook, &filter) : err;
}

static void
detach_filter(const struct tc_attachment *attachment)
{
	struct bpf_tc_hook hook = hook_of(attachment);
	LIBBPF_OPTS(bpf_tc_opts, filter, .handle = FILTER_HANDLE, .priority = FILTER_PRIORITY);

	bpf_tc_detach(&hook, &filter);
	hook.attach_point = BPF_TC_INGRESS | BPF_TC_EGRESS;
	if (attachment->made_qdisc && !has_filters(attachment->ifindex, TC_H_MIN_INGRESS) &&
	    !has_filters(attachment->ifindex, TC_H_MIN_EGRESS))
		bpf_tc_hook_destroy(&hook);
}

int
xdpb_tc_attach(struct tc_attachment *attachment, uint32_t ifindex, enum tc_side side,
               int program_fd)
{
	LIBBPF_OPTS(bpf_link_create_opts, first, .flags = ATTACH_BEFORE_ALL);
	int fd = bpf_link_create(program_fd, (int)ifindex,
	                         (enum bpf_attach_type)(ATTACH_TCX_INGRESS + (int)side), &first);
	int err = fd >= 0 ? 0 : fd;

	*attachment = (struct tc_attachment){ifindex, side, .is_link = fd >= 0, .link_fd = fd};
	if (err == -EINVAL) {
		/* libbpf would print the kernel's words for a qdisc that exists already. */
		libbpf_print_fn_t print = libbpf_set_print(NULL);

		err = attach_filter(attachment, program_fd);
		libbpf_set_print(print);
	}
	if (err != 0)
		xdpb_tc_detach(attachment);
	return err;
}

void
xdpb_tc_detach(struct tc_attachment *attachment)
{
	if (attachment->is_link) {
		close(attachment->link_fd);
	} else if (attachment->ifindex != 0) {
		libbpf_print_fn_t print = libbpf_set_print(NULL);

		detach_filter(attachment);
		libbpf_set_print(print);
	}
	*attachment = (struct tc_attachment){0};
}
