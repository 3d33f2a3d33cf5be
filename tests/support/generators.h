/* Seeded generators of element types, lengths, options, view layouts and data, with element
 * accessors for oracles. All draw from test_random(), and none calls the code under test. */
#ifndef FJ_TEST_GENERATORS_H
#define FJ_TEST_GENERATORS_H

#include "test.h"

#include "algos/common/view.h"

/* ---- Parameters ---- */

/* Any type, biased toward those of 32 and 64 bits, which have the most code paths. */
fj_type test_random_type(void);
fj_type test_random_integer_type(void);

/* Log-uniform in [1, max_length], and often adjacent to a power of two. */
size_t test_random_length(size_t max_length);

/* Options with `flags`, a random grain, and a shared pool of parallelism 1, 2, 5 or 128. */
fj_opts test_random_opts(unsigned flags);

/* Destroys the pools of test_random_opts(), which otherwise last until the process exits. */
void test_destroy_pools(void);

/* ---- Arrays ---- */

typedef enum {
    LAYOUT_CONTIGUOUS,   /* row-major and aligned */
    LAYOUT_MISALIGNED,   /* contiguous, at an odd address */
    LAYOUT_PADDED,       /* unit stride, with a gap after each row */
    LAYOUT_STRIDED,      /* a gap after each element */
    LAYOUT_REVERSED,     /* contiguous, with negative stride and pitch */
    LAYOUT_COLUMN_MAJOR, /* contiguous when transposed */
    LAYOUT_IRREGULAR,    /* any order, gaps, signs and alignment */
    LAYOUT_COUNT
} test_layout;

/* A view and its allocation. Bytes outside the elements hold a canary. Under AddressSanitizer the
 * allocation ends with the last element, so that it detects reads beyond. */
typedef struct test_array {
    fj_array view;
    size_t count; /* of elements */
    unsigned char *memory;
    size_t memory_size;
} test_array;

/* LAYOUT_CONTIGUOUS at least a third of the time. */
test_layout test_random_layout(void);

/* The elements are zero. Either dimension may be 0. */
test_array test_create_array(fj_type type, size_t rows, size_t columns, test_layout layout);

/* `count` zeros in a random layout, with one row or several. */
test_array test_create_random_array(fj_type type, size_t count);

/* The shape and elements of `view`, in `layout`. */
test_array test_copy_view(const fj_array *view, test_layout layout);

/* A copy with the same strides and alignment. */
test_array test_clone_array(const test_array *array);

/* Fails the test if a canary byte changed, and frees the memory. */
void test_free_array(test_array *array);

/* ---- Elements, by their index in row order ---- */

/* Zero-extended. */
uint64_t test_get_bits(const fj_array *view, size_t index);
void test_set_bits(const fj_array *view, size_t index, uint64_t bits);

/* Requires an integer type. */
fj_i128 test_get_integer(const fj_array *view, size_t index);

/* A long double holds every value of every type exactly. */
long double test_get_value(const fj_array *view, size_t index);

/* Rounds to a floating-point type. For an integer type, `value` must be in [-2^63, 2^64), and is
 * truncated and wrapped. */
void test_set_value(const fj_array *view, size_t index, long double value);

/* The same, but clamps any `value` to an integer type's range. NaN becomes the minimum. */
void test_set_saturated(const fj_array *view, size_t index, long double value);

/* For views of one type and count. */
bool test_has_same_bits(const fj_array *actual, const fj_array *expected);
void test_expect_same_bits(const fj_array *actual, const fj_array *expected);

/* ---- Data ---- */

typedef enum {
    /* Finite values, whose floating-point sums do not overflow. */
    DATA_UNIFORM,
    DATA_NORMAL,
    DATA_WIDE_RANGE,      /* magnitudes from 2^-40 to 2^40, or any integer */
    DATA_SMALL_INTEGERS,  /* within 3 of zero */
    DATA_NARROW_RANGE,    /* up to 3,000 consecutive integers */
    DATA_NEAR_ONE,        /* magnitudes whose product stays in range for long */
    DATA_LARGE_MEAN,      /* an ill-conditioned variance */
    DATA_SPARSE,          /* mostly zero */
    DATA_ZEROS_OR_LIMITS, /* floating-point zeros of both signs, or an integer type's limits */
    DATA_ASCENDING,
    DATA_DESCENDING,
    DATA_NEARLY_ASCENDING,
    DATA_ORGAN_PIPE,
    DATA_SAWTOOTH,
    /* Bit patterns, which include subnormals, infinities and NaNs. */
    DATA_RANDOM_BITS,
    DATA_LOG_UNIFORM,
    DATA_ZIPF,
    DATA_FEW_DISTINCT,
    DATA_MANY_DUPLICATES,
    DATA_ALL_EQUAL,
    DATA_MOSTLY_EQUAL,
    DATA_CLUSTERS,
    DATA_ONE_OUTLIER,
    DATA_BOUNDARY_VALUES, /* zeros, infinities and integer limits, and their neighbors */
    DATA_COUNT
} test_distribution;

test_distribution test_random_distribution(void);
test_distribution test_random_finite_distribution(void);

void test_fill_view(const fj_array *view, test_distribution distribution);

/* For half of the floating-point views, replaces a random fraction of the elements with NaNs, or
 * with NaNs and infinities, of both signs. */
void test_inject_non_finite(const fj_array *view);

#endif
