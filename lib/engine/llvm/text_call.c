/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls: into the bitcode where it has the function, and else by address. */
#include <inttypes.h>

#include "engine/compiled.h"
#include "engine/llvm/text.h"

static uint32_t
index_of(const struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	return (uint32_t)(op - writer->ir->ops.items);
}

static bool
is_inlined(const struct xdpb_ir_op *op)
{
	return op->code == XDPB_IR_CALL && op->call->shape != NULL;
}

/* What an inlined function reads has a place that no other call makes LLVM keep in memory. */
static bool
has_own_storage(const struct xdpb_ir_op *op)
{
	return is_inlined(op) || (op->code == XDPB_IR_CALL && op->call->helper != NULL &&
	                          op->call->helper->bitcode_name != NULL);
}

void
xdpb_llvm_call_storage(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	for (unsigned int i = 0; has_own_storage(op) && i < XDPB_MAX_ARGS; i++)
		if (op->call->read_size[i] != 0)
			fprintf(writer->body, "  %%argument%u.%u = alloca [%u x i8], align 8\n", i,
			        index_of(writer, op), op->call->read_size[i]);
}

/* Maps read keys four bytes at a time, which is fast only if one store wrote those four. */
static void
gather(struct xdpb_llvm_writer *writer, struct xdpb_term to, uint64_t from, uint32_t size)
{
	for (uint32_t done = 0; done < size;) {
		unsigned int bits = (from + done) % 4 == 0 && size - done >= 4 ? 32 : 8;
		struct xdpb_term part =
			xdpb_llvm_write(writer, "load i%u, ptr %s, align 1, !tbaa !12", bits,
		                        xdpb_llvm_slot(writer, from + done).text);

		fprintf(writer->body, "  store i%u %s, ptr %s, align 1\n", bits, part.text,
		        xdpb_llvm_write(writer, "getelementptr i8, ptr %s, i64 %u", to.text, done)
		                .text);
		done += bits / 8;
	}
}

static struct xdpb_term
pointer_argument(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op, unsigned int index)
{
	const struct xdpb_ir_call *call = op->call;
	struct xdpb_term copy;

	if (op->reads_shadow && index == call->key_arg && !writer->is_slice)
		return xdpb_llvm_shadow(writer, op);
	if (call->read_size[index] == 0)
		return xdpb_llvm_pointer(writer, call->args[index]);
	if (has_own_storage(op))
		snprintf(copy.text, sizeof(copy.text), "%%argument%u.%u", index,
		         index_of(writer, op));
	else
		snprintf(copy.text, sizeof(copy.text), "%%argument%u", index);
	gather(writer, copy, call->args[index].value, call->read_size[index]);
	return copy;
}

static struct xdpb_term
as_number(struct xdpb_llvm_writer *writer, struct xdpb_term pointer)
{
	return xdpb_llvm_write(writer, "ptrtoint ptr %s to i64", pointer.text);
}

static struct xdpb_term
callee_of(const struct xdpb_ir_call *call)
{
	struct xdpb_term callee;

	if (call->helper != NULL && call->helper->bitcode_name != NULL)
		snprintf(callee.text, sizeof(callee.text), "@%s", call->helper->bitcode_name);
	else
		snprintf(callee.text, sizeof(callee.text), "inttoptr (i64 %" PRIuPTR " to ptr)",
		         call->function);
	return callee;
}

static struct xdpb_term
write_plain_call(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	struct xdpb_term args[XDPB_MAX_ARGS] = {
		pointer_argument(writer, op, 0), {"0"}, {"0"}, {"0"}, {"0"}};

	for (unsigned int i = 1; i < op->call->arg_count; i++)
		args[i] = op->call->read_size[i] != 0
		                  ? as_number(writer, pointer_argument(writer, op, i))
		                  : xdpb_llvm_number(writer, op->call->args[i]);
	return xdpb_llvm_write(writer,
	                       "call i64 %s(ptr %s, i64 %s, i64 %s, i64 %s, i64 %s) nounwind",
	                       callee_of(op->call).text, args[0].text, args[1].text, args[2].text,
	                       args[3].text, args[4].text);
}

