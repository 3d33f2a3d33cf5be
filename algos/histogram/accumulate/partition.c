/* Sizes the radix partition for the caches, and sorts each tile by a counting sort. */
#include "algos/histogram/accumulate/partition.h"

#include "algos/common/block_io.h"
#include "algos/common/convert.h"

enum {
    MIN_LOCAL_BITS = 8,
    MAX_LOCAL_BITS = 16,
    MIN_FAN_OUT = 64,
    MAX_FAN_OUT = 256, /* the L1 cache holds the cache line at every partition's cursor */
    MIN_MEAN_RUN_LENGTH = 16,
    MAX_BUFFER_SIZE = 128 << 20,
    STRIPE_BITS = 5,
    PREFETCH_TILE_DISTANCE = 4,
    MAX_PREFETCH_LENGTH = 512,
};

static int sort_tiles(size_t begin, size_t end, void *ctx);

static fj_job make_sort_job(fj_partitioner *partitioner)
{
    fj_job job = fj_make_source_job(partitioner->source, sort_tiles, partitioner);
    job.cost_ns += 1;
    return job;
}

/* The largest partitions that fit in the L2 cache, within the limits on the fan-out. */
static unsigned choose_local_bits(size_t bin_count, size_t bin_size, unsigned thread_count,
                                  size_t l2_size)
{
    size_t min_fan_out = FJ_MAX_OF(MIN_FAN_OUT, 2 * (size_t)thread_count);
    size_t max_fan_out = FJ_MAX_OF(MAX_FAN_OUT, 2 * min_fan_out);
    unsigned bits = MIN_LOCAL_BITS;
    while (bits < MAX_LOCAL_BITS &&
           bin_count >> bits > (bin_size << bits < l2_size / 2 ? min_fan_out : max_fan_out))
        bits++;
    return bits;
}

static size_t get_entry_size(const fj_partitioner *partitioner)
{
    return sizeof(uint16_t) + (partitioner->source->payload ? sizeof(uint64_t) : 0);
}

/* The size of the sorted entries of one round, in bytes. */
static size_t choose_buffer_size(const fj_partitioner *partitioner, size_t bin_size)
{
    const fj_bin_source *source = partitioner->source;
    /* Idle workers park at the end of a round, so many threads need long rounds. */
    size_t size =
        FJ_MAX_OF(partitioner->thread_count * FJ_CACHED_SIZE_PER_THREAD, FJ_CACHED_MAPPING_SIZE);
    /* Each round traverses the whole table, so a larger table amortizes a larger buffer. */
    size_t table_size = source->bin_count * FJ_MAX_OF(bin_size, sizeof(uint64_t));
    if (fj_amortizes_page_faults(FJ_MAX_OF(source->length, source->bin_count),
                                 partitioner->thread_count))
        size = FJ_MAX_OF(size, FJ_MIN_OF(table_size / 2, MAX_BUFFER_SIZE));
    return size - FJ_SCRATCH_OVERHEAD;
}

static size_t choose_tile_length(const fj_partitioner *partitioner, size_t buffer_size,
                                 size_t l2_size)
{
    if (partitioner->filter.filter_block)
        return partitioner->filter.tile_length;
    size_t entry_size = get_entry_size(partitioner), thread_count = partitioner->thread_count;
    /* The L2 cache holds both the bin indices of a tile and its sorted entries. */
    size_t length = FJ_MIN_OF(l2_size, 1 << 20) / 3 / (sizeof(uint32_t) + entry_size);
    length = FJ_MIN_OF(length, partitioner->source->length / thread_count / 4);
    length = FJ_MIN_OF(length, buffer_size / entry_size / thread_count);
    length = FJ_MAX_OF(length, MIN_MEAN_RUN_LENGTH * partitioner->partition_count);
    size_t block_count = FJ_MAX_OF(length / FJ_BIN_BLOCK_LENGTH, 1);
    return ((block_count - 1) | 1) * FJ_BIN_BLOCK_LENGTH;
}

