/* Completers and scopes. */
#include "pool_fixture.h"

enum { NODE_COUNT = 1023, NO_NODE = NODE_COUNT };

/* An implicit binary tree, in which each node's completion hook sums its children's sizes. */
typedef struct node {
    fj_completer completer;
    unsigned subtree_size;
    int status;
} node;

static node nodes[NODE_COUNT];
static size_t failing_node = NO_NODE, failing_hook_node = NO_NODE, completing_node = NO_NODE;
static atomic_uint computed_count, forked_count, completed_count;

static int sum_children(fj_completer *self, int status)
{
    size_t index = (size_t)((node *)self - nodes);
    nodes[index].status = status;
    nodes[index].subtree_size = 1;
    if (2 * index + 1 < NODE_COUNT)
        nodes[index].subtree_size +=
            nodes[2 * index + 1].subtree_size + nodes[2 * index + 2].subtree_size;
    completed_count++;
    return index == failing_hook_node ? 8 : FJ_OK;
}

static int fork_children(fj_completer *self)
{
    size_t index = (size_t)((node *)self - nodes);
    computed_count++;
    EXPECT(fj_completer_root(self) == &nodes[0].completer, "wrong root");
    EXPECT(fj_completer_parent(self) == (index ? &nodes[(index - 1) / 2].completer : nullptr),
           "wrong parent");
    if (index == completing_node)
        ck_assert(fj_completer_complete_root(self) && !fj_completer_complete_root(self) &&
                  fj_completer_stopped(self));
    for (size_t child = 2 * index + 1; child <= 2 * index + 2 && child < NODE_COUNT; child++) {
        fj_completer_init(&nodes[child].completer, self, fork_children, sum_children);
        forked_count++;
        EXPECT_OK(fj_completer_fork(&nodes[child].completer));
    }
    return index == failing_node ? 7 : FJ_OK;
}

static fj_completer *initialize_root(void)
{
    fj_completer_init(&nodes[0].completer, nullptr, fork_children, sum_children);
    return &nodes[0].completer;
}

static int invoke_tree(unsigned parallelism, bool async_mode)
{
    fj_pool *pool = CREATE_POOL(.parallelism = parallelism, .async_mode = async_mode);
    int status = fj_completer_invoke(initialize_root(), FJ_OPTS(.pool = pool));
    ck_assert_uint_eq(completed_count, forked_count + 1);
    EXPECT_OK(fj_pool_destroy(pool));
    return status;
}

TEST_ROUNDS(completion_hooks_run_once_and_children_first, 4)
{
    EXPECT_OK(invoke_tree(round / 2 ? 8 : 1, round % 2));
    ck_assert_uint_eq(nodes[0].subtree_size, NODE_COUNT);
    ck_assert_uint_eq(computed_count, NODE_COUNT);
}

TEST(first_failure_stops_tree_and_every_hook_still_runs)
{
    failing_node = 2;
    failing_hook_node = 1;
    ck_assert_int_eq(invoke_tree(1, false), 7);
    ck_assert_uint_eq(computed_count, 2);
    ck_assert(nodes[0].status == 7 && nodes[1].status == 7);
}

TEST_ROUNDS(completion_hook_can_fail_its_tree, 2)
{
    failing_hook_node = round ? 500 : 0;
    ck_assert_int_eq(invoke_tree(4, false), 8);
}

TEST(completing_root_early_returns_ok)
{
    completing_node = 2;
    EXPECT_OK(invoke_tree(1, false));
    ck_assert_uint_eq(computed_count, 2);
    ck_assert(nodes[0].status == FJ_OK && nodes[1].status == FJ_ECANCELED);
}

TEST_ROUNDS(submitted_tree_reports_failure_but_not_cancellation, 3)
{
    atomic_int status_sum = 0;
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .on_error = add_status, .ctx = &status_sum);
    fj_cancel token = {};
    latch release = {};
    failing_node = round == 1 ? 100 : NO_NODE;
    block_workers(pool, &release, 2);
    EXPECT_OK(fj_completer_submit(initialize_root(), FJ_OPTS(.pool = pool, .cancel = &token)));
    if (round == 2)
        fj_cancel_request(&token);
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_int_eq(nodes[0].status, ((int[]){FJ_OK, 7, FJ_ECANCELED})[round]);
    ck_assert_int_eq(status_sum, round == 1 ? 7 : 0);
    ck_assert_uint_eq(completed_count, forked_count + 1);
}

static int free_completer(fj_completer *self, int status)
{
    completed_count += status == FJ_OK;
    free(self);
    return FJ_OK;
}

