/* The life cycle of an fj_task: prepared, queued, running, done. */
#ifndef FJ_SCHEDULER_TASK_STATE_H
#define FJ_SCHEDULER_TASK_STATE_H

#include <fj/completer.h>

#include "core/base/fp_control.h"
#include "core/base/process_lock.h"
#include "core/base/status.h"
#include "core/base/tsan.h"

enum fj_task_kind {
    FJ_TASK_FORKED,
    FJ_TASK_LOOP_HELPER, /* makes the thread that runs it a participant of a parallel loop */
    FJ_TASK_SUBMITTED,   /* this kind and the next have a valid cancel_ */
    FJ_TASK_DETACHED,    /* never joined */
    FJ_TASK_COMPLETER,   /* completes itself, and may be freed by its own function */
};

/* fj_task::state_ is the futex word that a joiner sleeps on. Until the task is done, it holds the
 * kind and the fj_fork_generation of the process that queued it. */
enum {
    FJ_TASK_KIND_MASK = 7,
    FJ_TASK_HAS_WAITER = 8,
    FJ_TASK_DONE = 16,
    FJ_TASK_GENERATION_SHIFT = 5,
};

/* The caller sets fp_control_. */
static inline void fj_task_init(fj_task *task, enum fj_task_kind kind, fj_fn fn, void *ctx)
{
    task->fn_ = fn;
    task->ctx_ = ctx;
    task->state_ = kind | fj_fork_generation << FJ_TASK_GENERATION_SHIFT;
    task->executor_queue_ = nullptr;
}

/* As fj_task_init(), with this thread's floating-point control state. */
static inline void fj_task_prepare(fj_task *task, enum fj_task_kind kind, fj_fn fn, void *ctx)
{
    fj_task_init(task, kind, fn, ctx);
    fj_save_fp_control(&task->fp_control_);
}

static inline enum fj_task_kind fj_task_get_kind(const fj_task *task)
{
    return __atomic_load_n(&task->state_, __ATOMIC_RELAXED) & FJ_TASK_KIND_MASK;
}

static inline bool fj_task_is_done(const fj_task *task)
{
    /* Pairs with the exchange in fj_task_complete(), and the store in fj_join(). */
    return __atomic_load_n(&task->state_, __ATOMIC_ACQUIRE) & FJ_TASK_DONE;
}

/* Whether this is a fork() child, and the task was unfinished in its parent. */
static inline bool fj_task_is_orphaned_by_fork(const fj_task *task)
{
    uint32_t state = __atomic_load_n(&task->state_, __ATOMIC_RELAXED);
    return FJ_UNLIKELY(state >> FJ_TASK_GENERATION_SHIFT != fj_fork_generation) &&
           !(state & FJ_TASK_DONE);
}

static inline struct fj_work_queue *fj_task_get_executor(const fj_task *task)
{
    /* Pairs with the store in record_executor(). */
    return __atomic_load_n(&task->executor_queue_, __ATOMIC_ACQUIRE);
}

/* The task must be done. */
static inline fj_failure fj_task_get_result(const fj_task *task)
{
    fj_annotate_acquire(task);
    return task->status_ == FJ_OK ? 0 : fj_make_failure(task->status_, task->error_text_id_);
}

/* A join in progress, on its thread's stack. */
typedef struct fj_join_frame {
    const fj_task *task;
    struct fj_join_frame *outer;
    unsigned depth; /* 1 for the outermost */
} fj_join_frame;

/* A running task's executor_bottom_ has its executor's bottom and join depth when it started. Joins
 * beyond FJ_MAX_JOIN_DEPTH have no frame. */
enum { FJ_JOIN_DEPTH_BITS = 12, FJ_MAX_JOIN_DEPTH = (1 << FJ_JOIN_DEPTH_BITS) - 1 };

static inline int64_t fj_task_get_start_bottom(const fj_task *task)
{
    return task->executor_bottom_ >> FJ_JOIN_DEPTH_BITS;
}

static inline unsigned fj_task_get_start_depth(const fj_task *task)
{
    return task->executor_bottom_ & FJ_MAX_JOIN_DEPTH;
}

/* Called when `task` gets `index` in `deque`. An awaited root's executor_queue_ is its waiter's
 * queue, and its executor_bottom_ a lower bound on the indices of the tree's tasks in that queue.
 * Only the waiter uses the bound, and so never scans older entries. */
static inline void fj_track_tree_task(const fj_task *task, const struct fj_deque *deque,
                                      int64_t index)
{
    if (fj_task_get_kind(task) != FJ_TASK_COMPLETER)
        return;
    fj_task *root = &((const fj_completer *)task)->root_->task_;
    if ((const void *)root->executor_queue_ == deque && index < root->executor_bottom_)
        root->executor_bottom_ = index;
}

/* The last access to the task: a joiner may free it at once. */
void fj_task_complete(fj_task *task, fj_failure result);

/* Completes a task that never reached a queue with the error that this thread has just set. Accepts
 * nullptr, and returns status. */
int fj_task_reject(fj_task *task, int status);

/* Runs a task that this thread has claimed, in a context of the task's pool, and completes it. An
 * exception is deferred: see unwind.h. */
void fj_task_run(fj_task *task);

/* Queues a prepared task on this thread's deque. Returns false if an allocation fails. */
bool fj_task_push(fj_task *task);

/* Runs a prepared task that could not be queued. */
void fj_task_run_unqueued(fj_task *task, fj_pool *pool);

/* In a context of its pool: removes a task from its queue. Returns false if it has started. */
bool fj_task_try_dequeue(fj_task *task);

/* Queues a prepared task for a worker. A pool that is shut down rejects it if `is_new_work`. */
int fj_task_submit(fj_pool *pool, fj_task *task, bool is_new_work);

typedef struct fj_wait_options {
    bool is_root;               /* the task is the root of a completer tree */
    uint64_t deadline;          /* 0: none; with a deadline, the waiter runs no tasks */
    void (*on_wake)(void *ctx); /* runs at least every 50 ms */
    void *ctx;
} fj_wait_options;

/* In a context of its pool: waits for a task that has started, or for a completer's root, and
 * returns its result. */
fj_failure fj_task_await(fj_task *task, const fj_wait_options *options);

#endif
