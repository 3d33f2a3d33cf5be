/* Prefix sums of floating-point elements, in `double`, with a fixed association.
 *
 * An output is high + (low + (strip + prefix)). `prefix` comes from a Sklansky scan of a tree of 8
 * elements, `strip` is the sum of the strip's earlier trees, and high + low is the compensated sum
 * of the earlier strips. Each level continues from the value that it last contributed to an output,
 * so the sum is monotonic. Inner and outer scans perform the same additions on every tier.
 *
 * Any overflow makes an output non-finite. extended_sum.c then repeats those additions, so an outer
 * scan tests its outputs before it stores them, and an inner scan in place saves its inputs. */
#include "algos/scan/kernels/extended_range.h"
#include "algos/scan/kernels/float_lanes.h"
#include "core/engine.h"

enum {
    TREE_LENGTH = FJ_SCAN_TREE_LENGTH,
    STRIP_LENGTH = FJ_SCAN_STRIP_LENGTH,
    TREE_VECTORS = TREE_LENGTH / F64_LANES,
    MIN_INNER_LENGTH = 3 * TREE_LENGTH, /* amortizes starting an inner scan */
    PIPELINE_LAG = 8 * TREE_LENGTH,     /* in elements */
    CAN_OVERFLOW = ELEM_BITS == 64,     /* floats cannot overflow a sum in double */
};

ALWAYS_INLINE bool is_extended(const fj_sum_carries *carries, size_t segment, size_t segment_count)
{
    uint64_t flags = 0;
    for (size_t i = 0; CAN_OVERFLOW && i < segment_count; i++)
        flags |= carries->range_flags[segment + i];
    return FJ_UNLIKELY(flags != 0);
}

ALWAYS_INLINE vec_f64 broadcast_last(vec_f64 values)
{
    return (vec_f64)vec_broadcast_last((vec_u8)values, sizeof(double));
}

ALWAYS_INLINE vec_f64 load_addends(const char *source, lane_layout layout, bool skips_nan)
{
    vec_f64 values = load_lanes(source, layout);
    return skips_nan ? replace_nans(values, 0) : values;
}

/* False if the non-finite sums only repeat `previous`, an earlier correct sum. That keeps the
 * remainder of a segment with an infinite or NaN input vectorized. */
ALWAYS_INLINE bool may_have_overflowed(const vec_f64 sums[TREE_LENGTH], vec_f64 previous)
{
    vec_f64 flags = {};
#pragma GCC unroll 8
    for (size_t i = 0; i < TREE_LENGTH; i++)
        flags *= (vec_f64)((vec_u8)sums[i] & (vec_u8)(sums[i] != previous));
    return CAN_OVERFLOW && vec_any_nan_f64(vec_select_nan_f64(previous, (vec_f64){}, flags));
}

/* ---- Scan ---- */

/* a + b, given a vector of ones that the compiler cannot see. A scan is bound by its additions, and
 * recent x86 cores have FMA units besides their adders. */
ALWAYS_INLINE vec_f64 add_with_fma(vec_f64 a, vec_f64 b, [[maybe_unused]] vec_f64 ones)
{
#ifdef __FMA__
    return vec_multiply_add_f64(a, ones, b);
#else
    return a + b;
#endif
}

ALWAYS_INLINE void scan_tree(vec_f64 tree[TREE_VECTORS])
{
    for (size_t i = 0; i < TREE_VECTORS; i++)
        for (size_t half_bytes = sizeof(double); half_bytes < VEC_BYTES; half_bytes *= 2)
            tree[i] += (vec_f64)vec_broadcast_to_upper_halves((vec_u8)tree[i], half_bytes);
    for (size_t half = 1; half < TREE_VECTORS; half *= 2)
        for (size_t i = 0; i < TREE_VECTORS; i++)
            if (i & half)
                tree[i] += broadcast_last(tree[(i & ~(half - 1)) - 1]);
}

