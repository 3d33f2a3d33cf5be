/* The cost estimate, thread count and grain controller, from simulated durations. */
#include "test.h"

#include <math.h>

#include "core/base/clock.h"
#include "core/loop/stealable_range.h"
#include "core/loop/tuner.h"

static fj_estimate simulate_calls(fj_estimate estimate, int call_count, double element_count,
                                  double element_ns)
{
    while (call_count-- > 0)
        estimate =
            fj_update_estimate(estimate, element_count, (uint64_t)(element_count * element_ns));
    return estimate;
}

static bool is_near(double value, double expected)
{
    return value > expected / 1.35 && value < expected * 1.35;
}

TEST(first_call_sets_estimate)
{
    ck_assert(is_near(simulate_calls((fj_estimate){}, 1, 1e9, 0.1).element_ns, 0.1));
    ck_assert(is_near(simulate_calls((fj_estimate){}, 1, 10, 1e9).element_ns, 1e9));
}

TEST(second_slow_call_confirms_outlier)
{
    fj_estimate once = simulate_calls((fj_estimate){.element_ns = 1}, 1, 2000, 1000);
    ck_assert(once.element_ns == 1 && once.was_underestimated);
    fj_estimate expired = simulate_calls(once, 8, 2000, 1);
    ck_assert(expired.element_ns == 1 && !expired.outlier_window && !expired.was_underestimated);
    fj_estimate twice = simulate_calls(simulate_calls(once, 1, 2000, 1), 1, 2000, 1000);
    ck_assert(is_near(twice.element_ns, 1000));
}

TEST(call_above_max_stall_needs_no_confirmation)
{
    ck_assert(is_near(simulate_calls((fj_estimate){.element_ns = 1}, 1, 2, 1e9).element_ns, 1e9));
}

TEST(estimate_decreases_gradually)
{
    fj_estimate expensive = {.element_ns = 1000};
    ck_assert(simulate_calls(expensive, 1, 1e5, 1).element_ns > 10);
    ck_assert(is_near(simulate_calls(expensive, 12, 1e5, 1).element_ns, 1));
}

TEST(noise_and_short_calls_do_not_change_estimate)
{
    fj_estimate known = {.element_ns = 2};
    ck_assert(simulate_calls(known, 100, 1e6, 2.4).element_ns == 2);
    ck_assert(simulate_calls(known, 100, 1e6, 1.7).element_ns == 2);
    fj_estimate after_short_calls = simulate_calls(known, 100, 3, 50);
    ck_assert(after_short_calls.element_ns == 2 && !after_short_calls.outlier_window);
}

static unsigned simulate_thread_count(int call_count, double work_ns, uint64_t gap_ns,
                                      bool has_workers)
{
    fj_call_history history = {};
    unsigned thread_count = 0;
    for (uint64_t now = FJ_SECOND; call_count-- > 0; now += gap_ns) {
        thread_count = fj_choose_thread_count(&history, now, work_ns, has_workers);
        ck_assert_uint_eq(fj_choose_thread_count(&history, now + 100, work_ns, has_workers),
                          thread_count);
        history.last_end_ns = now += (uint64_t)work_ns;
    }
    return thread_count;
}

TEST(short_calls_are_parallel_only_in_bursts)
{
    ck_assert_uint_eq(simulate_thread_count(1, 10000, 0, true), 1);
    ck_assert_uint_eq(simulate_thread_count(100, 10000, 2 * FJ_MS, true), 1);
    ck_assert_uint_eq(simulate_thread_count(100, 10000, 1000, true), 6);
}

TEST(thread_count_amortizes_wakeups)
{
    ck_assert_uint_eq(simulate_thread_count(1, 4 * FJ_PARKED_HELPER_NS, 0, true), 4);
    ck_assert_uint_ge(simulate_thread_count(1, 1e18, 0, true), FJ_MAX_THREADS);
}

TEST(first_thread_starts_once_calls_amortize_it)
{
    ck_assert_uint_eq(simulate_thread_count(1, 200000, FJ_SECOND, false), 1);
    ck_assert_uint_gt(simulate_thread_count(5, 200000, FJ_SECOND, false), 1);
    ck_assert_uint_gt(simulate_thread_count(1, 2 * FJ_MS, 0, false), 1);
}

TEST(caller_bias_follows_helper_latency_within_bounds)
{
    fj_call_history history = {};
    for (int call = 0; call < 10000; call++)
        fj_update_caller_bias(&history, history.caller_bias_ns < 900);
    ck_assert(history.caller_bias_ns >= 750 && history.caller_bias_ns <= 1050);
    for (int call = 0; call < 10000; call++)
        fj_update_caller_bias(&history, true);
    ck_assert_int_le(history.caller_bias_ns, FJ_MIN_LEAF_NS);
    for (int call = 0; call < 10000; call++)
        fj_update_caller_bias(&history, false);
    ck_assert_int_eq(history.caller_bias_ns, 0);
}

