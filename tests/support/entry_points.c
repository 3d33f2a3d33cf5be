/* A table of the public functions that run callbacks, so that one test covers them all. */
#include "entry_points.h"

enum { INDEX_COUNT = 64, TASK_COUNT = 16 };

static int run_hook(void *ctx)
{
    const fj_action *hook = ctx;
    return hook->fn(hook->ctx);
}

static int run_hook_in_range(size_t, size_t, void *hook)
{
    return run_hook(hook);
}

static void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

/* ---- Loops ---- */

static int call_for_each(const fj_opts *opts, fj_action *hook)
{
    return fj_for_each(0, INDEX_COUNT, run_hook_in_range, hook, opts);
}

static int run_hook_in_rectangle(fj_range, fj_range, void *hook)
{
    return run_hook(hook);
}

static int call_for_each_2d(const fj_opts *opts, fj_action *hook)
{
    fj_axis axis = fj_axis_of(0, 8, 1);
    return fj_for_each_2d(axis, axis, run_hook_in_rectangle, hook, opts);
}

static int run_hook_in_box(fj_range, fj_range, fj_range, void *hook)
{
    return run_hook(hook);
}

static int call_for_each_3d(const fj_opts *opts, fj_action *hook)
{
    fj_axis axis = fj_axis_of(0, 4, 1);
    return fj_for_each_3d(axis, axis, axis, run_hook_in_box, hook, opts);
}

static int call_invoke_all(const fj_opts *opts, fj_action *hook)
{
    fj_action actions[TASK_COUNT];
    for (size_t i = 0; i < TASK_COUNT; i++)
        actions[i] = *hook;
    return fj_invoke_all(actions, TASK_COUNT, opts);
}

static int run_hook_in_progress(double, void *hook)
{
    return run_hook(hook);
}

static int call_with_progress(const fj_opts *opts, fj_action *hook)
{
    fj_opts with_progress = *opts;
    with_progress.progress = run_hook_in_progress;
    with_progress.progress_ctx = hook;
    return call_for_each(&with_progress, &(fj_action){do_nothing, nullptr});
}

/* ---- Algorithms ---- */

static int run_hook_in_fold(void *, size_t, size_t, void *hook)
{
    return run_hook(hook);
}

static int fold_nothing(void *, size_t, size_t, void *)
{
    return FJ_OK;
}

static void run_hook_in_combine(void *, const void *, void *hook)
{
    run_hook(hook);
}

static void combine_nothing(void *, const void *, void *) {}

static const fj_reducer fold_reducer = {
    .size = 1, .fold = run_hook_in_fold, .combine = combine_nothing, .block = 1};
static const fj_reducer combine_reducer = {
    .size = 1, .fold = fold_nothing, .combine = run_hook_in_combine, .block = 1};

static int call_reduce_with_fold(const fj_opts *opts, fj_action *hook)
{
    return fj_reduce_with(0, INDEX_COUNT, &fold_reducer, hook, &(char){}, opts);
}

static int call_reduce_with_combine(const fj_opts *opts, fj_action *hook)
{
    return fj_reduce_with(0, INDEX_COUNT, &combine_reducer, hook, &(char){}, opts);
}

static double run_hook_in_partial_sum(size_t, size_t, void *hook)
{
    return run_hook(hook);
}

static int call_sum_with(const fj_opts *opts, fj_action *hook)
{
    return fj_sum_with(0, INDEX_COUNT, run_hook_in_partial_sum, hook, &(double){}, opts);
}

static int call_scan_with_fold(const fj_opts *opts, fj_action *hook)
{
    return fj_scan_with(0, INDEX_COUNT, &fold_reducer, fold_nothing, hook, &(char){}, opts);
}

static void release_nothing(void *, void *) {}

/* With a release callback, leaves combine in turn. */
static int call_scan_with_combine(const fj_opts *opts, fj_action *hook)
{
    fj_reducer reducer = combine_reducer;
    reducer.release = release_nothing;
    return fj_scan_with(0, INDEX_COUNT, &reducer, fold_nothing, hook, &(char){}, opts);
}

