/* Stress scenarios for loops with stalled helpers or uneven costs, and for array calls. */
#include "algos/common/dispatch.h"
#include "stress.h"

static void stall_at_start(unsigned, void *release)
{
    wait_on_latch(release);
}

typedef struct stalled_loop {
    size_t length;
    atomic_size_t done_count;
    atomic_bool has_stalled;
} stalled_loop;

/* The first helper to enter stays in its leaf until every other index is done. */
static int stall_one_helper(size_t begin, size_t end, void *ctx)
{
    stalled_loop *loop = ctx;
    if (fj_slot() == 0)
        WAIT_UNTIL(loop->has_stalled);
    else if (!atomic_exchange(&loop->has_stalled, true))
        WAIT_UNTIL(loop->done_count == loop->length - (end - begin));
    loop->done_count += end - begin;
    return FJ_OK;
}

SCENARIO(loop_finishes_while_helper_is_stalled)
{
    latch start = {};
    fj_pool_config config = get_random_config();
    config.on_start = stall_at_start;
    config.ctx = &start;
    fj_pool *pool = create_monitored_pool(config);
    for (int call = 0; call < 10; call++)
        EXPECT(sum_integers(1000, FJ_OPTS(.pool = pool, .grain = 7)) == 500500, "wrong sum");
    start.is_open = true;
    for (int call = 0; call < 10; call++) {
        stalled_loop loop = {.length = 20 + test_below(500)};
        EXPECT_OK(fj_for_each(0, loop.length, stall_one_helper, &loop,
                              FJ_OPTS(.pool = pool, .grain = 1 + test_below(3))));
        EXPECT(loop.done_count == loop.length, "wrong index count");
    }
    destroy_monitored_pool(pool);
}

enum { INDEX_COUNT = 2000 };

typedef struct uneven_loop {
    size_t first_expensive_index;
    uint64_t cost_ns;
    unsigned char visit_counts[INDEX_COUNT];
} uneven_loop;

static int visit_indices(size_t begin, size_t end, void *ctx)
{
    uneven_loop *loop = ctx;
    for (size_t i = begin; i < end; i++) {
        if (i >= loop->first_expensive_index)
            spin_for(loop->cost_ns);
        loop->visit_counts[i]++;
    }
    return FJ_OK;
}

/* Models an arbitrarily expensive index: it returns only after the other has started. */
static int wait_for_other_index(size_t begin, size_t end, void *ctx)
{
    atomic_uint *started_count = ctx;
    EXPECT(end - begin == 1, "two expensive indices share a leaf");
    ++*started_count;
    WAIT_UNTIL(*started_count == 2);
    fj_sleep_ns(2 * FJ_MS);
    return FJ_OK;
}

SCENARIO(cost_changes_between_calls_and_indices)
{
    static const uneven_loop shapes[] = {{INDEX_COUNT, 0, {}},
                                         {0, 2 * FJ_US, {}},
                                         {INDEX_COUNT - INDEX_COUNT / 100, 200 * FJ_US, {}}};
    fj_pool *pool = create_monitored_pool(get_random_config());
    for (int call = 0; call < 40; call++) {
        uneven_loop loop = shapes[test_below(8) ? 0 : 1 + test_below(2)];
        EXPECT_OK(fj_for_each(0, INDEX_COUNT, visit_indices, &loop, FJ_OPTS(.pool = pool)));
        for (size_t i = 0; i < INDEX_COUNT; i++)
            EXPECT(loop.visit_counts[i] == 1, "index %zu ran %u times", i, loop.visit_counts[i]);
    }
    atomic_uint started_count = 0;
    EXPECT_OK(fj_for_each(0, 2, wait_for_other_index, &started_count, FJ_OPTS(.pool = pool)));
    destroy_monitored_pool(pool);
}

enum { VALUE_COUNT = 150000, BIN_COUNT = 32 };

typedef struct results {
    double sum, variance, bins[BIN_COUNT], prefix_sums[VALUE_COUNT];
} results;

