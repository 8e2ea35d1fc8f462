/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <jansson.h>

#include "fixture.h"
#include "map/events.h"

static bool
loaded(const char *name)
{
	return program(name)->target.exec != NULL;
}

static int
load(const char *name)
{
	return xdpb_program_load(program(name));
}

static int
store_id(struct xdpb_map *holder, uint32_t key, uint32_t id)
{
	return xdpb_map_update(holder, &key, sizeof(key), &id, sizeof(id), BPF_ANY);
}

static int
store_jump(uint32_t key, const char *name)
{
	return store_id(map("jumps"), key, xdpb_program_id(program(name)));
}

static int
store_port(struct xdpb_map *ports, const char *name)
{
	const uint32_t key = 0;
	const uint32_t value[] = {2, xdpb_program_id(program(name))};

	return xdpb_map_update(ports, &key, sizeof(key), value, sizeof(value), BPF_ANY);
}

static void
open_errors_name_the_file(void)
{
	const struct xdpb_object_opts opts = {.size = sizeof(opts), .engine = "warp"};

	CU_ASSERT(xdpb_object_open("/no/such.o", NULL) == NULL && errno == ENOENT);
	CU_ASSERT(said("/no/such.o: "));
	CU_ASSERT(xdpb_object_open_memory("blob", "junk", 4, NULL) == NULL && errno == EINVAL);
	CU_ASSERT(said("blob: "));
	CU_ASSERT(xdpb_object_open(HOLDERS_OBJECT, &opts) == NULL && errno == EINVAL);
	CU_ASSERT(said("warp"));
}

static void
opening_fills_sections_and_slots(void)
{
	uint32_t key = 0;
	uint32_t value = 0;

	reopen();
	CU_ASSERT(xdpb_map_lookup(map(".data"), &key, 4, &value, 4, 0) == 0 && value == 41);
	key = 1;
	CU_ASSERT(xdpb_map_lookup(map("jumps"), &key, 4, &value, 4, 0) == 0);
	CU_ASSERT(value == xdpb_program_id(program("pong")));
}

static void
wrong_names_get_a_hint(void)
{
	reopen();
	CU_ASSERT(xdpb_object_find_map(object, "Jumsp") == NULL && errno == ENOENT);
	CU_ASSERT(said("holders.bpf.o: no map is named 'Jumsp': did you mean 'jumps'?"));
	CU_ASSERT(xdpb_object_find_program(object, "zzzzzzzz") == NULL && errno == ENOENT);
	CU_ASSERT(said("the choices are ") && said("jumbo_egress"));
	CU_ASSERT(xdpb_object_find_program(object, "classifier") == NULL);
	CU_ASSERT(said("not an XDP program: its section is 'tc'"));
	CU_ASSERT(xdpb_object_find_program(object, NULL) == NULL && errno == EINVAL);
	CU_ASSERT(said("entry") && strstr(xdpb_last_error(), "egress") == NULL);
}

static void
element_calls_check_sizes(void)
{
	uint32_t key = 1;
	uint64_t value = 5;

	reopen();
	CU_ASSERT(xdpb_map_update(map("table"), &key, 4, &value, 4, 0) == -EINVAL);
	CU_ASSERT(said("holders.bpf.o: map 'table': a value takes 8 bytes, not 4"));
	CU_ASSERT(xdpb_map_delete(map("table"), NULL, 4) == -EINVAL);
	CU_ASSERT(xdpb_map_update(map("table"), &key, 4, &value, 8, BPF_NOEXIST) == 0);
	CU_ASSERT(xdpb_map_update(map("table"), &key, 4, &value, 8, BPF_NOEXIST) == -EEXIST);
	key = 0;
	value = 0;
	CU_ASSERT(xdpb_map_next_key(map("table"), NULL, &key, 4) == 0 && key == 1);
	CU_ASSERT(xdpb_map_lookup_and_delete(map("table"), &key, 4, &value, 8, 0) == 0 &&
	          value == 5);
	CU_ASSERT(xdpb_map_delete(map("table"), &key, 4) == -ENOENT);
}

static void
a_load_follows_maps_and_cycles(void)
{
	reopen();
	CU_ASSERT(store_port(map("ports"), "egress") == 0 && !loaded("egress"));
	REQUIRE(load("entry") == 0);
	CU_ASSERT(loaded("ping") && loaded("pong") && loaded("egress"));
	CU_ASSERT(!loaded("timed") && !loaded("refused"));
	CU_ASSERT(load("entry") == 0);
	CU_ASSERT(store_id(map(".rodata"), 0, 1) == -EPERM);
}

