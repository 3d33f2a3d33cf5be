/* Reduce-by-key over a stable radix partition. Heavy bins are reduced while the tiles are sorted,
 * so that no partition holds much of a skewed input. */
#include "algos/histogram/accumulate/reduce_by_key_partitioned.h"

#include "algos/common/clear.h"

enum { RANKS_PER_MERGE = 16 };

/* ---- Heavy bins ---- */

/* A tile's state is a row of spilled accumulators, followed by a row of current ones. */
static size_t remove_heavy_bins(const void *ctx, const fj_tile_block *block)
{
    const fj_span_stack *stack = ctx;
    const fj_heavy_bins heavy = *stack->heavy;
    const fj_accumulator *accumulator = stack->accumulator;
    size_t size = accumulator->size, count = block->count;
    char *spilled = block->tile_state, *current = spilled + heavy.count * size;
    if (block->is_first)
        memset(spilled, 0, 2 * heavy.count * size);
    uint32_t *indices = block->indices, spill_ranks[FJ_SPILLS_PER_BLOCK];
    size_t spill_count = count == FJ_BIN_BLOCK_LENGTH ? FJ_SPILLS_PER_BLOCK : 0;
    for (size_t k = 0; k < spill_count; k++)
        spill_ranks[k] = fj_get_heavy_rank(&heavy, indices[fj_get_spill_index(block->offset, k)]);

    /* A branchless split: each element is written to both outputs, and one of them advances. */
    fj_index_block ranks;
    fj_value_block heavy_values;
    const char *values = block->values;
    uint16_t *light_offsets = block->retained_offsets;
    size_t heavy_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bin = indices[i], rank = fj_get_heavy_rank(&heavy, bin);
        ranks.indices[heavy_count] = rank;
        memcpy(&heavy_values.u64[heavy_count], values + i * sizeof(uint64_t), sizeof(uint64_t));
        indices[i - heavy_count] = bin;
        light_offsets[i - heavy_count] = (uint16_t)i;
        heavy_count += rank != UINT32_MAX;
    }
    accumulator->add_in_order(current, heavy.count, ranks.indices, &heavy_values, heavy_count);
    for (size_t k = 0; k < spill_count; k++)
        if (spill_ranks[k] != UINT32_MAX)
            accumulator->spill(spilled + spill_ranks[k] * size, current + spill_ranks[k] * size);
    if (block->is_last)
        accumulator->merge(spilled, current, heavy.count);
    return count - heavy_count;
}

fj_tile_filter fj_make_heavy_bin_filter(const fj_span_stack *stack)
{
    return (fj_tile_filter){.filter_block = remove_heavy_bins,
                            .ctx = stack,
                            .tile_length = stack->heavy->span_length,
                            .tile_state_size = 2 * stack->heavy->count * stack->accumulator->size};
}

typedef struct round_state {
    fj_key_reduction *reduction;
    const fj_partitioner *partitioner;
    const fj_span_stack *stack; /* nullptr if there is no heavy bin */
    size_t span_count;          /* in earlier rounds */
    char *table;
    bool accumulates;
} round_state;

/* Each partition also pushes a share of the ranks, which saves a job. */
static void push_spans(const round_state *state, size_t partition)
{
    const fj_partitioner *partitioner = state->partitioner;
    size_t rank_count = state->stack->heavy->count;
    size_t share_count = fj_div_up(rank_count, RANKS_PER_MERGE);
    size_t begin = share_count * partition / partitioner->partition_count * RANKS_PER_MERGE;
    size_t end = share_count * (partition + 1) / partitioner->partition_count * RANKS_PER_MERGE;
    for (size_t tile = 0; begin != end && tile < partitioner->tile_count; tile++)
        fj_push_span(state->stack, state->span_count + tile, fj_get_tile_state(partitioner, tile),
                     begin, FJ_MIN_OF(end, rank_count));
}

/* ---- Light bins ---- */

/* Sequential misses are several times faster than the random ones that they replace. */
static void load_into_cache(const volatile char *table, size_t size)
{
    for (size_t offset = 0; offset < size; offset += FJ_CACHE_LINE)
        (void)table[offset];
}

static void reduce_partition(const round_state *state, size_t partition)
{
    const fj_partitioner *partitioner = state->partitioner;
    const fj_accumulator *accumulator = state->reduction->accumulator;
    char *table = state->table;
    size_t bin_count = partitioner->source->bin_count;
    if (!state->stack) {
        bin_count = fj_get_partition_bin_count(partitioner, partition);
        table += (partition << partitioner->local_bits) * accumulator->size;
        size_t size = bin_count * accumulator->size;
        if (!state->accumulates)
            memset(table, 0, size);
        else if (fj_get_partition_length(partitioner, partition) > size / FJ_CACHE_LINE / 2)
            load_into_cache(table, size);
    }
    fj_partition_reader reader = {
        .partitioner = partitioner, .partition = partition, .end_tile = partitioner->tile_count};
    fj_index_block block;
    fj_value_block values;
    for (size_t count; (count = fj_read_partition_block(&reader, block.indices, values.u64));)
        if (accumulator->add_in_order(table, bin_count, block.indices, &values, count))
            fj_flag_nonfinite_sum(state->reduction);
}

static int reduce_partitions(size_t begin, size_t end, void *ctx)
{
    const round_state *state = ctx;
    for (size_t partition = begin; partition < end; partition++) {
        reduce_partition(state, partition);
        if (state->stack)
            push_spans(state, partition);
    }
    return FJ_OK;
}

int fj_reduce_by_key_partitioned(fj_key_reduction *reduction, fj_partitioner *partitioner,
                                 size_t end, char *table, bool accumulates)
{
    fj_call *call = reduction->call;
    const fj_bin_source *source = reduction->source;
    round_state state = {reduction, partitioner, partitioner->filter.ctx, 0, table, accumulates};
    int status = FJ_OK;
    if (state.stack && !accumulates)
        status = fj_clear_table(call, table, source->bin_count * reduction->accumulator->size,
                                fj_get_source_progress(call, source, partitioner->end, end));
    if (state.stack && !status)
        fj_begin_spans(state.stack, table);
    for (; !status && partitioner->end < end; state.accumulates = true) {
        status = fj_partition_next_round(call, partitioner, end);
        fj_job job = fj_make_partition_job(call, partitioner, reduce_partitions, &state);
        if (!status)
            status = fj_run(call, &job);
        state.span_count += partitioner->tile_count;
    }
    if (state.stack && !status && fj_end_spans(state.stack, state.span_count, table))
        fj_flag_nonfinite_sum(reduction);
    return status;
}
