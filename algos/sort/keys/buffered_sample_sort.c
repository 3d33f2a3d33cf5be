/* Out-of-place sample sort. Each chunk of the input is copied to a buffer, and split there by
 * recursive binary partitioning. Each bucket then gathers its part of every chunk, and is sorted. A
 * key moves between cores at most once, which at these sizes outweighs the copy. */
#include "algos/sort/keys/buffered_sample_sort.h"

#include "algos/common/arena.h"

enum {
    MAX_BUCKET_COUNT = 2 * FJ_MAX_BUFFERED_SORT_THREADS,
    CHUNKS_PER_THREAD = 4,
    MAX_SAMPLE_COUNT = 512,
    /* Scratch is sized for at most this much input. With more, each call would fault in pages. */
    MAX_SCRATCH_INPUT_BYTES = 256 << 10
};

typedef struct partitioned_chunk {
    alignas(FJ_CACHE_LINE) uint32_t bucket_starts[MAX_BUCKET_COUNT + 1]; /* indices in `buffer` */
} partitioned_chunk;

typedef struct sample_sort {
    const fj_sorter *sorter;
    char *keys, *buffer, *scratch;
    size_t scratch_capacity; /* in keys, for each slot */
    size_t key_count, chunk_length, chunk_count;
    size_t bucket_count; /* a power of two */
    partitioned_chunk *chunks;
    int64_t splitters[MAX_BUCKET_COUNT]; /* splitters[b] is the maximum order key before bucket b */
} sample_sort;

static void select_splitters(sample_sort *sort)
{
    alignas(FJ_CACHE_LINE) char sample[MAX_SAMPLE_COUNT * sizeof(int64_t)];
    size_t sample_count = FJ_MIN_OF(sort->key_count / 128, MAX_SAMPLE_COUNT);
    fj_take_sorted_sample(sort->sorter, sort->keys, sort->key_count, sample, sample_count);
    for (size_t bucket = 1; bucket < sort->bucket_count; bucket++)
        sort->splitters[bucket] = fj_load_total_order_key(
            sort->sorter, sample, bucket * sample_count / sort->bucket_count);
}

static int partition_chunks(size_t begin, size_t end, void *ctx)
{
    const sample_sort *sort = ctx;
    const fj_sorter *sorter = sort->sorter;
    size_t key_size = sorter->key_size;
    for (size_t chunk = begin; chunk < end; chunk++) {
        uint32_t *starts = sort->chunks[chunk].bucket_starts;
        size_t first = chunk * sort->chunk_length;
        size_t count = FJ_MIN_OF(sort->key_count - first, sort->chunk_length);
        memcpy(sort->buffer + first * key_size, sort->keys + first * key_size, count * key_size);
        starts[0] = (uint32_t)first;
        starts[sort->bucket_count] = (uint32_t)(first + count);
        for (size_t half = sort->bucket_count / 2; half; half /= 2) {
            for (size_t middle = half; middle < sort->bucket_count; middle += 2 * half) {
                uint32_t start = starts[middle - half];
                size_t left_count = sorter->quicksort->partition(
                    sort->buffer + start * key_size, starts[middle + half] - start, sorter->order,
                    sort->splitters[middle]);
                starts[middle] = start + (uint32_t)left_count;
            }
        }
    }
    return FJ_OK;
}

static int gather_and_sort_buckets(size_t begin, size_t end, void *ctx)
{
    const sample_sort *sort = ctx;
    const fj_sorter *sorter = sort->sorter;
    const partitioned_chunk *chunks_end = sort->chunks + sort->chunk_count;
    size_t key_size = sorter->key_size;
    char *scratch = sort->scratch + fj_slot() * sort->scratch_capacity * key_size;
    char *output = sort->keys;
    for (const partitioned_chunk *chunk = sort->chunks; chunk < chunks_end; chunk++)
        output += (chunk->bucket_starts[begin] - chunk->bucket_starts[0]) * key_size;
    for (size_t bucket = begin; bucket < end; bucket++) {
        size_t count = 0;
        for (const partitioned_chunk *chunk = sort->chunks; chunk < chunks_end; chunk++) {
            size_t start = chunk->bucket_starts[bucket];
            size_t length = chunk->bucket_starts[bucket + 1] - start;
            memcpy(output + count * key_size, sort->buffer + start * key_size, length * key_size);
            count += length;
        }
        sorter->quicksort->sort(output, count, sorter->order, scratch, sort->scratch_capacity);
        output += count * key_size;
    }
    return FJ_OK;
}

static void assign_arrays(sample_sort *sort, unsigned thread_count, fj_arena *arena)
{
    size_t key_size = sort->sorter->key_size;
    sort->chunks = fj_arena_allocate(arena, sort->chunk_count, sizeof *sort->chunks);
    sort->scratch = fj_arena_allocate(arena, thread_count * sort->scratch_capacity, key_size);
    sort->buffer = fj_arena_allocate(arena, sort->key_count, key_size);
}

int fj_sample_sort_buffered(const fj_sorter *sorter, void *keys, size_t count,
                            unsigned thread_count, fj_progress_range progress)
{
    /* One bucket per thread if that is a power of two, and otherwise at least two. */
    sample_sort sort = {.sorter = sorter, .keys = keys, .key_count = count, .bucket_count = 2};
    while (sort.bucket_count != thread_count && sort.bucket_count < 2 * (size_t)thread_count)
        sort.bucket_count *= 2;
    sort.chunk_length = fj_round_up_to_cache_line(count / CHUNKS_PER_THREAD / thread_count);
    sort.chunk_count = fj_div_up(count, sort.chunk_length);
    sort.scratch_capacity = fj_get_scratch_capacity(
        FJ_MIN_OF(count, MAX_SCRATCH_INPUT_BYTES / sorter->key_size) / sort.bucket_count);
    FJ_HEAP_BUFFER(memory);
    fj_arena arena = {};
    assign_arrays(&sort, thread_count, &arena);
    if (!fj_arena_reserve(&arena, &memory))
        return FJ_ENOMEM;
    assign_arrays(&sort, thread_count, &arena);
    select_splitters(&sort);

    int status = fj_run(sorter->call, &(fj_job){.end = sort.chunk_count,
                                                .leaf = partition_chunks,
                                                .ctx = &sort,
                                                .cost_ns = 0.4F,
                                                .elements_per_index = sort.chunk_length,
                                                .progress = fj_slice_progress(progress, 0, 0.3),
                                                .thread_count = thread_count});
    if (status)
        return status;
    return fj_run(sorter->call, &(fj_job){.end = sort.bucket_count,
                                          .leaf = gather_and_sort_buckets,
                                          .ctx = &sort,
                                          .cost_ns = 1,
                                          .elements_per_index = count / sort.bucket_count,
                                          .progress = fj_slice_progress(progress, 0.3, 1),
                                          .thread_count = thread_count,
                                          .ignores_cancellation = true});
}
