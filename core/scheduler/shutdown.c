/* Quiescence detection, shutdown and termination. */
#include "core/base/tsan.h"
#include "core/base/unwind.h"
#include "core/scheduler/atfork.h"
#include "core/scheduler/join.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/worker_thread.h"

static bool has_queued_work(const fj_pool *pool)
{
    return fj_pool_has_work(pool, FJ_FORKED_WORK) || fj_pool_has_work(pool, FJ_SUBMITTED_WORK);
}

static bool has_working_external_thread(const fj_pool *pool)
{
    const fj_queue_list *list = &pool->external_queues;
    for (unsigned index = 0; index < fj_get_queue_count(list); index++) {
        fj_owner_state state = fj_get_owner_state(list->entries[index]);
        if (state != FJ_UNOWNED && state != FJ_IN_USER_CODE)
            return true;
    }
    return false;
}

static bool has_references(const fj_pool *pool)
{
    /* Pairs with add_references(). */
    for (unsigned shard = 0; shard < pool->submission_queues.capacity; shard++)
        if (atomic_load(&pool->references[shard].count) != 0)
            return true;
    return false;
}

/* Work moves between queues and threads while they are read, so this scans twice, and checks that
 * no worker was activated in between. */
static bool is_idle(const fj_pool *pool, bool counts_references)
{
    uint64_t activation_count = atomic_load(&pool->activation_count);
    for (int scan = 0; scan < 2; scan++) {
        if (has_queued_work(pool) || has_working_external_thread(pool) ||
            (counts_references && has_references(pool)))
            return false;
        fj_thread_counts counts = fj_get_thread_counts(pool);
        if (counts.active != 0 || counts.blocked != 0)
            return false;
    }
    return atomic_load(&pool->activation_count) == activation_count;
}

static bool is_quiescent(fj_pool *pool)
{
    return is_idle(pool, false);
}

static bool is_drained(fj_pool *pool)
{
    return is_idle(pool, true);
}

bool fj_pool_is_terminated(fj_pool *pool)
{
    return fj_get_run_state(pool) >= FJ_RUN_STATE_SHUTDOWN && is_drained(pool) &&
           atomic_load(&pool->thread_count) == 0 && fj_try_join_exited_threads(pool);
}

/* Polls at an eighth of the time waited so far, so that no task pays for notifying a waiter. */
static int wait_until(fj_pool *pool, bool (*predicate)(fj_pool *), uint64_t deadline)
{
    enum { MIN_SLEEP_NS = 20 * FJ_US, MAX_SLEEP_NS = 20 * FJ_MS };
    int status = FJ_OK;
    fj_begin_blocking();
    for (uint64_t start = fj_get_monotonic_ns(); !predicate(pool);) {
        uint64_t now = fj_get_monotonic_ns(), sleep_ns = FJ_MIN_OF((now - start) / 8, MAX_SLEEP_NS);
        if (now >= deadline || fj_has_deferred_exception()) {
            status = FJ_ETIMEDOUT;
            break;
        }
        /* Only a failed thread start leaves work that no worker is going to take. */
        bool has_failed_starts = atomic_load(&pool->failed_start_count) != 0;
        if (has_failed_starts)
            fj_signal_queued_work(pool);
        if (has_failed_starts && atomic_load(&pool->thread_count) == 0 && has_queued_work(pool))
            fj_run_any_task(pool);
        else
            fj_sleep_ns(FJ_MIN_OF(FJ_MAX_OF(sleep_ns, MIN_SLEEP_NS), deadline - now));
    }
    fj_end_blocking(status == FJ_OK);
    fj_annotate_acquire(pool);
    fj_resume_unwinding();
    return status;
}

