/* Trees of tasks that complete by counting, as the JDK's CountedCompleter does. A root's task_
 * holds the tree's cancel token, and is what its waiter sleeps on. */
#include "core/base/stack.h"
#include "core/base/unwind.h"
#include "core/scheduler/completer_internal.h"
#include "core/scheduler/options.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/task_state.h"

/* outcome_ is 0, the first fj_failure, or this, which equals no failure. */
constexpr uint64_t COMPLETED_EARLY = UINT64_MAX;

void fj_completer_init(fj_completer *self, fj_completer *parent, fj_compute_fn compute,
                       fj_completion_fn on_completion)
{
    if (self)
        *self = (fj_completer){.compute_ = compute,
                               .on_completion_ = on_completion,
                               .parent_ = parent,
                               .root_ = parent ? parent->root_ : self,
                               .pending_ = 1};
}

fj_completer *fj_completer_parent(const fj_completer *self)
{
    return self->parent_;
}

fj_completer *fj_completer_root(const fj_completer *self)
{
    return self->root_;
}

size_t fj_completer_pending(const fj_completer *self)
{
    return __atomic_load_n(&self->pending_, __ATOMIC_RELAXED);
}

void fj_completer_add_pending(fj_completer *self, size_t count)
{
    __atomic_fetch_add(&self->pending_, count, __ATOMIC_RELAXED);
}

/* ---- The outcome. Relaxed: results are published by the pending counts. ---- */

