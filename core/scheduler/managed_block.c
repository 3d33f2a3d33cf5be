/* The JDK's managedBlock: a compensation thread replaces one that sleeps inside a task. */
#include "core/base/participant.h"
#include "core/base/unwind.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"

/* Releases the worker's permit, unless the pool is saturated and rejects the block. */
static int admit_blocked_worker(fj_work_queue *worker)
{
    fj_pool *pool = worker->pool;
    const fj_pool_config *config = &pool->config;
    fj_acquire_permit(worker);
    uint64_t control = atomic_load(&pool->control);
    while (fj_decode_control(control).blocked + 1 + config->min_runnable <= config->max_size)
        if (atomic_compare_exchange_weak(&pool->control, &control,
                                         control - fj_get_permit_delta(worker))) {
            worker->has_permit = false;
            return FJ_OK;
        }
    if (config->saturate ? config->saturate(pool, config->ctx) : !pool->rejects_when_saturated) {
        fj_release_permit(worker);
        return FJ_OK;
    }
    return fj_fail(
        FJ_EREJECTED, "fj_managed_block",
        "pool is saturated: blocked workers (%u) + 1 + min_runnable (%u) exceeds max_size (%u)",
        fj_decode_control(control).blocked, config->min_runnable, config->max_size);
}

static int run_blocked(fj_fn block, void *ctx)
{
    fj_work_queue *worker = fj_self.worker;
    /* It stays in the pool, and keeps its queue, whatever the callback joins. */
    fj_pool_context context;
    fj_enter_pool(&context, fj_self.context->pool_);
    fj_begin_blocking();
    if (fj_current_participant)
        fj_current_participant->request_compensation(fj_current_participant);
    if (worker) {
        fj_signal_queued_work(worker->pool);
        fj_unpin_for_user_code(worker);
        fj_unpin_worker(worker);
    }
    uint64_t trace_start = fj_trace_begin();
    int status = fj_run_guarded(block, ctx);
    fj_trace_end(trace_start, FJ_EVENT_BLOCK, nullptr, (uintptr_t)block, 0);
    fj_end_blocking(true);
    fj_leave_pool();
    fj_resume_unwinding();
    return status;
}

int fj_managed_block(fj_fn block, void *ctx)
{
    if (!block)
        return fj_fail(FJ_EINVAL, "fj_managed_block", "block is NULL");
    fj_work_queue *worker = fj_self.worker;
    if (worker && worker->block_depth == 0 && admit_blocked_worker(worker) != FJ_OK)
        return FJ_EREJECTED;
    uint32_t error_count = fj_error_count;
    int status = fj_self.context ? run_blocked(block, ctx) : block(ctx);
    return fj_report_failure(fj_capture_failure(status, error_count), "fj_managed_block");
}
