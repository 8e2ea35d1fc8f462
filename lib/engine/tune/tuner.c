/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Workers read the target's `exec` and the sampler inside their RCU sections, and what is replaced
 * there is freed after a grace period. All else is written under `work_lock`. Tuned code is right
 * whatever changes, so nothing here has to be quick.
 */
#include "engine/tune/tuner.h"

#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/clock.h"
#include "common/error.h"
#include "engine/fallback.h"
#include "engine/llvm/llvm.h"
#include "engine/tune/hot.h"
#include "engine/tune/profile.h"
#include "engine/tune/sampler.h"
#include "engine/tune/savings.h"
#include "engine/tune/thread.h"
#include "engine/tune/traffic.h"

#define SECOND ((uint64_t)XDPB_NS_PER_SECOND)
/* A program that is replaced again sooner than this is not worth LLVM's time. */
#define FIRST_DELAY_NS (SECOND / 4)
/* Just long enough for a table that was written once to settle. */
#define SETTLING_NS (SECOND + SECOND / 10)
/* So that a turn's samples are in before the next. */
#define SAMPLING_NS (XDPB_TURN_PAUSE_NS * 9 / 10)
/* Of the old profile. Traffic that swings, and so drains the savings, gets code for all of it. */
#define KEPT_WHILE_SWINGING 0.4F

enum {
	PACKETS_A_TURN = XDPB_WINDOW_PACKETS / 4,
	WINDOWS_TO_AGREE = 2,
	MAX_FEEDS = 100000,
};

/* What workers may still be running. */
struct retired {
	struct xdpb_generated *first;
	struct xdpb_generated *tuned;
	struct xdpb_tables *tables;
	struct xdpb_traffic *traffic;
	uint64_t token;
};

struct xdpb_tuner {
	alignas(64) struct xdpb_sampler sampler;
	alignas(64) struct xdpb_task task;
	pthread_mutex_t work_lock;
	struct xdpb_ir ir;
	uint32_t disabled;
	bool may_tune;
	bool has_failed;
	struct xdpb_target *target;
	struct xdpb_compiled *compiled;

	struct xdpb_generated *first; /* until the general code runs */
	struct xdpb_generated *general;
	struct xdpb_generated *tuned;
	struct xdpb_traffic *traffic;
	XDPB_VECTOR(struct retired) retired;
	bool is_outdated; /* the tuned code could be better */
	uint64_t start_ns;
	uint64_t not_before_ns;
	struct xdpb_savings savings;
	uint64_t llvm_ns; /* the CPU time of its last job */

	pthread_mutex_t report_lock; /* held too while these two change */
	struct xdpb_tables *tables;  /* of the tuned code */
	uint32_t replacements;
};

static void
destroy(const struct retired *retired)
{
	if (retired->first != NULL)
		xdpb_engine_rte.destroy(retired->first);
	if (retired->tuned != NULL)
		xdpb_engine_llvm.destroy(retired->tuned);
	if (retired->tables != NULL)
		xdpb_arena_free(&retired->tables->indexes);
	free(retired->tables);
	xdpb_traffic_destroy(retired->traffic);
}

static void
retire(struct xdpb_tuner *tuner, struct retired retired)
{
	retired.token = xdpb_rcu_start();
	if (XDPB_PUSH(&tuner->retired, retired))
		return;
	xdpb_rcu_synchronize();
	destroy(&retired);
}

static void
free_retired(struct xdpb_tuner *tuner)
{
	while (tuner->retired.count != 0 &&
	       xdpb_rcu_poll(tuner->retired.items[tuner->retired.count - 1].token))
		destroy(&tuner->retired.items[--tuner->retired.count]);
}

