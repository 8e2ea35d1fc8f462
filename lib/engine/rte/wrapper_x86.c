/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Registers: rbx is the struct xdpb_run. In the burst loop r12 is the mbufs, r13 the verdicts,
 * r14 the packet's index and r15 the count. The regions' code is copied in behind the wrapper,
 * as rte_bpf starts each on a page of its own, where they would evict each other from the caches.
 */
#include "engine/rte/wrapper.h"

#include <rte_mbuf_core.h>

#include "common/error.h"
#include "engine/backend.h"
#include "engine/rte/assembler.h"

#define EMIT(...) XDPB_ASSEMBLE(&writer->assembler, __VA_ARGS__)
#define BYTES_OF(number)                                                        \
	(uint8_t)(number), (uint8_t)((number) >> 8), (uint8_t)((number) >> 16), \
		(uint8_t)((number) >> 24)
#define RUN(member) BYTES_OF(offsetof(struct xdpb_run, member))
#define MBUF(member) offsetof(struct rte_mbuf, member)

enum condition {
	BELOW = 0x2,
	NOT_BELOW = 0x3,
	ABOVE = 0x7,
	NOT_NEGATIVE = 0x9,
	ALWAYS = 0x10,
};

enum {
	CODE_ALIGNMENT = 32,
	BREAKPOINT = 0xcc,
};

struct writer {
	struct xdpb_assembler assembler;
	const struct xdpb_regions *regions;
	uint32_t bodies; /* the first of the labels of the regions' code */

	/* Labels of the function being written. */
	uint32_t calls; /* the first of those that call each region */
	uint32_t tail_call;
	uint32_t fault;
	uint32_t done; /* with the result in rax */
};

static uint32_t
new_label(struct writer *writer)
{
	return xdpb_assemble_labels(&writer->assembler, 1);
}

static void
here(struct writer *writer, uint32_t label)
{
	xdpb_assemble_here(&writer->assembler, label);
}

static void
jump(struct writer *writer, enum condition condition, uint32_t label)
{
	if (condition == ALWAYS)
		EMIT(0xe9);
	else
		EMIT(0x0f, 0x80 | condition);
	xdpb_assemble_distance(&writer->assembler, label);
}

static void
call(struct writer *writer, uint32_t label)
{
	EMIT(0xe8);
	xdpb_assemble_distance(&writer->assembler, label);
}

static void
call_rax(struct writer *writer)
{
#ifdef XDPB_RETPOLINE
	EMIT(0xeb, 17);                                 /* jmp to the last line */
	EMIT(0xe8, 7, 0, 0, 0);                         /* call past the trap */
	EMIT(0xf3, 0x90, 0x0f, 0xae, 0xe8, 0xeb, 0xf9); /* pause; lfence; jmp back */
	EMIT(0x48, 0x89, 0x04, 0x24, 0xc3);             /* mov [rsp], rax; ret */
	EMIT(0xe8, 0xea, 0xff, 0xff, 0xff);             /* call the second line */
#else
	EMIT(0xff, 0xd0); /* call rax */
#endif
}

static void
call_address(struct writer *writer, uint64_t address)
{
	EMIT(0x48, 0xb8, BYTES_OF(address), BYTES_OF(address >> 32)); /* mov rax, address */
	call_rax(writer);
}

static void
align(struct writer *writer)
{
	while (writer->assembler.bytes.count % CODE_ALIGNMENT != 0 && !writer->assembler.failed)
		EMIT(BREAKPOINT);
}

static uint32_t
label_of_exit(const struct writer *writer, uint32_t target)
{
	if (target == XDPB_EXIT_TAIL_CALL)
		return writer->tail_call;
	return target == XDPB_EXIT_FAULT ? writer->fault : writer->calls + target;
}

/* A binary search among the exits from `first` to before `end`. eax is -1 minus the index. */
static void
take_exit(struct writer *writer, const struct xdpb_region *region, uint32_t first, uint32_t end)
{
	while (end - first > 1) {
		uint32_t middle = (first + end) / 2;
		bool single = end - middle == 1;
		uint32_t later = single ? label_of_exit(writer, region->exits.items[middle])
		                        : new_label(writer);

		EMIT(0x3d, BYTES_OF(-middle)); /* cmp eax, -middle */
		jump(writer, BELOW, later);
		take_exit(writer, region, first, middle);
		if (single)
			return;
		here(writer, later);
		first = middle;
	}
	jump(writer, ALWAYS, label_of_exit(writer, region->exits.items[first]));
}

