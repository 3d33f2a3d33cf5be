/* Sleeping in the kernel. Nothing here is a cancellation point or changes errno. */
#ifndef FJ_BASE_FUTEX_H
#define FJ_BASE_FUTEX_H

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/clock.h"

constexpr uint32_t FJ_ALL_CHANNELS = UINT32_MAX;

static inline void fj_sleep_ns(uint64_t duration_ns)
{
    struct timespec duration = fj_to_timespec(duration_ns);
    int saved_errno = errno;
    syscall(SYS_nanosleep, &duration, nullptr);
    errno = saved_errno;
}

/* Sleeps while the 32-bit `word` equals `expected`, until `deadline` or a wake-up that shares a bit
 * with `channels`. It may return spuriously. */
static inline void fj_futex_wait(const void *word, uint32_t expected, uint64_t deadline,
                                 uint32_t channels)
{
    struct timespec timeout = fj_to_timespec(deadline);
    int saved_errno = errno;
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline == FJ_NEVER ? nullptr : &timeout, nullptr, channels);
    errno = saved_errno;
}

/* Uses only the address, so `word` may already be freed. */
static inline void fj_futex_wake(const void *word, uint32_t channels)
{
    syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, channels);
}

#endif
