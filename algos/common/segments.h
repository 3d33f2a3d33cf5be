/* Segments that are delimited by offsets, as in CSR: their check, and their partition into parts of
 * equal work by merge path (Merrill and Garland).
 *
 * A position measures work from the first segment: 1 for each element, and FJ_SEGMENT_COST after
 * the elements of each segment. Drivers run jobs over [0, fj_get_segment_position(count)). */
#ifndef FJ_COMMON_SEGMENTS_H
#define FJ_COMMON_SEGMENTS_H

#include "algos/common/block_io.h"

enum { FJ_SEGMENT_COST = 16 };

typedef struct fj_segments {
    fj_array offsets; /* flattened; count + 1 elements */
    size_t count;
} fj_segments;

/* The point before element `offset` of a segment. The end of all segments is {count, 0}. */
typedef struct fj_segment_cursor {
    size_t segment, offset;
} fj_segment_cursor;

/* The part of a call's progress that follows fj_check_segments(). */
constexpr fj_progress_range FJ_PROGRESS_AFTER_SEGMENT_CHECK = {0.03125F, 0};

/* Initializes *segments. FJ_EINVAL unless `offsets` is a valid view of at least one integer, which
 * never decrease and lie in [0, element_count]. It runs a job, so it also fails if the call stops.
 * `values_name` is the argument that has `element_count` elements. */
int fj_check_segments(fj_call *call, const fj_array *offsets, const char *values_name,
                      size_t element_count, fj_segments *segments);

/* Offsets [first, first + count), in place or in `buffer`. */
static inline const uint64_t *fj_read_offsets(const fj_segments *segments, size_t first,
                                              size_t count, uint64_t *buffer)
{
    return fj_read_block(&segments->offsets, first, count, FJ_U64, buffer);
}

/* How many of the `count` segments from `offsets` on have at most `max_length` elements together.
 */
static inline size_t fj_count_fitting_segments(const uint64_t *offsets, size_t count,
                                               size_t max_length)
{
    size_t fitting_count = 0, limit = offsets[0] + max_length;
    while (fitting_count + 8 <= count && offsets[fitting_count + 8] <= limit)
        fitting_count += 8;
    while (fitting_count < count && offsets[fitting_count + 1] <= limit)
        fitting_count++;
    return fitting_count;
}

/* In both functions `segment` may be segments->count. */
size_t fj_get_segment_offset(const fj_segments *segments, size_t segment);
size_t fj_get_segment_position(const fj_segments *segments, size_t segment);

/* The cursor of `position`, with its offset rounded down to a multiple of `alignment`. The offset
 * is 0 or below the segment's length, so an alignment of SIZE_MAX splits no segment. Cursors ascend
 * with positions, from {0, 0}. */
fj_segment_cursor fj_find_segment_cursor(const fj_segments *segments, size_t position,
                                         size_t alignment);

#endif
