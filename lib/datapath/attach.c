/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting a program on a port, and tying its object's redirect maps to the data path. */
#include "common/error.h"
#include "datapath/cpumap.h"
#include "datapath/xsk.h"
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

/* Lets go of the object's maps among those that were hooked after the first `keep`. */
static void
unhook_maps(struct xdpb_datapath *datapath, const struct xdpb_object *object, uint32_t keep)
{
	struct xdpb_map **maps = datapath->hooked_maps.items;

	for (uint32_t i = datapath->hooked_maps.count; i-- > keep;) {
		if (xdpb_map_tie(maps[i])->object == object) {
			xdpb_redirect_remove_hook(maps[i]);
			maps[i] = maps[--datapath->hooked_maps.count];
		}
	}
}

static int
check_cpu_id(const struct xdpb_object *object, uint32_t cpu)
{
	if (cpu < object->cpus)
		return 0;
	return xdpb_fail(EINVAL,
	                 "%s: a worker runs as CPU %u, but the object was opened for %u CPUs",
	                 object->name, cpu, object->cpus);
}

int
xdpb_check_cpu_id(const struct xdpb_datapath *datapath, uint32_t cpu)
{
	int status = 0;

	for (uint32_t i = 0; i < datapath->objects.count && status == 0; i++)
		status = check_cpu_id(datapath->objects.items[i], cpu);
	return status;
}

/* The count of objects if it is not among them. */
static uint32_t
index_of(const struct xdpb_datapath *datapath, const struct xdpb_object *object)
{
	uint32_t i = 0;

	while (i < datapath->objects.count && datapath->objects.items[i] != object)
		i++;
	return i;
}

/* Under the data path's lock. */
static int
adopt_object(struct xdpb_datapath *datapath, struct xdpb_object *object)
{
	uint32_t hooked = datapath->hooked_maps.count;
	int status = 0;

	for (uint32_t i = 0; i < datapath->worker_count && status == 0; i++)
		status = check_cpu_id(object, datapath->workers[i]->cpu);
	for (uint32_t i = 0; i < object->maps.count && status == 0; i++)
		status = hook_map(datapath, object->maps.items[i]);
	if (status == 0 && index_of(datapath, object) == datapath->objects.count &&
	    !XDPB_PUSH(&datapath->objects, object))
		status = -ENOMEM;
	if (status != 0)
		unhook_maps(datapath, object, hooked);
	return status;
}

int
xdpb_datapath_prepare(struct xdpb_datapath *datapath, struct xdpb_program *program)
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
	int status = program != NULL ? xdpb_datapath_prepare(port->datapath, program) : 0;

	if (status != 0)
		return status;
	/* Under the lock, so that xdpb_datapath_release_object() never reads a program that is
	 * gone. */
	pthread_mutex_lock(&port->datapath->lock);
	struct xdpb_program *old = xdpb_port_program(port);
	__atomic_store_n(&port->program, program != NULL ? &program->target : NULL,
	                 __ATOMIC_RELEASE);
	pthread_mutex_unlock(&port->datapath->lock);
	if (old != NULL && old != program)
		xdpb_budget_wait_for_bursts(&old->object->budget);
	else
		xdpb_rcu_synchronize();
	return 0;
}

void
xdpb_datapath_hurry(struct xdpb_datapath *datapath, bool hurry)
{
	pthread_mutex_lock(&datapath->lock);
	for (uint32_t i = 0; i < datapath->objects.count; i++)
		xdpb_budget_hurry(&datapath->objects.items[i]->budget, hurry);
	pthread_mutex_unlock(&datapath->lock);
}

struct xdpb_program *
xdpb_port_program(const struct xdpb_port *port)
{
	const struct xdpb_target *target = __atomic_load_n(&port->program, __ATOMIC_ACQUIRE);

	return target != NULL ? RTE_PTR_SUB(target, offsetof(struct xdpb_program, target)) : NULL;
}

void
xdpb_datapath_forget(struct xdpb_datapath *datapath, const struct xdpb_object *object)
{
	pthread_mutex_lock(&datapath->lock);
	unhook_maps(datapath, object, 0);

	uint32_t i = index_of(datapath, object);
	if (i < datapath->objects.count)
		datapath->objects.items[i] = datapath->objects.items[--datapath->objects.count];
	pthread_mutex_unlock(&datapath->lock);
}

static int
check_on_no_port(struct xdpb_datapath *datapath, const struct xdpb_object *object)
{
	int status = 0;

	pthread_mutex_lock(&datapath->lock);
	for (uint32_t slot = 1; slot <= datapath->port_count && status == 0; slot++) {
		const struct xdpb_port *port = datapath->ports[slot];
		const struct xdpb_program *program = xdpb_port_program(port);

		if (program != NULL && program->object == object)
			status = xdpb_fail(EBUSY, "%s: program '%s' still runs on ifindex %u",
			                   object->name, program->def->name, port->ifindex);
	}
	pthread_mutex_unlock(&datapath->lock);
	return status;
}

int
xdpb_datapath_release_object(struct xdpb_datapath *datapath, struct xdpb_object *object)
{
	int status = check_on_no_port(datapath, object);

	if (status != 0)
		return status;
	/* The maps keep their rings until then: a second program may redirect a frame once more. */
	if (!xdpb_cpumap_programs_are_idle(datapath, object))
		return xdpb_fail(EAGAIN, "%s: frames are still queued for its cpumap programs",
		                 object->name);
	xdpb_datapath_forget(datapath, object);
	return 0;
}