static bool try_set_outcome(fj_completer *root, uint64_t outcome)
{
    uint64_t expected = 0;
    return __atomic_compare_exchange_n(&root->outcome_, &expected, outcome, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

static fj_failure get_outcome(const fj_completer *root, int status_if_completed_early)
{
    uint64_t outcome = __atomic_load_n(&root->outcome_, __ATOMIC_RELAXED);
    return outcome == COMPLETED_EARLY ? fj_make_failure(status_if_completed_early, 0) : outcome;
}

static bool is_canceled(const fj_completer *root)
{
    return fj_cancel_requested(root->task_.cancel_) ||
           (root->pool_ && fj_get_run_state(root->pool_) == FJ_RUN_STATE_STOPPED);
}

void fj_tree_fail(fj_completer *root, fj_failure failure)
{
    if (failure)
        try_set_outcome(root, failure);
}

fj_failure fj_tree_get_failure(const fj_completer *root)
{
    fj_failure failure = get_outcome(root, FJ_ECANCELED);
    return !failure && is_canceled(root) ? fj_make_failure(FJ_ECANCELED, 0) : failure;
}

/* Only the first failure's text is saved, so that later ones cannot evict it. */
static fj_failure capture_failure(const fj_completer *root, int status, uint32_t error_count_before)
{
    return FJ_LIKELY(status == FJ_OK) || get_outcome(root, FJ_ECANCELED)
               ? fj_make_failure(status, 0)
               : fj_capture_failure(status, error_count_before);
}

bool fj_completer_stopped(const fj_completer *self)
{
    return fj_tree_get_failure(self->root_) != 0;
}

bool fj_completer_complete_root(fj_completer *self)
{
    return try_set_outcome(self->root_, COMPLETED_EARLY);
}

/* ---- Completion ---- */

/* A submitted root has been in a queue, and an awaited one has not. */
static bool is_awaited(const fj_completer *root)
{
    return !root->task_.deque_;
}

typedef struct hook_call {
    fj_completer *completer;
    int status;
} hook_call;

static int call_completion_hook(void *ctx)
{
    const hook_call *call = ctx;
    return call->completer->on_completion_(call->completer, call->status);
}

/* The hook may free `self`. */
static int run_completion_hook(fj_completer *self, fj_failure outcome)
{
    return self->on_completion_ ? fj_run_guarded(call_completion_hook,
                                                 &(hook_call){self, fj_get_failure_status(outcome)})
                                : FJ_OK;
}

static void complete_root(fj_completer *root)
{
    fj_pool *pool = root->pool_;
    bool has_waiter = is_awaited(root);
    fj_failure result = get_outcome(root, FJ_OK);
    bool was_canceled = fj_get_failure_status(result) == FJ_ECANCELED && is_canceled(root);
    uint32_t error_count = fj_error_count;
    int hook_status = run_completion_hook(root, result);
    if (!result)
        result = fj_capture_failure(hook_status, error_count);
    if (has_waiter)
        fj_task_complete(&root->task_, result);
    else if (result && !was_canceled)
        fj_pool_report_error(pool, result);
}

void fj_tree_arrive(fj_completer *self, fj_failure failure)
{
    fj_completer *root = self->root_;
    for (;;) {
        fj_tree_fail(root, failure);
        fj_annotate_release(&self->pending_);
        fj_race_point();
        /* Each arrival releases its writes to the last one, which acquires them all. */
        if (__atomic_sub_fetch(&self->pending_, 1, __ATOMIC_ACQ_REL) != 0)
            return;
        fj_annotate_acquire(&self->pending_);
        if (self == root)
            break;
        fj_completer *parent = self->parent_;
        uint32_t error_count = fj_error_count;
        int status = run_completion_hook(self, get_outcome(root, FJ_ECANCELED));
        failure = capture_failure(root, status, error_count);
        self = parent;
    }
    complete_root(root);
}

void fj_completer_arrive(fj_completer *self, int status)
{
    fj_tree_arrive(self, capture_failure(self->root_, status, fj_error_count - 1));
    fj_resume_unwinding();
}

/* ---- Running and forking ---- */

static int call_compute(void *ctx)
{
    fj_completer *self = ctx;
    return self->compute_(self);
}

static int run_completer(void *ctx)
{
    fj_completer *self = ctx;
    fj_failure failure = fj_tree_get_failure(self->root_);
    if (!failure && self->compute_) {
        uint32_t error_count = fj_error_count;
        int status = fj_check_stack("fj_completer_fork");
        if (status == FJ_OK)
            status = fj_run_guarded(call_compute, self);
        failure = capture_failure(self->root_, status, error_count);
    }
    fj_tree_arrive(self, failure);
    return FJ_OK;
}

/* A tree that a fork() child inherits may never complete, so its waiter needs to know when the
 * child's own tasks have. The root's index_ has that count, above the fj_fork_generation that it
 * applies to. */
constexpr int64_t ONE_TASK_OF_CHILD = INT64_C(1) << 32;

bool fj_tree_has_tasks_of_child(const fj_completer *root)
{
    /* Pairs with the decrement in run_completer_in_child(). */
    int64_t packed = __atomic_load_n(&root->task_.index_, __ATOMIC_ACQUIRE);
    return (uint32_t)packed == fj_fork_generation && packed >= ONE_TASK_OF_CHILD;
}

static void count_task_of_child(fj_completer *root)
{
    int64_t packed = __atomic_load_n(&root->task_.index_, __ATOMIC_RELAXED), updated;
    do
        updated = ((uint32_t)packed == fj_fork_generation ? packed : fj_fork_generation) +
                  ONE_TASK_OF_CHILD;
    while (!__atomic_compare_exchange_n(&root->task_.index_, &packed, updated, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static int run_completer_in_child(void *ctx)
{
    fj_task *root = &((fj_completer *)ctx)->root_->task_;
    run_completer(ctx);
    __atomic_fetch_sub(&root->index_, ONE_TASK_OF_CHILD, __ATOMIC_RELEASE);
    fj_futex_wake(&root->state_, FJ_ALL_CHANNELS);
    return FJ_OK;
}

void fj_tree_enqueue(fj_completer *child)
{
    fj_completer *root = child->root_;
    fj_pool *pool = root->pool_;
    fj_task *task = &child->task_;
    bool is_inherited = fj_task_is_orphaned_by_fork(&root->task_) && is_awaited(root);
    if (is_inherited)
        count_task_of_child(root);
    fj_task_prepare(task, FJ_TASK_COMPLETER, is_inherited ? run_completer_in_child : run_completer,
                    child);
    const fj_pool_context *context = fj_self.context;
    bool is_inside = context && context->pool_ == pool && context->depth_ != 0;
    if (is_inside ? !fj_task_push(task) : fj_task_submit(pool, task, false) != FJ_OK)
        fj_task_run_unqueued(task, pool);
    fj_resume_unwinding();
}

int fj_completer_fork(fj_completer *child)
{
    if (!child || !child->parent_)
        return fj_fail(FJ_EINVAL, "fj_completer_fork", "child %s", child ? "is a root" : "is NULL");
    if (!child->root_->task_.fn_)
        return fj_fail(FJ_EINVAL, "fj_completer_fork", "the tree of child has not started");
    fj_completer_add_pending(child->parent_, 1);
    fj_tree_enqueue(child);
    return FJ_OK;
}

/* ---- Starting a tree ---- */

static int check_root(const fj_completer *root, const fj_opts *opts, const char *function)
{
    if (!root || root->parent_)
        return fj_fail(FJ_EINVAL, function, "root %s", root ? "has a parent" : "is NULL");
    int status = fj_check_stack(function);
    return status == FJ_OK && opts ? fj_check_options(opts, 0, function) : status;
}

/* A root whose task_ has a function has started, and accepts children. */
static void start_root(fj_completer *root, fj_pool *pool, const fj_opts *opts)
{
    fj_task_prepare(&root->task_, FJ_TASK_COMPLETER, run_completer, root);
    root->task_.cancel_ = opts ? opts->cancel : nullptr;
    root->pool_ = pool;
}

int fj_tree_begin(fj_completer *root, fj_pool_context *storage, const fj_opts *opts,
                  const char *function)
{
    int status = check_root(root, opts, function);
    if (status != FJ_OK)
        return status;
    fj_pool *pool = fj_resolve_pool(opts ? opts->pool : nullptr);
    if ((status = fj_admit_call(storage, pool, function)) != FJ_OK)
        return status;
    start_root(root, pool, opts);
    root->task_.executor_queue_ = fj_acquire_queue();
    root->task_.executor_bottom_ = INT64_MAX;
    return FJ_OK;
}

fj_failure fj_tree_await(fj_completer *root)
{
    return fj_task_await(&root->task_, &(fj_wait_options){.is_root = true});
}

int fj_completer_invoke(fj_completer *root, const fj_opts *opts)
{
    fj_pool_context context;
    int status = fj_tree_begin(root, &context, opts, "fj_completer_invoke");
    if (status != FJ_OK)
        return status;
    fj_task_run(&root->task_);
    fj_failure result = fj_tree_await(root);
    fj_leave_pool();
    fj_resume_unwinding();
    return fj_report_failure(result, "fj_completer_invoke");
}

int fj_completer_submit(fj_completer *root, const fj_opts *opts)
{
    int status = check_root(root, opts, "fj_completer_submit");
    if (status != FJ_OK)
        return status;
    start_root(root, fj_resolve_pool(opts ? opts->pool : nullptr), opts);
    if ((status = fj_task_submit(root->pool_, &root->task_, true)) != FJ_OK)
        root->task_.fn_ = nullptr;
    fj_resume_unwinding();
    return fj_describe_status(status, "fj_completer_submit");
}
