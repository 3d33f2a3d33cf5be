/* A serial vectorized quicksort, as in vqsort. A subarray leaves the recursion for a bitonic sort,
 * a counting sort or a bucket sort as soon as one of those applies. */
#include "algos/sort/kernels/bucket_sort.h"

enum {
    BATCH_VECTORS = 4, /* that a partition reads from one end at a time */
    BATCH_KEYS = BATCH_VECTORS * LANES,
    MIN_BUCKET_SORT_COUNT = 2 * MAX_BITONIC_COUNT + 64
};

/* For keys that are already encoded. */
static const fj_key_order identity_order = {};

/* ---- Encoding ---- */

/* Returns the range of the order keys, and stores them unless `output` is nullptr. */
ALWAYS_INLINE fj_key_range encode_array(const elem *keys, size_t count, fj_key_order order,
                                        elem *output)
{
    size_t remainder = count % LANES, vectorized_count = count - remainder;
    vec min =
        encode_keys(vec_load_masked(keys + vectorized_count, remainder, vec_splat(keys[0])), order);
    vec max = min;
    if (output)
        vec_store_masked(output + vectorized_count, remainder, min);
    for (size_t i = 0; i < vectorized_count; i += LANES) {
        vec encoded = encode_keys(vec_load(keys + i), order);
        if (output)
            vec_store(output + i, encoded);
        min = vec_min(min, encoded);
        max = vec_max(max, encoded);
    }
    EACH_ROW (step, __builtin_ctz(LANES)) {
        min = vec_min(min, permute_xor(min, (2 << step) - 1));
        max = vec_max(max, permute_xor(max, (2 << step) - 1));
    }
    return (fj_key_range){min[0], max[0]};
}

static fj_key_range find_range(const void *keys, size_t count, fj_key_order order)
{
    return encode_array(keys, count, order, nullptr);
}

static void decode_array(elem *keys, size_t count, fj_key_order order)
{
    size_t remainder = count % LANES, vectorized_count = count - remainder;
    for (size_t i = 0; i < vectorized_count; i += LANES)
        vec_store(keys + i, decode_keys(vec_load(keys + i), order));
    vec tail = vec_load_masked(keys + vectorized_count, remainder, (vec){});
    vec_store_masked(keys + vectorized_count, remainder, decode_keys(tail, order));
}

/* ---- Partitioning ---- */

/* In place, for a `count` of at least 2 * BATCH_KEYS. */
ALWAYS_INLINE size_t partition_vectorized(elem *keys, size_t count, fj_key_order order, elem pivot)
{
    /* Preloading one batch from each end leaves a gap there for the stores. */
    vec pivots = vec_splat(pivot), pending[2 * BATCH_VECTORS], batch[BATCH_VECTORS];
    elem *left = keys, *right = keys + count;
    const elem *unread = left + BATCH_KEYS, *unread_end = right - BATCH_KEYS;
    EACH_ROW (i, BATCH_VECTORS) {
        pending[i] = vec_load(left + i * LANES);
        pending[BATCH_VECTORS + i] = vec_load(unread_end + i * LANES);
    }
    size_t remainder = count % BATCH_KEYS;
    EACH_ROW (i, BATCH_VECTORS)
        batch[i] = vec_load(unread + i * LANES);
    unread += remainder;
    EACH_ROW (i, BATCH_VECTORS) {
        size_t offset = FJ_MIN_OF((size_t)i * LANES, remainder);
        vec_partition_store(batch[i], encode_keys(batch[i], order),
                            (unsigned)FJ_MIN_OF(remainder - offset, LANES), pivots, &left, &right);
    }
    /* Software pipelining: a batch is loaded, from the end with the smaller gap, one iteration
     * before it is partitioned. */
    while (unread < unread_end) {
        ptrdiff_t reads_left = -(ptrdiff_t)(unread - left < right - unread_end);
        const elem *source = unread + ((unread_end - BATCH_KEYS - unread) & ~reads_left);
        unread += BATCH_KEYS & reads_left;
        unread_end -= BATCH_KEYS & ~reads_left;
        EACH_ROW (i, BATCH_VECTORS)
            batch[i] = vec_load(source + i * LANES);
        EACH_ROW (i, BATCH_VECTORS) {
            vec_partition_store(pending[i], encode_keys(pending[i], order), LANES, pivots, &left,
                                &right);
            pending[i] = batch[i];
        }
    }
    EACH_ROW (i, 2 * BATCH_VECTORS)
        vec_partition_store(pending[i], encode_keys(pending[i], order), LANES, pivots, &left,
                            &right);
    return (size_t)(left - keys);
}