/* A thread that only has unjoined forks in the common pool is not inside its work. */
static int check_is_outside(const fj_pool *pool, const char *function)
{
    bool is_inside = pool && fj_self.stopping_pool == pool;
    for (const fj_pool_context *context = fj_self.context; context; context = context->outer_)
        is_inside |= context->pool_ == pool && context->depth_ != 0;
    return is_inside ? fj_fail(FJ_EINVAL, function, "called from inside the pool's own work")
                     : FJ_OK;
}

static int check_can_terminate(const fj_pool *pool, const char *function)
{
    if (!pool || pool->is_common)
        return fj_fail(FJ_EINVAL, function, "pool is %s",
                       pool ? "the common pool, which never terminates" : "NULL");
    return FJ_OK;
}

int fj_pool_await_quiescence(fj_pool *pool, uint64_t timeout_ms)
{
    const char *function = "fj_pool_await_quiescence";
    pool = fj_resolve_pool(pool);
    int status = check_is_outside(pool, function);
    if (status != FJ_OK || !pool)
        return status;
    return fj_describe_status(wait_until(pool, is_quiescent, fj_get_deadline(timeout_ms)),
                              function);
}

static void advance_run_state(fj_pool *pool, fj_run_state state)
{
    /* Pairs with fj_get_run_state(): a parking worker sees this, or it is unparked below. */
    for (fj_run_state current = FJ_RUN_STATE_RUNNING;
         current < state && !atomic_compare_exchange_weak(&pool->run_state, &current, state);)
        continue;
    pthread_mutex_lock(&pool->mutex);
    fj_work_queue *queue;
    /* Taking each lock waits for a submission that was accepted before the change. A private pop
     * would run its task without checking whether the pool has stopped. */
    for (unsigned index = 0; (queue = fj_pool_get_queue(pool, index)); index++)
        if (queue->kind == FJ_QUEUE_SUBMISSION || state == FJ_RUN_STATE_STOPPED)
            fj_deque_disable_private_part(&queue->deque);
    pthread_mutex_unlock(&pool->mutex);
    if (state >= FJ_RUN_STATE_SHUTDOWN)
        fj_unpark_all_workers(pool);
}

static int shut_down(fj_pool *pool, fj_run_state state, const char *function)
{
    int status = check_can_terminate(pool, function);
    if (status == FJ_OK) {
        /* A thread that awaits termination may destroy the pool as soon as the state changes. */
        fj_pool_retain(pool);
        advance_run_state(pool, state);
        fj_pool_release(pool);
    }
    return status;
}

int fj_pool_shutdown(fj_pool *pool)
{
    return shut_down(pool, FJ_RUN_STATE_SHUTDOWN, "fj_pool_shutdown");
}

int fj_pool_shutdown_now(fj_pool *pool)
{
    return shut_down(pool, FJ_RUN_STATE_STOPPED, "fj_pool_shutdown_now");
}

int fj_pool_await_termination(fj_pool *pool, uint64_t timeout_ms)
{
    const char *function = "fj_pool_await_termination";
    if (check_can_terminate(pool, function) || check_is_outside(pool, function))
        return FJ_EINVAL;
    return fj_describe_status(wait_until(pool, fj_pool_is_terminated, fj_get_deadline(timeout_ms)),
                              function);
}

int fj_pool_destroy(fj_pool *pool)
{
    if (!pool)
        return FJ_OK;
    if (check_can_terminate(pool, "fj_pool_destroy") || check_is_outside(pool, "fj_pool_destroy"))
        return FJ_EINVAL;
    advance_run_state(pool, FJ_RUN_STATE_DRAINING);
    wait_until(pool, is_drained, FJ_NEVER);
    advance_run_state(pool, FJ_RUN_STATE_SHUTDOWN);
    wait_until(pool, fj_pool_is_terminated, FJ_NEVER);
    fj_wait_for_entering_joiners();
    wait_until(pool, fj_pool_is_terminated, FJ_NEVER);
    fj_lock_process();
    fj_unregister_pool(pool);
    fj_unlock_process();
    fj_pool_free(pool);
    return FJ_OK;
}