TEST(external_arrivals_complete_root_that_frees_itself)
{
    fj_pool *pool = test_pool(2);
    fj_completer *root = test_alloc(1, sizeof *root), *child = test_alloc(1, sizeof *child);
    fj_completer_init(root, nullptr, nullptr, free_completer);
    fj_completer_add_pending(root, 2);
    ck_assert_uint_eq(fj_completer_pending(root), 3);
    EXPECT_OK(fj_completer_submit(root, FJ_OPTS(.pool = pool)));
    fj_completer_init(child, root, nullptr, free_completer);
    EXPECT_OK(fj_completer_fork(child));
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    ck_assert_uint_eq(fj_completer_pending(root), 2);
    fj_completer_arrive(root, FJ_OK);
    ck_assert_uint_eq(completed_count, 1);
    fj_completer_arrive(root, FJ_OK);
    ck_assert_uint_eq(completed_count, 2);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(invalid_tree_arguments_are_rejected)
{
    fj_completer *root = initialize_root(), child;
    fj_completer_init(&child, root, nullptr, nullptr);
    EXPECT_ERROR(fj_completer_fork(nullptr), FJ_EINVAL, "child is NULL");
    EXPECT_ERROR(fj_completer_fork(root), FJ_EINVAL, "child is a root");
    EXPECT_ERROR(fj_completer_fork(&child), FJ_EINVAL, "has not started");
    EXPECT_ERROR(fj_completer_invoke(nullptr, nullptr), FJ_EINVAL, "root is NULL");
    EXPECT_ERROR(fj_completer_submit(&child, nullptr), FJ_EINVAL, "root has a parent");
    EXPECT_ERROR(fj_completer_invoke(root, FJ_OPTS(.flags = FJ_WRAP)), FJ_EINVAL, "FJ_WRAP");
    EXPECT_ERROR(fj_completer_fork(&child), FJ_EINVAL, "has not started");
    ck_assert(computed_count == 0 && completed_count == 0);

    fj_scope scope;
    EXPECT_ERROR(fj_scope_begin(nullptr, nullptr), FJ_EINVAL, "scope is NULL");
    EXPECT_ERROR(fj_spawn(nullptr, do_nothing, nullptr), FJ_EINVAL, "scope is NULL");
    EXPECT_ERROR(fj_scope_end(nullptr), FJ_EINVAL, "scope is NULL");
    EXPECT_OK(fj_scope_begin(&scope, nullptr));
    EXPECT_ERROR(fj_spawn(&scope, nullptr, nullptr), FJ_EINVAL, "fn is NULL");
    ck_assert_int_eq(fj_scope_end(&scope), FJ_EINVAL);
    EXPECT_ERROR(fj_scope_begin(&scope, FJ_OPTS(.flags = FJ_WRAP)), FJ_EINVAL, "FJ_WRAP");
    ck_assert_int_eq(fj_spawn(&scope, do_nothing, nullptr), FJ_EINVAL);
    ck_assert_int_eq(fj_scope_end(&scope), FJ_EINVAL);
}

static int spawn_ten_tasks(void *scope)
{
    for (int i = 0; i < 10; i++)
        EXPECT_OK(fj_spawn(scope, increment_counter, &computed_count));
    return FJ_OK;
}

static void *spawn_from_external_thread(void *scope)
{
    EXPECT_OK(fj_spawn(scope, spawn_ten_tasks, scope));
    return nullptr;
}

static int run_inner_scope(void *)
{
    fj_scope scope;
    fj_scope_begin(&scope, nullptr);
    spawn_ten_tasks(&scope);
    return fj_scope_end(&scope);
}

TEST_ROUNDS(scope_waits_for_tasks_spawned_by_any_thread, 2)
{
    fj_pool *pool = test_pool(round ? 8 : 1);
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, FJ_OPTS(.pool = pool)));
    for (int i = 0; i < 1000; i++)
        EXPECT_OK(fj_spawn(&scope, i % 2 ? spawn_ten_tasks : run_inner_scope, &scope));
    join_thread(start_thread(spawn_from_external_thread, &scope));
    EXPECT_OK(fj_scope_end(&scope));
    ck_assert_uint_eq(computed_count, 10010);
    ck_assert_ptr_eq(fj_current_pool(), fj_common_pool());
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST_ROUNDS(failure_or_cancellation_skips_unstarted_spawns, 2)
{
    fj_pool *pool = test_pool(1);
    fj_cancel token = {};
    latch release = {};
    block_workers(pool, &release, 1);
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, FJ_OPTS(.pool = pool, .cancel = &token)));
    spawn_ten_tasks(&scope);
    EXPECT_OK(fj_spawn(&scope, return_status, INT_TO_POINTER(2)));
    EXPECT_OK(fj_spawn(&scope, return_status, INT_TO_POINTER(1)));
    if (round) {
        fj_cancel_request(&token);
        ck_assert_int_eq(fj_spawn(&scope, increment_counter, &computed_count), FJ_ECANCELED);
    }
    ck_assert_int_eq(fj_scope_end(&scope), round ? FJ_ECANCELED : 1);
    ck_assert_uint_eq(computed_count, 0);
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}
