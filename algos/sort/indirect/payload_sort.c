/* A stable, out-of-place sample sort. One distribution pass moves each key with its value to a
 * scratch record. Each bucket is then sorted indirectly, in the cache, and permuted back.
 *
 * Short inputs and large records are sorted indirectly as a whole, and permuted once. */
#include "algos/sort/indirect/payload_sort.h"

#include "algos/common/block_io.h"
#include "algos/common/discard.h"
#include "algos/common/record_copy.h"
#include "algos/simd/stream.h"
#include "algos/sort/indirect/key_buckets.h"
#include "algos/sort/indirect/packed_key_sort.h"

enum { MAX_CACHED_BYTES = 4 << 20 };

/* A scratch record is a record of the payload, followed by its key if that is separate. */
typedef struct payload_sort {
    const fj_sort_payload *payload;
    fj_distribution distribution;
    fj_key_buckets buckets;
    size_t key_offset, key_size; /* in a scratch record */
    char *scratch;
    bool *is_stored; /* for each bucket: whether it is back in the payload */
} payload_sort;

/* ---- Distribution ---- */

static int classify_batch(void *ctx, fj_record_batch batch)
{
    const payload_sort *sort = ctx;
    fj_classify_keys(&sort->buckets, batch);
    return FJ_OK;
}

/* Vectorizes where `size` is a constant. */
[[gnu::always_inline]] static inline void interleave_sized(char *restrict output,
                                                           const char *values, const char *keys,
                                                           size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        memcpy(output + 2 * i * size, values + i * size, size);
        memcpy(output + (2 * i + 1) * size, keys + i * size, size);
    }
}

static const void *load_batch(void *ctx, fj_record_batch batch, void *staging)
{
    const payload_sort *sort = ctx;
    const fj_sort_payload *payload = sort->payload;
    size_t size = payload->record_size, key_size = sort->key_size, stride = size + key_size;
    const char *values = (const char *)payload->records + batch.begin * size;
    fj_load_bucket_indices(&sort->buckets, batch);
    if (!payload->keys)
        return values;
    alignas(FJ_CACHE_LINE) char buffer[FJ_DISTRIBUTION_BATCH_LENGTH * sizeof(uint64_t)];
    const char *keys = fj_read_block_unaligned(payload->keys, batch.begin, batch.count,
                                               payload->keys->type, buffer);
    if (size == 4 && key_size == 4) {
        interleave_sized(staging, values, keys, batch.count, 4);
    } else if (size == 8 && key_size == 8) {
        interleave_sized(staging, values, keys, batch.count, 8);
    } else {
        fj_copy_strided(staging, stride, values, size, batch.count, size);
        fj_copy_strided((char *)staging + size, stride, keys, key_size, batch.count, key_size);
    }
    return staging;
}

/* ---- Buckets ---- */

typedef struct bucket_writer {
    const payload_sort *sort;
    size_t first_index;          /* of the bucket */
    const uint64_t *packed_keys; /* nullptr for the identity permutation */
    uint64_t index_mask;
} bucket_writer;

/* A copy with non-temporal stores, which need not read the target first. */
static void stream_bytes(char *target, const char *source, size_t bytes)
{
    size_t offset = FJ_MIN_OF(-(uintptr_t)target % FJ_CACHE_LINE, bytes);
    memcpy(target, source, offset);
    for (; offset + FJ_CACHE_LINE <= bytes; offset += FJ_CACHE_LINE)
        stream_store(target + offset, source + offset, FJ_CACHE_LINE);
    memcpy(target + offset, source + offset, bytes - offset);
    stream_fence();
}

/* Copies one field of the bucket's records of ranks [begin, begin + count) to `output`. */
static void gather_field(const bucket_writer *writer, size_t begin, size_t count, size_t offset,
                         size_t size, void *output)
{
    size_t stride = writer->sort->distribution.record_size;
    const char *fields = writer->sort->scratch + writer->first_index * stride + offset;
    if (writer->packed_keys)
        fj_gather_records(fields, (ptrdiff_t)stride, writer->packed_keys + begin,
                          writer->index_mask, count, output, size);
    else if (size == stride && writer->sort->payload->count * size > MAX_CACHED_BYTES)
        stream_bytes(output, fields + begin * stride, count * size);
    else
        fj_copy_strided(output, size, fields + begin * stride, stride, count, size);
}

static int store_records(size_t begin, size_t end, void *ctx)
{
    enum { BATCH_LENGTH = 1024 };
    const bucket_writer *writer = ctx;
    const payload_sort *sort = writer->sort;
    const fj_sort_payload *payload = sort->payload;
    for (size_t count; begin < end; begin += count) {
        count = payload->keys ? FJ_MIN_OF(end - begin, BATCH_LENGTH) : end - begin;
        size_t index = writer->first_index + begin;
        gather_field(writer, begin, count, 0, payload->record_size,
                     (char *)payload->records + index * payload->record_size);
        if (!payload->keys)
            continue;
        alignas(FJ_CACHE_LINE) char staging[BATCH_LENGTH * sizeof(uint64_t)];
        bool is_contiguous = fj_view_is_contiguous(payload->keys);
        gather_field(writer, begin, count, sort->key_offset, sort->key_size,
                     is_contiguous ? fj_view_get_address(payload->keys, index) : staging);
        if (!is_contiguous)
            fj_view_scatter(payload->keys, index, count, staging);
    }
    return FJ_OK;
}

