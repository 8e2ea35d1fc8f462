/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting a program on a port, and tying its object's redirect maps to the data path. */
#include "common/error.h"
#include "datapath/cpumap.h"
#include "datapath/socket.h"
#include "runtime/runtime.h"

static int
devmap_change(void *context, struct xdpb_map *map,
              const struct xdpb_redirect_entry *before __rte_unused,
              struct xdpb_redirect_entry *after)
{
	if (after != NULL && xdpb_port_find(context, after->value) == NULL)
		return xdpb_fail(EINVAL, "map '%s': no port has ifindex %u", map->def.name,
		                 after->value);
	return 0;
}

static const struct xdpb_redirect_hook hooks[] = {
	[BPF_MAP_TYPE_DEVMAP] = {.change = devmap_change},
	[BPF_MAP_TYPE_DEVMAP_HASH] = {.change = devmap_change},
	[BPF_MAP_TYPE_CPUMAP] = {.change = xdpb_cpumap_change, .retire = xdpb_cpumap_retire},
	[BPF_MAP_TYPE_XSKMAP] = {.change = xdpb_xskmap_change},
};

static int
hook_map(struct xdpb_datapath *datapath, struct xdpb_map *map)
{
	uint32_t type = map->def.type;

	if (type >= RTE_DIM(hooks) || hooks[type].change == NULL || map->unsupported != NULL)
		return 0;
	for (uint32_t i = 0; i < datapath->hooked_maps.count; i++)
		if (datapath->hooked_maps.items[i] == map)
			return 0;
	if (!XDPB_PUSH(&datapath->hooked_maps, map))
		return -ENOMEM;

	struct xdpb_redirect_hook hook = hooks[type];
	hook.context = datapath;
	int status = xdpb_redirect_install_hook(map, &hook);
	if (status != 0)
		datapath->hooked_maps.count--;
	return status;
}

void
xdpb_unhook_maps(struct xdpb_datapath *datapath, uint32_t keep)
{
	while (datapath->hooked_maps.count > keep)
		xdpb_redirect_remove_hook(
			datapath->hooked_maps.items[--datapath->hooked_maps.count]);
}

int
xdpb_check_cpu_id(const struct xdpb_object *object, uint32_t cpu)
{
	if (cpu < object->cpus)
		return 0;
	return xdpb_fail(EINVAL,
	                 "%s: a worker runs as CPU %u, but the object was opened for %u CPUs",
	                 object->name, cpu, object->cpus);
}

/* Under the data path's lock. */
static int
adopt_object(struct xdpb_datapath *datapath, const struct xdpb_object *object)
{
	uint32_t hooked = datapath->hooked_maps.count;
	int status = 0;

	for (uint32_t i = 0; i < datapath->worker_count && status == 0; i++)
		status = xdpb_check_cpu_id(object, datapath->workers[i]->cpu);
	for (uint32_t i = 0; i < object->maps.count && status == 0; i++)
		status = hook_map(datapath, object->maps.items[i]);

	if (status != 0)
		xdpb_unhook_maps(datapath, hooked);
	else if (datapath->smallest_object == NULL ||
	         object->cpus < datapath->smallest_object->cpus)
		datapath->smallest_object = object;
	return status;
}

static int
prepare_program(struct xdpb_datapath *datapath, struct xdpb_program *program)
{
	if (program->def->attach != XDPB_ATTACH_PORT)
		return xdpb_fail(EINVAL, "%s: program '%s' is for a map's entries, not for a port",
		                 program->object->name, program->def->name);

	int status = xdpb_program_load(program);
	if (status != 0)
		return status;
	pthread_mutex_lock(&datapath->lock);
	status = adopt_object(datapath, program->object);
	pthread_mutex_unlock(&datapath->lock);
	return status;
}

int
xdpb_port_attach(struct xdpb_port *port, struct xdpb_program *program)
{
	int status = program != NULL ? prepare_program(port->datapath, program) : 0;

	if (status != 0)
		return status;
	__atomic_store_n(&port->program, program != NULL ? &program->target : NULL,
	                 __ATOMIC_RELEASE);
	xdpb_rcu_synchronize();
	return 0;
}
