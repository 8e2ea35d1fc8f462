/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

const char *
kernel_enter(void)
{
	int map = bpf_map_create(BPF_MAP_TYPE_LRU_HASH, NULL, 4, 4, 1, NULL);
	cpu_set_t here;

	if (map < 0)
		return "the kernel does not let this user create BPF maps";
	close(map);
	if (unshare(CLONE_NEWNET) != 0)
		return "this user cannot create a network namespace";
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	return sched_setaffinity(0, sizeof(here), &here) == 0 ? NULL
	                                                      : "the thread cannot be pinned";
}

/* BTF for a 4-byte key and a value with a lock. */
static struct btf *
describe_lock(const struct xdpb_map_def *def, struct bpf_map_create_opts *options)
{
	struct btf *btf = btf__new_empty();
	int word = btf__add_int(btf, "int", 4, 0);
	int lock = btf__add_struct(btf, "bpf_spin_lock", 4);

	btf__add_field(btf, "val", word, 0, 0);
	options->btf_value_type_id = btf__add_struct(btf, "value", def->value_size);
	btf__add_field(btf, "lock", lock, def->lock_offset * 8, 0);
	btf__load_into_kernel(btf);
	options->btf_key_type_id = word;
	options->btf_fd = btf__fd(btf);
	return btf;
}

int
kernel_map_create(const struct xdpb_map_def *def)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = def->flags, .map_extra = def->extra);
	struct btf *btf = def->has_lock ? describe_lock(def, &options) : NULL;

	if (def->inner != NULL)
		options.inner_map_fd = kernel_map_create(def->inner);

	int map = bpf_map_create(def->type, NULL, def->key_size, def->value_size, def->max_entries,
	                         &options);

	if (def->inner != NULL)
		close(options.inner_map_fd);
	btf__free(btf);
	return map;
}

bool
kernel_probe_open(struct kernel_probe *probe, const char *path, int map,
                  const struct probe_config *config)
{
	struct bpf_object *object = bpf_object__open(path);

	*probe = (struct kernel_probe){.object = object};
	if (object == NULL ||
	    bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "target"), map) != 0 ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), config,
	                               sizeof(*config)) != 0 ||
	    bpf_object__load(object) != 0)
		return false;

	void *call = mmap(NULL, sizeof(*probe->call), PROT_READ | PROT_WRITE, MAP_SHARED,
	                  bpf_object__find_map_fd_by_name(object, ".bss"), 0);

	probe->call = call != MAP_FAILED ? call : NULL;
	probe->program = bpf_program__fd(bpf_object__next_program(object, NULL));
	return probe->call != NULL;
}

void
kernel_probe_close(struct kernel_probe *probe)
{
	if (probe->call != NULL)
		munmap(probe->call, sizeof(*probe->call));
	bpf_object__close(probe->object);
}

int64_t
kernel_probe_run(const struct kernel_probe *probe, int runs)
{
	static const uint8_t frame[64];
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = frame, .data_size_in = sizeof(frame),
	            .repeat = runs);
	int error = bpf_prog_test_run_opts(probe->program, &options);

	return error != 0 ? error : (int64_t)options.duration;
}
