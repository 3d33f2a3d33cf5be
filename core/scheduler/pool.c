/* Creating a pool from its configuration, and freeing it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/unwind.h"
#include "core/scheduler/atfork.h"
#include "core/scheduler/park.h"

enum {
    DEFAULT_STACK_SIZE = 8 << 20,
    MIN_STACK_SIZE = 256 << 10, /* holds the reserve for a built-in call: see stack.c */
    DEFAULT_KEEP_ALIVE_MS = 2000,
    MIN_SHARD_COUNT = 8,
};

static int check_at_most(const char *function, const char *field, size_t value,
                         const char *limit_name, size_t limit)
{
    return value <= limit ? FJ_OK
                          : fj_fail(FJ_EINVAL, function, "%s (%zu) is above %s (%zu)", field, value,
                                    limit_name, limit);
}

static int check_config(const fj_pool_config *config, const char *function)
{
    if (check_at_most(function, "config->max_size", config->max_size, "FJ_MAX_THREADS",
                      FJ_MAX_THREADS) ||
        check_at_most(function, "config->parallelism", config->parallelism,
                      config->max_size ? "max_size" : "FJ_MAX_THREADS",
                      config->max_size ? config->max_size : FJ_MAX_THREADS) ||
        check_at_most(function, "config->stack_size", config->stack_size, "PTRDIFF_MAX",
                      PTRDIFF_MAX))
        return FJ_EINVAL;
    if ((unsigned)config->pinning > FJ_PIN_NONE)
        return fj_fail(FJ_EINVAL, function,
                       "config->pinning (%d) is not FJ_PIN_AUTO, FJ_PIN_CORES or FJ_PIN_NONE",
                       (int)config->pinning);
    if (!config->cpus && config->cpu_count != 0)
        return fj_fail(FJ_EINVAL, function, "config->cpus is NULL but cpu_count is %zu",
                       config->cpu_count);
    return FJ_OK;
}

static unsigned get_default_parallelism(const fj_pool *pool)
{
    unsigned cpu_count = FJ_MIN_OF(pool->cpu_count, pool->cpu_quota);
    return FJ_MIN_OF(cpu_count, pool->config.max_size ? pool->config.max_size : FJ_MAX_THREADS);
}

static int select_cpus(fj_pool *pool, const char *function)
{
    fj_pool_config *config = &pool->config;
    fj_read_process_affinity(&pool->initial_affinity);
    pool->has_explicit_cpus = config->cpus;
    if (config->cpus) {
        for (size_t i = 0; i < config->cpu_count; i++)
            fj_cpu_set_add(&pool->cpus, config->cpus[i]);
        fj_cpu_set_intersect(&pool->cpus, &pool->initial_affinity.cpus);
    } else {
        pool->cpus = pool->initial_affinity.cpus;
    }
    config->cpus = nullptr;
    pool->cpu_count = fj_cpu_set_count(&pool->cpus);
    pool->cpu_quota = fj_read_cpu_quota("");
    return pool->cpu_count != 0
               ? FJ_OK
               : fj_fail(FJ_EINVAL, function, "config->cpus has no CPU that this process may use");
}

static int apply_defaults(fj_pool *pool, unsigned default_spare_count, const char *function)
{
    fj_pool_config *config = &pool->config;
    pool->parallelism = config->parallelism ? config->parallelism : get_default_parallelism(pool);
    pool->rejects_when_saturated = config->max_size != 0;
    if (config->max_size == 0)
        config->max_size = FJ_MIN_OF(pool->parallelism + default_spare_count, FJ_MAX_THREADS);
    if (check_at_most(function, "config->core_size", config->core_size, "max_size",
                      config->max_size) ||
        check_at_most(function, "config->min_runnable", config->min_runnable, "max_size",
                      config->max_size))
        return FJ_EINVAL;
    config->min_runnable = FJ_MAX_OF(config->min_runnable, 1);
    if (config->keep_alive_ms == 0)
        config->keep_alive_ms = DEFAULT_KEEP_ALIVE_MS;
    config->stack_size =
        config->stack_size ? FJ_MAX_OF(config->stack_size, MIN_STACK_SIZE) : DEFAULT_STACK_SIZE;
    snprintf(pool->name, sizeof pool->name, "%s", config->name ? config->name : "fj");
    config->name = pool->name;
    return FJ_OK;
}

static bool allocate_queue_list(fj_queue_list *list, unsigned capacity)
{
    list->capacity = capacity;
    list->entries = malloc(capacity * sizeof(fj_work_queue *));
    return list->entries;
}

static void *allocate_zeroed_cache_lines(size_t bytes)
{
    void *memory = aligned_alloc(FJ_CACHE_LINE, bytes);
    return memory ? memset(memory, 0, bytes) : nullptr;
}