/* Branchless. */
static size_t partition_lomuto(elem *keys, size_t count, fj_key_order order, elem pivot)
{
    size_t left_count = 0;
    for (size_t i = 0; i < count; i++) {
        elem key = keys[i];
        keys[i] = keys[left_count];
        keys[left_count] = key;
        left_count += encode_keys(vec_splat(key), order)[0] <= pivot;
    }
    return left_count;
}

[[gnu::noinline]] static size_t partition_keys(void *keys, size_t count, fj_key_order order,
                                               int64_t pivot)
{
    if (count < 2 * BATCH_KEYS)
        return partition_lomuto(keys, count, order, (elem)pivot);
    if (order.is_float)
        return partition_vectorized(keys, count, (fj_key_order){order.xor_mask, true}, (elem)pivot);
    if (order.xor_mask)
        return partition_vectorized(keys, count, (fj_key_order){order.xor_mask}, (elem)pivot);
    return partition_vectorized(keys, count, identity_order, (elem)pivot);
}

/* ---- Quicksort ---- */

/* The golden-ratio low-discrepancy sequence, which does not correlate with periodic input. */
ALWAYS_INLINE size_t get_pivot_sample_index(int i, size_t count)
{
    uint64_t fraction = (uint64_t)(i + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)((fj_u128)fraction * count >> 64);
}

static void take_pivot_sample(const elem *keys, size_t count, elem *sample)
{
    EACH_ROW (i, SAMPLE_COUNT)
        sample[i] = keys[get_pivot_sample_index(i, count)];
    sort_bitonic(sample, SAMPLE_COUNT, identity_order);
}

/* Returns false, with `keys` unchanged, if neither a counting sort nor a bucket sort applies. */
static bool try_distribution_sort(elem *keys, size_t count, elem min_key, elem max_key,
                                  const elem *sample, sort_scratch *scratch)
{
    elem_bits span = get_span(min_key, max_key);
    if (can_sort_by_counting(count, span, *scratch)) {
        sort_by_counting(keys, count, min_key, span, *scratch);
        return true;
    }
    if (scratch->is_skewed || count < MIN_BUCKET_SORT_COUNT ||
        count > get_max_bucket_sort_count(*scratch) || span < count / 2)
        return false;
    key_distribution distribution =
        estimate_distribution(sample, min_key, max_key, scratch->has_float_keys);
    if (distribution == NONUNIFORM)
        return false;
    scratch->is_skewed =
        !sort_by_buckets(keys, count, min_key, max_key, distribution == UNIFORM_FLOATS, *scratch);
    return !scratch->is_skewed;
}

/* All keys are in [min_key, max_key]. After `depth_limit` levels the pivot is the midpoint of that
 * range, as in a binary MSD radix sort, which adds at most ELEM_BITS levels. */
static void quicksort_keys(elem *keys, size_t count, elem min_key, elem max_key,
                           sort_scratch scratch, int depth_limit)
{
    while (count > MAX_BITONIC_COUNT && min_key < max_key) {
        elem sample[SAMPLE_COUNT];
        take_pivot_sample(keys, count, sample);
        if (sample[0] == sample[SAMPLE_COUNT - 1]) {
            fj_key_range range = find_range(keys, count, identity_order);
            min_key = (elem)range.min;
            max_key = (elem)range.max;
            if (min_key == max_key)
                return;
        } else if (try_distribution_sort(keys, count, min_key, max_key, sample, &scratch)) {
            return;
        }

        elem pivot = sample[SAMPLE_COUNT / 2 - 1];
        if (--depth_limit < 0)
            pivot = min_key + (elem)(get_span(min_key, max_key) / 2);
        else if (pivot == max_key || (pivot == sample[SAMPLE_COUNT - 1] && pivot > sample[0]))
            pivot--; /* or the right side could be empty */

        size_t left_count = partition_keys(keys, count, identity_order, pivot);
        if (left_count < count - left_count) {
            quicksort_keys(keys, left_count, min_key, pivot, scratch, depth_limit);
            keys += left_count;
            count -= left_count;
            min_key = pivot + 1;
        } else {
            quicksort_keys(keys + left_count, count - left_count, pivot + 1, max_key, scratch,
                           depth_limit);
            count = left_count;
            max_key = pivot;
        }
    }
    if (count > 1 && min_key < max_key)
        sort_bitonic(keys, count, identity_order);
}

