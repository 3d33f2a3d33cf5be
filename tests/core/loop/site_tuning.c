/* The tuner's decisions for real loops. Their bodies take virtual time, so load changes nothing. */
#include "core/loop/site_table.h"
#include "mock_kernel.h"

typedef struct cost_model {
    uint64_t leaf_ns, index_ns;
    atomic_size_t index_count, leaf_count;
} cost_model;

static int simulate_cost(size_t begin, size_t end, void *ctx)
{
    cost_model *model = ctx;
    advance_clock(model->leaf_ns + (end - begin) * model->index_ns);
    model->index_count += end - begin;
    model->leaf_count++;
    return FJ_OK;
}

static fj_site_stats get_site_stats(fj_range_fn body)
{
    static fj_site_stats sites[FJ_SITE_COUNT];
    for (size_t i = fj_tuner_sites(sites, FJ_SITE_COUNT); i-- != 0;)
        if (sites[i].address == (uintptr_t)body)
            return sites[i];
    ck_abort_msg("the tuner has no site for the body");
}

static uint64_t count_parallel_calls(void)
{
    fj_site_stats site = get_site_stats(simulate_cost);
    return site.calls - site.inline_calls;
}

static void run_calls(fj_pool *pool, int call_count, size_t length, cost_model *model)
{
    for (int call = 0; call < call_count; call++)
        EXPECT_OK(fj_for_each(0, length, simulate_cost, model, FJ_OPTS(.pool = pool)));
}

enum { CLOCK_READ_NS = 25 };

TEST(cheap_repeated_loop_runs_serially)
{
    enum { CALL_COUNT = 20000, LENGTH = 500 };
    mock_clocks(CLOCK_READ_NS, CLOCK_READ_NS);
    fj_pool *pool = test_pool(8);
    cost_model model = {.index_ns = 1};
    /* The first call is parallel, because its cost is unknown. */
    run_calls(pool, 20, LENGTH, &model);
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    uint64_t wakeup_count = get_stats(pool).wakeups, parallel_count = count_parallel_calls();
    run_calls(pool, CALL_COUNT - 20, LENGTH, &model);
    ck_assert_uint_eq(model.index_count, LENGTH * CALL_COUNT);
    ck_assert_uint_eq(count_parallel_calls(), parallel_count);
    ck_assert_uint_eq(get_stats(pool).wakeups, wakeup_count);

    fj_site_stats site = get_site_stats(simulate_cost);
    ck_assert_str_eq(site.name, "fj_for_each");
    ck_assert(site.calls > CALL_COUNT - 64 && site.calls <= CALL_COUNT);
    char text[200];
    ck_assert_int_eq(fj_tuner_format(text, sizeof text), fj_tuner_format(nullptr, 0));
    ck_assert(strstr(text, "fj_for_each at 0x") && strstr(text, " inline\n"));
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(loop_that_becomes_expensive_is_parallel_within_two_calls)
{
    mock_clocks(CLOCK_READ_NS, CLOCK_READ_NS);
    fj_pool *pool = test_pool(4);
    run_calls(pool, 1000, 1000, &(cost_model){.index_ns = 1});
    uint64_t parallel_count = count_parallel_calls();
    run_calls(pool, 2, 1000, &(cost_model){.index_ns = 500 * FJ_US});
    ck_assert_uint_gt(count_parallel_calls(), parallel_count);
    ck_assert_uint_gt(get_site_stats(simulate_cost).leaf_length, 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(body_with_fixed_cost_gets_long_leaves)
{
    mock_clocks(CLOCK_READ_NS, CLOCK_READ_NS);
    fj_pool *pool = test_pool(2);
    cost_model model = {.leaf_ns = 200 * FJ_US};
    run_calls(pool, 3, 1000000000, &model);
    ck_assert_uint_lt(model.leaf_count, 1000);
    ck_assert_double_lt(get_site_stats(simulate_cost).index_ns, 1000);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(small_first_calls_do_not_create_common_pool)
{
    mock_clocks(CLOCK_READ_NS, CLOCK_READ_NS);
    double values[1000] = {3}, sum;
    EXPECT_OK(fj_reduce(FJ_ARRAY(values, 1000), FJ_SUM, FJ_SCALAR(&sum), nullptr));
    EXPECT_OK(fj_sort(FJ_ARRAY(values, 1000), nullptr));
    ck_assert(sum == 3 && values[999] == 3);
    /* This fails if the pool exists. */
    EXPECT_OK(fj_common_pool_configure(nullptr));
}

static int return_stored_status(size_t, size_t, void *status)
{
    return *(int *)status;
}

TEST(untimed_call_returns_failure)
{
    mock_clocks(CLOCK_READ_NS, CLOCK_READ_NS);
    for (int call = 0; call < 1000; call++) {
        int status = call < 500 ? FJ_OK : call;
        EXPECT(fj_for_each(0, 1, return_stored_status, &status, nullptr) == status,
               "call %d lost its status", call);
    }
}

TEST(site_table_keeps_1000_estimates_and_evicts_when_full)
{
    for (uintptr_t key = 1; key <= 1000; key++)
        fj_update_site(fj_find_site(key * 48, 0),
                       &(fj_site_report){.name = "site",
                                         .element_count = 1e6,
                                         .duration_ns = key * 1000000 + CLOCK_READ_NS});
    for (uintptr_t key = 1; key <= 1000; key++)
        EXPECT(fj_load_estimate(fj_find_site(key * 48, 0)).element_ns == (float)key,
               "site %zu lost its estimate", (size_t)key);
    cost_model model = {};
    fj_opts opts = {.max_workers = 1};
    FJ_SCOPED_CALL call;
    EXPECT_OK(fj_call_begin(&call, "site", &opts, 0));
    for (uintptr_t key = 1; key <= 20000; key++)
        EXPECT_OK(
            fj_run(&call, &(fj_job){.end = 3, .leaf = simulate_cost, .ctx = &model, .site = key}));
    ck_assert_uint_eq(model.index_count, 60000);
    ck_assert_uint_gt(fj_tuner_sites(nullptr, 0), FJ_SITE_COUNT * 9 / 10);
    ck_assert_uint_le(fj_tuner_sites(nullptr, 0), FJ_SITE_COUNT);
}
