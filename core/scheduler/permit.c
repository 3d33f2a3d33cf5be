/* Releases a waiting thread's permits, so that other threads compensate for it. */
#include "core/scheduler/park.h"
#include "core/scheduler/pool_context.h"

void fj_yield_permits(void)
{
    for (fj_pool_context *context = fj_self.context; context; context = context->outer_) {
        fj_work_queue *queue = context->queue_;
        if (queue && atomic_load(&queue->has_permit) && fj_release_permit(queue)) {
            fj_race_point();
            fj_signal_queued_work(queue->pool);
        }
    }
}

void fj_begin_blocking(void)
{
    for (fj_pool_context *context = fj_self.context; context; context = context->outer_)
        if (context->queue_ && context->queue_->block_depth++ == 0 && context->active_depth_ != 0)
            fj_set_owner_state(context->queue_, FJ_BLOCKED);
    fj_yield_permits();
}

void fj_end_blocking(bool reacquires_permits)
{
    for (fj_pool_context *context = fj_self.context; context; context = context->outer_) {
        fj_work_queue *queue = context->queue_;
        /* A queue that was acquired during the wait has block_depth 0. */
        if (!queue || queue->block_depth == 0)
            continue;
        if (--queue->block_depth != 0 || context->active_depth_ == 0)
            continue;
        if (reacquires_permits)
            fj_acquire_permit(queue);
        fj_set_owner_state(queue, FJ_WORKING);
    }
}

fj_pool *fj_begin_brief_join(void)
{
    fj_pool *pool = fj_self.worker ? fj_self.worker->pool : nullptr;
    if (pool)
        atomic_fetch_add(&pool->brief_join_count, 1);
    return pool;
}

void fj_end_brief_join(fj_pool *pool)
{
    /* Pairs with fj_may_start_spare(): it sees this, or the waiter's next signal sees the work. A
     * fork() child has reset the count, so it never falls below zero. */
    unsigned count = atomic_load(&pool->brief_join_count);
    while (count != 0 && !atomic_compare_exchange_weak(&pool->brief_join_count, &count, count - 1))
        continue;
}

uint64_t fj_get_brief_join_ns(const fj_pool *pool)
{
    /* With more workers than CPUs, the executor may be waiting for a time slice, and a spare thread
     * would find no idle CPU. */
    enum { BRIEF_JOIN_NS = 2 * FJ_MS, TIME_SLICE_NS = 8 * FJ_MS };
    uint64_t workers_per_cpu = fj_get_parallelism(pool) / pool->cpu_count;
    return workers_per_cpu > 1 ? workers_per_cpu * TIME_SLICE_NS : BRIEF_JOIN_NS;
}

bool fj_may_start_spare(const fj_pool *pool, fj_work_kind kind)
{
    unsigned brief_count = kind == FJ_FORKED_WORK ? atomic_load(&pool->brief_join_count) : 0;
    return brief_count == 0 ||
           fj_count_held_permits(fj_get_thread_counts(pool), kind) + brief_count <=
               fj_get_parallelism(pool);
}
