/* A call's input as a sequence of flattened bin indices, with an optional payload. It hides element
 * types, bin kinds, dimensions and rows from the code in accumulate/. */
#ifndef FJ_HISTOGRAM_SOURCE_H
#define FJ_HISTOGRAM_SOURCE_H

#include "algos/common/combinable.h"
#include "algos/common/view_layout.h"
#include "algos/histogram/binning/bin_mapper.h"
#include "algos/histogram/binning/mask.h"

enum { FJ_MAX_BATCH_SIZE = 128 }; /* in tables */

/* The 8-byte value that accompanies each bin index in a weighted histogram or a group-by. */
typedef struct fj_payload {
    fj_array values; /* flattened */
    enum { FJ_PAYLOAD_F64, FJ_PAYLOAD_I64, FJ_PAYLOAD_ORDER_KEY } format;
    fj_key_policy key_policy;
    bool skips_nan;
} fj_payload;

typedef struct fj_bin_source {
    const fj_bin_mapper *x_mapper, *y_mapper; /* y_mapper is nullptr in one dimension */
    const fj_array *x, *y;                    /* flattened */
    const fj_payload *payload;                /* or nullptr */
    const fj_mask *mask;                      /* or nullptr; only for counts in one dimension */
    size_t length;
    fj_progress_range progress;
    uint32_t bin_count;    /* of all tables */
    uint32_t overflow_bin; /* for values in no bin: bin_count with a payload, otherwise 0 */
    bool clamps;

    /* In a batch of several tables, element i belongs to table_indices[i % table_period]. That
     * array continues for one block beyond its period. */
    uint32_t table_count;
    size_t table_period;
    const uint8_t *table_indices;

    /* Counts of the values in no bin, which reading increments. */
    fj_outside outside;
    fj_outside *table_outside;  /* for each table of a batch, or nullptr */
    uint64_t masked_count;      /* of the masked elements that were counted in bin 0 */
    fj_combinable slot_outside; /* replaces all three during a parallel job */
} fj_bin_source;

static inline void fj_add_outside(fj_outside *total, const fj_outside *counts)
{
    total->below += counts->below;
    total->above += counts->above;
    total->nan += counts->nan;
}

/* Counts `count` values whose bin index may be a sentinel, in one table of bin_count bins. */
static inline void fj_add_to_bin(uint64_t *counts, uint32_t bin_count, bool clamps,
                                 fj_outside *outside, uint32_t bin, uint64_t count)
{
    if (FJ_LIKELY(bin < bin_count)) {
        counts[bin] += count;
    } else if (bin == FJ_SENTINEL_NAN) {
        outside->nan += count;
    } else {
        *(bin == FJ_SENTINEL_BELOW ? &outside->below : &outside->above) += count;
        if (clamps)
            counts[bin == FJ_SENTINEL_BELOW ? 0 : bin_count - 1] += count;
    }
}

/* In a leaf: adds to source->masked_count. */
void fj_add_masked_count(fj_bin_source *source, uint64_t count);

/* Computes the bin indices of up to FJ_BIN_BLOCK_LENGTH elements. */
void fj_read_bin_indices(fj_bin_source *source, size_t begin, size_t count, uint32_t *indices);

/* Whether the source is one array that its binning kernel reads in place. */
static inline bool fj_can_split_blocks(const fj_bin_source *source)
{
    return source->x->type == source->x_mapper->kernel_type && source->x_mapper->kernel &&
           fj_view_is_contiguous(source->x) && !source->y && !source->mask &&
           source->table_count == 1;
}

/* fj_read_bin_indices() for the split block at `values`, whose slices are slice_distance bytes
 * apart. `params` is a copy of the mapper's, with any prefetch distance. */
void fj_read_split_block(fj_bin_source *source, const fj_binning_params *params, const char *values,
                         size_t slice_distance, uint32_t *indices);

/* Returns the payload of the same elements, in place or in `buffer`. Changes the index of each
 * skipped NaN to overflow_bin. */
const void *fj_read_payload(const fj_bin_source *source, size_t begin, size_t count,
                            uint32_t *indices, fj_value_block *buffer);

/* A cursor into the input that follows the block at `begin`. */
fj_prefetch_cursor fj_get_prefetch_cursor(const fj_bin_source *source, size_t begin);

/* The same for counting in small tables. That is the longest stage, so it issues most of the
 * memory requests of one array, and those of the binning stage do not stall. */
fj_prefetch_cursor fj_get_counting_cursor(const fj_bin_source *source, size_t begin);

/* The progress range of elements [begin, end). */
static inline fj_progress_range
fj_get_source_progress(const fj_call *call, const fj_bin_source *source, size_t begin, size_t end)
{
    if (FJ_LIKELY(!call->opts->progress) || source->length == 0)
        return source->progress;
    return fj_slice_progress(source->progress, (double)begin / (double)source->length,
                             (double)end / (double)source->length);
}

/* A job over all elements, in blocks. */
fj_job fj_make_source_job(const fj_bin_source *source, fj_range_fn leaf, void *ctx);

/* fj_run() for a job that calls fj_read_bin_indices(), and whose thread_count is set. */
int fj_run_source_job(fj_call *call, fj_bin_source *source, fj_job *job);

#endif
