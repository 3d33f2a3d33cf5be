/* Chooses the counting algorithm, and implements the two for tables that fit in the cache: serial
 * increments of the output, and privatized per-thread counters that are merged in parallel. */
#include "algos/histogram/accumulate/count.h"

#include "algos/common/clear.h"
#include "algos/common/types.h"
#include "algos/histogram/accumulate/count_channels.h"
#include "algos/histogram/accumulate/partition.h"

enum {
    STACK_COUNTERS_SIZE = 12 << 10,
    MIN_RAW_BYTES_LENGTH = 2048, /* for each channel; amortizes mapping the byte values to bins */
    MIN_RAW_HALVES_LENGTH = 1 << 20, /* the same for 16-bit floating-point values */
    MIN_U16_BINS = 2048,         /* below this, interleaved streams of 32-bit indices are faster */
    PARTITIONING_COST_RATIO = 3, /* relative to privatized counting */
    MIN_SPLIT_BLOCK_COUNT = 16,  /* amortizes the start of each range, which is not prefetched */
    SLICE_PREFETCH_DISTANCE = 1024, /* in bytes */
    /* Split blocks are fastest in long ranges. An odd block count keeps those from 4K aliasing. */
    SPLIT_RANGE_LENGTH = 255 * FJ_BIN_BLOCK_LENGTH,
    MIN_FOLDED_SLOT_COUNT = 8,
    MIN_FOLDED_COUNTERS_PER_BIN = 32,
    MIN_LONG_LEAF_COUNT = 32, /* for each thread, to balance the load */
};

/* The 32-bit counters are flushed after this many values, a multiple of every channel count. */
constexpr size_t ROUND_LENGTH = (size_t)3 << 29;

typedef struct count_state {
    fj_bin_source *source;
    uint64_t *counts;
    bool accumulates;      /* otherwise `counts` is uninitialized */
    bool counts_raw_bytes; /* each value is a byte, and is its own bin index */
    const struct fj_count_kernels *kernels;
    fj_counter_layout layout;
    size_t layout_count; /* in each slot: one for each channel of raw bytes, otherwise 1 */
    unsigned slot_count;
    size_t slot_stride;
    char *slot_counters;
    bool *is_slot_cleared; /* stored separately, so that only a slot's thread touches its pages */
    uint64_t *slot_totals; /* optional: each slot's counters, folded into the shape of `counts` */
} count_state;

static int clear_counts(fj_call *call, const count_state *state)
{
    const fj_bin_source *source = state->source;
    return state->accumulates
               ? FJ_OK
               : fj_clear_table(call, state->counts, source->bin_count * sizeof *state->counts,
                                source->progress);
}

/* ---- Serial increments of the output ---- */

static int increment_counts(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    uint64_t *counts = state->counts;
    fj_index_block block;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        fj_read_bin_indices(state->source, offset, count, block.indices);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            counts[block.indices[i]]++;
    }
    return FJ_OK;
}

static int count_serial(fj_call *call, count_state *state)
{
    int status = clear_counts(call, state);
    if (status || state->source->length <= FJ_BIN_BLOCK_LENGTH)
        return status ? status : increment_counts(0, state->source->length, state);
    fj_job job = fj_make_source_job(state->source, increment_counts, state);
    job.thread_count = 1;
    return fj_run(call, &job);
}

/* ---- Privatized counters ---- */

/* Each thread clears its own counters, on first use. */
static void *get_local_counters(const count_state *state)
{
    unsigned slot = state->slot_count > 1 ? fj_slot() : 0;
    char *counters = state->slot_counters + slot * state->slot_stride;
    if (!state->is_slot_cleared[slot]) {
        state->is_slot_cleared[slot] = true;
        memset(counters, 0, state->layout_count * state->layout.size);
    }
    return counters;
}

static int count_byte_range(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    fj_count_channel_bytes(state->source, &state->layout, get_local_counters(state), begin, end);
    return FJ_OK;
}

static void count_blocks(const count_state *state, void *counters, size_t begin, size_t end)
{
    fj_index_block block;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        fj_read_bin_indices(state->source, offset, count, block.indices);
        fj_prefetch_cursor cursor = fj_get_counting_cursor(state->source, offset);
        state->kernels->count_indices(&state->layout, counters, block.indices, count, &cursor);
    }
}

static bool can_fuse_binning(const fj_bin_source *source)
{
    return source->x_mapper->kernel == fj_get_binning_kernels()->mask32;
}

static bool should_split_blocks(const count_state *state)
{
    return fj_can_split_blocks(state->source) &&
           (fj_counts_split_blocks(&state->layout) ||
            (state->layout.algorithm == FJ_COUNT_PAIRS && can_fuse_binning(state->source)));
}

