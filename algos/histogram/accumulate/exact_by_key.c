/* Reduce-by-key with long accumulators. Those are too large to keep for every bin, so a bit vector
 * with rank queries numbers the selected bins densely. If they are few, each thread has an
 * accumulator for each. Otherwise a counting sort groups their values, and one accumulator serves
 * each bin in turn. An exact sum is independent of order, so neither algorithm needs to keep it. */
#include "algos/histogram/accumulate/exact_by_key.h"

#include <math.h>

#include "algos/common/clear.h"
#include "algos/common/exact_sum.h"
#include "algos/common/scalar.h"
#include "algos/common/view.h"

enum { WORD_BITS = 64, MIN_PRIVATIZED_BUDGET = 16 << 10, FALLBACK_BATCH_SIZE = 8 };

typedef struct selection_word {
    uint64_t bits;
    size_t first_rank; /* the number of selected bins in earlier words */
} selection_word;

typedef struct exact_state {
    const fj_exact_reduction *reduction;
    fj_bin_source source;
    fj_payload payload;
    selection_word *selection;
    size_t word_count, selected_count;
    enum { PASS_ACCUMULATE, PASS_COUNT, PASS_SCATTER } pass;

    fj_exact_total *slot_totals; /* slot_count rows of selected_count */
    unsigned slot_count;         /* 0 if the values are sorted instead */

    size_t *offsets; /* of each selected bin in sorted_values, followed by their total count */
    uint64_t *sorted_values;

    /* Without heap memory, these replace `selection`. */
    uint32_t batch_bins[FALLBACK_BATCH_SIZE];
} exact_state;

static double load_bin(const fj_array *view, size_t bin)
{
    return fj_load_scalar(fj_view_get_address(view, bin), view->type).f64;
}

static bool is_selected(const exact_state *state, size_t bin)
{
    const fj_array *estimates = state->reduction->estimates;
    return !estimates || !isfinite(load_bin(estimates, bin));
}

static int select_bins(size_t begin, size_t end, void *ctx)
{
    const exact_state *state = ctx;
    for (size_t word = begin; word < end; word++) {
        size_t first_bin = word * WORD_BITS;
        size_t count = FJ_MIN_OF(state->source.bin_count - first_bin, WORD_BITS);
        uint64_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint64_t)is_selected(state, first_bin + i) << i;
        state->selection[word].bits = bits;
    }
    return FJ_OK;
}

/* `bits` is in the payload's format. */
static void add_value(const exact_state *state, fj_exact_total *total, uint64_t bits)
{
    if (state->payload.format == FJ_PAYLOAD_F64)
        fj_exact_sum_add_f64(&total->sum, fj_load_scalar(&bits, FJ_F64).f64);
    else
        fj_exact_sum_add_integer(&total->sum, state->payload.values.type == FJ_U64 ? (fj_i128)bits
                                                                                   : (int64_t)bits);
    total->count++;
}

/* Relaxed: offsets and sorted_values are read only after the job's join. */
static void process_value(const exact_state *state, unsigned slot, size_t rank, uint64_t value)
{
    if (state->pass == PASS_ACCUMULATE)
        add_value(state, &state->slot_totals[slot * state->selected_count + rank], value);
    else if (state->pass == PASS_COUNT)
        __atomic_add_fetch(&state->offsets[rank], 1, __ATOMIC_RELAXED);
    else
        state->sorted_values[__atomic_sub_fetch(&state->offsets[rank], 1, __ATOMIC_RELAXED)] =
            value;
}

/* Returns SIZE_MAX unless `bin` is selected. */
static inline size_t get_rank(const exact_state *state, uint32_t bin)
{
    if (!state->reduction->estimates)
        return bin < state->source.bin_count ? bin : SIZE_MAX;
    if (!state->selection) {
        for (size_t rank = 0; rank < state->selected_count; rank++)
            if (state->batch_bins[rank] == bin)
                return rank;
        return SIZE_MAX;
    }
    selection_word word = state->selection[bin / WORD_BITS];
    uint64_t bit = UINT64_C(1) << bin % WORD_BITS;
    return word.bits & bit ? word.first_rank + (size_t)__builtin_popcountll(word.bits & (bit - 1))
                           : SIZE_MAX;
}

