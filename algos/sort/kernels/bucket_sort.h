/* Serial distribution sorts of order keys, for templates: a counting sort for a dense range, and a
 * bucket sort with fixed-capacity bins for uniformly distributed keys. */
#ifndef FJ_SORT_BUCKET_SORT_H
#define FJ_SORT_BUCKET_SORT_H

#include "algos/sort/kernels/bitonic_sort.h"

typedef struct sort_scratch {
    elem *memory;
    size_t capacity;     /* in keys */
    bool has_float_keys; /* the order keys encode floating-point values */
    bool is_skewed;      /* a bucket sort of an enclosing subarray has overflowed */
} sort_scratch;

static void sort_order_keys(elem *keys, size_t count, elem min_key, elem max_key,
                            sort_scratch scratch);

/* ---- Counting sort ---- */

static bool can_sort_by_counting(size_t count, elem_bits span, sort_scratch scratch)
{
    /* Up to a span of 16, four levels of quicksort are faster. */
    return span > 16 && span < count / 2 && span < scratch.capacity && count <= ELEM_HIGHEST;
}

static void sort_by_counting(elem *keys, size_t count, elem min_key, size_t span,
                             sort_scratch scratch)
{
    elem *counts = scratch.memory, *end = keys + count;
    memset(counts, 0, (span + 1) * sizeof *counts);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        counts[get_span(min_key, keys[i])]++;
    for (size_t offset = 0; offset <= span; offset++) {
        vec copies = vec_splat(min_key + (elem)offset);
        elem *run_end = keys + counts[offset];
        if (FJ_LIKELY(end - run_end >= LANES)) {
            do
                vec_store(keys, copies);
            while ((keys += LANES) < run_end);
        } else {
            while (keys < run_end)
                *keys++ = copies[0];
        }
        keys = run_end;
    }
}

/* ---- Bucket sort: scatter the keys into bins, then sort one bin in each vector lane ---- */

enum {
    SAMPLE_COUNT = 16,
    BIN_CAPACITY = MAX_ROWS,
    MEAN_BIN_SIZE = 9,
    KEYS_PER_SPILL = 8,      /* at most one key in this many may overflow its bin */
    SCRATCH_OVERHEAD = 1200, /* in keys: for rounding, and for one batch that spills entirely */
    COARSE_OFFSET_BITS = 18,
    SCALE_BITS = 20, /* leaves 12 bits for a bin index */
    KEYS_PER_CACHE_LINE = FJ_CACHE_LINE / sizeof(elem)
};

static_assert(FJ_MAX_SCRATCH_CAPACITY * 2 / 5 / MEAN_BIN_SIZE <= 1 << (32 - SCALE_BITS),
              "a scaled offset must fit in 32 bits");

typedef struct spilled_key {
    elem key;
    uint32_t entry; /* its index in `entries`, if bins were unbounded */
} spilled_key;

typedef struct bin_table {
    size_t count;    /* a multiple of LANES */
    uint32_t stride; /* key i of bin b is entries[i * stride + b] */
    /* A key's bin is ((key - min_key) >> shift) * scale >> SCALE_BITS, or if scales_floats,
     * (its value - float_origin) * float_scale. */
    elem min_key;
    unsigned shift;
    uint32_t scale;
    bool scales_floats;
    elem_float float_origin, float_scale;
    elem *entries;
    uint32_t *cursors; /* each bin's next entry; then its size; then its offset in the output */
    spilled_key *spills, *spills_end;
} bin_table;

static double decode_float(elem key)
{
    return decode_floats(vec_splat(key))[0];
}

/* The maximum key count whose bin_table fits in `scratch`. */
static size_t get_max_bucket_sort_count(sort_scratch scratch)
{
    return scratch.capacity < SCRATCH_OVERHEAD ? 0 : (scratch.capacity - SCRATCH_OVERHEAD) * 2 / 5;
}

