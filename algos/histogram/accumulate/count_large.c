/* Counts a table that exceeds the cache, one radix partition at a time. A heavy partition is split
 * by tiles among threads, which add their counters to the output atomically. */
#include "algos/histogram/accumulate/count.h"
#include "algos/histogram/accumulate/partition.h"

enum {
    MAX_HEAVY_PARTITIONS = 256,
    SPLITS_PER_THREAD = 2,
    MAX_SPLIT_COUNT = (SPLITS_PER_THREAD + 1) * MAX_HEAVY_PARTITIONS,
};

/* One of `count` equal ranges of a heavy partition's tiles. */
typedef struct heavy_split {
    uint32_t partition;
    uint16_t index, count;
} heavy_split;

typedef struct count_state {
    fj_partitioner partitioner;
    const struct fj_count_kernels *kernels;
    fj_counter_layout layout;
    uint64_t *counts;
    bool accumulates;
    size_t heavy_threshold; /* a longer partition is heavy */
    size_t split_length;    /* in elements */
    _Atomic size_t split_count;
    heavy_split splits[MAX_SPLIT_COUNT];
} count_state;

static uint64_t *get_partition_counts(const count_state *state, size_t partition)
{
    return state->counts + (partition << state->partitioner.local_bits);
}

/* Counts the runs of tiles [tile, end_tile) in this slot's workspace, and returns it. Meanwhile it
 * prefetches the partition's output, at the rate that completes after prefetch_length elements. */
static void *count_runs(const count_state *state, size_t partition, size_t tile, size_t end_tile,
                        size_t prefetch_length)
{
    const fj_partitioner *partitioner = &state->partitioner;
    void *counters = fj_get_partition_workspace(partitioner);
    memset(counters, 0, state->layout.size);

    uintptr_t output = (uintptr_t)get_partition_counts(state, partition);
    size_t output_size = fj_get_partition_bin_count(partitioner, partition) * sizeof(uint64_t);
    size_t step = FJ_MIN_OF(output_size * FJ_STREAM_COUNT / prefetch_length, 2 * FJ_CACHE_LINE);
    fj_prefetch_cursor cursor = {output, output + step / 2, step, step};
    fj_index_block block;
    fj_partition_reader reader = {partitioner, partition, tile, end_tile};
    for (size_t count; (count = fj_read_partition_block(&reader, block.indices, nullptr));) {
        state->kernels->count_indices(&state->layout, counters, block.indices, count, &cursor);
        cursor.first += step * (FJ_BIN_BLOCK_LENGTH / FJ_STREAM_COUNT);
        cursor.second = cursor.first + step / 2;
    }
    return counters;
}

static void count_sparse_partition(const fj_partitioner *partitioner, size_t partition,
                                   uint64_t *counts)
{
    fj_partition_reader reader = {partitioner, partition, 0, partitioner->tile_count};
    fj_index_block block;
    for (size_t count; (count = fj_read_partition_block(&reader, block.indices, nullptr));)
        for (size_t i = 0; i < count; i++)
            counts[block.indices[i]]++;
}

static void add_heavy_splits(count_state *state, size_t partition, size_t length)
{
    size_t count = FJ_MIN_OF(fj_div_up(length, state->split_length), state->partitioner.tile_count);
    /* Relaxed: the list is read only after the job's join. */
    size_t first = atomic_fetch_add_explicit(&state->split_count, count, memory_order_relaxed);
    for (size_t index = 0; index < count; index++)
        state->splits[first + index] =
            (heavy_split){(uint32_t)partition, (uint16_t)index, (uint16_t)count};
}

