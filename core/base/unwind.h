/* Defers stack unwinding (a C++ exception, pthread_cancel or pthread_exit) that leaves a callback.
 *
 * The callback appears to return FJ_ECANCELED, so the call takes its ordinary error path: it stops,
 * joins its helpers, restores its arrays and frees its memory. The public function then resumes the
 * unwinding. Rayon does the same with catch_unwind and resume_unwind. */
#ifndef FJ_BASE_UNWIND_H
#define FJ_BASE_UNWIND_H

#include <fj/opts.h>

#include "core/base/macros.h"

/* The thread's deferred exception object, or nullptr. */
extern FJ_THREAD_LOCAL void *fj_deferred_exception;

/* Set while a worker runs tasks. pthread_exit() or cancellation in a callback then aborts at once,
 * before the failed call can return on another thread. */
extern FJ_THREAD_LOCAL bool fj_forbids_thread_exit;

static inline bool fj_has_deferred_exception(void)
{
    return FJ_UNLIKELY(fj_deferred_exception != nullptr);
}

int fj_run_in_catch_frame(size_t begin, size_t end, void *ctx, fj_range_fn callback);
[[gnu::cold]] int fj_run_during_unwinding(size_t begin, size_t end, void *ctx,
                                          fj_range_fn callback);

/* These two return the callback's status, or FJ_ECANCELED if it unwinds. An exception with no
 * handler on this thread still terminates the program where it is thrown. */
static inline int fj_run_guarded_range(size_t begin, size_t end, void *ctx, fj_range_fn callback)
{
    return fj_has_deferred_exception() ? fj_run_during_unwinding(begin, end, ctx, callback)
                                       : fj_run_in_catch_frame(begin, end, ctx, callback);
}

int fj_run_guarded(int (*callback)(void *ctx), void *ctx);

[[gnu::cold, noreturn]] void fj_rethrow_deferred_exception(void);

/* Aborts if an exception is deferred, for a thread that has no caller to unwind to. */
void fj_abort_on_exception(const char *callback_name);

/* Runs a callback with cancellation disabled, and aborts if it unwinds. */
int fj_run_noexcept(int (*callback)(void *ctx), void *ctx, const char *callback_name);

/* The last step of each public function that runs callbacks. */
static inline void fj_resume_unwinding(void)
{
    if (fj_has_deferred_exception())
        fj_rethrow_deferred_exception();
}

#endif
