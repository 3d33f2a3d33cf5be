/* Stopping a call, for the rest of loop/. */
#ifndef FJ_LOOP_CALL_H
#define FJ_LOOP_CALL_H

#include "core/base/trace.h"
#include "core/engine.h"

/* Records `status` if it is the call's first failure. For `error_count_before`, see
 * fj_capture_failure(). */
[[gnu::cold]] void fj_call_stop(fj_call *call, int status, uint32_t error_count_before);

/* As fj_call_poll(), given the fraction of the job that is done. A negative one is not reported. */
int fj_call_poll_at(fj_call *call, double fraction);

static inline void fj_run_range(fj_call *call, const fj_job *job, size_t begin, size_t end)
{
    uint32_t error_count = fj_error_count;
    int status = fj_run_guarded_range(begin, end, job->ctx, job->leaf);
    if (FJ_UNLIKELY(status != FJ_OK))
        fj_call_stop(call, status, error_count);
}

/* Runs `block_count` blocks as one leaf, and returns its length. It then restores `fp_control`, in
 * case the user's code changed it. */
static inline size_t fj_run_leaf(fj_call *call, const fj_job *job, size_t first_block,
                                 size_t block_count, fj_fp_control fp_control)
{
    size_t begin = job->begin + first_block * job->block;
    size_t length = FJ_MIN_OF(block_count * job->block, job->end - begin);
    uint64_t trace_start = fj_trace_begin();
    fj_run_range(call, job, begin, begin + length);
    fj_trace_end(trace_start, FJ_EVENT_LEAF, call->name, begin, begin + length);
    if (job->cost_ns == 0)
        fj_switch_fp_control(fp_control);
    return length;
}

#endif
