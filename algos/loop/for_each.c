/* fj_for_each(): a parallel loop whose leaf is the user's body. */
#include <fj/loop.h>

#include "algos/common/range_check.h"

int fj_for_each(size_t begin, size_t end, fj_range_fn body, void *ctx, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_for_each", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, begin, end)))
        return status;
    if (FJ_UNLIKELY(!body))
        return fj_call_fail(&call, FJ_EINVAL, "body is NULL");
    fj_job job = {.begin = begin, .end = end, .leaf = body, .ctx = ctx, .site = (uintptr_t)body};
    return fj_call_end(&call, fj_run(&call, &job));
}
