/* Deterministic reduce-by-key by privatization. The input is divided into a fixed set of chunks,
 * each chunk fills its own table, and the tables are merged in order, one wave of them at a time.
 * Spilling (see heavy_bins.h) bounds the length of each floating-point sum within a chunk. */
#include "algos/histogram/accumulate/reduce_by_key.h"

#include "algos/common/clear.h"
#include "algos/histogram/accumulate/reduce_by_key_partitioned.h"

/* These determine the grouping of additions, so they must not depend on the machine. */
enum {
    MAX_CHUNK_COUNT = 512,
    MIN_CHUNK_LENGTH = 16 << 10,
    LONG_CHUNK_LENGTH = 128 << 10,
    MIN_CHUNKED_LENGTH = 2048,
    MIN_VALUES_PER_BIN = 4, /* amortizes clearing and merging a table */
    MAX_REPLICAS_SIZE = 24 << 10,
    /* Up to this size every bin is spilled, and above it only heavy bins are. */
    MAX_SPILLED_TABLE_SIZE = 64 << 10,
    /* Larger tables have too few chunks for a large machine. Their chunks keep input order, so
     * that each may be partitioned among threads. */
    MAX_INTERLEAVED_TABLE_SIZE = 1 << 20,
    MAX_ORDERED_TABLES_SIZE = 31 << 20,
};

enum {
    PARTITIONING_COST_NS = 2, /* per value, relative to a table in the cache */
    POLL_INTERVAL = 256 * FJ_BIN_BLOCK_LENGTH,
    MIN_WAVE_SIZE = 8 << 20, /* in bytes */
    /* The tables of a wave are divided among several allocations, each a cached mapping. */
    MAX_BANK_COUNT = 3,
};

typedef struct chunk_plan {
    fj_key_reduction *reduction;
    size_t chunk_count, chunk_length;
    bool keeps_order;       /* then chunk 0 uses the output table */
    bool uses_slot_tables;  /* values go to a slot's replicas, and from there to the chunk table */
    bool spills_every_bin;  /* from the replicas to the chunk table */
    uint32_t replica_count; /* tables that take a chunk's values round-robin */
    uint32_t table_length;  /* the bins, the overflow bin, and a replica bin for each stream */
    size_t table_size;      /* in bytes */
    fj_heavy_bins heavy;

    /* The schedule, which does not affect the result. */
    size_t wave_length, wave_begin, wave_end; /* in chunks */
    size_t bank_length;                       /* in tables */
    char *banks[MAX_BANK_COUNT];
    char *slots; /* each has either replicas, or a row for the current span and a span stack */
    size_t slot_stride;
} chunk_plan;

static void plan_chunks(chunk_plan *plan)
{
    const fj_accumulator *accumulator = plan->reduction->accumulator;
    size_t length = plan->reduction->source->length, bin_count = plan->reduction->source->bin_count;
    plan->chunk_count = plan->replica_count = 1;
    plan->chunk_length = length;
    plan->keeps_order = true;
    if (length < MIN_CHUNKED_LENGTH + bin_count * MIN_VALUES_PER_BIN)
        return;
    /* An odd number of cache lines keeps the replicas of one bin from 4K aliasing. */
    plan->table_length = (uint32_t)(fj_div_up(bin_count + 1 + FJ_STREAM_COUNT, 8) | 1) * 8;
    size_t table_size = plan->table_size = plan->table_length * accumulator->size;
    plan->keeps_order = table_size > MAX_INTERLEAVED_TABLE_SIZE;
    size_t min_length = (size_t)plan->table_length * MIN_VALUES_PER_BIN;
    if (FJ_STREAM_COUNT * table_size <= MAX_REPLICAS_SIZE && FJ_STREAM_COUNT * min_length <= length)
        plan->replica_count = FJ_STREAM_COUNT;
    plan->spills_every_bin = accumulator->has_rounding && table_size <= MAX_SPILLED_TABLE_SIZE;
    plan->uses_slot_tables = plan->spills_every_bin || plan->replica_count > 1;

    /* The count grows as the square root of the length, so that the tables' share of the time
     * falls, and linearly once that share is a few percent. */
    min_length = FJ_MAX_OF(plan->replica_count * min_length, MIN_CHUNK_LENGTH);
    size_t long_length = FJ_MAX_OF(table_size + table_size / 4, LONG_CHUNK_LENGTH), count = 1;
    size_t max_count =
        plan->keeps_order ? 1 + MAX_ORDERED_TABLES_SIZE / table_size : MAX_CHUNK_COUNT;
    while (2 * count <= max_count &&
           2 * count * FJ_MIN_OF(min_length * (1 + count / 4), long_length) <= length)
        count *= 2;
    plan->chunk_length =
        fj_div_up(fj_div_up(length, count), FJ_BIN_BLOCK_LENGTH) * FJ_BIN_BLOCK_LENGTH;
    plan->chunk_count = fj_div_up(length, plan->chunk_length);
}

