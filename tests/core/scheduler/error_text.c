/* The fj_last_error() text of a nested call's failure reaches the outer caller from any thread. */
#include "entry_points.h"

static const char NESTED_TEXT[] = "fj_invoke: fn is NULL";

static int fail_nested_call(void *)
{
    return fj_invoke(nullptr, nullptr, nullptr);
}

static void expect_nested_text(const char *name, int status)
{
    EXPECT(status == FJ_EINVAL && strcmp(fj_last_error(), NESTED_TEXT) == 0,
           "%s returned %d with '%s'", name, status, fj_last_error());
    ck_assert_int_eq(fj_join(nullptr), FJ_EINVAL);
}

static int fail_on_worker(void *has_failed)
{
    if (is_worker_thread()) {
        *(atomic_bool *)has_failed = true;
        return fail_nested_call(nullptr);
    }
    WAIT_UNTIL(*(atomic_bool *)has_failed);
    return FJ_OK;
}

TEST(error_text_reaches_caller_from_worker)
{
    fj_pool *pool = test_pool(3);
    FOR_EACH_ENTRY_POINT (entry, RETURNS_STATUS | IS_PARALLEL) {
        atomic_bool has_failed = false;
        expect_nested_text(entry->name, entry->call(FJ_OPTS(.pool = pool, .grain = 1),
                                                    &(fj_action){fail_on_worker, &has_failed}));
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static int call_failing_entry_point(void *entry)
{
    return ((const entry_point *)entry)->call(FJ_OPTS(), &(fj_action){fail_nested_call, nullptr});
}

TEST_ROUNDS(error_text_passes_through_each_pair_of_nested_calls, 2)
{
    fj_pool *pool = test_pool(round ? 3 : 1);
    FOR_EACH_ENTRY_POINT (outer, RETURNS_STATUS) {
        FOR_EACH_ENTRY_POINT (inner, RETURNS_STATUS) {
            fj_action hook = {call_failing_entry_point, (void *)inner};
            expect_nested_text(outer->name, outer->call(FJ_OPTS(.pool = pool), &hook));
        }
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static int recover_and_return_7(void *)
{
    return fail_nested_call(nullptr) == FJ_EINVAL ? 7 : FJ_OK;
}

TEST(text_of_earlier_or_handled_failure_is_not_reported)
{
    FOR_EACH_ENTRY_POINT (entry, RETURNS_STATUS) {
        ck_assert_int_eq(fail_nested_call(nullptr), FJ_EINVAL);
        EXPECT_ERROR(entry->call(FJ_OPTS(), &(fj_action){return_status, INT_TO_POINTER(FJ_EINVAL)}),
                     FJ_EINVAL, "invalid argument");
        EXPECT_ERROR(entry->call(FJ_OPTS(), &(fj_action){recover_and_return_7, nullptr}), 7,
                     "a callback returned 7");
    }
}

static int fail_in_completion(fj_completer *, int)
{
    return fj_join(nullptr);
}

static int fail_in_compute(fj_completer *)
{
    return fail_nested_call(nullptr);
}

static fj_completer children[3000];

static int fork_failing_children(fj_completer *root)
{
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        fj_completer_init(&children[i], root, fail_in_compute, fail_in_completion);
        EXPECT_OK(fj_completer_fork(&children[i]));
    }
    return FJ_OK;
}

TEST(later_failures_in_tree_do_not_replace_first_text)
{
    fj_pool *pool = test_pool(1);
    fj_completer root;
    fj_completer_init(&root, nullptr, fork_failing_children, fail_in_completion);
    expect_nested_text("fj_completer_invoke", fj_completer_invoke(&root, FJ_OPTS(.pool = pool)));
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(each_join_restores_text_of_its_own_task)
{
    fj_pool *pool = test_pool(2);
    fj_task invoking, joining;
    EXPECT_OK(fj_submit(pool, &invoking, fail_nested_call, nullptr));
    EXPECT_OK(fj_submit(pool, &joining, join_task, nullptr));
    EXPECT_OK(fj_pool_destroy(pool));
    expect_nested_text("fj_join", fj_join(&invoking));
    EXPECT_ERROR(fj_join(&joining), FJ_EINVAL, "fj_join: task is NULL");
    expect_nested_text("fj_join_for", fj_join_for(&invoking, 0));
}

static void check_reported_text(int status, void *report_count)
{
    expect_nested_text("an unjoined task", status);
    increment_counter(report_count);
}

TEST(on_error_gets_text_of_unjoined_failure)
{
    atomic_uint report_count = 0;
    fj_pool *pool = CREATE_POOL(.on_error = check_reported_text, .ctx = &report_count);
    fj_completer root;
    fj_completer_init(&root, nullptr, fail_in_compute, nullptr);
    EXPECT_OK(fj_completer_submit(&root, FJ_OPTS(.pool = pool)));
    EXPECT_OK(fj_submit(pool, nullptr, fail_nested_call, nullptr));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_uint_eq(report_count, 2);
}