/* Counts block_count split blocks that together cover a range from `begin`. */
static void count_split_blocks(const count_state *state, void *counters, size_t begin,
                               size_t block_count)
{
    fj_bin_source *source = state->source;
    fj_binning_params params = source->x_mapper->params;
    params.prefetch_distance = SLICE_PREFETCH_DISTANCE;
    bool is_fused = can_fuse_binning(source);
    size_t slice_length = is_fused ? FJ_BIN_BLOCK_LENGTH / FJ_FUSED_SLICE_COUNT : FJ_SLICE_LENGTH;
    size_t slice_size = slice_length * (size_t)source->x->stride;
    size_t step = slice_size * FJ_STREAM_COUNT / FJ_BIN_BLOCK_LENGTH;
    size_t distance = slice_size + (is_fused ? 0 : SLICE_PREFETCH_DISTANCE);
    fj_prefetch_cursor cursor = {.first_step = step,
                                 .second_step = is_fused ? step : 0,
                                 .slice_distance = block_count * slice_size};
    const char *values = fj_view_get_address(source->x, begin);
    fj_index_block block;
    for (size_t i = 0; i < block_count; i++, values += slice_size) {
        cursor.first = (uintptr_t)values + distance;
        cursor.second = cursor.first + FJ_SLICE_COUNT * cursor.slice_distance;
        if (is_fused) {
            state->kernels->count_low_bits(&state->layout, counters, values, &cursor);
        } else {
            fj_read_split_block(source, &params, values, cursor.slice_distance, block.indices);
            state->kernels->count_indices(&state->layout, counters, block.indices,
                                          FJ_BIN_BLOCK_LENGTH, &cursor);
        }
    }
}

static bool has_u16_indices(const fj_bin_source *source)
{
    return fj_get_type_size(source->x->type) == 2 && source->bin_count >= MIN_U16_BINS &&
           fj_has_channels(source) && source->x_mapper->geometry.bins.kind == FJ_BINS_INDEX;
}

static int count_index_range(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    void *counters = get_local_counters(state);
    size_t block_count = (end - begin) / FJ_BIN_BLOCK_LENGTH;
    if (block_count >= MIN_SPLIT_BLOCK_COUNT && should_split_blocks(state)) {
        count_split_blocks(state, counters, begin, block_count);
        begin += block_count * FJ_BIN_BLOCK_LENGTH;
    } else if (state->layout.algorithm == FJ_COUNT_REPLICAS && state->layout.replica_count == 1 &&
               has_u16_indices(state->source)) {
        size_t step = (size_t)FJ_BIN_BLOCK_LENGTH * state->source->table_count;
        for (; end - begin >= step; begin += step)
            if (!fj_try_count_u16_pixels(state->source, counters, begin))
                count_blocks(state, counters, begin, begin + step);
    }
    count_blocks(state, counters, begin, end);
    return FJ_OK;
}

static void flush_slot(const count_state *state, const char *counters, size_t begin, size_t end,
                       bool accumulates, uint64_t *totals)
{
    const fj_counter_layout *layout = &state->layout;
    for (size_t i = 0; i < state->layout_count; i++)
        state->kernels->flush_counters(layout, counters + i * layout->size, begin, end, accumulates,
                                       totals + i * layout->bin_count);
}

static size_t get_total_count(const count_state *state)
{
    return state->layout_count * state->layout.bin_count;
}

static size_t get_counters_per_bin(const fj_counter_layout *layout)
{
    return layout->size / sizeof(uint32_t) / layout->bin_count;
}

static int fold_slots(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    size_t total_count = get_total_count(state);
    for (size_t slot = begin; slot < end; slot++) {
        uint64_t *totals = state->slot_totals + slot * total_count;
        if (state->is_slot_cleared[slot])
            flush_slot(state, state->slot_counters + slot * state->slot_stride, 0,
                       state->layout.bin_count, false, totals);
        else
            memset(totals, 0, total_count * sizeof *totals);
    }
    return FJ_OK;
}

static int add_slot_totals(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    uint64_t *restrict counts = state->counts;
    if (!state->accumulates)
        memset(counts + begin, 0, (end - begin) * sizeof *counts);
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        const uint64_t *totals = state->slot_totals + slot * get_total_count(state);
        for (size_t bin = begin; bin < end; bin++)
            counts[bin] += totals[bin];
    }
    return FJ_OK;
}

static int flush_bins(size_t begin, size_t end, void *ctx)
{
    const count_state *state = ctx;
    bool accumulates = state->accumulates;
    for (unsigned slot = 0; slot < state->slot_count; slot++) {
        if (state->is_slot_cleared[slot]) {
            const char *counters = state->slot_counters + slot * state->slot_stride;
            flush_slot(state, counters, begin, end, accumulates, state->counts);
            accumulates = true;
        }
    }
    return FJ_OK;
}

