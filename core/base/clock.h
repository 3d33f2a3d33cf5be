/* Monotonic clocks and deadlines, in nanoseconds. */
#ifndef FJ_BASE_CLOCK_H
#define FJ_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

enum { FJ_US = 1000, FJ_MS = 1000 * FJ_US, FJ_SECOND = 1000 * FJ_MS };

constexpr uint64_t FJ_NEVER = UINT64_MAX;

static inline uint64_t fj_read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * FJ_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t fj_get_monotonic_ns(void)
{
    return fj_read_clock(CLOCK_MONOTONIC);
}

/* Has a resolution of a few milliseconds, and costs a fraction of fj_get_monotonic_ns(). */
static inline uint64_t fj_get_coarse_ns(void)
{
    return fj_read_clock(CLOCK_MONOTONIC_COARSE);
}

/* Saturates to FJ_NEVER. */
static inline uint64_t fj_get_deadline(uint64_t timeout_ms)
{
    return timeout_ms > INT64_MAX / FJ_MS ? FJ_NEVER : fj_get_monotonic_ns() + timeout_ms * FJ_MS;
}

static inline struct timespec fj_to_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / FJ_SECOND), .tv_nsec = (long)(ns % FJ_SECOND)};
}

#endif
