/* A pool's statistics, summed over its work queues on request. */
#include <fj/stats.h>

#include <inttypes.h>
#include <string.h>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/scheduler/pool_context.h"

static bool is_active(fj_owner_state state)
{
    return state == FJ_WORKING || state == FJ_BLOCKED;
}

/* Reads the kernel's state, because a task can block without calling libfj. */
static bool is_running(const fj_work_queue *worker)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", (int)worker->thread_id);
    /* The "c" mode has no cancellation points. */
    FILE *file = fopen(text, "rce");
    if (!file)
        return fj_get_owner_state(worker) == FJ_WORKING;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    /* The format is "TID (NAME) STATE ...", and NAME may contain any character. */
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

static void add_queue_stats(fj_stats *stats, fj_work_queue *queue)
{
    stats->steals += queue->steal_count;
    stats->wakeups += queue->wakeup_count;
    *(queue->kind == FJ_QUEUE_SUBMISSION ? &stats->submissions : &stats->tasks) +=
        fj_deque_count_tasks(&queue->deque);
    fj_owner_state state = fj_get_owner_state(queue);
    if (queue->kind != FJ_QUEUE_WORKER || state == FJ_UNOWNED)
        return;
    stats->active += is_active(state);
    stats->running += is_active(state) && is_running(queue);
    stats->blocked += state == FJ_BLOCKED;
    stats->pinned += queue->pin.cpu != FJ_NO_CPU;
}

static const fj_pool *read_stats(const fj_pool *pool, fj_stats *stats)
{
    if (!pool && !(pool = fj_current_pool()))
        return nullptr;
    *stats = (fj_stats){.parallelism = fj_get_parallelism(pool),
                        .size = pool->thread_count,
                        .max_size = pool->config.max_size,
                        .failed_starts = pool->failed_start_count};
    if (fj_get_run_state(pool) != FJ_RUN_STATE_RUNNING)
        stats->state =
            fj_pool_is_terminated((fj_pool *)pool) ? FJ_POOL_TERMINATED : FJ_POOL_SHUTTING_DOWN;
    fj_work_queue *queue;
    for (unsigned index = 0; (queue = fj_pool_get_queue(pool, index)); index++)
        add_queue_stats(stats, queue);
    return pool;
}

int fj_pool_stats(const fj_pool *pool, fj_stats *stats)
{
    if (!stats)
        return fj_fail(FJ_EINVAL, "fj_pool_stats", "stats is NULL");
    return read_stats(pool, stats) ? FJ_OK : fj_set_default_error(FJ_ENOMEM, "fj_pool_stats");
}

static void append_summary(fj_text *out, const fj_pool *pool, const fj_stats *stats)
{
    static const char *const states[] = {"running", "shutting down", "terminated"};
    /* A control character in the name would break the line. */
    for (const char *character = pool->name; *character; character++)
        fj_text_add(out, "%c", (unsigned char)*character < ' ' ? '?' : *character);
    fj_text_add(out,
                " [%s]: parallelism %u, size %u, active %u, running %u, steals %" PRIu64
                ", tasks %" PRIu64 ", submissions %" PRIu64,
                states[stats->state], stats->parallelism, stats->size, stats->active,
                stats->running, stats->steals, stats->tasks, stats->submissions);
}

static void append_worker(fj_text *out, fj_work_queue *worker)
{
    fj_owner_state state = fj_get_owner_state(worker);
    if (state == FJ_UNOWNED)
        return;
    const char *state_name = state == FJ_SEARCHING ? "searching"
                             : state == FJ_PARKED  ? "idle"
                             : state == FJ_BLOCKED ? "blocked"
                             : is_running(worker)  ? "running"
                                                   : "stalled";
    int cpu = worker->pin.cpu;
    fj_text_add(out, "  worker %u: thread %d, ", worker->index, (int)worker->thread_id);
    if (cpu == FJ_NO_CPU)
        fj_text_add(out, "any cpu");
    else
        fj_text_add(out, "cpu %d", cpu);
    fj_text_add(out, ", %s, queue %" PRIu64, state_name, fj_deque_count_tasks(&worker->deque));
    uint64_t start_ns = worker->task_start_ns;
    if (is_active(state))
        fj_text_add(out, ", in its task for %" PRIu64 " ms",
                    (fj_get_coarse_ns() - start_ns) / FJ_MS);
    fj_text_add(out, "\n");
}

static int format_pool(const fj_pool *pool, fj_text out, bool lists_workers, const char *function)
{
    fj_stats stats;
    if (!(pool = read_stats(pool, &stats)))
        return fj_set_default_error(FJ_ENOMEM, function);
    append_summary(&out, pool, &stats);
    if (lists_workers) {
        fj_text_add(&out, "\n");
        for (unsigned index = 0; index < fj_get_queue_count(&pool->workers); index++)
            append_worker(&out, pool->workers.entries[index]);
    }
    return (int)out.length;
}

int fj_pool_format(const fj_pool *pool, char *text, size_t size)
{
    return format_pool(pool, fj_text_begin(text, size), false, "fj_pool_format");
}

int fj_pool_dump(const fj_pool *pool, char *text, size_t size)
{
    return format_pool(pool, fj_text_begin(text, size), true, "fj_pool_dump");
}