/* One segment, and the carries and overflow flags of an inner scan of it. */
typedef struct inner_scan {
    fj_scan_mode mode;
    const char *in;
    char *out;
    lane_layout in_layout, out_layout;
    ptrdiff_t prefetch_offset;
    double *addends; /* receives a copy of the inputs, unless it is nullptr */
    vec_f64 high, low, strip, previous, ones;
    vec_f64 flags[TREE_VECTORS]; /* zero times each sum */
} inner_scan;

/* Stores the prefix sums within the tree at `index`. */
ALWAYS_INLINE void scan_inputs(const inner_scan *scan, ptrdiff_t index, vec_f64 tree[TREE_VECTORS])
{
    if (scan->in_layout.is_contiguous)
        fj_prefetch_cache_line(scan->in + index * ELEM_SIZE, scan->prefetch_offset);
    vec_f64 values[TREE_VECTORS];
    for (ptrdiff_t i = 0; i < TREE_VECTORS; i++, index += F64_LANES) {
        values[i] = load_addends(scan->in + index * scan->in_layout.stride, scan->in_layout,
                                 scan->mode.skips_nan);
        if (CAN_OVERFLOW && scan->addends)
            memcpy(scan->addends + index, &values[i], sizeof values[i]);
    }
    scan_tree(values);
    for (ptrdiff_t i = 0; i < TREE_VECTORS; i++)
        tree[i] = values[i];
}

ALWAYS_INLINE void store_outputs(inner_scan *scan, ptrdiff_t index,
                                 const vec_f64 tree[TREE_VECTORS], vec_f64 tree_sum)
{
    for (ptrdiff_t i = 0; i < TREE_VECTORS; i++, index += F64_LANES) {
        vec_f64 sums = add_with_fma(scan->high, scan->low + (scan->strip + tree[i]), scan->ones);
        store_lanes(scan->out + index * scan->out_layout.stride, scan->out_layout,
                    scan->mode.is_exclusive ? (vec_f64)vec_shift_in((vec_u8)scan->previous,
                                                                    (vec_u8)sums, sizeof(double))
                                            : sums);
        scan->flags[i] = CAN_OVERFLOW ? scan->flags[i] * sums : sums;
        scan->previous = sums;
    }
    scan->strip += tree_sum;
}

/* Software pipelining, because a tree's whole dependency chain is too long for the CPU to overlap
 * many of them. `length` is at least PIPELINE_LAG. */
ALWAYS_INLINE void scan_pipelined(inner_scan *scan, ptrdiff_t length)
{
    alignas(VEC_BYTES) double trees[STRIP_LENGTH];
    size_t head = 0, tail = 0;
    for (; head < PIPELINE_LAG; head += TREE_LENGTH)
        scan_inputs(scan, (ptrdiff_t)head, (vec_f64 *)&trees[head]);
    for (; head < (size_t)length; head += TREE_LENGTH, tail += TREE_LENGTH) {
        scan_inputs(scan, (ptrdiff_t)head, (vec_f64 *)&trees[head]);
        store_outputs(scan, (ptrdiff_t)tail, (vec_f64 *)&trees[tail],
                      vec_splat_f64(trees[tail + TREE_LENGTH - 1]));
    }
    for (; tail < (size_t)length; tail += TREE_LENGTH)
        store_outputs(scan, (ptrdiff_t)tail, (vec_f64 *)&trees[tail],
                      vec_splat_f64(trees[tail + TREE_LENGTH - 1]));
}

/* Scans elements [begin, end) of one segment, which are complete trees of one strip. Returns false
 * if any sum is NaN or could be an overflow. */
