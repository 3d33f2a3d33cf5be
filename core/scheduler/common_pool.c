/* The default pool. It is never freed, because workers may use it while the process exits. */
#include <fj/stats.h>

#include <stdio.h>

#include "core/base/env.h"
#include "core/base/tsan.h"
#include "core/scheduler/atfork.h"
#include "core/scheduler/pool_internal.h"

static _Atomic(fj_pool *) common_pool;

/* The pool is allocated outside the process lock, so a thread that loses the race frees its own. */
static int create_common_pool(fj_pool_config config, bool must_be_first, const char *function)
{
    static const char *const pinning_names[] = {"auto", "cores", "none"};
    unsigned max_parallelism = config.max_size ? config.max_size : FJ_MAX_THREADS;
    unsigned spare_count = FJ_DEFAULT_SPARE_COUNT;
    if (config.parallelism == 0 &&
        !fj_get_env_number("FJ_THREADS", 0, max_parallelism, false, &config.parallelism))
        fj_get_env_number("OMP_NUM_THREADS", 1, max_parallelism, true, &config.parallelism);
    if (config.pinning == FJ_PIN_AUTO)
        config.pinning = fj_get_env_choice("FJ_PIN", pinning_names, 3, FJ_PIN_AUTO);
    fj_get_env_number("FJ_MAX_SPARES", 0, FJ_MAX_THREADS, false, &spare_count);
    fj_pool *pool;
    int status = fj_pool_allocate(&pool, &config, spare_count, function);
    if (status != FJ_OK)
        return status;
    pool->is_common = true;
    pool->detaches_threads = true; /* it never terminates */
    fj_lock_process();
    bool is_first = !common_pool;
    if (is_first) {
        fj_register_pool(pool);
        fj_annotate_release(&common_pool);
        /* Pairs with the loads in fj_common_pool(). */
        atomic_store(&common_pool, pool);
    }
    fj_unlock_process();
    if (!is_first)
        fj_pool_free(pool);
    return is_first || !must_be_first
               ? FJ_OK
               : fj_fail(FJ_EINVAL, function, "the common pool is already in use");
}

int fj_common_pool_configure(const fj_pool_config *config)
{
    return create_common_pool(config ? *config : (fj_pool_config){}, true,
                              "fj_common_pool_configure");
}

fj_pool *fj_common_pool(void)
{
    if (FJ_UNLIKELY(!atomic_load(&common_pool)))
        create_common_pool((fj_pool_config){}, false, "fj_common_pool");
    fj_pool *pool = atomic_load(&common_pool);
    fj_annotate_acquire(&common_pool);
    return pool;
}

/* In this file, because a static link includes stats.c only if something refers to it. */
[[gnu::destructor]] static void print_stats_at_exit(void)
{
    char line[256];
    if (fj_get_env_switch("FJ_STATS") && fj_pool_format(fj_common_pool(), line, sizeof line) > 0)
        fprintf(stderr, "%s\n", line);
}
