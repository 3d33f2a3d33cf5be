/* The partitioning step of IPS4o (Axtmann, Witt, Ferizovic and Sanders), in its three phases.
 *
 * 1. Local classification. Each thread appends keys to one buffer block per bucket, and flushes a
 *    full buffer over a block that it has already read.
 * 2. Block permutation. Where IPS4o claims blocks through atomic bucket pointers, this computes
 *    every block's source first, which decomposes the permutation into disjoint paths and cycles. A
 *    path starts at an empty block, and each move empties the next. To keep paths short, phase 1
 *    evicts one block of every group to scratch memory. The remaining cycles are short too.
 * 3. Cleanup. The keys still in buffers fill each bucket's head and tail, around its full blocks.
 *
 * Within a job, each block and buffer belongs to one thread. Data passes between threads only at
 * job boundaries, which the scheduler synchronizes and annotates for ThreadSanitizer. */
#include "algos/sort/keys/block_partition.h"

#include "algos/common/arena.h"
#include "algos/simd/prefetch.h"

enum {
    /* Mean bucket sizes, in keys, at which the serial bucket sort stays in the L2 cache. */
    TARGET_BUCKET_SIZE_32_BIT = 22500,
    TARGET_BUCKET_SIZE_64_BIT = 17000,
    MIN_BUCKET_COUNT = 16,
    MAX_BUCKET_COUNT = 1024,
    MIN_BLOCK_BYTES = 256,
    DEFAULT_BLOCK_BYTES = 2048,
    EVICTION_GROUP_SIZE = 512 /* in blocks */
};

constexpr uint32_t NO_BLOCK = UINT32_MAX;
constexpr uint16_t NO_BUCKET = UINT16_MAX;

/* The contents of a block after local classification. */
typedef struct block_label {
    union {
        uint32_t sequence_number; /* among the blocks that `slot` flushed for `bucket` */
        uint32_t is_unmoved;      /* replaces it in find_block_sources() */
    };
    uint16_t slot;
    uint16_t bucket; /* NO_BUCKET if the block is empty */
} block_label;

typedef struct block_partition block_partition;

typedef struct thread_local_data {
    alignas(FJ_CACHE_LINE) fj_bucket_buffers buckets; /* first, for the cast in flush_buffer() */
    block_partition *partition;                       /* nullptr until the slot runs a leaf */
    char *buffer_storage;
    uint32_t *block_counts; /* flushed, per bucket; then their exclusive prefix sum over slots */
    uint32_t *empty_blocks; /* a stack of blocks that were read and not yet overwritten */
    size_t empty_block_count;
    uint32_t current_block; /* being read; NO_BLOCK once it has been overwritten */
    uint16_t slot;
} thread_local_data;

/* Block indices below block_count are in `keys`. Index block_count + b is bucket b's overflow
 * block, for a last block that would extend beyond the bucket's end. */
struct block_partition {
    const fj_sorter *sorter;
    const fj_classifier *classifier;
    fj_block_partition_plan plan;
    char *keys;
    size_t block_count, block_bytes;
    size_t *bucket_starts;
    uint32_t *bucket_block_counts;
    block_label *labels;
    uint32_t *sources; /* for each block index, the block that moves there, or NO_BLOCK */
    char *overflow_blocks, *evicted_blocks;
    thread_local_data *locals; /* indexed by slot */
    char *local_storage;       /* local_bytes for each slot */
    size_t local_bytes;
};

/* ---- Memory layout ---- */

/* The padding keeps buffers that fill at equal rates from mapping to the same cache sets. */
static size_t get_buffer_stride(size_t block_bytes)
{
    return block_bytes + FJ_CACHE_LINE;
}

