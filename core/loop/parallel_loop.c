/* The participants of a parallel loop: lazy binary splitting, or one counter for an ordered job. */
#include "core/loop/parallel_loop.h"

#include "core/base/process_lock.h"
#include "core/loop/call.h"
#include "core/loop/range_set.h"
#include "core/loop/slot_scratch.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/task_state.h"

enum {
    FAN_OUT = 2,
    COMPENSATION_HELPER = FAN_OUT,
    HELPER_COUNT = FAN_OUT + 1,
};

typedef struct parallel_loop {
    alignas(FJ_CACHE_LINE) fj_call *call;
    fj_loop_plan plan;
    fj_range_set range_set; /* empty for an ordered job */
    size_t block_count;
    unsigned unit_shift; /* ranges count in units of 2^unit_shift blocks, to fit 32 bits */

    /* Relaxed: each only generates distinct numbers. */
    alignas(FJ_CACHE_LINE) _Atomic unsigned next_slot;
    _Atomic size_t next_block; /* of an ordered job */

    fj_stealable_range inline_ranges[FJ_INLINE_RANGE_COUNT];
} parallel_loop;

typedef struct helper_task {
    alignas(FJ_CACHE_LINE) fj_task task;
    parallel_loop *loop;
    const void *call, *job_ctx; /* to prefetch them together with the loop */
    unsigned tree_index;
    fj_loop_timing timing;
} helper_task;

typedef struct participant {
    fj_loop_participant base;
    parallel_loop *loop;
    fj_work_queue *queue;
    fj_stealable_range *range; /* nullptr if every range already had an owner */
    fj_grain_controller controller;
    uint64_t leaf_start_ns;
    size_t early_block_count; /* from fj_claim_next_leaf() during the current leaf */
    fj_loop_timing timing;
    uint32_t fork_generation;
    bool has_stolen;
    bool is_spawned[HELPER_COUNT];
    helper_task *helpers;
} participant;

static participant *get_current_participant(void)
{
    return (participant *)fj_current_participant;
}

unsigned fj_slot(void)
{
    return fj_current_participant ? fj_current_participant->slot : 0;
}

/* ---- Progress ---- */

static double get_claimed_fraction(const parallel_loop *loop)
{
    size_t claimed_count = atomic_load_explicit(&loop->next_block, memory_order_relaxed);
    if (loop->range_set.ranges) {
        size_t remaining_count = 0;
        for (unsigned index = 0; index < loop->plan.thread_count; index++) {
            fj_block_range range = fj_load_range(&loop->range_set.ranges[index]);
            remaining_count += (size_t)(range.end - range.begin) << loop->unit_shift;
        }
        claimed_count = loop->block_count - FJ_MIN_OF(remaining_count, loop->block_count);
    }
    return (double)FJ_MIN_OF(claimed_count, loop->block_count) / (double)loop->block_count;
}

int fj_call_poll(fj_call *call)
{
    const participant *self = get_current_participant();
    double fraction = 0;
    if (call->opts->progress && self && self->loop->call == call)
        fraction = self->base.slot == 0 ? get_claimed_fraction(self->loop) : -1;
    return fj_call_poll_at(call, fraction);
}

static bool should_continue(const participant *self)
{
    return fj_call_poll(self->loop->call) == FJ_OK || self->loop->plan.job.ignores_cancellation;
}

/* ---- Claiming and running leaves ---- */

static void run_leaf(participant *self, size_t first_block, size_t block_count)
{
    const fj_loop_plan *plan = &self->loop->plan;
    self->early_block_count = 0;
    size_t length =
        fj_run_leaf(self->loop->call, &plan->job, first_block, block_count, plan->fp_control);
    self->timing.index_count += length;
    if (plan->is_adaptive) {
        uint64_t now = fj_get_monotonic_ns();
        fj_record_leaf(&self->controller, block_count + self->early_block_count,
                       now - self->leaf_start_ns);
        self->leaf_start_ns = now;
    }
}

static void run_units(participant *self, fj_block_range units)
{
    const parallel_loop *loop = self->loop;
    size_t block = (size_t)units.begin << loop->unit_shift;
    size_t end = FJ_MIN_OF((size_t)units.end << loop->unit_shift, loop->block_count);
    do {
        size_t count = FJ_MIN_OF(end - block, self->controller.grain.length);
        run_leaf(self, block, count);
        block += count;
    } while (block < end && should_continue(self));
}

static fj_grain get_grain_in_units(const participant *self)
{
    fj_grain grain = self->controller.grain;
    unsigned shift = self->loop->unit_shift;
    return (fj_grain){FJ_MAX_OF(grain.length >> shift, 1), FJ_MAX_OF(grain.min_length >> shift, 1)};
}

static bool steal_leaf(participant *self, fj_block_range *leaf)
{
    const parallel_loop *loop = self->loop;
    fj_reset_grain(&self->controller, &loop->plan.controller);
    /* In a static loop, even a load of the caller's range would delay the caller. */
    fj_range_thief thief = {self->queue, self->range, get_grain_in_units(self),
                            .skips_caller = loop->plan.is_static};
    return fj_steal_leaf(&loop->range_set, &thief, leaf);
}

