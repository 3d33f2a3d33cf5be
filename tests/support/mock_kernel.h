/* Link-time wrappers of clock_gettime() and syscall(). */
#ifndef FJ_TESTS_MOCK_KERNEL_H
#define FJ_TESTS_MOCK_KERNEL_H

#include "pool_fixture.h"

/* Gives each thread a virtual clock of its own, so that preemption changes no measured duration.
 * Each read advances it by `step_ns`, or by `caller_step_ns` on the calling thread. With a step of
 * 0, a spin never ends. Virtual time is a day ahead, so no futex wait times out. */
void mock_clocks(uint64_t caller_step_ns, uint64_t step_ns);

/* Simulates computation on the calling thread. */
void advance_clock(uint64_t duration_ns);

/* From now on membarrier() fails with EPERM, as under a seccomp filter. */
void deny_membarrier(void);
unsigned get_denied_membarrier_count(void);

/* The threads that are now in a futex wait of libfj's that has no timeout. */
unsigned get_untimed_waiter_count(void);

#endif
