/* Invalid arguments return FJ_EINVAL, name their cause and leave the outputs unchanged. */
#include <float.h>
#include <math.h>

#include "oracle.h"

static const double floats[] = {0.5, 1.5, 2.5, NAN};
static const int integers[] = {0, 1, 2, 3};
static uint64_t counts[4] = {9, 9, 9, 9};
static double sums[4] = {9, 9, 9, 9};

#define FLOATS FJ_ARRAY(floats, 4)
#define INTEGERS FJ_ARRAY(integers, 4)
#define FOUR_BINS fj_bins_uniform(4, 0, 4)

static void expect_rejection(int status, const char *message)
{
    EXPECT_ERROR(status, FJ_EINVAL, message);
    for (size_t i = 0; i < 4; i++)
        ck_assert(counts[i] == 9 && sums[i] == 9);
}

TEST(every_call_rejects_invalid_bins)
{
    const struct {
        fj_bins bins;
        const char *message;
    } cases[] = {
        {fj_bins_uniform(0, 0, 1), "bin count (0) must be in [1, 2000000000]"},
        {fj_bins_uniform(SIZE_MAX, 0, 1), "bin count (18446744073709551615)"},
        {fj_bins_uniform(4, 1, 0), "[1, 0] must have low < high"},
        {fj_bins_uniform(4, 1, 1), "[1, 1] must have low < high"},
        {fj_bins_uniform(4, NAN, 1), "must be finite"},
        {fj_bins_uniform(4, 0, INFINITY), "[0, inf] must be finite"},
        {fj_bins_uniform(4, 1, 1 + DBL_EPSILON), "strictly ascending"},
        {fj_bins_uniform(4, 0, DBL_TRUE_MIN), "strictly ascending"},
        {fj_bins_log(4, 0, 1), "must have low > 0"},
        {fj_bins_log(4, -2, -1), "must have low > 0"},
        {fj_bins_log(4, 1e300, nextafter(1e300, INFINITY)), "strictly ascending"},
        {fj_bins_edges(4, nullptr), "edges is NULL"},
        {fj_bins_edges(2, (double[]){1, 1, 0}), "edge 1 is 1 and edge 2 is 0"},
        {fj_bins_edges(2, (double[]){0, NAN, 1}), "must be non-decreasing"},
        {fj_bins_index(4), "index bins require integer values, not f64"},
        {fj_bins_modulo(4), "modulo bins require integer values"},
        {{.count = 4}, "kind (0) must be in [1, 5]"},
    };
    fj_bins one_bin = fj_bins_index(1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fj_bins bins = cases[i].bins;
        const char *message = cases[i].message;
        expect_rejection(fj_histogram(FLOATS, bins, counts, nullptr, nullptr), message);
        expect_rejection(fj_histogram_weighted(FLOATS, FLOATS, bins, sums, nullptr, nullptr),
                         message);
        expect_rejection(fj_histogram_2d(INTEGERS, FLOATS, one_bin, bins, counts, nullptr, nullptr),
                         message);
        ck_assert(strstr(fj_last_error(), "fj_histogram_2d: y_bins"));
        expect_rejection(fj_histogram_2d_weighted(FLOATS, INTEGERS, FLOATS, bins, one_bin, sums,
                                                  nullptr, nullptr),
                         message);
    }
}

TEST(invalid_views_and_flags_are_rejected)
{
    fj_array three_values = FJ_ARRAY(floats, 3), null_view = FJ_ARRAY((double *)nullptr, 4);
    fj_bins many_bins = fj_bins_index(1 << 20);
    expect_rejection(fj_histogram(null_view, FOUR_BINS, counts, nullptr, nullptr),
                     "values is NULL");
    expect_rejection(fj_histogram(FLOATS, FOUR_BINS, nullptr, nullptr, nullptr), "counts is NULL");
    expect_rejection(fj_histogram_weighted(FLOATS, null_view, FOUR_BINS, sums, nullptr, nullptr),
                     "weights is NULL");
    expect_rejection(fj_histogram_weighted(FLOATS, three_values, FOUR_BINS, sums, nullptr, nullptr),
                     "lengths differ");
    expect_rejection(
        fj_histogram_2d(FLOATS, three_values, FOUR_BINS, FOUR_BINS, counts, nullptr, nullptr),
        "x has 4 elements and y has 3");
    expect_rejection(
        fj_histogram_2d(INTEGERS, INTEGERS, many_bins, many_bins, counts, nullptr, nullptr),
        "x_bins.count * y_bins.count: the bin count");
    expect_rejection(fj_histogram(FJ_ARRAY_2D(integers, (size_t)1 << 50, 1, 0), many_bins, counts,
                                  nullptr, FJ_OPTS(.flags = FJ_PER_ROW)),
                     "exceed PTRDIFF_MAX");
    expect_rejection(
        fj_histogram(FLOATS, FOUR_BINS, counts, nullptr, FJ_OPTS(.flags = FJ_DESCENDING)),
        "FJ_DESCENDING");
    expect_rejection(fj_histogram_weighted(FLOATS, FLOATS, FOUR_BINS, sums, nullptr,
                                           FJ_OPTS(.flags = FJ_PER_ROW)),
                     "FJ_PER_ROW");
}

