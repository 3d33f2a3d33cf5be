/* Local classification, as in IPS4o: vector code computes a batch of bucket indices, and scalar
 * code appends the keys to their buffer blocks. */
#include "algos/sort/kernels/total_order_key.h"

typedef VECTOR_OF(float, LANES) lanes_f32;

enum { BATCH_LENGTH = 128, PREFETCH_DISTANCE = 4 * BATCH_LENGTH, F32_ONE_BITS = 0x3f800000 };

ALWAYS_INLINE lanes_u32 compute_coordinates(vec keys, const fj_classifier *classifier)
{
    vec min = vec_splat((elem)classifier->range.min), max = vec_splat((elem)classifier->range.max);
    vec clamped = vec_min(vec_max(encode_keys(keys, classifier->order), min), max);
    if (classifier->scaling == FJ_SCALING_FLOAT) {
        vec_float scaled = (decode_floats(clamped) - (elem_float)classifier->float_origin) *
                           (elem_float)classifier->float_scale;
        return (lanes_u32) __builtin_convertvector(scaled, lanes_i32);
    }
    vec_bits offsets = (vec_bits)clamped - (vec_bits)min;
    if (classifier->scaling == FJ_SCALING_LINEAR)
        return __builtin_convertvector(offsets >> classifier->right_shift, lanes_u32)
               << classifier->left_shift;
    /* A float's bits approximate its logarithm, and those of [1, 2^64) span 2^29. */
    lanes_u32 bits = (lanes_u32) __builtin_convertvector((vec)offsets + 1, lanes_f32);
    return (bits - F32_ONE_BITS) >> 1;
}

/* Stores bucket indices, or the coordinates for apply_cdf_model(). */
ALWAYS_INLINE void classify_vector(vec keys, const fj_classifier *classifier, uint32_t *output)
{
    lanes_u32 result = compute_coordinates(keys, classifier);
    if (!classifier->cdf_model)
        result = (result >> (FJ_COORDINATE_BITS - FJ_COARSE_BITS)) * classifier->bucket_scale >>
                 FJ_BUCKET_FRACTION_BITS;
    memcpy(output, &result, sizeof result);
}

/* Replaces each coordinate with its bucket index. */
static void apply_cdf_model(const fj_linear_piece *model, uint32_t *coordinates, size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const fj_linear_piece *piece = &model[coordinates[i] >> FJ_PIECE_OFFSET_BITS];
        coordinates[i] =
            (piece->intercept + coordinates[i] * piece->slope) >> FJ_BUCKET_FRACTION_BITS;
    }
}

static void classify(const void *data, size_t count, const fj_classifier *classifier,
                     uint32_t *buckets)
{
    const elem *keys = data;
    const fj_classifier local = *classifier; /* which `buckets` cannot alias */
    size_t vectorized_count = count - count % LANES;
    for (size_t i = 0; i < vectorized_count; i += LANES)
        classify_vector(vec_load(keys + i), &local, buckets + i);
    if (vectorized_count < count)
        classify_vector(vec_load_masked(keys + vectorized_count, count % LANES, (vec){}), &local,
                        buckets + vectorized_count);
    if (local.cdf_model)
        apply_cdf_model(local.cdf_model, buckets, count);
}

/* Copies the keys that differ from `heavy_key` to `output`, and returns their count. */
static size_t filter_heavy_key(const elem *keys, size_t count, elem heavy_key, elem *output)
{
    elem *next = output, discarded[LANES];
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        /* The xor maps heavy_key, and no other key, to ELEM_HIGHEST. */
        vec values = vec_load(keys + i);
        vec_partition_store(values, values ^ (heavy_key ^ ELEM_HIGHEST), LANES,
                            vec_splat(ELEM_HIGHEST - 1), &next, &(elem *){discarded + LANES});
    }
    for (; i < count; i++)
        if (keys[i] != heavy_key)
            *next++ = keys[i];
    return (size_t)(next - output);
}

static void append_copies(elem key, size_t count, size_t bucket, fj_bucket_buffers *output)
{
    fj_bucket_buffer *buffer = &output->buffers[bucket];
    while (count) {
        elem *next = buffer->next;
        size_t length = FJ_MIN_OF(count, (size_t)((elem *)buffer->end - next));
        for (size_t i = 0; i < length; i += LANES)
            vec_store(next + i, vec_splat(key));
        buffer->next = next + length;
        if (buffer->next == buffer->end)
            output->flush(output, bucket);
        count -= length;
    }
}

static void append_batch(const elem *keys, size_t count, const fj_classifier *classifier,
                         fj_bucket_buffers *output)
{
    alignas(FJ_CACHE_LINE) uint32_t buckets[BATCH_LENGTH];
    fj_bucket_buffer *buffers = output->buffers;
    classify(keys, count, classifier, buckets);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        fj_bucket_buffer *buffer = &buffers[buckets[i]];
        elem *next = buffer->next;
        *next++ = keys[i];
        buffer->next = next;
        if (FJ_UNLIKELY(next == buffer->end))
            output->flush(output, buckets[i]);
    }
}

static void classify_into_buffers(const void *data, size_t count, const fj_classifier *classifier,
                                  fj_bucket_buffers *output)
{
    for (size_t offset = 0; offset < count; offset += BATCH_LENGTH) {
        const elem *keys = (const elem *)data + offset;
        alignas(FJ_CACHE_LINE) elem filtered[BATCH_LENGTH + LANES];
        size_t length = FJ_MIN_OF(count - offset, BATCH_LENGTH);
        prefetch_keys(keys, PREFETCH_DISTANCE, BATCH_LENGTH);
        if (classifier->has_heavy_key) {
            elem heavy_key = (elem)classifier->heavy_key;
            size_t filtered_count = filter_heavy_key(keys, length, heavy_key, filtered);
            append_copies(heavy_key, length - filtered_count, classifier->heavy_bucket, output);
            keys = filtered;
            length = filtered_count;
        }
        append_batch(keys, length, classifier, output);
    }
}

static size_t count_equal(const void *data, size_t count, uint64_t key)
{
    const elem *keys = data;
    vec target = vec_splat((elem)key), counts[4] = {};
    for (size_t i = 0; i < count; i += 4 * LANES)
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++)
            counts[j] = vec_increment_if_equal(counts[j], vec_load(keys + i + j * LANES), target);
    vec sums = counts[0] + counts[1] + counts[2] + counts[3];
    elem total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return (size_t)total;
}

const struct fj_classifier_kernels INSTANCE(fj_classifier_kernels) = {
    .classify = classify,
    .classify_into_buffers = classify_into_buffers,
    .count_equal = count_equal,
    .lane_count = LANES};