/* Not run_hook_in_fold(), because a callback that another entry point has run has a known cost. */
static int run_hook_in_emit(void *, size_t, size_t, void *hook)
{
    return run_hook(hook);
}

static int call_scan_with_emit(const fj_opts *opts, fj_action *hook)
{
    static const fj_reducer reducer = {
        .size = 1, .fold = fold_nothing, .combine = combine_nothing, .block = 1};
    return fj_scan_with(0, INDEX_COUNT, &reducer, run_hook_in_emit, hook, &(char){}, opts);
}

static int run_hook_in_predicate(size_t begin, size_t end, bool *keep, void *hook)
{
    memset(keep, 1, end - begin);
    return run_hook(hook);
}

static int call_filter_with(const fj_opts *opts, fj_action *hook)
{
    char records[INDEX_COUNT] = {}, output[INDEX_COUNT];
    return fj_filter_with(records, INDEX_COUNT, 1, run_hook_in_predicate, hook, output, &(size_t){},
                          opts);
}

static size_t run_hook_in_search(size_t, size_t end, void *hook)
{
    run_hook(hook);
    return end;
}

static int call_find_first(const fj_opts *opts, fj_action *hook)
{
    return fj_find_first(0, INDEX_COUNT, run_hook_in_search, hook, &(size_t){}, opts);
}

static int run_hook_in_comparison(const void *left, const void *right, void *hook)
{
    int left_key = *(const int *)left, right_key = *(const int *)right;
    if ((left_key + right_key) % 509 == 0)
        run_hook(hook);
    return left_key - right_key;
}

static int call_sort_with(const fj_opts *opts, fj_action *hook)
{
    enum { KEY_COUNT = 4096, ODD_STRIDE = 1237 };
    [[gnu::cleanup(free_pointer)]] int *keys = test_alloc(KEY_COUNT, sizeof *keys);
    for (int i = 0; i < KEY_COUNT; i++)
        keys[i] = i * ODD_STRIDE % KEY_COUNT;
    return fj_sort_with(keys, KEY_COUNT, sizeof *keys, run_hook_in_comparison, hook, opts);
}

/* ---- Tasks ---- */

static int call_invoke(const fj_opts *opts, fj_action *hook)
{
    return fj_invoke(opts->pool, run_hook, hook);
}

static int block_in_hook(void *hook)
{
    return fj_managed_block(run_hook, hook);
}

static int call_managed_block(const fj_opts *opts, fj_action *hook)
{
    return fj_invoke(opts->pool, block_in_hook, hook);
}

typedef struct task_stack {
    fj_task tasks[TASK_COUNT];
    size_t count;
} task_stack;

/* Stops at the first failure, so that fj_last_error() describes it. */
static int join_tasks(task_stack *stack)
{
    int status = FJ_OK;
    while (stack->count != 0 && status == FJ_OK)
        status = fj_join(&stack->tasks[--stack->count]);
    return status;
}

static void discard_tasks(task_stack *stack)
{
    while (stack->count != 0) {
        fj_task *task = &stack->tasks[--stack->count];
        if (!fj_task_cancel(task))
            WAIT_UNTIL(fj_task_done(task));
    }
}

static int fork_and_join(void *hook)
{
    [[gnu::cleanup(discard_tasks)]] task_stack stack = {};
    while (stack.count < TASK_COUNT)
        fj_fork(&stack.tasks[stack.count++], run_hook, hook);
    return join_tasks(&stack);
}

static int call_fork(const fj_opts *opts, fj_action *hook)
{
    return fj_invoke(opts->pool, fork_and_join, hook);
}

static int submit_and_join(void *hook)
{
    [[gnu::cleanup(discard_tasks)]] task_stack stack = {};
    while (stack.count < TASK_COUNT)
        fj_submit(nullptr, &stack.tasks[stack.count++], run_hook, hook);
    return join_tasks(&stack);
}

static int call_submit(const fj_opts *opts, fj_action *hook)
{
    return fj_invoke(opts->pool, submit_and_join, hook);
}

/* ---- Trees ---- */