TEST(consecutive_loops_of_one_length_get_one_caller_bias)
{
    fj_call_history history = {.caller_bias_ns = 1000};
    for (int iteration = 0; iteration < 100; iteration++) {
        ck_assert_double_eq(fj_choose_caller_bias(&history, 10080, 80000), 0.0125);
        ck_assert_double_eq(fj_choose_caller_bias(&history, 10000, 4000), 0.0125);
    }
    ck_assert_double_eq(fj_choose_caller_bias(&history, 5000, 8000), 0.125);
    /* The longer loop has stopped recurring. */
    for (int call = 0; call < 16; call++)
        fj_choose_caller_bias(&history, 5000, 4000);
    ck_assert_double_eq(fj_choose_caller_bias(&history, 5000, 4000), 0.25);
    ck_assert_double_eq(fj_choose_caller_bias(&history, 100, 1000), 0.5);
}

TEST(sampler_times_every_sixteenth_call_and_after_clock_tick)
{
    fj_sampler sampler = {};
    unsigned timed_count = 0, represented_count = 0;
    for (int call = 0; call < 160; call++) {
        unsigned call_count = fj_sample_call(&sampler, 5, 1000);
        timed_count += call_count != 0;
        represented_count += call_count;
    }
    ck_assert(timed_count == 10 && represented_count == 160);
    ck_assert(!fj_is_same_tick(&sampler, 4 * FJ_MS) && fj_is_same_tick(&sampler, 4 * FJ_MS));
}

TEST(serial_call_becomes_parallel_after_two_slow_leaves_or_one_stall)
{
    unsigned slow_leaf_count = 0;
    ck_assert(!fj_should_parallelize(&slow_leaf_count, 100, FJ_MS, 0.1));
    ck_assert(!fj_should_parallelize(&slow_leaf_count, 100, 100, 0.1));
    ck_assert(!fj_should_parallelize(&slow_leaf_count, 100, FJ_MS, 0.1));
    ck_assert(fj_should_parallelize(&slow_leaf_count, 100, FJ_MS, 0.1));
    ck_assert(fj_should_parallelize(&(unsigned){}, 100, FJ_SECOND, 0.1));
    /* The leaf is slow, but the rest does not amortize a wake-up. */
    ck_assert(!fj_should_parallelize(&(unsigned){1}, 100, 5000, 0.5));
}

/* ---- Whole loops on simulated threads ---- */

enum { EVEN, TRIANGULAR, HEAVY_START, HEAVY_MIDDLE, HEAVY_END, RANDOM, SHAPE_COUNT };
enum { MAX_THREAD_COUNT = 64, INTERVAL_COUNT = 1000 };

static double random_cumulative_cost[INTERVAL_COUNT + 1], leaf_overhead_ns = 80;

/* The fraction of the total cost in the first `fraction` of the indices. */
static double get_cumulative_cost(int shape, double fraction)
{
    if (shape == EVEN || shape == TRIANGULAR)
        return shape == EVEN ? fraction : fraction * fraction;
    if (shape == RANDOM) {
        size_t interval = FJ_MIN_OF((size_t)(fraction * INTERVAL_COUNT), INTERVAL_COUNT - 1);
        const double *bounds = &random_cumulative_cost[interval];
        return (bounds[0] +
                (bounds[1] - bounds[0]) * (fraction * INTERVAL_COUNT - (double)interval)) /
               random_cumulative_cost[INTERVAL_COUNT];
    }
    double start = shape == HEAVY_START ? 0 : shape == HEAVY_END ? 0.99 : 0.37;
    return 0.001 * fraction + 0.999 * fmin(fmax((fraction - start) * 100, 0), 1);
}