static bool uses_output_table(const chunk_plan *plan, size_t chunk)
{
    return plan->keeps_order && chunk == 0;
}

static char *get_chunk_table(const chunk_plan *plan, size_t chunk)
{
    if (uses_output_table(plan, chunk))
        return plan->reduction->table;
    size_t index = chunk - plan->wave_begin - uses_output_table(plan, plan->wave_begin);
    return plan->banks[index / plan->bank_length] + index % plan->bank_length * plan->table_size;
}

/* ---- One chunk on one thread ---- */

typedef struct chunk_state {
    const chunk_plan *plan;
    size_t begin, end;
    char *tables; /* the replicas that values are added to */
    size_t bin_count;
    char *spilled; /* the chunk table if every bin is spilled, otherwise the current span's row */
    fj_span_stack stack;
} chunk_state;

/* Sequential reads are fastest, unless runs of one bin make dependency chains. */
static bool has_runs(const uint32_t *indices)
{
    enum { SAMPLE_LENGTH = 32 };
    uint32_t repeat_count = 0;
    for (size_t i = 0; i < SAMPLE_LENGTH; i++)
        repeat_count += indices[i] == indices[i + 1];
    return repeat_count > SAMPLE_LENGTH / 8;
}

static char *get_stream_table(const chunk_state *state, size_t stream)
{
    return state->tables + (stream & (state->plan->replica_count - 1)) * state->plan->table_size;
}

static void add_interleaved(const chunk_state *state, uint32_t *indices, const void *values,
                            size_t offset)
{
    const chunk_plan *plan = state->plan;
    const fj_accumulator *accumulator = plan->reduction->accumulator;
    void *stream_tables[FJ_STREAM_COUNT];
    for (size_t k = 0; k < FJ_STREAM_COUNT; k++)
        stream_tables[k] = get_stream_table(state, k);
    uint32_t first_replica_bin = plan->table_length - FJ_STREAM_COUNT, hot_bins[FJ_STREAM_COUNT];
    bool has_hot_bins = plan->replica_count == 1 &&
                        fj_get_remap_kernels()->replicate_hot_bins(indices, FJ_BIN_BLOCK_LENGTH,
                                                                   first_replica_bin, hot_bins);
    fj_prefetch_cursor cursor = fj_get_prefetch_cursor(plan->reduction->source, offset);
    bool uses_subranges = has_hot_bins || (plan->replica_count == 1 && has_runs(indices));
    accumulator->add_interleaved(stream_tables, indices, values, uses_subranges, &cursor);
    for (size_t k = 0; has_hot_bins && k < FJ_STREAM_COUNT; k++)
        accumulator->spill(state->tables + hot_bins[k] * accumulator->size,
                           state->tables + (first_replica_bin + k) * accumulator->size);
}

static void add_block(const chunk_state *state, size_t offset, size_t count)
{
    const chunk_plan *plan = state->plan;
    fj_key_reduction *reduction = plan->reduction;
    const fj_accumulator *accumulator = reduction->accumulator;
    fj_index_block block;
    fj_value_block buffer;
    fj_read_bin_indices(reduction->source, offset, count, block.indices);
    const void *values = fj_read_payload(reduction->source, offset, count, block.indices, &buffer);
    bool is_full = count == FJ_BIN_BLOCK_LENGTH;
    size_t spill_count = is_full && state->spilled ? FJ_SPILLS_PER_BLOCK : 0;
    uint32_t spill_bins[FJ_SPILLS_PER_BLOCK];
    for (size_t k = 0; k < spill_count; k++)
        spill_bins[k] = block.indices[fj_get_spill_index(offset, k)];

    if (is_full && !plan->keeps_order)
        add_interleaved(state, block.indices, values, offset);
    else if (accumulator->add_in_order(state->tables, state->bin_count, block.indices, values,
                                       count) &&
             state->tables == reduction->table)
        fj_flag_nonfinite_sum(reduction);

    for (size_t k = 0; k < spill_count; k++) {
        uint32_t bin = spill_bins[k];
        uint32_t target = plan->spills_every_bin ? bin : fj_get_heavy_rank(&plan->heavy, bin);
        char *table = get_stream_table(state, fj_get_spill_index(offset, k));
        if (target != UINT32_MAX)
            accumulator->spill(state->spilled + target * accumulator->size,
                               table + bin * accumulator->size);
    }
}

