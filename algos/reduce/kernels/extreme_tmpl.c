/* Minimum and argmin of order keys. The key policy turns them into maximum and argmax, and gives
 * NaN the minimum key, or the maximum key if it is skipped. */
#include "algos/common/order_key_lanes.h"
#include "algos/reduce/kernels/template.h"

typedef elem_signed order_key;

constexpr order_key MAX_KEY = FJ_MAX_KEY(ELEM_BITS);
constexpr order_key MIN_KEY = ~MAX_KEY;

ALWAYS_INLINE fj_key_policy get_key_policy(unsigned mode)
{
    return fj_make_key_policy(fj_get_extreme_key_flags(mode), ELEM_BITS);
}

ALWAYS_INLINE elem_signed get_bits(elem value)
{
    elem_signed bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE void store_widened(fj_scalar64 *output, elem value)
{
#if ELEM_IS_FLOAT
    output->f64 = value;
#else
    output->u64 = (uint64_t)value;
#endif
}

ALWAYS_INLINE order_key min_key(order_key a, order_key b)
{
    return a < b ? a : b;
}

ALWAYS_INLINE order_key reduce_min_lanes(vec_signed keys)
{
    order_key lanes[LANES], min = MAX_KEY;
    memcpy(lanes, &keys, sizeof lanes);
    VECTORIZE_LANES
    for (int i = 0; i < LANES; i++)
        min = min_key(min, lanes[i]);
    return min;
}

static order_key find_min_key_scalar(const unaligned_elem *values, size_t count, unsigned mode)
{
    fj_key_policy policy = get_key_policy(mode);
    order_key min = MAX_KEY;
    for (size_t i = 0; i < count; i++)
        min = min_key(min, elem_to_order_key(values[i], policy));
    return min;
}

/* ---- Inner kernels. The last vector overlaps earlier ones, which cannot change a minimum. ---- */

/* A floating-point minimum is cheaper than computing keys, but ignores NaN and the sign of zero. */
typedef struct min_state {
#if ELEM_IS_FLOAT
    vec min;
#else
    vec_signed min;
#endif
    vec_signed sign_bits;
    vec nan_detector; /* the sum of floating-point elements */
} min_state;

/* `xor_mask` negates a floating-point value for a maximum, or turns an integer into its key. */
ALWAYS_INLINE min_state load_min_state(const unaligned_elem *source, order_key xor_mask,
                                       bool skip_nan)
{
    typedef typeof((min_state){}.min) operand;
    operand values = (operand)((vec_signed)vec_load(source) ^ xor_mask);
    if (skip_nan)
        values = vec_min(values, (operand)vec_splat(ELEM_HIGHEST));
    return (min_state){values, (vec_signed)values, ELEM_IS_FLOAT ? (vec)values : (vec){}};
}

ALWAYS_INLINE min_state combine_states(min_state a, min_state b)
{
    return (min_state){vec_min(a.min, b.min), a.sign_bits | b.sign_bits,
                       a.nan_detector + b.nan_detector};
}

/* Reads the vectors of `schedule`, and elements [schedule.covered_count, count). For floating
 * point, the result is unreliable if it is MIN_KEY or the key of infinity. */
ALWAYS_INLINE order_key find_min_key_vector(const unaligned_elem *values, size_t count,
                                            vector_schedule schedule, unsigned mode, bool skip_nan)
{
    order_key xor_mask = get_key_xor_mask(get_key_policy(mode)) & (ELEM_IS_FLOAT ? MIN_KEY : -1);
    min_state state = load_min_state(values + count - LANES, xor_mask, skip_nan);
    for (size_t index = 0; index < schedule.end; index += schedule.step) {
        const unaligned_elem *source = values + index;
        prefetch_vectors(schedule, source);
        min_state a = load_min_state(source, xor_mask, skip_nan);
        min_state b = load_min_state(source + schedule.distance, xor_mask, skip_nan);
        min_state c = load_min_state(source + 2 * schedule.distance, xor_mask, skip_nan);
        min_state d = load_min_state(source + 3 * schedule.distance, xor_mask, skip_nan);
        state = combine_states(state, combine_states(combine_states(a, b), combine_states(c, d)));
    }
    size_t index = schedule.covered_count;
    for (; index + LANES < count; index += LANES)
        state = combine_states(state, load_min_state(values + index, xor_mask, skip_nan));
    vec_signed keys = (vec_signed)state.min;
#if ELEM_IS_FLOAT
    keys |= state.sign_bits & MIN_KEY;
    keys = FJ_TOTAL_ORDER_KEY(keys, ELEM_BITS);
    if (!skip_nan) {
        /* NOLINTNEXTLINE(misc-redundant-expression): tests for NaN */
        vec_mask is_nan = state.nan_detector != state.nan_detector;
        keys = (keys & ~is_nan) | (is_nan & MIN_KEY);
    }
#endif
    return reduce_min_lanes(keys);
}

/* Returns false if the result is unreliable. */
ALWAYS_INLINE bool try_find_min_key(const unaligned_elem *values, size_t count,
                                    vector_schedule schedule, unsigned mode, order_key *min)
{
    *min = ELEM_IS_FLOAT && (mode & FJ_MODE_SKIP_NAN)
               ? find_min_key_vector(values, count, schedule, mode, true)
               : find_min_key_vector(values, count, schedule, mode, false);
    /* Opposite infinities also sum to NaN, and a skipped NaN was replaced by infinity. */
    return !ELEM_IS_FLOAT || (*min != MIN_KEY && *min != get_bits(ELEM_HIGHEST));
}

static order_key find_min_key(const unaligned_elem *values, size_t count, unsigned mode)
{
    order_key min;
    return count >= LANES && try_find_min_key(values, count, schedule_vectors(count), mode, &min)
               ? min
               : find_min_key_scalar(values, count, mode);
}

static void min_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    store_widened(output.data,
                  elem_from_order_key(find_min_key(values, count, mode), get_key_policy(mode)));
}

