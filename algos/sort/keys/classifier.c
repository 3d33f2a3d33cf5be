/* Model selection for the classifier. Candidates are tried in order of cost, and scored by the
 * collisions among the sampled keys. */
#include "algos/sort/keys/classifier.h"

#include <math.h>

#include "algos/common/scalar.h"

void fj_take_key_sample(const fj_sorter *sorter, const void *keys, size_t count,
                        size_t bucket_count, fj_key_sample *sample)
{
    sample->count = fj_get_key_sample_count(bucket_count);
    fj_take_sorted_sample(sorter, keys, count, sample->keys, sample->count);
}

static uint64_t get_span(fj_key_range range)
{
    return (uint64_t)range.max - (uint64_t)range.min;
}

fj_classifier fj_make_equal_width_classifier(fj_key_order order, fj_key_range range,
                                             size_t bucket_count)
{
    fj_classifier classifier = {.order = order, .range = range};
    uint64_t span = get_span(range) | 1;
    int excess_bits = 64 - __builtin_clzll(span) - FJ_COORDINATE_BITS;
    classifier.right_shift = (unsigned)FJ_MAX_OF(excess_bits, 0);
    classifier.left_shift = (unsigned)FJ_MAX_OF(-excess_bits, 0);
    uint64_t max_coordinate = span >> classifier.right_shift << classifier.left_shift;
    uint64_t coarse_count = (max_coordinate >> (FJ_COORDINATE_BITS - FJ_COARSE_BITS)) + 1;
    classifier.bucket_scale = (uint32_t)((bucket_count << FJ_BUCKET_FRACTION_BITS) / coarse_count);
    return classifier;
}

/* The bucket_scale for coordinates that span all FJ_COORDINATE_BITS. */
static uint32_t get_full_range_scale(size_t bucket_count)
{
    return (uint32_t)bucket_count << (FJ_BUCKET_FRACTION_BITS - FJ_COARSE_BITS);
}

/* The ordered pairs of sampled keys that share a bucket: the sum of the squared bucket sizes. */
static size_t count_collisions(const fj_sorter *sorter, fj_key_sample *sample,
                               const fj_classifier *classifier)
{
    sorter->classifier->classify(sample->keys, sample->count, classifier, sample->buckets);
    size_t collision_count = 1, run_offset = 0;
    for (size_t i = 1; i < sample->count; i++) {
        run_offset = (run_offset + 1) * (sample->buckets[i] == sample->buckets[i - 1]);
        collision_count += 2 * run_offset + 1;
    }
    return collision_count;
}

/* The ordered pairs of sampled keys that are equal, and so collide under any classifier. */
static size_t count_duplicate_pairs(const fj_sorter *sorter, const fj_key_sample *sample)
{
    size_t pair_count = 1, run_offset = 0, key_size = sorter->key_size;
    for (size_t i = 1; i < sample->count; i++) {
        run_offset = (run_offset + 1) * (fj_load_key(sample->keys, i, key_size) ==
                                         fj_load_key(sample->keys, i - 1, key_size));
        pair_count += 2 * run_offset + 1;
    }
    return pair_count;
}

/* Gives each linear piece a number of buckets in proportion to its sampled keys. */
static void fit_cdf_model(const fj_sorter *sorter, fj_key_sample *sample, size_t bucket_count,
                          fj_classifier *classifier, fj_linear_piece *model)
{
    /* A histogram of the sample over the pieces, counted in `slope`. */
    classifier->bucket_scale = get_full_range_scale(FJ_PIECE_COUNT);
    sorter->classifier->classify(sample->keys, sample->count, classifier, sample->buckets);
    memset(model, 0, FJ_PIECE_COUNT * sizeof *model);
    for (size_t i = 0; i < sample->count; i++)
        model[sample->buckets[i]].slope++;

    uint32_t buckets_per_key =
        (uint32_t)(((bucket_count << FJ_BUCKET_FRACTION_BITS) - 1) / FJ_MAX_OF(sample->count, 1));
    for (uint32_t piece = 0, cumulative = 0; piece < FJ_PIECE_COUNT; piece++) {
        uint32_t increment = model[piece].slope * buckets_per_key;
        uint32_t slope = increment >> FJ_PIECE_OFFSET_BITS;
        model[piece] =
            (fj_linear_piece){cumulative - (piece << FJ_PIECE_OFFSET_BITS) * slope, slope};
        cumulative += increment;
    }
    classifier->cdf_model = model;
}

/* The value that the kernels decode from a sampled key: negated in a descending sort. */
static double load_sampled_float(const fj_sorter *sorter, const fj_key_sample *sample, size_t index)
{
    fj_type type = sorter->key_size == 4 ? FJ_F32 : FJ_F64;
    double value = fj_load_scalar(sample->keys + index * sorter->key_size, type).f64;
    return sorter->order.xor_mask ? -value : value;
}