static void sort_order_keys(elem *keys, size_t count, elem min_key, elem max_key,
                            sort_scratch scratch)
{
    quicksort_keys(keys, count, min_key, max_key, scratch, 64 - __builtin_clzll(count));
}

/* ---- Monotonic input ---- */

/* The number of leading keys that equal keys[0], rounded down to a multiple of BATCH_KEYS. */
static size_t count_equal_prefix(const elem *keys, size_t count)
{
    vec first = vec_splat(keys[0]);
    size_t length = 0;
    for (; length + BATCH_KEYS <= count; length += BATCH_KEYS) {
        vec differences = {};
        EACH_ROW (i, BATCH_VECTORS)
            differences |= vec_load(keys + length + i * LANES) ^ first;
        if (vec_greater_bits(differences ^ ELEM_LOWEST, vec_splat(ELEM_LOWEST)))
            break;
    }
    return length;
}

static unsigned get_monotonicity(const void *data, size_t count, fj_key_order order)
{
    const elem *keys = data;
    unsigned ascents = 0, descents = 0;
    size_t i = count_equal_prefix(keys, count);
    i -= i > 0;
    for (; i + LANES < count && !(ascents && descents); i += LANES) {
        vec current = encode_keys(vec_load(keys + i), order);
        vec next = encode_keys(vec_load(keys + i + 1), order);
        ascents |= vec_greater_bits(next, current);
        descents |= vec_greater_bits(current, next);
    }
    if (i + 1 < count && !(ascents && descents)) {
        vec current = encode_keys(vec_load_masked(keys + i, count - i - 1, (vec){}), order);
        vec next = encode_keys(vec_load_masked(keys + i + 1, count - i - 1, (vec){}), order);
        ascents |= vec_greater_bits(next, current);
        descents |= vec_greater_bits(current, next);
    }
    return (ascents ? FJ_HAS_ASCENT : 0) | (descents ? FJ_HAS_DESCENT : 0);
}

static void swap_reversed(void *front_keys, void *back_keys, size_t count)
{
    elem *restrict front = front_keys, *restrict back = back_keys;
    for (size_t i = 0; i < count; i++) {
        elem key = front[i];
        front[i] = back[count - 1 - i];
        back[count - 1 - i] = key;
    }
}

/* ---- Entry points ---- */

[[gnu::noinline]] static void sort_large_array(elem *keys, size_t count, fj_key_order order,
                                               void *scratch, size_t scratch_capacity)
{
    unsigned monotonicity = get_monotonicity(keys, count, order);
    if (monotonicity == FJ_HAS_DESCENT)
        swap_reversed(keys, keys + count - count / 2, count / 2);
    if (monotonicity != FJ_NOT_MONOTONIC)
        return;
    fj_key_range range = encode_array(keys, count, order, keys);
    sort_order_keys(keys, count, (elem)range.min, (elem)range.max,
                    (sort_scratch){scratch, scratch_capacity, .has_float_keys = order.is_float});
    if (order.is_float || order.xor_mask)
        decode_array(keys, count, order);
}

static void sort_keys(void *keys, size_t count, fj_key_order order, void *scratch,
                      size_t scratch_capacity)
{
    if (count <= MAX_BITONIC_COUNT)
        sort_bitonic(keys, count, order);
    else
        sort_large_array(keys, count, order, scratch, scratch_capacity);
}

static void sort_columns(void *data, size_t row_count, size_t column_count, size_t pitch,
                         fj_key_order order)
{
    for (size_t column = 0; column < column_count; column += LANES) {
        elem *keys = (elem *)data + column;
        size_t lane_count = FJ_MIN_OF(column_count - column, LANES);
        vec rows[MAX_ROWS];
        for (size_t row = 0; row < row_count; row++)
            rows[row] =
                encode_keys(vec_load_masked(keys + row * pitch, lane_count, (vec){}), order);
        for (size_t row = row_count; row < (row_count <= 4 ? 4 : MAX_ROWS); row++)
            rows[row] = vec_splat(ELEM_HIGHEST);
        if (row_count <= 4)
            vec_sort_columns(rows, 4);
        else
            vec_sort_columns(rows, MAX_ROWS);
        for (size_t row = 0; row < row_count; row++)
            vec_store(keys + row * pitch, decode_keys(rows[row], order));
    }
}

const struct fj_quicksort_kernels INSTANCE(fj_quicksort_kernels) = {
    .sort = sort_keys,
    .sort_columns = sort_columns,
    .partition = partition_keys,
    .get_monotonicity = get_monotonicity,
    .swap_reversed = swap_reversed,
    .find_range = find_range};