/* Sets max_tile_count and workspace_stride, and reduces thread_count to what they allow. */
static void choose_round(fj_partitioner *partitioner, size_t buffer_size, size_t bin_size)
{
    const fj_bin_source *source = partitioner->source;
    size_t length = partitioner->tile_length, offset_count = partitioner->partition_count + 1;
    size_t sort_size = (length + FJ_CURSORS_PER_PARTITION * offset_count) * sizeof(uint32_t) +
                       (partitioner->filter.filter_block ? length * sizeof(uint16_t) : 0);
    size_t counters_size =
        source->payload ? 0 : (bin_size << partitioner->local_bits) + 4 * FJ_CACHE_LINE;
    size_t thread_count = partitioner->thread_count;
    partitioner->workspace_stride =
        fj_get_slot_stride(FJ_MAX_OF(sort_size, counters_size), partitioner->thread_count);

    size_t budget = fj_get_scratch_budget(source->length, partitioner->thread_count);
    size_t tile_size = length * get_entry_size(partitioner) + offset_count * sizeof(uint32_t) +
                       fj_round_up_to_cache_line(partitioner->filter.tile_state_size);
    size_t max_count = FJ_MAX_OF(buffer_size / tile_size, 1);
    thread_count = FJ_MIN_OF(thread_count, budget / partitioner->workspace_stride);
    thread_count = FJ_MAX_OF(FJ_MIN_OF(thread_count, max_count), 1);
    max_count = FJ_MAX_OF(max_count / thread_count, 1) * thread_count;
    size_t tile_count = fj_div_up(source->length, length);
    size_t mean_count = fj_div_up(tile_count, fj_div_up(tile_count, max_count));
    partitioner->max_tile_count =
        FJ_MIN_OF(fj_div_up(mean_count, thread_count) * thread_count, tile_count);
    partitioner->thread_count = (unsigned)thread_count;
}

static void assign_entries(fj_partitioner *partitioner, fj_arena *arena)
{
    size_t capacity = partitioner->max_tile_count * partitioner->tile_length;
    if (partitioner->source->payload)
        partitioner->payload = fj_arena_allocate(arena, capacity, sizeof(uint64_t));
    partitioner->local_bins = fj_arena_allocate(arena, capacity, sizeof(uint16_t));
    partitioner->run_offsets = fj_arena_allocate(
        arena, partitioner->max_tile_count * (partitioner->partition_count + 1), sizeof(uint32_t));
    partitioner->tile_states =
        fj_arena_allocate(arena, partitioner->max_tile_count,
                          fj_round_up_to_cache_line(partitioner->filter.tile_state_size));
}

static void assign_workspaces(fj_partitioner *partitioner, fj_arena *arena)
{
    partitioner->workspaces =
        fj_arena_allocate(arena, partitioner->thread_count, partitioner->workspace_stride);
}

static bool allocate_arrays(fj_partitioner *partitioner, fj_small_buffer *buffer,
                            void (*assign_arrays)(fj_partitioner *, fj_arena *))
{
    fj_arena arena = {};
    assign_arrays(partitioner, &arena);
    if (!fj_arena_reserve(&arena, buffer))
        return false;
    assign_arrays(partitioner, &arena);
    return true;
}

/* The number of runs grows as the square of the thread count, so more threads would make them too
 * short. That matters less where clearing the table dominates. The limit is a power of two, since
 * the fan-out doubles just above one. */
static unsigned limit_thread_count(const fj_bin_source *source, unsigned thread_count)
{
    size_t work = FJ_MIN_OF(source->length + source->bin_count / 4, 8 * source->length), limit = 1;
    while (limit < thread_count && 4 * limit * limit * 16 * MIN_MEAN_RUN_LENGTH <= work)
        limit *= 2;
    return (unsigned)FJ_MIN_OF(limit, thread_count);
}

bool fj_partitioner_init(fj_partitioner *partitioner, fj_small_buffer *entries,
                         fj_small_buffer *workspaces, const fj_call *call, fj_bin_source *source,
                         size_t bin_size, fj_tile_filter filter)
{
    *partitioner = (fj_partitioner){.source = source, .filter = filter};
    fj_job job = make_sort_job(partitioner);
    size_t l2_size = fj_get_cache_sizes(source->length).l2;
    unsigned thread_count = limit_thread_count(source, fj_get_useful_thread_count(call, &job));
    partitioner->thread_count = thread_count;
    fj_extend_huge_page_cache(thread_count);
    partitioner->local_bits = choose_local_bits(source->bin_count, bin_size, thread_count, l2_size);
    partitioner->partition_count = fj_div_up(source->bin_count, 1UL << partitioner->local_bits);
    while (filter.filter_block && __builtin_popcountll(partitioner->partition_count) > 1)
        partitioner->partition_count++;
    size_t buffer_size = choose_buffer_size(partitioner, bin_size);
    partitioner->tile_length = choose_tile_length(partitioner, buffer_size, l2_size);
    choose_round(partitioner, buffer_size, bin_size);
    return allocate_arrays(partitioner, entries, assign_entries) &&
           allocate_arrays(partitioner, workspaces, assign_workspaces);
}

