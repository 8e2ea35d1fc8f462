/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The program stands in the burst loop, which run_one() also enters, for one turn. It keeps only
 * rbx, the struct xdpb_run; r12, the packet's index; and rbp, the mbufs. The loop has the count at
 * [rsp] and the verdicts at [rsp + 8].
 *
 * Regions that are not linked are called from the loop. Their code is copied in behind it, as
 * rte_bpf starts each on a page of its own, where they would evict each other from the caches.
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

enum {
	CODE_ALIGNMENT = 32,
	BREAKPOINT = 0xcc,
};

struct writer {
	struct xdpb_assembler assembler;
	const struct xdpb_regions *regions;
	struct xdpb_wrapper_opts opts;

	/* Labels. */
	uint32_t next_packet;
	uint32_t program;
	struct xdpb_exit_labels exits;
	uint32_t calls;  /* the first of those that call each region */
	uint32_t copies; /* likewise of the regions' code */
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
jump(struct writer *writer, enum xdpb_x86_condition condition, uint32_t label)
{
	xdpb_assemble_jump(&writer->assembler, condition, label);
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
		return writer->exits.tail_call;
	return target == XDPB_EXIT_FAULT ? writer->exits.fault : writer->calls + target;
}

/* A binary search among the exits from `first` to before `end`. eax is -1 minus the index. */
static void
take_exit(struct writer *writer, const struct xdpb_region *region, uint32_t first, uint32_t end)
{
	while (end - first > 1) {
		uint32_t middle = (first + end) / 2;
		bool single = end - middle == 1;
		uint32_t later = single ? label_of_exit(writer, region->exits.targets.items[middle])
		                        : new_label(writer);

		EMIT(0x3d, BYTES_OF(-middle)); /* cmp eax, -middle */
		jump(writer, XDPB_X86_BELOW, later);
		take_exit(writer, region, first, middle);
		if (single)
			return;
		here(writer, later);
		first = middle;
	}
	jump(writer, XDPB_X86_ALWAYS, label_of_exit(writer, region->exits.targets.items[first]));
}

static void
call_region(struct writer *writer, uint32_t index)
{
	const struct xdpb_region *region = &writer->regions->items[index];
	size_t size;

	here(writer, writer->calls + index);
	EMIT(0x48, 0x89, 0xdf); /* mov rdi, rbx */
	if (region->code != NULL)
		xdpb_assemble_call(&writer->assembler, writer->copies + index);
	else
		call_address(writer, (uintptr_t)xdpb_host_native_code(region->program, &size));

	if (region->exits.targets.count == 0) {
		jump(writer, XDPB_X86_ALWAYS, writer->exits.done);
		return;
	}
	if (region->exits.returns) {
		EMIT(0x48, 0x85, 0xc0); /* test rax, rax */
		jump(writer, XDPB_X86_NOT_NEGATIVE, writer->exits.done);
	}
	take_exit(writer, region, 0, region->exits.targets.count);
}

static void
call_regions(struct writer *writer)
{
	const struct xdpb_regions *regions = writer->regions;

	writer->calls = xdpb_assemble_labels(&writer->assembler, regions->count);
	writer->copies = xdpb_assemble_labels(&writer->assembler, regions->count);
	for (uint32_t i = 0; i < regions->count; i++)
		call_region(writer, i);
	for (uint32_t i = 0; i < regions->count; i++) {
		if (regions->items[i].code == NULL)
			continue;
		align(writer);
		here(writer, writer->copies + i);
		xdpb_assemble_bytes(&writer->assembler, regions->items[i].code,
		                    regions->items[i].code_size);
	}
}

static void
write_endings(struct writer *writer)
{
	uint32_t exit_word = writer->regions->exit_word;
	uint8_t function = writer->opts.is_slice ? offsetof(struct xdpb_exec, run_slice)
	                                         : offsetof(struct xdpb_exec, run_one);

	here(writer, writer->exits.tail_call);
	EMIT(0x48, 0x8b, 0xbb, BYTES_OF(exit_word)); /* mov rdi, [exit word] */
	EMIT(0x48, 0x89, 0xde);                      /* mov rsi, rbx */
	EMIT(0x48, 0x8b, 0x47, function);            /* mov rax, [rdi + function] */
	if (writer->opts.is_slice) {
		EMIT(0x48, 0x85, 0xc0); /* test rax, rax */
		jump(writer, XDPB_X86_EQUAL, writer->exits.done);
	}
	call_rax(writer);
	jump(writer, XDPB_X86_ALWAYS, writer->exits.done);

	here(writer, writer->exits.fault);
	EMIT(0x44, 0x89, 0xa3, RUN(index));          /* mov [index], r12d */
	EMIT(0x48, 0x89, 0xdf);                      /* mov rdi, rbx */
	EMIT(0x48, 0x8b, 0xb3, BYTES_OF(exit_word)); /* mov rsi, [exit word] */
	call_address(writer, (uintptr_t)xdpb_run_fault);
	jump(writer, XDPB_X86_ALWAYS, writer->exits.done);
}

/* Returns the function's offset. Two more pushes leave the stack aligned for calls. */
static uint32_t
begin_function(struct writer *writer)
{
	align(writer);

	uint32_t start = writer->assembler.bytes.count;
	EMIT(0xf3, 0x0f, 0x1e, 0xfa);                         /* endbr64 */
	EMIT(0x53, 0x55);                                     /* push rbx, rbp */
	EMIT(0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57); /* push r12, r13, r14, r15 */
	EMIT(0x50);                                           /* push rax */
	EMIT(0x48, 0x89, 0xf3);                               /* mov rbx, rsi */
	return start;
}

static void
end_function(struct writer *writer)
{
	EMIT(0x48, 0x83, 0xc4, 24);                           /* add rsp, 24 */
	EMIT(0x41, 0x5f, 0x41, 0x5e, 0x41, 0x5d, 0x41, 0x5c); /* pop r15, r14, r13, r12 */
	EMIT(0x5d, 0x5b, 0xc3);                               /* pop rbp, rbx; ret */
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
	EMIT(0x3b, 0x14, 0x24); /* cmp edx, [rsp] */
	jump(writer, XDPB_X86_NOT_BELOW, none);
	EMIT(0x48, 0x8b, 0x44, 0xd5, 0); /* mov rax, [rbp + rdx * 8] */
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
		EMIT(0x4a, 0x8b, 0x44, 0xe5, 0); /* mov rax, [rbp + r12 * 8] */
	if (needs & XDPB_IR_NEEDS_MBUF) {
		EMIT(0x48, 0x89, 0x83, RUN(mbuf));  /* mov [mbuf], rax */
		EMIT(0x44, 0x89, 0xa3, RUN(index)); /* mov [index], r12d */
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

static uint32_t
write_run_burst(struct writer *writer)
{
	uint32_t warm_up = new_label(writer);
	uint32_t start = begin_function(writer);

	EMIT(0x48, 0x89, 0xd5); /* mov rbp, rdx */
	EMIT(0x51, 0x41, 0x50); /* push rcx, r8 */
	EMIT(0x45, 0x31, 0xe4); /* xor r12d, r12d */
	if (writer->opts.prefetch) {
		EMIT(0xba, 1, 0, 0, 0); /* mov edx, 1 */
		here(writer, warm_up);
		prefetch_packet(writer, writer->next_packet);
		EMIT(0xff, 0xc2);                         /* inc edx */
		EMIT(0x83, 0xfa, XDPB_PREFETCH_DISTANCE); /* cmp edx, distance */
		jump(writer, XDPB_X86_BELOW, warm_up);
	}
	jump(writer, XDPB_X86_ALWAYS, writer->next_packet);
	return start;
}

/* The count is 0, and the packet's verdict goes to the spare word on the stack. */
static uint32_t
write_run_one(struct writer *writer)
{
	uint32_t start = begin_function(writer);

	EMIT(0x44, 0x8b, 0xa3, RUN(index)); /* mov r12d, [index] */
	EMIT(0x48, 0x89, 0xe1);             /* mov rcx, rsp */
	EMIT(0x4c, 0x29, 0xe1);             /* sub rcx, r12 */
	EMIT(0x51, 0x6a, 0);                /* push rcx, 0 */
	jump(writer, XDPB_X86_ALWAYS, writer->program);
	return start;
}

/* From the end of one packet to the start of the next. After the last, its result is returned. */
static void
write_loop(struct writer *writer)
{
	uint32_t no_action = new_label(writer);
	uint32_t store = new_label(writer);
	uint32_t leave = new_label(writer);
	uint32_t set_up = new_label(writer);

	here(writer, leave);
	end_function(writer);

	here(writer, no_action);
	_Static_assert(XDPB_VERDICT_INVALID + (XDPB_RESULT_FAULT >> 32) == XDPB_VERDICT_FAULT, "");
	EMIT(0x48, 0xc1, 0xe9, 32);             /* shr rcx, 32 */
	EMIT(0x80, 0xc1, XDPB_VERDICT_INVALID); /* add cl, XDPB_VERDICT_INVALID */
	jump(writer, XDPB_X86_ALWAYS, store);

	align(writer);
	here(writer, writer->exits.done);
	EMIT(0x48, 0x89, 0xc1);               /* mov rcx, rax */
	EMIT(0x48, 0x83, 0xf8, XDP_REDIRECT); /* cmp rax, XDP_REDIRECT */
	jump(writer, XDPB_X86_ABOVE, no_action);
	here(writer, store);
	EMIT(0x48, 0x8b, 0x54, 0x24, 8); /* mov rdx, [rsp + 8] */
	EMIT(0x42, 0x88, 0x0c, 0x22);    /* mov [rdx + r12], cl */
	EMIT(0x41, 0xff, 0xc4);          /* inc r12d */
	EMIT(0x44, 0x3b, 0x24, 0x24);    /* cmp r12d, [rsp] */
	jump(writer, XDPB_X86_NOT_BELOW, leave);

	here(writer, writer->next_packet);
	if (writer->opts.prefetch) {
		EMIT(0x41, 0x8d, 0x54, 0x24, XDPB_PREFETCH_DISTANCE); /* lea edx, [r12 + 8] */
		prefetch_packet(writer, set_up);
	}
	here(writer, set_up);
	set_up_packet(writer);
}

int
xdpb_wrapper_build(struct xdpb_wrapper *wrapper, const struct xdpb_regions *regions,
                   struct xdpb_wrapper_opts opts)
{
	struct writer writer = {.regions = regions, .opts = opts};
	int err = 0;

	writer.opts.prefetch &= (regions->needs & XDPB_IR_NEEDS_DATA) != 0;
	writer.next_packet = new_label(&writer);
	writer.program = new_label(&writer);
	writer.exits.tail_call = new_label(&writer);
	writer.exits.fault = new_label(&writer);
	writer.exits.done = new_label(&writer);

	uint32_t run_burst = write_run_burst(&writer);
	uint32_t run_one = write_run_one(&writer);
	write_endings(&writer);
	write_loop(&writer);
	here(&writer, writer.program);
	if (regions->linker != NULL)
		err = xdpb_linker_finish(regions->linker, &writer.assembler, writer.exits);
	else
		call_regions(&writer);

	if (err == 0)
		err = xdpb_assemble_finish(&writer.assembler, &wrapper->code);
	xdpb_assembler_release(&writer.assembler);
	if (err == 0) {
		wrapper->run_burst =
			(__typeof__(wrapper->run_burst))(wrapper->code.start + run_burst);
		wrapper->run_one = (__typeof__(wrapper->run_one))(wrapper->code.start + run_one);
	}
	return err;
}