static bin_table make_bin_table(size_t count, elem min_key, elem max_key, bool scales_floats,
                                sort_scratch scratch)
{
    bin_table bins = {.count = fj_div_up(count / MEAN_BIN_SIZE, LANES) * LANES,
                      .min_key = min_key,
                      .scales_floats = scales_floats};
    /* An odd number of cache lines maps a bin's entries to different cache sets. */
    bins.stride = (uint32_t)(fj_div_up(bins.count, KEYS_PER_CACHE_LINE) | 1) * KEYS_PER_CACHE_LINE;
    if (scales_floats) {
        double min = decode_float(min_key), max = decode_float(max_key);
        bins.float_origin = (elem_float)min;
        bins.float_scale = (elem_float)(((double)bins.count - 0.25) / (max - min));
    } else {
        elem_bits span = get_span(min_key, max_key);
        bins.shift = (unsigned)FJ_MAX_OF(64 - __builtin_clzll(span) - COARSE_OFFSET_BITS, 0);
        bins.scale = (uint32_t)((bins.count << SCALE_BITS) - 1) / (uint32_t)(span >> bins.shift);
    }
    bins.entries = scratch.memory;
    bins.cursors = (uint32_t *)(scratch.memory + BIN_CAPACITY * bins.stride);
    bins.spills = bins.spills_end =
        (spilled_key *)(bins.cursors + bins.count + KEYS_PER_CACHE_LINE);
    return bins;
}

ALWAYS_INLINE void compute_bin_indices(const bin_table *bins, vec keys, uint32_t *output)
{
    lanes_u32 indices;
    if (bins->scales_floats) {
        vec_float scaled = (decode_floats(keys) - bins->float_origin) * bins->float_scale;
        indices = (lanes_u32) __builtin_convertvector(scaled, lanes_i32);
    } else {
        vec_bits offsets = ((vec_bits)keys - (elem_bits)bins->min_key) >> bins->shift;
        indices = __builtin_convertvector(offsets, lanes_u32) * bins->scale >> SCALE_BITS;
    }
    memcpy(output, &indices, sizeof indices);
}

/* Leaves the bin sizes in `cursors`. Returns false if too many keys spill. */
[[gnu::noinline]] static bool scatter_into_bins(bin_table *table, const elem *keys, size_t count)
{
    enum { BATCH_LENGTH = 128 };
    const bin_table bins = *table;
    uint32_t entry_count = BIN_CAPACITY * bins.stride;
    for (uint32_t bin = 0; bin < bins.count; bin++)
        bins.cursors[bin] = bin;
    spilled_key *spill = bins.spills;
    for (size_t offset = 0, length; offset < count; offset += length, keys += length) {
        alignas(FJ_CACHE_LINE) uint32_t indices[BATCH_LENGTH + LANES];
        length = FJ_MIN_OF(count - offset, BATCH_LENGTH);
        size_t vectorized_count = length - length % LANES;
        for (size_t i = 0; i < vectorized_count; i += LANES)
            compute_bin_indices(&bins, vec_load(keys + i), indices + i);
        if (vectorized_count < length)
            compute_bin_indices(
                &bins,
                vec_load_masked(keys + vectorized_count, length % LANES, vec_splat(bins.min_key)),
                indices + vectorized_count);
        /* The subarray after this one is usually sorted next. */
        prefetch_keys(keys, count, BATCH_LENGTH);
#pragma GCC unroll 8
        for (size_t i = 0; i < length; i++) {
            size_t bin = indices[i];
            uint32_t entry = bins.cursors[bin];
            bins.cursors[bin] = entry + bins.stride;
            if (FJ_LIKELY(entry < entry_count))
                bins.entries[entry] = keys[i];
            else
                *spill++ = (spilled_key){keys[i], entry};
        }
        /* Uniform keys spill only near the end, so the limit grows quadratically to fail early. */
        size_t spill_count = (size_t)(spill - bins.spills), end = offset + length;
        if (spill_count > BIN_CAPACITY &&
            (spill_count - BIN_CAPACITY) * KEYS_PER_SPILL * count > end * end)
            return false;
    }
    table->spills_end = spill;
    /* A vectorizable division by the stride. It is exact, because sizes are far below 2^24. */
    float reciprocal = 1 / (float)bins.stride;
    for (int32_t bin = 0; bin < (int32_t)bins.count; bin++)
        bins.cursors[bin] =
            (uint32_t)(int32_t)((float)((int32_t)bins.cursors[bin] - bin) * reciprocal + 0.5F);
    return true;
}