/* The struct xdpb_digested of the call's site, or null. */
static struct xdpb_term
digested_of(const struct xdpb_ir_call *call)
{
	struct xdpb_term term = {"null"};

	if (call->digest_site != 0)
		snprintf(term.text, sizeof(term.text), "%%digested%u", call->digest_site);
	return term;
}

static void
note_prefetch(const struct xdpb_ir_call *call)
{
	if (call->report != NULL)
		call->report->prefetched_by_llvm = true;
}

/* Ends the slice if a function of the bitcode has said so, and else goes on at label N. */
static void
stop_if(struct xdpb_llvm_writer *writer, struct xdpb_term said, uint32_t label)
{
	fprintf(writer->body, "  br i1 %s, label %%stop, label %%on%u\n",
	        xdpb_llvm_write(writer, "icmp ne i32 %s, 0", said.text).text, label);
}

/* `arguments` are those of xdpb_frame_lookup(). */
static void
write_slice_lookup(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op,
                   struct xdpb_term map, const char *arguments)
{
	const uint32_t label = writer->names++;
	const uint32_t site = xdpb_ir_site_of(op->call);
	const bool needs_value = op->result != XDPB_IR_NO_VARIABLE && !op->call->supposes_miss;
	struct xdpb_term value = {"0"};
	struct xdpb_term sample = {"0"};

	if (op->call->has_cpu_map)
		xdpb_llvm_stop_at_null(writer, map);
	if (op->call->is_far) {
		const uint32_t lookup = site < XDPB_MAX_SITES ? site : site + writer->far_lookups++;
		struct xdpb_term far = xdpb_llvm_write(
			writer, "call i32 @xdpb_frame_is_far(ptr %%ahead, i32 %u, ptr %s, i32 %d)",
			lookup, map.text, op->call->seldom_finds);

		note_prefetch(op->call);
		fprintf(writer->body, "  br i1 %s, label %%far%u, label %%near%u\nfar%u:\n",
		        xdpb_llvm_write(writer, "icmp ne i32 %s, 0", far.text).text, label, label,
		        label);
		if (needs_value)
			sample = as_number(
				writer,
				xdpb_llvm_write(writer,
			                        "call ptr @xdpb_frame_sample(ptr %%ahead, i32 %u)",
			                        site));
		stop_if(writer,
		        xdpb_llvm_write(writer,
		                        "call i32 @xdpb_frame_fetch(ptr %%ahead, %s, i32 %u)",
		                        arguments, lookup),
		        label);
		fprintf(writer->body, "near%u:\n", label);
	}
	if (needs_value)
		value = as_number(
			writer,
			xdpb_llvm_write(writer,
		                        "call ptr @xdpb_frame_peek(ptr %%ahead, %s, i32 %u)",
		                        arguments, site));
	if (op->call->is_far) {
		fprintf(writer->body, "  br label %%on%u\non%u:\n", label, label);
		value = xdpb_llvm_write(writer, "phi i64 [%s, %%far%u], [%s, %%near%u]",
		                        sample.text, label, value.text, label);
	}
	xdpb_llvm_result(writer, op, value);
}

/* A constant copy of the table of a hash that is inlined and known, or null. */
static struct xdpb_term
table_of(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	struct xdpb_term table = {"null"};

	if (is_inlined(op) && op->call->map != NULL) {
		snprintf(table.text, sizeof(table.text), "@table%u", writer->names++);
		xdpb_llvm_constant(writer, table.text, xdpb_hash_table_of(op->call->map),
		                   sizeof(struct xdpb_hash_table));
	}
	return table;
}