static void
a_failed_load_changes_nothing(void)
{
	const uint32_t slot = 2;

	reopen();
	CU_ASSERT(store_jump(slot, "refused") == 0);
	CU_ASSERT(load("entry") == -EACCES);
	CU_ASSERT(said("holders.bpf.o: through map 'jumps': ") && said("refused"));
	CU_ASSERT(!loaded("entry") && !loaded("ping") && program("entry")->compiled == NULL);
	CU_ASSERT(xdpb_object_set_global(object, "limit", "2") == 0);
	CU_ASSERT(xdpb_map_delete(map("jumps"), &slot, 4) == 0);
	CU_ASSERT(load("entry") == 0);
}

static void
a_program_stored_later_is_loaded_then(void)
{
	uint32_t slot = 2;
	uint32_t id = 0;

	reopen();
	REQUIRE(load("entry") == 0);
	CU_ASSERT(store_jump(slot, "refused") == -EACCES);
	CU_ASSERT(xdpb_map_lookup(map("jumps"), &slot, 4, &id, 4, 0) == -ENOENT);
	CU_ASSERT(store_id(map("jumps"), slot, 999) < 0);
	CU_ASSERT(store_jump(slot, "timed") == 0 && loaded("timed"));
}

static void
programs_in_inner_maps_are_loaded(void)
{
	reopen();
	REQUIRE(load("by_group") == 0);

	struct xdpb_map *inner = xdpb_object_create_inner_map(object, map("groups"), "east", 0);
	REQUIRE(inner != NULL && inner == map("east"));
	CU_ASSERT(store_port(inner, "egress") == 0 && !loaded("egress"));
	CU_ASSERT(store_id(map("groups"), 0, inner->id) == 0 && loaded("egress"));
	CU_ASSERT(xdpb_object_create_inner_map(object, map("groups"), "east", 0) == NULL);
	CU_ASSERT(errno == EEXIST);
	CU_ASSERT(xdpb_object_create_inner_map(object, map("table"), "west", 0) == NULL);
}

static void
programs_that_share_a_map_must_agree(void)
{
	reopen();
	CU_ASSERT(store_port(map("ports"), "timed") == -EINVAL);
	CU_ASSERT(said("map 'ports': it takes programs from section 'xdp/devmap'"));
	CU_ASSERT(load("jumbo") == -EINVAL &&
	          said("'jumbo' is declared xdp.frags and 'ping' is not"));
	REQUIRE(load("entry") == 0);
	CU_ASSERT(load("jumbo") == -EINVAL && !loaded("jumbo"));
	CU_ASSERT(store_jump(2, "egress") == -EINVAL && said("the devmap program 'egress'"));
	CU_ASSERT(store_port(map("ports"), "jumbo_egress") == -EINVAL && said("fragments"));
	CU_ASSERT(store_port(map("ports"), "egress") == 0);
}

static json_t *
describe(const char *name)
{
	char *text = xdpb_program_describe(program(name));

	REQUIRE(text != NULL);

	json_t *description = json_loads(text, 0, NULL);
	free(text);
	return description;
}

static bool
describes(const char *name, const char *key, const char *expected)
{
	json_t *description = describe(name);
	json_t *wanted = json_loads(expected, JSON_DECODE_ANY, NULL);
	bool equal = json_equal(json_object_get(description, key), wanted);

	json_decref(description);
	json_decref(wanted);
	return equal;
}

static void
descriptions(void)
{
	const char *file = "";
	const char *source = "";
	int failures = 0;

	reopen();
	CU_ASSERT(describes("jumbo_egress", "attach", "\"devmap\""));
	CU_ASSERT(describes("jumbo_egress", "frags", "true"));
	CU_ASSERT(describes("entry", "loaded", "false"));
	REQUIRE(load("entry") == 0 && load("timed") == 0 && load("guarded") == 0);
	CU_ASSERT(describes("entry", "reaches", "[\"ping\", \"pong\"]"));
	CU_ASSERT(describes("ping", "maps", "[\"jumps\"]"));

	json_t *timed = describe("timed");
	json_t *helpers = json_object_get(timed, "helpers");
	CU_ASSERT(json_array_size(helpers) == 2);
	for (size_t i = 0; i < json_array_size(helpers); i++) {
		const char *name = "";
		int clock = 0;
		int random = 0;

		json_unpack(json_array_get(helpers, i), "{s:s, s:b, s:b}", "name", &name,
		            "uses_clock", &clock, "uses_random", &random);
		CU_ASSERT(clock == (strcmp(name, "bpf_ktime_get_ns") == 0) && random == !clock);
	}
	json_decref(timed);

	REQUIRE(program("guarded")->compiled->guard_count == 1);
	program("guarded")->compiled->sites[0].failures = 3;

	json_t *guarded = describe("guarded");
	CU_ASSERT(json_unpack(guarded, "{s:[{s:s, s:s, s:i}]}", "guards", "file", &file, "source",
	                      &source, "failures", &failures) == 0);
	CU_ASSERT(strstr(file, "holders.bpf.c") != NULL && strstr(source, "ctx->data") != NULL);
	CU_ASSERT(failures == 3);
	json_decref(guarded);
}

