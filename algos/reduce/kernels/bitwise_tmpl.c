/* OR, AND (an OR of complements, by De Morgan's law), XOR, and the count of nonzero elements. */
#include "algos/reduce/kernels/template.h"

typedef enum { OP_OR, OP_XOR } bitwise_op;

ALWAYS_INLINE elem get_invert_mask(bitwise_op op, unsigned mode)
{
    return op == OP_OR && (mode & FJ_MODE_INVERT) ? ELEM_HIGHEST : 0;
}

ALWAYS_INLINE elem apply_op(bitwise_op op, elem a, elem b)
{
    return op == OP_OR ? a | b : a ^ b;
}

ALWAYS_INLINE vec apply_vector_op(bitwise_op op, vec a, vec b)
{
    return op == OP_OR ? a | b : a ^ b;
}

ALWAYS_INLINE void reduce_bits_inner(bitwise_op op, const unaligned_elem *elements, size_t count,
                                     unsigned mode, fj_partials output)
{
    elem invert_mask = get_invert_mask(op, mode), bits = 0;
    vec lanes = {};
    vector_schedule schedule = schedule_vectors(count);
    for (size_t index = 0; index < schedule.end; index += schedule.step) {
        const unaligned_elem *source = elements + index;
        prefetch_vectors(schedule, source);
        vec a = vec_load(source) ^ invert_mask,
            b = vec_load(source + schedule.distance) ^ invert_mask;
        vec c = vec_load(source + 2 * schedule.distance) ^ invert_mask,
            d = vec_load(source + 3 * schedule.distance) ^ invert_mask;
        lanes = apply_vector_op(
            op, lanes, apply_vector_op(op, apply_vector_op(op, a, b), apply_vector_op(op, c, d)));
    }
    size_t index = schedule.covered_count;
    if (count < LANES) {
        for (size_t i = 0; i < count % LANES; i++)
            bits = apply_op(op, bits, elements[i] ^ invert_mask);
    } else {
        for (; index + LANES <= count; index += LANES)
            lanes = apply_vector_op(op, lanes, vec_load(elements + index) ^ invert_mask);
        vec last = vec_load(elements + count - LANES) ^ invert_mask;
        lanes = apply_vector_op(op, lanes, last & (vec)get_tail_mask(count));
        elem lane_bits[LANES];
        memcpy(lane_bits, &lanes, sizeof lanes);
        VECTORIZE_LANES
        for (int i = 0; i < LANES; i++)
            bits = apply_op(op, bits, lane_bits[i]);
    }
    output.data->u64 = (elem)(bits ^ invert_mask);
}

ALWAYS_INLINE void reduce_bits_outer(bitwise_op op, const fj_matrix_tile *tile, unsigned mode,
                                     fj_partials output)
{
    size_t column_count = get_column_count(tile);
    elem invert_mask = get_invert_mask(op, mode), bits[FJ_MAX_TILE_COLUMNS];
    memset(bits, 0, column_count * sizeof *bits);
    for (size_t row = 0; row < tile->row_count; row += 4) {
        four_rows rows =
            get_four_rows(tile, row, invert_mask ? (const void *)tile->data : fj_zero_row);
        for (size_t k = 0; k < column_count; k++)
            bits[k] =
                apply_op(op,
                         apply_op(op, bits[k],
                                  apply_op(op, rows.a[k] ^ invert_mask, rows.b[k] ^ invert_mask)),
                         apply_op(op, rows.c[k] ^ invert_mask, rows.d[k] ^ invert_mask));
    }
    if (mode & FJ_MODE_UNWIDENED)
        for (size_t k = 0; k < column_count; k++)
            ((unaligned_elem *)output.data)[k] = bits[k] ^ invert_mask;
    else
        for (size_t k = 0; k < column_count; k++)
            output.data[k].u64 = (elem)(bits[k] ^ invert_mask);
}

static void or_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    reduce_bits_inner(OP_OR, values, count, mode, output);
}

