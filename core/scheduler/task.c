/* Forking, running and completing tasks. */
#include "core/base/participant.h"
#include "core/base/stack.h"
#include "core/base/unwind.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/task_state.h"

void fj_task_complete(fj_task *task, fj_failure result)
{
    task->status_ = fj_get_failure_status(result);
    task->error_text_id_ = fj_get_failure_text_id(result);
    fj_annotate_release(task);
    fj_race_point();
    /* Pairs with fj_task_is_done(), and with a waiter's setting of FJ_TASK_HAS_WAITER. */
    if (__atomic_exchange_n(&task->state_, FJ_TASK_DONE, __ATOMIC_ACQ_REL) & FJ_TASK_HAS_WAITER)
        fj_futex_wake(&task->state_, FJ_ALL_CHANNELS);
}

int fj_task_reject(fj_task *task, int status)
{
    if (task) {
        *task = (fj_task){};
        fj_task_complete(task, fj_capture_last_error(status));
    }
    return status;
}

/* Tells a joiner where the task's descendants will be queued. */
static void record_executor(fj_task *task)
{
    fj_work_queue *queue = fj_get_current_queue();
    if (!queue)
        return;
    const fj_join_frame *join = atomic_load_explicit(&queue->innermost_join, memory_order_relaxed);
    task->executor_bottom_ =
        fj_deque_get_bottom(&queue->deque) << FJ_JOIN_DEPTH_BITS | (join ? join->depth : 0);
    /* Pairs with the load in fj_task_get_executor(). */
    __atomic_store_n(&task->executor_queue_, queue, __ATOMIC_RELEASE);
}

/* For the kinds whose function is the user's. */
static void run_user_task(fj_task *task, enum fj_task_kind kind)
{
    fj_pool *pool = fj_self.context->pool_;
    bool is_canceled = (pool && fj_get_run_state(pool) == FJ_RUN_STATE_STOPPED) ||
                       (kind != FJ_TASK_FORKED && fj_cancel_requested(task->cancel_));
    uint32_t error_count = fj_error_count;
    int status = is_canceled ? FJ_ECANCELED : fj_check_stack("fj_join");
    if (status == FJ_OK)
        status = fj_run_guarded(task->fn_, task->ctx_);
    if (kind != FJ_TASK_DETACHED)
        fj_task_complete(task, fj_capture_failure(status, error_count));
    else if (status != FJ_OK && !is_canceled && !fj_has_deferred_exception())
        fj_pool_report_error(pool, fj_capture_failure(status, error_count));
}

void fj_task_run(fj_task *task)
{
    fj_annotate_acquire(task);
    enum fj_task_kind kind = fj_task_get_kind(task);
    if (kind < FJ_TASK_DETACHED)
        record_executor(task);
    fj_loop_participant *participant = fj_current_participant;
    void *scratch = fj_current_scratch;
    fj_current_participant = nullptr;
    fj_current_scratch = nullptr;
    fj_fp_control fp_control = fj_switch_fp_control(fj_decode_fp_control(task->fp_control_));

    fj_fn fn = task->fn_;
    if (kind == FJ_TASK_LOOP_HELPER) {
        fj_task_complete(task, fj_make_failure(fn(task->ctx_), 0));
    } else {
        fj_unpin_for_user_code(fj_self.worker);
        uint64_t trace_start = fj_trace_begin();
        if (kind == FJ_TASK_COMPLETER)
            fn(task->ctx_);
        else
            run_user_task(task, kind);
        fj_trace_end(trace_start, FJ_EVENT_TASK, nullptr, (uintptr_t)fn, 0);
    }

    /* A worker between tasks has no control state of its own to restore. */
    if (!fj_is_in_top_level_task())
        fj_switch_fp_control(fp_control);
    fj_current_participant = participant;
    fj_current_scratch = scratch;
}

void fj_task_run_unqueued(fj_task *task, fj_pool *pool)
{
    fj_pool_context context;
    fj_enter_pool(&context, pool);
    task->deque_ = nullptr;
    fj_task_run(task);
    fj_leave_pool();
}

bool fj_task_push(fj_task *task)
{
    fj_work_queue *queue = fj_self.context ? fj_acquire_queue() : fj_create_implicit_context();
    fj_push_result result = queue ? fj_deque_push(&queue->deque, task) : FJ_PUSH_FAILED;
    if (result == FJ_PUSHED_FIRST)
        fj_signal_work(queue->pool, FJ_FORKED_WORK);
    return result != FJ_PUSH_FAILED;
}

[[gnu::noinline]] static void fork_slow_path(fj_task *task)
{
    if (fj_task_push(task))
        return;
    fj_task_run_unqueued(task, fj_current_pool());
    fj_resume_unwinding();
}

/* A thief made a split request during a private push, and may not have seen the entry. */
[[gnu::cold, gnu::noinline]] static void publish_after_push(fj_deque *deque)
{
    fj_deque_update_split(deque);
    /* Pairs with fj_deque_may_have_work() in a worker that is about to park. */
    atomic_fetch_add(&deque->bottom, 0);
    fj_signal_work(fj_get_work_queue(deque)->pool, FJ_FORKED_WORK);
}

[[gnu::cold, gnu::noinline]] static void reject_fork(fj_task *task)
{
    fj_task_reject(task, fj_fail(FJ_EINVAL, "fj_fork", "%s is NULL", task ? "fn" : "task"));
}

void fj_fork(fj_task *task, fj_fn fn, void *ctx)
{
    if (FJ_UNLIKELY(!task || !fn)) {
        reject_fork(task);
        return;
    }
    fj_task_prepare(task, FJ_TASK_FORKED, fn, ctx);
    fj_deque *deque = fj_self.deque;
    int64_t bottom = fj_deque_get_bottom(deque);
    if (FJ_UNLIKELY(!fj_deque_is_private(deque, bottom) || bottom >= deque->capacity_end)) {
        fork_slow_path(task);
        return;
    }
    fj_race_point();
    fj_deque_append(deque, bottom, task);
    if (FJ_UNLIKELY(!fj_deque_is_private(deque, bottom)))
        publish_after_push(deque);
}

int fj_invoke(fj_pool *pool, fj_fn fn, void *ctx)
{
    if (!fn)
        return fj_fail(FJ_EINVAL, "fj_invoke", "fn is NULL");
    int status = fj_check_stack("fj_invoke");
    if (status != FJ_OK)
        return status;
    fj_pool_context context;
    if (!fj_try_enter_pool(&context, fj_resolve_pool(pool)))
        return fj_fail(FJ_ESHUTDOWN, "fj_invoke", "pool is shut down");
    fj_acquire_queue();
    uint64_t trace_start = fj_trace_begin();
    uint32_t error_count = fj_error_count;
    fj_failure result = fj_capture_failure(fj_run_guarded(fn, ctx), error_count);
    fj_trace_end(trace_start, FJ_EVENT_TASK, nullptr, (uintptr_t)fn, 0);
    fj_leave_pool();
    fj_resume_unwinding();
    return fj_report_failure(result, "fj_invoke");
}