/* Has the target run tuned code with its tables, or with two NULLs the general code. */
static void
replace_code(struct xdpb_tuner *tuner, struct xdpb_generated *tuned, struct xdpb_tables *tables)
{
	struct xdpb_exec *exec = &(tuned ?: tuner->general)->exec;

	if (tuned != NULL)
		exec->run_one = tuner->general->exec.run_one;
	/* Pairs with the acquire loads of whoever calls the program. */
	__atomic_store_n(&tuner->target->exec, exec, __ATOMIC_RELEASE);
	__atomic_store_n(&tuner->compiled->engine_name, xdpb_engine_llvm.name, __ATOMIC_RELEASE);

	const struct retired old = {tuner->first, tuner->tuned, tuner->tables, NULL, 0};
	tuner->first = NULL;
	tuner->tuned = tuned;
	tuner->is_outdated = false;

	pthread_mutex_lock(&tuner->report_lock);
	tuner->tables = tables;
	tuner->replacements++;
	pthread_mutex_unlock(&tuner->report_lock);
	retire(tuner, old);
}

static int
run_llvm(struct xdpb_tuner *tuner, struct xdpb_generated *generated, FILE *listing, int cancel)
{
	xdpb_task_set_compiling(&tuner->task, true);

	const int err = xdpb_llvm_finish(generated, listing, cancel, &tuner->llvm_ns);
	xdpb_task_set_compiling(&tuner->task, false);
	return err;
}

static int
compile_general(struct xdpb_tuner *tuner, int cancel)
{
	const int err = run_llvm(tuner, tuner->general, NULL, cancel);

	if (err == 0)
		replace_code(tuner, NULL, NULL);
	return err;
}

static void
replace_traffic(struct xdpb_tuner *tuner, struct xdpb_traffic *traffic)
{
	/* Pairs with xdpb_sample(). */
	__atomic_store_n(&tuner->sampler.counting,
	                 traffic != NULL ? &traffic->counting->exec : NULL, __ATOMIC_RELEASE);
	if (tuner->traffic != NULL)
		retire(tuner, (struct retired){.traffic = tuner->traffic});
	tuner->traffic = traffic;
	tuner->is_outdated = true;
}

static int
start_counting(struct xdpb_tuner *tuner, bool takes_recent, const struct xdpb_rcu_reader *reader)
{
	struct xdpb_traffic *traffic = xdpb_traffic_create(&tuner->ir, takes_recent, reader);

	if (traffic == NULL)
		return -errno;
	replace_traffic(tuner, traffic);
	return 0;
}

/* Errors: ESTALE, a program array has changed since linking; E2BIG; ENOMEM. */
static struct xdpb_generated *
prepare_tuned(struct xdpb_tuner *tuner, const float *shares, struct xdpb_tables *tables)
{
	const struct xdpb_linked *linked = &tuner->traffic->linked;
	struct xdpb_generated *tuned = NULL;
	struct xdpb_ir ir = {0};

	int err = xdpb_tables_check(&linked->tables) != XDPB_TABLES_CHANGED
	                  ? xdpb_tune(linked, shares, &tuner->traffic->usual_keys,
	                              (tuner->disabled & XDPB_DISABLE_TABLES) ? NULL : tables, &ir)
	                  : xdpb_fail(ESTALE, "a program array has changed meanwhile");
	if (err == 0 && xdpb_llvm_is_huge(&ir))
		err = xdpb_fail(E2BIG, "it is too large to gain by it");
	if (err == 0)
		tuned = xdpb_llvm_prepare(&ir, &(struct xdpb_generate_opts){
						       .disabled = tuner->disabled,
						       .sampler = &tuner->sampler,
						       .is_tuned = true,
					       });

	const int cause = errno;
	xdpb_ir_release(&ir);
	errno = cause;
	return tuned;
}

struct request {
	const float *shares;
	bool takes_recent;
	FILE *listing;
};