/* The two layout functions return their size in bytes, and only measure if `memory` is nullptr. */
static size_t assign_local_arrays(const block_partition *partition, thread_local_data *local,
                                  char *memory)
{
    fj_arena arena = {memory};
    size_t bucket_count = partition->plan.bucket_count;
    local->buckets.buffers = fj_arena_allocate(&arena, bucket_count, sizeof(fj_bucket_buffer));
    local->block_counts = fj_arena_allocate(&arena, bucket_count, sizeof(uint32_t));
    local->empty_blocks = fj_arena_allocate(&arena, bucket_count + 1, sizeof(uint32_t));
    local->buffer_storage =
        fj_arena_allocate(&arena, bucket_count, get_buffer_stride(partition->block_bytes));
    return arena.size;
}

static size_t assign_shared_arrays(block_partition *partition, size_t key_size, char *memory)
{
    fj_arena arena = {memory};
    const fj_block_partition_plan *plan = &partition->plan;
    size_t block_count = partition->block_count = plan->key_count / plan->block_length;
    size_t block_bytes = partition->block_bytes = plan->block_length * key_size;
    partition->local_bytes = assign_local_arrays(partition, &(thread_local_data){}, nullptr);
    partition->local_storage =
        fj_arena_allocate(&arena, plan->thread_count, partition->local_bytes);
    partition->bucket_block_counts =
        fj_arena_allocate(&arena, plan->bucket_count, sizeof(uint32_t));
    partition->labels = fj_arena_allocate(&arena, block_count, sizeof(block_label));
    partition->sources =
        fj_arena_allocate(&arena, block_count + plan->bucket_count, sizeof(uint32_t));
    partition->evicted_blocks =
        fj_arena_allocate(&arena, fj_div_up(block_count, EVICTION_GROUP_SIZE), block_bytes);
    partition->overflow_blocks = fj_arena_allocate(&arena, plan->bucket_count, block_bytes);
    return arena.size;
}

fj_block_partition_plan fj_plan_block_partition(size_t key_count, size_t key_size,
                                                unsigned max_thread_count)
{
    size_t bucket_count =
        key_count / (key_size == 4 ? TARGET_BUCKET_SIZE_32_BIT : TARGET_BUCKET_SIZE_64_BIT);
    bucket_count = FJ_MAX_OF(bucket_count, 4 * (size_t)max_thread_count);
    bucket_count = FJ_MIN_OF(FJ_MAX_OF(bucket_count, MIN_BUCKET_COUNT), MAX_BUCKET_COUNT);

    /* Buffers may take half the input's size. Reduce the block size first, then the threads. */
    size_t bucket_budget = key_count * key_size / 2 / bucket_count;
    size_t block_bytes = DEFAULT_BLOCK_BYTES;
    while (block_bytes > MIN_BLOCK_BYTES &&
           get_buffer_stride(block_bytes) * max_thread_count > bucket_budget)
        block_bytes /= 2;
    size_t thread_limit = FJ_MIN_OF(bucket_budget / get_buffer_stride(block_bytes), UINT16_MAX);
    unsigned thread_count = (unsigned)FJ_MAX_OF(FJ_MIN_OF(max_thread_count, thread_limit), 1);
    while (key_count * key_size / block_bytes > INT32_MAX)
        block_bytes *= 2;

    block_partition partition = {
        .plan = {key_count, bucket_count, block_bytes / key_size, thread_count}};
    partition.plan.scratch_bytes = assign_shared_arrays(&partition, key_size, nullptr);
    partition.plan.header_bytes = thread_count * sizeof(thread_local_data);
    return partition.plan;
}

static bool is_evicted(size_t block)
{
    return block % EVICTION_GROUP_SIZE ==
           (fj_hash_index(block / EVICTION_GROUP_SIZE) >> 32) % EVICTION_GROUP_SIZE;
}

static char *get_block_address(const block_partition *partition, size_t block)
{
    return block < partition->block_count
               ? partition->keys + block * partition->block_bytes
               : partition->overflow_blocks +
                     (block - partition->block_count) * partition->block_bytes;
}

/* Where local classification stores the contents of `block`. */
static char *get_flush_address(const block_partition *partition, size_t block)
{
    return is_evicted(block)
               ? partition->evicted_blocks + block / EVICTION_GROUP_SIZE * partition->block_bytes
               : partition->keys + block * partition->block_bytes;
}