/* ---- Stripes. Each row of partition_count stripes, a power of two, has one stripe of every
 * partition. The XOR with the row keeps a partition's stripes out of a single cache set. ---- */

static void convert_to_striped(const fj_partitioner *partitioner, uint32_t *indices, size_t count)
{
    uint32_t bin_count = partitioner->source->bin_count, local_bits = partitioner->local_bits;
    uint32_t mask = (uint32_t)partitioner->partition_count - 1;
    uint32_t row_shift = STRIPE_BITS + (uint32_t)__builtin_popcount(mask);
    for (size_t i = 0; i < count; i++) {
        uint32_t bin = indices[i], row = bin >> row_shift;
        uint32_t partition = (bin >> STRIPE_BITS ^ row) & mask;
        uint32_t index = partition << local_bits | row << STRIPE_BITS | bin % (1 << STRIPE_BITS);
        indices[i] = bin == bin_count ? (mask + 1) << local_bits : index;
    }
}

static void convert_from_striped(const fj_partitioner *partitioner, uint32_t partition,
                                 uint32_t *indices, size_t count)
{
    uint32_t mask = (uint32_t)partitioner->partition_count - 1;
    uint32_t row_shift = STRIPE_BITS + (uint32_t)__builtin_popcount(mask);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = indices[i] >> STRIPE_BITS;
        indices[i] = row << row_shift | ((partition ^ row) & mask) << STRIPE_BITS |
                     indices[i] % (1 << STRIPE_BITS);
    }
}

/* ---- Sorting ---- */

/* An exclusive scan of the cursors' counts. Returns the length of the longest run. */
static uint32_t scan_cursors(const fj_partition_cursors *cursors, uint32_t *run_offsets)
{
    uint32_t offset = 0, max_length = 0;
    for (size_t partition = 0; partition < cursors->partition_count; partition++) {
        run_offsets[partition] = offset;
        for (size_t row = 0; row < FJ_CURSORS_PER_PARTITION; row++) {
            uint32_t *cursor = &cursors->offsets[row * cursors->partition_count + partition];
            uint32_t count = *cursor;
            *cursor = offset;
            offset += count;
        }
        max_length = FJ_MAX_OF(max_length, offset - run_offsets[partition]);
    }
    return max_length;
}

/* Prefetches the output at `offset` in the round and, without a payload, the next input. */
static fj_prefetch_cursor get_prefetch_cursor(const fj_partitioner *partitioner, size_t offset)
{
    fj_prefetch_cursor cursor =
        fj_get_prefetch_cursor(partitioner->source, partitioner->begin + offset);
    if (partitioner->payload) {
        cursor.first = (uintptr_t)(partitioner->payload + offset);
        cursor.first_step = FJ_STREAM_COUNT * sizeof *partitioner->payload;
    }
    cursor.second = (uintptr_t)(partitioner->local_bins + offset);
    cursor.second_step = FJ_STREAM_COUNT * sizeof *partitioner->local_bins;
    return cursor;
}

/* In a workspace, the cursors follow the bin indices of a tile. */
static fj_partition_cursors clear_cursors(const fj_partitioner *partitioner, uint32_t *workspace)
{
    fj_partition_cursors cursors = {partitioner->local_bits, partitioner->partition_count + 1,
                                    workspace + partitioner->tile_length};
    memset(cursors.offsets, 0,
           FJ_CURSORS_PER_PARTITION * cursors.partition_count * sizeof *cursors.offsets);
    return cursors;
}