/* The cache lines that helpers have written and that this thread needs when it finishes. */
static void prefetch_join_state(const participant *self)
{
    if (!self->is_spawned[0])
        return;
    __builtin_prefetch(&self->helpers[0]);
    __builtin_prefetch(&self->queue->deque);
    if (self->queue->kind == FJ_QUEUE_EXTERNAL)
        fj_prefetch_for_write(&self->queue->pool->control);
}

static bool claim_leaf(participant *self, fj_block_range *leaf)
{
    if (self->range && fj_take_leaf(self->range, get_grain_in_units(self), leaf))
        return true;
    prefetch_join_state(self);
    /* A half that is moving to its thief is in no range, so a long loop scans twice. */
    bool is_found =
        steal_leaf(self, leaf) || (self->loop->plan.is_adaptive && steal_leaf(self, leaf));
    self->has_stolen |= is_found;
    return is_found;
}

/* Returns the number of blocks claimed. */
static size_t claim_ordered_leaf(participant *self, size_t *first_block)
{
    parallel_loop *loop = self->loop;
    size_t claimed_count = atomic_load_explicit(&loop->next_block, memory_order_relaxed);
    if (claimed_count >= loop->block_count || !should_continue(self))
        return 0;
    size_t count =
        fj_get_ordered_leaf_length(self->controller.grain, loop->plan.controller.grain,
                                   loop->block_count - claimed_count, loop->plan.thread_count);
    *first_block = atomic_fetch_add_explicit(&loop->next_block, count, memory_order_relaxed);
    return *first_block < loop->block_count ? FJ_MIN_OF(count, loop->block_count - *first_block)
                                            : 0;
}

bool fj_claim_next_leaf(size_t *begin, size_t *end)
{
    participant *self = get_current_participant();
    size_t first_block, count = self ? claim_ordered_leaf(self, &first_block) : 0;
    if (count == 0)
        return false;
    const fj_job *job = &self->loop->plan.job;
    *begin = job->begin + first_block * job->block;
    *end = *begin + FJ_MIN_OF(count * job->block, job->end - *begin);
    self->early_block_count += count;
    self->timing.index_count += *end - *begin;
    return true;
}

/* ---- Helper tasks ---- */

static int run_helper_task(void *ctx);

static void spawn_helper(participant *self, unsigned which, unsigned tree_index)
{
    helper_task *helper = &self->helpers[which];
    fj_task_init(&helper->task, FJ_TASK_LOOP_HELPER, run_helper_task, helper);
    helper->task.fp_control_ = self->loop->plan.fp_control;
    helper->loop = self->loop;
    helper->call = self->loop->call;
    helper->job_ctx = self->loop->plan.job.ctx;
    helper->tree_index = tree_index;
    helper->timing = (fj_loop_timing){};
    self->is_spawned[which] = fj_task_push(&helper->task);
}

static void request_compensation(fj_loop_participant *base)
{
    participant *self = (participant *)base;
    /* In a fork() child, the loop may be on the freed stack of a thread that it lacks. */
    if (self->is_spawned[COMPENSATION_HELPER] || self->queue != fj_get_current_queue() ||
        self->fork_generation != fj_fork_generation)
        return;
    const fj_loop_plan *plan = &self->loop->plan;
    if (atomic_load_explicit(&self->loop->next_slot, memory_order_relaxed) < plan->slot_count &&
        fj_call_poll_at(self->loop->call, -1) == FJ_OK)
        spawn_helper(self, COMPENSATION_HELPER, plan->thread_count);
}

static void poll_call(void *call)
{
    if (fj_has_deferred_exception())
        fj_call_stop(call, FJ_ECANCELED, fj_error_count);
    fj_call_poll(call);
}

static void join_helpers(participant *self)
{
    fj_call *call = self->loop->call;
    for (unsigned which = HELPER_COUNT; which-- != 0;)
        if (self->is_spawned[which] && fj_task_try_dequeue(&self->helpers[which].task))
            self->is_spawned[which] = false;
    for (unsigned which = 0; which < HELPER_COUNT; which++) {
        helper_task *helper = &self->helpers[which];
        if (!self->is_spawned[which])
            continue;
        /* It fails only in a fork() child. */
        if (fj_task_await(&helper->task, &(fj_wait_options){.on_wake = poll_call, .ctx = call}))
            fj_call_stop(call, FJ_ECANCELED, fj_error_count);
        if (self->loop->plan.is_adaptive) {
            self->timing.duration_ns += helper->timing.duration_ns;
            self->timing.index_count += helper->timing.index_count;
        }
    }
}

