/* Status codes, each thread's last error, and a ring buffer of texts in transfer between threads.
 */
#include "core/base/status.h"

#include <stdio.h>

#include "core/base/spin_lock.h"
#include "core/base/thread_storage.h"

enum { MAX_TEXT_SIZE = 248, SAVED_TEXT_COUNT = 1024, MAX_TEXT_ID = (1 << 30) - 1 };

typedef struct error_text {
    char text[MAX_TEXT_SIZE];
} error_text;

FJ_THREAD_LOCAL uint32_t fj_error_count;
static FJ_THREAD_LOCAL int last_status;
static FJ_THREAD_LOCAL void *last_text; /* an error_text; nullptr if it could not be allocated */

/* The lock is only tried, because its holder may not exist in a fork() child. */
static struct saved_text {
    fj_spin_lock lock;
    uint32_t id;
    error_text content;
} saved_texts[SAVED_TEXT_COUNT];

const char *fj_version(void)
{
    return FJ_VERSION;
}

static bool is_library_code(int status)
{
    return status <= FJ_EINVAL && status >= FJ_ETIMEDOUT;
}

const char *fj_strerror(int status)
{
    static const char *const texts[] = {
        "invalid argument",
        "out of memory",
        "the result does not fit its type",
        "values fell outside the bins or groups",
        "too few values",
        "canceled",
        "the pool is saturated",
        "the pool is shut down",
        "timed out",
    };
    if (is_library_code(status))
        return texts[FJ_EINVAL - status];
    return status == FJ_OK ? "success" : "stopped by a callback";
}

const char *fj_last_error(void)
{
    if (last_text)
        return ((const error_text *)last_text)->text;
    return last_status == FJ_OK ? "" : fj_strerror(last_status);
}

/* Returns the buffer for the error's text, or nullptr. */
static error_text *begin_error(int status)
{
    fj_error_count++;
    last_status = status;
    return last_text ? last_text : fj_allocate_thread_storage(&last_text, sizeof(error_text));
}

int fj_vfail(int status, const char *function, const char *format, va_list arguments)
{
    /* Not in place, because an argument may be fj_last_error(). */
    error_text formatted;
    int length = snprintf(formatted.text, MAX_TEXT_SIZE, "%.64s: ", function);
    vsnprintf(formatted.text + length, MAX_TEXT_SIZE - (size_t)length, format, arguments);
    error_text *buffer = begin_error(status);
    if (buffer)
        *buffer = formatted;
    return status;
}

int fj_fail(int status, const char *function, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fj_vfail(status, function, format, arguments);
    va_end(arguments);
    return status;
}

int fj_set_default_error(int status, const char *function)
{
    if (is_library_code(status))
        return fj_fail(status, function, "%s", fj_strerror(status));
    return fj_fail(status, function, "a callback returned %d", status);
}

uint32_t fj_save_error_text(int status, uint32_t error_count_before)
{
    static _Atomic uint32_t saved_count;
    if (fj_error_count == error_count_before || status != last_status || !last_text)
        return 0;
    /* Relaxed: it only generates distinct identifiers. */
    uint32_t id =
        atomic_fetch_add_explicit(&saved_count, 1, memory_order_relaxed) % MAX_TEXT_ID + 1;
    struct saved_text *entry = &saved_texts[id % SAVED_TEXT_COUNT];
    if (!fj_try_lock(&entry->lock))
        return 0;
    entry->id = id;
    entry->content = *(const error_text *)last_text;
    fj_release_lock(&entry->lock);
    return id;
}

int fj_restore_error_text(fj_failure failure, const char *function)
{
    int status = fj_set_default_error(fj_get_failure_status(failure), function);
    uint32_t id = fj_get_failure_text_id(failure);
    struct saved_text *entry = &saved_texts[id % SAVED_TEXT_COUNT];
    if (id != 0 && last_text && fj_try_lock(&entry->lock)) {
        if (entry->id == id)
            *(error_text *)last_text = entry->content;
        fj_release_lock(&entry->lock);
    }
    return status;
}
