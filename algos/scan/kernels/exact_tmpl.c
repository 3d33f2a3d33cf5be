/* Scans with an exactly associative operator: all integer operations, and floating-point minimum
 * and maximum. An inner scan is a Kogge-Stone scan in registers, continued across vectors as a
 * sliding window, which leaves one operation on the loop-carried dependency. */
#include "algos/scan/kernels/exact_ops.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/stream.h"
#include "core/engine.h"

enum {
    ELEM_SIZE = sizeof(elem),
    MAX_LANES_LOG2 = 6,
    MIN_VECTOR_LANES = VEC_HAS_MASK_REGISTERS ? 5 : LANES,
    VECTORIZES_INNER = LANES > 2, /* two lanes do not amortize the shuffles */
    MIN_VECTORIZED_SEGMENT_LENGTH = 64,
    WARM_UP_BYTES = 256, /* after which a new maximum is rare in most data */
};

ALWAYS_INLINE elem load_element(const char *source)
{
    return *(const unaligned_elem *)source;
}

ALWAYS_INLINE void store_element(char *destination, elem value)
{
    *(unaligned_elem *)destination = value;
}

/* `count` is below LANES only if VEC_HAS_MASK_REGISTERS. */
ALWAYS_INLINE vec load_lanes(const void *source, size_t count)
{
    return VEC_HAS_MASK_REGISTERS ? vec_load_masked(source, count, (vec){}) : vec_load(source);
}

ALWAYS_INLINE void store_lanes(void *destination, size_t count, vec values)
{
    if (VEC_HAS_MASK_REGISTERS)
        vec_store_masked(destination, count, values);
    else
        vec_store(destination, values);
}

ALWAYS_INLINE void store_vector(char *destination, vec values, bool is_streaming)
{
    if (FJ_UNLIKELY(is_streaming))
        stream_store(destination, &values, sizeof values);
    else
        vec_store(destination, values);
}

ALWAYS_INLINE vec_bits shift_in_keys(vec_bits previous, vec_bits keys, size_t shift_bytes)
{
    return (vec_bits)vec_shift_in((vec_u8)previous, (vec_u8)keys, shift_bytes);
}

/* ---- Scan ---- */

/* The previous vector's input to each Kogge-Stone step. */
typedef struct window_state {
    vec_bits step_inputs[MAX_LANES_LOG2];
} window_state;

ALWAYS_INLINE window_state make_empty_window(op_traits op)
{
    vec_bits identity = splat_key(op.identity);
    return (window_state){{identity, identity, identity, identity, identity, identity}};
}

/* Combines each key with the LANES - 1 keys that precede it. */
ALWAYS_INLINE vec_bits slide_window(op_traits op, window_state *window, vec_bits keys)
{
#pragma GCC unroll 6
    for (size_t step = 0; step < MAX_LANES_LOG2; step++) {
        if (ELEM_SIZE << step >= VEC_BYTES)
            break;
        vec_bits shifted = shift_in_keys(window->step_inputs[step], keys, ELEM_SIZE << step);
        window->step_inputs[step] = keys;
        keys = combine_vectors(op, keys, shifted);
    }
    return keys;
}

typedef struct vector_scan_state {
    window_state window;
    vec_bits carries; /* for each lane, the prefix before its window */
    vec_bits overflow_flags;
} vector_scan_state;

ALWAYS_INLINE vec scan_vector(op_traits op, vector_scan_state *state, vec_bits keys)
{
    vec_bits carries = state->carries, windows = slide_window(op, &state->window, keys);
    vec_bits prefixes = state->carries = combine_vectors(op, carries, windows);
    state->overflow_flags |= flag_overflows(op, keys, prefixes);
    /* Restarting the window from a broadcast carry is faster on SSE2, which has no two-vector
     * shift, and lets scan_inner() test for a new maximum. */
    if (op.kind == OP_MAX || VEC_BYTES == 16) {
        state->carries =
            combine_vectors(op, carries, (vec_bits)vec_broadcast_last((vec_u8)windows, ELEM_SIZE));
        state->window = make_empty_window(op);
    }
    if (op.is_exclusive)
        prefixes = is_sum(op.kind) ? prefixes - keys : shift_in_keys(carries, prefixes, ELEM_SIZE);
    return decode_keys(op, prefixes);
}