ALWAYS_INLINE bool scan_inner(fj_scan_mode mode, const fj_scan_tile *tile, size_t segment,
                              size_t begin, size_t end, const fj_sum_carries *carries,
                              double *addends, bool is_contiguous, bool is_streaming,
                              bool is_pipelined)
{
    static const volatile double one = 1;
    ptrdiff_t in_stride = is_contiguous ? ELEM_SIZE : tile->in_stride;
    ptrdiff_t out_stride = is_contiguous ? ELEM_SIZE : tile->out_stride;
    inner_scan scan = {.mode = mode,
                       .in = tile->in + (ptrdiff_t)segment * tile->in_segment_stride +
                             (ptrdiff_t)begin * in_stride,
                       .out = tile->out + (ptrdiff_t)segment * tile->out_segment_stride +
                              (ptrdiff_t)begin * out_stride,
                       .in_layout = {is_contiguous, in_stride, F64_LANES},
                       .out_layout = {is_contiguous, out_stride, F64_LANES, is_streaming},
                       .prefetch_offset = tile->prefetch_offset,
                       .addends = addends,
                       .high = vec_splat_f64(carries->high[segment]),
                       .low = vec_splat_f64(carries->low[segment]),
                       .strip = vec_splat_f64(carries->strip[segment]),
                       .ones = vec_splat_f64(one)};
    scan.previous = scan.high + (scan.low + scan.strip);
    ptrdiff_t length = (ptrdiff_t)(end - begin);
    if (is_pipelined)
        scan_pipelined(&scan, length);
    for (ptrdiff_t index = 0; !is_pipelined && index < length; index += TREE_LENGTH) {
        vec_f64 tree[TREE_VECTORS];
        scan_inputs(&scan, index, tree);
        store_outputs(&scan, index, tree, broadcast_last(tree[TREE_VECTORS - 1]));
    }
    carries->strip[segment] = scan.strip[0];
    for (size_t i = 1; i < TREE_VECTORS; i++)
        scan.flags[0] += scan.flags[i];
    return !vec_any_nan_f64(scan.flags[0]);
}

/* Canonicalizes the NaNs in outputs [begin, end) of a segment. Returns whether there are any. */
[[gnu::noinline]] static bool canonicalize_outputs(const fj_scan_tile *tile, size_t segment,
                                                   size_t begin, size_t end)
{
    lane_layout layout = {tile->out_stride == ELEM_SIZE, tile->out_stride, F64_LANES};
    char *out = tile->out + (ptrdiff_t)segment * tile->out_segment_stride;
    bool has_nan = false;
    for (ptrdiff_t index = (ptrdiff_t)begin; index < (ptrdiff_t)end; index += F64_LANES) {
        vec_f64 outputs = load_lanes(out + index * layout.stride, layout);
        has_nan |= vec_any_nan_f64(outputs);
        store_lanes(out + index * layout.stride, layout, replace_nans(outputs, NAN));
    }
    return has_nan;
}

[[gnu::noinline]] static void scan_extended(const fj_scan_mode *mode, const fj_scan_tile *tile,
                                            size_t segment, size_t begin, size_t end,
                                            void *carry_bytes)
{
    for (; begin < end; begin += TREE_LENGTH)
        fj_scan_extended_sum(mode, tile, segment, begin, FJ_MIN_OF(begin + TREE_LENGTH, end),
                             carry_bytes);
}

