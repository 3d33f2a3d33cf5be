/* Structured concurrency, like Rayon's scope: a completer tree whose children are on the heap. */
#include <stdlib.h>

#include "core/base/unwind.h"
#include "core/scheduler/completer_internal.h"
#include "core/scheduler/pool_context.h"

typedef struct spawned_task {
    fj_completer completer;
    fj_action action;
} spawned_task;

static int run_spawned_task(fj_completer *self)
{
    const fj_action *action = &((spawned_task *)self)->action;
    return action->fn(action->ctx);
}

static int free_spawned_task(fj_completer *self, int)
{
    free(self);
    return FJ_OK;
}

/* A scope with many pending tasks counts them in a shard for each spawning thread, like oneTBB's
 * reference vertices. A shard holds one count of the root while its own is nonzero. The root is
 * never run, so its task_.ctx_ points to the table. */
typedef struct scope_shard {
    alignas(FJ_CACHE_LINE) fj_completer completer;
} scope_shard;

typedef struct shard_table {
    unsigned count;
    scope_shard shards[];
} shard_table;

static shard_table *create_shard_table(fj_completer *root)
{
    enum { MIN_SHARD_COUNT = 8 };
    unsigned parallelism = root->pool_ ? fj_get_parallelism(root->pool_) : 1;
    unsigned count = MIN_SHARD_COUNT;
    while (count < 2 * parallelism)
        count *= 2;
    if (parallelism == 1 || fj_completer_pending(root) < count)
        return nullptr;
    shard_table *table = aligned_alloc(FJ_CACHE_LINE, sizeof *table + count * sizeof(scope_shard));
    if (!table)
        return nullptr;
    table->count = count;
    for (unsigned index = 0; index < count; index++)
        table->shards[index].completer = (fj_completer){.parent_ = root, .root_ = root};
    void *existing = nullptr;
    /* Pairs with the load in add_pending_task(). */
    if (__atomic_compare_exchange_n(&root->task_.ctx_, &existing, table, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return table;
    free(table);
    return existing;
}

/* Returns the completer that counts the new task. */
static fj_completer *add_pending_task(fj_completer *root)
{
    shard_table *table = __atomic_load_n(&root->task_.ctx_, __ATOMIC_ACQUIRE);
    if (!table)
        table = create_shard_table(root);
    fj_completer *shard = table ? &table->shards[fj_get_shard_index(table->count)].completer : root;
    /* Relaxed: the spawning thread keeps the root from completing meanwhile. */
    if (__atomic_fetch_add(&shard->pending_, 1, __ATOMIC_RELAXED) == 0 && shard != root)
        fj_completer_add_pending(root, 1);
    return shard;
}

int fj_scope_begin(fj_scope *scope, const fj_opts *opts)
{
    if (!scope)
        return fj_fail(FJ_EINVAL, "fj_scope_begin", "scope is NULL");
    fj_completer_init(&scope->root_, nullptr, nullptr, nullptr);
    int status = fj_tree_begin(&scope->root_, &scope->context_, opts, "fj_scope_begin");
    scope->root_.task_.ctx_ = nullptr;
    if (status == FJ_OK)
        fj_deactivate_context();
    else
        fj_tree_fail(&scope->root_, fj_capture_last_error(status));
    return status;
}

int fj_spawn(fj_scope *scope, fj_fn fn, void *ctx)
{
    if (!scope)
        return fj_fail(FJ_EINVAL, "fj_spawn", "scope is NULL");
    fj_completer *root = &scope->root_;
    fj_failure failure = fn ? fj_tree_get_failure(root)
                            : fj_capture_last_error(fj_fail(FJ_EINVAL, "fj_spawn", "fn is NULL"));
    spawned_task *child = failure ? nullptr : malloc(sizeof *child);
    if (!child) {
        if (!failure)
            failure = fj_make_failure(FJ_ENOMEM, 0);
        fj_tree_fail(root, failure);
        return fj_report_failure(failure, "fj_spawn");
    }
    fj_completer_init(&child->completer, add_pending_task(root), run_spawned_task,
                      free_spawned_task);
    child->action = (fj_action){fn, ctx};
    fj_tree_enqueue(&child->completer);
    return FJ_OK;
}

int fj_scope_end(fj_scope *scope)
{
    if (!scope)
        return fj_fail(FJ_EINVAL, "fj_scope_end", "scope is NULL");
    fj_completer *root = &scope->root_;
    bool has_begun = root->task_.fn_;
    if (!has_begun)
        return fj_report_failure(fj_tree_get_failure(root), "fj_scope_end");
    fj_activate_context();
    fj_acquire_queue();
    fj_tree_arrive(root, 0);
    fj_failure result = fj_tree_await(root);
    free(root->task_.ctx_);
    fj_leave_pool();
    fj_resume_unwinding();
    return fj_report_failure(result, "fj_scope_end");
}
