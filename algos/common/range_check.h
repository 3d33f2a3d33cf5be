/* The check of an index range argument. */
#ifndef FJ_COMMON_RANGE_CHECK_H
#define FJ_COMMON_RANGE_CHECK_H

#include "core/engine.h"

/* `end` may be SIZE_MAX, but a length above PTRDIFF_MAX is a converted negative number. */
static inline int fj_check_range(fj_call *call, size_t begin, size_t end)
{
    if (FJ_UNLIKELY(begin > end))
        return fj_call_fail(call, FJ_EINVAL, "begin (%zu) is past end (%zu)", begin, end);
    if (FJ_UNLIKELY(end - begin > PTRDIFF_MAX))
        return fj_call_fail(call, FJ_EINVAL, "end - begin (%zu) is above PTRDIFF_MAX", end - begin);
    return FJ_OK;
}

#endif