struct tally {
	int printed;
	int records;
	uint64_t lost;
};

static void
count_event(const struct xdpb_event *event, void *arg)
{
	struct tally *tally = arg;

	tally->printed += event->kind == XDPB_EVENT_PRINTK && event->map == NULL &&
	                  event->length == 5 && memcmp(event->data, "hello", 5) == 0;
	tally->records += event->kind == XDPB_EVENT_RINGBUF && event->map == map("ring");
	tally->lost += event->lost;
}

static void
events_carry_their_losses(void)
{
	static const char record[3000];
	struct tally tally = {0};

	reopen();
	CU_ASSERT(xdpb_ringbuf_output(object->origin->log, "hello", 5, 0) == 0);
	CU_ASSERT(xdpb_ringbuf_output(map("ring"), record, sizeof(record), 0) == 0);
	CU_ASSERT(xdpb_ringbuf_output(map("ring"), record, sizeof(record), 0) == -EAGAIN);
	CU_ASSERT(xdpb_object_poll_events(object, count_event, &tally) == 2);
	CU_ASSERT(tally.printed == 1 && tally.records == 1 && tally.lost == 1);
	CU_ASSERT(xdpb_object_poll_events(object, count_event, &tally) == 0);
}

static struct xdpb_object *
open_deferred(void)
{
	const struct xdpb_object_opts opts = {
		.size = sizeof(opts), .cpus = 3, .flags = XDPB_OBJECT_DEFER_MAPS};
	struct xdpb_object *deferred = xdpb_object_open(HOLDERS_OBJECT, &opts);

	REQUIRE(deferred != NULL);
	return deferred;
}

static int
adjust(struct xdpb_object *deferred, const char *name, uint32_t type, uint32_t max_entries)
{
	const struct xdpb_map_opts opts = {
		.size = sizeof(opts), .type = type, .max_entries = max_entries};

	return xdpb_object_adjust_map(deferred, name, &opts);
}

static void
calls_that_cannot_work_are_refused(void)
{
	struct xdpb_object *deferred = open_deferred();
	struct xdpb_context *context = xdpb_context_create(NULL);
	struct xdpb_object *foreign = xdpb_object_create(
		"foreign",
		&(struct xdpb_object_opts){sizeof(struct xdpb_object_opts), .context = context});
	const struct xdpb_program_opts no_map = {
		.size = sizeof(no_map), .maps = (struct xdpb_map *[]){NULL}, .map_count = 1};

	reopen();
	CU_ASSERT(adjust(deferred, "jumps", BPF_MAP_TYPE_ARRAY_OF_MAPS, 0) == -EINVAL);
	CU_ASSERT(adjust(deferred, "groups", BPF_MAP_TYPE_HASH, 0) == -EINVAL);
	CU_ASSERT(adjust(deferred, "groups", BPF_MAP_TYPE_HASH_OF_MAPS, 0) == 0);
	CU_ASSERT(!xdpb_object_create_inner_map(deferred, map("groups"), "g", 0) &&
	          errno == EINVAL);
	CU_ASSERT(!xdpb_object_create_inner_map(foreign, map("groups"), "g", 0) && errno == EXDEV);
	CU_ASSERT(!xdpb_context_create_program(NULL, &no_map) && errno == EINVAL);
	CU_ASSERT(xdpb_object_create_maps(deferred) == 0);
	xdpb_object_close(foreign);
	xdpb_context_put(context);
	xdpb_object_close(deferred);
}

static void
ids_do_not_return(void)
{
	reopen();

	const uint32_t id = map("table")->id;

	reopen();
	CU_ASSERT(xdpb_context_get_map(NULL, id) == NULL && errno == ENOENT);
}