static int
compile_tuned(struct xdpb_tuner *tuner, const struct xdpb_turn *turn, struct request request)
{
	struct xdpb_tables *tables = malloc(sizeof(*tables));

	if (tables == NULL)
		return xdpb_fail_memory();
	*tables = tuner->traffic->linked.tables;
	tables->takes_recent = request.takes_recent;
	xdpb_section_enter(turn->reader);

	struct xdpb_generated *tuned = prepare_tuned(tuner, request.shares, tables);
	xdpb_section_leave(turn->reader);

	const int err =
		tuned != NULL ? run_llvm(tuner, tuned, request.listing, turn->cancel) : -errno;
	if (err == 0) {
		replace_code(tuner, tuned, tables);
		return 0;
	}
	destroy(&(struct retired){.tuned = tuned, .tables = tables});
	return err;
}

static void
check_tables(struct xdpb_tuner *tuner, const struct xdpb_rcu_reader *reader)
{
	xdpb_section_enter(reader);

	const enum xdpb_tables_state linked =
		tuner->traffic != NULL ? xdpb_tables_check(&tuner->traffic->linked.tables)
				       : XDPB_TABLES_SAME;
	const enum xdpb_tables_state tuned =
		tuner->tuned != NULL ? xdpb_tables_check(tuner->tables) : XDPB_TABLES_SAME;
	xdpb_section_leave(reader);

	if (linked != XDPB_TABLES_SAME)
		replace_traffic(tuner, NULL);
	if (tuned == XDPB_TABLES_CHANGED)
		replace_code(tuner, NULL, NULL);
	if (linked == XDPB_TABLES_CHANGED || tuned == XDPB_TABLES_CHANGED)
		tuner->not_before_ns = xdpb_clock_ns() + SETTLING_NS;
	tuner->is_outdated |= tuned == XDPB_TABLES_COULD_GAIN;
}

static bool
is_worth_tuning(const struct xdpb_tuner *tuner)
{
	return tuner->traffic->windows >= WINDOWS_TO_AGREE &&
	       xdpb_traffic_has_settled(tuner->traffic) &&
	       (tuner->tuned == NULL || tuner->is_outdated ||
	        xdpb_traffic_could_gain(tuner->traffic));
}

static uint64_t
own_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return xdpb_timespec_ns(used);
}

static int
tune_if_paid_for(struct xdpb_tuner *tuner, const struct xdpb_turn *turn)
{
	const uint64_t start = xdpb_clock_ns();

	if (!xdpb_savings_allow(&tuner->savings, start))
		return 0;

	const bool swings = xdpb_savings_are_drained(&tuner->savings, start);
	const float *shares = xdpb_traffic_adopt(tuner->traffic, swings ? KEPT_WHILE_SWINGING : 0);
	const uint64_t used_before = own_cpu_ns();

	tuner->llvm_ns = 0;

	const int err = compile_tuned(tuner, turn, (struct request){.shares = shares});
	xdpb_savings_charge(&tuner->savings, start, own_cpu_ns() - used_before + tuner->llvm_ns);
	return err != -ESTALE ? err : 0;
}

static int
follow_traffic(struct xdpb_tuner *tuner, const struct xdpb_turn *turn)
{
	const bool is_due = xdpb_clock_ns() >= tuner->not_before_ns;
	int err = 0;

	check_tables(tuner, turn->reader);
	/* Pairs with xdpb_sample(). */
	if (__atomic_load_n(&tuner->sampler.wanted, __ATOMIC_ACQUIRE) > 0)
		return 0;
	if (tuner->traffic != NULL) {
		xdpb_traffic_read(tuner->traffic);
		/* It stays so while the traffic settles. */
		tuner->is_outdated |= tuner->traffic->shifted_windows >= WINDOWS_TO_AGREE &&
		                      xdpb_savings_allow(&tuner->savings, xdpb_clock_ns());
	}
	if (is_due && xdpb_clock_ns() >= tuner->not_before_ns) {
		if (tuner->traffic == NULL)
			err = start_counting(tuner, false, turn->reader);
		else if (is_worth_tuning(tuner))
			err = tune_if_paid_for(tuner, turn);
	}

	/* While the code does not fit, a whole window is taken in each turn. */
	const bool fits = tuner->tuned != NULL && tuner->traffic != NULL &&
	                  tuner->traffic->shifted_windows == 0;
	if (err == 0)
		xdpb_sampler_ask(&tuner->sampler, fits ? PACKETS_A_TURN : XDPB_WINDOW_PACKETS,
		                 SAMPLING_NS);
	return err;
}

