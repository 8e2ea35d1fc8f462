/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/tune/sums.h"

#define NEARLY_ALL 0.9F

struct xdpb_map_access {
	struct xdpb_map_word word; /* only its size, if it is indexed */
	bool is_indexed;           /* its address is not known */
	bool is_shared;            /* other workers may add to the word */
	const struct xdpb_ir_block *block;
	uint32_t op;
	float share;
	bool adds;                     /* it is an atomic addition, or either end of a plain one */
	struct xdpb_ir_operand addend; /* unless it is a load */
};

/* A plain array with an element for each CPU is no worker's own. */
static bool
is_shared(const struct xdpb_linked *linked, struct xdpb_number address)
{
	return linked->ir.cpus > 1 && xdpb_linked_per_cpu_array(linked, address.value) == NULL;
}

void
xdpb_sums_note(struct xdpb_sums *sums, const struct xdpb_ir_op *op, struct xdpb_builder *builder,
               const struct xdpb_path *path)
{
	if (op->code == XDPB_IR_CALL)
		sums->spoilt |= xdpb_ir_calls_out(op->call) ? UINT32_MAX : op->maps;
	if (op->code < XDPB_IR_LOAD || op->code > XDPB_IR_ATOMIC_ADD || op->maps == 0 ||
	    (op->space != XDPB_IR_SPACE_MAP && op->space != XDPB_IR_SPACE_ANY))
		return;

	struct xdpb_number address = xdpb_path_operand(path, op->a);

	address.value += (uint64_t)op->offset;

	const struct xdpb_map_access access = {
		.word = {address.value, address.per_cpu, op->width / 8},
		.is_indexed = !address.is_known,
		.is_shared = is_shared(sums->linked, address),
		.block = builder->block,
		.op = builder->ir->ops.count,
		.share = sums->share,
		.adds = op->code == XDPB_IR_ATOMIC_ADD,
		.addend = op->b,
	};
	if (address.base == XDPB_BASE_NONE)
		builder->failed |= !XDPB_PUSH(&sums->accesses, access);
}

static bool
are_same(const struct xdpb_map_word *a, const struct xdpb_map_word *b)
{
	return a->address == b->address && a->per_cpu == b->per_cpu && a->bytes == b->bytes;
}

static bool
may_overlap(const struct xdpb_ir *ir, const struct xdpb_map_access *a,
            const struct xdpb_map_access *b)
{
	return (ir->ops.items[a->op].maps & ir->ops.items[b->op].maps) != 0 &&
	       (a->is_indexed || b->is_indexed || a->word.per_cpu != b->word.per_cpu ||
	        (a->word.address < b->word.address + b->word.bytes &&
	         b->word.address < a->word.address + a->word.bytes));
}

static bool
is_variable(struct xdpb_ir_operand operand, uint32_t variable)
{
	return operand.kind == XDPB_IR_VARIABLE && operand.value == variable;
}

/*
 * The operation in the block that alone reads the result of `op`, and only once. Or NULL, also if
 * an atomic addition comes first: its address may be unknown, and a later store may undo it.
 */
static const struct xdpb_ir_op *
only_reader(const struct xdpb_ir *ir, const struct xdpb_ir_block *block,
            const struct xdpb_ir_op *op)
{
	const struct xdpb_ir_op *end = &ir->ops.items[block->first_op + block->op_count];

	for (const struct xdpb_ir_op *next = op + 1; next < end && next->call == NULL; next++) {
		const bool is_a = is_variable(next->a, op->result);
		const bool is_b = is_variable(next->b, op->result);

		if (is_a || is_b)
			return is_a != is_b && (is_a ? next->a : next->b).last_use ? next : NULL;
		if (next->result == op->result || next->code == XDPB_IR_ATOMIC_ADD)
			break;
	}
	return NULL;
}

/* Of a load and a later store in its block. */
static bool
are_of_one_aligned_word(const struct xdpb_ir *ir, const struct xdpb_map_access *load,
                        const struct xdpb_map_access *store)
{
	const struct xdpb_ir_op *first = &ir->ops.items[load->op];
	const struct xdpb_ir_op *last = &ir->ops.items[store->op];

	if (!load->is_indexed && !store->is_indexed)
		return are_same(&load->word, &store->word) &&
		       load->word.address % load->word.bytes == 0;
	for (const struct xdpb_ir_op *op = first; op != last; op++)
		if (is_variable(last->a, op->result))
			return false;
	return last->is_aligned && first->a.kind == XDPB_IR_VARIABLE &&
	       is_variable(last->a, (uint32_t)first->a.value) && first->offset == last->offset &&
	       first->width == last->width;
}

