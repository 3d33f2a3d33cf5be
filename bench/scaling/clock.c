/* Thread CPU time at the cost of the monotonic clock, and the virtual clock that the tuner sees. */
#include "bench/scaling/clock.h"

#include "bench/scaling/wrap.h"
#include "core/base/clock.h"
#include "core/base/macros.h"

/* CLOCK_THREAD_CPUTIME_ID takes a system call, which is as long as a short leaf. It is read only
 * after an interval that is long enough to contain another thread's time slice. */
enum { MIN_PREEMPTION_NS = 20 * FJ_US };

WRAP(clock_gettime);

static bool is_virtual;
static uint64_t virtual_offset_ns;

static uint64_t read_system_clock(clockid_t clock)
{
    struct timespec time;
    real_clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * FJ_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t get_cpu_ns(void)
{
    static uint64_t total_ns, last_wall_ns, synced_wall_ns, synced_cpu_ns;
    uint64_t wall_ns = read_system_clock(CLOCK_MONOTONIC), interval_ns = wall_ns - last_wall_ns;
    if (interval_ns >= MIN_PREEMPTION_NS) {
        uint64_t cpu_ns = read_system_clock(CLOCK_THREAD_CPUTIME_ID);
        int64_t preempted_ns = (int64_t)((wall_ns - synced_wall_ns) - (cpu_ns - synced_cpu_ns));
        if (preempted_ns > 0)
            interval_ns -= FJ_MIN_OF((uint64_t)preempted_ns, interval_ns);
        synced_cpu_ns = cpu_ns;
        synced_wall_ns = wall_ns = read_system_clock(CLOCK_MONOTONIC);
    }
    last_wall_ns = wall_ns;
    return total_ns += interval_ns;
}

void set_virtual_clock(uint64_t now_ns)
{
    is_virtual = true;
    virtual_offset_ns = now_ns - get_cpu_ns();
}

void clear_virtual_clock(void)
{
    is_virtual = false;
}

int wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!is_virtual || clock != CLOCK_MONOTONIC)
        return real_clock_gettime(clock, time);
    *time = fj_to_timespec(get_cpu_ns() + virtual_offset_ns);
    return 0;
}