/* As scan_inner(), in any range. Stores to the output cannot alias `copy`, which equals *tile. */
ALWAYS_INLINE void scan_trees(const fj_scan_mode *mode, const fj_scan_tile *tile,
                              const fj_scan_tile copy, size_t segment, size_t begin, size_t end,
                              void *carry_bytes)
{
    const fj_sum_carries carries = fj_get_sum_carries(carry_bytes, copy.segment_count);
    alignas(VEC_BYTES) double addends[STRIP_LENGTH];
    fj_scan_tile source;
    if (!is_extended(&carries, segment, 1)) {
        double strip = carries.strip[segment],
               previous = carries.high[segment] + (carries.low[segment] + strip);
        bool is_contiguous = copy.in_stride == ELEM_SIZE && copy.out_stride == ELEM_SIZE;
        bool is_streaming = copy.is_streaming && isfinite(previous);
        bool is_plain = is_contiguous && is_default_mode(mode);
        double *saved = CAN_OVERFLOW && copy.in == copy.out ? addends : nullptr;
        bool is_finite;
#define SCAN_INNER(mode, ...) scan_inner(mode, &copy, segment, begin, end, &carries, __VA_ARGS__)
        /* A streaming tile is never in place. */
        if (is_plain && end - begin >= 2 * PIPELINE_LAG)
            is_finite = is_streaming ? SCAN_INNER((fj_scan_mode){}, nullptr, true, true, true)
                                     : SCAN_INNER((fj_scan_mode){}, saved, true, false, true);
        else if (is_plain && !saved && !is_streaming)
            is_finite = SCAN_INNER((fj_scan_mode){}, nullptr, true, false, false);
        else
            is_finite = is_contiguous ? SCAN_INNER(*mode, saved, true, is_streaming, false)
                                      : SCAN_INNER(*mode, saved, false, false, false);
        if (FJ_LIKELY(is_finite))
            return;
        bool has_nan = canonicalize_outputs(tile, segment, begin, end) ||
                       isnan(carries.high[segment] + carries.strip[segment]);
        if ((!has_nan && isinf(previous)) || isnan(previous) || !CAN_OVERFLOW)
            return;
        carries.strip[segment] = strip;
        if (saved) {
            source = *tile;
            source.in = (const char *)((uintptr_t)addends - begin * sizeof(double));
            source.in_stride = sizeof(double);
            source.in_segment_stride = 0;
            tile = &source;
        }
    }
    scan_extended(mode, tile, segment, begin, end, carry_bytes);
}

/* Up to F64_LANES segments, with one in each lane, and their position in an outer scan. */
typedef struct outer_scan {
    const char *in;
    char *out;
    lane_layout in_layout, out_layout;
    vec_f64 high, low, strip;
} outer_scan;

/* Scans the next tree, of `length` elements. Returns false, and changes nothing, if that needs the
 * extended range. */
ALWAYS_INLINE bool scan_outer_tree(fj_scan_mode mode, const fj_scan_tile *tile, outer_scan *scan,
                                   size_t length)
{
    vec_f64 previous = scan->high + (scan->low + scan->strip), strip = {}, flags = {};
    vec_f64 subtree_sums[FJ_SCAN_TREE_HEIGHT] = {}; /* of the latest complete 1, 2 and 4 elements */
    vec_f64 sums[TREE_LENGTH] = {};
    const char *in = scan->in;
#pragma GCC unroll 8
    for (size_t i = 0; i < TREE_LENGTH; i++, in += tile->in_stride) {
        if (i == length)
            break;
        __asm__("" : "+r"(in)); /* one pointer, not a spilled offset for each row */
        if (scan->in_layout.is_contiguous)
            fj_prefetch_cache_line(in, (ptrdiff_t)tile->length * tile->in_stride);
        vec_f64 prefix = load_addends(in, scan->in_layout, mode.skips_nan);
        for (unsigned level = 0; level < FJ_SCAN_TREE_HEIGHT; level++) {
            if (i >> level & 1)
                prefix += subtree_sums[level];
            else
                subtree_sums[level] = prefix;
        }
        strip = scan->strip + prefix;
        sums[i] = scan->high + (scan->low + strip);
        /* NaN if any sum is NaN, or an infinity that could be an overflow. */
        flags = CAN_OVERFLOW ? flags * sums[i] : sums[i];
    }
    if (FJ_UNLIKELY(vec_any_nan_f64(flags))) {
        if (may_have_overflowed(sums, previous))
            return false;
        previous = replace_nans(previous, NAN);
#pragma GCC unroll 8
        for (size_t i = 0; i < TREE_LENGTH; i++)
            sums[i] = replace_nans(sums[i], NAN);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < TREE_LENGTH; i++, scan->out += tile->out_stride) {
        if (i == length)
            break;
        __asm__("" : "+r"(scan->out));
        if (scan->out_layout.is_contiguous)
            fj_prefetch_cache_line(scan->out, (ptrdiff_t)tile->length * tile->out_stride);
        store_lanes(scan->out, scan->out_layout, mode.is_exclusive ? previous : sums[i]);
        previous = sums[i];
    }
    scan->in = in;
    scan->strip = strip;
    return true;
}

