/* Chooses how a job runs: as one untimed leaf, serially in timed leaves, or in parallel. */
#include <math.h>

#include "core/base/process_lock.h"
#include "core/base/thread_storage.h"
#include "core/loop/call.h"
#include "core/loop/parallel_loop.h"
#include "core/loop/site_table.h"
#include "core/loop/strategy_probe.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/worker_thread.h"

/* An element that costs less than this is assumed not to create a thread. */
enum { THREAD_CREATION_NS = 10 * FJ_US };

typedef struct thread_tuner {
    fj_call_history history;
    fj_strategy_probe probes[FJ_PROBE_COUNT];
} thread_tuner;

static FJ_THREAD_LOCAL fj_sampler sampler;
static FJ_THREAD_LOCAL void *tuner_storage;

/* Returns nullptr if the allocation fails, in which case the thread's jobs run serially. */
static thread_tuner *get_thread_tuner(void)
{
    return FJ_LIKELY(tuner_storage)
               ? tuner_storage
               : fj_allocate_thread_storage(&tuner_storage, sizeof(thread_tuner));
}

/* ---- Estimates and limits ---- */

typedef struct cost_estimate {
    fj_site *site; /* nullptr for the user's code with no site */
    fj_estimate estimate;
    double total_ns; /* 0: unknown */
} cost_estimate;

static inline cost_estimate get_job_cost(const fj_job *job)
{
    uintptr_t address =
        FJ_LIKELY(job->site) || job->cost_ns == 0 ? job->site : (uintptr_t)job->leaf;
    cost_estimate cost = {.site = address ? fj_find_site(address, job->site_variant) : nullptr};
    if (cost.site)
        cost.estimate = fj_load_estimate(cost.site);
    if (cost.estimate.element_ns == 0)
        cost.estimate.element_ns = job->cost_ns;
    cost.total_ns = cost.estimate.element_ns * fj_get_element_count(job);
    return cost;
}

static size_t get_elements_per_index(const fj_job *job)
{
    return FJ_MAX_OF(job->elements_per_index, 1);
}

static size_t get_fixed_grain(const fj_call *call, const fj_job *job)
{
    return job->grain ? job->grain : call->opts->grain;
}

/* In indices. A fixed grain is rounded up to a multiple of job->block. */
static size_t get_block_length(const fj_call *call, const fj_job *job)
{
    size_t length = job->end - job->begin, block = FJ_MIN_OF(FJ_MAX_OF(job->block, 1), length);
    size_t grain = get_fixed_grain(call, job);
    if (grain == 0)
        return block;
    grain = FJ_MIN_OF(fj_div_up(grain, get_elements_per_index(job)), length);
    return FJ_MIN_OF(fj_div_up(grain, block) * block, length);
}

unsigned fj_slot_count(const fj_opts *opts)
{
    fj_pool *pool = fj_resolve_pool(opts ? opts->pool : nullptr);
    /* If the common pool could not be allocated, the bound must hold for any created later. */
    unsigned count = (pool ? pool->config.max_size : FJ_MAX_THREADS) + 1;
    return opts && opts->max_workers ? FJ_MIN_OF(opts->max_workers, count) : count;
}

/* The most threads that the options and the range allow, in any pool. */
static unsigned get_max_thread_count(const fj_call *call, size_t block_count)
{
    unsigned count = (unsigned)FJ_MIN_OF(block_count, FJ_MAX_THREADS + 1);
    return call->opts->max_workers ? FJ_MIN_OF(count, call->opts->max_workers) : count;
}

/* `now` is 0 if the clock has not been read. */
static unsigned get_amortized_thread_count(const fj_call *call, const fj_job *job, double total_ns,
                                           uint64_t now)
{
    /* A fixed grain disables the tuner, and an unknown callback may take a second per index. */
    if (get_fixed_grain(call, job) != 0 || total_ns == 0)
        return UINT_MAX;
    thread_tuner *tuner = total_ns < FJ_MIN_PARALLEL_NS ? nullptr : get_thread_tuner();
    if (!tuner)
        return 1;
    /* A thread inside a pool has asked for its workers. */
    bool has_workers =
        fj_self.context || atomic_load_explicit(&fj_has_started_workers, memory_order_relaxed);
    unsigned count = fj_choose_thread_count(&tuner->history, now ? now : fj_get_monotonic_ns(),
                                            total_ns, has_workers);
    if (!job->is_ordered)
        return count;
    /* The minimum of total_ns / count + count * FJ_CLAIM_NS. */
    return (unsigned)fmin(count, sqrt(total_ns / FJ_CLAIM_NS));
}