static void
take_turn(struct xdpb_task *task, const struct xdpb_turn *turn)
{
	struct xdpb_tuner *tuner = container_of(task, struct xdpb_tuner, task);
	int err = 0;

	if (pthread_mutex_trylock(&tuner->work_lock) != 0)
		return;
	free_retired(tuner);
	if (tuner->has_failed)
		check_tables(tuner, turn->reader);
	else if (tuner->first != NULL && xdpb_clock_ns() >= tuner->start_ns + FIRST_DELAY_NS)
		err = compile_general(tuner, turn->cancel);
	else if (tuner->first == NULL && tuner->may_tune)
		err = follow_traffic(tuner, turn);

	tuner->has_failed |= err != 0;
	if (err != 0 && err != -ECANCELED && tuner->first != NULL)
		xdpb_report_fallback(tuner->ir.name, &xdpb_engine_llvm, xdpb_last_error());
	else if (err != 0 && err != -ECANCELED && err != -E2BIG)
		xdpb_report_untuned(tuner->ir.name, xdpb_last_error());
	pthread_mutex_unlock(&tuner->work_lock);
}

static int
count_fed_packets(struct xdpb_tuner *tuner, const struct xdpb_feed *feed)
{
	struct xdpb_traffic *traffic = tuner->traffic;
	int err = 0;

	xdpb_sampler_ask(&tuner->sampler, INT32_MAX, 0);
	for (uint32_t i = 0; err == 0 && traffic->windows < WINDOWS_TO_AGREE; i++) {
		err = i < MAX_FEEDS ? feed->run(feed->arg, traffic->counts,
		                                xdpb_profile_size(&traffic->linked.ir))
		                    : xdpb_fail(ENODATA, "no packets reach the program");
		xdpb_traffic_read(traffic);
	}
	__atomic_store_n(&tuner->sampler.wanted, 0, __ATOMIC_RELAXED);
	return err;
}

static int
tune_now(struct xdpb_tuner *tuner, const struct xdpb_turn *turn, const struct xdpb_feed *feed,
         FILE *listing)
{
	struct request request = {.takes_recent = true, .listing = listing};
	int err = start_counting(tuner, true, turn->reader);

	if (err == 0 && feed != NULL)
		err = count_fed_packets(tuner, feed);
	if (err == 0 && feed != NULL)
		request.shares = xdpb_traffic_adopt(tuner->traffic, 0);
	if (err == 0)
		err = compile_tuned(tuner, turn, request);
	tuner->is_outdated |= feed == NULL;
	tuner->has_failed |= err == -E2BIG;
	free_retired(tuner);
	return err != -E2BIG ? err : 0;
}

int
xdpb_tuner_tune_now(struct xdpb_tuner *tuner, const struct xdpb_feed *feed, FILE *listing)
{
	struct xdpb_rcu_reader reader = {0};

	if (tuner->task.is_mid_turn)
		return xdpb_fail(EBUSY, "the program was being compiled when this process began");

	int err = xdpb_rcu_register(&reader);
	pthread_mutex_lock(&tuner->work_lock);
	if (err == 0 && tuner->first == NULL && tuner->may_tune)
		err = tune_now(tuner, &(struct xdpb_turn){&reader, -1}, feed, listing);
	pthread_mutex_unlock(&tuner->work_lock);
	xdpb_rcu_unregister(&reader);
	return err;
}

