/** @file
 * Trees of tasks that end together: completers, and scopes. The first failure in a tree is its
 * status, and stops the tasks that have not started. Of fj_opts they use `pool` and `cancel`, and
 * they take no flags. */
#ifndef FJ_COMPLETER_H
#define FJ_COMPLETER_H

#include <fj/task.h>

/** A task that completes when its own work and all that is pending on it have, with no thread
 * waiting for that. Make it the first member of a struct that holds its data. */
typedef struct fj_completer fj_completer;

/** A completer's own work. It may fork children, and returns without waiting for them. */
typedef int (*fj_compute_fn)(fj_completer *self);

/** Runs once for each completer, after its children's and before its parent's, on the thread that
 * finished last. @p status is #FJ_OK while the tree has not failed; otherwise some work was
 * skipped, and the hook should only clean up. It may free @p self, except for a root that is being
 * invoked. */
typedef int (*fj_completion_fn)(fj_completer *self, int status);

/** See #fj_completer. */
struct fj_completer {
    /** @cond */
    fj_task task_;
    fj_compute_fn compute_;
    fj_completion_fn on_completion_;
    fj_completer *parent_, *root_;
    fj_pool *pool_;
    size_t pending_;
    uint64_t outcome_;
    /** @endcond */
};

/** Prepares @p self. A NULL @p parent makes it a root. Either function may be NULL. */
FJ_API void fj_completer_init(fj_completer *self, fj_completer *parent, fj_compute_fn compute,
                              fj_completion_fn on_completion);

/** Queues @p child and adds one to its parent's pending count. The parent must be in a tree that
 * has started, and must not have completed. */
FJ_API int fj_completer_fork(fj_completer *child);

/** Runs the tree from @p root, helps with it, and returns its status when it has completed. */
FJ_API int fj_completer_invoke(fj_completer *root, const fj_opts *opts);

/** Starts the tree from @p root, and no thread waits. A failure goes to fj_pool_config::on_error.
 * If this call fails, no function of @p root runs. The pool must outlive the tree. */
FJ_API int fj_completer_submit(fj_completer *root, const fj_opts *opts);

/** Makes @p self wait for @p count more calls of fj_completer_arrive(), such as replies to I/O. */
FJ_API void fj_completer_add_pending(fj_completer *self, size_t count);

/** Subtracts one from the pending count, from any thread. A nonzero @p status fails the tree. At
 * zero, the completion hooks run up the chain. */
FJ_API void fj_completer_arrive(fj_completer *self, int status);

/** What @p self still waits for: its own work, its children, and added counts. */
FJ_API size_t fj_completer_pending(const fj_completer *self);

/** The parent of @p self, or NULL for a root. */
FJ_API fj_completer *fj_completer_parent(const fj_completer *self);

/** The root of the tree that holds @p self. */
FJ_API fj_completer *fj_completer_root(const fj_completer *self);

/** Ends the tree early with #FJ_OK, as when a search has found its result. Work that has not
 * started is skipped, and hooks below the root get #FJ_ECANCELED. True for the one call that ended
 * it. */
FJ_API bool fj_completer_complete_root(fj_completer *self);

/** Whether the tree has failed, been canceled or ended early, for long work to poll. */
FJ_API bool fj_completer_stopped(const fj_completer *self);

/** @cond */
/* One frame of a thread's stack of entered pools. */
struct fj_pool_context {
    fj_pool *pool_;
    struct fj_work_queue *queue_;
    struct fj_pool_context *outer_;
    unsigned depth_, active_depth_;
};
/** @endcond */

/** Any number of tasks whose memory the library manages. It replaces a loop of `pthread_create`
 * followed by a loop of `pthread_join`. */
typedef struct fj_scope {
    /** @cond */
    fj_completer root_;
    struct fj_pool_context context_;
    /** @endcond */
} fj_scope;

/** Opens @p scope. The same thread must call fj_scope_end(), on inner scopes first. That holds
 * after a failure too, which fj_spawn() and fj_scope_end() then repeat, and during unwinding. */
FJ_API int fj_scope_begin(fj_scope *scope, const fj_opts *opts);

/** Queues `fn(ctx)` in @p scope, from any thread and from the scope's own tasks. Once the scope has
 * failed it queues nothing and returns that status. Its own failure fails the scope, so checking
 * fj_scope_end() alone is enough. */
FJ_API int fj_spawn(fj_scope *scope, fj_fn fn, void *ctx);

/** Helps with the tasks of @p scope until all have ended, and returns the first failure. */
FJ_API int fj_scope_end(fj_scope *scope);

#endif
