/* Random delays at the library's race points, for interleavings that are rare on few cores. */
#include "delays.h"

#include "core/scheduler/pool_context.h"

/* Relaxed, so that it hides no race from ThreadSanitizer. */
static atomic_uint delay_period = 16;

void set_delay_period(unsigned period)
{
    atomic_store_explicit(&delay_period, period, memory_order_relaxed);
}

void fj_race_point(void)
{
    if (fj_get_random(atomic_load_explicit(&delay_period, memory_order_relaxed)) != 0)
        return;
    unsigned scale = fj_get_random(64);
    if (scale == 0)
        fj_sleep_ns(1 + fj_get_random(2 * FJ_SPIN_NS));
    else
        for (unsigned spin_count = fj_get_random(4 * scale); spin_count != 0; spin_count--)
            fj_cpu_relax();
}