static void end_span(const chunk_state *state, size_t span_index)
{
    const fj_heavy_bins *heavy = state->stack.heavy;
    const fj_accumulator *accumulator = state->stack.accumulator;
    for (size_t rank = 0; rank < heavy->count; rank++)
        accumulator->spill(state->spilled + rank * accumulator->size,
                           state->tables + heavy->bins[rank] * accumulator->size);
    fj_push_span(&state->stack, span_index, state->spilled, 0, heavy->count);
    memset(state->spilled, 0, heavy->count * accumulator->size);
}

static int add_range(size_t begin, size_t end, void *ctx)
{
    const chunk_state *state = ctx;
    const chunk_plan *plan = state->plan;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        add_block(state, offset, count);
        size_t done_count = offset + count - state->begin;
        if (plan->heavy.count != 0 &&
            (done_count % plan->heavy.span_length == 0 || offset + count == state->end))
            end_span(state, (done_count - 1) / plan->heavy.span_length);
        int status = done_count % POLL_INTERVAL == 0 ? fj_call_poll(plan->reduction->call) : FJ_OK;
        if (status)
            return status;
    }
    return FJ_OK;
}

/* The chunk's table must be initialized. */
static chunk_state begin_chunk(const chunk_plan *plan, size_t chunk, unsigned slot)
{
    const fj_key_reduction *reduction = plan->reduction;
    char *table = get_chunk_table(plan, chunk);
    chunk_state state = {
        .plan = plan,
        .begin = chunk * plan->chunk_length,
        .end = FJ_MIN_OF((chunk + 1) * plan->chunk_length, reduction->source->length),
        .tables = table,
        .bin_count = table == reduction->table ? reduction->source->bin_count : plan->table_length};
    if (plan->uses_slot_tables) {
        state.tables = memset(plan->slots + slot * plan->slot_stride, 0,
                              plan->replica_count * plan->table_size);
        state.spilled = plan->spills_every_bin ? table : nullptr;
    } else if (plan->heavy.count != 0) {
        size_t row_size = plan->heavy.count * reduction->accumulator->size;
        state.spilled = memset(plan->slots + slot * plan->slot_stride, 0, row_size);
        state.stack =
            (fj_span_stack){&plan->heavy, reduction->accumulator, state.spilled + row_size};
        fj_begin_spans(&state.stack, table);
    }
    return state;
}

static void end_chunk(const chunk_state *state, char *table)
{
    const chunk_plan *plan = state->plan;
    fj_key_reduction *reduction = plan->reduction;
    for (size_t replica = 0; plan->uses_slot_tables && replica < plan->replica_count; replica++)
        reduction->accumulator->merge(table, get_stream_table(state, replica),
                                      reduction->source->bin_count);
    if (plan->heavy.count != 0 &&
        fj_end_spans(&state->stack, fj_div_up(state->end - state->begin, plan->heavy.span_length),
                     table))
        fj_flag_nonfinite_sum(reduction);
}

static int reduce_chunks(size_t begin, size_t end, void *ctx)
{
    const chunk_plan *plan = ctx;
    const fj_key_reduction *reduction = plan->reduction;
    for (size_t chunk = begin; chunk < end; chunk++) {
        char *table = get_chunk_table(plan, chunk);
        if (!uses_output_table(plan, chunk))
            memset(table, 0, plan->table_size);
        else if (!reduction->accumulates)
            memset(table, 0, reduction->source->bin_count * reduction->accumulator->size);
        chunk_state state = begin_chunk(plan, chunk, fj_slot());
        int status = add_range(state.begin, state.end, &state);
        if (status)
            return status;
        end_chunk(&state, table);
    }
    return FJ_OK;
}

static inline int initialize_table(const fj_key_reduction *reduction)
{
    const fj_bin_source *source = reduction->source;
    return reduction->accumulates
               ? FJ_OK
               : fj_clear_table(reduction->call, reduction->table,
                                source->bin_count * reduction->accumulator->size, source->progress);
}

/* A source of at most one block needs no plan and no job. */
static int reduce_single_block(fj_key_reduction *reduction)
{
    fj_bin_source *source = reduction->source;
    reduction->max_rounding_count = source->length + 1;
    int status = initialize_table(reduction);
    if (status || source->length == 0)
        return status;
    fj_index_block block;
    fj_value_block buffer;
    fj_read_bin_indices(source, 0, source->length, block.indices);
    const void *values = fj_read_payload(source, 0, source->length, block.indices, &buffer);
    if (reduction->accumulator->add_in_order(reduction->table, source->bin_count, block.indices,
                                             values, source->length))
        fj_flag_nonfinite_sum(reduction);
    return FJ_OK;
}

