/* SPDX-License-Identifier: BSD-3-Clause */
/* The same tables and the same router in the kernel. The caller has entered an empty namespace. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "internet.h"

enum {
	ROUTES_A_SEND = 1000
};

static int router, feed, empty, target;

static void
check(bool success, const char *what)
{
	if (!success) {
		perror(what);
		exit(EXIT_FAILURE);
	}
}

static void
make_links(void)
{
	/* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
	FILE *ip = popen("sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 && "
	                 "ip -batch -",
	                 "w");

	check(ip != NULL, "ip");
	fprintf(ip, "link add out index %d address 2:0:0:0:0:1 type veth peer far\n", EGRESS);
	fputs("link set lo up\nlink set far up\nlink set out up\n"
	      "address add 10.0.0.1/24 dev out\naddress add 2a00::1/128 dev out nodad\n",
	      ip);
	for (int i = 0; i < GATEWAYS; i++) {
		fprintf(ip, "neighbour add 10.0.0.%d dev out lladdr 2:0:0:0:1:%x\n", 10 + i, i);
		fprintf(ip, "neighbour add fe80::%x dev out lladdr 2:0:0:0:1:%x\n", 10 + i, i);
	}
	check(pclose(ip) == 0, "ip");
}

static struct bpf_object *
load(const char *path)
{
	struct bpf_object *object = bpf_object__open(path);

	check(object != NULL && bpf_object__load(object) == 0, path);
	return object;
}

void
kernel_start(const struct internet *internet, char *const *paths)
{
	const size_t size = 2 * sizeof(*internet->destinations);
	const struct bpf_object *feeder = load(paths[1]);
	void *destinations = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
	                          bpf_object__find_map_fd_by_name(feeder, "destinations"), 0);

	check(destinations != MAP_FAILED, "mmap");
	memcpy(destinations, internet->destinations, size);
	munmap(destinations, size);
	router = bpf_program__fd(bpf_object__find_program_by_name(load(paths[0]), "router"));
	feed = bpf_program__fd(bpf_object__find_program_by_name(feeder, "feed"));
	empty = bpf_program__fd(bpf_object__find_program_by_name(feeder, "empty"));
	target = bpf_object__find_map_fd_by_name(feeder, "target");
	make_links();
}

static void
add_attribute(struct nlmsghdr *message, uint16_t type, const void *value, size_t size)
{
	struct rtattr *attribute = (void *)((char *)message + message->nlmsg_len);

	*attribute = (struct rtattr){RTA_LENGTH(size), type};
	memcpy(RTA_DATA(attribute), value, size);
	message->nlmsg_len += RTA_SPACE(size);
}

static size_t
write_route(struct nlmsghdr *message, bool is_ipv6, const struct prefix *prefix)
{
	const struct destination gateway = gateway_address(is_ipv6, prefix->gateway);

	*message = (struct nlmsghdr){.nlmsg_len = NLMSG_SPACE(sizeof(struct rtmsg)),
	                             .nlmsg_type = RTM_NEWROUTE,
	                             .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_EXCL};
	*(struct rtmsg *)NLMSG_DATA(message) = (struct rtmsg){
		.rtm_family = is_ipv6 ? AF_INET6 : AF_INET,
		.rtm_dst_len = prefix->length,
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_type = RTN_UNICAST,
	};
	add_attribute(message, RTA_DST, &prefix->address, is_ipv6 ? 16 : 4);
	add_attribute(message, RTA_GATEWAY, &gateway, is_ipv6 ? 16 : 4);
	add_attribute(message, RTA_OIF, &(uint32_t){EGRESS}, sizeof(uint32_t));
	return message->nlmsg_len;
}

void
kernel_load_routes(const struct internet *internet)
{
	static uint32_t words[ROUTES_A_SEND * 32];
	const int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	check(netlink >= 0, "netlink");
	for (int family = 0; family < 2; family++) {
		for (uint32_t first = 0; first < internet->counts[family]; first += ROUTES_A_SEND) {
			size_t size = 0;

			for (uint32_t i = first; i < first + ROUTES_A_SEND; i++)
				size += write_route((void *)((char *)words + size), family,
				                    &internet->prefixes[family][i]);
			/* Only a failure is answered. */
			check(send(netlink, words, size, 0) == (ssize_t)size &&
			              recv(netlink, words, sizeof(words), MSG_DONTWAIT) < 0,
			      "the kernel refused a route");
		}
	}
	close(netlink);
}

uint32_t
kernel_route(uint8_t *frame) /* NOLINT(readability-non-const-parameter): the kernel writes it */
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame, .data_size_in = FRAME_SIZE,
	            .data_out = frame, .data_size_out = FRAME_SIZE);

	check(bpf_prog_test_run_opts(router, &run) == 0, "test run");
	return run.retval;
}

double
kernel_time(const uint8_t *frame, bool is_empty, int count)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame, .data_size_in = FRAME_SIZE,
	            .repeat = count);

	check(bpf_map_update_elem(target, &(uint32_t){0}, is_empty ? &empty : &router, 0) == 0 &&
	              bpf_prog_test_run_opts(feed, &run) == 0 &&
	              run.retval == (is_empty ? XDP_DROP : XDP_REDIRECT),
	      "timed test run");
	return run.duration;
}
