/* The mask of a source: a view of integers, and the affine map from a source's elements to them. */
#ifndef FJ_HISTOGRAM_MASK_H
#define FJ_HISTOGRAM_MASK_H

#include "algos/histogram/kernels.h"

/* Element (row, column) of a source with `columns` columns is selected if the mask element with
 * the index first + row * row_step + column * column_step is nonzero. The user's mask need not have
 * the shape of the values, so a view cannot express this map. */
typedef struct fj_mask {
    fj_array elements; /* flattened */
    size_t first, columns, row_step, column_step;
} fj_mask;

/* A block of mask bytes, with padding for stores that pass its end. */
typedef struct fj_mask_block {
    alignas(FJ_CACHE_LINE) uint8_t bytes[FJ_BIN_BLOCK_LENGTH + FJ_CACHE_LINE];
} fj_mask_block;

/* The mask of a non-empty view, with one of `elements` for each value, or else for each row. */
fj_mask fj_make_mask(const fj_array *elements, const fj_array *values);

/* The mask of the transpose of `values`. */
fj_mask fj_transpose_mask(fj_mask mask, const fj_array *values);

/* Returns one byte for each of up to FJ_BIN_BLOCK_LENGTH elements, nonzero if it is selected. They
 * are in place or in `buffer`. */
const uint8_t *fj_read_mask(const fj_mask *mask, size_t begin, size_t count, fj_mask_block *buffer);

#endif