/* Scans elements [begin, end), within one strip, of segments [first_segment, end_segment). Their
 * number is a multiple of `lane_count`. */
ALWAYS_INLINE void scan_outer(const fj_scan_mode *shared_mode, const fj_scan_tile *shared_tile,
                              size_t first_segment, size_t end_segment, size_t lane_count,
                              size_t begin, size_t end, void *carry_bytes, bool is_contiguous)
{
    /* Copies, which stores to the output cannot alias. */
    const fj_scan_mode mode = *shared_mode;
    fj_scan_tile tile = *shared_tile;
    if (is_contiguous)
        tile.in_segment_stride = tile.out_segment_stride = ELEM_SIZE;
    const fj_sum_carries carries = fj_get_sum_carries(carry_bytes, tile.segment_count);
    lane_layout layout = {is_contiguous, tile.in_segment_stride, lane_count};
    for (size_t segment = first_segment; segment < end_segment; segment += lane_count) {
        size_t index = begin;
        if (!is_extended(&carries, segment, lane_count)) {
            outer_scan scan = {tile.in + (ptrdiff_t)segment * tile.in_segment_stride +
                                   (ptrdiff_t)begin * tile.in_stride,
                               tile.out + (ptrdiff_t)segment * tile.out_segment_stride +
                                   (ptrdiff_t)begin * tile.out_stride,
                               layout,
                               {is_contiguous, tile.out_segment_stride, lane_count},
                               load_field(carries.high + segment, layout),
                               load_field(carries.low + segment, layout),
                               load_field(carries.strip + segment, layout)};
            while (is_contiguous && is_default_mode(&mode) && end - index >= TREE_LENGTH &&
                   scan_outer_tree((fj_scan_mode){}, &tile, &scan, TREE_LENGTH))
                index += TREE_LENGTH;
            while (index < end && scan_outer_tree(mode, &tile, &scan, end - index))
                index += TREE_LENGTH;
            store_field(carries.strip + segment, layout, scan.strip);
        }
        for (size_t lane = 0; FJ_UNLIKELY(index < end) && lane < lane_count; lane++)
            scan_extended(shared_mode, shared_tile, segment + lane, index, end, carry_bytes);
    }
}

/* Scans elements [begin, end) of the first `segment_count` segments, which are adjacent. */
[[gnu::noinline]] static void scan_adjacent_segments(const fj_scan_mode *mode,
                                                     const fj_scan_tile *tile, size_t segment_count,
                                                     size_t begin, size_t end, void *carry_bytes)
{
    scan_outer(mode, tile, 0, segment_count, F64_LANES, begin, end, carry_bytes, true);
}

/* Scans a few elements, [begin, end), of every segment from `segment` on, at any strides. */
[[gnu::noinline]] static void scan_short_ranges(const fj_scan_mode *mode, const fj_scan_tile *tile,
                                                size_t segment, size_t begin, size_t end,
                                                void *carry_bytes)
{
    size_t vectorized_end = tile->segment_count - (tile->segment_count - segment) % F64_LANES;
    scan_outer(mode, tile, segment, vectorized_end, F64_LANES, begin, end, carry_bytes, false);
    scan_outer(mode, tile, vectorized_end, tile->segment_count, 1, begin, end, carry_bytes, false);
}

/* Knuth's TwoSum: *high becomes the strip's last output, and *low its exact rounding error. */
ALWAYS_INLINE void add_strip(double *high, double *low, double strip)
{
    double addend = *low + strip, sum = *high + addend, rounded_addend = sum - *high;
    /* Dekker's FastTwoSum gives the same bits at half the latency, which bounds a look-back. */
    if (FJ_LIKELY(fabs(addend) <= fabs(*high) && fabs(*high) < 0x1p1022)) {
        *high = sum;
        *low = addend - rounded_addend;
        return;
    }
    double error = (*high - (sum - rounded_addend)) + (addend - rounded_addend);
    *high = sum;
    *low = isfinite(error) ? error : 0;
}

