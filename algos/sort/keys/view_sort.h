/* Sorting a view of any type and layout, as a whole or row by row. */
#ifndef FJ_SORT_VIEW_SORT_H
#define FJ_SORT_VIEW_SORT_H

#include "algos/common/block_io.h"
#include "algos/sort/keys/sorter.h"

/* The type as which the kernels sort a view's elements: 8-bit and 16-bit ones are widened. */
static inline fj_type fj_get_sort_key_type(const fj_array *view)
{
    fj_type type = fj_get_kernel_type(view->type);
    return fj_get_type_size(type) < sizeof(int32_t) ? FJ_I32 : type;
}

static inline fj_sorter fj_make_view_sorter(fj_call *call, const fj_array *view)
{
    return fj_make_sorter(call, fj_get_sort_key_type(view), call->flags & FJ_DESCENDING);
}

int fj_sort_view(const fj_sorter *sorter, const fj_array *view, fj_progress_range progress);

/* Sorts elements [begin, begin + count) of a flattened view. */
int fj_sort_view_range(const fj_sorter *sorter, const fj_array *view, size_t begin, size_t count,
                       fj_progress_range progress);

/* Sorts each row independently. To sort columns, pass the transposed view. */
int fj_sort_rows(const fj_sorter *sorter, fj_array matrix);

#endif
