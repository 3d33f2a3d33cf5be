/* A worker's scheduling loop: its own deque, then random-victim work stealing, then parking. */
#include "core/base/unwind.h"
#include "core/scheduler/locality.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/submission_queue.h"
#include "core/scheduler/task_state.h"
#include "core/scheduler/worker_thread.h"

enum {
    MIN_CONTENDED_LENGTH = 8,
    MIN_FAN_OUT_LENGTH = 3, /* more than the helper tasks of one loop participant */
    BACKOFF_NS = 4 * FJ_US,
    SUBMISSION_INTERVAL = 32, /* forked tasks between checks of the submission queues */
};

typedef struct search_state {
    fj_work_queue *worker;
    fj_work_queue *last_victim;     /* tried first */
    fj_work_queue *contended_queue; /* a long submission queue whose lock another thread held */
    bool has_searching_bit;
    bool is_oversubscribed;     /* it found work, but more permits are held than the parallelism */
    unsigned forked_task_count; /* run since the last submission or check for one */
    fj_task task_storage;
} search_state;

static bool is_oversubscribed(const fj_pool *pool, fj_work_kind kind)
{
    return fj_count_held_permits(fj_get_thread_counts(pool), kind) > fj_get_parallelism(pool);
}

static void record_steal(search_state *search, fj_work_queue *victim)
{
    search->last_victim = victim;
    if (victim->kind == FJ_QUEUE_SUBMISSION)
        search->forked_task_count = 0;
    fj_count_steal(search->worker, true);
}

static fj_task *try_steal(search_state *search, fj_work_queue *victim)
{
    if (victim == search->worker || !fj_deque_may_have_work(&victim->deque))
        return nullptr;
    fj_pool *pool = victim->pool;
    fj_deque_prefetch(&victim->deque);
    fj_work_kind kind = victim->kind == FJ_QUEUE_SUBMISSION ? FJ_SUBMITTED_WORK : FJ_FORKED_WORK;
    if (is_oversubscribed(pool, kind)) {
        search->is_oversubscribed = true;
        return nullptr;
    }
    fj_deque_query query = {.is_newest_first = !pool->config.async_mode,
                            .task_storage = &search->task_storage};
    fj_task *task = fj_deque_steal(&victim->deque, &query);
    if (task)
        record_steal(search, victim);
    else if (kind == FJ_SUBMITTED_WORK &&
             fj_deque_get_length(&victim->deque) >= MIN_CONTENDED_LENGTH)
        search->contended_queue = victim;
    return task;
}

/* Tries the queues of fj_pool_get_queue() in [begin, end): the nearest first, and equally near ones
 * in a random rotation. */
static fj_task *scan_queues(search_state *search, unsigned begin, unsigned end)
{
    fj_pool *pool = search->worker->pool;
    unsigned index = begin + fj_get_random(end - begin);
    unsigned first_worker = fj_get_queue_count(&pool->external_queues);
    unsigned worker_count = fj_get_queue_count(&pool->workers);
    /* The distance comes from the index, so that a skipped queue is not loaded. */
    for (fj_distance distance = 0; distance <= fj_get_max_distance(pool); distance++)
        for (unsigned remaining = end - begin; remaining != 0; remaining--) {
            unsigned victim =
                index - first_worker < worker_count ? index - first_worker : FJ_NO_WORKER;
            fj_task *task = fj_get_distance(pool, search->worker->index, victim) == distance
                                ? try_steal(search, fj_pool_get_queue(pool, index))
                                : nullptr;
            if (task)
                return task;
            index = index + 1 == end ? begin : index + 1;
        }
    return nullptr;
}

static fj_task *scan_all_queues(search_state *search)
{
    fj_task *task = search->last_victim ? try_steal(search, search->last_victim) : nullptr;
    return task ? task : scan_queues(search, 0, fj_pool_count_queues(search->worker->pool));
}

static void set_searching_bit(search_state *search, bool is_searching)
{
    if (search->has_searching_bit != is_searching)
        atomic_fetch_xor(&fj_get_worker_group(search->worker)->searching_bits,
                         fj_get_worker_bit(search->worker));
    search->has_searching_bit = is_searching;
}

/* Workers that alternate at a submission queue miss its cache line every time. Tasks short enough
 * to cause that finish sooner if one worker has the queue to itself for a while. If the queue then
 * drains as fast as its lock allows, or the lock's holder is not running, this worker cannot help,
 * and releases its CPU. */
static void back_off(search_state *search)
{
    enum { SATURATED_TASK_NS = 125, SATURATED_SLEEP_NS = 100 * FJ_US };
    const _Atomic int64_t *top = &search->contended_queue->deque.top;
    int64_t initial_top = atomic_load_explicit(top, memory_order_relaxed);
    uint64_t start = fj_get_monotonic_ns(), elapsed_ns;
    while ((elapsed_ns = fj_get_monotonic_ns() - start) < BACKOFF_NS)
        fj_cpu_relax();
    uint64_t taken_count =
        (uint64_t)(atomic_load_explicit(top, memory_order_relaxed) - initial_top);
    bool is_holder_preempted =
        taken_count == 0 &&
        atomic_load_explicit(&search->contended_queue->deque.lock, memory_order_relaxed);
    if (is_holder_preempted || taken_count * SATURATED_TASK_NS >= elapsed_ns)
        fj_sleep_ns(SATURATED_SLEEP_NS);
    search->contended_queue = nullptr;
}

