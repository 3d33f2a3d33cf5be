/* The text of fj_last_error(), and its transfer between threads. */
#ifndef FJ_BASE_STATUS_H
#define FJ_BASE_STATUS_H

#include <fj/base.h>

#include <stdarg.h>

#include "core/base/macros.h"

/* Incremented whenever this thread's fj_last_error() is set. Comparing it with a value read before
 * a callback shows whether the callback's status came from a nested call. */
extern FJ_THREAD_LOCAL uint32_t fj_error_count;

/* Sets fj_last_error() to "FUNCTION: " and the text, and returns status. */
[[gnu::cold, gnu::format(printf, 3, 4)]] int fj_fail(int status, const char *function,
                                                     const char *format, ...);
[[gnu::format(printf, 3, 0)]] int fj_vfail(int status, const char *function, const char *format,
                                           va_list arguments);

/* As fj_fail(), with the generic text of `status`. */
[[gnu::cold]] int fj_set_default_error(int status, const char *function);

static inline int fj_describe_status(int status, const char *function)
{
    return FJ_LIKELY(status == FJ_OK) ? FJ_OK : fj_set_default_error(status, function);
}

/* A status in the low 32 bits, and in the next 30 the identifier of its saved text, or 0. It owns
 * no memory, so a failure that is never reported leaks nothing. 0 is success. */
typedef uint64_t fj_failure;

static inline fj_failure fj_make_failure(int status, uint32_t text_id)
{
    return (uint64_t)text_id << 32 | (uint32_t)status;
}

static inline int fj_get_failure_status(fj_failure failure)
{
    return (int)(uint32_t)failure;
}

static inline uint32_t fj_get_failure_text_id(fj_failure failure)
{
    return (uint32_t)(failure >> 32);
}

[[gnu::cold]] uint32_t fj_save_error_text(int status, uint32_t error_count_before);

/* For the status of a callback that ran on this thread, with fj_error_count as it was before. The
 * result includes fj_last_error() if a call inside the callback failed with that status. */
static inline fj_failure fj_capture_failure(int status, uint32_t error_count_before)
{
    return FJ_LIKELY(status == FJ_OK)
               ? 0
               : fj_make_failure(status, fj_save_error_text(status, error_count_before));
}

/* For an error that this thread has just set. */
static inline fj_failure fj_capture_last_error(int status)
{
    return fj_capture_failure(status, fj_error_count - 1);
}

[[gnu::cold]] int fj_restore_error_text(fj_failure failure, const char *function);

/* On any thread: sets fj_last_error() to the failure's saved text, or else to the generic text for
 * `function`, and returns its status. */
static inline int fj_report_failure(fj_failure failure, const char *function)
{
    return FJ_LIKELY(failure == 0) ? FJ_OK : fj_restore_error_text(failure, function);
}

#endif