/* For a single chunk in input order. Its leaves are blocks, so that it reports progress. */
static int reduce_serially(const chunk_plan *plan)
{
    fj_key_reduction *reduction = plan->reduction;
    const fj_bin_source *source = reduction->source;
    int status = initialize_table(reduction);
    if (status)
        return status;
    chunk_state state = begin_chunk(plan, 0, 0);
    fj_job job = fj_make_source_job(source, add_range, &state);
    job.thread_count = 1;
    job.is_ordered = true;
    if (!(status = fj_run(reduction->call, &job)))
        end_chunk(&state, reduction->table);
    return status;
}

/* ---- Waves ---- */

static int merge_bins(size_t begin, size_t end, void *ctx)
{
    const chunk_plan *plan = ctx;
    fj_key_reduction *reduction = plan->reduction;
    size_t size = reduction->accumulator->size, chunk = plan->wave_begin;
    char *bins = reduction->table + begin * size;
    if (uses_output_table(plan, chunk))
        chunk++;
    else if (chunk == 0 && !reduction->accumulates)
        memset(bins, 0, (end - begin) * size);
    for (; chunk < plan->wave_end; chunk++)
        if (reduction->accumulator->merge(bins, get_chunk_table(plan, chunk) + begin * size,
                                          end - begin))
            fj_flag_nonfinite_sum(reduction);
    return FJ_OK;
}

static fj_job make_chunk_job(chunk_plan *plan)
{
    fj_job job = fj_make_source_job(plan->reduction->source, reduce_chunks, plan);
    job.end = plan->chunk_count;
    job.block = 1;
    job.elements_per_index = plan->chunk_length;
    job.site = (uintptr_t)plan->reduction->accumulator->add_interleaved;
    return job;
}

/* Each chunk of a wave takes either the whole partitioner, if there is one, or one thread. */
static int run_waves(chunk_plan *plan, unsigned slot_count, fj_partitioner *partitioner)
{
    fj_key_reduction *reduction = plan->reduction;
    fj_call *call = reduction->call;
    fj_bin_source *source = reduction->source;
    int status = FJ_OK;
    for (; !status && plan->wave_begin < plan->chunk_count; plan->wave_begin = plan->wave_end) {
        plan->wave_end = FJ_MIN_OF(plan->wave_begin + plan->wave_length, plan->chunk_count);
        size_t end = FJ_MIN_OF(plan->wave_end * plan->chunk_length, source->length);
        if (partitioner) {
            status = fj_reduce_by_key_partitioned(reduction, partitioner, end,
                                                  get_chunk_table(plan, plan->wave_begin),
                                                  plan->wave_begin == 0 && reduction->accumulates);
        } else {
            fj_job job = make_chunk_job(plan);
            job.begin = plan->wave_begin;
            job.end = plan->wave_end;
            job.thread_count = slot_count;
            job.progress =
                fj_get_source_progress(call, source, job.begin * plan->chunk_length, end);
            status = fj_run_source_job(call, source, &job);
        }
        fj_job merge_job = {.end = source->bin_count,
                            .leaf = merge_bins,
                            .ctx = plan,
                            .site = (uintptr_t)reduction->accumulator->merge,
                            .block = 8,
                            .elements_per_index = plan->wave_end - plan->wave_begin,
                            .progress = fj_get_source_progress(call, source, end, end),
                            .cost_ns = 0.3F};
        if (!status && !uses_output_table(plan, plan->wave_end - 1))
            status = fj_run(call, &merge_job);
    }
    return status;
}

static void release_banks(fj_small_buffer (*buffers)[MAX_BANK_COUNT])
{
    for (size_t bank = 0; bank < MAX_BANK_COUNT; bank++)
        fj_small_buffer_release(&(*buffers)[bank]);
}

static bool allocate_banks(chunk_plan *plan, fj_small_buffer *buffers)
{
    size_t table_count = FJ_MIN_OF(plan->wave_length, plan->chunk_count - plan->keeps_order);
    if (table_count == 0)
        return true;
    plan->bank_length = FJ_MAX_OF(FJ_MAX_CACHED_SCRATCH_SIZE / plan->table_size,
                                  fj_div_up(table_count, MAX_BANK_COUNT));
    for (size_t bank = 0; bank * plan->bank_length < table_count; bank++) {
        size_t count = FJ_MIN_OF(table_count - bank * plan->bank_length, plan->bank_length);
        if (!(plan->banks[bank] =
                  fj_small_buffer_allocate(&buffers[bank], count, plan->table_size)))
            return false;
    }
    return true;
}

