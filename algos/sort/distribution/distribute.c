/* The distribution pass of a parallel radix sort (Satish et al., Polychroniou and Ross). Each chunk
 * of the input gets a histogram, and prefix sums give it a range of every bucket. A large output is
 * written through software write-combining buffers, with non-temporal stores. */
#include "algos/sort/distribution/distribute.h"

#include "algos/common/arena.h"
#include "algos/common/record_copy.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/stream.h"

enum {
    BATCH_LENGTH = FJ_DISTRIBUTION_BATCH_LENGTH,
    POLL_INTERVAL = 1024 * BATCH_LENGTH, /* in records */
    MAX_CHUNKS_PER_THREAD = 16,
    OFFSETS_PER_CACHE_LINE = FJ_CACHE_LINE / sizeof(size_t),
    MIN_FLUSH_BYTES = 256,
    MAX_FLUSH_BYTES = 1024,
    MAX_BUFFERED_BYTES = 256 << 10,
    PREFETCH_DISTANCE = 2048, /* in bytes */
    MAX_GROUP_LENGTH = 4,
    MAX_CACHED_BYTES = 4 << 20, /* a smaller output is written directly */
    HUGE_PAGE_BYTES = 2 << 20
};

static size_t get_offsets_per_chunk(const fj_distribution *distribution)
{
    return fj_div_up(distribution->bucket_count, OFFSETS_PER_CACHE_LINE) * OFFSETS_PER_CACHE_LINE;
}

static size_t *get_chunk_offsets(const fj_distribution *distribution, size_t chunk)
{
    return distribution->chunk_offsets + chunk * get_offsets_per_chunk(distribution);
}

/* Advances `batch`, which is initially empty, within `chunk`. Returns false at the chunk's end, or
 * if the call must stop. */
static bool advance_batch(const fj_distribution *distribution, size_t chunk, fj_record_batch *batch)
{
    size_t first = chunk * distribution->chunk_length;
    size_t end = FJ_MIN_OF(first + distribution->chunk_length, distribution->count);
    batch->begin = batch->count == 0 ? first : batch->begin + batch->count;
    batch->count = FJ_MIN_OF(end - batch->begin, BATCH_LENGTH);
    return batch->count != 0 && ((batch->begin - first + BATCH_LENGTH) % POLL_INTERVAL != 0 ||
                                 fj_call_poll(distribution->call) == FJ_OK);
}

static fj_job make_chunk_job(const fj_distribution *distribution, fj_range_fn leaf, void *ctx,
                             fj_progress_range progress)
{
    return (fj_job){.end = distribution->chunk_count,
                    .leaf = leaf,
                    .ctx = ctx,
                    .cost_ns = 1.5F,
                    .elements_per_index =
                        FJ_MIN_OF(distribution->chunk_length, distribution->count),
                    .progress = progress,
                    .thread_count = distribution->thread_count};
}

/* ---- Counting ---- */

/* A group's indices are loaded before its increments, because on some CPUs a load waits for the
 * addresses of all earlier stores. */
static void count_batch(size_t *counts, fj_record_batch batch)
{
    enum { GROUP_LENGTH = 8 };
    size_t i = 0;
    for (; i + GROUP_LENGTH <= batch.count; i += GROUP_LENGTH) {
        size_t buckets[GROUP_LENGTH];
#pragma GCC unroll 8
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            buckets[k] = batch.buckets[i + k];
        atomic_signal_fence(memory_order_seq_cst); /* only a compiler barrier */
#pragma GCC unroll 8
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            counts[buckets[k]]++;
    }
    for (; i < batch.count; i++)
        counts[batch.buckets[i]]++;
}

static int count_chunks(size_t begin, size_t end, void *ctx)
{
    const fj_distribution *distribution = ctx;
    alignas(FJ_CACHE_LINE) uint32_t buckets[BATCH_LENGTH];
    for (size_t chunk = begin; chunk < end; chunk++) {
        size_t *counts = get_chunk_offsets(distribution, chunk);
        memset(counts, 0, distribution->bucket_count * sizeof *counts);
        for (fj_record_batch batch = {.buckets = buckets};
             advance_batch(distribution, chunk, &batch);) {
            int status = distribution->classify(distribution->ctx, batch);
            if (status)
                return status;
            count_batch(counts, batch);
        }
    }
    return fj_call_get_status(distribution->call);
}

/* Scans each bucket's counts over the chunks, and stores its size in bucket_starts[bucket + 1]. */
static int scan_chunk_counts(size_t begin, size_t end, void *ctx)
{
    const fj_distribution *distribution = ctx;
    size_t *sizes = distribution->bucket_starts + 1;
    memset(sizes + begin, 0, (end - begin) * sizeof *sizes);
    for (size_t chunk = 0; chunk < distribution->chunk_count; chunk++) {
        size_t *offsets = get_chunk_offsets(distribution, chunk);
        for (size_t bucket = begin; bucket < end; bucket++) {
            size_t count = offsets[bucket];
            offsets[bucket] = sizes[bucket];
            sizes[bucket] += count;
        }
    }
    return FJ_OK;
}

