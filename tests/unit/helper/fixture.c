/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <stdalign.h>
#include <stdlib.h>

#include "helper/table.h"
#include "map/events.h"

enum {
	MAX_SEGMENTS = 8,
	MAX_MAPS = 8,
	LOG_SIZE = 4096,
	STALE_BYTE = 0xee,
};

struct xdpb_run *test_run;
alignas(8) uint8_t test_stack[TEST_STACK_SIZE];

static struct rte_mbuf mbufs[MAX_SEGMENTS];
static size_t mbuf_count;
static struct xdpb_map *maps[MAX_MAPS];
static struct xdpb_scope scope = {.maps = maps};
static bool aborted;

static struct xdpb_map *
create_map(uint32_t type, uint32_t key_size, uint32_t value_size, uint32_t entries)
{
	const struct xdpb_map_def def = {
		.name = "test",
		.type = type,
		.key_size = key_size,
		.value_size = value_size,
		.max_entries = entries,
	};
	struct xdpb_map *map = xdpb_map_create(&def, TEST_CPUS);

	REQUIRE(map != NULL);
	return map;
}

struct xdpb_map *
add_map(uint32_t type, uint32_t key_size, uint32_t value_size, uint32_t entries)
{
	REQUIRE(scope.map_count < MAX_MAPS);
	maps[scope.map_count] = create_map(type, key_size, value_size, entries);
	return maps[scope.map_count++];
}

void
begin(void)
{
	if (test_run != NULL)
		xdpb_run_release(test_run);
	xdpb_run_destroy(test_run);
	xdpb_map_destroy(scope.log);
	while (scope.map_count > 0)
		xdpb_map_destroy(maps[--scope.map_count]);

	scope.log = create_map(BPF_MAP_TYPE_RINGBUF, 0, 0, LOG_SIZE);
	test_run = xdpb_run_create(TEST_CPU, 1);
	REQUIRE(test_run != NULL);
	test_run->index = TEST_INDEX;
	test_run->scope = &scope;
	test_run->stack = memset(test_stack, 0, sizeof(test_stack));
	test_run->stack_size = sizeof(test_stack);
	aborted = false;
	SET_PACKET({256, 64, 1024});
}

uint8_t
pattern(uint32_t position)
{
	return (uint8_t)(position % 251 + 1);
}

struct rte_mbuf *
set_segments(const struct segment *segments, size_t count)
{
	uint32_t length = 0;

	REQUIRE(count > 0 && count <= MAX_SEGMENTS);
	for (size_t i = 0; i < mbuf_count; i++)
		free(mbufs[i].buf_addr);
	for (mbuf_count = 0; mbuf_count < count; mbuf_count++) {
		const struct segment *segment = &segments[mbuf_count];
		uint16_t size = segment->headroom + segment->length + segment->tailroom;
		uint8_t *buffer = malloc(size); /* exact, for the address sanitizer */

		REQUIRE(buffer != NULL);
		memset(buffer, STALE_BYTE, size);
		for (uint32_t i = 0; i < segment->length; i++)
			buffer[segment->headroom + i] = pattern(length++);
		/* Freeing drops one of the two references, and so needs no mempool. */
		mbufs[mbuf_count] = (struct rte_mbuf){
			.buf_addr = buffer,
			.buf_len = size,
			.data_off = segment->headroom,
			.data_len = segment->length,
			.refcnt = 2,
			.next = mbuf_count + 1 < count ? &mbufs[mbuf_count + 1] : NULL,
		};
	}
	mbufs[0].pkt_len = length;
	mbufs[0].nb_segs = (uint16_t)count;
	test_run->mbuf = mbufs;
	test_run->data = rte_pktmbuf_mtod(mbufs, uint8_t *);
	test_run->data_end = test_run->data + mbufs[0].data_len;
	test_run->heads[TEST_INDEX] = (struct xdpb_head){0};
	return mbufs;
}

bool
packet_has_pattern(uint32_t offset, uint32_t first, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++) {
		uint8_t copy;
		const uint8_t *byte = rte_pktmbuf_read(mbufs, offset + i, 1, &copy);

		if (byte == NULL || *byte != pattern(first + i))
			return false;
	}
	return true;
}

unsigned int
freed_segments(void)
{
	unsigned int count = 0;

	for (size_t i = 0; i < mbuf_count; i++)
		count += rte_mbuf_refcnt_read(&mbufs[i]) == 1;
	return count;
}

static void
keep_record(void *context, uint32_t slot, const void *data, uint32_t size)
{
	struct records *records = context;

	RTE_SET_USED(slot);
	records->size = size;
	memset(records->data, 0, sizeof(records->data));
	memcpy(records->data, data, RTE_MIN(size, sizeof(records->data)));
}

struct records
take_records(struct xdpb_map *map)
{
	struct records records = {0};
	uint64_t lost;

	records.count = xdpb_events_consume(map, keep_record, &records, UINT32_MAX, &lost);
	return records;
}

static void
check_packet(void)
{
	uint32_t length = 0;
	unsigned int segments = 0;

	for (const struct rte_mbuf *part = mbufs; part != NULL; part = part->next) {
		CU_ASSERT(part->data_off + part->data_len <= part->buf_len);
		CU_ASSERT_EQUAL(rte_mbuf_refcnt_read(part), 2);
		length += part->data_len;
		segments++;
	}
	CU_ASSERT(mbufs->pkt_len == length && mbufs->nb_segs == segments);
	CU_ASSERT_EQUAL(segments + freed_segments(), mbuf_count);
	CU_ASSERT_PTR_EQUAL(test_run->data, rte_pktmbuf_mtod(mbufs, uint8_t *));
	CU_ASSERT_PTR_EQUAL(test_run->data_end, test_run->data + mbufs->data_len);
	CU_ASSERT(test_run->heads[TEST_INDEX].meta_length <= mbufs->data_off);
}

static const struct xdpb_helper *
find_helper(const char *name)
{
	for (size_t position = 0;; position++) {
		const struct xdpb_helper *helper = xdpb_helper_at(position);

		REQUIRE(helper != NULL);
		if (strcmp(helper->name, name) == 0)
			return helper;
	}
}

int64_t
call_helper(const char *name, const uint64_t args[XDPB_MAX_ARGS])
{
	const struct xdpb_helper *helper = find_helper(name);
	const struct xdpb_result *promise = &helper->result;
	const uint8_t *data = test_run->data;
	const uint8_t *data_end = test_run->data_end;
	uint32_t holding = test_run->holding;

	test_run->fifth_arg = args[4];

	int64_t result = (int64_t)helper->fn(test_run, args[0], args[1], args[2], args[3]);

	if (promise->kind == XDPB_RESULT_NUMBER && (promise->min != 0 || promise->max != 0))
		CU_ASSERT(result >= promise->min && result <= promise->max);
	if ((helper->flags & XDPB_HELPER_MOVES_PACKET) == 0)
		CU_ASSERT(test_run->data == data && test_run->data_end == data_end);
	if ((helper->flags & XDPB_HELPER_ACQUIRES) == 0)
		CU_ASSERT_EQUAL(test_run->holding, holding);
	if ((helper->flags & XDPB_HELPER_MAY_FAULT) == 0)
		CU_ASSERT_EQUAL(test_run->misuse, 0);
	aborted |= test_run->misuse != 0;
	test_run->misuse = 0;
	check_packet();
	return result;
}

bool
misused(void)
{
	bool answer = aborted;

	aborted = false;
	return answer;
}