/* The first index with the bits of `target`, or with any NaN if `target` is NaN. It must exist. */
static size_t find_first_index(const unaligned_elem *values, size_t count, elem target)
{
    elem_signed bits = get_bits(target);
    if (ELEM_BITS == 8)
        return (size_t)((const unaligned_elem *)memchr(values, bits, count) - values);
    size_t index = 0;
#if ELEM_IS_FLOAT
    if (isnan(target)) {
        while (!isnan(values[index]))
            index++;
        return index;
    }
#endif
    if (count < LANES) {
        for (size_t i = count; i-- != 0;)
            index = get_bits(values[i]) == bits ? i : index;
        return index;
    }
    vec_signed first_indices = (vec_signed){} + MAX_KEY;
    for (index = count; index != 0;) {
        index -= FJ_MIN_OF(index, LANES);
        vec_mask is_equal = (vec_signed)vec_load(values + index) == bits;
        first_indices =
            (first_indices & ~is_equal) | ((vec_iota() + (elem_signed)index) & is_equal);
    }
    return (size_t)reduce_min_lanes(first_indices);
}

enum { CHUNK_LENGTH = 4096 / sizeof(elem) };

/* Returns the minimum key of 4 * `distance` elements, and the start of the first chunk that has it.
 * A stripe is one chunk from each quarter, and is read as four streams. */
static order_key find_min_chunk_in_streams(const unaligned_elem *values, size_t distance,
                                           unsigned mode, size_t *min_chunk)
{
    order_key stripe_keys[FJ_MAX_INNER_BYTES / sizeof(elem) / CHUNK_LENGTH / 4], min = MAX_KEY;
    size_t stripe_count = distance / CHUNK_LENGTH;
    for (size_t stripe = 0; stripe < stripe_count; stripe++) {
        const unaligned_elem *chunk = values + stripe * CHUNK_LENGTH;
        vector_schedule schedule = {distance, LANES, CHUNK_LENGTH, CHUNK_LENGTH};
        order_key key;
        if (!try_find_min_key(chunk, CHUNK_LENGTH, schedule, mode, &key)) {
            key = MAX_KEY;
            for (size_t quarter = 0; quarter < 4; quarter++)
                key = min_key(key, find_min_key(chunk + quarter * distance, CHUNK_LENGTH, mode));
        }
        stripe_keys[stripe] = key;
        min = min_key(min, key);
    }
    for (size_t quarter = 0; quarter < 4; quarter++) {
        for (size_t stripe = 0; stripe < stripe_count; stripe++) {
            *min_chunk = quarter * distance + stripe * CHUNK_LENGTH;
            if (stripe_keys[stripe] == min &&
                find_min_key(values + *min_chunk, CHUNK_LENGTH, mode) == min)
                return min;
        }
    }
    return min;
}