static int process_selected_values(size_t begin, size_t end, void *ctx)
{
    exact_state *state = ctx;
    unsigned slot = fj_slot();
    fj_index_block block;
    fj_value_block buffer;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        fj_read_bin_indices(&state->source, offset, count, block.indices);
        const char *values = fj_read_payload(&state->source, offset, count, block.indices, &buffer);
        for (size_t i = 0; i < count; i++) {
            size_t rank = get_rank(state, block.indices[i]);
            uint64_t value;
            memcpy(&value, values + i * sizeof value, sizeof value);
            if (rank != SIZE_MAX)
                process_value(state, slot, rank, value);
        }
    }
    return FJ_OK;
}

static void store_result(const exact_state *state, size_t bin, size_t rank)
{
    const fj_exact_reduction *reduction = state->reduction;
    fj_exact_total total = {};
    if (reduction->initial)
        fj_exact_sum_add_f64(&total.sum, load_bin(reduction->initial, bin));
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        const fj_exact_total *partial = &state->slot_totals[slot * state->selected_count + rank];
        fj_exact_sum_merge(&total.sum, &partial->sum);
        total.count += partial->count;
    }
    if (state->slot_count == 0)
        for (size_t i = state->offsets[rank]; i < state->offsets[rank + 1]; i++)
            add_value(state, &total, state->sorted_values[i]);
    const fj_array *results = reduction->results;
    fj_type type = reduction->rounding_type ? reduction->rounding_type : results->type;
    fj_store_float(fj_view_get_address(results, bin), results->type,
                   fj_exact_sum_round(&total.sum, reduction->is_mean ? total.count : 1, type));
}

static int store_results(size_t begin, size_t end, void *ctx)
{
    const exact_state *state = ctx;
    for (size_t word = begin; word < end; word++) {
        size_t rank = state->selection[word].first_rank;
        for (uint64_t bits = state->selection[word].bits; bits; bits &= bits - 1)
            store_result(state, word * WORD_BITS + (size_t)__builtin_ctzll(bits), rank++);
    }
    return FJ_OK;
}

/* `fraction` is the progress meanwhile. */
static int run_word_job(fj_call *call, exact_state *state, fj_range_fn leaf, size_t cost_ns,
                        double fraction)
{
    return fj_run(
        call, &(fj_job){.end = state->word_count,
                        .leaf = leaf,
                        .ctx = state,
                        .elements_per_index = cost_ns / state->word_count,
                        .progress = fj_slice_progress(state->source.progress, fraction, fraction),
                        .cost_ns = 1});
}

/* Allocates a zeroed array. */
static int allocate_table(fj_call *call, const exact_state *state, fj_small_buffer *buffer,
                          size_t count, size_t size)
{
    if (!fj_small_buffer_allocate(buffer, count, size))
        return FJ_ENOMEM;
    return fj_clear_table(call, buffer->heap_storage, count * size, state->source.progress);
}

static int accumulate_privatized(fj_call *call, exact_state *state, fj_job *job,
                                 fj_small_buffer *totals)
{
    state->slot_count = job->thread_count;
    int status = allocate_table(call, state, totals, state->slot_count * state->selected_count,
                                sizeof(fj_exact_total));
    state->slot_totals = totals->heap_storage;
    state->pass = PASS_ACCUMULATE;
    return status ? status : fj_run_source_job(call, &state->source, job);
}

static int sort_selected_values(fj_call *call, exact_state *state, fj_job *job,
                                fj_small_buffer *offsets, fj_small_buffer *values)
{
    int status = allocate_table(call, state, offsets, state->selected_count + 1, sizeof(size_t));
    state->offsets = offsets->heap_storage;
    state->pass = PASS_COUNT;
    job->progress = fj_slice_progress(state->source.progress, 0, 0.5);
    if (status || (status = fj_run_source_job(call, &state->source, job)))
        return status;
    /* An inclusive scan gives each bin's end, which the scatter decrements to its beginning. */
    for (size_t rank = 0; rank < state->selected_count; rank++)
        state->offsets[rank + 1] += state->offsets[rank];
    size_t capacity = FJ_MAX_OF(state->offsets[state->selected_count], 1);
    if (!(state->sorted_values = fj_small_buffer_allocate(values, capacity, sizeof(double))))
        return FJ_ENOMEM;
    state->pass = PASS_SCATTER;
    state->source.outside = (fj_outside){}; /* this pass counts them again */
    job->progress = fj_slice_progress(state->source.progress, 0.5, 1);
    return fj_run_source_job(call, &state->source, job);
}