/* A chunk amortizes its histogram with 2 records for each bucket, and its buffers with 128. */
static void plan_chunks(fj_distribution *distribution)
{
    size_t count = FJ_MAX_OF(distribution->count, 1), thread_count = distribution->thread_count;
    if (thread_count == 1 && count <= POLL_INTERVAL) {
        distribution->chunk_length = count;
        distribution->chunk_count = 1;
        return;
    }
    size_t mean_bucket_size = count / distribution->bucket_count;
    size_t chunks_per_thread =
        FJ_MIN_OF(mean_bucket_size / 128 / thread_count, (size_t)MAX_CHUNKS_PER_THREAD);
    size_t chunk_count = FJ_MIN_OF(FJ_MAX_OF(chunks_per_thread, 1) * thread_count,
                                   FJ_MAX_OF(mean_bucket_size / 2, 1));
    distribution->chunk_length = fj_div_up(count, chunk_count * BATCH_LENGTH) * BATCH_LENGTH;
    distribution->chunk_count = fj_div_up(count, distribution->chunk_length);
}

static void assign_arrays(fj_distribution *distribution, fj_arena *arena)
{
    distribution->bucket_starts =
        fj_arena_allocate(arena, distribution->bucket_count + 1, sizeof(size_t));
    distribution->chunk_offsets = fj_arena_allocate(
        arena, distribution->chunk_count, get_offsets_per_chunk(distribution) * sizeof(size_t));
}

int fj_count_buckets(fj_distribution *distribution, fj_small_buffer *memory,
                     fj_progress_range progress)
{
    plan_chunks(distribution);
    fj_arena arena = {};
    assign_arrays(distribution, &arena);
    if (!fj_arena_reserve(&arena, memory))
        return FJ_ENOMEM;
    assign_arrays(distribution, &arena);
    fj_job job = make_chunk_job(distribution, count_chunks, distribution, progress);
    int status = fj_run(distribution->call, &job);
    if (!status)
        status = fj_run(distribution->call, &(fj_job){.end = distribution->bucket_count,
                                                      .leaf = scan_chunk_counts,
                                                      .ctx = distribution,
                                                      .cost_ns = 1,
                                                      .block = OFFSETS_PER_CACHE_LINE,
                                                      .elements_per_index = job.end,
                                                      .progress = fj_slice_progress(progress, 1, 1),
                                                      .thread_count = job.thread_count});
    size_t *starts = distribution->bucket_starts;
    starts[0] = 0;
    for (size_t bucket = 0; !status && bucket < distribution->bucket_count; bucket++)
        starts[bucket + 1] += starts[bucket];
    return status;
}

/* ---- Scattering ---- */

/* One slot's arrays, indexed by bucket. A buffer begins at a cache line of the output. It has
 * flush_bytes, a power of two, and then an overflow area of FJ_MAX_INLINE_RECORD_SIZE bytes. */
typedef struct write_combiner {
    char *buffers;
    uint32_t *sizes; /* in bytes, from the start of the buffer */
    char **targets;  /* the next byte of the output; unaligned only before the first flush */
    size_t flush_bytes;
} write_combiner;

typedef struct scatter_job {
    const fj_distribution *distribution;
    char *output;
    char *combiners; /* combiner_bytes for each slot; nullptr to write directly */
    size_t combiner_bytes;
} scatter_job;

static write_combiner assign_combiner(const fj_distribution *distribution, fj_arena *arena)
{
    /* Each flush costs a branch misprediction, so buffers are as large as the L2 cache allows, and
     * as a thread's share of the output amortizes. */
    size_t bucket_count = distribution->bucket_count;
    size_t share_bytes =
        distribution->count * distribution->record_size / distribution->thread_count;
    size_t max_bytes = FJ_MIN_OF(share_bytes / 32, (size_t)MAX_BUFFERED_BYTES);
    write_combiner combiner = {.flush_bytes = MIN_FLUSH_BYTES};
    while (combiner.flush_bytes < MAX_FLUSH_BYTES &&
           2 * combiner.flush_bytes * bucket_count <= max_bytes)
        combiner.flush_bytes *= 2;
    combiner.sizes = fj_arena_allocate(arena, bucket_count, sizeof *combiner.sizes);
    combiner.targets = fj_arena_allocate(arena, bucket_count, sizeof *combiner.targets);
    combiner.buffers =
        fj_arena_allocate(arena, bucket_count, combiner.flush_bytes + FJ_MAX_INLINE_RECORD_SIZE);
    return combiner;
}