/* Switches an equal-width classifier for [min, max] to FJ_SCALING_FLOAT, unless that overflows. */
static bool try_float_scaling(fj_classifier *classifier, double min, double max,
                              size_t bucket_count)
{
    if (isnan(max) || !fj_can_scale_floats(min, max))
        return false;
    classifier->scaling = FJ_SCALING_FLOAT;
    classifier->float_origin = min;
    classifier->float_scale = 0.9999 * (1 << FJ_COORDINATE_BITS) / (max - min);
    classifier->bucket_scale = get_full_range_scale(bucket_count);
    return true;
}

static fj_classifier select_model(const fj_sorter *sorter, fj_key_sample *sample,
                                  size_t bucket_count, unsigned thread_count)
{
    size_t count = sample->count;
    int64_t max_key = sorter->key_size == 4 ? INT32_MAX : INT64_MAX;

    /* A key that fills three quarters of the sample gets an equality bucket. */
    int64_t dominant = fj_load_total_order_key(sorter, sample->keys, count / 8);
    if (dominant == fj_load_total_order_key(sorter, sample->keys, count - count / 8)) {
        fj_key_range range = {dominant - (dominant > -max_key - 1),
                              dominant + (dominant < max_key)};
        return fj_make_equal_width_classifier(sorter->order, range, bucket_count);
    }

    /* The range omits the sample's minimum and maximum, which may be outliers. */
    fj_key_range range = {fj_load_total_order_key(sorter, sample->keys, 1),
                          fj_load_total_order_key(sorter, sample->keys, count - 2)};
    fj_classifier equal_width = fj_make_equal_width_classifier(sorter->order, range, bucket_count);
    size_t ideal_collisions = count * count / bucket_count + count;

    /* A CDF model costs as much as two more quicksort levels, so with many buckets per thread an
     * imbalance of 4 is cheaper. */
    size_t max_collisions = bucket_count >= 64 * (size_t)thread_count
                                ? 4 * ideal_collisions
                                : ideal_collisions + ideal_collisions / 2;
    fj_classifier by_value = equal_width;
    if (sorter->order.is_float &&
        try_float_scaling(&by_value, load_sampled_float(sorter, sample, 1),
                          load_sampled_float(sorter, sample, count - 2), bucket_count) &&
        count_collisions(sorter, sample, &by_value) < max_collisions)
        return by_value;
    size_t equal_width_collisions = count_collisions(sorter, sample, &equal_width);
    if (equal_width_collisions < max_collisions)
        return equal_width;
    size_t min_collisions = count_duplicate_pairs(sorter, sample);
    if (equal_width_collisions < min_collisions + min_collisions / 64)
        return equal_width;

    fj_classifier linear = equal_width, logarithmic = equal_width;
    fit_cdf_model(sorter, sample, bucket_count, &linear, sample->linear_model);
    size_t linear_collisions = count_collisions(sorter, sample, &linear);
    if (linear_collisions < FJ_MAX_OF(2 * ideal_collisions, min_collisions + min_collisions / 64))
        return linear;

    /* The kernel converts offset + 1 as a signed integer, which must not overflow. */
    logarithmic.scaling = FJ_SCALING_LOGARITHMIC;
    if (get_span(range) >= (uint64_t)max_key)
        logarithmic.range.max = range.min + (max_key - 1);
    fit_cdf_model(sorter, sample, bucket_count, &logarithmic, sample->logarithmic_model);
    bool is_better = count_collisions(sorter, sample, &logarithmic) < linear_collisions;
    return is_better ? logarithmic : linear;
}

/* Looks for a key that fills a quarter of the sample. */
static void find_heavy_key(const fj_sorter *sorter, fj_key_sample *sample,
                           fj_classifier *classifier)
{
    size_t quarter = sample->count / 4, key_size = sorter->key_size;
    for (size_t i = 0; i + quarter < sample->count; i += quarter / 4) {
        uint64_t key = fj_load_key(sample->keys, i, key_size);
        if (key == fj_load_key(sample->keys, i + quarter, key_size)) {
            sorter->classifier->classify(sample->keys + i * key_size, 1, classifier,
                                         sample->buckets);
            classifier->has_heavy_key = true;
            classifier->heavy_key = key;
            classifier->heavy_bucket = sample->buckets[0];
            return;
        }
    }
}

fj_classifier fj_fit_classifier(const fj_sorter *sorter, fj_key_sample *sample, size_t bucket_count,
                                unsigned thread_count)
{
    fj_classifier classifier = select_model(sorter, sample, bucket_count, thread_count);
    find_heavy_key(sorter, sample, &classifier);
    return classifier;
}
