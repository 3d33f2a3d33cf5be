/* Exact aliasing tests for checked views. Two members of one array of structs do not overlap, nor
 * do two regions of one image, although their address ranges intersect. */
#ifndef FJ_COMMON_OVERLAP_H
#define FJ_COMMON_OVERLAP_H

#include "algos/common/view.h"

/* Whether two elements of a non-empty view share a byte. */
bool fj_view_overlaps_itself(const fj_array *view);

bool fj_views_overlap_slow(const fj_array *a, const fj_array *b);

static inline bool fj_views_overlap(const fj_array *a, const fj_array *b)
{
    if (FJ_LIKELY(a->rows == 1 && b->rows == 1 &&
                  a->stride >= (ptrdiff_t)fj_get_type_size(a->type) &&
                  b->stride >= (ptrdiff_t)fj_get_type_size(b->type))) {
        uintptr_t a_begin = (uintptr_t)a->data, b_begin = (uintptr_t)b->data;
        if (a_begin + a->columns * (size_t)a->stride <= b_begin ||
            b_begin + b->columns * (size_t)b->stride <= a_begin)
            return false;
    }
    return fj_views_overlap_slow(a, b);
}

/* FJ_EINVAL if `output` shares a byte with `input`. */
static inline int fj_check_no_overlap(fj_call *call, const char *output_name,
                                      const fj_array *output, const char *input_name,
                                      const fj_array *input)
{
    if (FJ_UNLIKELY(fj_views_overlap(output, input)))
        return fj_call_fail(call, FJ_EINVAL, "%s overlaps %s", output_name, input_name);
    return FJ_OK;
}

#endif
