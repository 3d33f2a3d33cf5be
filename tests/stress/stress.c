/* Repeats a scenario under a watchdog thread. */
#include "stress.h"

#include <stdio.h>

#include "core/scheduler/permit.h"
#include "delays.h"

/* The watchdog expires before WAIT_UNTIL(), so that a hang is reported with a dump. */
enum { DEFAULT_SECONDS = 4, WATCHDOG_SECONDS = 90, MAX_MONITORED_POOLS = 2 };

unsigned scenario_count;

static _Atomic(fj_pool *) monitored_pools[MAX_MONITORED_POOLS];
static atomic_ulong iteration_count;
static atomic_bool is_finished;

/* A long run would exceed libcheck's timeout. */
[[gnu::constructor(101)]] static void disable_libcheck_timeout(void)
{
    setenv("CK_TIMEOUT_MULTIPLIER", "0", 1);
}

static void dump_pool(const fj_pool *pool)
{
    static char text[1 << 16];
    if (!pool)
        return;
    fj_thread_counts counts = fj_get_thread_counts(pool);
    fj_pool_dump(pool, text, sizeof text);
    fprintf(stderr, "%s  active %u, blocked %u, external %u\n", text, counts.active, counts.blocked,
            counts.external);
}

static void *run_watchdog(void *name)
{
    unsigned long iteration = 0;
    for (uint64_t start_ns = fj_get_monotonic_ns(); !is_finished; fj_sleep_ns(20 * FJ_MS)) {
        if (iteration_count != iteration) {
            iteration = iteration_count;
            start_ns = fj_get_monotonic_ns();
        }
        if ((fj_get_monotonic_ns() - start_ns) / FJ_SECOND < WATCHDOG_SECONDS)
            continue;
        fprintf(stderr, "%s hangs in iteration %lu\n", (const char *)name, iteration);
        /* The dump takes locks, and may hang too. */
        signal(SIGALRM, SIG_DFL);
        alarm(10);
        for (size_t i = 0; i < MAX_MONITORED_POOLS; i++)
            dump_pool(monitored_pools[i]);
        dump_pool(fj_common_pool());
        ck_abort_msg("an iteration took over %d seconds", WATCHDOG_SECONDS);
    }
    return nullptr;
}

void repeat_scenario(const char *name, void (*run_iteration)(void))
{
    const char *setting = getenv("FJ_STRESS_SECONDS");
    uint64_t seconds = setting ? strtoull(setting, nullptr, 10) : DEFAULT_SECONDS;
    uint64_t deadline = fj_get_monotonic_ns() + seconds * FJ_SECOND / scenario_count;
    /* Detached, because an iteration may end the test by skipping it. */
    pthread_detach(start_thread(run_watchdog, (void *)name));
    do {
        set_delay_period(4u << 2 * test_below(4));
        run_iteration();
        iteration_count++;
    } while (fj_get_monotonic_ns() < deadline);
    is_finished = true;
    printf("%-52s %8lu iterations\n", name, (unsigned long)iteration_count);
    fflush(stdout);
}

fj_pool_config get_random_config(void)
{
    return (fj_pool_config){.parallelism = 2 + (unsigned)test_below(5),
                            .async_mode = test_below(2),
                            .pinning = (fj_pinning)test_below(FJ_PIN_NONE + 1),
                            .keep_alive_ms = test_below(2)};
}

static void replace_monitored_pool(fj_pool *previous, fj_pool *replacement)
{
    size_t i = 0;
    while (i < MAX_MONITORED_POOLS && monitored_pools[i] != previous)
        i++;
    EXPECT(i < MAX_MONITORED_POOLS, "more than %d pools are monitored", MAX_MONITORED_POOLS);
    monitored_pools[i] = replacement;
}

fj_pool *create_monitored_pool(fj_pool_config config)
{
    fj_pool *pool;
    EXPECT_OK(fj_pool_create(&pool, &config));
    replace_monitored_pool(nullptr, pool);
    return pool;
}

void destroy_monitored_pool(fj_pool *pool)
{
    if (test_below(2))
        EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    EXPECT_OK(fj_pool_shutdown(pool));
    EXPECT_OK(fj_pool_await_termination(pool, FJ_FOREVER));
    replace_monitored_pool(pool, nullptr);
    check_and_destroy_pool(pool);
}

void spin_for(uint64_t duration_ns)
{
    for (uint64_t deadline = fj_get_monotonic_ns() + duration_ns; fj_get_monotonic_ns() < deadline;)
        fj_cpu_relax();
}

bool can_fork_under_load(void)
{
    /* AddressSanitizer's allocator may stay locked in the child. */
    return can_fork_with_threads() && !has_address_sanitizer();
}