static int count_partitions(size_t begin, size_t end, void *ctx)
{
    count_state *state = ctx;
    const fj_partitioner *partitioner = &state->partitioner;
    for (size_t partition = begin; partition < end; partition++) {
        uint64_t *counts = get_partition_counts(state, partition);
        size_t bin_count = fj_get_partition_bin_count(partitioner, partition);
        size_t length = fj_get_partition_length(partitioner, partition);
        if (length > bin_count / 8 && length <= state->heavy_threshold) {
            void *counters = count_runs(state, partition, 0, partitioner->tile_count, length);
            state->kernels->flush_counters(&state->layout, counters, 0, bin_count,
                                           state->accumulates, counts);
            continue;
        }
        if (!state->accumulates)
            memset(counts, 0, bin_count * sizeof *counts);
        if (length > state->heavy_threshold)
            add_heavy_splits(state, partition, length);
        else if (length != 0)
            count_sparse_partition(partitioner, partition, counts);
    }
    return FJ_OK;
}

/* It first lists the nonzero counters without a branch, which would be unpredictable. */
static void add_atomically(uint64_t *counts, const uint32_t *counters, size_t bin_count)
{
    uint32_t bins[FJ_BIN_BLOCK_LENGTH];
    for (uint32_t bin = 0; bin < bin_count;) {
        size_t nonzero_count = 0, end = FJ_MIN_OF(bin + (size_t)FJ_BIN_BLOCK_LENGTH, bin_count);
        for (; bin < end; bin++) {
            bins[nonzero_count] = bin;
            nonzero_count += counters[bin] != 0;
        }
        /* Relaxed: the counts are read only after the job's join. */
        for (size_t i = 0; i < nonzero_count; i++)
            __atomic_fetch_add(&counts[bins[i]], counters[bins[i]], __ATOMIC_RELAXED);
    }
}

static int count_heavy_splits(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    size_t tile_count = state->partitioner.tile_count;
    for (size_t index = begin; index < end; index++) {
        heavy_split split = state->splits[index];
        size_t partition = split.partition;
        const uint32_t *counters =
            count_runs(state, partition, tile_count * split.index / split.count,
                       tile_count * (split.index + 1U) / split.count, SIZE_MAX);
        add_atomically(get_partition_counts(state, partition), counters,
                       fj_get_partition_bin_count(&state->partitioner, partition));
    }
    return FJ_OK;
}

static int count_round(fj_call *call, count_state *state)
{
    const fj_partitioner *partitioner = &state->partitioner;
    size_t length = partitioner->end - partitioner->begin;
    size_t length_per_thread =
        fj_div_up(length, FJ_MIN_OF(partitioner->thread_count, MAX_HEAVY_PARTITIONS));
    state->heavy_threshold = FJ_MAX_OF(length_per_thread, (size_t)6 << partitioner->local_bits);
    /* Each split amortizes clearing and adding its counters. */
    state->split_length = FJ_MAX_OF(fj_div_up(length_per_thread, SPLITS_PER_THREAD),
                                    (size_t)3 << partitioner->local_bits);
    state->split_count = 0;
    fj_job job = fj_make_partition_job(call, partitioner, count_partitions, state);
    int status = fj_run(call, &job);
    if (status || state->split_count == 0)
        return status;

    job.leaf = count_heavy_splits;
    job.end = state->split_count;
    job.elements_per_index = length / job.end + 1;
    job.progress = fj_slice_progress(job.progress, 1, 1);
    return fj_run(call, &job);
}

int fj_count_partitioned(fj_call *call, fj_bin_source *source, uint64_t *counts)
{
    count_state state = {.kernels = fj_get_count_kernels(),
                         .counts = counts,
                         .accumulates = call->flags & FJ_ACCUMULATE};
    FJ_HEAP_BUFFER(entries);
    FJ_HEAP_BUFFER(workspaces);
    if (!fj_partitioner_init(&state.partitioner, &entries, &workspaces, call, source,
                             sizeof(uint32_t), (fj_tile_filter){}))
        return FJ_ENOMEM;
    /* A value_count of 0 selects a single array of 32-bit counters. */
    state.layout = state.kernels->choose_layout(UINT32_C(1) << state.partitioner.local_bits, 0, 0);
    int status = FJ_OK;
    for (; !status && state.partitioner.end < source->length; state.accumulates = true)
        if (!(status = fj_partition_next_round(call, &state.partitioner, source->length)))
            status = count_round(call, &state);
    return status;
}