/* Negates the floating-point values of a minimum. */
ALWAYS_INLINE vec orient_values(op_traits op, vec values)
{
    return (vec)((vec_bits)values ^ splat_key(op.is_inverted ? SIGN_BIT : 0));
}

/* One floating-point comparison with this bound is cheaper than encoding keys. It is the oriented
 * `maximum`, or the next lower value for -0.0, which compares equal to the greater +0.0. */
ALWAYS_INLINE vec make_bound(op_traits op, vec maximum)
{
    vec_bits bits = (vec_bits)orient_values(op, maximum);
    return (vec)(bits - (vec_bits)(bits == SIGN_BIT));
}

ALWAYS_INLINE bool are_all_set(vec_mask mask)
{
    return vec_mask_bits(mask) == UINT64_MAX >> (64 - LANES);
}

ALWAYS_INLINE bool are_within_bound(op_traits op, vec values, vec bound)
{
    return ELEM_IS_FLOAT && are_all_set((vec_mask)(orient_values(op, values) <= bound));
}

/* Whether the CPU's floating-point maximum orders these as their keys do: no NaN, and no zeros. */
ALWAYS_INLINE bool has_native_order(vec values, vec maximum)
{
    vec magnitudes = (vec)((vec_bits)values & (elem_bits)~SIGN_BIT);
    return are_all_set((vec_mask)((magnitudes > 0) & (maximum <= vec_splat(ELEM_HIGHEST))));
}

/* As scan_vector() for such values, with no keys. */
ALWAYS_INLINE vec scan_native_maximum(op_traits op, vec values, vec *maximum)
{
    vec carries = orient_values(op, *maximum), windows = orient_values(op, values);
#pragma GCC unroll 6
    for (size_t shift = ELEM_SIZE; shift < VEC_BYTES; shift *= 2)
        windows = vec_max(windows, (vec)shift_in_keys((vec_bits)vec_splat(ELEM_LOWEST),
                                                      (vec_bits)windows, shift));
    vec prefixes = vec_max(carries, windows);
    *maximum =
        orient_values(op, vec_max(carries, (vec)vec_broadcast_last((vec_u8)windows, ELEM_SIZE)));
    if (op.is_exclusive)
        prefixes = (vec)shift_in_keys((vec_bits)carries, (vec_bits)prefixes, ELEM_SIZE);
    return orient_values(op, prefixes);
}

/* Scans contiguous elements, and returns the new carry. `length` is a multiple of LANES unless
 * VEC_HAS_MASK_REGISTERS. */
ALWAYS_INLINE elem_bits scan_inner(op_traits op, const fj_scan_tile *tile, const char *in,
                                   char *out, size_t length, elem_bits carry,
                                   vec_bits *overflow_flags)
{
    vector_scan_state state = {make_empty_window(op), splat_key(carry), *overflow_flags};
    vec maximum = decode_keys(op, state.carries), bound = make_bound(op, maximum);
    size_t vectorized_bytes = length / LANES * VEC_BYTES, tail_length = length % LANES;
    for (size_t offset = 0; offset < vectorized_bytes; offset += VEC_BYTES) {
        fj_prefetch_cache_line(in + offset, tile->prefetch_offset);
        vec values = vec_load(in + offset);
        bool may_skip = op.kind == OP_MAX && offset >= WARM_UP_BYTES;
        if (may_skip && FJ_LIKELY(are_within_bound(op, values, bound))) {
            store_vector(out + offset, maximum, tile->is_streaming);
            continue;
        }
        if (ELEM_IS_FLOAT && has_native_order(values, maximum)) {
            store_vector(out + offset, scan_native_maximum(op, values, &maximum),
                         tile->is_streaming);
            bound = make_bound(op, maximum);
            continue;
        }
        if (ELEM_IS_FLOAT)
            state.carries = encode_keys(op, maximum);
        vec_bits keys = encode_keys(op, values);
        if (may_skip && !vec_any_greater(keys, state.carries)) {
            store_vector(out + offset, maximum, tile->is_streaming);
            bound = make_bound(op, maximum);
        } else {
            store_vector(out + offset, scan_vector(op, &state, keys), tile->is_streaming);
            maximum = decode_keys(op, state.carries);
        }
    }
    if (ELEM_IS_FLOAT)
        state.carries = encode_keys(op, maximum);
    if (tail_length != 0 && VEC_HAS_MASK_REGISTERS) {
        vec_bits keys = encode_keys(op, load_lanes(in + vectorized_bytes, tail_length));
        keys = vec_keep_first(keys ^ op.identity, tail_length) ^ op.identity;
        store_lanes(out + vectorized_bytes, tail_length, scan_vector(op, &state, keys));
    }
    *overflow_flags = state.overflow_flags;
    return state.carries[LANES - 1];
}