/* Only the caller times a loop that is not adaptive, so `start_ns` is 0 for a helper. */
static fj_loop_timing run_participant(parallel_loop *loop, unsigned tree_index, unsigned slot,
                                      fj_stealable_range *range, uint64_t start_ns)
{
    const fj_loop_plan *plan = &loop->plan;
    helper_task helpers[HELPER_COUNT];
    participant self = {.base = {slot, request_compensation},
                        .loop = loop,
                        .queue = fj_get_current_queue(),
                        .range = range,
                        .controller = plan->controller,
                        .fork_generation = fj_fork_generation,
                        .helpers = helpers};
    for (unsigned which = 0; which < FAN_OUT; which++)
        if (FAN_OUT * tree_index + which + 1 < plan->thread_count)
            spawn_helper(&self, which, FAN_OUT * tree_index + which + 1);
    /* Waking or starting a thread is not part of a leaf's cost. */
    if (plan->is_adaptive)
        start_ns = self.leaf_start_ns = fj_get_monotonic_ns();

    fj_loop_participant *outer = fj_current_participant;
    fj_current_participant = &self.base;
    if (loop->range_set.ranges)
        for (fj_block_range leaf; should_continue(&self) && claim_leaf(&self, &leaf);)
            run_units(&self, leaf);
    else
        for (size_t first_block, count; (count = claim_ordered_leaf(&self, &first_block)) != 0;)
            run_leaf(&self, first_block, count);
    if (start_ns != 0)
        self.timing.duration_ns =
            (plan->is_adaptive ? self.leaf_start_ns : fj_get_monotonic_ns()) - start_ns;
    if (slot == 0 && plan->is_static && self.is_spawned[0]) {
        self.timing.has_helpers = true;
        self.timing.was_helper_late = self.has_stolen || !fj_task_is_done(&helpers[0].task);
    }
    join_helpers(&self);
    fj_current_participant = outer;
    return self.timing;
}

static void prefetch_loop_state(const helper_task *helper, const fj_work_queue *queue)
{
    const parallel_loop *loop = helper->loop;
    for (size_t offset = 0; offset < offsetof(parallel_loop, next_slot); offset += FJ_CACHE_LINE)
        __builtin_prefetch((const char *)loop + offset);
    fj_prefetch_for_write(
        &loop->inline_ranges[(1 + queue->last_range_index) % FJ_INLINE_RANGE_COUNT]);
    fj_prefetch_for_write(&loop->next_slot);
    for (size_t offset = 0; offset <= FJ_CACHE_LINE; offset += FJ_CACHE_LINE) {
        __builtin_prefetch((const void *)((uintptr_t)helper->call + offset));
        __builtin_prefetch((const void *)((uintptr_t)helper->job_ctx + offset));
    }
}

static int run_helper_task(void *ctx)
{
    helper_task *helper = ctx;
    parallel_loop *loop = helper->loop;
    fj_work_queue *queue = fj_get_current_queue();
    fj_race_point();
    /* The other participants cover the range of a helper that cannot participate. */
    if (!queue || fj_check_stack("fj_join") != FJ_OK)
        return FJ_OK;
    prefetch_loop_state(helper, queue);
    unsigned slot = atomic_fetch_add_explicit(&loop->next_slot, 1, memory_order_relaxed);
    if (slot >= loop->plan.slot_count)
        return FJ_OK;
    if (!fj_select_slot_scratch(loop->call, slot)) {
        uint32_t error_count = fj_error_count;
        fj_call_stop(loop->call, fj_fail_slot_scratch(loop->call), error_count);
        return FJ_OK;
    }
    if (!loop->plan.allows_pinning)
        fj_unpin_for_user_code(fj_self.worker);
    else if (fj_is_in_top_level_task())
        fj_pin_worker(queue);
    fj_loop_timing timing = run_participant(
        loop, helper->tree_index, slot,
        loop->range_set.ranges ? fj_claim_initial_range(&loop->range_set, queue) : nullptr, 0);
    if (loop->plan.is_adaptive)
        helper->timing = timing;
    return FJ_OK;
}

/* ---- The caller ---- */

static void assign_initial_ranges(parallel_loop *loop)
{
    while (loop->block_count >> loop->unit_shift > INT32_MAX)
        loop->unit_shift++;
    fj_init_range_set(&loop->range_set, loop->inline_ranges, loop->plan.thread_count,
                      (uint32_t)(((loop->block_count - 1) >> loop->unit_shift) + 1),
                      (uint32_t)(loop->plan.caller_bias >> loop->unit_shift),
                      fj_get_current_queue());
    loop->plan.thread_count = loop->range_set.count;
}

fj_loop_timing fj_run_parallel_loop(fj_call *call, const fj_loop_plan *plan, uint64_t now)
{
    const fj_job *job = &plan->job;
    fj_deque_prefetch(fj_self.deque);
    /* Field by field, so that the cache lines of unused ranges are not written. */
    parallel_loop loop;
    loop.call = call;
    loop.plan = *plan;
    loop.range_set = (fj_range_set){};
    loop.block_count = fj_div_up(job->end - job->begin, job->block);
    loop.unit_shift = 0;
    atomic_init(&loop.next_slot, 1);
    atomic_init(&loop.next_block, 0);
    if (!job->is_ordered)
        assign_initial_ranges(&loop);
    fj_loop_timing timing = run_participant(&loop, 0, 0, loop.range_set.ranges, now);
    fj_free_range_set(&loop.range_set);
    return timing;
}