/* Writes each bin's entries to `keys` in sorted order, followed by a gap for its spilled keys. */
static void sort_and_store_bins(bin_table bins, elem *keys, size_t count)
{
    /* Each bin stores BIN_CAPACITY keys, over the previous bin's padding. Stores that would overrun
     * the array go to `tail`, which represents keys[tail_offset, count + BIN_CAPACITY). */
    elem tail[2 * BIN_CAPACITY];
    size_t offset = 0, tail_offset = count - BIN_CAPACITY;
    for (size_t first_bin = 0; first_bin < bins.count; first_bin += LANES) {
        lanes_i32 narrow_sizes;
        memcpy(&narrow_sizes, bins.cursors + first_bin, sizeof narrow_sizes);
        vec sizes = __builtin_convertvector(narrow_sizes, vec), rows[BIN_CAPACITY];
        EACH_ROW (row, BIN_CAPACITY) {
            vec entries = vec_load(bins.entries + (size_t)row * bins.stride + first_bin);
            rows[row] = vec_select_greater(sizes, vec_splat(row), entries, vec_splat(ELEM_HIGHEST));
        }
        vec_sort_columns(rows, BIN_CAPACITY);
        transpose_rows(rows, BIN_CAPACITY);
        EACH_ROW (lane, LANES) {
            elem *output =
                FJ_LIKELY(offset <= tail_offset) ? keys + offset : tail + (offset - tail_offset);
            EACH_ROW (i, BIN_CAPACITY / LANES)
                vec_store(output + i * LANES, rows[lane * (BIN_CAPACITY / LANES) + i]);
            size_t size = bins.cursors[first_bin + (size_t)lane];
            bins.cursors[first_bin + (size_t)lane] = (uint32_t)offset;
            offset += size;
        }
    }
    size_t bin = bins.count;
    bins.cursors[bin] = (uint32_t)count;
    while (bins.cursors[bin - 1] > tail_offset)
        bin--;
    offset = bins.cursors[bin];
    memcpy(keys + offset, tail + (offset - tail_offset), (count - offset) * sizeof *keys);
}

static void sort_overflowed_bins(const bin_table *bins, elem *keys, elem max_key)
{
    for (const spilled_key *spill = bins->spills; spill < bins->spills_end; spill++)
        keys[bins->cursors[spill->entry % bins->stride] + spill->entry / bins->stride] = spill->key;
    for (const spilled_key *spill = bins->spills; spill < bins->spills_end; spill++) {
        /* Below the stride only for a bin's first spill. */
        size_t bin = spill->entry - BIN_CAPACITY * bins->stride;
        if (bin < bins->stride)
            sort_order_keys(keys + bins->cursors[bin], bins->cursors[bin + 1] - bins->cursors[bin],
                            bins->min_key, max_key, (sort_scratch){});
    }
}

/* Tests three order statistics of a sample, as offsets in [0, span], against a uniform
 * distribution. */
static bool is_plausibly_uniform(double lower, double median, double upper, double span)
{
    return 3 * (upper - lower) > span && 6 * median > span && 6 * median < 5 * span;
}

/* Halved, so that the conversion is a signed one. */
static double get_half_span(elem min, elem max)
{
    return (double)(elem)(get_span(min, max) / 2);
}

typedef enum { NONUNIFORM, UNIFORM_ORDER_KEYS, UNIFORM_FLOATS } key_distribution;

static key_distribution estimate_distribution(const elem *sample, elem min_key, elem max_key,
                                              bool has_float_keys)
{
    int duplicate_count = 0;
    for (int i = 1; i < SAMPLE_COUNT; i++)
        duplicate_count += sample[i] == sample[i - 1];
    if (duplicate_count > 1)
        return NONUNIFORM;
    elem lower = sample[2], median = sample[SAMPLE_COUNT / 2], upper = sample[SAMPLE_COUNT - 3];

    /* Within one binade, order keys are already linear in their values. */
    bool is_finite = min_key > ELEM_LOWEST && max_key < INFINITY_BITS - MANTISSA_MASK;
    if (has_float_keys && is_finite && ((min_key - 1) ^ (max_key - 1)) & ~MANTISSA_MASK) {
        double min = decode_float(min_key), max = decode_float(max_key);
        if (fj_can_scale_floats(min, max) &&
            is_plausibly_uniform(decode_float(lower) - min, decode_float(median) - min,
                                 decode_float(upper) - min, max - min))
            return UNIFORM_FLOATS;
    }
    return is_plausibly_uniform(get_half_span(min_key, lower), get_half_span(min_key, median),
                                get_half_span(min_key, upper), get_half_span(min_key, max_key))
               ? UNIFORM_ORDER_KEYS
               : NONUNIFORM;
}

/* max_key - min_key must exceed the bin count. Returns false, with `keys` unchanged, if they are
 * too skewed. */
static bool sort_by_buckets(elem *keys, size_t count, elem min_key, elem max_key,
                            bool scales_floats, sort_scratch scratch)
{
    bin_table bins = make_bin_table(count, min_key, max_key, scales_floats, scratch);
    if (!scatter_into_bins(&bins, keys, count))
        return false;
    sort_and_store_bins(bins, keys, count);
    sort_overflowed_bins(&bins, keys, max_key);
    return true;
}

#endif
