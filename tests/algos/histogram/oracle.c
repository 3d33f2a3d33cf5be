/* The histogram oracle, a binary search over fj_bin_edge() in long double, and its generators. */
#include "oracle.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static_assert(LDBL_MANT_DIG >= 64, "a long double must represent every 64-bit integer");

tabulated_bins tabulate_bins(fj_bins bins)
{
    tabulated_bins result = {bins, test_alloc(bins.count + 1, sizeof(double))};
    for (size_t i = 0; i <= bins.count; i++)
        result.edges[i] = fj_bin_edge(bins, i);
    return result;
}

static double generate_magnitude(fj_type type)
{
    int bits = 8 * (int)fj_type_size(type);
    if (fj_type_is_float(type) && test_below(4) == 0)
        return ldexp(1 + test_unit(), (int)test_below(2098) - 1075);
    double magnitude = ldexp(1 + test_unit(), (int)test_below(bits + 2) - 2);
    return test_below(2) ? ceil(magnitude) : magnitude;
}

static tabulated_bins generate_explicit_edges(fj_type type, size_t bin_count, double low)
{
    enum { LINEAR, EXPONENTIAL, CLUSTERED } spacing = test_below(3);
    double *edges = test_alloc(bin_count + 1, sizeof *edges);
    double step = generate_magnitude(type) / (double)bin_count;
    double growth_rate = 20 * test_unit() / (double)bin_count;
    double repeat_probability = test_below(2) ? 0 : test_unit();
    edges[0] = low;
    for (size_t i = 1; i <= bin_count; i++) {
        double factor = spacing == LINEAR        ? 1
                        : spacing == EXPONENTIAL ? exp(growth_rate * (double)i)
                                                 : pow(test_unit(), 9);
        edges[i] =
            fmax(edges[i - 1] + step * factor * test_unit(), nextafter(edges[i - 1], INFINITY));
        if (test_unit() < repeat_probability)
            edges[i] = edges[i - 1];
    }
    for (size_t i = 0; i <= bin_count && test_below(4) == 0; i++)
        edges[i] = -INFINITY;
    for (size_t i = 0; i <= bin_count && test_below(4) == 0; i++)
        edges[bin_count - i] = INFINITY;
    return (tabulated_bins){fj_bins_edges(bin_count, edges), edges};
}

static tabulated_bins generate_candidate_bins(fj_type type, size_t bin_count)
{
    size_t kind = test_below(fj_type_is_float(type) ? 4 : 7);
    double low = test_below(4) == 0 ? 0 : generate_magnitude(type) * (test_below(2) ? 1 : -1);
    double width = generate_magnitude(type);
    if (test_below(8) == 0) /* a few ulps per bin */
        width = fabs(low) * DBL_EPSILON * (double)bin_count * (1 + 60 * test_unit());
    if (kind < 2)
        return tabulate_bins(fj_bins_uniform(bin_count, low, low + width));
    if (kind == 2)
        return tabulate_bins(fj_bins_log(bin_count, fabs(low), fabs(low) + width));
    if (kind == 3)
        return generate_explicit_edges(type, bin_count, low);
    if (kind == 4)
        return tabulate_bins(fj_bins_index(bin_count));
    size_t power_of_two = (size_t)1 << (int)log2((double)bin_count);
    return tabulate_bins(fj_bins_modulo(kind == 5 ? bin_count : power_of_two));
}

tabulated_bins generate_bins(fj_type type, size_t bin_count)
{
    for (;;) {
        tabulated_bins candidate = generate_candidate_bins(type, bin_count);
        bool is_valid = isfinite(candidate.bins.high) &&
                        !(candidate.bins.kind == FJ_BINS_LOG && candidate.bins.low == 0);
        for (size_t i = 0; i < candidate.bins.count; i++)
            is_valid &= candidate.bins.kind == FJ_BINS_EDGES
                            ? candidate.edges[i] <= candidate.edges[i + 1]
                            : candidate.edges[i] < candidate.edges[i + 1];
        if (is_valid)
            return candidate;
        free(candidate.edges);
    }
}