static void sort_filtered_tile(const fj_partitioner *partitioner, size_t tile)
{
    fj_bin_source *source = partitioner->source;
    size_t tile_offset = tile * partitioner->tile_length, begin = partitioner->begin + tile_offset;
    size_t end = FJ_MIN_OF(partitioner->end, begin + partitioner->tile_length);
    const struct fj_partition_kernels *kernels = fj_get_partition_kernels();
    uint32_t *indices = fj_get_partition_workspace(partitioner);
    fj_partition_cursors cursors = clear_cursors(partitioner, indices);
    uint16_t *offsets =
        (uint16_t *)(cursors.offsets + FJ_CURSORS_PER_PARTITION * cursors.partition_count);
    uint16_t retained_counts[(1 << 16) / FJ_BIN_BLOCK_LENGTH] = {};
    fj_index_block block;
    fj_value_block buffer, retained_values;

    for (size_t offset = begin, k = 0, total = 0; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        fj_read_bin_indices(source, offset, count, block.indices);
        fj_tile_block input = {.tile_state = fj_get_tile_state(partitioner, tile),
                               .offset = offset,
                               .count = count,
                               .is_first = offset == begin,
                               .is_last = offset + count == end,
                               .indices = block.indices,
                               .values =
                                   fj_read_payload(source, offset, count, block.indices, &buffer),
                               .retained_offsets = offsets + total};
        count = partitioner->filter.filter_block(partitioner->filter.ctx, &input);
        convert_to_striped(partitioner, block.indices, count);
        memcpy(indices + total, block.indices, count * sizeof *indices);
        kernels->count_partitions(&cursors, block.indices, count,
                                  get_prefetch_cursor(partitioner, tile_offset + total));
        retained_counts[k++] = (uint16_t)count;
        total += count;
    }
    scan_cursors(&cursors, partitioner->run_offsets + tile * cursors.partition_count);
    for (size_t offset = begin, k = 0; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = retained_counts[k++];
        const char *values = fj_read_payload(
            source, offset, FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH), block.indices, &buffer);
        for (size_t i = 0; i < count; i++)
            memcpy(&retained_values.u64[i], values + offsets[i] * sizeof(uint64_t),
                   sizeof(uint64_t));
        kernels->scatter_with_payload(&cursors, indices, &retained_values, count,
                                      partitioner->local_bins + tile_offset,
                                      partitioner->payload + tile_offset);
        indices += count;
        offsets += count;
    }
}

static void sort_tile(const fj_partitioner *partitioner, size_t tile)
{
    fj_bin_source *source = partitioner->source;
    size_t tile_offset = tile * partitioner->tile_length, begin = partitioner->begin + tile_offset;
    size_t length = FJ_MIN_OF(partitioner->end - begin, partitioner->tile_length);
    const struct fj_partition_kernels *kernels = fj_get_partition_kernels();
    uint32_t *indices = fj_get_partition_workspace(partitioner);
    fj_partition_cursors cursors = clear_cursors(partitioner, indices);
    fj_value_block buffer;

    for (size_t offset = 0; offset < length; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(length - offset, FJ_BIN_BLOCK_LENGTH);
        fj_read_bin_indices(source, begin + offset, count, indices + offset);
        if (source->payload && source->payload->skips_nan)
            fj_read_payload(source, begin + offset, count, indices + offset, &buffer);
        kernels->count_partitions(&cursors, indices + offset, count,
                                  get_prefetch_cursor(partitioner, tile_offset + offset));
    }
    uint32_t max_run_length =
        scan_cursors(&cursors, partitioner->run_offsets + tile * cursors.partition_count);

    uint16_t *local_bins = partitioner->local_bins + tile_offset;
    if (!source->payload) {
        kernels->scatter(&cursors, indices, length, max_run_length > length / 8, local_bins);
        return;
    }
    for (size_t offset = 0; offset < length; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(length - offset, FJ_BIN_BLOCK_LENGTH);
        const void *values =
            fj_read_payload(source, begin + offset, count, indices + offset, &buffer);
        kernels->scatter_with_payload(&cursors, indices + offset, values, count, local_bins,
                                      partitioner->payload + tile_offset);
    }
}

static int sort_tiles(size_t begin, size_t end, void *ctx)
{
    const fj_partitioner *partitioner = ctx;
    for (size_t tile = begin; tile < end; tile++)
        (partitioner->filter.filter_block ? sort_filtered_tile : sort_tile)(partitioner, tile);
    return FJ_OK;
}

/* Sorting is the first half of a round's progress, and its partitions are the second. */
static size_t get_round_midpoint(const fj_partitioner *partitioner)
{
    return partitioner->begin + (partitioner->end - partitioner->begin) / 2;
}

