/* Error-free splitting of a block's sum into two doubles: the ExtractVector transformation of Rump,
 * Ogita and Oishi. Adding a value to a much larger accumulator rounds it to a multiple of the
 * accumulator's ulp, so such parts add without error, and the remainder is exact too. */
#include "algos/reduce/kernels/ordered_sum.h"

/* An accumulator starts at 1.5 * 2^13 times the bound, so 2^11 values keep it in its binade. */
constexpr double ACCUMULATOR_SCALE = 0x1.8p13;
constexpr double REMAINDER_SCALE = 0x1p-40; /* half of that accumulator's ulp */
static_assert(FJ_ORDERED_BLOCK_LENGTH <= 1 << 11);

enum { UNROLL_COUNT = 4, STEP_LENGTH = UNROLL_COUNT * F64_LANES };
enum {
    STEP_BYTES = STEP_LENGTH * sizeof(elem),
    BLOCK_BYTES = FJ_ORDERED_BLOCK_LENGTH * sizeof(elem),
};

typedef struct split_state {
    vec_f64 high[UNROLL_COUNT], low[UNROLL_COUNT];
    vec_f64 max_magnitude, max_remainder;
} split_state;

/* Returns the remainder. */
ALWAYS_INLINE vec_f64 extract_upper_part(vec_f64 *accumulator, vec_f64 value)
{
    vec_f64 previous = *accumulator;
    *accumulator += value;
    return value - (*accumulator - previous);
}

ALWAYS_INLINE vec_f64 get_max_magnitude(vec_f64 a, vec_f64 b)
{
    return vec_max((vec_f64)((vec_i64)a & INT64_MAX), (vec_f64)((vec_i64)b & INT64_MAX));
}

/* Splits two vectors into accumulators `pair` and `pair + 1`. */
ALWAYS_INLINE void split_pair(split_state *state, int pair, const unaligned_elem *values,
                              void *remainders)
{
    vec_f64 a = load_as_f64(values, 0), b = load_as_f64(values + F64_LANES, 0);
    state->max_magnitude = vec_max(get_max_magnitude(a, b), state->max_magnitude);
    a = extract_upper_part(&state->low[pair], extract_upper_part(&state->high[pair], a));
    b = extract_upper_part(&state->low[pair + 1], extract_upper_part(&state->high[pair + 1], b));
    state->max_remainder = vec_max(get_max_magnitude(a, b), state->max_remainder);
    if (remainders) {
        memcpy(remainders, &a, sizeof a);
        memcpy((char *)remainders + sizeof a, &b, sizeof b);
    }
}

ALWAYS_INLINE double sum_parts(const vec_f64 *accumulators, double start)
{
    vec_f64 parts = ((accumulators[0] - start) + (accumulators[1] - start)) +
                    ((accumulators[2] - start) + (accumulators[3] - start));
    double sum = parts[0];
    for (int i = 1; i < F64_LANES; i++)
        sum += parts[i];
    return sum;
}

ALWAYS_INLINE double reduce_max_lanes(vec_f64 lanes)
{
    double max = lanes[0];
    for (int i = 1; i < F64_LANES; i++)
        max = FJ_MAX_OF(lanes[i], max);
    return max;
}

/* `remainders` is nullptr, or equal to `values`. The halves of the block are two streams. */
ALWAYS_INLINE fj_split_sum split_block(const unaligned_elem *values, size_t count, double bound,
                                       elem *remainders)
{
    double high_start = bound * ACCUMULATOR_SCALE, low_start = high_start * REMAINDER_SCALE;
    vec_f64 high = vec_splat_f64(high_start), low = vec_splat_f64(low_start);
    split_state state = {{high, high, high, high}, {low, low, low, low}};
    size_t tail_count = count % STEP_LENGTH, half = (count - tail_count) / 2;
    for (size_t index = 0; index < half; index += STEP_LENGTH / 2) {
        /* With this much arithmetic, too few loads are in flight to hide the memory latency. */
        if (!remainders) {
            fj_prefetch_range(values + index, BLOCK_BYTES, STEP_BYTES / 2, FJ_PREFETCH_L1);
            fj_prefetch_range(values + half + index, BLOCK_BYTES, STEP_BYTES / 2, FJ_PREFETCH_L1);
        }
        split_pair(&state, 0, values + index, remainders ? remainders + index : nullptr);
        split_pair(&state, 2, values + half + index,
                   remainders ? remainders + half + index : nullptr);
    }
    if (tail_count != 0) {
        elem tail[STEP_LENGTH] = {};
        memcpy(tail, (const void *)(values + 2 * half), tail_count * sizeof(elem));
        split_pair(&state, 0, tail, remainders ? tail : nullptr);
        split_pair(&state, 2, tail + STEP_LENGTH / 2,
                   remainders ? tail + STEP_LENGTH / 2 : nullptr);
        if (remainders)
            memcpy(remainders + 2 * half, tail, tail_count * sizeof(elem));
    }
    return (fj_split_sum){sum_parts(state.high, high_start), sum_parts(state.low, low_start),
                          reduce_max_lanes(state.max_magnitude),
                          reduce_max_lanes(state.max_remainder)};
}

static fj_split_sum split_sum(const void *values, size_t count, double bound)
{
    return split_block(values, count, bound, nullptr);
}

#if ELEM_BITS == 64
[[gnu::nonnull]] static fj_split_sum split_sum_in_place(double *values, size_t count, double bound)
{
    return split_block(values, count, bound, values);
}
#endif

const struct fj_exact_sum_kernels INSTANCE(fj_exact_sum_kernels) = {
    .split_sum = split_sum,
#if ELEM_BITS == 64
    .split_sum_in_place = split_sum_in_place,
#endif
};