/* Scans up to LANES adjacent segments from `segment` on. */
ALWAYS_INLINE void scan_outer(op_traits op, const fj_scan_tile *tile, size_t segment, elem *carries,
                              vec_bits *overflow_flags)
{
    const char *in = tile->in + segment * ELEM_SIZE;
    char *out = tile->out + segment * ELEM_SIZE;
    size_t lane_count = FJ_MIN_OF(tile->segment_count - segment, LANES);
    ptrdiff_t length = (ptrdiff_t)tile->length;
    vec_bits prefixes = encode_keys(op, load_lanes(carries + segment, lane_count));
    for (ptrdiff_t i = 0; i < length; i++) {
        fj_prefetch_cache_line(in, (i + length) * tile->in_stride);
        fj_prefetch_cache_line(out, (i + length) * tile->out_stride);
        vec_bits keys = encode_keys(op, load_lanes(in + i * tile->in_stride, lane_count));
        vec_bits next = combine_vectors(op, prefixes, keys);
        *overflow_flags |= flag_overflows(op, keys, next);
        store_lanes(out + i * tile->out_stride, lane_count,
                    decode_keys(op, op.is_exclusive ? prefixes : next));
        prefixes = next;
    }
    store_lanes(carries + segment, lane_count, decode_keys(op, prefixes));
    if (tile->writes_total)
        store_lanes(out + length * tile->out_stride, lane_count, decode_keys(op, prefixes));
}

/* Scans one segment from index `begin` on. Returns false if an output overflows. */
ALWAYS_INLINE bool scan_scalars(op_traits op, bool is_exclusive, const fj_scan_tile *tile,
                                const char *in, char *out, size_t begin, elem_bits *carry)
{
#pragma GCC unroll 2
    for (ptrdiff_t i = (ptrdiff_t)begin; i < (ptrdiff_t)tile->length; i++) {
        elem_bits key = encode_key(op, load_element(in + i * tile->in_stride));
        elem_bits next = combine_keys(op, *carry, key);
        if (FJ_UNLIKELY(would_overflow(op, *carry, key)))
            return false;
        store_element(out + i * tile->out_stride, decode_key(op, is_exclusive ? *carry : next));
        *carry = next;
    }
    return true;
}

ALWAYS_INLINE bool scan_specialized(op_kind kind, const fj_scan_mode *mode,
                                    const fj_scan_tile *shared_tile, elem *carries)
{
    const op_traits op = make_op_traits(kind, mode);
    const fj_scan_tile tile = *shared_tile; /* a copy, which stores to the output cannot alias */
    vec_bits overflow_flags = {};

    size_t segment = 0, vectorized_length = 0;
    if (kind != OP_CHECKED_PRODUCT && tile.in_segment_stride == ELEM_SIZE &&
        tile.out_segment_stride == ELEM_SIZE)
        for (; segment + MIN_VECTOR_LANES <= tile.segment_count; segment += LANES)
            scan_outer(op, &tile, segment, carries, &overflow_flags);
    if (kind != OP_CHECKED_PRODUCT && VECTORIZES_INNER && tile.in_stride == ELEM_SIZE &&
        tile.out_stride == ELEM_SIZE)
        vectorized_length = VEC_HAS_MASK_REGISTERS && tile.length >= MIN_VECTOR_LANES
                                ? tile.length
                                : tile.length / LANES * LANES;

    for (; segment < tile.segment_count; segment++) {
        const char *in = tile.in + (ptrdiff_t)segment * tile.in_segment_stride;
        char *out = tile.out + (ptrdiff_t)segment * tile.out_segment_stride;
        elem_bits carry = encode_key(op, carries[segment]);
        if (vectorized_length != 0)
            carry = scan_inner(op, &tile, in, out, vectorized_length, carry, &overflow_flags);
        if (!(op.is_exclusive ? scan_scalars(op, true, &tile, in, out, vectorized_length, &carry)
                              : scan_scalars(op, false, &tile, in, out, vectorized_length, &carry)))
            return false;
        carries[segment] = decode_key(op, carry);
        if (tile.writes_total)
            store_element(out + (ptrdiff_t)tile.length * tile.out_stride, decode_key(op, carry));
    }
    return !has_overflow_flag(op, overflow_flags);
}