/* Returns FJ_ENOMEM, without an error text, if an allocation fails. */
static int reduce_with_heap(fj_call *call, exact_state *state)
{
    size_t length = state->source.length, bin_count = state->source.bin_count;
    state->word_count = bin_count / WORD_BITS + 1; /* includes the overflow bin, never selected */
    FJ_HEAP_BUFFER(selection);
    if (!(state->selection =
              fj_small_buffer_allocate(&selection, state->word_count, sizeof(selection_word))))
        return FJ_ENOMEM;
    int status = run_word_job(call, state, select_bins, bin_count, 0);
    if (status)
        return status;
    for (size_t word = 0; word < state->word_count; word++) {
        state->selection[word].first_rank = state->selected_count;
        state->selected_count += (size_t)__builtin_popcountll(state->selection[word].bits);
    }

    fj_job job = fj_make_source_job(&state->source, process_selected_values, state);
    job.cost_ns += 4;
    job.thread_count = fj_get_useful_thread_count(call, &job);
    size_t budget = FJ_MAX_OF(MIN_PRIVATIZED_BUDGET, FJ_MIN_OF(length, PTRDIFF_MAX / 8) * 8);
    size_t max_thread_count = budget / sizeof(fj_exact_total) / FJ_MAX_OF(state->selected_count, 1);
    FJ_HEAP_BUFFER(table);
    FJ_HEAP_BUFFER(values);
    /* Sorting takes two passes of atomic increments, so half of the threads are still faster. */
    if (2 * max_thread_count >= job.thread_count) {
        job.thread_count = (unsigned)FJ_MIN_OF(job.thread_count, max_thread_count);
        status = accumulate_privatized(call, state, &job, &table);
    } else {
        status = sort_selected_values(call, state, &job, &table, &values);
    }
    size_t store_cost_ns = 200 * state->selected_count + (state->slot_count ? 0 : 4 * length);
    return status ? status : run_word_job(call, state, store_results, store_cost_ns, 1);
}

/* Reads the source once for each batch of selected bins. */
[[gnu::cold]] static int reduce_without_heap(fj_call *call, exact_state *state)
{
    fj_exact_total totals[FALLBACK_BATCH_SIZE];
    state->selection = nullptr;
    state->slot_totals = totals;
    state->slot_count = 1;
    state->pass = PASS_ACCUMULATE;
    fj_job job = fj_make_source_job(&state->source, process_selected_values, state);
    job.thread_count = 1;
    int status = FJ_OK;
    for (uint32_t bin = 0; bin < state->source.bin_count && !status;) {
        size_t count = 0;
        for (; bin < state->source.bin_count && count < FALLBACK_BATCH_SIZE; bin++)
            if (is_selected(state, bin))
                state->batch_bins[count++] = bin;
        state->selected_count = count;
        memset(totals, 0, sizeof totals);
        status = count ? fj_run(call, &job) : FJ_OK;
        for (size_t rank = 0; rank < count && !status; rank++)
            store_result(state, state->batch_bins[rank], rank);
    }
    state->slot_totals = nullptr;
    return status;
}

int fj_reduce_by_key_exactly(fj_call *call, const fj_exact_reduction *reduction)
{
    exact_state state = {.reduction = reduction,
                         .source = *reduction->source,
                         .payload = *reduction->source->payload};
    state.source.payload = &state.payload;
    if (state.payload.values.type == FJ_I64 || state.payload.values.type == FJ_U64)
        state.payload.format = FJ_PAYLOAD_I64; /* a double would round them */
    if (reduction->estimates)
        state.source.progress = fj_slice_progress(state.source.progress, 1, 1);
    int status = reduce_with_heap(call, &state);
    if (reduction->outside)
        *reduction->outside = state.source.outside;
    if (status != FJ_ENOMEM || fj_call_get_status(call))
        return status;
    if (reduction->estimates)
        return reduce_without_heap(call, &state);
    return fj_call_fail(call, FJ_ENOMEM, "cannot allocate the exact sums of %zu values in %zu bins",
                        state.source.length, (size_t)state.source.bin_count);
}
