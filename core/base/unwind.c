/* A catch-all frame for C, through a personality routine of the Itanium C++ ABI. */
#include "core/base/unwind.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

FJ_THREAD_LOCAL void *fj_deferred_exception;
FJ_THREAD_LOCAL bool fj_forbids_thread_exit;

_Unwind_Reason_Code fj_defer_exception(int version, _Unwind_Action actions,
                                       _Unwind_Exception_Class exception_class,
                                       struct _Unwind_Exception *exception,
                                       struct _Unwind_Context *context);

/* The personality routine of fj_run_in_catch_frame(). It passes on the search phase. In the cleanup
 * phase it resumes that frame at the callback's return address, with FJ_ECANCELED as the result:
 * the first exception data register is also the return value register on x86-64 and aarch64. */
[[gnu::used]] _Unwind_Reason_Code fj_defer_exception(int, _Unwind_Action actions,
                                                     _Unwind_Exception_Class,
                                                     struct _Unwind_Exception *exception,
                                                     struct _Unwind_Context *context)
{
    if (!(actions & _UA_CLEANUP_PHASE))
        return _URC_CONTINUE_UNWIND;
    fj_deferred_exception = exception;
    if ((actions & _UA_FORCE_UNWIND) && fj_forbids_thread_exit)
        fj_abort_on_exception("a callback on a worker thread");
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), (_Unwind_Word)FJ_ECANCELED);
    return _URC_INSTALL_CONTEXT;
}

/* Instrumentation would add a cleanup, and with it the compiler's own personality routine. */
#ifdef __clang__
[[clang::disable_sanitizer_instrumentation]]
#else
[[gnu::no_sanitize("thread"), gnu::noipa]]
#endif
[[gnu::noinline]] int fj_run_in_catch_frame(size_t begin, size_t end, void *ctx,
                                            fj_range_fn callback)
{
    int status = callback(begin, end, ctx);
    /* 0x1b is a PC-relative 32-bit address. After the call, so that it is not a tail call. */
    __asm__ volatile(".cfi_personality 0x1b, fj_defer_exception" : "+r"(status));
    return status;
}

/* A public function that `callback` calls must not resume the exception that is already deferred.
 */
int fj_run_during_unwinding(size_t begin, size_t end, void *ctx, fj_range_fn callback)
{
    void *first_exception = fj_deferred_exception;
    fj_deferred_exception = nullptr;
    int status = fj_run_in_catch_frame(begin, end, ctx, callback);
    fj_abort_on_exception("a callback that ran while another was unwinding");
    fj_deferred_exception = first_exception;
    return status;
}

typedef struct closure {
    int (*callback)(void *ctx);
    void *ctx;
} closure;

static int call_closure(size_t, size_t, void *ctx)
{
    const closure *self = ctx;
    return self->callback(self->ctx);
}

int fj_run_guarded(int (*callback)(void *ctx), void *ctx)
{
    return fj_run_guarded_range(0, 0, &(closure){callback, ctx}, call_closure);
}

void fj_abort_on_exception(const char *callback_name)
{
    if (!fj_has_deferred_exception())
        return;
    fprintf(stderr, "libfj: an exception or pthread_exit() left %s\n", callback_name);
    abort();
}

int fj_run_noexcept(int (*callback)(void *ctx), void *ctx, const char *callback_name)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool was_unwinding = fj_has_deferred_exception();
    int status = fj_run_guarded(callback, ctx);
    if (!was_unwinding)
        fj_abort_on_exception(callback_name);
    pthread_setcancelstate(cancel_state, &cancel_state);
    return status;
}

void fj_rethrow_deferred_exception(void)
{
    struct _Unwind_Exception *exception = fj_deferred_exception;
    fj_deferred_exception = nullptr;
    _Unwind_Resume(exception);
    abort();
}