/* `direction` is 1 or -1. */
static long double get_adjacent_value(fj_type type, double value, int direction)
{
    if (type == FJ_F32)
        return nextafterf((float)value, (float)direction * INFINITY);
    return type == FJ_F64 ? nextafter(value, direction * (double)INFINITY)
                          : (long double)value + direction;
}

static long double generate_value(fj_type type, const tabulated_bins *bins, size_t bin,
                                  bool allows_outlier)
{
    static const double limits[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, DBL_MAX, -DBL_MAX};
    double lower = bins->edges[bin], upper = bins->edges[bin + 1];
    switch (test_below(allows_outlier ? 9 : 3)) {
    case 0:
        return lower;
    case 1:
        return get_adjacent_value(type, upper, -1);
    case 2:
        return lower + ((long double)upper - lower) * test_unit();
    case 3:
        return get_adjacent_value(type, lower, 1);
    case 4:
        return bins->edges[bins->bins.count];
    case 5:
        return get_adjacent_value(type, bins->edges[bins->bins.count], 1);
    case 6:
        return get_adjacent_value(type, bins->edges[0], -1);
    case 7:
        return limits[test_below(COUNT_OF(limits))];
    default:
        return (long double)((int64_t)test_random() >> (64 - 8 * fj_type_size(type))) * 2 +
               test_below(2);
    }
}

void fill_around_edges(const fj_array *values, const tabulated_bins *bins)
{
    enum { UNIFORM, SORTED, SKEWED, CONSTANT } distribution = test_below(4);
    size_t length = fj_view_get_count(values), bin_count = bins->bins.count;
    size_t hot_bin = test_below(bin_count);
    size_t outlier_interval = test_below(3) ? test_random_length(4096) : SIZE_MAX;
    long double constant = generate_value(values->type, bins, hot_bin, true);
    for (size_t i = 0; i < length; i++) {
        size_t bin = distribution == SORTED ? i * bin_count / length : test_below(bin_count);
        if (distribution == SKEWED)
            bin = (hot_bin + test_random_length(test_random_length(bin_count)) - 1) % bin_count;
        bool allows_outlier = test_below(outlier_interval) == 0;
        test_set_saturated(values, i,
                           distribution == CONSTANT && !allows_outlier
                               ? constant
                               : generate_value(values->type, bins, bin, allows_outlier));
    }
}

static ptrdiff_t search_edges(const tabulated_bins *bins, long double value)
{
    size_t bin_count = bins->bins.count;
    if (bins->bins.kind == FJ_BINS_MODULO && value >= 0)
        return (ptrdiff_t)((uint64_t)value % bin_count);
    if (bins->bins.kind == FJ_BINS_MODULO)
        return ((int64_t)value % (int64_t)bin_count + (int64_t)bin_count) % (int64_t)bin_count;
    if (isnan(value))
        return BIN_NAN;
    if (value < bins->edges[0])
        return BIN_BELOW;
    long double last_edge = bins->edges[bin_count];
    if (value > last_edge || (value == last_edge && bins->bins.kind == FJ_BINS_INDEX))
        return BIN_ABOVE;
    size_t begin = 0, end = bin_count;
    while (end - begin > 1) {
        size_t middle = (begin + end) / 2;
        *(value >= bins->edges[middle] ? &begin : &end) = middle;
    }
    return (ptrdiff_t)begin;
}

ptrdiff_t find_bin(const tabulated_bins *bins, long double value, unsigned flags,
                   fj_outside *outside)
{
    ptrdiff_t bin = search_edges(bins, value);
    outside->below += bin == BIN_BELOW;
    outside->above += bin == BIN_ABOVE;
    outside->nan += bin == BIN_NAN;
    if (bin >= 0 || bin == BIN_NAN || !(flags & FJ_CLAMP))
        return bin;
    return bin == BIN_BELOW ? 0 : (ptrdiff_t)bins->bins.count - 1;
}

void expect_equal_counts(const uint64_t *actual, const uint64_t *expected, size_t count,
                         size_t trial)
{
    for (size_t i = 0; i < count; i++)
        EXPECT(actual[i] == expected[i],
               "trial %zu: bin %zu of %zu is %" PRIu64 ", expected %" PRIu64, trial, i, count,
               actual[i], expected[i]);
}
