/* The interface between the drivers and the kernels of scans and filters.
 *
 * A scan is segmented: a segment is the whole array, a row or a column. A segment's carry is the
 * state of its running value, and a kernel advances the carries of several segments over a tile.
 * An inner scan fills a vector from one segment, and an outer scan has one segment in each lane. */
#ifndef FJ_SCAN_KERNELS_H
#define FJ_SCAN_KERNELS_H

#include <fj/reduce.h>

#include "algos/common/types.h"

/* The association of a floating-point sum, and so its bits, depends on these two lengths only. */
enum { FJ_SCAN_TREE_LENGTH = 8, FJ_SCAN_STRIP_LENGTH = 512 };

enum { FJ_SCAN_MAX_CARRY_SIZE = 32 };

typedef struct fj_scan_mode {
    fj_op op;
    bool is_exclusive, skips_nan, wraps;
    bool is_input_signed, is_output_signed; /* integer kernels exist for unsigned types only */
} fj_scan_mode;

/* Strides are in bytes, and elements may be misaligned. `out` equals `in` or is disjoint from it.
 */
typedef struct fj_scan_tile {
    const char *in;
    char *out;
    ptrdiff_t in_stride, out_stride;
    ptrdiff_t in_segment_stride, out_segment_stride;
    size_t segment_count, length;
    size_t offset;             /* from the start of a strip; a multiple of FJ_SCAN_TREE_LENGTH */
    ptrdiff_t prefetch_offset; /* in bytes, from `in` */
    bool writes_total;         /* each segment has length + 1 outputs */
    bool is_streaming;         /* stores may be non-temporal, and the caller fences them */
} fj_scan_tile;

/* Initially, `carries` is an array of one start value for each segment, followed by zero bytes, and
 * `totals` is all zero bytes. */
struct fj_scan_kernels {
    /* Returns false if an output overflows. */
    bool (*scan)(const fj_scan_mode *mode, const fj_scan_tile *tile, void *carries);
    /* Optional. Scans each segment of a contiguous tile of up to FJ_SCAN_STRIP_LENGTH elements from
     * `start`, an identity. Segment k begins at element offsets[k] - offsets[0], and may be empty.
     * `in` and `out` are disjoint, and have FJ_SCAN_TREE_LENGTH further elements of padding.
     * Returns false, with `out` unspecified, if an output may have overflowed or needs `scan`. */
    bool (*scan_ragged)(const fj_scan_mode *mode, const fj_scan_tile *tile, const uint64_t *offsets,
                        const void *start);
    /* Accumulates a tile into the totals of its block. nullptr: the operation is not reassociated,
     * so a segment is sequential. */
    void (*reduce)(const fj_scan_mode *mode, const fj_scan_tile *tile, void *totals);
    /* Sets `carries` to what scanning a block of `length` elements with these totals would. Returns
     * false, with `carries` unspecified, if the totals do not determine that. */
    bool (*propagate)(const fj_scan_mode *mode, void *carries, const void *totals,
                      size_t segment_count, size_t length);
    size_t carry_size;       /* in bytes for each segment, up to FJ_SCAN_MAX_CARRY_SIZE */
    size_t min_vector_lanes; /* fewer elements or segments than this are not vectorized */
};

/* Streaming tiles are fastest if `out` has this alignment. */
enum { FJ_SCAN_STREAM_ALIGNMENT = 16 };

/* Orders the stores of streaming tiles before a later release store. */
void fj_scan_fence_stores(void);

/* Scans 64-bit elements with 128-bit carries, for start values outside every kernel's range. */
extern const struct fj_scan_kernels fj_wide_scan_kernels;

/* One step of that scan. Returns false if *accumulator wraps. */
bool fj_combine_wide(fj_op op, fj_i128 *accumulator, fj_i128 operand);

enum { FJ_BITMAP_WORD_BITS = 64 };

struct fj_filter_kernels {
    /* Sets bit i of `bitmap` if mask[i] is nonzero, clears the remainder of the last word, and
     * returns the number of set bits. If `is_float`, it ignores sign bits. */
    size_t (*build_bitmap)(const void *mask, size_t count, bool is_float, uint64_t *bitmap);
    /* Stores the `selected_count` selected elements contiguously, and accesses nothing beyond the
     * last of them in either array. Elements may be misaligned. The arrays may overlap if
     * `destination` is at or below `source`. */
    void (*compact)(const char *source, ptrdiff_t stride, const uint64_t *bitmap,
                    size_t selected_count, char *destination);
    /* The same for a source whose element i is first_index + i. */
    void (*compact_indices)(size_t first_index, const uint64_t *bitmap, size_t selected_count,
                            char *destination);
};

#endif