static void
call_region(struct writer *writer, uint32_t index, bool done_follows)
{
	const struct xdpb_region *region = &writer->regions->items[index];
	size_t size;

	here(writer, writer->calls + index);
	EMIT(0x48, 0x89, 0xdf); /* mov rdi, rbx */
	if (region->code != NULL)
		call(writer, writer->bodies + index);
	else
		call_address(writer, (uintptr_t)xdpb_host_native_code(region->program, &size));

	if (region->exits.count == 0) {
		if (!done_follows)
			jump(writer, ALWAYS, writer->done);
		return;
	}
	if (region->returns) {
		EMIT(0x48, 0x85, 0xc0); /* test rax, rax */
		jump(writer, NOT_NEGATIVE, writer->done);
	}
	take_exit(writer, region, 0, region->exits.count);
}

static void
begin_function(struct writer *writer)
{
	align(writer);
	writer->calls = xdpb_assemble_labels(&writer->assembler, writer->regions->count);
	writer->tail_call = new_label(writer);
	writer->fault = new_label(writer);
	writer->done = new_label(writer);
	EMIT(0xf3, 0x0f, 0x1e, 0xfa); /* endbr64 */
	EMIT(0x53);                   /* push rbx */
	EMIT(0x48, 0x89, 0xf3);       /* mov rbx, rsi */
}

/* All that follows the first region. */
static void
end_function(struct writer *writer, bool in_burst)
{
	uint32_t exit_word = writer->regions->exit_word;

	for (uint32_t i = 1; i < writer->regions->count; i++)
		call_region(writer, i, false);

	here(writer, writer->tail_call);
	EMIT(0x48, 0x8b, 0xbb, BYTES_OF(exit_word));                 /* mov rdi, [exit word] */
	EMIT(0x48, 0x89, 0xde);                                      /* mov rsi, rbx */
	EMIT(0x48, 0x8b, 0x47, offsetof(struct xdpb_exec, run_one)); /* mov rax, [rdi + run_one] */
	call_rax(writer);
	jump(writer, ALWAYS, writer->done);

	here(writer, writer->fault);
	if (in_burst)
		EMIT(0x44, 0x89, 0xb3, RUN(index));  /* mov [index], r14d */
	EMIT(0x48, 0x89, 0xdf);                      /* mov rdi, rbx */
	EMIT(0x48, 0x8b, 0xb3, BYTES_OF(exit_word)); /* mov rsi, [exit word] */
	call_address(writer, (uintptr_t)xdpb_run_fault);
	jump(writer, ALWAYS, writer->done);
}

/* From the mbuf in rax, into rcx. */
static void
find_data(struct writer *writer)
{
	EMIT(0x0f, 0xb7, 0x48, MBUF(data_off)); /* movzx ecx, word [rax + data_off] */
	EMIT(0x48, 0x03, 0x48, MBUF(buf_addr)); /* add rcx, [rax + buf_addr] */
}

/* Of the packet with the index in rdx, if there is one; else jumps to `none`. */
static void
prefetch_packet(struct writer *writer, uint32_t none)
{
	EMIT(0x44, 0x39, 0xfa); /* cmp edx, r15d */
	jump(writer, NOT_BELOW, none);
	EMIT(0x49, 0x8b, 0x04, 0xd4); /* mov rax, [r12 + rdx * 8] */
	find_data(writer);
	EMIT(0x0f, 0x18, 0x09); /* prefetcht0 [rcx] */
}

static void
set_loop_budget(struct writer *writer)
{
	uint64_t budget = (uintptr_t)writer->regions->loop_budget;

	EMIT(0xa1, BYTES_OF(budget), BYTES_OF(budget >> 32)); /* mov eax, [budget] */
	EMIT(0x48, 0x89, 0x83, RUN(loop_turns_left));         /* mov [loop_turns_left], rax */
}

static void
set_up_packet(struct writer *writer)
{
	uint32_t needs = writer->regions->needs;

	if (needs & (XDPB_IR_NEEDS_DATA | XDPB_IR_NEEDS_MBUF))
		EMIT(0x4b, 0x8b, 0x04, 0xf4); /* mov rax, [r12 + r14 * 8] */
	if (needs & XDPB_IR_NEEDS_MBUF) {
		EMIT(0x48, 0x89, 0x83, RUN(mbuf));  /* mov [mbuf], rax */
		EMIT(0x44, 0x89, 0xb3, RUN(index)); /* mov [index], r14d */
	}
	if (needs & XDPB_IR_NEEDS_DATA) {
		find_data(writer);
		EMIT(0x0f, 0xb7, 0x50, MBUF(data_len)); /* movzx edx, word [rax + data_len] */
		EMIT(0x48, 0x01, 0xca);                 /* add rdx, rcx */
		EMIT(0x48, 0x89, 0x8b, RUN(data));      /* mov [data], rcx */
		EMIT(0x48, 0x89, 0x93, RUN(data_end));  /* mov [data_end], rdx */
	}
	if (needs & XDPB_IR_NEEDS_BUDGET)
		set_loop_budget(writer);
	if (needs & XDPB_IR_NEEDS_TAIL_CALLS)
		EMIT(0xc7, 0x83, RUN(tail_calls), 0, 0, 0, 0); /* mov dword [tail_calls], 0 */
}