/* A stream of short submissions would spend most of its time in the general search. */
static fj_task *take_next_submission(search_state *search)
{
    fj_work_queue *victim = search->last_victim;
    if (!victim || victim->kind != FJ_QUEUE_SUBMISSION ||
        is_oversubscribed(victim->pool, FJ_SUBMITTED_WORK) ||
        !fj_try_steal_detached_task(&victim->deque, &search->task_storage))
        return nullptr;
    record_steal(search, victim);
    return &search->task_storage;
}

static fj_task *search_for_task(search_state *search)
{
    fj_work_queue *worker = search->worker;
    fj_pool *pool = worker->pool;
    fj_task *task;
    fj_spin_wait spin = {};
    search->is_oversubscribed = false;
    search->contended_queue = nullptr;
    while (!(task = scan_all_queues(search)) && !search->is_oversubscribed) {
        if (!search->has_searching_bit) {
            fj_set_owner_state(worker, FJ_SEARCHING);
            if (pool->config.pinning == FJ_PIN_CORES)
                fj_pin_worker(worker);
            set_searching_bit(search, true);
        }
        if (search->contended_queue) {
            back_off(search);
            spin = (fj_spin_wait){};
        }
        if (!fj_continue_spinning(&spin, fj_pool_count_queues(pool)))
            break;
    }
    set_searching_bit(search, false);
    return task;
}

/* Returns nullptr when the worker should park. */
static fj_task *steal_task(search_state *search)
{
    fj_pool *pool = search->worker->pool;
    fj_task *task = take_next_submission(search);
    if (!task)
        task = search_for_task(search);
    fj_race_point();
    if (!task)
        return nullptr;
    /* Forwards the signals that this search suppressed, and covers the victim's other entries. A
     * second signal for a backlog makes the wake-ups a binary tree rather than a chain. */
    fj_signal_queued_work(pool);
    if (fj_get_thread_counts(pool).active < fj_get_parallelism(pool) &&
        fj_deque_get_length(&search->last_victim->deque) >= MIN_FAN_OUT_LENGTH)
        fj_signal_queued_work(pool);
    return task;
}

/* Keeps an endless chain of forks from starving the submissions, as Tokio's interval does. */
static fj_task *take_overdue_submission(search_state *search)
{
    if (++search->forked_task_count <= SUBMISSION_INTERVAL)
        return nullptr;
    search->forked_task_count = 0;
    fj_pool *pool = search->worker->pool;
    unsigned count = fj_get_queue_count(&pool->submission_queues), end = fj_pool_count_queues(pool);
    fj_task *task = scan_queues(search, end - count, end);
    /* The worker's own entries may have been left to it alone. */
    if (task)
        fj_signal_queued_work(pool);
    return task;
}

static fj_task *take_own_task(fj_work_queue *worker)
{
    const fj_pool *pool = worker->pool;
    if (fj_deque_get_length(&worker->deque) == 0 ||
        fj_get_thread_counts(pool).active > fj_get_parallelism(pool))
        return nullptr;
    return fj_deque_take(&worker->deque,
                         &(fj_deque_query){.is_newest_first = !pool->config.async_mode});
}

static void run_top_level_task(search_state *search, fj_task *task)
{
    fj_work_queue *worker = search->worker;
    uint64_t now = fj_get_coarse_ns();
    /* last_victim lasts for one clock tick, so that it cannot starve the other queues. */
    if (now != atomic_load_explicit(&worker->task_start_ns, memory_order_relaxed))
        search->last_victim = nullptr;
    atomic_store_explicit(&worker->task_start_ns, now, memory_order_relaxed);
    fj_set_owner_state(worker, FJ_WORKING);
    fj_task_run(task);
    if (fj_has_deferred_exception())
        fj_abort_on_exception("a task on a worker thread");
}

void fj_run_worker_loop(fj_work_queue *worker)
{
    search_state search = {.worker = worker};
    for (;;) {
        /* The previous task may have yielded it by polling. */
        fj_acquire_permit(worker);
        fj_task *task = take_overdue_submission(&search);
        if (task || (task = take_own_task(worker)) || (task = steal_task(&search))) {
            run_top_level_task(&search, task);
            continue;
        }
        fj_deque_update_split(&worker->deque);
        fj_deque_shrink(&worker->deque, FJ_MAX_IDLE_CAPACITY);
        if (!fj_park_worker(worker))
            return;
        /* A joiner that was about to sleep may have unpinned it after it parked. */
        if (worker->pool->config.pinning == FJ_PIN_CORES)
            fj_pin_worker(worker);
        search.forked_task_count = 0;
        fj_set_owner_state(worker, FJ_SEARCHING);
    }
}

void fj_run_any_task(fj_pool *pool)
{
    fj_pool_context context;
    fj_enter_pool(&context, pool);
    fj_work_queue *queue = fj_acquire_queue(), *victim;
    fj_task storage, *task = queue ? fj_deque_take(&queue->deque, &(fj_deque_query){}) : nullptr;
    for (unsigned index = 0; !task && (victim = fj_pool_get_queue(pool, index)); index++)
        if (victim != queue && fj_deque_may_have_work(&victim->deque))
            task = fj_deque_steal(&victim->deque, &(fj_deque_query){.task_storage = &storage});
    if (task)
        fj_task_run(task);
    fj_leave_pool();
}