unsigned fj_estimate_thread_count(const fj_call *call, const fj_job *job)
{
    if (job->begin == job->end)
        return 1;
    unsigned count = get_amortized_thread_count(call, job, get_job_cost(job).total_ns, 0);
    if (count == 1)
        return 1;
    size_t block_count = fj_div_up(job->end - job->begin, get_block_length(call, job));
    count = FJ_MIN_OF(count, get_max_thread_count(call, block_count));
    fj_pool *pool = count > 1 ? fj_resolve_pool(call->opts->pool) : nullptr;
    return pool ? FJ_MIN_OF(count, fj_get_parallelism(pool)) : 1;
}

/* ---- A timed job ---- */

typedef struct job_run {
    fj_call *call;
    fj_loop_plan plan; /* its job is the part that remains */
    size_t block_count;
    double block_ns;
    bool has_fixed_grain;
    bool was_underestimated;
    uint64_t now;
    fj_loop_timing timing;
} job_run;

static void set_block_cost(job_run *run, double block_ns)
{
    fj_loop_plan *plan = &run->plan;
    run->block_ns = block_ns;
    plan->controller = run->has_fixed_grain
                           ? (fj_grain_controller){.grain = {1, 1}, .max_length = 1}
                           : fj_make_grain_controller(block_ns, run->block_count);
    double elements_per_block =
        (double)(ptrdiff_t)plan->job.block * (double)(ptrdiff_t)get_elements_per_index(&plan->job);
    plan->allows_pinning =
        plan->job.cost_ns != 0 || (block_ns != 0 && !run->was_underestimated &&
                                   block_ns < THREAD_CREATION_NS * elements_per_block);
}

static void plan_parallel_loop(job_run *run)
{
    fj_loop_plan *plan = &run->plan;
    if (run->has_fixed_grain)
        return;
    double range_ns = run->block_ns * (double)(ptrdiff_t)run->block_count / plan->thread_count;
    plan->is_adaptive =
        range_ns == 0 || range_ns > FJ_TARGET_LEAF_NS / 2.0 || run->was_underestimated;
    plan->is_static = !plan->is_adaptive && range_ns <= FJ_MIN_LEAF_NS && !plan->job.is_ordered;
    if (plan->is_static)
        plan->controller.grain = (fj_grain){run->block_count, run->block_count};
    else if (plan->is_adaptive && plan->job.cost_ns == 0)
        fj_allow_for_uneven_cost(&plan->controller, run->block_count, plan->thread_count);
    if (plan->job.is_ordered && range_ns != 0)
        fj_allow_for_shared_counter(&plan->controller, run->block_ns, run->block_count,
                                    plan->thread_count);
    thread_tuner *tuner = tuner_storage;
    if (range_ns != 0 && tuner) {
        double bias = fj_choose_caller_bias(&tuner->history, fj_get_element_count(&plan->job),
                                            range_ns * plan->thread_count);
        plan->caller_bias = (size_t)(ptrdiff_t)(bias * (double)(ptrdiff_t)run->block_count);
    }
}

/* Returns false, having run nothing, if no other thread can participate. */
static bool run_parallel(job_run *run, unsigned thread_count)
{
    fj_loop_plan *plan = &run->plan;
    fj_pool *pool = fj_resolve_pool(run->call->opts->pool);
    if (!pool)
        return false;
    plan->slot_count = FJ_MIN_OF(plan->slot_count, pool->config.max_size + 1);
    plan->thread_count =
        FJ_MIN_OF(FJ_MIN_OF(thread_count, plan->slot_count), fj_get_parallelism(pool));
    /* Only the user's code blocks, and so needs compensation even at a parallelism of 1. */
    if (plan->thread_count == 1 && plan->job.cost_ns != 0)
        return false;
    plan_parallel_loop(run);
    fj_pool_context context;
    fj_enter_pool(&context, pool);
    fj_work_queue *queue = fj_acquire_queue();
    if (queue) {
        /* A loop that runs unpinned may be far too short to pay for loading the topology. */
        bool was_deferring = queue->defers_topology;
        queue->defers_topology = !plan->allows_pinning;
        fj_compute_pin_order(pool);
        fj_loop_timing timing = fj_run_parallel_loop(run->call, plan, run->now);
        queue->defers_topology = was_deferring;
        run->timing.duration_ns += timing.duration_ns;
        run->timing.index_count += timing.index_count;
        /* A short loop ends when its caller's part does. */
        run->now = plan->is_adaptive ? fj_get_monotonic_ns() : run->now + timing.duration_ns;
        thread_tuner *tuner = tuner_storage;
        if (timing.has_helpers && tuner)
            fj_update_caller_bias(&tuner->history, timing.was_helper_late);
    }
    fj_leave_pool();
    return queue;
}

