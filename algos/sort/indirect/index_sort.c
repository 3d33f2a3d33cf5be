/* Keys with few distinct values take a counting sort of their indices: one stable distribution
 * pass, after which only the buckets with several values need a sort. Others are packed and sorted.
 */
#include "algos/sort/indirect/index_sort.h"

#include "algos/common/discard.h"
#include "algos/sort/indirect/key_buckets.h"
#include "algos/sort/indirect/packed_key_sort.h"

enum { MIN_SAMPLED_DUPLICATE_COUNT = 4 };

/* A bucket with several values reads its keys by index, which is slower than packing them all. */
constexpr double MIN_EQUALITY_FRACTION = 0.75;

typedef struct counting_sort {
    fj_key_buckets buckets;
    fj_array indices; /* contiguous, of 32 or 64 bits */
} counting_sort;

static int classify_batch(void *ctx, fj_record_batch batch)
{
    const counting_sort *sort = ctx;
    fj_classify_keys(&sort->buckets, batch);
    return FJ_OK;
}

static const void *load_batch(void *ctx, fj_record_batch batch, void *staging)
{
    const counting_sort *sort = ctx;
    fj_load_bucket_indices(&sort->buckets, batch);
    if (sort->indices.type == FJ_U32) {
        for (uint32_t i = 0; i < (uint32_t)batch.count; i++)
            ((uint32_t *)staging)[i] = (uint32_t)batch.begin + i;
    } else {
        for (size_t i = 0; i < batch.count; i++)
            ((uint64_t *)staging)[i] = batch.begin + i;
    }
    return staging;
}

typedef struct index_widening {
    const uint32_t *source;
    uint64_t *target;
} index_widening;

static int widen_indices(size_t begin, size_t end, void *ctx)
{
    const index_widening *widening = ctx;
    for (size_t i = begin; i < end; i++)
        widening->target[i] = widening->source[i];
    return FJ_OK;
}

static int sort_bucket(void *ctx, const fj_bucket_task *task)
{
    const counting_sort *sort = ctx;
    if (fj_is_bucket_sorted(&sort->buckets, task))
        return FJ_OK;
    fj_index_output output = {sort->indices, task->begin, task->count};
    uint64_t *packed_keys = fj_get_index_array(&output, sizeof(uint64_t));
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    int status = FJ_OK;
    if (!packed_keys) {
        packed_keys = fj_small_buffer_allocate(&buffer, task->count, sizeof *packed_keys);
        if (!packed_keys)
            return FJ_ENOMEM;
        index_widening widening = {fj_get_index_array(&output, sizeof(uint32_t)), packed_keys};
        status = fj_run(task->call, &(fj_job){.end = task->count,
                                              .leaf = widen_indices,
                                              .ctx = &widening,
                                              .cost_ns = 0.3F,
                                              .progress = fj_slice_progress(task->progress, 0, 0)});
    }
    if (!status)
        status =
            fj_sort_index_subset(task->call, sort->buckets.reader, packed_keys, task->count,
                                 fj_slice_progress(task->progress, 0, FJ_INDEX_OUTPUT_PROGRESS));
    return status ? status
                  : fj_write_indices(task->call, &output, packed_keys,
                                     fj_get_index_mask(sort->indices.columns), task->progress);
}

/* Leaves *is_sorted false, and `indices` unchanged, if the keys have too many distinct values. */
[[gnu::noinline]] static int try_counting_sort(fj_call *call, const fj_key_reader *reader,
                                               fj_array indices, fj_progress_range progress,
                                               bool *is_sorted)
{
    counting_sort sort = {.indices = indices};
    fj_distribution distribution = {call, .record_size = fj_get_type_size(indices.type),
                                    .classify = classify_batch, .load = load_batch, .ctx = &sort};
    FJ_HEAP_BUFFER(classifier_memory);
    FJ_HEAP_BUFFER(histogram_memory);
    int status = fj_init_key_buckets(&sort.buckets, reader, &distribution, &classifier_memory);
    *is_sorted = sort.buckets.equality_fraction >= MIN_EQUALITY_FRACTION;
    if (status || !*is_sorted ||
        (status = fj_count_buckets(&distribution, &histogram_memory,
                                   fj_slice_progress(progress, 0, 0.4))) ||
        (status = fj_scatter_records(&distribution, indices.data,
                                     fj_slice_progress(progress, 0.4, 0.8))))
        return status;
    return fj_process_buckets(
        call, &(fj_bucket_job){distribution.bucket_starts, distribution.bucket_count, sort_bucket,
                               &sort, .progress = fj_slice_progress(progress, 0.8, 1)});
}

int fj_sort_indices(fj_call *call, const fj_key_reader *reader, const fj_index_output *output,
                    fj_progress_range progress)
{
    size_t count = output->count;
    fj_progress_range sort_progress = fj_slice_progress(progress, 0, FJ_INDEX_OUTPUT_PROGRESS);
    bool has_duplicates = fj_should_distribute(reader, MIN_SAMPLED_DUPLICATE_COUNT);
    bool is_sorted = false;
    int status = FJ_OK;
    uint32_t *narrow_indices = fj_get_index_array(output, sizeof(uint32_t));
    if (has_duplicates && narrow_indices) {
        status =
            try_counting_sort(call, reader, FJ_ARRAY(narrow_indices, count), progress, &is_sorted);
        if (status || is_sorted)
            return status;
    }

    uint64_t *wide_indices = fj_get_index_array(output, sizeof(uint64_t));
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    uint64_t *packed_keys =
        wide_indices ? wide_indices : fj_small_buffer_allocate(&buffer, count, sizeof(uint64_t));
    if (!packed_keys)
        return FJ_ENOMEM;
    if (has_duplicates && !narrow_indices)
        status = try_counting_sort(call, reader, FJ_ARRAY(packed_keys, count), sort_progress,
                                   &is_sorted);
    if (!status && !is_sorted)
        status = fj_sort_all_indices(call, reader, packed_keys, sort_progress);
    if (status || (is_sorted && wide_indices))
        return status;
    status = fj_write_indices(call, output, packed_keys, fj_get_index_mask(count), progress);
    return status ? status : fj_discard_buffer(call, &buffer, progress);
}