static bool allocate_tables(fj_pool *pool)
{
    unsigned shard_count = MIN_SHARD_COUNT;
    while (shard_count < pool->cpu_count)
        shard_count *= 2;
    size_t group_count = fj_div_up(pool->config.max_size, FJ_WORKERS_PER_GROUP);
    pool->groups = allocate_zeroed_cache_lines(group_count * sizeof *pool->groups);
    pool->references = allocate_zeroed_cache_lines(shard_count * sizeof *pool->references);
    return pool->groups && pool->references &&
           allocate_queue_list(&pool->workers, pool->config.max_size) &&
           allocate_queue_list(&pool->external_queues, FJ_MAX_EXTERNAL_QUEUES) &&
           allocate_queue_list(&pool->submission_queues, shard_count);
}

int fj_pool_allocate(fj_pool **result, const fj_pool_config *config, unsigned default_spare_count,
                     const char *function)
{
    int status = check_config(config, function);
    if (status != FJ_OK)
        return status;
    fj_pool *pool = allocate_zeroed_cache_lines(sizeof *pool);
    if (!pool)
        return fj_set_default_error(FJ_ENOMEM, function);
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    fj_initialize_process();
    pool->config = *config;
    pthread_mutex_init(&pool->mutex, nullptr);
    if ((status = select_cpus(pool, function)) == FJ_OK &&
        (status = apply_defaults(pool, default_spare_count, function)) == FJ_OK &&
        !allocate_tables(pool))
        status = fj_set_default_error(FJ_ENOMEM, function);
    if (status == FJ_OK)
        *result = pool;
    else
        fj_pool_free(pool);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
    return status;
}

int fj_pool_create(fj_pool **pool, const fj_pool_config *config)
{
    if (!pool)
        return fj_fail(FJ_EINVAL, "fj_pool_create", "pool is NULL");
    int status = fj_pool_allocate(pool, config ? config : &(fj_pool_config){},
                                  FJ_DEFAULT_SPARE_COUNT, "fj_pool_create");
    if (status == FJ_OK) {
        fj_lock_process();
        fj_register_pool(*pool);
        fj_unlock_process();
    }
    return status;
}

void fj_pool_free(fj_pool *pool)
{
    fj_work_queue *queue;
    for (unsigned index = 0; (queue = fj_pool_get_queue(pool, index)); index++) {
        fj_deque_free_slots(&queue->deque);
        free(queue);
    }
    free(pool->workers.entries);
    free(pool->external_queues.entries);
    free(pool->submission_queues.entries);
    free(pool->groups);
    free(pool->references);
    free(pool->pin_order);
    free(pool->domains);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

fj_work_queue *fj_pool_add_queue(fj_pool *pool, fj_queue_kind kind, fj_owner_state state)
{
    fj_queue_list *list = kind == FJ_QUEUE_WORKER     ? &pool->workers
                          : kind == FJ_QUEUE_EXTERNAL ? &pool->external_queues
                                                      : &pool->submission_queues;
    unsigned index = fj_get_queue_count(list);
    fj_work_queue *queue =
        index < list->capacity ? aligned_alloc(FJ_CACHE_LINE, sizeof *queue) : nullptr;
    if (!queue)
        return nullptr;
    *queue = (fj_work_queue){.pool = pool,
                             .kind = kind,
                             .index = index,
                             .owner_state = state,
                             .last_range_index = index,
                             .pin = {.cpu = FJ_NO_CPU, .requested_cpu = FJ_NO_CPU}};
    fj_deque_init(&queue->deque, kind == FJ_QUEUE_SUBMISSION);
    if (fj_get_run_state(pool) == FJ_RUN_STATE_STOPPED)
        fj_deque_disable_private_part(&queue->deque);
    list->entries[index] = queue;
    /* Pairs with fj_get_queue_count(). */
    atomic_store(&list->count, index + 1);
    return queue;
}

int fj_pool_set_parallelism(fj_pool *pool, unsigned parallelism)
{
    const char *function = "fj_pool_set_parallelism";
    if (!pool && !(pool = fj_current_pool()))
        return fj_set_default_error(FJ_ENOMEM, function);
    if (check_at_most(function, "parallelism", parallelism, "max_size", pool->config.max_size))
        return FJ_EINVAL;
    /* An increase frees permits: see park.h. */
    atomic_store(&pool->parallelism, parallelism ? parallelism : get_default_parallelism(pool));
    fj_signal_queued_work(pool);
    return FJ_OK;
}

typedef struct error_report {
    const fj_pool *pool;
    int status;
    const char *text;
} error_report;

static int deliver_error_report(void *ctx)
{
    const error_report *report = ctx;
    if (report->pool && report->pool->config.on_error)
        report->pool->config.on_error(report->status, report->pool->config.ctx);
    else
        fprintf(stderr, "libfj: a task that is never joined failed with %d (%s)\n", report->status,
                report->text);
    return FJ_OK;
}

void fj_pool_report_error(fj_pool *pool, fj_failure failure)
{
    int status = fj_report_failure(failure, "fj_submit");
    error_report report = {pool, status,
                           fj_get_failure_text_id(failure) ? fj_last_error() : fj_strerror(status)};
    fj_run_noexcept(deliver_error_report, &report, "fj_pool_config.on_error");
}