/* Marks a load and the next access to its word, if they only add to it. */
static void
find_addition(const struct xdpb_ir *ir, struct xdpb_map_access *load,
              const struct xdpb_map_access *end)
{
	const struct xdpb_ir_op *op = &ir->ops.items[load->op];
	const struct xdpb_ir_op *add =
		op->code == XDPB_IR_LOAD ? only_reader(ir, load->block, op) : NULL;
	struct xdpb_map_access *store = load + 1;

	if (add == NULL || add->code != XDPB_IR_ADD || add->width < op->width || op->width < 32)
		return;
	while (store != end && !may_overlap(ir, load, store))
		store++;

	const struct xdpb_ir_op *last = only_reader(ir, load->block, add);
	if (store == end || last != &ir->ops.items[store->op] || last->code != XDPB_IR_STORE ||
	    !is_variable(last->b, add->result) || !are_of_one_aligned_word(ir, load, store))
		return;
	load->adds = store->adds = true;
	store->addend = is_variable(add->a, op->result) ? add->b : add->a;
}

/*
 * Whether it gives the same before and after the addition of a sum to the word, which it may
 * overlap. Where plain additions race, workers lose single counts. They must not lose whole sums.
 */
static bool
commutes(const struct xdpb_ir *ir, const struct xdpb_map_access *access,
         const struct xdpb_map_access *summed)
{
	if (!access->is_indexed)
		return access->adds && are_same(&summed->word, &access->word);
	/* Aligned words of one size are the same or apart. */
	return access->adds && access->word.bytes == summed->word.bytes &&
	       (ir->ops.items[access->op].code == XDPB_IR_ATOMIC_ADD || !summed->is_shared);
}

/* False if the word cannot be summed, or would gain nothing. */
static bool
describe(const struct xdpb_sums *sums, const struct xdpb_ir *ir,
         const struct xdpb_map_access *first, struct xdpb_ir_sum *sum)
{
	float share = 0;

	*sum = (struct xdpb_ir_sum){.word = first->word};
	for (uint32_t i = 0; i < sums->accesses.count; i++) {
		const struct xdpb_map_access *access = &sums->accesses.items[i];
		const struct xdpb_ir_op *op = &ir->ops.items[access->op];

		if (!may_overlap(ir, first, access))
			continue;
		if (!commutes(ir, access, first) || (op->maps & sums->spoilt))
			return false;
		if (access->is_indexed)
			continue;
		sum->is_atomic |= op->code == XDPB_IR_ATOMIC_ADD;
		share += op->code != XDPB_IR_LOAD ? access->share : 0;
	}
	sum->is_deferred = share >= NEARLY_ALL;
	if (!sum->is_atomic && !sum->is_deferred)
		return false;
	sum->is_atomic |= first->is_shared;
	return true;
}

static void
rewrite(const struct xdpb_sums *sums, struct xdpb_ir *ir, uint32_t index)
{
	for (uint32_t i = 0; i < sums->accesses.count; i++) {
		struct xdpb_map_access *access = &sums->accesses.items[i];
		struct xdpb_ir_op *op = &ir->ops.items[access->op];

		if (access->is_indexed || !are_same(&access->word, &ir->sums[index].word))
			continue;
		/* With a load that gives 0, what is stored is what was added. */
		*op = (struct xdpb_ir_op){
			.code = op->code == XDPB_IR_LOAD ? XDPB_IR_MOVE : XDPB_IR_SUM,
			.width = 64,
			.result = op->result,
			.a = xdpb_ir_constant(op->code == XDPB_IR_LOAD ? 0 : index),
			.b = op->b,
		};
		access->adds = false;
	}
}

/* Counters of packets get the same constant, and all others probably the same length. */
static bool
seem_equal(struct xdpb_ir_operand a, struct xdpb_ir_operand b)
{
	return a.kind == b.kind && (a.kind == XDPB_IR_VARIABLE || a.value == b.value);
}

void
xdpb_sums_choose(struct xdpb_sums *sums, struct xdpb_ir *ir)
{
	struct xdpb_map_access *accesses = sums->accesses.items;
	struct xdpb_ir_operand addends[XDPB_MAX_SUMS];

	for (uint32_t i = 0; i < ir->blocks.count; i++)
		if (!ir->blocks.items[i]->is_cold &&
		    ir->blocks.items[i]->ending == XDPB_IR_TAIL_CALL)
			return;
	for (uint32_t i = 0; i < sums->accesses.count; i++)
		find_addition(ir, &accesses[i], accesses + sums->accesses.count);
	for (uint32_t i = 0; i < sums->accesses.count && ir->sum_count < XDPB_MAX_SUMS; i++) {
		struct xdpb_ir_sum sum;

		if (!accesses[i].adds || accesses[i].is_indexed ||
		    ir->ops.items[accesses[i].op].code == XDPB_IR_LOAD ||
		    !describe(sums, ir, &accesses[i], &sum))
			continue;
		for (uint32_t other = ir->sum_count; sum.is_deferred && other-- > 0;)
			if (ir->sums[other].is_deferred &&
			    seem_equal(addends[other], accesses[i].addend))
				sum.leader = (uint8_t)(other + 1);
		addends[ir->sum_count] = accesses[i].addend;
		ir->sums[ir->sum_count] = sum;
		rewrite(sums, ir, ir->sum_count++);
	}
}
