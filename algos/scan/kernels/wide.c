/* Scalar scan kernels with 128-bit carries, which hold a start value of any integer type. */
#include <stdckdint.h>
#include <string.h>

#include "algos/common/scalar.h"
#include "algos/scan/kernels.h"
#include "core/engine.h"

bool fj_combine_wide(fj_op op, fj_i128 *accumulator, fj_i128 operand)
{
    switch (op) {
    case FJ_SUM:
        return !ckd_add(accumulator, *accumulator, operand);
    case FJ_PRODUCT:
        return !ckd_mul(accumulator, *accumulator, operand);
    case FJ_MIN:
        *accumulator = FJ_MIN_OF(*accumulator, operand);
        return true;
    case FJ_MAX:
        *accumulator = FJ_MAX_OF(*accumulator, operand);
        return true;
    case FJ_AND:
        *accumulator &= operand;
        return true;
    case FJ_OR:
        *accumulator |= operand;
        return true;
    case FJ_XOR:
        *accumulator ^= operand;
        return true;
    default:
        unreachable();
    }
}

/* Totals are stored xor this value, so that zero bytes are an empty total. */
static fj_i128 get_identity(fj_op op)
{
    constexpr fj_i128 above_all_inputs = (fj_i128)1 << 64;
    if (op == FJ_MIN || op == FJ_MAX)
        return op == FJ_MIN ? above_all_inputs : -above_all_inputs;
    return op == FJ_AND ? -1 : op == FJ_PRODUCT;
}

static inline fj_i128 load_input(const fj_scan_mode *mode, const fj_scan_tile *tile, size_t segment,
                                 size_t index)
{
    const char *source = tile->in + (ptrdiff_t)segment * tile->in_segment_stride +
                         (ptrdiff_t)index * tile->in_stride;
    return mode->is_input_signed ? fj_load_scalar(source, FJ_I64).integer
                                 : fj_load_scalar(source, FJ_U64).integer;
}

/* Returns false if `value` is outside the output's range. */
static inline bool store_output(const fj_scan_mode *mode, const fj_scan_tile *tile, size_t segment,
                                size_t index, fj_i128 value)
{
    char *destination = tile->out + (ptrdiff_t)segment * tile->out_segment_stride +
                        (ptrdiff_t)index * tile->out_stride;
    return mode->is_output_signed ? fj_store_integer(destination, FJ_I64, value)
                                  : fj_store_integer(destination, FJ_U64, value);
}

static bool scan_tile(const fj_scan_mode *mode, const fj_scan_tile *tile, void *carries)
{
    bool is_in_range = true;
    for (size_t segment = 0; segment < tile->segment_count; segment++) {
        fj_i128 carry = ((fj_i128 *)carries)[segment];
        for (size_t i = 0; i < tile->length; i++) {
            fj_i128 previous = carry;
            is_in_range &= fj_combine_wide(mode->op, &carry, load_input(mode, tile, segment, i));
            is_in_range &=
                store_output(mode, tile, segment, i, mode->is_exclusive ? previous : carry);
        }
        if (tile->writes_total)
            is_in_range &= store_output(mode, tile, segment, tile->length, carry);
        ((fj_i128 *)carries)[segment] = carry;
    }
    return is_in_range || mode->wraps;
}

/* Totals and propagated carries may wrap, because scan_tile() detects every overflow. */
static void reduce_tile(const fj_scan_mode *mode, const fj_scan_tile *tile, void *totals)
{
    fj_i128 identity = get_identity(mode->op);
    for (size_t segment = 0; segment < tile->segment_count; segment++) {
        fj_i128 total = ((fj_i128 *)totals)[segment] ^ identity;
        for (size_t i = 0; i < tile->length; i++)
            fj_combine_wide(mode->op, &total, load_input(mode, tile, segment, i));
        ((fj_i128 *)totals)[segment] = total ^ identity;
    }
}

static bool propagate_carries(const fj_scan_mode *mode, void *carries, const void *totals,
                              size_t segment_count, size_t)
{
    for (size_t segment = 0; segment < segment_count; segment++)
        fj_combine_wide(mode->op, (fj_i128 *)carries + segment,
                        ((const fj_i128 *)totals)[segment] ^ get_identity(mode->op));
    return true;
}

const struct fj_scan_kernels fj_wide_scan_kernels = {.scan = scan_tile,
                                                     .reduce = reduce_tile,
                                                     .propagate = propagate_carries,
                                                     .carry_size = sizeof(fj_i128),
                                                     .min_vector_lanes = 4};