static void
write_run_burst(struct writer *writer, bool prefetch)
{
	uint32_t warm_up = new_label(writer);
	uint32_t next_packet = new_label(writer);
	uint32_t set_up = new_label(writer);
	uint32_t store = new_label(writer);
	uint32_t no_action = new_label(writer);

	begin_function(writer);
	EMIT(0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57); /* push r12, r13, r14, r15 */
	EMIT(0x49, 0x89, 0xd4);                               /* mov r12, rdx */
	EMIT(0x49, 0x89, 0xcd);                               /* mov r13, rcx */
	EMIT(0x45, 0x31, 0xf6);                               /* xor r14d, r14d */
	EMIT(0x45, 0x89, 0xc7);                               /* mov r15d, r8d */
	if (prefetch) {
		EMIT(0xba, 1, 0, 0, 0); /* mov edx, 1 */
		here(writer, warm_up);
		prefetch_packet(writer, set_up);
		EMIT(0xff, 0xc2);                         /* inc edx */
		EMIT(0x83, 0xfa, XDPB_PREFETCH_DISTANCE); /* cmp edx, distance */
		jump(writer, BELOW, warm_up);
	}

	here(writer, next_packet);
	if (prefetch) {
		EMIT(0x41, 0x8d, 0x56, XDPB_PREFETCH_DISTANCE); /* lea edx, [r14 + distance] */
		prefetch_packet(writer, set_up);
	}
	here(writer, set_up);
	set_up_packet(writer);
	call_region(writer, 0, true);

	here(writer, writer->done);
	EMIT(0x48, 0x83, 0xf8, XDP_REDIRECT); /* cmp rax, XDP_REDIRECT */
	jump(writer, ABOVE, no_action);
	here(writer, store);
	EMIT(0x43, 0x88, 0x44, 0x35, 0x00); /* mov [r13 + r14], al */
	EMIT(0x41, 0xff, 0xc6);             /* inc r14d */
	EMIT(0x45, 0x39, 0xfe);             /* cmp r14d, r15d */
	jump(writer, BELOW, next_packet);
	EMIT(0x41, 0x5f, 0x41, 0x5e, 0x41, 0x5d, 0x41, 0x5c); /* pop r15, r14, r13, r12 */
	EMIT(0x5b, 0xc3);                                     /* pop rbx; ret */

	here(writer, no_action);
	_Static_assert(XDPB_VERDICT_INVALID + (XDPB_RESULT_FAULT >> 32) == XDPB_VERDICT_FAULT, "");
	EMIT(0x48, 0xc1, 0xe8, 32);       /* shr rax, 32 */
	EMIT(0x04, XDPB_VERDICT_INVALID); /* add al, XDPB_VERDICT_INVALID */
	jump(writer, ALWAYS, store);
	end_function(writer, true);
}

static void
write_run_one(struct writer *writer)
{
	begin_function(writer);
	call_region(writer, 0, true);
	here(writer, writer->done);
	EMIT(0x5b, 0xc3); /* pop rbx; ret */
	end_function(writer, false);
}

static void
copy_regions(struct writer *writer)
{
	for (uint32_t i = 0; i < writer->regions->count; i++) {
		const struct xdpb_region *region = &writer->regions->items[i];

		if (region->code == NULL)
			continue;
		align(writer);
		here(writer, writer->bodies + i);
		xdpb_assemble_bytes(&writer->assembler, region->code, region->code_size);
	}
}

int
xdpb_wrapper_build(struct xdpb_native *wrapper, const struct xdpb_regions *regions, bool prefetch,
                   struct xdpb_exec *exec)
{
	struct writer writer = {.regions = regions};

	writer.bodies = xdpb_assemble_labels(&writer.assembler, regions->count);
	write_run_burst(&writer, prefetch && (regions->needs & XDPB_IR_NEEDS_DATA));
	copy_regions(&writer);
	align(&writer);

	uint32_t run_one = writer.assembler.bytes.count;
	write_run_one(&writer);

	int err = xdpb_assemble_finish(&writer.assembler, wrapper);
	xdpb_assembler_release(&writer.assembler);
	if (err == 0) {
		exec->run_burst = (__typeof__(exec->run_burst))wrapper->start;
		exec->run_one = (__typeof__(exec->run_one))(wrapper->start + run_one);
	}
	return err;
}
