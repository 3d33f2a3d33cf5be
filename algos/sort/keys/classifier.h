/* Building a classifier from a sample. As in LearnedSort, it is a model of the keys' distribution,
 * which vectorizes better than IPS4o's search tree of splitters. */
#ifndef FJ_SORT_CLASSIFIER_H
#define FJ_SORT_CLASSIFIER_H

#include "algos/sort/keys/sorter.h"

enum { FJ_OVERSAMPLING_FACTOR = 8, FJ_MIN_SAMPLE_COUNT = 256, FJ_MAX_SAMPLE_COUNT = 8192 };

static inline size_t fj_get_key_sample_count(size_t bucket_count)
{
    size_t count = FJ_MAX_OF(FJ_OVERSAMPLING_FACTOR * bucket_count, FJ_MIN_SAMPLE_COUNT);
    return FJ_MIN_OF(count, (size_t)FJ_MAX_SAMPLE_COUNT);
}

/* A sorted sample, and the scratch memory for fitting a classifier to it. */
typedef struct fj_key_sample {
    size_t count;
    alignas(FJ_CACHE_LINE) char keys[FJ_MAX_SAMPLE_COUNT * sizeof(int64_t)];
    uint32_t buckets[FJ_MAX_SAMPLE_COUNT];
    fj_linear_piece linear_model[FJ_PIECE_COUNT], logarithmic_model[FJ_PIECE_COUNT];
} fj_key_sample;

void fj_take_key_sample(const fj_sorter *sorter, const void *keys, size_t count,
                        size_t bucket_count, fj_key_sample *sample);

/* Divides `range` into buckets of equal width. */
fj_classifier fj_make_equal_width_classifier(fj_key_order order, fj_key_range range,
                                             size_t bucket_count);

/* Returns the cheapest classifier that balances `sample` well enough for `thread_count` threads.
 * Its cdf_model may point into `sample`. */
fj_classifier fj_fit_classifier(const fj_sorter *sorter, fj_key_sample *sample, size_t bucket_count,
                                unsigned thread_count);

#endif
