/* Floating-point products with an extended exponent, so that no partial product overflows.
 *
 * A lane multiplies its elements in order, first in plain `double`. If a partial product leaves the
 * normal range, the tile is recomputed with separate exponents, which rounds identically. A lane
 * has at most 256 elements, so its mantissa stays below 2^256. */
#include "algos/reduce/kernels/template.h"

#include <float.h>

/* Replaces a skipped NaN with 1. */
ALWAYS_INLINE double get_factor(double value, uint64_t skip_nan_mask)
{
    fj_scalar64 factor = {.f64 = value};
    factor.u64 ^=
        (factor.u64 ^ (fj_scalar64){.f64 = 1}.u64) & skip_nan_mask & (isnan(value) ? -1 : 0);
    return factor.f64;
}

[[gnu::noinline]] static void multiply_extended(const fj_matrix_tile *tile, uint64_t skip_nan_mask,
                                                fj_partials output)
{
    size_t column_count = get_column_count(tile), row_count = tile->row_count;
    fj_aliased_f64 *restrict mantissas = fj_get_f64_field(output, FJ_MANTISSA);
    fj_aliased_u64 *restrict exponents = clear_field(output, FJ_EXPONENT, column_count);
    for (size_t k = 0; k < column_count; k++)
        mantissas[k] = 1;
    for (size_t row = 0; row < row_count; row++) {
        const unaligned_elem *factors = get_row(tile, row);
        for (size_t k = 0; k < column_count; k++) {
            fj_extended_float split = fj_split_exponent(get_factor(factors[k], skip_nan_mask));
            mantissas[k] *= split.mantissa;
            exponents[k] += split.exponent;
        }
    }
    for (size_t k = 0; k < column_count; k++) {
        fj_extended_float split = fj_split_exponent(mantissas[k]);
        mantissas[k] = split.mantissa;
        exponents[k] += split.exponent;
    }
}

/* `min_magnitudes` receives the minimum magnitude of each lane's partial products. */
ALWAYS_INLINE void multiply_directly(const fj_matrix_tile *tile, size_t column_count,
                                     uint64_t skip_nan_mask, double *restrict products,
                                     double *restrict min_magnitudes)
{
    for (size_t k = 0; k < column_count; k++)
        products[k] = min_magnitudes[k] = 1;
    for (size_t row = 0; row < tile->row_count; row++) {
        const unaligned_elem *factors = get_row(tile, row);
        prefetch_stream(factors, 1);
        VECTORIZE_LANES
        for (size_t k = 0; k < column_count; k++) {
            products[k] *= get_factor(factors[k], skip_nan_mask);
            min_magnitudes[k] =
                min_magnitudes[k] < fabs(products[k]) ? min_magnitudes[k] : fabs(products[k]);
        }
    }
}

ALWAYS_INLINE void multiply_lanes(const fj_matrix_tile *tile, size_t column_count, unsigned mode,
                                  double *restrict products, double *restrict min_magnitudes,
                                  fj_partials output)
{
    uint64_t skip_nan_mask = mode & FJ_MODE_SKIP_NAN ? UINT64_MAX : 0;
    if (skip_nan_mask)
        multiply_directly(tile, column_count, UINT64_MAX, products, min_magnitudes);
    else
        multiply_directly(tile, column_count, 0, products, min_magnitudes);
    fj_aliased_f64 *restrict mantissas = fj_get_f64_field(output, FJ_MANTISSA);
    fj_aliased_u64 *restrict exponents = fj_get_u64_field(output, FJ_EXPONENT);
    int64_t is_out_of_range = 0;
    VECTORIZE_LANES
    for (size_t k = 0; k < column_count; k++) {
        fj_extended_float split = fj_split_exponent(products[k]);
        mantissas[k] = split.mantissa;
        exponents[k] = split.exponent;
        /* An overflow persists to the end, and makes this expression NaN. */
        is_out_of_range |= min_magnitudes[k] + products[k] * 0 > DBL_MIN ? 0 : -1;
    }
    if (is_out_of_range)
        multiply_extended(tile, skip_nan_mask, output);
}

static void product_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    double products[FJ_MAX_TILE_COLUMNS], min_magnitudes[FJ_MAX_TILE_COLUMNS];
    fj_matrix_tile strip = *tile;
    for (size_t first = 0; first < tile->column_count; first += FJ_MAX_TILE_COLUMNS) {
        strip.data = tile->data + first * sizeof(elem);
        strip.column_count = FJ_MIN_OF(tile->column_count - first, FJ_MAX_TILE_COLUMNS);
        multiply_lanes(&strip, get_column_count(&strip), mode, products, min_magnitudes,
                       fj_skip_segments(output, first));
    }
}

static void product_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    enum { LANE_COUNT = FJ_ORDERED_LANES };
    size_t interleaved_count = fj_get_interleaved_count(count);
    double products[LANE_COUNT], min_magnitudes[LANE_COUNT];
    fj_matrix_tile tail = {.data = (const char *)values + interleaved_count * sizeof(elem),
                           .pitch = sizeof(elem),
                           .row_count = count - interleaved_count,
                           .column_count = 1};
    multiply_lanes(&tail, 1, mode, products, min_magnitudes, output);
    if (interleaved_count == 0)
        return;

    fj_scalar64 fields[2 * LANE_COUNT];
    fj_partials lanes = {fields, LANE_COUNT};
    fj_matrix_tile interleaved = {values, LANE_COUNT * sizeof(elem), interleaved_count / LANE_COUNT,
                                  .column_count = LANE_COUNT};
    multiply_lanes(&interleaved, LANE_COUNT, mode, products, min_magnitudes, lanes);
    fj_aliased_f64 *mantissas = fj_get_f64_field(lanes, FJ_MANTISSA);
    for (size_t half = LANE_COUNT / 2; half != 0; half /= 2)
        for (size_t k = 0; k < half; k++)
            mantissas[k] *= mantissas[k + half];
    *fj_get_f64_field(output, FJ_MANTISSA) *= mantissas[0];
    for (size_t k = 0; k < LANE_COUNT; k++)
        *fj_get_u64_field(output, FJ_EXPONENT) += fj_get_u64_field(lanes, FJ_EXPONENT)[k];
}

const struct fj_float_product_kernels INSTANCE(fj_float_product_kernels) = {
    .product = {product_inner, product_outer}};