static char *get_buffer_address(const thread_local_data *local, size_t bucket)
{
    return local->buffer_storage + bucket * get_buffer_stride(local->partition->block_bytes);
}

static size_t get_buffered_bytes(const thread_local_data *local, size_t bucket)
{
    char *next = local->buckets.buffers[bucket].next;
    return (size_t)(next - get_buffer_address(local, bucket));
}

/* ---- Local classification ---- */

static void flush_buffer(fj_bucket_buffers *buckets, size_t bucket)
{
    thread_local_data *local = (thread_local_data *)buckets;
    const block_partition *partition = local->partition;
    /* If no block is empty, the buffer holds exactly the keys of current_block. */
    uint32_t block = local->current_block;
    if (local->empty_block_count)
        block = local->empty_blocks[--local->empty_block_count];
    else
        local->current_block = NO_BLOCK;
    char *buffer = get_buffer_address(local, bucket);
    memcpy(get_flush_address(partition, block), buffer, partition->block_bytes);
    partition->labels[block] = (block_label){.sequence_number = local->block_counts[bucket]++,
                                             .slot = local->slot,
                                             .bucket = (uint16_t)bucket};
    buckets->buffers[bucket].next = buffer;
}

/* Initializes the data on first use, so that its own thread touches the memory first. */
static thread_local_data *get_local_data(block_partition *partition, unsigned slot)
{
    thread_local_data *local = &partition->locals[slot];
    if (local->partition)
        return local;
    *local = (thread_local_data){
        .buckets.flush = flush_buffer, .partition = partition, .slot = (uint16_t)slot};
    assign_local_arrays(partition, local, partition->local_storage + slot * partition->local_bytes);
    for (size_t bucket = 0; bucket < partition->plan.bucket_count; bucket++) {
        char *buffer = get_buffer_address(local, bucket);
        local->buckets.buffers[bucket] =
            (fj_bucket_buffer){buffer, buffer + partition->block_bytes};
        local->block_counts[bucket] = 0;
    }
    return local;
}

static int classify_blocks(size_t begin, size_t end, void *ctx)
{
    block_partition *partition = ctx;
    thread_local_data *local = get_local_data(partition, fj_slot());
    for (size_t block = begin; block < end; block++) {
        local->current_block = (uint32_t)block;
        partition->labels[block].bucket = NO_BUCKET;
        partition->sources[block] = NO_BLOCK;
        partition->sorter->classifier->classify_into_buffers(
            get_block_address(partition, block), partition->plan.block_length,
            partition->classifier, &local->buckets);
        if (local->current_block != NO_BLOCK)
            local->empty_blocks[local->empty_block_count++] = local->current_block;
    }
    return FJ_OK;
}

/* The keys after the last full block leave no empty block, so they must be classified last. */
static void classify_partial_block(block_partition *partition)
{
    partition->sorter->classifier->classify_into_buffers(
        partition->keys + partition->block_count * partition->block_bytes,
        partition->plan.key_count % partition->plan.block_length, partition->classifier,
        &get_local_data(partition, 0)->buckets);
}

/* ---- Block permutation ---- */

/* Stores the size of bucket b, in bytes, in bucket_starts[b + 1]. */
static int sum_bucket_sizes(size_t begin, size_t end, void *ctx)
{
    block_partition *partition = ctx;
    size_t *sizes = partition->bucket_starts + 1;
    uint32_t *totals = partition->bucket_block_counts;
    for (size_t bucket = begin; bucket < end; bucket++) {
        sizes[bucket] = totals[bucket] = 0;
        partition->sources[partition->block_count + bucket] = NO_BLOCK;
    }
    for (unsigned slot = 0; slot < partition->plan.thread_count; slot++) {
        thread_local_data *local = &partition->locals[slot];
        for (size_t bucket = begin; local->partition && bucket < end; bucket++) {
            uint32_t count = local->block_counts[bucket];
            local->block_counts[bucket] = totals[bucket];
            totals[bucket] += count;
            sizes[bucket] += count * partition->block_bytes + get_buffered_bytes(local, bucket);
        }
    }
    return FJ_OK;
}