static void or_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    reduce_bits_outer(OP_OR, tile, mode, output);
}

static void xor_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    reduce_bits_inner(OP_XOR, values, count, mode, output);
}

static void xor_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    reduce_bits_outer(OP_XOR, tile, mode, output);
}

/* An element is counted if its bits under `mask` are in [1, limit]. NaNs lie above infinity. */
typedef struct {
    elem mask, limit;
} nonzero_test;

ALWAYS_INLINE nonzero_test get_nonzero_test(unsigned mode)
{
    nonzero_test test = {ELEM_HIGHEST, ELEM_HIGHEST};
    if (ELEM_BITS >= 32 && (mode & FJ_MODE_FLOAT_BITS)) {
        test.mask >>= 1;
        if (mode & FJ_MODE_SKIP_NAN)
            test.limit = (elem)(ELEM_BITS == 32 ? FJ_F32_INFINITY_BITS : FJ_F64_INFINITY_BITS);
    }
    return test;
}

ALWAYS_INLINE elem is_nonzero(elem value, nonzero_test test)
{
    return ELEM_BITS < 32 ? value != 0 : (elem)((value & test.mask) - 1) < test.limit;
}

ALWAYS_INLINE vec flag_nonzero_lanes(const unaligned_elem *elements, nonzero_test test)
{
    vec values = vec_load(elements);
    return -(vec)(ELEM_BITS < 32 ? values != 0 : (values & test.mask) - 1 < test.limit);
}

static void count_nonzero_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    /* This many iterations cannot overflow a lane. */
    enum { MAX_STEP_COUNT = ELEM_BITS == 8 ? 63 : UINT16_MAX / 4 };
    const unaligned_elem *elements = values;
    nonzero_test test = get_nonzero_test(mode);
    uint32_t total = 0;
    /* SSE2 cannot compare 64-bit lanes. */
    vector_schedule schedule = schedule_vectors(LANES == 2 ? 0 : count);
    for (size_t index = 0; index < schedule.end;) {
        vec lanes = {};
        for (size_t end = FJ_MIN_OF(schedule.end, index + MAX_STEP_COUNT * schedule.step);
             index < end; index += schedule.step) {
            const unaligned_elem *first = elements + index, *third = first + 2 * schedule.distance;
            prefetch_vectors(schedule, first);
            lanes += (flag_nonzero_lanes(first, test) +
                      flag_nonzero_lanes(first + schedule.distance, test)) +
                     (flag_nonzero_lanes(third, test) +
                      flag_nonzero_lanes(third + schedule.distance, test));
        }
        for (int i = 0; i < LANES; i++)
            total += (uint32_t)lanes[i];
    }
    elem tail_count = 0;
    for (size_t index = schedule.covered_count; index < count; index++)
        tail_count += is_nonzero(elements[index], test);
    output.data->u64 = total + tail_count;
}

static void count_nonzero_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
#if ELEM_BITS == 8
    uint16_t totals[FJ_MAX_TILE_COLUMNS];
#else
    elem totals[FJ_MAX_TILE_COLUMNS];
#endif
    size_t column_count = get_column_count(tile);
    nonzero_test test = get_nonzero_test(mode);
    memset(totals, 0, column_count * sizeof *totals);
    for (size_t row = 0; row < tile->row_count; row += 4) {
        four_rows rows = get_four_rows(tile, row, fj_zero_row);
        for (size_t k = 0; k < column_count; k++)
            totals[k] += (elem)(is_nonzero(rows.a[k], test) + is_nonzero(rows.b[k], test) +
                                is_nonzero(rows.c[k], test) + is_nonzero(rows.d[k], test));
    }
    for (size_t k = 0; k < column_count; k++)
        output.data[k].u64 = totals[k];
}

const struct fj_bitwise_kernels INSTANCE(fj_bitwise_kernels) = {
    .bitwise_or = {or_inner, or_outer},
    .bitwise_xor = {xor_inner, xor_outer},
    .count_nonzero = {count_nonzero_inner, count_nonzero_outer},
};