/* Completes even if the call is canceled. */
static int store_bucket(const payload_sort *sort, const fj_bucket_task *task,
                        const uint64_t *packed_keys)
{
    bucket_writer writer = {sort, task->begin, packed_keys, fj_get_index_mask(task->count)};
    sort->is_stored[task->bucket] = true;
    if (task->is_serial)
        return store_records(0, task->count, &writer);
    return fj_run(task->call, &(fj_job){.end = task->count,
                                        .leaf = store_records,
                                        .ctx = &writer,
                                        .site_variant = packed_keys != nullptr,
                                        .cost_ns = 1,
                                        .progress = fj_slice_progress(task->progress, 0.8, 1),
                                        .ignores_cancellation = true});
}

static int sort_bucket(void *ctx, const fj_bucket_task *task)
{
    const payload_sort *sort = ctx;
    if (fj_is_bucket_sorted(&sort->buckets, task))
        return store_bucket(sort, task, nullptr);
    size_t stride = sort->distribution.record_size;
    fj_key_reader reader = *sort->buckets.reader;
    reader.view = fj_array_strided(sort->scratch + task->begin * stride + sort->key_offset,
                                   task->count, reader.view.type, (ptrdiff_t)stride);
    FJ_HEAP_BUFFER(buffer);
    uint64_t *packed_keys = task->is_serial
                                ? task->packed_keys
                                : fj_small_buffer_allocate(&buffer, task->count, sizeof(uint64_t));
    if (!packed_keys)
        return FJ_ENOMEM;
    int status = task->is_serial ? fj_sort_bucket_indices(task, &reader)
                                 : fj_sort_all_indices(task->call, &reader, packed_keys,
                                                       fj_slice_progress(task->progress, 0, 0.8));
    return status ? status : store_bucket(sort, task, packed_keys);
}

/* After a failure, returns the remaining buckets to the payload unsorted. */
static int restore_buckets(size_t begin, size_t end, void *ctx)
{
    const payload_sort *sort = ctx;
    const size_t *starts = sort->distribution.bucket_starts;
    for (size_t bucket = begin; bucket < end; bucket++)
        if (!sort->is_stored[bucket])
            store_records(starts[bucket], starts[bucket + 1], &(bucket_writer){sort});
    return FJ_OK;
}

static int sort_by_distribution(fj_call *call, const fj_key_reader *reader,
                                const fj_sort_payload *payload, size_t scratch_record_size)
{
    payload_sort sort = {payload,
                         {call, .record_size = scratch_record_size, .classify = classify_batch,
                          .load = load_batch, .ctx = &sort},
                         .key_offset = payload->keys ? payload->record_size
                                                     : (size_t)((char *)reader->view.data -
                                                                (char *)payload->records),
                         .key_size = fj_get_type_size(reader->view.type)};
    fj_distribution *distribution = &sort.distribution;
    FJ_HEAP_BUFFER(classifier_memory);
    FJ_HEAP_BUFFER(histogram_memory);
    FJ_HEAP_BUFFER(record_memory);
    bool is_stored[FJ_MAX_KEY_BUCKET_COUNT] = {};
    sort.is_stored = is_stored;
    sort.scratch = fj_small_buffer_allocate(&record_memory, payload->count, scratch_record_size);
    int status = sort.scratch
                     ? fj_init_key_buckets(&sort.buckets, reader, distribution, &classifier_memory)
                     : FJ_ENOMEM;
    if (status ||
        (status = fj_count_buckets(distribution, &histogram_memory,
                                   (fj_progress_range){.after = 0.85F})) ||
        (status = fj_scatter_records(distribution, sort.scratch, (fj_progress_range){0.15F, 0.5F})))
        return status;
    status = fj_process_buckets(
        call, &(fj_bucket_job){distribution->bucket_starts, distribution->bucket_count, sort_bucket,
                               &sort, .needs_scratch = true, .progress.before = 0.5F,
                               .is_sorted = sort.buckets.is_equality_bucket});
    if (!status)
        return fj_discard_buffer(call, &record_memory, (fj_progress_range){});
    fj_run(call, &(fj_job){.end = distribution->bucket_count,
                           .leaf = restore_buckets,
                           .ctx = &sort,
                           .cost_ns = 1,
                           .elements_per_index = payload->count / distribution->bucket_count,
                           .ignores_cancellation = true});
    return status;
}

static int sort_and_permute(fj_call *call, const fj_key_reader *reader,
                            const fj_sort_payload *payload)
{
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    uint64_t *packed_keys = fj_small_buffer_allocate(&buffer, payload->count, sizeof *packed_keys);
    if (!packed_keys)
        return FJ_ENOMEM;
    int status = fj_sort_all_indices(call, reader, packed_keys, (fj_progress_range){.after = 0.5F});
    return status
               ? status
               : fj_permute_payload(call, payload, packed_keys, fj_get_index_mask(payload->count),
                                    (fj_progress_range){.before = 0.5F});
}

int fj_sort_payload_by_keys(fj_call *call, fj_array keys, const fj_sort_payload *payload)
{
    if (payload->count < 2)
        return FJ_OK;
    fj_call_use_standard_fp_control(call);
    fj_key_reader reader = fj_make_key_reader(keys, call->flags & FJ_DESCENDING);
    size_t size = payload->record_size + (payload->keys ? fj_get_type_size(keys.type) : 0);
    size_t max_size = payload->keys ? FJ_MAX_STAGED_RECORD_SIZE : (size_t)FJ_MAX_INLINE_RECORD_SIZE;
    return size <= max_size && fj_should_distribute(&reader, 0)
               ? sort_by_distribution(call, &reader, payload, size)
               : sort_and_permute(call, &reader, payload);
}
