/* Generators of bins and of values near their edges, and the serial definition of a value's bin. */
#ifndef FJ_TEST_HISTOGRAM_ORACLE_H
#define FJ_TEST_HISTOGRAM_ORACLE_H

#include "generators.h"

enum { BIN_BELOW = -1, BIN_ABOVE = -2, BIN_NAN = -3 };

/* Release `edges` with free(). */
typedef struct tabulated_bins {
    fj_bins bins;
    double *edges;
} tabulated_bins;

tabulated_bins tabulate_bins(fj_bins bins);

/* Valid bins of a random kind that accepts `type`, with at most bin_count bins. */
tabulated_bins generate_bins(fj_type type, size_t bin_count);

/* Values on, adjacent to, between and outside the edges, in a random distribution. */
void fill_around_edges(const fj_array *values, const tabulated_bins *bins);

/* The bin of `value` under FJ_CLAMP in `flags`, or a negative BIN_ constant. Counts a value that is
 * in no bin in `outside`, even if it is clamped. */
ptrdiff_t find_bin(const tabulated_bins *bins, long double value, unsigned flags,
                   fj_outside *outside);

void expect_equal_counts(const uint64_t *actual, const uint64_t *expected, size_t count,
                         size_t trial);

#endif
