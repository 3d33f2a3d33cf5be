/* Reads the thread's stack bounds lazily, because for the main thread that parses /proc/self/maps.
 */
#include "core/base/stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "core/base/status.h"

enum {
    UNCHECKED_DEPTH = 64 << 10, /* of the main thread, before its bounds are read */
    MIN_RESERVE = 96 << 10,     /* a built-in call's frames take up to about 64 KiB */
    MAX_RESERVE = 256 << 10,    /* for the innermost call and its callbacks */
};

FJ_THREAD_LOCAL uintptr_t fj_stack_limit = UINTPTR_MAX;
static FJ_THREAD_LOCAL uint32_t reserve_bytes; /* 0 until the bounds have been read */

static void read_stack_bounds(void)
{
    pthread_attr_t attributes;
    void *lowest_address;
    size_t size;
    int saved_errno = errno;
    fj_stack_limit = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest_address, &size);
        pthread_attr_destroy(&attributes);
        size_t minimum = FJ_MIN_OF(size / 2, MIN_RESERVE);
        reserve_bytes = (uint32_t)FJ_MIN_OF(FJ_MAX_OF(size / 4, minimum), MAX_RESERVE);
        fj_stack_limit = (uintptr_t)lowest_address + reserve_bytes;
    }
    errno = saved_errno;
}

int fj_check_stack_bounds(const char *function)
{
    uintptr_t address = fj_get_stack_address();
    /* The auxiliary vector's random bytes are at the top of the main thread's stack. */
    uintptr_t unchecked_limit = getauxval(AT_RANDOM) - UNCHECKED_DEPTH;
    if (fj_stack_limit == UINTPTR_MAX && address - unchecked_limit <= UNCHECKED_DEPTH) {
        fj_stack_limit = unchecked_limit;
        return FJ_OK;
    }
    if (reserve_bytes == 0)
        read_stack_bounds();
    /* An address outside the bounds is on a coroutine's stack, whose size is unknown. */
    uintptr_t remaining_bytes = address - (fj_stack_limit - reserve_bytes);
    if (remaining_bytes >= reserve_bytes)
        return FJ_OK;
    return fj_fail(FJ_ENOMEM, function,
                   "calls are nested too deeply: %zu bytes of the thread's stack are left, and a "
                   "call needs %u (see ulimit -s and fj_pool_config.stack_size)",
                   (size_t)remaining_bytes, reserve_bytes);
}