ALWAYS_INLINE void finish_strips(fj_sum_carries carries, size_t segment_count)
{
    for (size_t segment = 0; segment < segment_count; segment++) {
        if (is_extended(&carries, segment, 1)) {
            fj_finish_extended_strip(carries, segment);
        } else {
            add_strip(&carries.high[segment], &carries.low[segment], carries.strip[segment]);
            carries.strip[segment] = 0;
        }
    }
}

static void write_totals(const fj_scan_tile *tile, void *carry_bytes)
{
    fj_sum_carries carries = fj_get_sum_carries(carry_bytes, tile->segment_count);
    char *out = tile->out + (ptrdiff_t)tile->length * tile->out_stride;
    ptrdiff_t stride = tile->out_segment_stride;
    size_t segment_count = tile->segment_count, segment = 0;
    for (; stride == ELEM_SIZE && segment + F64_LANES <= segment_count &&
           !is_extended(&carries, segment, F64_LANES);
         segment += F64_LANES) {
        vec_f64 sums = load_field(carries.high + segment, CONTIGUOUS) +
                       (load_field(carries.low + segment, CONTIGUOUS) +
                        load_field(carries.strip + segment, CONTIGUOUS));
        store_lanes(out + segment * ELEM_SIZE, CONTIGUOUS, replace_nans(sums, NAN));
    }
    for (; segment < segment_count; segment++)
        store_element(out + (ptrdiff_t)segment * stride,
                      is_extended(&carries, segment, 1)
                          ? fj_get_extended_sum(carries, segment)
                          : carries.high[segment] +
                                (carries.low[segment] + carries.strip[segment]));
}

static bool scan_tile(const fj_scan_mode *shared_mode, const fj_scan_tile *shared_tile,
                      void *carry_bytes)
{
    const fj_scan_tile tile = *shared_tile; /* a copy, which stores to the output cannot alias */
    size_t outer_count =
        has_adjacent_segments(&tile) ? tile.segment_count / F64_LANES * F64_LANES : 0;
    for (size_t begin = 0, end; begin < tile.length; begin = end) {
        size_t strip_end = begin + STRIP_LENGTH - (tile.offset + begin) % STRIP_LENGTH;
        end = FJ_MIN_OF(strip_end, tile.length);
        bool is_short = tile.length < MIN_INNER_LENGTH && tile.segment_count >= F64_LANES;
        size_t trees_end = is_short ? begin : end / TREE_LENGTH * TREE_LENGTH;
        if (outer_count != 0)
            scan_adjacent_segments(shared_mode, shared_tile, outer_count, begin, end, carry_bytes);
        for (size_t segment = outer_count; begin < trees_end && segment < tile.segment_count;
             segment++)
            scan_trees(shared_mode, shared_tile, tile, segment, begin, trees_end, carry_bytes);
        if (trees_end < end && outer_count < tile.segment_count)
            scan_short_ranges(shared_mode, shared_tile, outer_count, trees_end, end, carry_bytes);
        if (end == strip_end)
            finish_strips(fj_get_sum_carries(carry_bytes, tile.segment_count), tile.segment_count);
    }
    if (tile.writes_total)
        write_totals(shared_tile, carry_bytes);
    return true;
}

/* One loop over all trees, so that no branch depends on a segment's length. A segment's last tree
 * extends into the next segments, which then overwrite those outputs. */
