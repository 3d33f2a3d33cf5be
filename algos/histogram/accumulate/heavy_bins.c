/* Finds heavy hitters with a one-row count-min sketch of a sample, and merges their spans pairwise.
 * A false positive costs only time. */
#include "algos/histogram/accumulate/heavy_bins.h"

#include "algos/common/clear.h"
#include "algos/common/types.h"

/* These determine the grouping of additions, so they must not depend on the machine. */
enum {
    RUN_LENGTH = 8, /* consecutive elements in the sample */
    SAMPLING_PERIOD = 128,
    MAX_SAMPLE_LENGTH = 32 << 10,
    COUNTERS_PER_ELEMENT = 4,
    MIN_HIT_COUNT = 6,
    MAX_HEAVY_COUNT = 8064,
    MIN_SPAN_BLOCK_COUNT = 11,
    MIN_SPAN_LENGTH_PER_BIN = 8, /* amortizes the merge of a span */
};

constexpr uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

typedef struct bin_sample {
    fj_bin_source source; /* a copy, so that the caller's outside counts stay unchanged */
    size_t length;
    uint32_t *bins;
    uint8_t *counters;
} bin_sample;

static int report_allocation_failure(fj_call *call, size_t size)
{
    return fj_call_fail(call, FJ_ENOMEM, "cannot allocate %zu bytes to find frequent bins", size);
}

/* A Weyl sequence covers the input evenly, and does not alias with a periodic one. */
static int read_runs(size_t begin, size_t end, void *ctx)
{
    bin_sample *sample = ctx;
    fj_index_block block;
    for (size_t run = begin; run < end; run++) {
        uint64_t fraction = run * GOLDEN_RATIO;
        size_t offset = (size_t)((fj_u128)fraction * (sample->source.length - RUN_LENGTH) >> 64);
        fj_read_bin_indices(&sample->source, offset, RUN_LENGTH, block.indices);
        memcpy(sample->bins + run * RUN_LENGTH, block.indices, RUN_LENGTH * sizeof(uint32_t));
    }
    return FJ_OK;
}

static inline uint8_t *get_counter(uint8_t *counters, size_t counter_count, uint32_t bin)
{
    return &counters[(bin * GOLDEN_RATIO >> 32) * counter_count >> 32];
}

/* Moves the elements of frequent bins to the front of the sample, and returns their number. */
static size_t select_frequent_elements(const bin_sample *sample)
{
    uint32_t *bins = sample->bins, bin_count = sample->source.bin_count;
    uint8_t *counters = sample->counters;
    size_t length = sample->length, counter_count = COUNTERS_PER_ELEMENT * length;
    /* The second term keeps uniform input from reaching the threshold by chance. */
    size_t threshold = FJ_MIN_OF(MIN_HIT_COUNT + 8 * length / bin_count, UINT8_MAX);
    memset(counters, 0, counter_count);
    size_t selected_count = 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t bin = bins[i];
        uint8_t *counter = get_counter(counters, counter_count, bin);
        size_t hit_count = *counter + (size_t)1;
        *counter = (uint8_t)FJ_MIN_OF(hit_count, threshold);
        bins[selected_count] = bin;
        selected_count += (hit_count >= threshold) & (bin < bin_count);
    }
    return selected_count;
}

static void assign_arrays(fj_heavy_bins *heavy, size_t capacity, size_t page_count, fj_arena *arena)
{
    heavy->bins = fj_arena_allocate(arena, capacity, sizeof *heavy->bins);
    heavy->page_indices = fj_arena_allocate(arena, page_count, sizeof *heavy->page_indices);
    heavy->pages =
        fj_arena_allocate(arena, FJ_MIN_OF(capacity, page_count) + 1, sizeof *heavy->pages);
}

