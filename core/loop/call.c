/* The admission, failure, progress and cancellation of one public call. */
#include "core/loop/call.h"

#include "core/base/process_lock.h"
#include "core/loop/slot_scratch.h"
#include "core/scheduler/options.h"
#include "core/scheduler/pool_context.h"

const fj_opts fj_default_opts;

int fj_call_apply_opts(fj_call *call, unsigned allowed_flags)
{
    int status = fj_check_options(call->opts, allowed_flags, call->name);
    if (status == FJ_OK && call->opts->pool) {
        status = fj_admit_call(&call->context, call->opts->pool, call->name);
        call->state.has_entered_pool = status == FJ_OK;
    }
    if (status == FJ_OK && (call->opts->scratch_size != 0 || fj_current_scratch))
        status = fj_begin_slot_scratch(call);
    return status;
}

void fj_call_release_resources(fj_call *call)
{
    if (call->state.has_switched_fp_control)
        fj_set_fp_control(call->state.caller_fp_control);
    if (call->state.has_switched_scratch)
        fj_end_slot_scratch(call);
    if (call->state.has_entered_pool)
        fj_leave_pool();
    fj_resume_unwinding();
}

int fj_call_fail(fj_call *call, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fj_vfail(status, call->name, format, arguments);
    va_end(arguments);
    call->state.has_error_text = true;
    return status;
}

int fj_call_describe_error(fj_call *call, int status)
{
    if (call->state.has_error_text)
        return status;
    fj_failure failure = atomic_load_explicit(&call->state.first_error, memory_order_relaxed);
    if (fj_get_failure_status(failure) != status)
        failure = fj_capture_failure(status, call->error_count);
    return fj_report_failure(failure, call->name);
}

void fj_call_stop(fj_call *call, int status, uint32_t error_count_before)
{
    fj_failure expected = 0;
    /* Relaxed, as in fj_call_get_status(). */
    if (fj_call_get_status(call) == FJ_OK)
        atomic_compare_exchange_strong_explicit(&call->state.first_error, &expected,
                                                fj_capture_failure(status, error_count_before),
                                                memory_order_relaxed, memory_order_relaxed);
}

static int call_progress(void *ctx)
{
    const fj_call *call = ctx;
    return call->opts->progress(call->state.reported_fraction, call->opts->progress_ctx);
}

static void report_progress(fj_call *call, double job_fraction)
{
    enum { REPORT_INTERVAL_NS = 100 * FJ_MS };
    struct fj_call_state *state = &call->state;
    uint64_t now = fj_get_coarse_ns();
    if (now < state->next_report_ns)
        return;
    state->next_report_ns = now + REPORT_INTERVAL_NS;
    float fraction = fj_slice_progress(state->progress, job_fraction, 1).before;
    state->reported_fraction = FJ_MIN_OF(FJ_MAX_OF(state->reported_fraction, fraction), 1);

    fj_fp_control fp_control = fj_get_fp_control();
    if (state->has_switched_fp_control)
        fj_set_fp_control(state->caller_fp_control);
    uint32_t error_count = fj_error_count;
    int status = fj_run_guarded(call_progress, call);
    fj_switch_fp_control(fp_control);
    if (status != FJ_OK)
        fj_call_stop(call, status, error_count);
}

/* The remaining indices of a call belong to the process that began it. */
static bool is_in_fork_child(const fj_call *call)
{
    return call->state.fork_generation != 0 &&
           call->state.fork_generation != fj_fork_generation + 1;
}

int fj_call_poll_at(fj_call *call, double fraction)
{
    const fj_opts *opts = call->opts;
    const fj_pool *pool = fj_self.context ? fj_self.context->pool_ : nullptr;
    if (opts->progress && fraction >= 0 && fj_call_get_status(call) == FJ_OK)
        report_progress(call, fraction);
    if (fj_cancel_requested(opts->cancel) || is_in_fork_child(call) ||
        (pool && fj_get_run_state(pool) == FJ_RUN_STATE_STOPPED))
        fj_call_stop(call, FJ_ECANCELED, fj_error_count);
    return fj_call_get_status(call);
}