/* A program that names the constants and returns `result`. With 0 it is refused. */
static struct xdpb_program *
create_reader(struct xdpb_map *constants, int result)
{
	const struct bpf_insn insns[] = {
		{BPF_LD | BPF_IMM | BPF_DW, 1, BPF_PSEUDO_MAP_IDX_VALUE, 0, 0},
		{0},
		{BPF_ALU64 | BPF_MOV | BPF_K, result != 0 ? 0 : 10, 0, 0, result},
		{BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
	};
	const struct xdpb_object_opts how = {sizeof(how), "rte", .cpus = 3};
	const struct xdpb_program_opts opts = {.size = sizeof(opts),
	                                       .insns = insns,
	                                       .maps = &constants,
	                                       .load = &how,
	                                       .insn_count = RTE_DIM(insns),
	                                       .map_count = 1};

	return xdpb_context_create_program(NULL, &opts);
}

static void
constants_stay_frozen_for_a_program_without_a_file(void)
{
	reopen();
	CU_ASSERT(create_reader(map(".rodata"), 0) == NULL && !map(".rodata")->frozen);

	struct xdpb_program *reader = create_reader(map(".rodata"), XDP_DROP);

	CU_ASSERT(reader != NULL && load("refused") != 0 && map(".rodata")->frozen);
	xdpb_program_put(reader);
}

static void
the_log_of_a_shared_program_is_polled(void)
{
	struct tally tally = {0};

	reopen();

	struct xdpb_program *reader = create_reader(map(".rodata"), XDP_DROP);

	REQUIRE(reader != NULL && xdpb_object_share_program(object, reader) == 0);
	CU_ASSERT(xdpb_ringbuf_output(reader->origin->log, "hello", 5, 0) == 0);
	CU_ASSERT(xdpb_object_poll_events(object, count_event, &tally) == 1 && tally.printed == 1);
	xdpb_program_put(reader);
}

static void
set_value(struct xdpb_map *table, uint32_t key, uint64_t value)
{
	REQUIRE(xdpb_map_update(table, &key, sizeof(key), &value, sizeof(value), BPF_ANY) == 0);
}

static uint64_t
value_of(struct xdpb_map *table, uint32_t key)
{
	uint64_t value = 0;

	xdpb_map_lookup(table, &key, sizeof(key), &value, sizeof(value), 0);
	return value;
}

static void
a_slot_of_another_object_switches_to_a_resized_map(void)
{
	struct xdpb_object *root = open_deferred(), *next = open_deferred(),
			   *last = open_deferred();

	reopen();
	set_value(map("table"), 1, 11);
	set_value(map("table"), 2, 12);
	set_value(map("huge"), 1, 11);
	set_value(map("huge"), 2, 12);
	REQUIRE(xdpb_object_create_maps(root) == 0 && adjust(next, "table", 0, 3) == 0 &&
	        adjust(next, "huge", 0, 9) == 0 && xdpb_object_replace(next, object, NULL) == 0);
	CU_ASSERT(xdpb_object_replace(last, next, NULL) == -EEXIST && said("never run"));

	struct xdpb_map *jumps = xdpb_object_find_map(root, "jumps");
	struct xdpb_map *table = xdpb_object_find_map(next, "table");
	struct xdpb_map *array = xdpb_object_find_map(next, "huge");
	const uint32_t id = xdpb_program_id(xdpb_object_find_program(next, "timed"));

	/* This copies the entries, but is no switch. */
	CU_ASSERT(store_id(jumps, 99, id) == -E2BIG);
	CU_ASSERT(xdpb_map_delete(map("table"), &(uint32_t){1}, 4) == 0);
	set_value(map("table"), 3, 13);
	set_value(map("table"), 2, 22);
	set_value(table, 2, 32);
	set_value(map("huge"), 1, 0);
	set_value(map("huge"), 2, 22);
	set_value(map("huge"), 3, 13);
	CU_ASSERT(store_id(jumps, 2, id) == 0);
	CU_ASSERT(value_of(table, 1) == 0 && value_of(table, 2) == 32 && value_of(table, 3) == 13);
	CU_ASSERT(value_of(array, 1) == 0 && value_of(array, 2) == 22 && value_of(array, 3) == 13);
	xdpb_object_close(last);
	xdpb_object_close(next);
	xdpb_object_close(root);
}

int
main(void)
{
	static const struct unit_test tests[] = {
		UNIT_TEST(open_errors_name_the_file),
		UNIT_TEST(opening_fills_sections_and_slots),
		UNIT_TEST(wrong_names_get_a_hint),
		UNIT_TEST(element_calls_check_sizes),
		UNIT_TEST(a_load_follows_maps_and_cycles),
		UNIT_TEST(a_failed_load_changes_nothing),
		UNIT_TEST(a_program_stored_later_is_loaded_then),
		UNIT_TEST(programs_in_inner_maps_are_loaded),
		UNIT_TEST(programs_that_share_a_map_must_agree),
		UNIT_TEST(descriptions),
		UNIT_TEST(events_carry_their_losses),
		UNIT_TEST(calls_that_cannot_work_are_refused),
		UNIT_TEST(ids_do_not_return),
		UNIT_TEST(constants_stay_frozen_for_a_program_without_a_file),
		UNIT_TEST(the_log_of_a_shared_program_is_polled),
		UNIT_TEST(a_slot_of_another_object_switches_to_a_resized_map),
	};
	int status = UNIT_RUN("runtime", tests);

	xdpb_object_close(object);
	return status;
}
