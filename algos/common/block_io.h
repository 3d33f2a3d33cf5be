/* The block reader and writer: elements [begin, begin + count) of a checked view, in row order, as
 * a contiguous array of `type`.
 *
 * `type` is the view's own, or one that convert.h converts it to or from. A `buffer` holds `count`
 * elements of `type`, and is aligned for it. Flatten a 2-D view first, for speed. */
#ifndef FJ_COMMON_BLOCK_IO_H
#define FJ_COMMON_BLOCK_IO_H

#include <string.h>

#include "algos/common/view.h"
#include "algos/simd/prefetch.h"

/* Whether reading `source` as `target` preserves the bits. */
static inline bool fj_is_same_representation(fj_type source, fj_type target)
{
    return source == target || (fj_get_type_size(source) == fj_get_type_size(target) &&
                                !fj_type_is_float(source) && !fj_type_is_float(target));
}

/* Copies the block into `buffer`. */
void fj_copy_block(const fj_array *view, size_t begin, size_t count, fj_type type, void *buffer);

/* Returns the block: in place, and possibly misaligned, if it is contiguous and needs no
 * conversion, and otherwise in `buffer`. */
static inline const void *fj_read_block_unaligned(const fj_array *view, size_t begin, size_t count,
                                                  fj_type type, void *buffer)
{
    if (FJ_LIKELY(fj_is_same_representation(view->type, type) &&
                  fj_view_is_range_contiguous(view, begin, count)))
        return fj_view_get_address(view, begin);
    fj_copy_block(view, begin, count, type, buffer);
    return buffer;
}

/* The same, but the result is aligned for `type`. */
static inline const void *fj_read_block(const fj_array *view, size_t begin, size_t count,
                                        fj_type type, void *buffer)
{
    const void *block = fj_read_block_unaligned(view, begin, count, type, buffer);
    size_t size = fj_get_type_size(type);
    return FJ_LIKELY(((uintptr_t)block & (size - 1)) == 0) ? block
                                                           : memcpy(buffer, block, count * size);
}

/* If the view is contiguous, prefetches the memory `distance` bytes after that of the block.
 * GCC may delete an out-of-line call that only prefetches. */
[[gnu::always_inline]] static inline void fj_prefetch_block(const fj_array *view, size_t begin,
                                                            size_t count, size_t distance)
{
    size_t size = fj_get_type_size(view->type);
    if (fj_view_is_contiguous(view))
        fj_prefetch_range(view->data, (ptrdiff_t)(begin * size + distance), count * size,
                          FJ_PREFETCH_L1);
}

/* Stores `values` as fj_store_scalar() would, so it canonicalizes NaNs even from FJ_F64 to FJ_F64.
 * Returns false if any integer wrapped. */
bool fj_narrow_block(const fj_array *view, size_t begin, size_t count, fj_type type,
                     const void *values);

/* The same, except that values of the view's own type keep their bits. */
static inline bool fj_write_block(const fj_array *view, size_t begin, size_t count, fj_type type,
                                  const void *values)
{
    if (type != view->type)
        return fj_narrow_block(view, begin, count, type, values);
    fj_view_scatter(view, begin, count, values);
    return true;
}

#endif
