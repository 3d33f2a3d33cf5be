/* Busy waiting: a bounded spin, and a test-and-test-and-set lock for a few instructions. */
#ifndef FJ_BASE_SPIN_LOCK_H
#define FJ_BASE_SPIN_LOCK_H

#include <sched.h>
#include <stdatomic.h>

#include "core/base/futex.h"

/* About the cost of two wake-ups: a longer spin would cost more than sleeping. */
enum { FJ_SPIN_NS = 60 * FJ_US };

/* Marks a race window. A test build inserts random delays here, because few cores hide most
 * interleavings. */
#ifdef FJ_TEST_DELAYS
void fj_race_point(void);
#else
static inline void fj_race_point(void) {}
#endif

static inline void fj_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

/* A cache line takes up to 250 ns to arrive from another core, so lines that are needed together
 * are prefetched together. */
static inline void fj_prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* One spin of at most FJ_SPIN_NS. Initialize it to zero. */
typedef struct fj_spin_wait {
    unsigned load_count;
    uint64_t deadline;
} fj_spin_wait;

/* Returns false when the thread should sleep. `load_count` is the number of cache lines that the
 * last poll read. */
static inline bool fj_continue_spinning(fj_spin_wait *spin, unsigned load_count)
{
    enum { LOADS_PER_CLOCK_READ = 64 };
    fj_cpu_relax();
    spin->load_count += load_count;
    if (spin->load_count < LOADS_PER_CLOCK_READ)
        return true;
    spin->load_count = 0;
    uint64_t now = fj_get_monotonic_ns();
    if (spin->deadline == 0)
        spin->deadline = now + FJ_SPIN_NS;
    return now < spin->deadline;
}

typedef atomic_bool fj_spin_lock;

static inline bool fj_try_lock(fj_spin_lock *lock)
{
    /* Pairs with the release in fj_release_lock(). */
    return !atomic_exchange_explicit(lock, true, memory_order_acquire);
}

static inline void fj_acquire_lock(fj_spin_lock *lock)
{
    for (unsigned attempt_count = 0; !fj_try_lock(lock);)
        do {
            /* A holder this slow has been preempted, perhaps by this thread. */
            if (++attempt_count < 256)
                fj_cpu_relax();
            else if (attempt_count < 264)
                sched_yield();
            else
                fj_sleep_ns(20 * FJ_US);
        } while (atomic_load_explicit(lock, memory_order_relaxed));
}

static inline void fj_release_lock(fj_spin_lock *lock)
{
    /* Pairs with the acquire in fj_try_lock(). */
    atomic_store_explicit(lock, false, memory_order_release);
}

#endif
