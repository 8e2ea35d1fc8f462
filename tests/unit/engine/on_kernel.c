/* SPDX-License-Identifier: BSD-3-Clause */
#include "on_kernel.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "kernel.h"

static int32_t kfunc_ids[KFUNC_COUNT]; /* negative for one that the kernel lacks */

const char *
kernel_prepare(void)
{
	const char *obstacle = kernel_enter();
	struct btf *btf = obstacle == NULL ? btf__load_vmlinux_btf() : NULL;

	for (int i = 0; i < KFUNC_COUNT; i++)
		kfunc_ids[i] = btf != NULL
		                       ? btf__find_by_name_kind(btf, kfunc_names[i], BTF_KIND_FUNC)
		                       : -1;
	btf__free(btf);
	return obstacle;
}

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
create_map(enum world_map index, const struct table *table, const int *maps)
{
	const struct xdpb_map_def *def = &world_maps[index];
	uint8_t *buffer = value_buffer();
	int map = kernel_map_create(def);

	must(map >= 0, def->name);
	for (uint64_t i = 0; i < table->count && index != MAP_PROGRAMS; i++) {
		const uint8_t *value = table->entries[i].value;

		memcpy(own_value(buffer, def),
		       def->inner != NULL ? (const void *)&maps[*value] : value, def->value_size);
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
	union key key = {0};

	*table = (struct table){0};
	while (bpf_map_get_next_key(map, table->count != 0 ? &key : NULL, &key) == 0) {
		must(bpf_map_lookup_elem(map, &key, buffer) == 0, def->name);
		memcpy(table_insert(table, key), own_value(buffer, def), def->value_size);
	}
	free(buffer);
}

static int
take_record(void *records, void *data, size_t size)
{
	world_add_record(records, data, size);
	return 0;
}

static void
read_records(int map, struct records *records)
{
	struct ring_buffer *ring = ring_buffer__new(map, take_record, records, NULL);

	must(ring != NULL && ring_buffer__consume(ring) >= 0, "ring buffer");
	ring_buffer__free(ring);
}

/* Only these are made: each write to a map of maps waits for a grace period of the kernel. */
static uint32_t
reachable_maps(const struct program *program)
{
	uint32_t maps = 0;

	for (const struct bpf_insn *insn = program->insns; insn < program->insns + program->length;
	     insn++)
		if (insn->code == WIDE_LOAD && insn->src_reg != 0 && !insn_names_function(insn))
			maps |= 1U << insn->imm | world_inner_maps(insn->imm);
	return maps;
}

/* The kernel learns from BTF which functions are global, and what they take. */
static int
describe_functions(const struct xdpb_code *code, struct bpf_func_info *infos)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "long", 8, 0);
	int byte = btf__add_int(btf, "char", 1, 0);
	int context = btf__add_ptr(btf, btf__add_struct(btf, "xdp_md", sizeof(struct xdp_md)));

	for (uint32_t i = 0; i < code->function_count; i++) {
		const struct xdpb_function *function = &code->functions[i];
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
load(const struct xdpb_code *code, const int *maps, char *text, size_t size)
{
	static char log[1 << 16];
	static struct bpf_insn insns[MAX_LENGTH];
	struct bpf_func_info infos[MAX_FUNCTIONS];
	LIBBPF_OPTS(bpf_prog_load_opts, options, .fd_array = (int *)maps,
	            .prog_btf_fd = describe_functions(code, infos), .func_info = infos,
	            .func_info_cnt = code->function_count, .func_info_rec_size = sizeof(infos[0]),
	            .log_buf = log, .log_size = sizeof(log), .log_level = 4 /* no trace */);

	for (uint32_t at = 0; at < code->insn_count; at++) {
		insns[at] = code->insns[at];
		if (insns[at].code == CALL && insns[at].src_reg == BPF_PSEUDO_KFUNC_CALL)
			insns[at].imm = kfunc_ids[insns[at].imm];
	}

	int fd = bpf_prog_load(BPF_PROG_TYPE_XDP, NULL, "Dual BSD/GPL", insns, code->insn_count,
	                       &options);
	char *statistics = strstr(log, "verification time");

	snprintf(text, size, "%.*s", statistics != NULL ? (int)(statistics - log) : 200, log);
	return fd;
}

/* Returns the first program, or -1 if the verifier refuses any. */
static int
load_all(const struct program *program, const struct table *slots, const int *maps, char *text,
         size_t size)
{
	struct parts parts;
	int fds[MAX_PROGRAMS] = {-1};

	program_split(program, &parts);
	for (uint32_t i = 0; i < parts.count; i++) {
		fds[i] = load(&parts.of[i].code, maps, text, size);
		if (fds[i] < 0)
			return -1;
	}
	for (uint64_t i = 0; i < slots->count && maps[MAP_PROGRAMS] >= 0; i++) {
		int part = program_target(&parts, slots->entries[i].value);

		must(part < 0 || bpf_map_update_elem(maps[MAP_PROGRAMS], &slots->entries[i].key,
		                                     &fds[part], BPF_ANY) == 0,
		     "program array");
	}
	return fds[0];
}

static void
run_packet(int fd, struct packet *packet)
{
	uint8_t bytes[sizeof(packet->bytes)];
	struct xdp_md context = {.data = packet->meta_length, .data_end = packet->length};
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet->bytes,
	            .data_size_in = packet->length, .data_out = bytes,
	            .data_size_out = sizeof(bytes), .ctx_in = &context,
	            .ctx_size_in = sizeof(context), .ctx_out = &context,
	            .ctx_size_out = sizeof(context));

	must(bpf_prog_test_run_opts(fd, &run) == 0, "test run");
	world_set_packet(packet, run.retval, bytes, context.data, run.data_size_out);
}

bool
run_on_kernel(const struct program *program, struct world *world, char *text, size_t size)
{
	uint32_t reachable = reachable_maps(program);
	int maps[MAP_COUNT];

	for (int i = 0; i < MAP_COUNT; i++)
		maps[i] = (reachable >> i & 1) != 0 ? create_map(i, &world->tables[i], maps) : -1;

	int fd = load_all(program, &world->tables[MAP_PROGRAMS], maps, text, size);
	if (fd < 0)
		return false;
	for (int i = 0; i < PACKET_COUNT; i++)
		run_packet(fd, &world->packets[i]);
	for (int i = 0; i < MAP_COUNT; i++)
		if (maps[i] >= 0 && world_map_has_values(i))
			read_map(maps[i], &world_maps[i], &world->tables[i]);
	if (maps[MAP_RING] >= 0)
		read_records(maps[MAP_RING], &world->records);
	return true;
}
