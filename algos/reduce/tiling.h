/* The plan of a segmented reduction, shared by tiling.c and traversal.c.
 *
 * A tile is a range of consecutive segments, and is one tree of a tree reduction. A block is the
 * same range of elements from each segment of a tile. */
#ifndef FJ_REDUCE_TILING_H
#define FJ_REDUCE_TILING_H

#include "algos/reduce/reduction.h"

enum {
    SCRATCH_LENGTH = 4096,       /* holds the partials of every lane of a tile */
    MAX_PREFETCHED_BYTES = 2048, /* a kernel's own prefetch distance overshoots such a segment */
    MULTISTREAM_LENGTH = FJ_STREAM_COUNT * FJ_ORDERED_BLOCK_LENGTH,
    MAX_BLOCK_SCALE = 16,
    MAX_MULTISTREAM_LENGTH = MAX_BLOCK_SCALE * MULTISTREAM_LENGTH,
};

typedef enum { INNER, OUTER, OUTER_TRANSPOSED, PACKED_ROWS } traversal_kind;

/* It holds copies, so that a helper thread loads few cache lines. */
typedef struct traversal_plan {
    alignas(FJ_CACHE_LINE) fj_reduction reduction;
    fj_array values;
    size_t tile_size, block_length;
    traversal_kind kind;
} traversal_plan;

static inline bool has_unit_stride_segments(const fj_reduction *reduction)
{
    return fj_view_has_unit_stride(reduction->values) &&
           (reduction->segment_count > 1 || reduction->values->rows == 1);
}

static inline bool has_contiguous_segments(const fj_reduction *reduction)
{
    return has_unit_stride_segments(reduction) && reduction->values->type == reduction->inner_type;
}

static inline bool can_read_in_place(const fj_reduction *reduction)
{
    return has_contiguous_segments(reduction) && !reduction->operation->reduce_block;
}

static inline bool can_read_streams(const fj_reduction *reduction)
{
    return reduction->operation->reduce_streams && fj_type_is_float(reduction->inner_type) &&
           (reduction->operation->widens_streams ? has_unit_stride_segments(reduction)
                                                 : has_contiguous_segments(reduction));
}

/* Completes `plan` from its reduction and values. Returns a job with no leaf, and with one index
 * for each element. */
fj_job fj_plan_traversal(const fj_call *call, traversal_plan *plan);

/* Lengthens the blocks of the plan and returns true, if they should be read as several streams. */
bool fj_try_plan_streams(traversal_plan *plan);

size_t fj_choose_inner_block_length(const fj_reduction *reduction);

#endif
