/* SPDX-License-Identifier: BSD-3-Clause */
#include "af_xdp.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include "ethdev.h"

#define PROGRAM_NAME "xdpburst_xsk"

static const uint8_t program[] = {
#include "af_xdp.inc"
};

static bool
is_ours(uint32_t id)
{
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);
	int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0)
		return false;
	bpf_obj_get_info_by_fd(fd, &info, &size);
	close(fd);
	return strcmp(info.name, PROGRAM_NAME) == 0;
}

int
xdpb_af_xdp_query(uint32_t ifindex, struct xdp_attachment *attachment)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, found);
	int err = bpf_xdp_query((int)ifindex, 0, &found);
	uint32_t id = found.drv_prog_id ?: found.skb_prog_id;

	*attachment = (struct xdp_attachment){id, id != 0 && is_ours(id), found.skb_prog_id != 0};
	return err;
}

/* The driver takes a program only by its path. */
static int
write_program(int *fd)
{
	*fd = memfd_create(PROGRAM_NAME, MFD_CLOEXEC);
	return *fd >= 0 && write(*fd, program, sizeof(program)) == sizeof(program) ? 0 : -errno;
}

int
xdpb_af_xdp_probe_again(uint16_t port_id, uint16_t queues, int *program_fd)
{
	char name[RTE_ETH_NAME_MAX_LEN];
	char own_program[48] = "";
	uint16_t new_id;
	char *args;
	int err = rte_eth_dev_get_name_by_port(port_id, name);

	*program_fd = -1;
	if (err == 0 && !xdpb_ethdev_has_arg(port_id, "xdp_prog")) {
		err = write_program(program_fd);
		snprintf(own_program, sizeof(own_program), ",xdp_prog=/proc/self/fd/%d",
		         *program_fd);
	}
	if (err != 0)
		return err;
	/* Of an argument that is given twice, the last counts. */
	if (asprintf(&args, "%s,start_queue=0,queue_count=%u%s", xdpb_ethdev_args(port_id), queues,
	             own_program) < 0)
		return -ENOMEM;
	err = rte_eal_hotplug_remove("vdev", name) ?: rte_eal_hotplug_add("vdev", name, args);
	free(args);
	if (err != 0)
		return -ENODEV;
	return rte_eth_dev_get_port_by_name(name, &new_id) == 0 && new_id == port_id ? 0 : -ENODEV;
}
