/* SPDX-License-Identifier: BSD-3-Clause */
#include "on_kernel.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "kernel.h"

static void
must(bool succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		abort();
	}
}

/* Room for a value, or for every CPU's. */
static uint8_t *
value_buffer(void)
{
	uint8_t *buffer = calloc((size_t)libbpf_num_possible_cpus(), DATA_SIZE);

	must(buffer != NULL, "calloc");
	return buffer;
}

static uint8_t *
own_value(uint8_t *buffer, const struct xdpb_map_def *def)
{
	return buffer +
	       (def->type == BPF_MAP_TYPE_PERCPU_ARRAY ? sched_getcpu() * def->value_size : 0);
}

static int
create_map(const struct xdpb_map_def *def, const struct table *table)
{
	uint8_t *buffer = value_buffer();
	int map = kernel_map_create(def);

	must(map >= 0, def->name);
	for (uint64_t i = 0; i < table->count; i++) {
		memcpy(own_value(buffer, def), table->entries[i].value, def->value_size);
		must(bpf_map_update_elem(map, &table->entries[i].key, buffer, BPF_ANY) == 0,
		     def->name);
	}
	must(!(def->flags & BPF_F_RDONLY_PROG) || bpf_map_freeze(map) == 0, def->name);
	free(buffer);
	return map;
}

static void
read_map(int map, const struct xdpb_map_def *def, struct table *table)
{
	uint8_t *buffer = value_buffer();
	uint64_t key = 0;

	*table = (struct table){0};
	while (bpf_map_get_next_key(map, table->count != 0 ? &key : NULL, &key) == 0) {
		must(bpf_map_lookup_elem(map, &key, buffer) == 0, def->name);
		memcpy(table_insert(table, key), own_value(buffer, def), def->value_size);
	}
	free(buffer);
}

/* The kernel learns from BTF which functions are global, and what they take. */
static int
describe_functions(const struct program *program, struct bpf_func_info *infos)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "long", 8, 0);
	int byte = btf__add_int(btf, "char", 1, 0);
	int context = btf__add_ptr(btf, btf__add_struct(btf, "xdp_md", sizeof(struct xdp_md)));

	for (uint32_t i = 0; i < program->function_count; i++) {
		const struct xdpb_function *function = &program->functions[i];
		int types[XDPB_MAX_ARGS];
		int count = 0;

		for (; count < XDPB_MAX_ARGS && function->params[count].kind != XDPB_PARAM_NONE;
		     count++) {
			types[count] = function->params[count].kind == XDPB_PARAM_NUMBER ? number
			                                                                 : context;
			if (function->params[count].kind == XDPB_PARAM_MEMORY)
				types[count] = btf__add_ptr(
					btf, btf__add_array(btf, number, byte,
				                            function->params[count].size));
		}

		int prototype = btf__add_func_proto(btf, number);
		for (int j = 0; j < count; j++)
			btf__add_func_param(btf, (char[]){(char)('a' + j), 0}, types[j]);
		infos[i].insn_off = function->start;
		infos[i].type_id = btf__add_func(
			btf, function->name, function->global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC,
			prototype);
	}
	must(btf__load_into_kernel(btf) == 0, "BTF");
	return btf__fd(btf);
}

static int
load(const struct program *program, const int *maps, char *text, size_t size)
{
	static char log[1 << 16];
	struct bpf_func_info infos[MAX_FUNCTIONS];
	LIBBPF_OPTS(bpf_prog_load_opts, options, .fd_array = (int *)maps,
	            .prog_btf_fd = describe_functions(program, infos), .func_info = infos,
	            .func_info_cnt = program->function_count,
	            .func_info_rec_size = sizeof(infos[0]), .log_buf = log, .log_size = sizeof(log),
	            .log_level = 4 /* no trace */);
	int fd = bpf_prog_load(BPF_PROG_TYPE_XDP, NULL, "Dual BSD/GPL", program->insns,
	                       program->length, &options);
	char *statistics = strstr(log, "verification time");

	snprintf(text, size, "%.*s", statistics != NULL ? (int)(statistics - log) : 200, log);
	return fd;
}

bool
run_on_kernel(const struct program *program, struct world *world, char *text, size_t size)
{
	int maps[MAP_COUNT];

	for (int i = 0; i < MAP_COUNT; i++)
		maps[i] = create_map(&world_maps[i], &world->tables[i]);

	int fd = load(program, maps, text, size);
	if (fd < 0)
		return false;
	for (int i = 0; i < PACKET_COUNT; i++) {
		struct packet *packet = &world->packets[i];
		uint8_t bytes[sizeof(packet->bytes)];
		LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet->bytes,
		            .data_size_in = packet->length, .data_out = bytes,
		            .data_size_out = sizeof(bytes));

		must(bpf_prog_test_run_opts(fd, &run) == 0, "test run");
		world_set_packet(packet, run.retval, bytes, run.data_size_out);
	}
	for (int i = 0; i < MAP_COUNT; i++)
		read_map(maps[i], &world_maps[i], &world->tables[i]);
	return true;
}
