/* The shape that FJ_PER_ROW and FJ_PER_COLUMN select. Here a row is what gives one result: a row of
 * the view, a column, or without either flag the whole view. */
#ifndef FJ_COMMON_ROW_FLAGS_H
#define FJ_COMMON_ROW_FLAGS_H

#include "algos/common/view.h"

static inline size_t fj_get_row_count(const fj_call *call, const fj_array *view)
{
    return call->flags & FJ_PER_ROW ? view->rows : call->flags & FJ_PER_COLUMN ? view->columns : 1;
}

static inline size_t fj_get_row_length(const fj_call *call, const fj_array *view)
{
    return call->flags & FJ_PER_ROW      ? view->columns
           : call->flags & FJ_PER_COLUMN ? view->rows
                                         : fj_view_get_count(view);
}

#endif
