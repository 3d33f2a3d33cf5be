/* The classifier of a stable sample sort, which maps weak order keys to buckets. */
#ifndef FJ_SORT_KEY_BUCKETS_H
#define FJ_SORT_KEY_BUCKETS_H

#include "algos/sort/distribution/bucket_tasks.h"
#include "algos/sort/distribution/distribute.h"
#include "algos/sort/indirect/weak_order_key.h"
#include "algos/sort/keys/classifier.h"

static_assert((int)FJ_DISTRIBUTION_BATCH_LENGTH <= (int)FJ_KEY_BATCH_LENGTH);

enum { FJ_MAX_KEY_BUCKET_COUNT = 1024 };

typedef struct fj_key_buckets {
    const fj_key_reader *reader;
    fj_sorter sorter;
    fj_classifier classifier;
    fj_key_sample *sample;
    uint16_t *indices; /* each key's bucket, from the counting pass */
    /* An equality bucket, as in IPS4o, has had no key but the one sampled for it. */
    double equality_fraction; /* of the sampled keys, those in equality buckets */
    int64_t *sampled_keys;
    atomic_bool *is_equality_bucket; /* relaxed: the end of the counting job publishes it */
} fj_key_buckets;

/* False for keys that fit in the cache or appear to be monotonic: sorting all their packed keys at
 * once is faster. Also false if a short sample has fewer than `min_duplicate_count` duplicates. */
bool fj_should_distribute(const fj_key_reader *reader, size_t min_duplicate_count);

/* Fits the classifier to a sample, in arrays that `memory` owns. Sets the count, bucket_count and
 * thread_count of `distribution`, whose `call` is set. */
int fj_init_key_buckets(fj_key_buckets *buckets, const fj_key_reader *reader,
                        fj_distribution *distribution, fj_small_buffer *memory);

/* For fj_distribution.classify. */
void fj_classify_keys(const fj_key_buckets *buckets, fj_record_batch batch);

/* For fj_distribution.load. */
static inline void fj_load_bucket_indices(const fj_key_buckets *buckets, fj_record_batch batch)
{
    for (size_t i = 0; i < batch.count; i++)
        batch.buckets[i] = buckets->indices[batch.begin + i];
}

/* Whether the stable distribution has left the bucket sorted. */
static inline bool fj_is_bucket_sorted(const fj_key_buckets *buckets, const fj_bucket_task *task)
{
    return task->count < 2 ||
           atomic_load_explicit(&buckets->is_equality_bucket[task->bucket], memory_order_relaxed);
}

#endif
