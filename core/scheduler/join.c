/* Joining, polling and canceling a task, from any thread. */
#include "core/scheduler/join.h"

#include "core/base/stack.h"
#include "core/base/unwind.h"
#include "core/scheduler/permit.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/task_state.h"

/* An unfinished task keeps its pool alive, but may finish before a joiner has a reference. These
 * counters mark that window, like the read side of a sleepable RCU. */
enum { JOINER_SHARD_COUNT = 256 };
static fj_counter_shard entering_joiners[JOINER_SHARD_COUNT];

void fj_wait_for_entering_joiners(void)
{
    for (size_t shard = 0; shard < JOINER_SHARD_COUNT; shard++)
        while (atomic_load(&entering_joiners[shard].count) != 0)
            fj_sleep_ns(FJ_US);
}

void fj_reset_entering_joiners(void)
{
    for (size_t shard = 0; shard < JOINER_SHARD_COUNT; shard++)
        if (entering_joiners[shard].count != 0)
            entering_joiners[shard].count = 0;
}

static bool is_finished(const fj_task *task)
{
    return fj_task_is_orphaned_by_fork(task) || fj_task_is_done(task);
}

/* Returns false if the task is finished, in which case its pool may have been freed. */
static bool enter_pool_of_task(const fj_task *task, fj_pool_context *context)
{
    if (is_finished(task))
        return false;
    if (task->deque_ == fj_self.deque) {
        fj_enter_pool(context, fj_self.context->pool_);
        return true;
    }
    /* The increment and the load pair with fj_wait_for_entering_joiners(), which follows the task's
     * completion: either it sees the count, or the load sees the task done. */
    _Atomic unsigned *count = &entering_joiners[fj_get_shard_index(JOINER_SHARD_COUNT)].count;
    atomic_fetch_add(count, 1);
    bool is_unfinished = !(__atomic_load_n(&task->state_, __ATOMIC_SEQ_CST) & FJ_TASK_DONE);
    fj_race_point();
    if (is_unfinished)
        fj_enter_pool(context, fj_get_work_queue(task->deque_)->pool);
    atomic_fetch_sub(count, 1);
    return is_unfinished;
}

bool fj_task_try_dequeue(fj_task *task)
{
    return !fj_task_get_executor(task) && !fj_task_is_orphaned_by_fork(task) &&
           fj_deque_remove(task, task->deque_ == fj_self.deque);
}

/* An implicit context lasts until its stolen forks are joined. From inside another pool, the thread
 * removes even its own forks as a thief. */
static void count_joined_fork(const fj_task *task)
{
    const fj_pool_context *context = fj_self.context;
    while (context && context->outer_)
        context = context->outer_;
    fj_work_queue *queue = context ? context->queue_ : nullptr;
    if (queue && context == &queue->implicit_context && task->deque_ == &queue->deque)
        queue->joined_fork_count++;
}

/* `deadline` is 0 for fj_join(). */
[[gnu::noinline]] static int join_slow_path(fj_task *task, uint64_t deadline, const char *function)
{
    if (!task)
        return fj_fail(FJ_EINVAL, function, "task is NULL");
    if (fj_task_is_orphaned_by_fork(task))
        return fj_fail(FJ_ECANCELED, function, "task belongs to the parent of this fork() child");
    fj_pool_context context;
    bool was_stolen = true;
    fj_failure result;
    if (enter_pool_of_task(task, &context)) {
        if (deadline) {
            fj_yield_permits();
        } else {
            fj_acquire_queue();
            if (fj_task_try_dequeue(task)) {
                was_stolen = task->deque_ != fj_self.deque;
                fj_task_run(task);
            }
        }
        result = fj_task_await(task, &(fj_wait_options){.deadline = deadline});
        if (deadline && fj_task_is_done(task) && fj_get_current_queue())
            fj_acquire_queue();
        fj_leave_pool();
    } else {
        result = fj_task_get_result(task);
    }
    if (was_stolen && fj_task_is_done(task))
        count_joined_fork(task);
    fj_release_implicit_context();
    fj_resume_unwinding();
    return fj_report_failure(result, function);
}

static inline void complete_if_unwinding(fj_task *const *running_task)
{
    if (*running_task)
        fj_task_complete(*running_task, fj_make_failure(FJ_ECANCELED, 0));
}

[[gnu::cold, gnu::noinline]] static int complete_with_error(fj_task *task, int status,
                                                            uint32_t error_count_before)
{
    fj_failure failure = fj_capture_failure(status, error_count_before);
    fj_task_complete(task, failure);
    return fj_report_failure(failure, "fj_join");
}

int fj_join(fj_task *task)
{
    if (FJ_UNLIKELY(!task || fj_is_stack_near_limit() ||
                    fj_has_fp_control_changed(task->fp_control_) ||
                    !fj_deque_pop_private(fj_self.deque, task)))
        return join_slow_path(task, 0, "fj_join");
    uint32_t error_count = fj_error_count;
    [[gnu::cleanup(complete_if_unwinding)]] fj_task *running_task = task;
    int status = task->fn_(task->ctx_);
    running_task = nullptr;
    if (FJ_UNLIKELY(status != FJ_OK))
        return complete_with_error(task, status, error_count);
    task->status_ = FJ_OK;
    /* Pairs with fj_task_is_done(). A second joiner is not woken, and sees it at its next check. */
    __atomic_store_n(&task->state_, FJ_TASK_DONE, __ATOMIC_RELEASE);
    return FJ_OK;
}

int fj_join_for(fj_task *task, uint64_t timeout_ms)
{
    return join_slow_path(task, fj_get_deadline(timeout_ms), "fj_join_for");
}

bool fj_task_done(const fj_task *task)
{
    bool is_done = task && is_finished(task);
    /* A thread that polls is waiting, and one in an implicit context may never join. */
    if (!is_done || (fj_self.context && fj_self.context->depth_ == 0))
        fj_yield_permits();
    if (is_done)
        fj_annotate_acquire(task);
    return is_done;
}

[[gnu::noinline]] static bool unfork_slow_path(fj_task *task)
{
    fj_pool_context context;
    if (!task || !enter_pool_of_task(task, &context))
        return false;
    bool is_dequeued = fj_task_try_dequeue(task);
    if (is_dequeued)
        fj_annotate_acquire(task);
    if (is_dequeued && task->deque_ != fj_self.deque)
        count_joined_fork(task);
    fj_leave_pool();
    return is_dequeued;
}

bool fj_unfork(fj_task *task)
{
    return FJ_LIKELY(task && fj_deque_pop_private(fj_self.deque, task)) || unfork_slow_path(task);
}

bool fj_task_cancel(fj_task *task)
{
    if (!fj_unfork(task))
        return false;
    fj_task_complete(task, fj_make_failure(FJ_ECANCELED, 0));
    return true;
}