static inline char *get_buffer(const write_combiner *combiner, size_t bucket)
{
    return combiner->buffers + bucket * (combiner->flush_bytes + FJ_MAX_INLINE_RECORD_SIZE);
}

/* The bytes of the target's cache line that belong to an earlier chunk or bucket. */
static uint32_t get_misalignment(const char *target)
{
    return (uintptr_t)target % FJ_CACHE_LINE;
}

/* Writes the first flush_bytes of a buffer, and moves its overflow area to the front. */
static void flush_buffer(const write_combiner *combiner, size_t bucket)
{
    char *buffer = get_buffer(combiner, bucket), *target = combiner->targets[bucket];
    size_t skipped_bytes = get_misalignment(target), bytes = combiner->flush_bytes;
    if (FJ_UNLIKELY(skipped_bytes != 0))
        memcpy(target, buffer + skipped_bytes, bytes - skipped_bytes);
    for (size_t offset = 0; skipped_bytes == 0 && offset < bytes; offset += MIN_FLUSH_BYTES)
        stream_store(target + offset, buffer + offset, MIN_FLUSH_BYTES);
    combiner->targets[bucket] = target + (bytes - skipped_bytes);
    combiner->sizes[bucket] -= (uint32_t)bytes;
    for (size_t offset = 0, size = combiner->sizes[bucket]; offset < size; offset += 16)
        memcpy(buffer + offset, buffer + bytes + offset, 16);
}

[[gnu::noinline]] static void flush_full_buffers(const write_combiner *combiner,
                                                 const uint32_t *buckets, size_t count)
{
    unsigned full_bits = 0;
    for (size_t i = 0; i < count; i++)
        full_bits |= (unsigned)(combiner->sizes[buckets[i]] >= combiner->flush_bytes) << i;
    for (; full_bits != 0; full_bits &= full_bits - 1) {
        size_t bucket = buckets[__builtin_ctz(full_bits)];
        if (combiner->sizes[bucket] >= combiner->flush_bytes)
            flush_buffer(combiner, bucket);
    }
}

/* Appends a constant `count` of records, which fit in an overflow area together, and returns
 * whether a buffer is full. No load of a size follows a store whose address is still unknown. */
[[gnu::always_inline]] static inline bool append_group(const write_combiner *combiner,
                                                       const uint32_t *buckets, const char *records,
                                                       size_t record_size, size_t count,
                                                       size_t width)
{
    char *targets[MAX_GROUP_LENGTH];
    size_t size_bits = 0;
    fj_prefetch_cache_line(records, PREFETCH_DISTANCE);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        size_t bucket = buckets[i], size = combiner->sizes[bucket];
        targets[i] = get_buffer(combiner, bucket) + size;
        combiner->sizes[bucket] = (uint32_t)(size + record_size);
        size_bits |= size + record_size;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        fj_copy_record(targets[i], records + i * record_size, record_size, width);
    return size_bits >= combiner->flush_bytes;
}

[[gnu::always_inline]] static inline void append_with_width(const write_combiner *combiner,
                                                            fj_record_batch batch,
                                                            const char *records, size_t record_size,
                                                            size_t width)
{
    const write_combiner local = *combiner; /* which the records cannot alias */
    size_t length = width <= 16 ? MAX_GROUP_LENGTH : 1, i = 0;
    for (; i + length <= batch.count; i += length)
        if (FJ_UNLIKELY(append_group(&local, batch.buckets + i, records + i * record_size,
                                     record_size, length, width)))
            flush_full_buffers(combiner, batch.buckets + i, length);
    for (; i < batch.count; i++)
        if (append_group(&local, batch.buckets + i, records + i * record_size, record_size, 1,
                         width))
            flush_full_buffers(combiner, batch.buckets + i, 1);
}

/* Not inlined, so that its loops have all registers. */
[[gnu::noinline]] static void append_buffered(const write_combiner *combiner, fj_record_batch batch,
                                              const char *records, size_t record_size)
{
    if (record_size == 4)
        append_with_width(combiner, batch, records, 4, 4);
    else if (record_size == 8)
        append_with_width(combiner, batch, records, 8, 8);
    else if (record_size == 16)
        append_with_width(combiner, batch, records, 16, 16);
    else
        FJ_DISPATCH_MOVE_WIDTH(record_size, append_with_width, combiner, batch, records,
                               record_size);
}