static bool scan_ragged(const fj_scan_mode *mode, const fj_scan_tile *tile, const uint64_t *offsets,
                        const void *)
{
    inner_scan scan = {*mode, tile->in, tile->out, CONTIGUOUS, CONTIGUOUS, tile->prefetch_offset};
    const uint64_t *end_offset = offsets + 1, *limit = end_offset + tile->segment_count;
    for (size_t index = 0, first = offsets[0]; end_offset != limit;) {
        vec_f64 tree[TREE_VECTORS], previous = scan.strip;
        scan_inputs(&scan, (ptrdiff_t)index, tree);
        fj_prefetch_cache_line(scan.out + index * ELEM_SIZE, scan.prefetch_offset);
        for (size_t i = 0; i < TREE_VECTORS; i++) {
            vec_f64 sums = scan.strip + tree[i];
            vec_u8 shifted = vec_shift_in((vec_u8)previous, (vec_u8)sums, sizeof(double));
            store_lanes(scan.out + (index + i * F64_LANES) * ELEM_SIZE, CONTIGUOUS,
                        scan.mode.is_exclusive ? (vec_f64)shifted : sums);
            scan.flags[i] *= previous = sums;
        }
        size_t end = *end_offset - first;
        int64_t is_last_tree = index + TREE_LENGTH >= end;
        scan.strip = (vec_f64)((vec_i64)(scan.strip + broadcast_last(tree[TREE_VECTORS - 1])) &
                               (is_last_tree - 1));
        index = FJ_MIN_OF(index + TREE_LENGTH, end);
        end_offset += is_last_tree;
    }
    for (size_t i = 1; i < TREE_VECTORS; i++)
        scan.flags[0] += scan.flags[i];
    return !vec_any_nan_f64(scan.flags[0]);
}

/* ---- Reduce: the sum of each strip, with the association of the scan ---- */

#define REDUCE_TREE(add, leaves)                                                                   \
    add(add(add((leaves)[0], (leaves)[1]), add((leaves)[2], (leaves)[3])),                         \
        add(add((leaves)[4], (leaves)[5]), add((leaves)[6], (leaves)[7])))
#define ADD(a, b) ((a) + (b))

/* Adds `length` elements of one segment to `strip`. */
ALWAYS_INLINE double reduce_inner(const char *in, ptrdiff_t stride, size_t length, bool skips_nan,
                                  double strip)
{
    enum { BATCH_LENGTH = TREE_LENGTH * F64_LANES };
    ptrdiff_t index = 0;
    for (; stride == ELEM_SIZE && index + BATCH_LENGTH <= (ptrdiff_t)length;
         index += BATCH_LENGTH) {
        vec_f64 batch[TREE_LENGTH];
        for (ptrdiff_t i = 0; i < TREE_LENGTH; i++)
            batch[i] =
                load_addends(in + (index + i * F64_LANES) * ELEM_SIZE, CONTIGUOUS, skips_nan);
        vec_f64 tree_sums = REDUCE_TREE(vec_add_pairs_f64, batch);
        for (size_t lane = 0; lane < F64_LANES; lane++)
            strip += tree_sums[lane];
    }
    for (; index < (ptrdiff_t)length; index += TREE_LENGTH) {
        double tree[TREE_LENGTH];
        for (ptrdiff_t i = 0; i < TREE_LENGTH; i++) {
            double value = load_element(in + (index + i) * stride);
            tree[i] = skips_nan && isnan(value) ? 0 : value;
        }
        strip += REDUCE_TREE(ADD, tree);
    }
    return strip;
}

/* The sums of F64_LANES consecutive strips of a contiguous segment. */
ALWAYS_INLINE vec_f64 reduce_strips(const char *in, bool skips_nan)
{
    vec_f64 strips = {};
    for (size_t index = 0; index < STRIP_LENGTH; index += TREE_LENGTH) {
        vec_f64 batch[TREE_LENGTH];
        for (size_t i = 0; i < TREE_LENGTH; i++) {
            size_t offset = i / TREE_VECTORS * STRIP_LENGTH + i % TREE_VECTORS * F64_LANES;
            batch[i] = load_addends(in + (index + offset) * ELEM_SIZE, CONTIGUOUS, skips_nan);
        }
        strips += REDUCE_TREE(vec_add_pairs_f64, batch);
    }
    return strips;
}

