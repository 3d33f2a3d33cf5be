/* fj_invoke_all(): a parallel loop over an array of actions, one to a leaf. */
#include "core/engine.h"

static int run_action(size_t index, size_t, void *actions)
{
    const fj_action *action = (const fj_action *)actions + index;
    return action->fn(action->ctx);
}

int fj_invoke_all(const fj_action *actions, size_t count, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_invoke_all", opts, 0);
    if (status != FJ_OK)
        return status;
    if (count > PTRDIFF_MAX)
        return fj_call_fail(&call, FJ_EINVAL, "count (%zu) is above PTRDIFF_MAX", count);
    if (count != 0 && !actions)
        return fj_call_fail(&call, FJ_EINVAL, "actions is NULL but count is %zu", count);
    for (size_t i = 0; i < count; i++)
        if (!actions[i].fn)
            return fj_call_fail(&call, FJ_EINVAL, "actions[%zu].fn is NULL", i);
    fj_job job = {.end = count, .leaf = run_action, .ctx = (void *)actions, .grain = 1};
    return fj_call_end(&call, fj_run(&call, &job));
}
