/* Submitting tasks through a pool's sharded submission queues. */
#include "core/base/unwind.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/submission_queue.h"
#include "core/scheduler/task_state.h"
#include "core/scheduler/worker_thread.h"

/* A thread always gets the same queue, so that its submissions keep their order. */
static fj_work_queue *get_submission_queue(fj_pool *pool)
{
    fj_queue_list *list = &pool->submission_queues;
    unsigned index = fj_get_shard_index(list->capacity);
    if (FJ_UNLIKELY(index >= fj_get_queue_count(list))) {
        pthread_mutex_lock(&pool->mutex);
        while (index >= fj_get_queue_count(list) &&
               fj_pool_add_queue(pool, FJ_QUEUE_SUBMISSION, FJ_UNOWNED))
            continue;
        pthread_mutex_unlock(&pool->mutex);
    }
    return index < fj_get_queue_count(list) ? list->entries[index] : nullptr;
}

static bool accepts_new_work(const fj_pool *pool)
{
    fj_run_state state = fj_get_run_state(pool);
    return state == FJ_RUN_STATE_RUNNING ||
           (state == FJ_RUN_STATE_DRAINING && fj_is_inside_pool(pool));
}

static bool has_no_workers(const fj_pool *pool)
{
    return FJ_UNLIKELY(atomic_load(&pool->failed_start_count) != 0) &&
           atomic_load(&pool->thread_count) == 0;
}

/* If no worker can be started, the submitter runs the tasks. It does not recurse, because a chain
 * of tasks that each submit the next would overflow the stack. */
static void drain_submissions(fj_pool *pool)
{
    const fj_pool *outer_pool = fj_self.draining_pool;
    if (outer_pool == pool)
        return;
    fj_self.draining_pool = pool;
    while (atomic_load(&pool->thread_count) == 0 && fj_pool_has_work(pool, FJ_SUBMITTED_WORK) &&
           !fj_has_deferred_exception())
        fj_run_any_task(pool);
    fj_self.draining_pool = outer_pool;
}

/* Queues `task`, or `detached` if that is nullptr. */
static int enqueue_and_signal(fj_pool *pool, fj_task *task, const fj_detached_task *detached,
                              bool is_new_work)
{
    fj_work_queue *queue = pool ? get_submission_queue(pool) : nullptr;
    if (!queue)
        return FJ_ENOMEM;
    /* A shutdown takes this lock after it changes the run state, so it sees what was accepted. */
    fj_acquire_lock(&queue->deque.producer.lock);
    bool is_accepted = !is_new_work || accepts_new_work(pool);
    fj_push_result result =
        is_accepted ? fj_enqueue_submission(&queue->deque, task, detached) : FJ_PUSH_FAILED;
    /* Without workers, no thread is going to take the earlier entries either. */
    bool must_signal = result == FJ_PUSHED_FIRST || (result == FJ_PUSHED && has_no_workers(pool));
    /* The task may finish, and its joiner destroy the pool, before the signal is complete. */
    if (must_signal)
        fj_pool_retain(pool);
    fj_release_lock(&queue->deque.producer.lock);
    if (must_signal) {
        fj_signal_work(pool, FJ_SUBMITTED_WORK);
        if (has_no_workers(pool))
            drain_submissions(pool);
        fj_pool_release(pool);
    }
    if (result == FJ_PUSH_FAILED)
        return is_accepted ? FJ_ENOMEM : FJ_ESHUTDOWN;
    return FJ_OK;
}

int fj_task_submit(fj_pool *pool, fj_task *task, bool is_new_work)
{
    return enqueue_and_signal(pool, task, nullptr, is_new_work);
}

static int submit_action(fj_pool *pool, fj_task *task, fj_action action, const fj_cancel *cancel,
                         const char *function)
{
    if (!action.fn)
        return fj_task_reject(task, fj_fail(FJ_EINVAL, function, "fn is NULL"));
    fj_detached_task detached = {.action = action, .cancel = cancel};
    if (task) {
        fj_task_prepare(task, FJ_TASK_SUBMITTED, action.fn, action.ctx);
        task->cancel_ = cancel;
    } else {
        detached.fp_control = fj_get_fp_control();
    }
    int status = enqueue_and_signal(fj_resolve_pool(pool), task, &detached, true);
    fj_resume_unwinding();
    return status == FJ_OK ? FJ_OK : fj_task_reject(task, fj_set_default_error(status, function));
}

int fj_submit(fj_pool *pool, fj_task *task, fj_fn fn, void *ctx)
{
    return submit_action(pool, task, (fj_action){fn, ctx}, nullptr, "fj_submit");
}

int fj_submit_cancelable(fj_pool *pool, fj_task *task, fj_fn fn, void *ctx, const fj_cancel *cancel)
{
    return submit_action(pool, task, (fj_action){fn, ctx}, cancel, "fj_submit_cancelable");
}
