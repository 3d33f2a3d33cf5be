/* Heavy hitters: the bins that are frequent in a fixed sample of the input.
 *
 * A heavy bin is reduced separately in each span, a fixed range of the input, and the spans are
 * merged pairwise. Spans can run in parallel, and their sums stay short. */
#ifndef FJ_HISTOGRAM_HEAVY_BINS_H
#define FJ_HISTOGRAM_HEAVY_BINS_H

#include "algos/histogram/accumulate/accumulators.h"
#include "algos/histogram/binning/source.h"

enum { FJ_HEAVY_PAGE_LENGTH = 64 };

/* A heavy bin's rank is its index in `bins`. Ranks are stored in a two-level page table. */
typedef struct fj_heavy_bins {
    size_t count;
    size_t span_length; /* a multiple of FJ_BIN_BLOCK_LENGTH, and at most 2^16 */
    uint32_t *bins;
    uint16_t *page_indices;                  /* page 0 has no heavy bin */
    uint16_t (*pages)[FJ_HEAVY_PAGE_LENGTH]; /* rank + 1, or 0 for a light bin */
} fj_heavy_bins;

/* Finds the bins with more than about 1,000 of every chunk_length elements, in memory from
 * `buffer`. The result depends only on the source's bin indices and on chunk_length. */
int fj_find_heavy_bins(fj_call *call, const fj_bin_source *source, size_t chunk_length,
                       fj_small_buffer *buffer, fj_heavy_bins *heavy);

/* UINT32_MAX for a light bin or the overflow bin. heavy->count must not be 0. */
static inline uint32_t fj_get_heavy_rank(const fj_heavy_bins *heavy, uint32_t bin)
{
    size_t page = heavy->page_indices[bin / FJ_HEAVY_PAGE_LENGTH];
    return (uint32_t)heavy->pages[page][bin % FJ_HEAVY_PAGE_LENGTH] - 1;
}

/* After each full block, the bins of a few pseudorandom elements are spilled: moved to a second
 * accumulator. A bin is thus spilled about every 256 additions, whatever its frequency. */
enum { FJ_SPILLS_PER_BLOCK = 4 };

/* The index of such an element in the block that begins at element `offset`. */
static inline size_t fj_get_spill_index(size_t offset, size_t spill)
{
    uint64_t hash = offset * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return (hash >> (54 - 10 * spill)) % FJ_BIN_BLOCK_LENGTH;
}

/* The state of pairwise merging, as a binary counter. Each row has an accumulator for each heavy
 * bin: row 0 is the total, and row k + 1 covers 2^k spans. */
typedef struct fj_span_stack {
    const fj_heavy_bins *heavy;
    const fj_accumulator *accumulator;
    char *rows;
} fj_span_stack;

/* In bytes. */
static inline size_t fj_get_span_stack_size(const fj_heavy_bins *heavy, size_t accumulator_size,
                                            size_t chunk_length)
{
    size_t level_count = 64 - (size_t)__builtin_clzll(chunk_length / FJ_BIN_BLOCK_LENGTH + 1);
    return (level_count + 1) * heavy->count * accumulator_size;
}

/* Moves the heavy bins' initial values from `table` to the stack. */
void fj_begin_spans(const fj_span_stack *stack, char *table);

/* Pushes ranks [begin, end) of `partials`, the row of span number span_index. */
void fj_push_span(const fj_span_stack *stack, size_t span_index, const char *partials, size_t begin,
                  size_t end);

/* Merges the stack into `table`. Returns true if a resulting sum is not finite. */
bool fj_end_spans(const fj_span_stack *stack, size_t span_count, char *table);

#endif