static int merge_slots(fj_call *call, count_state *state, fj_progress_range progress)
{
    size_t counters_per_bin = state->layout_count * get_counters_per_bin(&state->layout);
    fj_job job = {.end = state->layout.bin_count,
                  .leaf = flush_bins,
                  .ctx = state,
                  .block = FJ_CACHE_LINE / sizeof *state->counts,
                  .elements_per_index = state->slot_count * counters_per_bin,
                  .progress = progress,
                  .cost_ns = 0.1F};
    if (!state->slot_totals)
        return fj_run(call, &job);
    job.end = get_total_count(state);
    job.leaf = add_slot_totals;
    job.elements_per_index = state->slot_count;
    int status =
        fj_run(call, &(fj_job){.end = state->slot_count,
                               .leaf = fold_slots,
                               .ctx = state,
                               .elements_per_index = state->layout.bin_count * counters_per_bin,
                               .progress = progress,
                               .cost_ns = 0.3F});
    return status ? status : fj_run(call, &job);
}

static int run_rounds(fj_call *call, count_state *state, fj_job *count_job)
{
    fj_bin_source *source = state->source;
    int status = FJ_OK;
    for (size_t begin = 0; begin < source->length && !status; begin += ROUND_LENGTH) {
        for (unsigned slot = 0; slot < state->slot_count; slot++)
            state->is_slot_cleared[slot] = false;
        size_t end = begin + FJ_MIN_OF(source->length - begin, ROUND_LENGTH);
        count_job->begin = begin;
        count_job->end = end;
        count_job->progress = fj_get_source_progress(call, source, begin, end);
        if (!(status = fj_run_source_job(call, source, count_job)))
            status = merge_slots(call, state, fj_get_source_progress(call, source, end, end));
        state->accumulates = true;
    }
    return status;
}

/* A length that leaves should be a multiple of, if the input is long enough, or 0. */
static size_t get_long_leaf_length(const count_state *state)
{
    if (state->counts_raw_bytes)
        return (size_t)FJ_PIXEL_TILE_LENGTH * state->layout_count;
    return should_split_blocks(state) ? SPLIT_RANGE_LENGTH : 0;
}

/* Returns false, without setting *status, if the counters cannot be allocated, or if they would
 * limit the thread count so much that a radix partition is faster. */
static bool try_count_privatized(fj_call *call, count_state state, int *status)
{
    size_t length = state.source->length;
    uint32_t bin_count = state.counts_raw_bytes ? FJ_BYTE_VALUE_COUNT : state.source->bin_count;
    fj_job job = fj_make_source_job(
        state.source, state.counts_raw_bytes ? count_byte_range : count_index_range, &state);
    if (fj_has_channels(state.source))
        job.block *= state.source->table_count;
    /* A thread must count more values than the bins that it clears and flushes. */
    unsigned useful_thread_count = fj_get_useful_thread_count(call, &job);
    size_t thread_count = useful_thread_count;
    if (thread_count > 1)
        thread_count = FJ_MAX_OF(FJ_MIN_OF(thread_count, length / bin_count), 1);

    size_t slot_length = length / thread_count, l1_size = fj_get_cache_sizes(length).l1;
    state.kernels = fj_get_count_kernels();
    state.layout =
        state.counts_raw_bytes
            ? state.kernels->choose_byte_layout(slot_length / state.layout_count, l1_size)
            : state.kernels->choose_layout(bin_count, slot_length, l1_size);
    size_t buffer_size =
        state.counts_raw_bytes ? fj_get_tile_buffer_size(&state.layout, state.layout_count) : 0;
    state.slot_stride = fj_get_slot_stride(state.layout_count * state.layout.size + buffer_size,
                                           (unsigned)thread_count);
    if (thread_count > 1) {
        size_t max_count = fj_get_scratch_budget(length, useful_thread_count) / state.slot_stride;
        if (max_count < thread_count && max_count * PARTITIONING_COST_RATIO < useful_thread_count)
            return false;
        thread_count = FJ_MIN_OF(thread_count, max_count);
    }
    job.thread_count = state.slot_count = (unsigned)thread_count;
    size_t long_leaf_length = get_long_leaf_length(&state);
    if (long_leaf_length != 0 && length / thread_count >= MIN_LONG_LEAF_COUNT * long_leaf_length)
        job.block = long_leaf_length;

    FJ_SMALL_BUFFER(counters, STACK_COUNTERS_SIZE);
    FJ_SMALL_BUFFER(flags, 4 * FJ_CACHE_LINE);
    state.slot_counters = fj_small_buffer_allocate(&counters, thread_count, state.slot_stride);
    state.is_slot_cleared = fj_small_buffer_allocate(&flags, thread_count, sizeof(bool));
    if (!state.slot_counters || !state.is_slot_cleared)
        return false;
    /* Few bins give a flush too few leaves, so large tables are first folded in parallel. */
    FJ_HEAP_BUFFER(totals);
    if (thread_count >= MIN_FOLDED_SLOT_COUNT &&
        get_counters_per_bin(&state.layout) >= MIN_FOLDED_COUNTERS_PER_BIN)
        state.slot_totals = fj_small_buffer_allocate(&totals, thread_count,
                                                     get_total_count(&state) * sizeof(uint64_t));
    *status = run_rounds(call, &state, &job);
    return true;
}

