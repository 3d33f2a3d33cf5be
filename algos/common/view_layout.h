/* Addressing and reshaping of strided 2-D views. An index counts a view's elements in row order. */
#ifndef FJ_COMMON_VIEW_LAYOUT_H
#define FJ_COMMON_VIEW_LAYOUT_H

#include "algos/common/types.h"
#include "core/base/macros.h"

/* The absolute value of a stride or pitch, which may be PTRDIFF_MIN. */
static inline size_t fj_get_magnitude(ptrdiff_t stride)
{
    return stride < 0 ? -(size_t)stride : (size_t)stride;
}

static inline size_t fj_view_get_count(const fj_array *view)
{
    return view->rows * view->columns;
}

/* The address may be misaligned. */
static inline void *fj_view_get_address(const fj_array *view, size_t index)
{
    size_t row = view->rows == 1 ? 0 : index / view->columns;
    return (char *)view->data + (ptrdiff_t)row * view->pitch +
           (ptrdiff_t)(index - row * view->columns) * view->stride;
}

/* Whether the elements of each row are adjacent, in ascending order. */
static inline bool fj_view_has_unit_stride(const fj_array *view)
{
    return view->stride == (ptrdiff_t)fj_get_type_size(view->type);
}

/* Flatten a 2-D view before these tests. */
static inline bool fj_view_is_contiguous(const fj_array *view)
{
    return view->rows == 1 && fj_view_has_unit_stride(view);
}

static inline bool fj_view_is_range_contiguous(const fj_array *view, size_t begin, size_t count)
{
    return fj_view_has_unit_stride(view) &&
           (FJ_LIKELY(view->rows == 1) ||
            (count != 0 && begin % view->columns + count <= view->columns));
}

static inline bool fj_view_is_aligned_array(const fj_array *view)
{
    return fj_view_is_contiguous(view) &&
           ((uintptr_t)view->data & (fj_get_type_size(view->type) - 1)) == 0;
}

/* The same elements in the same order, as one row if they are equally spaced. */
static inline fj_array fj_view_flatten(fj_array view)
{
    if (view.columns == 1)
        view.stride = view.rows > 1 ? view.pitch : (ptrdiff_t)fj_get_type_size(view.type);
    else if (view.rows > 1 && (size_t)view.pitch != view.columns * (size_t)view.stride)
        return view;
    view.columns *= view.rows;
    view.rows = 1;
    return view;
}

static inline fj_array fj_view_transpose(fj_array view)
{
    return (fj_array){view.data,   view.columns, view.rows,     view.pitch,
                      view.stride, view.type,    view.read_only};
}

static inline fj_array fj_view_get_row(fj_array view, size_t row)
{
    if (view.columns != 0)
        view.data = (char *)view.data + (ptrdiff_t)row * view.pitch;
    view.rows = 1;
    return view;
}

#endif