/* The operator without an overflow check. Totals need none, because the scan detects overflow. */
static op_kind get_unchecked_kind(fj_op op)
{
    if (ELEM_IS_FLOAT || op == FJ_MIN || op == FJ_MAX)
        return OP_MAX;
    if (op == FJ_SUM || op == FJ_PRODUCT)
        return op == FJ_SUM ? OP_WRAPPING_SUM : OP_WRAPPING_PRODUCT;
    return op == FJ_XOR ? OP_XOR : OP_OR;
}

static op_kind get_checked_kind(const fj_scan_mode *mode)
{
    op_kind kind = get_unchecked_kind(mode->op);
    if (mode->wraps || (kind != OP_WRAPPING_SUM && kind != OP_WRAPPING_PRODUCT))
        return kind;
    return kind == OP_WRAPPING_PRODUCT ? OP_CHECKED_PRODUCT
           : mode->is_input_signed     ? OP_SIGNED_SUM
           : mode->is_output_signed    ? OP_MIXED_SUM
                                       : OP_UNSIGNED_SUM;
}

/* Returns function(kind, mode, ...), where `kind` is a constant. */
#define RETURN_SPECIALIZED(function, mode, ...)                                                    \
    switch (get_checked_kind(mode)) {                                                              \
    case OP_WRAPPING_SUM:                                                                          \
        return function(OP_WRAPPING_SUM, mode, __VA_ARGS__);                                       \
    case OP_UNSIGNED_SUM:                                                                          \
        return function(OP_UNSIGNED_SUM, mode, __VA_ARGS__);                                       \
    case OP_MIXED_SUM:                                                                             \
        return function(OP_MIXED_SUM, mode, __VA_ARGS__);                                          \
    case OP_SIGNED_SUM:                                                                            \
        return function(OP_SIGNED_SUM, mode, __VA_ARGS__);                                         \
    case OP_WRAPPING_PRODUCT:                                                                      \
        return function(OP_WRAPPING_PRODUCT, mode, __VA_ARGS__);                                   \
    case OP_CHECKED_PRODUCT:                                                                       \
        return function(OP_CHECKED_PRODUCT, mode, __VA_ARGS__);                                    \
    case OP_OR:                                                                                    \
        return function(OP_OR, mode, __VA_ARGS__);                                                 \
    case OP_XOR:                                                                                   \
        return function(OP_XOR, mode, __VA_ARGS__);                                                \
    default:                                                                                       \
        return function(OP_MAX, mode, __VA_ARGS__);                                                \
    }

static bool scan_tile(const fj_scan_mode *mode, const fj_scan_tile *tile,
                      void *carries){RETURN_SPECIALIZED(scan_specialized, mode, tile, carries)}

ALWAYS_INLINE
    bool scan_ragged_specialized(op_kind kind, const fj_scan_mode *mode, fj_scan_tile tile,
                                 const uint64_t *offsets, const char *start)
{
    const op_traits op = make_op_traits(kind, mode);
    const elem_bits start_key = encode_key(op, load_element(start));
    for (size_t segment = 0, index = 0, first = offsets[0]; segment < tile.segment_count;
         segment++) {
        fj_prefetch_range(tile.in + index * ELEM_SIZE, tile.prefetch_offset, 16 * ELEM_SIZE,
                          FJ_PREFETCH_L1);
        elem_bits carry = start_key;
        for (size_t end = offsets[segment + 1] - first; index < end; index++) {
            elem_bits key = encode_key(op, load_element(tile.in + index * ELEM_SIZE));
            elem_bits next = combine_keys(op, carry, key);
            if (FJ_UNLIKELY(would_overflow(op, carry, key)))
                return false;
            store_element(tile.out + index * ELEM_SIZE,
                          decode_key(op, op.is_exclusive ? carry : next));
            carry = next;
        }
    }
    return true;
}

static bool scan_ragged(const fj_scan_mode *mode, const fj_scan_tile *tile, const uint64_t *offsets,
                        const void *start)
{
    /* Vectorizing each segment is faster if they are long. */
    if (tile->length >= tile->segment_count * MIN_VECTORIZED_SEGMENT_LENGTH)
        return false;
    RETURN_SPECIALIZED(scan_ragged_specialized, mode, *tile, offsets, start)
}

