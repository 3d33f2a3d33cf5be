/* FJ_PER_ROW and FJ_PER_COLUMN for the calls that read their input. */
#ifndef FJ_SORT_FOR_EACH_ROW_H
#define FJ_SORT_FOR_EACH_ROW_H

#include "algos/common/row_flags.h"

typedef struct fj_row_task {
    fj_call *call; /* a serial call if rows run concurrently */
    const fj_array *values;
    size_t row;
    fj_progress_range progress;
} fj_row_task;

typedef int fj_row_fn(void *ctx, const fj_row_task *task);

int fj_for_each_row_slow(fj_call *call, const fj_array *view, fj_row_fn *process, void *ctx);

/* Processes every row of a non-empty view, until one fails. */
static inline int fj_for_each_row(fj_call *call, const fj_array *view, fj_row_fn *process,
                                  void *ctx)
{
    return call->flags & (FJ_PER_ROW | FJ_PER_COLUMN)
               ? fj_for_each_row_slow(call, view, process, ctx)
               : process(ctx, &(fj_row_task){call, view});
}

#endif
