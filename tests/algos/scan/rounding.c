/* The reproducibility, monotonicity and accuracy of floating-point scans. */
#include <fenv.h>
#include <math.h>

#include "algos/common/dispatch.h"
#include "generators.h"

/* Values of many magnitudes, so that any reassociation changes the sum. */
static double generate_addend(void)
{
    return ldexp(test_unit() - 0.4, (int)test_below(40) - 20);
}

TEST_SLOW_ROUNDS(bits_are_equal_across_threads_grains_layouts_and_tiers, 16)
{
    static const unsigned thread_counts[] = {1, 2, 3, 8, 128};
    static const size_t grains[] = {0, 1, 1500, 1000000};
    static const size_t shapes[][2] = {{1, 70001}, {3, 20011}, {37, 1543}, {1100, 21}};
    fj_type type = round & 1 ? FJ_F32 : FJ_F64;
    fj_op op = round & 2 ? FJ_PRODUCT : FJ_SUM;
    size_t rows = shapes[round / 4][0], columns = shapes[round / 4][1];
    test_array values = test_create_array(type, rows, columns, LAYOUT_CONTIGUOUS);
    for (size_t i = 0; i < values.count; i++)
        test_set_value(&values.view, i,
                       op == FJ_SUM ? generate_addend() : 1 + generate_addend() / 1e9);
    test_array expected = test_clone_array(&values);
    fj_tier max_tier = fj_get_max_tier();
    fj_set_tier(FJ_TIER_BASELINE);
    for (size_t row = 0; row < rows; row++)
        EXPECT_OK(fj_scan(fj_view_get_row(values.view, row), op,
                          fj_view_get_row(expected.view, row), FJ_OPTS(.max_workers = 1)));

    for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
        fj_pool *pool = test_pool(thread_counts[i]);
        for (test_layout layout = 0; layout < LAYOUT_COUNT; layout++) {
            test_array in = test_copy_view(&values.view, layout);
            test_array out = test_create_array(type, rows, columns,
                                               test_below(2) ? layout : test_random_layout());
            fj_set_tier((fj_tier)((i + layout) % (max_tier + 1)));
            size_t grain = grains[(i + layout / 3) % COUNT_OF(grains)];
            EXPECT_OK(fj_scan(in.view, op, out.view,
                              FJ_OPTS(.pool = pool, .flags = FJ_PER_ROW, .grain = grain)));
            EXPECT(test_has_same_bits(&out.view, &expected.view),
                   "%u threads, grain %zu, layout %d, %s", thread_counts[i], grain, layout,
                   fj_isa());
            test_free_array(&in);
            test_free_array(&out);
        }
        EXPECT_OK(fj_pool_destroy(pool));
    }
    test_free_array(&values);
    test_free_array(&expected);
}

TEST_TIERS(sums_are_monotonic_and_unchanged_by_zeros_and_skipped_nans)
{
    enum { COUNT = 200000 };
    static double values[COUNT], inclusive[COUNT], exclusive[COUNT + 1];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = test_below(2) ? fabs(generate_addend()) : test_below(2) ? 0 : NAN;
    EXPECT_OK(fj_scan(FJ_ARRAY(values, COUNT), FJ_SUM, FJ_ARRAY(inclusive, COUNT),
                      FJ_OPTS(.flags = FJ_SKIP_NAN)));
    EXPECT_OK(fj_scan(FJ_ARRAY(values, COUNT), FJ_SUM, FJ_ARRAY(exclusive, COUNT + 1),
                      FJ_OPTS(.flags = FJ_SKIP_NAN | FJ_EXCLUSIVE, .grain = 1)));
    for (size_t i = 0; i < COUNT; i++) {
        EXPECT(exclusive[i + 1] == inclusive[i], "the exclusive sum differs at index %zu", i);
        EXPECT(values[i] > 0 ? inclusive[i] >= exclusive[i] : inclusive[i] == exclusive[i],
               "%a follows %a at index %zu", inclusive[i], exclusive[i], i);
    }
}

TEST(sum_error_is_independent_of_length)
{
    enum { COUNT = 3000000 };
    double *sums = test_alloc(COUNT, sizeof *sums);
    EXPECT_OK(
        fj_scan(FJ_STRIDED(&(double){0.1}, COUNT, 0), FJ_SUM, FJ_ARRAY(sums, COUNT), nullptr));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(fabs(sums[i] / (0.1 * (double)(i + 1)) - 1) < 2e-15, "sums[%zu] is %.17g", i,
               sums[i]);
    free(sums);
}

TEST(float_accumulates_in_double)
{
    float values[] = {0x1p24F, 1, 1, 1, 1};
    EXPECT_OK(fj_scan(FJ_ARRAY(values, 5), FJ_SUM, FJ_ARRAY(values, 5), nullptr));
    ck_assert(values[4] == 0x1p24F + 4);
}

TEST(caller_rounding_mode_is_ignored_and_preserved)
{
    double values[] = {1, 0x1p-60};
    fesetround(FE_UPWARD);
    EXPECT_OK(fj_scan(FJ_ARRAY(values, 2), FJ_SUM, FJ_ARRAY(values, 2), nullptr));
    ck_assert(values[1] == 1 && fegetround() == FE_UPWARD);
    fesetround(FE_TONEAREST);
}