static int call_scope(const fj_opts *opts, fj_action *hook)
{
    fj_scope scope;
    fj_scope_begin(&scope, opts);
    for (size_t i = 0; i < TASK_COUNT; i++)
        fj_spawn(&scope, run_hook, hook);
    return fj_scope_end(&scope);
}

typedef struct completer_tree {
    fj_completer root, children[TASK_COUNT];
    fj_compute_fn compute;
    fj_completion_fn on_completion;
    fj_action *hook;
} completer_tree;

static int fork_children(fj_completer *root)
{
    completer_tree *tree = (completer_tree *)root;
    for (size_t i = 0; i < TASK_COUNT; i++) {
        fj_completer_init(&tree->children[i], root, tree->compute, tree->on_completion);
        EXPECT_OK(fj_completer_fork(&tree->children[i]));
    }
    return FJ_OK;
}

static int invoke_tree(const fj_opts *opts, completer_tree *tree)
{
    fj_completer_init(&tree->root, nullptr, fork_children, nullptr);
    return fj_completer_invoke(&tree->root, opts);
}

static int run_hook_in_compute(fj_completer *self)
{
    return run_hook(((completer_tree *)fj_completer_root(self))->hook);
}

static int run_hook_in_completion(fj_completer *self, int status)
{
    return status == FJ_OK ? run_hook_in_compute(self) : FJ_OK;
}

static int call_completer_compute(const fj_opts *opts, fj_action *hook)
{
    return invoke_tree(opts, &(completer_tree){.compute = run_hook_in_compute, .hook = hook});
}

static int call_completer_completion(const fj_opts *opts, fj_action *hook)
{
    return invoke_tree(opts,
                       &(completer_tree){.on_completion = run_hook_in_completion, .hook = hook});
}

const entry_point entry_points[] = {
    {"fj_for_each", call_for_each, RETURNS_STATUS | IS_LOOP | IS_PARALLEL},
    {"fj_for_each_2d", call_for_each_2d, RETURNS_STATUS | IS_LOOP | IS_PARALLEL},
    {"fj_for_each_3d", call_for_each_3d, RETURNS_STATUS | IS_LOOP | IS_PARALLEL},
    {"fj_invoke_all", call_invoke_all, RETURNS_STATUS | IS_LOOP | IS_PARALLEL},
    {"fj_opts.progress", call_with_progress, RETURNS_STATUS | IS_LOOP},
    {"fj_reduce_with fold", call_reduce_with_fold, RETURNS_STATUS | IS_LOOP | IS_PARALLEL},
    {"fj_reduce_with combine", call_reduce_with_combine, IS_LOOP},
    {"fj_sum_with", call_sum_with, IS_LOOP},
    {"fj_scan_with fold", call_scan_with_fold, RETURNS_STATUS | IS_LOOP | IS_PARALLEL | IS_ORDERED},
    {"fj_scan_with combine", call_scan_with_combine, IS_LOOP | IS_ORDERED},
    {"fj_scan_with emit", call_scan_with_emit, RETURNS_STATUS | IS_LOOP | IS_PARALLEL},
    {"fj_filter_with", call_filter_with, RETURNS_STATUS | IS_LOOP | IS_PARALLEL | IS_ORDERED},
    {"fj_find_first", call_find_first, IS_LOOP | IS_PARALLEL},
    {"fj_sort_with", call_sort_with, IS_LOOP},
    {"fj_invoke", call_invoke, RETURNS_STATUS},
    {"fj_managed_block", call_managed_block, RETURNS_STATUS},
    {"fj_fork", call_fork, RETURNS_STATUS | IS_PARALLEL},
    {"fj_submit", call_submit, RETURNS_STATUS | IS_PARALLEL},
    {"fj_spawn", call_scope, RETURNS_STATUS | IS_PARALLEL},
    {"fj_completer compute", call_completer_compute, RETURNS_STATUS | IS_PARALLEL},
    {"fj_completer on_completion", call_completer_completion, RETURNS_STATUS | IS_PARALLEL},
};

const size_t entry_point_count = COUNT_OF(entry_points);
