/* SPDX-License-Identifier: BSD-3-Clause */
/* The running kernel's maps, as the reference for ours. */
#ifndef XDPB_TEST_KERNEL_H
#define XDPB_TEST_KERNEL_H

#include "map/map.h"
#include "probe.h"

struct kernel_probe {
	struct bpf_object *object;
	struct probe_call *call;
	int program;
};

/*
 * Pins the thread to its CPU, and moves it to an empty network namespace, where only ifindex 1
 * exists. Returns why the kernel is out of reach, or NULL.
 */
const char *kernel_enter(void);

/* A file descriptor or -errno. */
int kernel_map_create(const struct xdpb_map_def *def);

/* Loads probe.bpf.o from `path` against the map. */
bool kernel_probe_open(struct kernel_probe *probe, const char *path, int map,
                       const struct probe_config *config);
void kernel_probe_close(struct kernel_probe *probe);

/* The nanoseconds of one run, or -errno. */
int64_t kernel_probe_run(const struct kernel_probe *probe, int runs);

#endif
