/* Link-time wrappers of clock_gettime() and syscall(). Counters are relaxed, so that they hide no
 * race from ThreadSanitizer. */
#include "mock_kernel.h"

static uint64_t epoch_ns, default_step_ns; /* epoch_ns is 0 while the clocks are real */
static thread_local uint64_t elapsed_ns, own_step_ns = UINT64_MAX;
static atomic_bool is_membarrier_denied;
static atomic_uint denied_membarrier_count, untimed_waiter_count;

void mock_clocks(uint64_t caller_step_ns, uint64_t step_ns)
{
    epoch_ns = fj_get_monotonic_ns() + UINT64_C(86400) * FJ_SECOND;
    default_step_ns = step_ns;
    own_step_ns = caller_step_ns;
}

void advance_clock(uint64_t duration_ns)
{
    elapsed_ns += duration_ns;
}

void deny_membarrier(void)
{
    is_membarrier_denied = true;
}

unsigned get_denied_membarrier_count(void)
{
    return denied_membarrier_count;
}

unsigned get_untimed_waiter_count(void)
{
    return untimed_waiter_count;
}

WRAP(clock_gettime);

int wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    enum { COARSE_RESOLUTION_NS = 4 * FJ_MS };
    if (epoch_ns == 0)
        return real_clock_gettime(clock, time);
    elapsed_ns += own_step_ns == UINT64_MAX ? default_step_ns : own_step_ns;
    uint64_t truncated_ns = clock == CLOCK_MONOTONIC_COARSE ? elapsed_ns % COARSE_RESOLUTION_NS : 0;
    *time = fj_to_timespec(epoch_ns + elapsed_ns - truncated_ns);
    return 0;
}

/* On x86-64 and aarch64, variadic integer arguments are passed like named ones. */
/* NOLINTNEXTLINE(readability-redundant-parentheses): typeof requires them */
typeof(syscall) real_syscall __asm__("__real_syscall");
long wrap_syscall(long, long, long, long, long, long, long) __asm__("__wrap_syscall");

long wrap_syscall(long number, long address, long operation, long value, long timeout,
                  long second_address, long bitset)
{
    if (number == SYS_membarrier &&
        atomic_load_explicit(&is_membarrier_denied, memory_order_relaxed)) {
        atomic_fetch_add_explicit(&denied_membarrier_count, 1, memory_order_relaxed);
        errno = EPERM;
        return -1;
    }
    unsigned is_untimed_wait =
        number == SYS_futex && (int)operation == FUTEX_WAIT_BITSET_PRIVATE && timeout == 0;
    atomic_fetch_add_explicit(&untimed_waiter_count, is_untimed_wait, memory_order_relaxed);
    long result = real_syscall(number, address, operation, value, timeout, second_address, bitset);
    atomic_fetch_sub_explicit(&untimed_waiter_count, is_untimed_wait, memory_order_relaxed);
    return result;
}