/* Allocates the tables and slots, then reduces. `stack` is that of the partitioner's filter. */
static int run_plan(chunk_plan *plan, unsigned slot_count, fj_partitioner *partitioner,
                    fj_span_stack *stack)
{
    size_t size = plan->reduction->accumulator->size;
    size_t slot_size = plan->uses_slot_tables
                           ? plan->replica_count * plan->table_size
                           : plan->heavy.count * size +
                                 fj_get_span_stack_size(&plan->heavy, size, plan->chunk_length);
    plan->slot_stride = slot_size ? fj_get_slot_stride(slot_size, slot_count) : 0;
    plan->wave_length = 1;
    if (!partitioner && plan->chunk_count > 1)
        plan->wave_length =
            slot_count * FJ_MAX_OF(MIN_WAVE_SIZE / plan->table_size / slot_count, 1);

    FJ_SMALL_BUFFER(slot_buffer, 2048);
    [[gnu::cleanup(release_banks)]] fj_small_buffer bank_buffers[MAX_BANK_COUNT] = {};
    plan->slots = fj_small_buffer_allocate(&slot_buffer, slot_count, plan->slot_stride);
    if (!plan->slots || !allocate_banks(plan, bank_buffers))
        return fj_call_fail(plan->reduction->call, FJ_ENOMEM,
                            "cannot allocate %zu tables of %zu bytes and %u slots of %zu bytes",
                            FJ_MIN_OF(plan->wave_length, plan->chunk_count), plan->table_size,
                            slot_count, slot_size);
    stack->rows = plan->slots;
    bool is_serial = !partitioner && plan->keeps_order && plan->chunk_count == 1;
    return is_serial ? reduce_serially(plan) : run_waves(plan, slot_count, partitioner);
}

/* Whether a radix partition is faster than one thread for each chunk. */
static bool should_partition(const chunk_plan *plan)
{
    const fj_key_reduction *reduction = plan->reduction;
    const fj_bin_source *source = reduction->source;
    if (!plan->keeps_order || source->length < FJ_MIN_PARTITIONED_LENGTH)
        return false;
    fj_job job = fj_make_source_job(source, reduce_chunks, nullptr);
    size_t table_size = source->bin_count * reduction->accumulator->size;
    bool fits_in_cache = table_size <= fj_get_cache_sizes(source->length).l3 / 2;
    double speedup = fj_get_useful_thread_count(reduction->call, &job) / (double)plan->chunk_count;
    return (plan->chunk_count == 1 && !fits_in_cache) ||
           speedup * job.cost_ns > job.cost_ns + PARTITIONING_COST_NS;
}

[[gnu::noinline]] static int reduce_in_chunks(fj_key_reduction *reduction)
{
    fj_call *call = reduction->call;
    fj_bin_source *source = reduction->source;
    const fj_accumulator *accumulator = reduction->accumulator;
    chunk_plan plan = {.reduction = reduction, .bank_length = 1};
    plan_chunks(&plan);
    reduction->max_rounding_count = plan.chunk_length + plan.chunk_count;
    if (source->length < MIN_CHUNKED_LENGTH)
        return reduce_serially(&plan);

    bool is_partitioned = should_partition(&plan);
    FJ_HEAP_BUFFER(heavy_buffer);
    if (accumulator->has_rounding ? !plan.spills_every_bin : is_partitioned) {
        int status =
            fj_find_heavy_bins(call, source, plan.chunk_length, &heavy_buffer, &plan.heavy);
        if (status)
            return status;
    }
    fj_span_stack stack = {&plan.heavy, accumulator};
    fj_tile_filter filter =
        plan.heavy.count ? fj_make_heavy_bin_filter(&stack) : (fj_tile_filter){};
    fj_partitioner partitioner;
    FJ_HEAP_BUFFER(entries);
    FJ_HEAP_BUFFER(workspaces);
    if (is_partitioned && fj_partitioner_init(&partitioner, &entries, &workspaces, call, source,
                                              accumulator->size, filter))
        return run_plan(&plan, 1, &partitioner, &stack);
    fj_job job = make_chunk_job(&plan);
    return run_plan(&plan, fj_get_useful_thread_count(call, &job), nullptr, &stack);
}

int fj_reduce_by_key(fj_key_reduction *reduction)
{
    return reduction->source->length <= FJ_BIN_BLOCK_LENGTH ? reduce_single_block(reduction)
                                                            : reduce_in_chunks(reduction);
}