/* Searches for the index only in the chunk that has the minimum. */
static void argmin_inner(const void *data, size_t count, unsigned mode, fj_partials output)
{
    const unaligned_elem *values = data;
    order_key min = MAX_KEY;
    size_t min_chunk = 0, chunk = 0;
    if (count * sizeof(elem) >= 4 * MIN_MULTISTREAM_BYTES) {
        chunk = count - count % (4 * CHUNK_LENGTH);
        min = find_min_chunk_in_streams(values, chunk / 4, mode, &min_chunk);
    }
    for (; chunk < count; chunk += CHUNK_LENGTH) {
        order_key key =
            find_min_key(values + chunk, FJ_MIN_OF((size_t)CHUNK_LENGTH, count - chunk), mode);
        min_chunk = key < min ? chunk : min_chunk;
        min = min_key(min, key);
    }
    elem value = elem_from_order_key(min, get_key_policy(mode));
    store_widened(fj_get_field(output, FJ_VALUE), value);
    fj_get_field(output, FJ_INDEX)->u64 =
        min_chunk + find_first_index(values + min_chunk,
                                     FJ_MIN_OF((size_t)CHUNK_LENGTH, count - min_chunk), value);
}

/* ---- Outer kernels ---- */

[[gnu::noinline]] static void decode_keys(const order_key *keys, size_t count, unsigned mode,
                                          fj_scalar64 *restrict output)
{
    fj_key_policy policy = get_key_policy(mode);
    if (!ELEM_IS_FLOAT && (mode & FJ_MODE_UNWIDENED))
        for (size_t k = 0; k < count; k++)
            ((unaligned_elem *)output)[k] = elem_from_order_key(keys[k], policy);
    else
        for (size_t k = 0; k < count; k++)
            store_widened(&output[k], elem_from_order_key(keys[k], policy));
}

static void min_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    size_t column_count = get_column_count(tile);
    fj_key_policy policy = get_key_policy(mode);
    order_key min[FJ_MAX_TILE_COLUMNS];
    for (size_t k = 0; k < column_count; k++)
        min[k] = MAX_KEY;
    for (size_t row = 0; row < tile->row_count; row += 4) {
        four_rows rows = get_four_rows(tile, row, get_row(tile, row));
        for (size_t k = 0; k < column_count; k++) {
            order_key ab =
                min_key(elem_to_order_key(rows.a[k], policy), elem_to_order_key(rows.b[k], policy));
            order_key cd =
                min_key(elem_to_order_key(rows.c[k], policy), elem_to_order_key(rows.d[k], policy));
            min[k] = min_key(min[k], min_key(ab, cd));
        }
    }
    decode_keys(min, column_count, mode, output.data);
}

static void argmin_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
#if ELEM_BITS == 8
    typedef int16_t row_index;
#else
    typedef elem_signed row_index;
#endif
    size_t column_count = get_column_count(tile);
    fj_key_policy policy = get_key_policy(mode);
    order_key min[FJ_MAX_TILE_COLUMNS];
    row_index min_rows[FJ_MAX_TILE_COLUMNS];
    for (size_t k = 0; k < column_count; k++) {
        min[k] = MAX_KEY;
        min_rows[k] = 0;
    }
    for (size_t row = 0; row < tile->row_count; row++) {
        const unaligned_elem *values = get_row(tile, row);
        for (size_t k = 0; k < column_count; k++) {
            order_key key = elem_to_order_key(values[k], policy);
            row_index is_less = (row_index) - (key < min[k]);
            min_rows[k] = (row_index)((min_rows[k] & ~is_less) | ((row_index)row & is_less));
            min[k] = min_key(min[k], key);
        }
    }
    decode_keys(min, column_count, mode, fj_get_field(output, FJ_VALUE));
    fj_scalar64 *indices = fj_get_field(output, FJ_INDEX);
    for (size_t k = 0; k < column_count; k++)
        indices[k].i64 = min_rows[k];
}

const struct fj_extreme_kernels INSTANCE(fj_extreme_kernels) = {
    .min = {min_inner, min_outer},
    .argmin = {argmin_inner, argmin_outer},
};
