/* The park and unpark protocol, with a futex for each worker. tests/models/park.pml models it. */
#include "core/scheduler/park.h"

#include "core/base/tsan.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/worker_thread.h"

enum { PARK_EMPTY, PARK_PARKED, PARK_NOTIFIED };

static unsigned get_group_count(const fj_pool *pool)
{
    return (unsigned)fj_div_up(fj_get_queue_count(&pool->workers), FJ_WORKERS_PER_GROUP);
}

static bool is_any_worker_searching(const fj_pool *pool)
{
    for (unsigned group = 0; group < get_group_count(pool); group++)
        if (atomic_load(&pool->groups[group].searching_bits))
            return true;
    return false;
}

static bool may_any_queue_have_work(const fj_queue_list *list)
{
    for (unsigned index = 0, count = fj_get_queue_count(list); index < count; index++)
        if (fj_deque_may_have_work(&list->entries[index]->deque))
            return true;
    return false;
}

bool fj_pool_has_work(const fj_pool *pool, fj_work_kind kind)
{
    if (kind == FJ_SUBMITTED_WORK)
        return may_any_queue_have_work(&pool->submission_queues);
    return may_any_queue_have_work(&pool->external_queues) ||
           may_any_queue_have_work(&pool->workers);
}

static bool has_free_permit(const fj_pool *pool, uint64_t control, fj_work_kind kind)
{
    return fj_count_held_permits(fj_decode_control(control), kind) <
           atomic_load(&pool->parallelism);
}

static bool reserve_permit(fj_pool *pool, fj_work_kind kind)
{
    uint64_t control = atomic_load(&pool->control);
    while (has_free_permit(pool, control, kind))
        if (atomic_compare_exchange_weak(&pool->control, &control, control + FJ_ONE_ACTIVE))
            return true;
    return false;
}

/* Clears the worker's bit in parked_bits, and returns true if it was set. A signaling thread that
 * gets true must unpark the worker. A timed-out worker that gets true exits. */
static bool claim_parked_worker(fj_work_queue *worker)
{
    uint32_t bit = fj_get_worker_bit(worker);
    return atomic_fetch_and(&fj_get_worker_group(worker)->parked_bits, ~bit) & bit;
}

static void unpark_worker(fj_work_queue *worker)
{
    atomic_fetch_add(&worker->pool->activation_count, 1);
    fj_race_point();
    /* Pairs with the loads in wait_for_unpark(). */
    if (atomic_exchange(&worker->park_state, PARK_NOTIFIED) == PARK_PARKED)
        fj_futex_wake(&worker->park_state, FJ_ALL_CHANNELS);
}

/* The lowest index first, so that the same workers keep warm caches and spare workers time out. */
static fj_work_queue *find_parked_worker(const fj_pool *pool, int excluded_cpu)
{
    for (unsigned group = 0; group < get_group_count(pool); group++)
        for (uint32_t bits = atomic_load(&pool->groups[group].parked_bits); bits;
             bits &= bits - 1) {
            unsigned index = group * FJ_WORKERS_PER_GROUP + (unsigned)__builtin_ctz(bits);
            if (excluded_cpu == FJ_NO_CPU || fj_get_worker_cpu(pool, index) != excluded_cpu)
                return pool->workers.entries[index];
        }
    return nullptr;
}

static bool unpark_any_worker(fj_pool *pool, int excluded_cpu)
{
    for (fj_work_queue *worker; (worker = find_parked_worker(pool, excluded_cpu));)
        if (claim_parked_worker(worker)) {
            fj_count_wakeup(worker);
            unpark_worker(worker);
            return true;
        }
    return false;
}

/* The worker that belongs on `busy_cpu` comes after the others, but before a spare worker. */
static bool assign_permit(fj_pool *pool, fj_work_kind kind, int busy_cpu)
{
    return unpark_any_worker(pool, busy_cpu) ||
           fj_start_worker(pool, fj_get_parallelism(pool), busy_cpu) ||
           unpark_any_worker(pool, FJ_NO_CPU) ||
           fj_start_worker(pool,
                           fj_may_start_spare(pool, kind) ? pool->config.max_size
                                                          : fj_get_parallelism(pool),
                           FJ_NO_CPU);
}

static void activate_worker(fj_pool *pool, fj_work_kind kind)
{
    const fj_work_queue *queue = fj_get_current_queue();
    bool is_about_to_sleep = queue && queue->block_depth != 0;
    while (reserve_permit(pool, kind)) {
        fj_race_point();
        if (assign_permit(pool, kind, is_about_to_sleep ? FJ_NO_CPU : sched_getcpu()))
            return;
        /* A worker that parked meanwhile may have seen this permit as held, and not rescanned. */
        fj_add_to_control(pool, -FJ_ONE_ACTIVE);
        if (!find_parked_worker(pool, FJ_NO_CPU))
            return;
    }
}

