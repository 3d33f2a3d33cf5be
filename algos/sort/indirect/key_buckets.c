/* Sampling and classification for a stable sample sort, with equality buckets for duplicates. */
#include "algos/sort/indirect/key_buckets.h"

#include "algos/common/arena.h"
#include "algos/simd/prefetch.h"

enum {
    MIN_DISTRIBUTED_COUNT = 1 << 17,
    PRECHECK_SAMPLE_COUNT = 128,
    TARGET_BUCKET_SIZE = 4096,
    MIN_BUCKET_COUNT = 256
};

bool fj_should_distribute(const fj_key_reader *reader, size_t min_duplicate_count)
{
    size_t count = fj_view_get_count(&reader->view);
    if (count < MIN_DISTRIBUTED_COUNT)
        return false;
    int64_t keys[PRECHECK_SAMPLE_COUNT];
    fj_sample_order_keys(reader, count / PRECHECK_SAMPLE_COUNT, 0, PRECHECK_SAMPLE_COUNT, keys);
    fj_sorter sorter = fj_make_sorter(nullptr, FJ_I64, false);
    if (sorter.quicksort->get_monotonicity(keys, PRECHECK_SAMPLE_COUNT, sorter.order) !=
        FJ_NOT_MONOTONIC)
        return false;
    fj_sort_serial(&sorter, keys, PRECHECK_SAMPLE_COUNT);
    size_t duplicate_count = 0;
    for (size_t i = 1; i < PRECHECK_SAMPLE_COUNT; i++)
        duplicate_count += keys[i] == keys[i - 1];
    return duplicate_count >= min_duplicate_count;
}

/* Selects the buckets whose sampled keys are duplicates of one key, if there are enough of those to
 * amortize a comparison for every key. */
static void select_equality_buckets(fj_key_buckets *buckets, size_t bucket_count)
{
    fj_key_sample *sample = buckets->sample;
    const int64_t *keys = (const int64_t *)sample->keys;
    buckets->sorter.classifier->classify(keys, sample->count, &buckets->classifier,
                                         sample->buckets);
    memset(buckets->sampled_keys, 0, bucket_count * sizeof *buckets->sampled_keys);
    memset(buckets->is_equality_bucket, 0, bucket_count * sizeof *buckets->is_equality_bucket);
    size_t duplicate_count = 0;
    for (size_t begin = 0, end = 0; begin < sample->count; begin = end) {
        uint32_t bucket = sample->buckets[begin];
        while (end < sample->count && sample->buckets[end] == bucket)
            end++;
        if (end - begin > 1 && keys[begin] == keys[end - 1]) {
            buckets->sampled_keys[bucket] = keys[begin];
            atomic_init(&buckets->is_equality_bucket[bucket], true);
            duplicate_count += end - begin;
        }
    }
    if (duplicate_count > sample->count / 8)
        buckets->equality_fraction = (double)duplicate_count / (double)sample->count;
    else
        memset(buckets->is_equality_bucket, 0, bucket_count * sizeof *buckets->is_equality_bucket);
}

static void assign_arrays(fj_key_buckets *buckets, const fj_distribution *distribution,
                          fj_arena *arena)
{
    buckets->sample = fj_arena_allocate(arena, 1, sizeof *buckets->sample);
    buckets->sampled_keys = fj_arena_allocate(arena, distribution->bucket_count, sizeof(int64_t));
    buckets->is_equality_bucket =
        fj_arena_allocate(arena, distribution->bucket_count, sizeof(atomic_bool));
    buckets->indices = fj_arena_allocate(arena, distribution->count, sizeof(uint16_t));
}

int fj_init_key_buckets(fj_key_buckets *buckets, const fj_key_reader *reader,
                        fj_distribution *distribution, fj_small_buffer *memory)
{
    size_t count = distribution->count = fj_view_get_count(&reader->view);
    unsigned thread_count = fj_get_sort_thread_count(distribution->call, count);
    size_t bucket_count = FJ_MAX_OF(count / TARGET_BUCKET_SIZE, (size_t)MIN_BUCKET_COUNT);
    distribution->bucket_count = bucket_count =
        FJ_MIN_OF(bucket_count, (size_t)FJ_MAX_KEY_BUCKET_COUNT);
    distribution->thread_count = thread_count;
    *buckets = (fj_key_buckets){reader, fj_make_sorter(distribution->call, FJ_I64, false)};
    fj_arena arena = {};
    assign_arrays(buckets, distribution, &arena);
    if (!fj_arena_reserve(&arena, memory))
        return FJ_ENOMEM;
    assign_arrays(buckets, distribution, &arena);

    fj_key_sample *sample = buckets->sample;
    sample->count = fj_get_key_sample_count(bucket_count);
    fj_sample_order_keys(reader, count / sample->count, 0, sample->count, (int64_t *)sample->keys);
    fj_sort_serial(&buckets->sorter, sample->keys, sample->count);
    buckets->classifier = fj_fit_classifier(&buckets->sorter, sample, bucket_count, thread_count);
    select_equality_buckets(buckets, bucket_count);
    return FJ_OK;
}

static void check_equality_buckets(const fj_key_buckets *buckets, fj_record_batch batch,
                                   const int64_t *keys)
{
    const int64_t *sampled_keys = buckets->sampled_keys;
    atomic_bool *flags = buckets->is_equality_bucket;
    uint64_t differences = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < batch.count; i++) {
        size_t bucket = batch.buckets[i];
        uint64_t mask = -(uint64_t)atomic_load_explicit(&flags[bucket], memory_order_relaxed);
        differences |= (uint64_t)(keys[i] ^ sampled_keys[bucket]) & mask;
    }
    /* Each thread clears a flag at most once, so this is rare and the cache lines stay shared. */
    for (size_t i = 0; differences != 0 && i < batch.count; i++) {
        size_t bucket = batch.buckets[i];
        if (keys[i] != sampled_keys[bucket] &&
            atomic_load_explicit(&flags[bucket], memory_order_relaxed))
            atomic_store_explicit(&flags[bucket], false, memory_order_relaxed);
    }
}

void fj_classify_keys(const fj_key_buckets *buckets, fj_record_batch batch)
{
    alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
    const fj_key_reader *reader = buckets->reader;
    const fj_array *view = &reader->view;
    if (view->rows == 1 && view->stride > 0 && view->stride <= FJ_CACHE_LINE)
        fj_prefetch_range(fj_view_get_address(view, batch.begin),
                          FJ_KEY_BATCH_LENGTH * view->stride, batch.count * (size_t)view->stride,
                          FJ_PREFETCH_L2);
    fj_read_order_keys(reader, batch.begin, batch.count, keys);
    buckets->sorter.classifier->classify(keys, batch.count, &buckets->classifier, batch.buckets);
    for (size_t i = 0; i < batch.count; i++)
        buckets->indices[batch.begin + i] = (uint16_t)batch.buckets[i];
    if (buckets->equality_fraction != 0)
        check_equality_buckets(buckets, batch, keys);
}