/* Returns false, with the rest still to run, if `may_parallelize` and the clock shows that the rest
 * should run in parallel. */
static bool run_serial(job_run *run, bool may_parallelize)
{
    fj_call *call = run->call;
    fj_job *job = &run->plan.job;
    fj_grain_controller controller = run->plan.controller;
    /* A short first leaf, so that most of the user's loop can still run in parallel. */
    if (may_parallelize && job->cost_ns == 0) {
        size_t eighth = run->block_count / 8;
        controller.grain.length =
            FJ_MIN_OF(controller.grain.length, eighth < 64 ? eighth + 1 : eighth & ~(size_t)63);
    }
    unsigned slow_leaf_count = 0;
    for (size_t done_count = 0, block_count = run->block_count; done_count < block_count;) {
        double fraction = call->opts->progress ? (double)done_count / (double)block_count : -1;
        if (fj_call_poll_at(call, fraction) != FJ_OK && !job->ignores_cancellation)
            break;
        size_t count = FJ_MIN_OF(controller.grain.length, block_count - done_count);
        run->timing.index_count += fj_run_leaf(call, job, done_count, count, run->plan.fp_control);
        done_count += count;
        if (run->has_fixed_grain && done_count < block_count)
            continue;
        uint64_t start_ns = run->now;
        run->now = fj_get_monotonic_ns();
        uint64_t duration_ns = run->now - start_ns;
        run->timing.duration_ns += duration_ns;
        if (done_count == block_count)
            break;
        fj_record_leaf(&controller, count, duration_ns);
        if (may_parallelize &&
            fj_should_parallelize(&slow_leaf_count, run->block_ns * (double)count, duration_ns,
                                  (double)count / (double)(block_count - done_count))) {
            job->begin += done_count * job->block;
            run->block_count -= done_count;
            set_block_cost(run, (double)duration_ns / (double)count);
            return false;
        }
    }
    return true;
}

/* Returns whether any part ran in parallel. */
static bool run_adaptive(job_run *run, unsigned thread_count)
{
    bool may_parallelize = run->plan.slot_count > 1;
    if (thread_count > 1 && may_parallelize && run_parallel(run, thread_count))
        return true;
    if (run_serial(run, may_parallelize && thread_count == 1))
        return false;
    double remaining_ns = run->block_ns * (double)run->block_count;
    if (run_parallel(run, get_amortized_thread_count(run->call, &run->plan.job, remaining_ns, 0)))
        return true;
    run_serial(run, false);
    return false;
}

/* As run_adaptive(), for a short loop of the user's whose estimate selects several threads. */
static bool run_probed(job_run *run, unsigned thread_count, const fj_site *site)
{
    size_t length = run->plan.job.end - run->plan.job.begin;
    fj_strategy_probe *entry =
        fj_begin_probed_call(get_thread_tuner()->probes, fj_get_site_index(site), length);
    /* A nested call may evict the entry. */
    fj_strategy_probe probe = *entry;
    uint64_t start_ns = run->now;
    bool was_parallel = run_adaptive(run, fj_probe_selects_serial(&probe) ? 1 : thread_count);
    if (probe.phase != FJ_PROBE_IDLE) {
        fj_record_probed_call(&probe, length, fj_get_monotonic_ns() - start_ns);
        *entry = probe;
    }
    return was_parallel;
}

static void report_to_site(const job_run *run, const cost_estimate *cost, bool was_parallel,
                           unsigned call_count)
{
    const fj_job *job = &run->plan.job;
    size_t elements_per_index = get_elements_per_index(job);
    size_t leaf_block_count = FJ_MIN_OF(run->plan.controller.grain.length, run->block_count);
    fj_site_report report = {
        .name = run->call->name,
        .previous_estimate = cost->estimate,
        .element_count = (double)run->timing.index_count * (double)elements_per_index,
        .duration_ns = run->timing.duration_ns,
        .call_count = call_count,
        .leaf_length = was_parallel ? leaf_block_count * job->block * elements_per_index : 0};
    fj_update_site(cost->site, &report);
}

/* Runs all but the first `done_count` indices. `call_count` is the number of calls that this one
 * represents in the statistics. */
