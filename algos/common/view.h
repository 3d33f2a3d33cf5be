/* Checks of fj_array arguments, and copies between a view and a contiguous block. */
#ifndef FJ_COMMON_VIEW_H
#define FJ_COMMON_VIEW_H

#include "algos/common/view_layout.h"
#include "core/engine.h"

/* Copy elements [begin, begin + count) to or from a contiguous block, without conversion. */
void fj_view_gather(const fj_array *view, size_t begin, size_t count, void *block);
void fj_view_scatter(const fj_array *view, size_t begin, size_t count, const void *block);

typedef enum { FJ_INPUT, FJ_OUTPUT } fj_access;

int fj_view_check_slow(fj_call *call, const char *name, const fj_array *view, fj_access access);

/* FJ_EINVAL, naming the argument `name`, for an unknown type, null data with elements, a count or
 * byte extent above PTRDIFF_MAX, or an output that is read-only or overlaps itself. */
static inline int fj_view_check(fj_call *call, const char *name, const fj_array *view,
                                fj_access access)
{
    bool is_valid = fj_type_is_valid(view->type) && view->data && fj_view_is_contiguous(view) &&
                    view->columns <= PTRDIFF_MAX / sizeof(uint64_t) &&
                    !(access == FJ_OUTPUT && view->read_only);
    return FJ_LIKELY(is_valid) ? FJ_OK : fj_view_check_slow(call, name, view, access);
}

/* FJ_EINVAL unless two checked views have the same number of elements. */
static inline int fj_check_equal_counts(fj_call *call, const char *a_name, const fj_array *a,
                                        const char *b_name, const fj_array *b)
{
    if (FJ_UNLIKELY(fj_view_get_count(a) != fj_view_get_count(b)))
        return fj_call_fail(call, FJ_EINVAL,
                            "the lengths differ: %s has %zu elements and %s has %zu", a_name,
                            fj_view_get_count(a), b_name, fj_view_get_count(b));
    return FJ_OK;
}

#endif