static void compute_results(double *values, results *out, const fj_opts *opts)
{
    fj_array in = FJ_ARRAY(values, VALUE_COUNT);
    EXPECT_OK(fj_reduce(in, FJ_SUM, FJ_SCALAR(&out->sum), opts));
    EXPECT_OK(fj_reduce(in, FJ_VAR_POP, FJ_SCALAR(&out->variance), opts));
    EXPECT_OK(fj_scan(in, FJ_SUM, FJ_ARRAY(out->prefix_sums, VALUE_COUNT), opts));
    EXPECT_OK(
        fj_histogram_weighted(in, in, fj_bins_uniform(BIN_COUNT, -1, 1), out->bins, nullptr, opts));
}

SCENARIO(results_are_identical_for_any_parallelism_and_tier)
{
    static double values[VALUE_COUNT];
    static results expected, actual;
    static unsigned tier_count;
    if (tier_count == 0)
        tier_count = fj_get_max_tier() + 1;
    for (size_t i = 0; i < VALUE_COUNT; i++)
        values[i] = (test_unit() - 0.5) * test_unit();
    fj_set_tier(0);
    compute_results(values, &expected, FJ_OPTS(.max_workers = 1));
    fj_pool_config config = get_random_config();
    config.parallelism = 1 + (unsigned)test_below(128);
    fj_pool *pool = create_monitored_pool(config);
    for (unsigned tier = 0; tier < tier_count; tier++) {
        fj_set_tier((fj_tier)tier);
        compute_results(values, &actual, FJ_OPTS(.pool = pool, .grain = test_below(2)));
        EXPECT(memcmp((void *)&expected, (void *)&actual, sizeof expected) == 0,
               "results differ at parallelism %u in tier %u", config.parallelism, tier);
    }
    destroy_monitored_pool(pool);
}

typedef struct cancel_trigger {
    fj_cancel token;
    atomic_long countdown; /* in comparisons or nanoseconds */
} cancel_trigger;

static int compare_until_canceled(const void *a, const void *b, void *ctx)
{
    cancel_trigger *trigger = ctx;
    if (atomic_fetch_sub_explicit(&trigger->countdown, 1, memory_order_relaxed) == 0)
        fj_cancel_request(&trigger->token);
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void *cancel_after_delay(void *ctx)
{
    cancel_trigger *trigger = ctx;
    fj_sleep_ns((uint64_t)trigger->countdown);
    fj_cancel_request(&trigger->token);
    return nullptr;
}

/* The sort suite cancels at each checkpoint. Here the cancellation races with the threads. */
SCENARIO(canceled_sort_leaves_permutation)
{
    enum { KEY_COUNT = 1 << 18 };
    static uint32_t keys[KEY_COUNT];
    static bool is_seen[KEY_COUNT];
    uint32_t odd_stride = (uint32_t)test_random() | 1;
    for (uint32_t i = 0; i < KEY_COUNT; i++)
        keys[i] = i * odd_stride % KEY_COUNT;
    fj_pool *pool = create_monitored_pool(get_random_config());
    cancel_trigger trigger = {.countdown = (long)test_below((size_t)1 << (16 + test_below(7)))};
    const fj_opts *opts = FJ_OPTS(.pool = pool, .cancel = &trigger.token);
    int status;
    if (test_below(4) == 0) {
        status =
            fj_sort_with(keys, KEY_COUNT, sizeof *keys, compare_until_canceled, &trigger, opts);
    } else {
        pthread_t canceler = start_thread(cancel_after_delay, &trigger);
        status = fj_sort(FJ_ARRAY(keys, KEY_COUNT), opts);
        join_thread(canceler);
    }
    destroy_monitored_pool(pool);
    memset(is_seen, 0, sizeof is_seen);
    for (uint32_t i = 0; i < KEY_COUNT; i++) {
        EXPECT(keys[i] < KEY_COUNT && !is_seen[keys[i]], "key %u is out of range or duplicated",
               keys[i]);
        EXPECT(status == FJ_ECANCELED || keys[i] == i, "status %d, but not sorted", status);
        is_seen[keys[i]] = true;
    }
}
