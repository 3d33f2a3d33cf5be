/** @file
 * Tasks: fork and join, submission, and blocking. A NULL pool is the default one. */
#ifndef FJ_TASK_H
#define FJ_TASK_H

#include <fj/opts.h>

/** @cond */
/* Saves a jump in the calls that a recursion makes at every node. */
#if __has_attribute(noplt)
#define FJ_DIRECT_ __attribute__((noplt))
#else
#define FJ_DIRECT_
#endif
/** @endcond */

/** The work of a task. What it returns is the task's status. */
typedef int (*fj_fn)(void *ctx);

/** One task, in the caller's memory, which is usually its stack. It needs no initializing. It must
 * not move from the fork or submission until it is joined, unforked or seen to be done, and
 * may be freed or used again from that moment. */
typedef struct fj_task {
    /** @cond */
    fj_fn fn_;
    void *ctx_;
    uint32_t state_;
    uint32_t fp_control_;
    struct fj_deque *deque_;
    int64_t index_;
    struct fj_work_queue *executor_queue_;
    int64_t executor_bottom_;
    int status_;
    uint32_t error_text_id_;
    const fj_cancel *cancel_;
    /** @endcond */
} fj_task;

/** Queues `fn(ctx)` for any thread of the default pool. It works on any thread, allocates nothing
 * in the usual case, and cannot fail: if the queue cannot grow, it runs the task at once.
 *
 * An external thread counts against the pool's parallelism while it has forks queued, unless it
 * polls with fj_task_done(). A task may return without joining its forks if their memory outlives
 * them. Its worker then takes them last in, first out, unless fj_pool_config::async_mode is set.
 * A fork's status stays in its task, and only a join reports it. */
FJ_API FJ_DIRECT_ void fj_fork(fj_task *task, fj_fn fn, void *ctx);

/** Returns the task's status once it is done. Any thread may join, and in any order.
 *
 * The joiner runs the task itself if no thread has started it, else helps with its descendants,
 * else sleeps while another worker compensates for it. It runs no other work, so a lock may be held
 * across a join. A task's failure does not stop its siblings. */
FJ_API FJ_DIRECT_ int fj_join(fj_task *task);

/** True if the task was dequeued: call its function yourself, and do not join it. False if
 * it has started, and must be joined. */
FJ_API FJ_DIRECT_ bool fj_unfork(fj_task *task);

/** As fj_join(), but gives #FJ_ETIMEDOUT after @p timeout_ms, and the task must then be joined
 * again. It only waits, because running the task could exceed the timeout. */
FJ_API int fj_join_for(fj_task *task, uint64_t timeout_ms);

/** Whether fj_join() would return at once. After a false result, the thread does not count against
 * the parallelism until it next forks or joins, so polling never keeps the task from starting. */
FJ_API bool fj_task_done(const fj_task *task);

/** True if the task had not started. It is then done, with the status #FJ_ECANCELED. */
FJ_API bool fj_task_cancel(fj_task *task);

/** Runs `fn(ctx)` on this thread as part of @p pool, which its forks and nested calls then use. */
FJ_API int fj_invoke(fj_pool *pool, fj_fn fn, void *ctx);

/** A function and its argument, for fj_invoke_all(). */
typedef struct fj_action {
    fj_fn fn;  /**< What to run. */
    void *ctx; /**< Passed to #fn. */
} fj_action;

/** Runs the actions in parallel. The first failure is returned, and stops those that have not
 * started. It takes no flags, and ignores fj_opts::grain. */
FJ_API int fj_invoke_all(const fj_action *actions, size_t count, const fj_opts *opts);

/** Queues `fn(ctx)` for a worker, from any thread. One thread's submissions are taken in order.
 *
 * With a NULL @p task it is never joined, and a failure goes to fj_pool_config::on_error. If the
 * submission itself fails, a non-null @p task is done, with that status. */
FJ_API int fj_submit(fj_pool *pool, fj_task *task, fj_fn fn, void *ctx);

/** As fj_submit(). If @p cancel is set before the task starts, it ends with #FJ_ECANCELED. */
FJ_API int fj_submit_cancelable(fj_pool *pool, fj_task *task, fj_fn fn, void *ctx,
                                const fj_cancel *cancel);

/** Runs `block(ctx)`, which may sleep on a lock, a file or a child process, while another worker
 * compensates for this thread. Returns its status, or #FJ_EREJECTED without running it; see
 * fj_pool_config::saturate. The thread is unpinned meanwhile. Outside a pool it is a plain call. */
FJ_API int fj_managed_block(fj_fn block, void *ctx);

#endif
