/* SPDX-License-Identifier: BSD-3-Clause */
#include "state/times.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fnv.h"
#include "helper/fast_clock.h"

#define NS_PER_JIFFY UINT64_C(1000000)
/* Nine years. A larger number is no uptime. */
#define MAX_UPTIME_NS (UINT64_C(1) << 58)
/* In a file of this boot, a time that is only so far ahead is taken for a deadline. */
#define DEADLINE_NS (600 * XDPB_NS_PER_SECOND)

static const struct {
	clockid_t id;
	clockid_t slowest; /* of those that share its offset */
	const char *name;
	const char *offset_name;
} clocks[] = {
	{CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE, "monotonic", "monotonic_offset"},
	{CLOCK_BOOTTIME, CLOCK_BOOTTIME, "boottime", "boottime_offset"},
};

static uint64_t
machine_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return xdpb_timespec_ns(now);
}

static uint64_t
digest_file(uint64_t digest, const char *path)
{
	char text[BUFSIZ];
	FILE *in = fopen(path, "re");

	if (in == NULL)
		return digest;
	digest = xdpb_fnv(digest, text, fread(text, 1, sizeof(text), in));
	fclose(in);
	return digest;
}

static json_int_t boot; /* the same for all processes whose clocks have one origin; 0 if unknown */

static void
identify_boot(void)
{
	uint64_t digest = digest_file(XDPB_FNV_START, "/proc/sys/kernel/random/boot_id");

	/* It fits a double, so that tools which edit the file leave it whole. */
	if (digest != XDPB_FNV_START)
		boot = (json_int_t)(digest_file(digest, "/proc/self/timens_offsets") >> 11);
}

static json_int_t
this_boot(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, identify_boot);
	return boot;
}

json_t *
xdpb_times_read(void)
{
	/* The wall clock comes first, so that the time which passes is never underrated. */
	json_int_t wall = (json_int_t)machine_ns(CLOCK_REALTIME);

	return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "boot", this_boot(), "wall", wall,
	                 clocks[0].name, (json_int_t)xdpb_program_clock(clocks[0].id),
	                 clocks[0].offset_name, (json_int_t)xdpb_program_clock_offset(clocks[0].id),
	                 clocks[1].name, (json_int_t)xdpb_program_clock(clocks[1].id),
	                 clocks[1].offset_name,
	                 (json_int_t)xdpb_program_clock_offset(clocks[1].id));
}

static uint64_t
number_in(const json_t *reading, const char *name)
{
	return (uint64_t)RTE_MAX(json_integer_value(json_object_get(reading, name)), 0);
}

static uint64_t
excess(uint64_t first, uint64_t second)
{
	return first > second ? first - second : 0;
}

bool
xdpb_times_resume(const json_t *reading)
{
	bool same_boot = this_boot() != 0 && number_in(reading, "boot") == (uint64_t)this_boot();

	if (!json_is_integer(json_object_get(reading, clocks[0].name)))
		return false;
	for (size_t i = 0; i < RTE_DIM(clocks); i++) {
		uint64_t saved = number_in(reading, clocks[i].name);
		uint64_t offset = number_in(reading, clocks[i].offset_name);

		if (!same_boot || saved > machine_ns(clocks[i].id) + offset) {
			uint64_t now = machine_ns(clocks[i].slowest);
			uint64_t passed =
				excess(machine_ns(CLOCK_REALTIME), number_in(reading, "wall"));

			offset = excess(saved + RTE_MIN(passed, MAX_UPTIME_NS), now);
		}
		xdpb_program_clock_advance(clocks[i].id, offset);
	}
	return true;
}

static uint64_t
unit_of_call(const struct bpf_insn *insn)
{
	if (insn->code != (BPF_JMP | BPF_CALL) || insn->src_reg != 0)
		return 0;
	if (insn->imm == BPF_FUNC_jiffies64)
		return NS_PER_JIFFY;
	return insn->imm == BPF_FUNC_ktime_get_ns || insn->imm == BPF_FUNC_ktime_get_boot_ns ||
	       insn->imm == BPF_FUNC_ktime_get_coarse_ns;
}

struct xdpb_times_guess
xdpb_times_start_guess(const struct xdpb_object *object)
{
	struct xdpb_times_guess guess = {0};

	for (uint32_t i = 0; i < object->programs.count; i++) {
		struct xdpb_program *program = object->programs.items[i];
		const struct xdpb_code *code =
			xdpb_program_link(program) == 0 ? program->code : NULL;

		if (code == NULL)
			continue;
		for (uint32_t j = 0; j < code->insn_count; j++) {
			uint64_t unit = unit_of_call(&code->insns[j]);

			if (unit != 0 && guess.unit_ns != 1)
				guess.unit_ns = unit;
		}
	}
	return guess;
}

static void
consider_part(struct xdpb_times_guess *guess, const struct xdpb_layout *layout,
              const uint8_t *bytes)
{
	uint64_t word;

	if ((layout->flags & XDPB_LAYOUT_UNTYPED) != 0 || layout->kind == XDPB_LAYOUT_INTEGER) {
		for (size_t at = 0; at + sizeof(word) <= layout->size; at += sizeof(word)) {
			memcpy(&word, bytes + at, sizeof(word));
			if (word < MAX_UPTIME_NS / guess->unit_ns)
				guess->latest_ns = RTE_MAX(guess->latest_ns, word * guess->unit_ns);
		}
	} else if (layout->kind == XDPB_LAYOUT_ARRAY) {
		for (size_t i = 0; layout->element->size >= sizeof(word) && i < layout->count; i++)
			consider_part(guess, layout->element, bytes + (i * layout->element->size));
	} else {
		for (uint32_t i = 0; layout->members != NULL && i < layout->count; i++)
			if (layout->members[i].bits == 0)
				consider_part(guess, layout->members[i].layout,
				              bytes + (layout->members[i].bit_offset / 8));
	}
}

void
xdpb_times_consider(struct xdpb_times_guess *guess, const struct xdpb_shape *shape)
{
	if (guess->unit_ns == 0 || (shape->map->def.flags & BPF_F_RDONLY_PROG) != 0)
		return;
	for (size_t cpu = 0; cpu < shape->slots; cpu++)
		consider_part(guess, shape->value, shape->value_bytes + (cpu * shape->stride));
}

uint64_t
xdpb_times_resume_guess(const struct xdpb_times_guess *guess, const char *path)
{
	uint64_t boot_wall_ns = machine_ns(CLOCK_REALTIME) - machine_ns(CLOCK_BOOTTIME);
	uint64_t moved = 0;
	struct stat file;
	/* A file that was copied here is recent too, so that proves little. */
	bool recent = stat(path, &file) == 0 && xdpb_timespec_ns(file.st_mtim) > boot_wall_ns;

	for (size_t i = 0; i < RTE_DIM(clocks); i++) {
		uint64_t offset = excess(guess->latest_ns, machine_ns(clocks[i].slowest));

		if (offset <= (recent ? DEADLINE_NS : 0))
			continue;
		xdpb_program_clock_advance(clocks[i].id, offset);
		moved = RTE_MAX(moved, offset);
	}
	return (moved + XDPB_NS_PER_SECOND - 1) / XDPB_NS_PER_SECOND;
}