/* ---- Reduce. A total is a key xor the identity, so that zero bytes are an empty total. ---- */

ALWAYS_INLINE void reduce_outer(op_traits op, const fj_scan_tile *tile, size_t segment,
                                elem_bits *totals)
{
    const char *in = tile->in + segment * ELEM_SIZE;
    size_t lane_count = FJ_MIN_OF(tile->segment_count - segment, LANES);
    ptrdiff_t length = (ptrdiff_t)tile->length;
    vec_bits keys = (vec_bits)load_lanes(totals + segment, lane_count) ^ op.identity;
    for (ptrdiff_t i = 0; i < length; i++) {
        fj_prefetch_cache_line(in, (i + length) * tile->in_stride);
        keys = combine_vectors(op, keys,
                               encode_keys(op, load_lanes(in + i * tile->in_stride, lane_count)));
    }
    store_lanes(totals + segment, lane_count, (vec)(keys ^ op.identity));
}

ALWAYS_INLINE elem_bits reduce_inner(op_traits op, const char *in, ptrdiff_t stride,
                                     ptrdiff_t length, elem_bits total)
{
    ptrdiff_t index = 0;
    if (stride == ELEM_SIZE) {
        vec_bits identity = splat_key(op.identity);
        vec_bits partials[4] = {identity, identity, identity, identity};
        for (; index + 4 * LANES <= length; index += 4 * LANES)
            for (ptrdiff_t i = 0; i < 4; i++)
                partials[i] = combine_vectors(
                    op, partials[i],
                    encode_keys(op, vec_load(in + (index + i * LANES) * ELEM_SIZE)));
        vec_bits keys = combine_vectors(op, combine_vectors(op, partials[0], partials[1]),
                                        combine_vectors(op, partials[2], partials[3]));
        window_state window = make_empty_window(op);
        total = combine_keys(op, total, slide_window(op, &window, keys)[LANES - 1]);
    }
    for (; index < length; index++)
        total = combine_keys(op, total, encode_key(op, load_element(in + index * stride)));
    return total;
}

ALWAYS_INLINE void reduce_specialized(op_kind kind, const fj_scan_mode *mode,
                                      const fj_scan_tile *shared_tile, elem_bits *totals)
{
    const op_traits op = make_op_traits(kind, mode);
    const fj_scan_tile tile = *shared_tile;
    size_t segment = 0;
    for (; tile.in_segment_stride == ELEM_SIZE && segment + MIN_VECTOR_LANES <= tile.segment_count;
         segment += LANES)
        reduce_outer(op, &tile, segment, totals);
    for (; segment < tile.segment_count; segment++)
        totals[segment] =
            op.identity ^ reduce_inner(op, tile.in + (ptrdiff_t)segment * tile.in_segment_stride,
                                       tile.in_stride, (ptrdiff_t)tile.length,
                                       totals[segment] ^ op.identity);
}

static void reduce_tile(const fj_scan_mode *mode, const fj_scan_tile *tile, void *totals)
{
    op_kind kind = get_unchecked_kind(mode->op);
    if (kind == OP_WRAPPING_SUM)
        reduce_specialized(OP_WRAPPING_SUM, mode, tile, totals);
    else if (kind == OP_WRAPPING_PRODUCT)
        reduce_specialized(OP_WRAPPING_PRODUCT, mode, tile, totals);
    else if (kind == OP_OR)
        reduce_specialized(OP_OR, mode, tile, totals);
    else if (kind == OP_XOR)
        reduce_specialized(OP_XOR, mode, tile, totals);
    else
        reduce_specialized(OP_MAX, mode, tile, totals);
}

static bool propagate_carries(const fj_scan_mode *mode, void *carries, const void *totals,
                              size_t segment_count, size_t)
{
    const op_traits op = make_op_traits(get_unchecked_kind(mode->op), mode);
    elem *values = carries;
    const elem_bits *keys = totals;
    for (size_t i = 0; i < segment_count; i++)
        values[i] =
            decode_key(op, combine_keys(op, encode_key(op, values[i]), keys[i] ^ op.identity));
    return true;
}

const struct fj_scan_kernels INSTANCE(fj_exact_scan) = {.scan = scan_tile,
                                                        .scan_ragged = scan_ragged,
                                                        .reduce = reduce_tile,
                                                        .propagate = propagate_carries,
                                                        .carry_size = ELEM_SIZE,
                                                        .min_vector_lanes = MIN_VECTOR_LANES};