void
xdpb_tuner_report(struct xdpb_tuner *tuner, struct xdpb_tuning_report *report)
{
	pthread_mutex_lock(&tuner->report_lock);
	report->is_tuned = tuner->tables != NULL;
	report->replacements = tuner->replacements;
	for (uint32_t i = 0; tuner->tables != NULL && i < tuner->tables->count; i++)
		if (tuner->tables->items[i].label.use != NULL)
			report->tables[report->table_count++] = tuner->tables->items[i].label;
	pthread_mutex_unlock(&tuner->report_lock);
}

static bool
has_branches(const struct xdpb_ir *ir)
{
	for (uint32_t i = 0; i < ir->blocks.count; i++)
		if (ir->blocks.items[i]->ending == XDPB_IR_BRANCH)
			return true;
	return false;
}

struct xdpb_tuner *
xdpb_tuner_create(const struct xdpb_ir *ir, uint32_t disabled)
{
	struct xdpb_tuner *tuner = xdpb_alloc_lines(sizeof(*tuner));

	if (tuner == NULL)
		return NULL;
	tuner->task.take_turn = take_turn;
	tuner->disabled = disabled;
	tuner->may_tune =
		!(disabled & XDPB_DISABLE_TUNING) && !xdpb_llvm_is_huge(ir) && has_branches(ir);
	tuner->ir.name = ir->name;
	pthread_mutex_init(&tuner->work_lock, NULL);
	pthread_mutex_init(&tuner->report_lock, NULL);
	if ((disabled & XDPB_DISABLE_TUNING) || xdpb_llvm_is_huge(ir) ||
	    xdpb_ir_copy(ir, &tuner->ir) == 0)
		return tuner;
	xdpb_tuner_free(tuner);
	errno = ENOMEM;
	return NULL;
}

struct xdpb_sampler *
xdpb_tuner_sampler(struct xdpb_tuner *tuner)
{
	return tuner->may_tune ? &tuner->sampler : NULL;
}

void
xdpb_tuner_give(struct xdpb_tuner *tuner, struct xdpb_generated *first,
                struct xdpb_generated *general)
{
	tuner->first = first;
	tuner->general = general;
}

void
xdpb_tuner_start(struct xdpb_tuner *tuner, struct xdpb_target *target,
                 struct xdpb_compiled *compiled)
{
	tuner->target = target;
	tuner->compiled = compiled;
	tuner->start_ns = xdpb_clock_ns();
	tuner->not_before_ns = tuner->start_ns + SETTLING_NS;
	/* Pairs with the linking of the program's callers. */
	__atomic_store_n(&target->ir, tuner->ir.blocks.count != 0 ? &tuner->ir : NULL,
	                 __ATOMIC_RELEASE);
	if (tuner->may_tune)
		xdpb_sampler_ask(&tuner->sampler, PACKETS_A_TURN, 0);
	if ((tuner->first == NULL && !tuner->may_tune) || xdpb_task_add(&tuner->task) == 0)
		return;
	if (tuner->first != NULL)
		xdpb_report_fallback(tuner->ir.name, &xdpb_engine_llvm, xdpb_last_error());
	else
		xdpb_report_untuned(tuner->ir.name, xdpb_last_error());
}

void
xdpb_tuner_stop(struct xdpb_tuner *tuner)
{
	if (tuner != NULL)
		xdpb_task_remove(&tuner->task);
}

void
xdpb_tuner_free(struct xdpb_tuner *tuner)
{
	if (tuner == NULL)
		return;
	xdpb_tuner_stop(tuner);
	for (uint32_t i = 0; i < tuner->retired.count; i++)
		destroy(&tuner->retired.items[i]);
	destroy(&(struct retired){tuner->first, tuner->tuned, tuner->tables, tuner->traffic, 0});
	destroy(&(struct retired){.tuned = tuner->general});
	free(tuner->retired.items);
	xdpb_ir_release(&tuner->ir);
	pthread_mutex_destroy(&tuner->work_lock);
	pthread_mutex_destroy(&tuner->report_lock);
	free(tuner);
}