int fj_partition_next_round(fj_call *call, fj_partitioner *partitioner, size_t max_end)
{
    size_t begin = partitioner->end;
    size_t length =
        FJ_MIN_OF(max_end - begin, partitioner->max_tile_count * partitioner->tile_length);
    partitioner->begin = begin;
    partitioner->end = begin + length;
    partitioner->tile_count = fj_div_up(length, partitioner->tile_length);

    fj_job job = make_sort_job(partitioner);
    job.end = partitioner->tile_count;
    job.block = 1;
    job.elements_per_index = partitioner->tile_length;
    job.progress =
        fj_get_source_progress(call, partitioner->source, begin, get_round_midpoint(partitioner));
    job.thread_count = partitioner->thread_count;
    return fj_run_source_job(call, partitioner->source, &job);
}

fj_job fj_make_partition_job(const fj_call *call, const fj_partitioner *partitioner,
                             fj_range_fn leaf, void *ctx)
{
    size_t mean_length = (partitioner->end - partitioner->begin) / partitioner->partition_count;
    return (fj_job){.end = partitioner->partition_count,
                    .leaf = leaf,
                    .ctx = ctx,
                    .elements_per_index = mean_length + ((size_t)1 << partitioner->local_bits) / 4,
                    .progress =
                        fj_get_source_progress(call, partitioner->source,
                                               get_round_midpoint(partitioner), partitioner->end),
                    .cost_ns = 1,
                    .thread_count = partitioner->thread_count};
}

/* ---- Reading ---- */

/* A range of local_bins and payload. */
typedef struct partition_run {
    size_t begin, count;
} partition_run;

static partition_run get_run(const fj_partitioner *partitioner, size_t tile, size_t partition)
{
    const uint32_t *offsets =
        partitioner->run_offsets + tile * (partitioner->partition_count + 1) + partition;
    return (partition_run){tile * partitioner->tile_length + offsets[0], offsets[1] - offsets[0]};
}

size_t fj_get_partition_length(const fj_partitioner *partitioner, size_t partition)
{
    size_t length = 0;
    for (size_t tile = 0; tile < partitioner->tile_count; tile++)
        length += get_run(partitioner, tile, partition).count;
    return length;
}

/* Also prefetches the run of a later tile. */
static partition_run read_run(const fj_partitioner *partitioner, size_t tile, size_t partition)
{
    if (tile + PREFETCH_TILE_DISTANCE < partitioner->tile_count) {
        partition_run later = get_run(partitioner, tile + PREFETCH_TILE_DISTANCE, partition);
        size_t count = FJ_MIN_OF(later.count, MAX_PREFETCH_LENGTH);
        fj_prefetch_range(partitioner->local_bins + later.begin, 0,
                          count * sizeof(uint16_t) + FJ_CACHE_LINE, FJ_PREFETCH_L1);
        if (partitioner->payload)
            fj_prefetch_range(partitioner->payload + later.begin, 0, count * sizeof(uint64_t),
                              FJ_PREFETCH_L1);
    }
    return get_run(partitioner, tile, partition);
}

/* GCC would expand a memcpy() of bounded size to `rep movs`, which is slow for short runs. */
[[gnu::noinline]] static void copy_bytes(void *target, const void *source, size_t size)
{
    memcpy(target, source, size);
}

size_t fj_read_partition_block(fj_partition_reader *reader, uint32_t *indices, uint64_t *values)
{
    const fj_partitioner *partitioner = reader->partitioner;
    uint16_t local_bins[FJ_BIN_BLOCK_LENGTH];
    size_t length = 0, begin = reader->run_begin, end = reader->run_end;
    while (length < FJ_BIN_BLOCK_LENGTH && (begin < end || reader->tile < reader->end_tile)) {
        if (begin == end) {
            partition_run run = read_run(partitioner, reader->tile++, reader->partition);
            begin = run.begin;
            end = begin + run.count;
        }
        size_t count = FJ_MIN_OF(end - begin, FJ_BIN_BLOCK_LENGTH - length);
        copy_bytes(local_bins + length, partitioner->local_bins + begin, count * sizeof(uint16_t));
        if (partitioner->payload)
            copy_bytes(values + length, partitioner->payload + begin, count * sizeof *values);
        begin += count;
        length += count;
    }
    reader->run_begin = begin;
    reader->run_end = end;
    fj_get_conversion_kernels(FJ_U16)->widen_to[FJ_U32](local_bins, length, indices);
    if (partitioner->filter.filter_block)
        convert_from_striped(partitioner, (uint32_t)reader->partition, indices, length);
    return length;
}
