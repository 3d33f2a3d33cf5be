/* Branch hints and integer helpers that every layer uses. */
#ifndef FJ_BASE_MACROS_H
#define FJ_BASE_MACROS_H

#include <stddef.h>
#include <stdint.h>

#define FJ_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FJ_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FJ_MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define FJ_MAX_OF(a, b) ((a) > (b) ? (a) : (b))

/* The initial-exec model saves a call on each access. It puts all of libfj's thread-local variables
 * in the static TLS block, where glibc budgets 144 bytes for a library loaded by dlopen() and musl
 * none. Larger state goes through fj_allocate_thread_storage(). */
#ifdef __GLIBC__
#define FJ_THREAD_LOCAL thread_local __attribute__((tls_model("initial-exec")))
#else
#define FJ_THREAD_LOCAL thread_local
#endif

enum { FJ_CACHE_LINE = 64 };

static inline size_t fj_div_up(size_t count, size_t divisor)
{
    return count / divisor + (count % divisor != 0);
}

#endif
