/* A scenario is one randomized iteration, repeated for an equal part of FJ_STRESS_SECONDS. An
 * iteration that hangs fails with a dump of every pool. CK_RUN_CASE=name selects a scenario. */
#ifndef FJ_STRESS_H
#define FJ_STRESS_H

#include "pool_fixture.h"

extern unsigned scenario_count;

void repeat_scenario(const char *name, void (*run_iteration)(void));

#define SCENARIO(name)                                                                             \
    static void name##_iteration(void);                                                            \
    [[gnu::constructor]] static void name##_count(void)                                            \
    {                                                                                              \
        scenario_count++;                                                                          \
    }                                                                                              \
    TEST(name)                                                                                     \
    {                                                                                              \
        repeat_scenario(#name, name##_iteration);                                                  \
    }                                                                                              \
    static void name##_iteration(void)

/* A parallelism of 2 to 6, with a random async_mode, pinning and keep_alive_ms. */
fj_pool_config get_random_config(void);

/* The watchdog dumps a monitored pool. Destroying one checks that every permit was released. */
fj_pool *create_monitored_pool(fj_pool_config config);
void destroy_monitored_pool(fj_pool *pool);

void spin_for(uint64_t duration_ns);

/* Whether a fork() child may use libfj while its parent's other threads were busy. */
bool can_fork_under_load(void);

#endif
