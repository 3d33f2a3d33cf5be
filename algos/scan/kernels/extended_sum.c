/* The scalar fallback of float_sum_tmpl.c for sums that leave the range of `double`: the same
 * additions in the same order, on doubles with an extended exponent. */
#include "algos/common/scalar.h"
#include "algos/scan/kernels/extended_range.h"

/* Covers the sum of PTRDIFF_MAX doubles. */
constexpr double SCALE = 0x1p64;

enum { HIGH_IS_SCALED = 1, LOW_IS_SCALED = 2, STRIP_IS_SCALED = 4, SUM_IS_SCALED = 8 };

/* A finite number. It is stored divided by SCALE if and only if it exceeds DBL_MAX in magnitude. */
typedef struct extended {
    double value;
    bool is_scaled;
} extended;

typedef struct extended_carry {
    extended high, low, strip;
} extended_carry;

static inline double scale_down(extended number)
{
    return number.is_scaled ? number.value : number.value / SCALE;
}

/* If scale_down() underflows, the other operand is too large for the lost bits to matter. */
static inline extended add_extended(extended a, extended b)
{
    if (!a.is_scaled && !b.is_scaled && isfinite(a.value + b.value))
        return (extended){a.value + b.value, false};
    double sum = scale_down(a) + scale_down(b);
    return fabs(sum) <= DBL_MAX / SCALE ? (extended){sum * SCALE, false} : (extended){sum, true};
}

static inline extended subtract_extended(extended a, extended b)
{
    return add_extended(a, (extended){-b.value, b.is_scaled});
}

static inline double convert_to_output(extended number)
{
    return number.is_scaled ? fj_get_overflowed_output(number.value * (SCALE / 2)) : number.value;
}

static inline double evaluate_carry(extended_carry carry)
{
    return convert_to_output(add_extended(carry.high, add_extended(carry.low, carry.strip)));
}

static extended_carry load_carry(fj_sum_carries carries, size_t segment)
{
    uint64_t flags = carries.range_flags[segment];
    return (extended_carry){{carries.high[segment], flags & HIGH_IS_SCALED},
                            {carries.low[segment], flags & LOW_IS_SCALED},
                            {carries.strip[segment], flags & STRIP_IS_SCALED}};
}

static void store_carry(fj_sum_carries carries, size_t segment, extended_carry carry)
{
    double high = carry.high.value, low = carry.low.value, strip = carry.strip.value;
    carries.high[segment] = high;
    carries.low[segment] = low;
    carries.strip[segment] = strip;
    carries.range_flags[segment] =
        (carry.high.is_scaled ? HIGH_IS_SCALED : 0) | (carry.low.is_scaled ? LOW_IS_SCALED : 0) |
        (carry.strip.is_scaled ? STRIP_IS_SCALED : 0) |
        (isfinite(high) && !isfinite(high + (low + strip)) ? SUM_IS_SCALED : 0);
}

double fj_get_extended_sum(fj_sum_carries carries, size_t segment)
{
    if (carries.range_flags[segment] == 0)
        return carries.high[segment] + (carries.low[segment] + carries.strip[segment]);
    return evaluate_carry(load_carry(carries, segment));
}

/* Knuth's TwoSum. */
void fj_finish_extended_strip(fj_sum_carries carries, size_t segment)
{
    extended_carry carry = load_carry(carries, segment);
    extended addend = add_extended(carry.low, carry.strip), sum = add_extended(carry.high, addend);
    extended rounded_addend = subtract_extended(sum, carry.high);
    extended error =
        add_extended(subtract_extended(carry.high, subtract_extended(sum, rounded_addend)),
                     subtract_extended(addend, rounded_addend));
    store_carry(carries, segment, (extended_carry){.high = sum, .low = error});
}

static inline double load_addend(const char *source, bool skips_nan)
{
    double value = fj_load_scalar(source, FJ_F64).f64;
    return skips_nan && isnan(value) ? 0 : value;
}

void fj_scan_extended_sum(const fj_scan_mode *shared_mode, const fj_scan_tile *tile, size_t segment,
                          size_t begin, size_t end, void *carry_bytes)
{
    const fj_scan_mode mode = *shared_mode;
    fj_sum_carries carries = fj_get_sum_carries(carry_bytes, tile->segment_count);
    const char *in = tile->in + (ptrdiff_t)segment * tile->in_segment_stride;
    char *out = tile->out + (ptrdiff_t)segment * tile->out_segment_stride;
    ptrdiff_t in_stride = tile->in_stride, out_stride = tile->out_stride;
    extended_carry carry = load_carry(carries, segment);
    extended completed_trees = carry.strip, subtree_sums[FJ_SCAN_TREE_HEIGHT] = {};
    double output = fj_get_extended_sum(carries, segment);

    /* The sum of the infinite and NaN inputs, which hides all finite ones. */
    double non_finite_sum = carries.range_flags[segment] == 0 && !isfinite(output) ? output : 0;
    for (ptrdiff_t index = (ptrdiff_t)begin; index < (ptrdiff_t)end; index++) {
        extended sum = {load_addend(in + index * in_stride, mode.skips_nan), false};
        double previous = output;
        if (isfinite(sum.value) && non_finite_sum == 0) {
            for (int level = 0; level < FJ_SCAN_TREE_HEIGHT; level++) {
                if (index >> level & 1)
                    sum = add_extended(sum, subtree_sums[level]);
                else
                    subtree_sums[level] = sum;
            }
            carry.strip = add_extended(completed_trees, sum);
            output = evaluate_carry(carry);
        } else if (!isfinite(sum.value)) {
            output = non_finite_sum += sum.value;
        }
        fj_store_float(out + index * out_stride, FJ_F64, mode.is_exclusive ? previous : output);
    }
    store_carry(carries, segment,
                non_finite_sum == 0 ? carry : (extended_carry){.high.value = non_finite_sum});
}