/* A discrete-event simulation: the thread with the earliest clock acts next. */
static double simulate_makespan(int shape, uint32_t count, double total_ns, unsigned thread_count,
                                fj_grain_controller start)
{
    fj_stealable_range ranges[MAX_THREAD_COUNT];
    fj_grain_controller controllers[MAX_THREAD_COUNT];
    double clocks[MAX_THREAD_COUNT] = {}, end = 0;
    for (uint64_t thread = 0; thread < thread_count; thread++) {
        fj_store_range(&ranges[thread], (fj_block_range){count * thread / thread_count,
                                                         count * (thread + 1) / thread_count});
        controllers[thread] = start;
    }
    for (unsigned working_count = thread_count; working_count != 0;) {
        unsigned self = 0;
        for (unsigned thread = 1; thread < thread_count; thread++)
            self = clocks[thread] < clocks[self] ? thread : self;
        fj_block_range leaf;
        if (fj_take_leaf(&ranges[self], controllers[self].grain, &leaf)) {
            double duration_ns =
                leaf_overhead_ns +
                total_ns * (get_cumulative_cost(shape, (double)leaf.end / count) -
                            get_cumulative_cost(shape, (double)leaf.begin / count));
            fj_record_leaf(&controllers[self], leaf.end - leaf.begin, (uint64_t)duration_ns);
            end = fmax(end, clocks[self] += duration_ns);
            continue;
        }
        bool has_stolen = false;
        for (unsigned thread = 0, first = test_below(thread_count);
             thread < thread_count && !has_stolen; thread++)
            has_stolen = fj_steal_half(&ranges[(first + thread) % thread_count],
                                       start.grain.min_length, &leaf);
        if (has_stolen)
            fj_store_range(&ranges[self], leaf);
        fj_reset_grain(&controllers[self], &start);
        clocks[self] += has_stolen ? 0 : INFINITY;
        working_count -= !has_stolen;
    }
    return end;
}

TEST_ROUNDS(leaves_keep_load_balanced, SHAPE_COUNT)
{
    static const struct {
        uint32_t count;
        double index_ns;
    } loops[] = {{100000, 100}, {100000, 20000}, {1000000000, 0.1}, {100000, 1e9}};
    for (size_t interval = 0; interval < INTERVAL_COUNT; interval++)
        random_cumulative_cost[interval + 1] =
            random_cumulative_cost[interval] + pow(test_unit(), 8);
    for (size_t i = 0; i < COUNT_OF(loops); i++)
        for (unsigned thread_count = 2; thread_count <= 16; thread_count *= 8) {
            double total_ns = loops[i].count * loops[i].index_ns;
            fj_grain_controller controller =
                fj_make_grain_controller(loops[i].index_ns, loops[i].count);
            fj_allow_for_uneven_cost(&controller, loops[i].count, thread_count);
            double duration_ns =
                simulate_makespan(round, loops[i].count, total_ns, thread_count, controller);
            /* A leaf may cost 100 times FJ_TARGET_LEAF_NS before its duration is known. */
            EXPECT(duration_ns < 1.1 * total_ns / thread_count + 25.0 * FJ_TARGET_LEAF_NS,
                   "loop %zu on %u threads took %g ns, ideally %g", i, thread_count, duration_ns,
                   total_ns / thread_count);
        }
}

TEST(first_call_converges_on_leaf_length)
{
    const uint32_t count = 100000000;
    for (int shape = EVEN; shape <= HEAVY_START; shape++)
        ck_assert_double_lt(
            simulate_makespan(shape, count, 1e8, 8, fj_make_grain_controller(0, count)),
            1.05e8 / 8);
    ck_assert_double_lt(simulate_makespan(EVEN, 10, 1e10, 2, fj_make_grain_controller(0, 10)),
                        5.01e9);
}

TEST(fixed_cost_per_leaf_does_not_shrink_leaves)
{
    const uint32_t count = 100000000;
    const double overheads[] = {3e3, 3e4, 1e5, 1e7}, default_overhead_ns = leaf_overhead_ns;
    for (size_t i = 0; i < COUNT_OF(overheads); i++) {
        leaf_overhead_ns = overheads[i];
        fj_grain_controller known = fj_make_grain_controller(1, count);
        fj_allow_for_uneven_cost(&known, count, 2);
        double max_ns = 1.1 * 5e7 + 30 * overheads[i];
        ck_assert_double_lt(
            simulate_makespan(EVEN, count, 1e8, 2, fj_make_grain_controller(0, count)), max_ns);
        ck_assert_double_lt(simulate_makespan(EVEN, count, 1e8, 2, known), max_ns);
    }
    leaf_overhead_ns = default_overhead_ns;
}

TEST(stale_high_estimate_has_bounded_overhead)
{
    const uint32_t count = 100000000;
    ck_assert_double_lt(
        simulate_makespan(EVEN, count, 1e7, 2, fj_make_grain_controller(1e9, count)), 1.1e7 / 2);
}

TEST(leaf_is_near_target_and_at_most_quarter_of_range)
{
    fj_grain_controller controller = fj_make_grain_controller(10, 1000000);
    ck_assert_uint_eq(fj_get_leaf_length(controller.grain, 1000000), FJ_TARGET_LEAF_NS / 10);
    ck_assert_uint_eq(fj_get_leaf_length(controller.grain, 4000), 1000);
    fj_record_leaf(&controller, 1000, FJ_SECOND);
    ck_assert_uint_eq(fj_get_leaf_length(controller.grain, 4000), 1);
}
