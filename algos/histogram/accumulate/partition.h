/* An out-of-place radix partition of bin indices, for tables that exceed the cache.
 *
 * The input is processed in rounds, which bound the memory. A round is divided into tiles, and each
 * tile is sorted by the upper bits of its indices. One thread then processes a partition, which is
 * one run from each tile. With a payload, the partition is stable. */
#ifndef FJ_HISTOGRAM_PARTITION_H
#define FJ_HISTOGRAM_PARTITION_H

#include "algos/histogram/binning/source.h"

enum { FJ_MIN_PARTITIONED_LENGTH = 1 << 16 };

/* Bounds the alignment of an allocation's arrays, in bytes. */
constexpr size_t FJ_SCRATCH_OVERHEAD = 4096;

/* The largest allocation that reuses a cached mapping, and so causes no page faults. */
constexpr size_t FJ_MAX_CACHED_SCRATCH_SIZE = FJ_CACHED_MAPPING_SIZE - FJ_SCRATCH_OVERHEAD;

/* Whether each thread processes enough elements to amortize faulting in new pages. */
static inline bool fj_amortizes_page_faults(size_t length, unsigned thread_count)
{
    return length / thread_count >= 2 << 20;
}

/* The limit on one allocation of per-thread state, in bytes. */
static inline size_t fj_get_scratch_budget(size_t length, unsigned thread_count)
{
    size_t size = fj_amortizes_page_faults(length, thread_count) ? (size_t)thread_count << 20 : 0;
    return FJ_MAX_OF(size, FJ_MAX_CACHED_SCRATCH_SIZE);
}

/* One block of a tile, before it is sorted. */
typedef struct fj_tile_block {
    void *tile_state;
    size_t offset, count; /* in the source */
    bool is_first, is_last;
    uint32_t *indices;
    const void *values;
    uint16_t *retained_offsets;
} fj_tile_block;

/* Removes elements from a source with a payload. A filter implies skewed input, so a partition is
 * then a set of short stripes of the table rather than one range. */
typedef struct fj_tile_filter {
    /* Compacts `indices`, stores each retained element's offset in the block, and returns their
     * number. nullptr: no filter. */
    size_t (*filter_block)(const void *ctx, const fj_tile_block *block);
    const void *ctx;
    size_t tile_length;     /* a multiple of FJ_BIN_BLOCK_LENGTH, and at most 2^16 */
    size_t tile_state_size; /* in bytes */
} fj_tile_filter;

typedef struct fj_partitioner {
    fj_bin_source *source;
    fj_tile_filter filter;
    unsigned thread_count;
    unsigned local_bits;    /* a partition has 2^local_bits bins; at most 16 */
    size_t partition_count; /* excluding one that holds only source->overflow_bin */
    size_t tile_length, max_tile_count;
    size_t begin, end, tile_count; /* of the current round */
    uint16_t *local_bins;          /* each element's bin index within its partition */
    uint64_t *payload;             /* parallel to local_bins, or nullptr */
    uint32_t *run_offsets;         /* of each partition in each tile */
    char *workspaces; /* per slot: for sorting a tile, then for a partition's counters */
    size_t workspace_stride;
    char *tile_states;
} fj_partitioner;

/* Returns false if an allocation from the two buffers fails. bin_size is the size of a bin's
 * accumulator, in bytes. Without a payload, each workspace holds one partition's accumulators. */
bool fj_partitioner_init(fj_partitioner *partitioner, fj_small_buffer *entries,
                         fj_small_buffer *workspaces, const fj_call *call, fj_bin_source *source,
                         size_t bin_size, fj_tile_filter filter);

/* Partitions a round that begins at the end of the previous one, and ends at or before max_end. */
int fj_partition_next_round(fj_call *call, fj_partitioner *partitioner, size_t max_end);

/* A job over the partitions of the current round. */
fj_job fj_make_partition_job(const fj_call *call, const fj_partitioner *partitioner,
                             fj_range_fn leaf, void *ctx);

/* The number of the current round's elements in `partition`. */
size_t fj_get_partition_length(const fj_partitioner *partitioner, size_t partition);

/* An iterator over one partition's elements in tiles [tile, end_tile). */
typedef struct fj_partition_reader {
    const fj_partitioner *partitioner;
    size_t partition, tile, end_tile;
    size_t run_begin, run_end; /* what remains of the previous tile's run; initially 0 */
} fj_partition_reader;

/* Copies the next FJ_BIN_BLOCK_LENGTH elements, or the rest, and returns their number. Indices are
 * relative to the partition, or with a filter to the table. `values` is unused without a payload.
 */
size_t fj_read_partition_block(fj_partition_reader *reader, uint32_t *indices, uint64_t *values);

static inline void *fj_get_tile_state(const fj_partitioner *partitioner, size_t tile)
{
    return partitioner->tile_states +
           tile * fj_round_up_to_cache_line(partitioner->filter.tile_state_size);
}

static inline void *fj_get_partition_workspace(const fj_partitioner *partitioner)
{
    return partitioner->workspaces + fj_slot() * partitioner->workspace_stride;
}

static inline size_t fj_get_partition_bin_count(const fj_partitioner *partitioner, size_t partition)
{
    size_t first_bin = partition << partitioner->local_bits;
    return FJ_MIN_OF(partitioner->source->bin_count - first_bin,
                     (size_t)1 << partitioner->local_bits);
}

#endif