/* The bucket's start, rounded up to a block boundary. */
static size_t get_first_block(const block_partition *partition, size_t bucket)
{
    size_t block_length = partition->plan.block_length;
    return (partition->bucket_starts[bucket] + block_length - 1) >> __builtin_ctzll(block_length);
}

static int find_block_sources(size_t begin, size_t end, void *ctx)
{
    block_partition *partition = ctx;
    for (size_t block = begin; block < end; block++) {
        block_label label = partition->labels[block];
        if (label.bucket == NO_BUCKET)
            continue;
        size_t target = get_first_block(partition, label.bucket) +
                        partition->locals[label.slot].block_counts[label.bucket] +
                        label.sequence_number;
        size_t bucket_end = partition->bucket_starts[label.bucket + 1];
        if ((target + 1) * partition->plan.block_length > bucket_end)
            target = partition->block_count + label.bucket;
        partition->sources[target] = (uint32_t)block;
        partition->labels[block].is_unmoved = true;
    }
    return FJ_OK;
}

static bool is_path_start(const block_partition *partition, size_t block)
{
    return block >= partition->block_count || partition->labels[block].bucket == NO_BUCKET ||
           is_evicted(block);
}

/* Moves the blocks of every path that starts in [begin, end). */
static int permute_blocks(size_t begin, size_t end, void *ctx)
{
    block_partition *partition = ctx;
    size_t block_bytes = partition->block_bytes;
    for (size_t start = begin; start < end; start++) {
        if (!is_path_start(partition, start))
            continue;
        for (size_t target = start, source = partition->sources[start]; source != NO_BLOCK;) {
            size_t next = is_evicted(source) ? NO_BLOCK : partition->sources[source];
            if (next != NO_BLOCK)
                fj_prefetch_range(partition->keys + next * block_bytes, 0, block_bytes,
                                  FJ_PREFETCH_L1);
            memcpy(get_block_address(partition, target), get_flush_address(partition, source),
                   block_bytes);
            partition->labels[source].is_unmoved = false;
            target = source;
            source = next;
        }
    }
    return FJ_OK;
}

static void swap_blocks(char *restrict a, char *restrict b, size_t block_bytes)
{
    for (size_t offset = 0; offset < block_bytes; offset += MIN_BLOCK_BYTES) {
        char swap_buffer[MIN_BLOCK_BYTES];
        memcpy(swap_buffer, a + offset, sizeof swap_buffer);
        memcpy(a + offset, b + offset, sizeof swap_buffer);
        memcpy(b + offset, swap_buffer, sizeof swap_buffer);
    }
}

/* Rotates every cycle whose leader, its minimum block index, is in [begin, end). */
static int rotate_cycles(size_t begin, size_t end, void *ctx)
{
    const block_partition *partition = ctx;
    const uint32_t *sources = partition->sources;
    for (size_t leader = begin; leader < end; leader++) {
        if (partition->labels[leader].bucket == NO_BUCKET || !partition->labels[leader].is_unmoved)
            continue;
        size_t block = sources[leader];
        while (block > leader)
            block = sources[block];
        if (block != leader)
            continue;
        for (; sources[block] != leader; block = sources[block])
            swap_blocks(get_block_address(partition, block),
                        get_block_address(partition, sources[block]), partition->block_bytes);
    }
    return FJ_OK;
}

/* ---- Cleanup ---- */

/* Writes to a bucket's head, before its full blocks, and then to its tail, after them. */
typedef struct margin_writer {
    char *next;
    size_t remaining_bytes; /* of the head; unbounded in the tail */
    char *tail;
} margin_writer;

static void append_to_margins(margin_writer *writer, const char *source, size_t bytes)
{
    if (bytes > writer->remaining_bytes) {
        memcpy(writer->next, source, writer->remaining_bytes);
        source += writer->remaining_bytes;
        bytes -= writer->remaining_bytes;
        writer->next = writer->tail;
        writer->remaining_bytes = SIZE_MAX;
    }
    memcpy(writer->next, source, bytes);
    writer->next += bytes;
    writer->remaining_bytes -= bytes;
}