static struct xdpb_term
write_update(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	const struct xdpb_ir_call *call = op->call;
	const struct xdpb_term key = pointer_argument(writer, op, call->key_arg);
	const struct xdpb_term value = pointer_argument(writer, op, call->key_arg + 1);
	const struct xdpb_term map = xdpb_llvm_pointer(writer, call->args[call->key_arg - 1]);
	const struct xdpb_term table = table_of(writer, op);
	const uint32_t site = call->owns_site ? XDPB_MAX_SITES : xdpb_ir_site_of(call);
	const struct xdpb_term found =
		site < XDPB_MAX_SITES ? xdpb_llvm_write(writer, "load ptr, ptr %%found%u", site)
				      : (struct xdpb_term){"null"};

	if (call->owns_site)
		fprintf(writer->body,
		        "  call void @xdpb_frame_take_digest(ptr %s, ptr %s, ptr %s, i32 %u, ptr %%run, "
		        "i64 %%index, i32 %u, ptr %s)\n",
		        map.text, table.text, key.text, call->shape->key_size,
		        call->digest_site - 1U, digested_of(call).text);
	return xdpb_llvm_write(
		writer,
		"call i64 @xdpb_frame_update(ptr %%run, ptr %s, ptr %s, ptr %s, i32 %u, ptr %s, i32 %u, "
		"i32 %d, i64 %s, i32 %%cpu, ptr %s, i64 %%index, i32 %u, ptr %s)",
		map.text, table.text, key.text, call->shape->key_size, value.text,
		call->shape->value_size, xdpb_map_type_has(call->shape->type, XDPB_MAP_PER_CPU),
		xdpb_llvm_number(writer, call->args[call->key_arg + 2]).text,
		digested_of(call).text, site, found.text);
}

static struct xdpb_term
write_inlined_lookup(struct xdpb_llvm_writer *writer, const struct xdpb_ir_call *call,
                     const char *arguments)
{
	if (call->hinted_site != 0)
		return xdpb_llvm_write(
			writer,
			"call ptr @xdpb_frame_lookup_hinted(%s, ptr %%run, i64 %%index, i32 %u)",
			arguments, call->hinted_site - 1U);
	if (call->digest_site != 0)
		return xdpb_llvm_write(
			writer,
			"call ptr @xdpb_frame_lookup_digested(%s, ptr %%run, i64 %%index, i32 %u, ptr %s)",
			arguments, call->digest_site - 1U, digested_of(call).text);
	return xdpb_llvm_write(writer, "call ptr @xdpb_frame_lookup%s(%s)",
	                       call->follows_update ? "_inserted" : "", arguments);
}

static void
write_lookup(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	const struct xdpb_ir_call *call = op->call;
	bool inlined = is_inlined(op);
	struct xdpb_term map = xdpb_llvm_pointer(writer, call->args[call->key_arg - 1]);
	struct xdpb_term table = table_of(writer, op);
	struct xdpb_term key = pointer_argument(writer, op, call->key_arg);
	char arguments[256];

	xdpb_llvm_check_read(writer, op, key);
	snprintf(arguments, sizeof(arguments), "ptr %s, ptr %s, ptr %s, i32 %u, i32 %%cpu",
	         map.text, table.text, key.text, inlined ? call->shape->key_size : 0);
	if (writer->is_slice) {
		write_slice_lookup(writer, op, map, arguments);
		return;
	}
	if (call->report != NULL)
		call->report->inlined_by_llvm = true;

	const struct xdpb_term found = write_inlined_lookup(writer, call, arguments);
	if (xdpb_ir_site_of(call) < XDPB_MAX_SITES)
		fprintf(writer->body, "  store ptr %s, ptr %%found%u\n", found.text,
		        xdpb_ir_site_of(call));
	xdpb_llvm_result(writer, op, as_number(writer, found));
}

static void
write_far_element(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	uint32_t label = writer->names++;

	note_prefetch(op->call);
	stop_if(writer,
	        xdpb_llvm_write(writer, "call i32 @xdpb_frame_fetch_element(ptr %%ahead, ptr %s)",
	                        xdpb_llvm_pointer(writer, op->a).text),
	        label);
	fprintf(writer->body, "on%u:\n", label);
}

void
xdpb_llvm_call(struct xdpb_llvm_writer *writer, const struct xdpb_ir_op *op)
{
	if (op->code == XDPB_IR_FAR_ELEMENT) {
		if (writer->is_slice)
			write_far_element(writer, op);
	} else if (op->call->role == XDPB_IR_CALL_LOOKUP && (writer->is_slice || is_inlined(op))) {
		write_lookup(writer, op);
	} else if (is_inlined(op)) {
		xdpb_llvm_result(writer, op, write_update(writer, op));
	} else {
		xdpb_llvm_result(writer, op, write_plain_call(writer, op));
	}
}