/* Counts the 256 byte values of each channel, then maps each of them to its bin once. */
static bool try_count_raw_bytes(fj_call *call, const count_state *state, int *status)
{
    uint64_t byte_counts[FJ_MAX_CHANNEL_COUNT * FJ_BYTE_VALUE_COUNT];
    count_state raw = {.source = state->source,
                       .counts = byte_counts,
                       .counts_raw_bytes = true,
                       .layout_count = state->source->table_count};
    if (!try_count_privatized(call, raw, status))
        return false;
    if (*status || (*status = clear_counts(call, state)))
        return true;
    for (size_t channel = 0; channel < raw.layout_count; channel++)
        byte_counts[channel * FJ_BYTE_VALUE_COUNT] -= state->source->masked_count;
    fj_map_raw_counts(state->source, byte_counts, state->counts);
    return true;
}

static int count_bin_indices(fj_call *call, count_state *state)
{
    fj_bin_source *source = state->source;
    size_t length = source->length, bin_count = source->bin_count;
    if (length < FJ_MIN_PRIVATIZED_LENGTH)
        return count_serial(call, state);
    int status;
    fj_cache_sizes caches = fj_get_cache_sizes(length);
    bool fits_in_cache = bin_count <= FJ_MAX_PRIVATIZED_BINS &&
                         bin_count * sizeof(uint32_t) <= FJ_MAX_OF(caches.l2, caches.l3 / 4);
    size_t min_length = has_u16_indices(source) ? bin_count / 2 : 2 * bin_count;
    if (fits_in_cache && length >= min_length && try_count_privatized(call, *state, &status))
        return status;
    if (length >= FJ_MIN_PARTITIONED_LENGTH && (!fits_in_cache || call->opts->max_workers != 1)) {
        status = fj_count_partitioned(call, source, state->counts);
        if (status != FJ_ENOMEM || fj_call_get_status(call))
            return status;
    }
    return count_serial(call, state);
}

/* Values that are masked or in no bin are counted in bin 0 and then subtracted, so no table needs
 * an extra bin. */
static int count_mapped_values(fj_call *call, count_state *state)
{
    int status = count_bin_indices(call, state);
    const fj_bin_source *source = state->source;
    const fj_outside *outside = &source->outside;
    if (!status)
        state->counts[0] -= source->masked_count + outside->nan +
                            (source->clamps ? 0 : outside->below + outside->above);
    return status;
}

/* Counts the bit patterns of 16-bit floating-point values as indices, then maps each of them to its
 * bin once. Returns false, without setting *status, if their table cannot be allocated. */
static bool try_count_raw_halves(fj_call *call, const count_state *state, int *status)
{
    enum { PATTERN_COUNT = UINT16_MAX + 1 };
    fj_bin_source source = *state->source;
    source.bin_count = source.table_count * PATTERN_COUNT;
    FJ_HEAP_BUFFER(buffer);
    uint64_t *raw_counts = fj_small_buffer_allocate(&buffer, source.bin_count, sizeof *raw_counts);
    if (!raw_counts)
        return false;
    fj_array patterns = *source.x;
    patterns.type = FJ_U16;
    fj_bin_mapper mapper;
    fj_index_mapper_init(&mapper, patterns.type, PATTERN_COUNT);
    source.x = &patterns;
    source.x_mapper = &mapper;
    *status = count_mapped_values(
        call, &(count_state){.source = &source, .counts = raw_counts, .layout_count = 1});
    if (!*status && !(*status = clear_counts(call, state)))
        fj_map_raw_counts(state->source, raw_counts, state->counts);
    return true;
}

int fj_count_bins(fj_call *call, fj_bin_source *source, uint64_t *counts)
{
    count_state state = {.source = source,
                         .counts = counts,
                         .accumulates = call->flags & FJ_ACCUMULATE,
                         .layout_count = 1};
    size_t size = fj_get_type_size(source->x->type), table_count = source->table_count;
    int status;
    if (size == 1 && source->length >= MIN_RAW_BYTES_LENGTH * table_count &&
        fj_has_channels(source) && try_count_raw_bytes(call, &state, &status))
        return status;
    if (size == 2 && source->length >= MIN_RAW_HALVES_LENGTH * table_count &&
        fj_type_is_float(source->x->type) && fj_has_channels(source) &&
        try_count_raw_halves(call, &state, &status))
        return status;
    return count_mapped_values(call, &state);
}