TEST(invalid_masks_are_rejected)
{
    fj_bins one_bin = fj_bins_uniform(1, 0, 4);
    fj_array table = FJ_ARRAY_2D(floats, 2, 2, 2);
    const struct {
        fj_array mask;
        unsigned flags;
        const char *message;
    } cases[] = {
        {FLOATS, 0, "mask must have an integer type, not f64"},
        {FJ_ARRAY((int *)nullptr, 4), 0, "mask is NULL"},
        {FJ_ARRAY(integers, 2), 0, "values has 4 elements and mask has 2"},
        {FJ_ARRAY(integers, 2), FJ_PER_ROW, "values has 4 elements and mask has 2"},
        {FJ_ARRAY(integers, 3), FJ_PER_COLUMN, "the 4 values or for each of their 2 rows"},
        {FJ_ARRAY(counts, 4), 0, "counts overlaps mask"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_rejection(fj_histogram_masked(table, cases[i].mask, one_bin, counts, nullptr,
                                             FJ_OPTS(.flags = cases[i].flags)),
                         cases[i].message);
}

TEST(overlapping_outputs_are_rejected)
{
    fj_bins one_bin = fj_bins_index(1);
    expect_rejection(fj_histogram(FJ_ARRAY(counts + 3, 1), FOUR_BINS, counts, nullptr, nullptr),
                     "counts overlaps values");
    expect_rejection(
        fj_histogram_weighted(FLOATS, FJ_ARRAY(sums, 4), FOUR_BINS, sums, nullptr, nullptr),
        "sums overlaps weights");
    expect_rejection(
        fj_histogram_2d(INTEGERS, FLOATS, one_bin, FOUR_BINS, counts, counts + 1, nullptr),
        "outside overlaps counts");
    double edges[] = {0, 1};
    expect_rejection(
        fj_histogram_weighted(FLOATS, FLOATS, fj_bins_edges(1, edges), edges, nullptr, nullptr),
        "sums overlaps the edges");
}

TEST(fit_rejects_invalid_arguments)
{
    fj_bins bins = FOUR_BINS;
    expect_rejection(fj_bins_fit(FLOATS, 0, &bins, nullptr),
                     "bin count (0) must be in [1, 2000000000]");
    expect_rejection(fj_bins_fit(FLOATS, 4, nullptr, nullptr), "bins is NULL");
    expect_rejection(fj_bins_fit(FJ_SCALAR(&bins.low), 4, &bins, nullptr), "bins overlaps values");
    ck_assert(bins.count == 4 && bins.low == 0 && bins.high == 4);
}

TEST(group_by_rejects_invalid_arguments)
{
    fj_array results = FJ_ARRAY(sums, 4), integer_results = FJ_ARRAY(counts, 4);
    expect_rejection(fj_group_by(FLOATS, FLOATS, FJ_SUM, results, nullptr),
                     "groups must be integers");
    expect_rejection(fj_group_by(INTEGERS, FLOATS, (fj_op)0, results, nullptr),
                     "is not one of FJ_SUM");
    expect_rejection(fj_group_by(INTEGERS, FLOATS, FJ_XOR, results, nullptr), "is bitwise");
    expect_rejection(fj_group_by(INTEGERS, FLOATS, FJ_MAX, results, FJ_OPTS(.flags = FJ_EXACT)),
                     "FJ_EXACT requires FJ_SUM or FJ_MEAN, not FJ_MAX");
    expect_rejection(fj_group_by(INTEGERS, FLOATS, FJ_SUM, integer_results, nullptr),
                     "floating-point");
    expect_rejection(fj_group_by(INTEGERS, INTEGERS, FJ_MEAN, integer_results, nullptr),
                     "floating-point");
    expect_rejection(fj_group_by(INTEGERS, FJ_ARRAY(floats, 3), FJ_SUM, results, nullptr),
                     "differ");
    expect_rejection(fj_group_by(INTEGERS, FLOATS, FJ_SUM, FLOATS, nullptr), "read-only");
    expect_rejection(fj_group_by(INTEGERS, results, FJ_SUM, results, nullptr), "overlaps values");
    expect_rejection(fj_group_by(integer_results, INTEGERS, FJ_SUM, integer_results, nullptr),
                     "overlaps groups");
    expect_rejection(
        fj_group_by(INTEGERS, FLOATS, FJ_MIN, results, FJ_OPTS(.flags = FJ_ACCUMULATE)),
        "requires FJ_SUM, not FJ_MIN");
    expect_rejection(
        fj_group_by(INTEGERS, FLOATS, FJ_SUM, FJ_ARRAY(sums, 0), FJ_OPTS(.flags = FJ_CLAMP)),
        "results: the bin count (0)");
}

TEST(erange_reports_outside_counts_and_fills_table)
{
    fj_bins bins = fj_bins_uniform(1, 1, 2);
    EXPECT_ERROR(fj_histogram(FLOATS, bins, counts, nullptr, nullptr), FJ_ERANGE,
                 "1 values are below the bins, 1 above and 1 NaN");
    ck_assert_uint_eq(counts[0], 1);
    EXPECT_ERROR(
        fj_histogram_2d(FLOATS, FLOATS, bins, bins, counts, nullptr, FJ_OPTS(.flags = FJ_CLAMP)),
        FJ_ERANGE, "2 points are outside the bins and 1 have a NaN");
    ck_assert_uint_eq(counts[0], 3);
}