[[gnu::noinline]] static void run_timed(fj_call *call, const fj_job *job, size_t done_count,
                                        unsigned call_count)
{
    cost_estimate cost = get_job_cost(job);
    job_run run = {.call = call,
                   .plan = {.job = *job, .fp_control = fj_get_fp_control()},
                   .has_fixed_grain = get_fixed_grain(call, job) != 0,
                   .was_underestimated = cost.estimate.was_underestimated,
                   .now = fj_get_monotonic_ns()};
    run.plan.job.begin += done_count;
    job = &run.plan.job;
    size_t block = run.plan.job.block = get_block_length(call, job);
    run.block_count = fj_div_up(job->end - job->begin, block);
    run.plan.slot_count = get_max_thread_count(call, run.block_count);
    if (job->thread_count != 0)
        run.plan.slot_count = FJ_MIN_OF(run.plan.slot_count, job->thread_count);
    set_block_cost(&run, cost.estimate.element_ns * (double)(ptrdiff_t)get_elements_per_index(job) *
                             (double)(ptrdiff_t)block);
    /* Those indices may have taken a whole clock tick, so the next leaf is shorter still. */
    if (done_count != 0)
        run.plan.controller.grain.length = done_count / block / 8 + 1;
    /* This may be nested in a leaf for which the worker stayed pinned. */
    if (!run.plan.allows_pinning)
        fj_unpin_for_user_code(fj_self.worker);
    unsigned thread_count = get_amortized_thread_count(call, job, cost.total_ns, run.now);
    /* The driver has sized its state for these threads, from the same estimate. */
    if (job->thread_count > 1 && job->cost_ns != 0 && thread_count > 1)
        thread_count = job->thread_count;

    bool is_probed = thread_count > 1 && job->cost_ns == 0 && !run.has_fixed_grain &&
                     cost.total_ns != 0 && cost.total_ns <= FJ_MAX_PROBED_NS &&
                     !run.was_underestimated;
    bool was_parallel =
        is_probed ? run_probed(&run, thread_count, cost.site) : run_adaptive(&run, thread_count);

    thread_tuner *tuner = was_parallel ? get_thread_tuner() : tuner_storage;
    if (tuner && (was_parallel || cost.total_ns >= FJ_MIN_PARALLEL_NS))
        tuner->history.last_end_ns = run.now;
    if (cost.site && fj_call_get_status(call) == FJ_OK)
        report_to_site(&run, &cost, was_parallel, call_count);
}

/* Returns 0 if the job is known to be short, and nothing needs its leaves to be split or timed.
 * Else it returns the number of calls that this one represents in the statistics. */
static inline unsigned count_represented_calls(const fj_call *call, const fj_job *job)
{
    const fj_opts *opts = call->opts;
    cost_estimate cost = get_job_cost(job);
    if (FJ_UNLIKELY(!cost.site || cost.total_ns <= 0 || cost.total_ns >= FJ_MIN_PARALLEL_NS ||
                    cost.estimate.outlier_window != 0 || job->grain != 0 || opts->grain != 0 ||
                    opts->progress || opts->cancel || fj_call_get_status(call) != FJ_OK ||
                    fj_is_tracing()))
        return 1;
    return fj_sample_call(&sampler, fj_get_site_index(cost.site), cost.total_ns);
}

/* Runs a job whose site has been cheap, without timing it. The user's code may be expensive this
 * time, so it first runs an eighth. Returns the number of indices that it ran: fewer than all if
 * the coarse clock has advanced since the thread last read it. */
static inline size_t run_untimed(fj_call *call, const fj_job *job)
{
    size_t length = job->end - job->begin, first_length = 0;
    if (job->cost_ns == 0) {
        /* A multiple of 8 or of 64 keeps the vector loop of the second leaf aligned. */
        size_t eighth = length / 8, alignment = eighth >= 64 ? 64 : eighth >= 8 ? 8 : 1;
        first_length = FJ_MAX_OF(eighth & -alignment, 1);
        if (job->block > 1)
            first_length = FJ_MIN_OF(fj_div_up(first_length, job->block) * job->block, length);
        fj_run_range(call, job, job->begin, job->begin + first_length);
        if (first_length == length || fj_call_get_status(call) != FJ_OK)
            return length;
        if (FJ_UNLIKELY(call->state.fork_generation != fj_fork_generation + 1))
            return first_length;
    }
    if (!fj_is_same_tick(&sampler, (uint32_t)fj_get_coarse_ns()))
        return first_length;
    fj_run_range(call, job, job->begin + first_length, job->end);
    return length;
}

int fj_schedule_job(fj_call *call, const fj_job *job)
{
    if (job->begin == job->end)
        return fj_call_get_status(call);
    call->state.progress = job->progress;
    if (call->state.fork_generation == 0)
        call->state.fork_generation = fj_fork_generation + 1;
    unsigned call_count = count_represented_calls(call, job);
    fj_loop_participant *outer = fj_current_participant;
    fj_current_participant = nullptr;
    size_t done_count = FJ_LIKELY(call_count == 0) ? run_untimed(call, job) : 0;
    if (FJ_UNLIKELY(done_count != job->end - job->begin))
        run_timed(call, job, done_count, call_count);
    fj_current_participant = outer;
    return fj_call_get_status(call);
}
