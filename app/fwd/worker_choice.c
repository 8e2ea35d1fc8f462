/* SPDX-License-Identifier: BSD-3-Clause */
/* Which CPUs get a worker. */
#include <unistd.h>

#include <linux/bpf.h>

#include "forwarder.h"

/* The pool allows for a ring of this size on each worker, since entries can be added later. */
#define USUAL_QSIZE 2048

static void
add_worker(struct forwarder *forwarder, uint32_t cpu)
{
	forwarder->workers[forwarder->worker_count++] = (struct worker){forwarder, .cpu = cpu};
}

enum status
workers_choose(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;
	unsigned int lcore;

	if (config->eal_argv == NULL) {
		for (uint32_t cpu = 0; cpu < config->cores; cpu++)
			add_worker(forwarder, cpu);
		return STATUS_OK;
	}
	if (config->cores > rte_lcore_count())
		return FAIL(STATUS_USAGE,
		            "--nb-cores is %u, but the EAL has %u lcores; add more to -l",
		            config->cores, rte_lcore_count());
	/* As in testpmd, the main lcore is kept for control, unless it is needed. */
	RTE_LCORE_FOREACH_WORKER(lcore)
		if (forwarder->worker_count < config->cores)
			add_worker(forwarder, lcore);
	if (forwarder->worker_count < config->cores)
		add_worker(forwarder, rte_get_main_lcore());
	return STATUS_OK;
}

static enum status
serve_cpu(struct forwarder *forwarder, const char *map_name, uint32_t cpu)
{
	bool has_eal = forwarder->config.eal_argv != NULL;

	for (unsigned int i = 0; i < forwarder->worker_count; i++)
		if (forwarder->workers[i].cpu == cpu)
			return STATUS_OK;
	if (has_eal && !rte_lcore_is_enabled(cpu))
		return FAIL(STATUS_USAGE,
		            "map '%s' names CPU %u, which has no worker; "
		            "add lcore %u to the EAL's -l",
		            map_name, cpu, cpu);
	if (!has_eal && cpu >= sysconf(_SC_NPROCESSORS_CONF))
		return FAIL(STATUS_USAGE,
		            "map '%s' names CPU %u, which this machine lacks and which "
		            "has no worker; --nb-cores %u would start one",
		            map_name, cpu, cpu + 1);
	if (forwarder->worker_count == MAX_WORKERS)
		return FAIL(STATUS_USAGE, "map '%s' needs more than %u workers", map_name,
		            MAX_WORKERS);
	add_worker(forwarder, cpu);
	return STATUS_OK;
}

static enum status
serve_cpumap(struct forwarder *forwarder, struct xdpb_map *map, const struct xdpb_map_info *info)
{
	enum status status = STATUS_OK;
	uint64_t slots = 0;

	for (uint32_t cpu = 0; status == STATUS_OK && cpu < info->max_entries; cpu++) {
		struct bpf_cpumap_val entry;

		if (xdpb_map_lookup(map, &cpu, sizeof(cpu), &entry, info->value_size, 0) != 0)
			continue;
		slots += entry.qsize;
		status = serve_cpu(forwarder, info->name, cpu);
	}
	forwarder->cpumap_slots += RTE_MAX(slots, (uint64_t)forwarder->worker_count * USUAL_QSIZE);
	return status;
}

static enum status
serve_object(struct forwarder *forwarder, struct xdpb_object *object)
{
	enum status status = STATUS_OK;
	struct xdpb_map *map = NULL;

	while (status == STATUS_OK && (map = xdpb_object_next_map(object, map)) != NULL) {
		struct xdpb_map_info info = {.size = sizeof(info)};

		if (xdpb_map_get_info(map, &info) != 0 || info.unsupported != NULL)
			continue;
		if (info.type == BPF_MAP_TYPE_CPUMAP)
			status = serve_cpumap(forwarder, map, &info);
		forwarder->has_xskmap |= info.type == BPF_MAP_TYPE_XSKMAP;
	}
	return status;
}

enum status
workers_serve_maps(struct forwarder *forwarder)
{
	const struct fwd_config *config = &forwarder->config;
	enum status status = STATUS_OK;

	/* The object that a client will load may have either kind of map. */
	if (config->object_path == NULL && config->mode == MODE_XDP) {
		forwarder->has_xskmap = config->xsk_path != NULL;
		forwarder->cpumap_slots = (uint64_t)forwarder->worker_count * USUAL_QSIZE;
	}
	for (unsigned int i = 0; status == STATUS_OK && i < forwarder->object_count; i++)
		if (forwarder->objects[i].subject.object != NULL)
			status = serve_object(forwarder, forwarder->objects[i].subject.object);
	return status;
}