/* Assigns ranks to the distinct values of `bins`, in order of first occurrence. */
static int build_page_table(fj_call *call, const fj_bin_source *source, const uint32_t *bins,
                            size_t length, fj_small_buffer *buffer, fj_heavy_bins *heavy)
{
    size_t capacity = FJ_MIN_OF(length, MAX_HEAVY_COUNT);
    size_t page_count = source->bin_count / FJ_HEAVY_PAGE_LENGTH + 1;
    fj_arena arena = {};
    assign_arrays(heavy, capacity, page_count, &arena);
    size_t size = arena.size;
    if (!fj_arena_reserve(&arena, buffer))
        return report_allocation_failure(call, size);
    assign_arrays(heavy, capacity, page_count, &arena);
    int status =
        fj_clear_table(call, heavy->page_indices, page_count * sizeof(uint16_t), source->progress);
    if (status)
        return status;

    uint16_t last_page = 0;
    memset(heavy->pages, 0, sizeof *heavy->pages);
    for (size_t i = 0; i < length && heavy->count < capacity; i++) {
        uint16_t *page = &heavy->page_indices[bins[i] / FJ_HEAVY_PAGE_LENGTH];
        if (*page == 0) {
            *page = ++last_page;
            memset(heavy->pages[last_page], 0, sizeof *heavy->pages);
        }
        uint16_t *entry = &heavy->pages[*page][bins[i] % FJ_HEAVY_PAGE_LENGTH];
        if (*entry == 0) {
            heavy->bins[heavy->count++] = bins[i];
            *entry = (uint16_t)heavy->count;
        }
    }
    /* An odd number of blocks keeps the spans' buffers from sharing cache sets. */
    size_t block_count = fj_div_up(MIN_SPAN_LENGTH_PER_BIN * heavy->count, FJ_BIN_BLOCK_LENGTH) | 1;
    heavy->span_length = FJ_MAX_OF(block_count, MIN_SPAN_BLOCK_COUNT) * FJ_BIN_BLOCK_LENGTH;
    return FJ_OK;
}

static_assert(MAX_HEAVY_COUNT * MIN_SPAN_LENGTH_PER_BIN <= (1 << 16) - FJ_BIN_BLOCK_LENGTH);

int fj_find_heavy_bins(fj_call *call, const fj_bin_source *source, size_t chunk_length,
                       fj_small_buffer *buffer, fj_heavy_bins *heavy)
{
    *heavy = (fj_heavy_bins){};
    size_t run_count = FJ_MIN_OF(chunk_length / SAMPLING_PERIOD, MAX_SAMPLE_LENGTH) / RUN_LENGTH;
    if (run_count == 0 || source->bin_count == 0)
        return FJ_OK;
    bin_sample sample = {.source = *source, .length = run_count * RUN_LENGTH};
    size_t size = sample.length * (sizeof *sample.bins + COUNTERS_PER_ELEMENT);
    FJ_SMALL_BUFFER(sample_buffer, 4096);
    if (!(sample.bins = fj_small_buffer_allocate(&sample_buffer, size, 1)))
        return report_allocation_failure(call, size);
    sample.counters = (uint8_t *)(sample.bins + sample.length);

    fj_job job = {.end = run_count,
                  .leaf = read_runs,
                  .ctx = &sample,
                  .block = 16,
                  .progress = fj_slice_progress(source->progress, 0, 0),
                  .cost_ns = 50};
    job.thread_count = fj_get_useful_thread_count(call, &job);
    int status = fj_run_source_job(call, &sample.source, &job);
    size_t length = status ? 0 : select_frequent_elements(&sample);
    return length ? build_page_table(call, source, sample.bins, length, buffer, heavy) : status;
}

/* ---- Pairwise merging ---- */

static char *get_stack_entry(const fj_span_stack *stack, size_t row, size_t rank)
{
    return stack->rows + (row * stack->heavy->count + rank) * stack->accumulator->size;
}

void fj_begin_spans(const fj_span_stack *stack, char *table)
{
    size_t size = stack->accumulator->size;
    memset(stack->rows, 0, stack->heavy->count * size);
    for (size_t rank = 0; rank < stack->heavy->count; rank++)
        stack->accumulator->spill(get_stack_entry(stack, 0, rank),
                                  table + stack->heavy->bins[rank] * size);
}

void fj_push_span(const fj_span_stack *stack, size_t span_index, const char *partials, size_t begin,
                  size_t end)
{
    size_t size = stack->accumulator->size, row = 1;
    const char *carry = partials + begin * size;
    for (; span_index & 1; span_index >>= 1, row++) {
        char *earlier = get_stack_entry(stack, row, begin);
        stack->accumulator->merge(earlier, carry, end - begin);
        carry = earlier;
    }
    memcpy(get_stack_entry(stack, row, begin), carry, (end - begin) * size);
}

bool fj_end_spans(const fj_span_stack *stack, size_t span_count, char *table)
{
    const fj_accumulator *accumulator = stack->accumulator;
    for (size_t level = 64; level-- != 0;)
        if (span_count >> level & 1)
            accumulator->merge(stack->rows, get_stack_entry(stack, level + 1, 0),
                               stack->heavy->count);
    bool has_nonfinite = false;
    for (size_t rank = 0; rank < stack->heavy->count; rank++)
        has_nonfinite |= accumulator->merge(table + stack->heavy->bins[rank] * accumulator->size,
                                            get_stack_entry(stack, 0, rank), 1);
    return has_nonfinite;
}