/* Adds `length` elements of F64_LANES adjacent segments to `strips`. */
ALWAYS_INLINE void reduce_outer(const char *in, ptrdiff_t stride, size_t length, bool skips_nan,
                                double *strips)
{
    vec_f64 sums = load_field(strips, CONTIGUOUS);
    for (ptrdiff_t index = 0; index < (ptrdiff_t)length; index += TREE_LENGTH) {
        vec_f64 rows[TREE_LENGTH];
        for (ptrdiff_t i = 0; i < TREE_LENGTH; i++) {
            fj_prefetch_cache_line(in, (index + i + (ptrdiff_t)length) * stride);
            rows[i] = load_addends(in + (index + i) * stride, CONTIGUOUS, skips_nan);
        }
        sums += REDUCE_TREE(ADD, rows);
    }
    store_field(strips, CONTIGUOUS, sums);
}

/* `totals` is indexed by strip, then by segment. */
ALWAYS_INLINE void reduce_specialized(const fj_scan_tile *tile, bool skips_nan, double *totals)
{
    enum { BATCH_LENGTH = F64_LANES * STRIP_LENGTH };
    size_t begin = 0;
    if (tile->segment_count == 1 && tile->in_stride == ELEM_SIZE &&
        tile->offset % STRIP_LENGTH == 0)
        for (; begin + BATCH_LENGTH <= tile->length; begin += BATCH_LENGTH)
            store_field(totals + (tile->offset + begin) / STRIP_LENGTH, CONTIGUOUS,
                        reduce_strips(tile->in + begin * ELEM_SIZE, skips_nan));
    for (size_t length; begin < tile->length; begin += length) {
        size_t offset = tile->offset + begin, segment = 0;
        length = FJ_MIN_OF(STRIP_LENGTH - offset % STRIP_LENGTH, tile->length - begin);
        double *strips = totals + offset / STRIP_LENGTH * tile->segment_count;
        const char *in = tile->in + (ptrdiff_t)begin * tile->in_stride;
        for (; tile->in_segment_stride == ELEM_SIZE && segment + F64_LANES <= tile->segment_count;
             segment += F64_LANES)
            reduce_outer(in + segment * ELEM_SIZE, tile->in_stride, length, skips_nan,
                         strips + segment);
        for (; segment < tile->segment_count; segment++)
            strips[segment] = reduce_inner(in + (ptrdiff_t)segment * tile->in_segment_stride,
                                           tile->in_stride, length, skips_nan, strips[segment]);
    }
}

static void reduce_tile(const fj_scan_mode *mode, const fj_scan_tile *tile, void *totals)
{
    if (mode->skips_nan)
        reduce_specialized(tile, true, totals);
    else
        reduce_specialized(tile, false, totals);
}

static bool propagate_carries(const fj_scan_mode *, void *carry_bytes, const void *totals,
                              size_t segment_count, size_t length)
{
    fj_sum_carries carries = fj_get_sum_carries(carry_bytes, segment_count);
    const double *strips = totals;
    for (size_t segment = 0; segment < segment_count; segment++) {
        double previous = carries.high[segment], high = previous, low = carries.low[segment];
        for (size_t strip = 0; strip < length / STRIP_LENGTH; strip++)
            add_strip(&high, &low, strips[strip * segment_count + segment]);
        /* Non-finite sums are absorbing, so the last shows any overflow. */
        if (is_extended(&carries, segment, 1) ||
            (CAN_OVERFLOW && !isfinite(high) && !isnan(previous) && high != previous))
            return false;
        carries.high[segment] = high;
        carries.low[segment] = low;
    }
    return true;
}

const struct fj_scan_kernels INSTANCE(fj_float_sum_scan) = {.scan = scan_tile,
                                                            .scan_ragged = scan_ragged,
                                                            .reduce = reduce_tile,
                                                            .propagate = propagate_carries,
                                                            .carry_size = FJ_SUM_CARRY_SIZE,
                                                            .min_vector_lanes = F64_LANES};