void fj_signal_work(fj_pool *pool, fj_work_kind kind)
{
    fj_race_point();
    if (has_free_permit(pool, atomic_load(&pool->control), kind) && !is_any_worker_searching(pool))
        activate_worker(pool, kind);
}

static bool needs_worker(const fj_pool *pool, fj_work_kind kind)
{
    /* A few idle deques are cheaper to read than the searching bits, which change constantly. */
    enum { MAX_PRECHECKED_QUEUES = 8 };
    if (!has_free_permit(pool, atomic_load(&pool->control), kind) ||
        (fj_pool_count_queues(pool) <= MAX_PRECHECKED_QUEUES && !fj_pool_has_work(pool, kind)))
        return false;
    return !is_any_worker_searching(pool) && fj_pool_has_work(pool, kind);
}

void fj_signal_queued_work(fj_pool *pool)
{
    if (needs_worker(pool, FJ_FORKED_WORK))
        activate_worker(pool, FJ_FORKED_WORK);
    else if (fj_get_queue_count(&pool->submission_queues) != 0 &&
             needs_worker(pool, FJ_SUBMITTED_WORK))
        activate_worker(pool, FJ_SUBMITTED_WORK);
}

void fj_unpark_all_workers(fj_pool *pool)
{
    for (unsigned index = 0; index < fj_get_queue_count(&pool->workers); index++) {
        fj_work_queue *worker = pool->workers.entries[index];
        if (claim_parked_worker(worker)) {
            fj_add_to_control(pool, FJ_ONE_ACTIVE);
            unpark_worker(worker);
        }
    }
}

/* All their forks have been stolen, and they may never join them. */
static void release_idle_external_permits(const fj_pool *pool)
{
    const fj_queue_list *list = &pool->external_queues;
    for (unsigned index = 0, count = fj_get_queue_count(list); index < count; index++) {
        fj_work_queue *queue = list->entries[index];
        if (fj_get_owner_state(queue) == FJ_IN_USER_CODE && fj_deque_get_length(&queue->deque) == 0)
            fj_release_permit(queue);
    }
}

/* Finds work that was queued between the worker's last search and the release of its permit. */
static void rescan_queues(fj_work_queue *worker)
{
    fj_pool *pool = worker->pool;
    for (fj_work_kind kind = FJ_FORKED_WORK; kind <= FJ_SUBMITTED_WORK; kind++) {
        if (!needs_worker(pool, kind) || !reserve_permit(pool, kind))
            continue;
        if (claim_parked_worker(worker))
            unpark_worker(worker);
        else /* a signaling thread has already reserved a permit for it */
            fj_add_to_control(pool, -FJ_ONE_ACTIVE);
        return;
    }
}

/* Returns false at the deadline. */
static bool wait_for_unpark(fj_work_queue *worker, uint64_t deadline)
{
    uint32_t expected = PARK_EMPTY;
    atomic_compare_exchange_strong(&worker->park_state, &expected, PARK_PARKED);
    while (atomic_load(&worker->park_state) != PARK_NOTIFIED) {
        if (fj_get_monotonic_ns() >= deadline)
            return false;
        uint64_t repin_deadline = fj_pin_worker(worker);
        fj_futex_wait(&worker->park_state, PARK_PARKED, FJ_MIN_OF(deadline, repin_deadline),
                      FJ_ALL_CHANNELS);
    }
    return true;
}

bool fj_park_worker(fj_work_queue *worker)
{
    fj_pool *pool = worker->pool;
    uint64_t trace_start = fj_trace_begin();
    fj_pin_worker(worker);
    fj_set_owner_state(worker, FJ_PARKED);
    release_idle_external_permits(pool);
    fj_annotate_release(pool);
    atomic_store(&worker->park_state, PARK_EMPTY);
    /* The bit is set first: a signaling thread that sees the free permit must find this worker. */
    atomic_fetch_or(&fj_get_worker_group(worker)->parked_bits, fj_get_worker_bit(worker));
    fj_race_point();
    fj_add_to_control(pool, -FJ_ONE_ACTIVE);
    fj_race_point();
    rescan_queues(worker);

    uint64_t deadline = 0;
    if (fj_get_run_state(pool) < FJ_RUN_STATE_SHUTDOWN)
        deadline = worker->index < pool->config.core_size
                       ? FJ_NEVER
                       : fj_get_deadline(pool->config.keep_alive_ms);
    bool is_unparked = wait_for_unpark(worker, deadline) ||
                       (!claim_parked_worker(worker) && wait_for_unpark(worker, FJ_NEVER));
    fj_trace_end(trace_start, FJ_EVENT_SLEEP, nullptr, 0, 0);
    return is_unparked;
}
