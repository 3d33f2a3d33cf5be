/* fj_reduce(): argument checks, empty input, and dispatch to the planner of an operation. */
#include <fj/mpi_support.h>

#include "algos/common/overlap.h"
#include "algos/reduce/reduction.h"

#define LIST_PLANNER(id, name, ...) [FJ_##id] = fj_plan_##name,
static void (*const planners[FJ_OP_LIMIT])(fj_reduction *) = {FJ_ALL_OPS(LIST_PLANNER)};

void fj_plan_reduction(fj_reduction *reduction)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): fj_check_op() has bounded `op` */
    planners[reduction->op](reduction);
}

/* Reorders the elements of `view` by ascending address. */
static void sort_strides(fj_array *view)
{
    if (view->rows > 1 && fj_get_magnitude(view->pitch) < fj_get_magnitude(view->stride))
        *view = fj_view_transpose(*view);
    if (view->stride < 0) {
        view->data = fj_view_get_address(view, view->columns - 1);
        view->stride = (ptrdiff_t)fj_get_magnitude(view->stride);
    }
    *view = fj_view_flatten(*view);
}

/* Returns `view`, or the same elements as one row in `*row`, on which argument checks are faster.
 */
static inline const fj_array *simplify_for_checks(const fj_array *view, fj_array *row)
{
    if (FJ_LIKELY(view->rows <= 1) || (view->rows | view->columns) > UINT16_MAX)
        return view;
    *row = fj_view_flatten(*view);
    return row;
}

int fj_reduce(fj_array values, fj_op op, fj_array result, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status =
        fj_call_begin(&call, "fj_reduce", opts, FJ_REDUCE_FLAGS | FJ_SEGMENT_FLAGS | FJ_EXACT);
    fj_array row;
    const fj_array *checked_values = simplify_for_checks(&values, &row);
    if (status || (status = fj_check_values_and_op(&call, checked_values, op)))
        return status;
    fj_reduction reduction;
    fj_reduction_init(&reduction, &values, op, &result, call.flags);
    if ((status = fj_check_result(&call, "result", &result, reduction.segment_count, call.flags,
                                  fj_op_has_float_result(op, values.type))) ||
        (status = fj_check_no_overlap(&call, "result", &result, "values", checked_values)))
        return status;

    /* Reading the control register takes a few nanoseconds, which integer arithmetic can save. */
    if (fj_type_is_float(values.type) || fj_type_is_float(result.type) || op == FJ_PRODUCT)
        fj_call_use_standard_fp_control(&call);
    if (reduction.segment_length == 0 || reduction.segment_count == 0) {
        for (size_t i = 0; i < reduction.segment_count; i++)
            fj_store_identity(&reduction, i);
    } else if (FJ_UNLIKELY((call.flags & FJ_EXACT) && fj_type_is_float(values.type))) {
        if (reduction.segment_count == 1)
            sort_strides(&values);
        status = fj_sum_segments_exactly(&call, &reduction, nullptr);
    } else {
        fj_plan_reduction(&reduction);
        if ((values.rows > 1 || values.stride < 0) && reduction.segment_count == 1 &&
            !reduction.operation->is_ordered && !reduction.operation->has_index)
            sort_strides(&values);
        status = fj_run_reduction(&call, &reduction);
    }
    return fj_finish_reduction(&call, &reduction, status);
}

int fj_sum_exactly_(const char *function, fj_array values, struct fj_exact_total *total,
                    const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, function, opts, 0);
    if (status || (status = fj_view_check(&call, "values", &values, FJ_INPUT)))
        return status;
    *total = (fj_exact_total){};
    if (fj_view_get_count(&values) == 0)
        return FJ_OK;
    fj_call_use_standard_fp_control(&call);
    sort_strides(&values);
    fj_reduction reduction;
    fj_reduction_init(&reduction, &values, FJ_SUM, nullptr, 0);
    return fj_call_end(&call, fj_sum_segments_exactly(&call, &reduction, total));
}