[[gnu::always_inline]] static inline void append_directly(char *output, size_t *offsets,
                                                          fj_record_batch batch,
                                                          const char *records, size_t record_size,
                                                          size_t width)
{
    size_t i = 0;
    /* Grouped as in append_group(). */
    for (; width <= 16 && i + MAX_GROUP_LENGTH <= batch.count; i += MAX_GROUP_LENGTH) {
        size_t indices[MAX_GROUP_LENGTH];
#pragma GCC unroll 4
        for (size_t k = 0; k < MAX_GROUP_LENGTH; k++)
            indices[k] = offsets[batch.buckets[i + k]]++;
#pragma GCC unroll 4
        for (size_t k = 0; k < MAX_GROUP_LENGTH; k++)
            fj_copy_record(output + indices[k] * record_size, records + (i + k) * record_size,
                           record_size, width);
    }
    for (; i < batch.count; i++)
        fj_copy_record(output + offsets[batch.buckets[i]]++ * record_size,
                       records + i * record_size, record_size, width);
}

static void scatter_chunk(const scatter_job *scatter, size_t chunk)
{
    const fj_distribution *distribution = scatter->distribution;
    size_t bucket_count = distribution->bucket_count, record_size = distribution->record_size;
    size_t *offsets = get_chunk_offsets(distribution, chunk);
    for (size_t bucket = 0; bucket < bucket_count; bucket++)
        offsets[bucket] += distribution->bucket_starts[bucket];
    write_combiner combiner = {};
    if (scatter->combiners)
        combiner = assign_combiner(
            distribution, &(fj_arena){scatter->combiners + fj_slot() * scatter->combiner_bytes});
    for (size_t bucket = 0; combiner.buffers && bucket < bucket_count; bucket++) {
        combiner.targets[bucket] = scatter->output + offsets[bucket] * record_size;
        combiner.sizes[bucket] = get_misalignment(combiner.targets[bucket]);
    }

    alignas(FJ_CACHE_LINE) uint32_t buckets[BATCH_LENGTH];
    alignas(FJ_CACHE_LINE) char staging[BATCH_LENGTH * FJ_MAX_STAGED_RECORD_SIZE];
    for (fj_record_batch batch = {.buckets = buckets};
         advance_batch(distribution, chunk, &batch);) {
        const char *records = distribution->load(distribution->ctx, batch, staging);
        if (combiner.buffers)
            append_buffered(&combiner, batch, records, record_size);
        else if (record_size == 4)
            append_directly(scatter->output, offsets, batch, records, 4, 4);
        else if (record_size == 8)
            append_directly(scatter->output, offsets, batch, records, 8, 8);
        else
            FJ_DISPATCH_MOVE_WIDTH(record_size, append_directly, scatter->output, offsets, batch,
                                   records, record_size);
    }

    for (size_t bucket = 0; combiner.buffers && bucket < bucket_count; bucket++) {
        size_t skipped_bytes = get_misalignment(combiner.targets[bucket]);
        memcpy(combiner.targets[bucket], get_buffer(&combiner, bucket) + skipped_bytes,
               combiner.sizes[bucket] - skipped_bytes);
    }
}

static int scatter_chunks(size_t begin, size_t end, void *ctx)
{
    const scatter_job *scatter = ctx;
    for (size_t chunk = begin; chunk < end; chunk++)
        scatter_chunk(scatter, chunk);
    if (scatter->combiners)
        stream_fence();
    return fj_call_get_status(scatter->distribution->call);
}

/* Every chunk writes to every huge page, so otherwise all threads would fault each one in. */
static int touch_huge_pages(size_t begin, size_t end, void *output)
{
    for (size_t page = begin; page < end; page++)
        ((char *)output)[page * HUGE_PAGE_BYTES] = 0;
    return FJ_OK;
}

int fj_scatter_records(const fj_distribution *distribution, void *output,
                       fj_progress_range progress)
{
    scatter_job scatter = {distribution, output};
    fj_job job = make_chunk_job(distribution, scatter_chunks, &scatter, progress);
    size_t output_bytes = distribution->count * distribution->record_size;
    FJ_HEAP_BUFFER(memory);
    if (output_bytes > MAX_CACHED_BYTES && distribution->record_size <= FJ_MAX_INLINE_RECORD_SIZE &&
        distribution->bucket_count <= FJ_MAX_BUFFERED_BUCKET_COUNT) {
        fj_arena arena = {};
        assign_combiner(distribution, &arena);
        scatter.combiner_bytes = fj_get_slot_stride(arena.size, job.thread_count);
        scatter.combiners =
            fj_small_buffer_allocate(&memory, job.thread_count, scatter.combiner_bytes);
        if (!scatter.combiners)
            return FJ_ENOMEM;
    }
    /* A failure is sticky, so the last job returns it. */
    if (output_bytes > MAX_CACHED_BYTES && job.thread_count > 1)
        fj_run(distribution->call, &(fj_job){.end = fj_div_up(output_bytes, HUGE_PAGE_BYTES),
                                             .leaf = touch_huge_pages,
                                             .ctx = output,
                                             .cost_ns = 50'000,
                                             .grain = 1,
                                             .progress = fj_slice_progress(progress, 0, 0),
                                             .thread_count = job.thread_count});
    return fj_run(distribution->call, &job);
}