static int fill_margins(size_t begin, size_t end, void *ctx)
{
    const block_partition *partition = ctx;
    size_t key_size = partition->sorter->key_size, block_bytes = partition->block_bytes;
    for (size_t bucket = begin; bucket < end; bucket++) {
        size_t overflow_block = partition->block_count + bucket;
        bool has_overflow = partition->sources[overflow_block] != NO_BLOCK;
        size_t first_block = get_first_block(partition, bucket);
        size_t end_block = first_block + partition->bucket_block_counts[bucket] - has_overflow;
        size_t head_offset = partition->bucket_starts[bucket] * key_size;
        margin_writer writer = {
            partition->keys + head_offset, first_block * block_bytes - head_offset,
            partition->keys + FJ_MIN_OF(end_block, partition->block_count) * block_bytes};
        if (has_overflow)
            append_to_margins(&writer, get_block_address(partition, overflow_block), block_bytes);
        for (unsigned slot = 0; slot < partition->plan.thread_count; slot++) {
            const thread_local_data *local = &partition->locals[slot];
            if (local->partition)
                append_to_margins(&writer, get_buffer_address(local, bucket),
                                  get_buffered_bytes(local, bucket));
        }
    }
    return FJ_OK;
}

/* A job of `count` indices, each of which takes about `index_ns`. */
static fj_job make_job(block_partition *partition, fj_range_fn leaf, size_t count, size_t index_ns,
                       fj_progress_range progress)
{
    return (fj_job){.end = count,
                    .leaf = leaf,
                    .ctx = partition,
                    .cost_ns = 1,
                    .elements_per_index = index_ns,
                    .progress = progress,
                    .thread_count = partition->plan.thread_count,
                    .ignores_cancellation = true};
}

int fj_partition_blocks(const fj_sorter *sorter, void *keys, const fj_block_partition_plan *plan,
                        const fj_classifier *classifier, void *scratch, void *headers,
                        size_t *bucket_starts, fj_progress_range progress)
{
    block_partition partition = {
        sorter, classifier, *plan, keys, .bucket_starts = bucket_starts, .locals = headers};
    assign_shared_arrays(&partition, sorter->key_size, scratch);
    for (unsigned slot = 0; slot < plan->thread_count; slot++)
        partition.locals[slot].partition = nullptr;
    fj_call *call = sorter->call;
    size_t bucket_count = plan->bucket_count, block_count = partition.block_count;
    size_t block_copy_ns = partition.block_bytes / 16;
    fj_progress_range classified = fj_slice_progress(progress, 0.7, 0.7);
    fj_progress_range permuted = fj_slice_progress(progress, 1, 1);

    /* A failure is sticky, so the last job returns it. */
    fj_job job = make_job(&partition, classify_blocks, block_count, plan->block_length,
                          fj_slice_progress(progress, 0, 0.7));
    fj_run(call, &job);
    classify_partial_block(&partition);

    job = make_job(&partition, sum_bucket_sizes, bucket_count, plan->thread_count, classified);
    job.block = FJ_CACHE_LINE / sizeof(uint32_t);
    fj_run(call, &job);
    bucket_starts[0] = 0;
    for (size_t bucket = 1; bucket <= bucket_count; bucket++)
        bucket_starts[bucket] = bucket_starts[bucket - 1] +
                                (bucket_starts[bucket] >> __builtin_ctzll(sorter->key_size));
    job = make_job(&partition, find_block_sources, block_count, 3, classified);
    fj_run(call, &job);
    job = make_job(&partition, permute_blocks, block_count + bucket_count, block_copy_ns,
                   fj_slice_progress(progress, 0.7, 1));
    fj_run(call, &job);
    job = make_job(&partition, rotate_cycles, block_count, 1, permuted);
    fj_run(call, &job);

    job = make_job(&partition, fill_margins, bucket_count, plan->thread_count * block_copy_ns,
                   permuted);
    return fj_run(call, &job);
}
