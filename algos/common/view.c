/* The complete check of an fj_array argument. */
#include "algos/common/view.h"

#include <stdckdint.h>

#include "algos/common/overlap.h"

static bool is_extent_valid(const fj_array *view)
{
    size_t row_extent, column_extent, extent;
    return !ckd_mul(&row_extent, view->columns - 1, fj_get_magnitude(view->stride)) &&
           !ckd_mul(&column_extent, view->rows - 1, fj_get_magnitude(view->pitch)) &&
           !ckd_add(&extent, row_extent, column_extent) &&
           extent <= PTRDIFF_MAX - fj_get_type_size(view->type);
}

static int reject_layout(fj_call *call, const char *name, const fj_array *view, const char *problem)
{
    return fj_call_fail(call, FJ_EINVAL, "%s %s (type %s, %zu x %zu, pitch %td, stride %td)", name,
                        problem, fj_type_name(view->type), view->rows, view->columns, view->pitch,
                        view->stride);
}

int fj_view_check_slow(fj_call *call, const char *name, const fj_array *view, fj_access access)
{
    size_t count;
    if (!fj_type_is_valid(view->type))
        return fj_call_fail(call, FJ_EINVAL,
                            "%s has the unknown element type %d; valid types are 1 to %d", name,
                            (int)view->type, FJ_TYPE_LIMIT - 1);
    if (ckd_mul(&count, view->rows, view->columns) ||
        (count | view->rows | view->columns) > PTRDIFF_MAX)
        return reject_layout(call, name, view, "has a count above PTRDIFF_MAX");
    if (access == FJ_OUTPUT && view->read_only)
        return fj_call_fail(call, FJ_EINVAL, "%s is a read-only view, but must be writable", name);
    if (count == 0)
        return FJ_OK;
    if (!view->data)
        return fj_call_fail(call, FJ_EINVAL, "%s is NULL but has %zu elements", name, count);
    if (!is_extent_valid(view))
        return reject_layout(call, name, view, "spans more than PTRDIFF_MAX bytes");
    if (access == FJ_OUTPUT && fj_view_overlaps_itself(view))
        return reject_layout(call, name, view, "is an output whose elements overlap each other");
    return FJ_OK;
}
