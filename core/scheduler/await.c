/* Waiting for a task that another thread has started. The waiter helps by transitive leapfrogging,
 * as in Wool: it steals only that task's descendants, from its executor or from the executors of
 * the descendants that the first is joining. If there are none, it sleeps. */
#include "core/base/unwind.h"
#include "core/scheduler/completer_internal.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/task_state.h"

enum {
    /* A sleeping waiter searches periodically, in case no other thread can take its permit. */
    MIN_SLEEP_NS = 2 * FJ_MS,
    MAX_SLEEP_NS = 50 * FJ_MS,
    /* How many other tasks a search for a tree's tasks skips in each queue. The limit grows with
     * the time slept, so a wait costs nothing in proportion to unrelated work, yet finds all. */
    SPINNING_SCAN_COUNT = 4,
    MIN_SLEEPING_SCAN_COUNT = 64,
    SLEEP_NS_PER_SCANNED_ENTRY = 256,
    MAX_JOIN_PROBES = 32, /* for one transitive search */
};

typedef struct wait_state {
    fj_task *task;
    const fj_wait_options *options;

    fj_work_queue *last_victim;
    int64_t next_index; /* in last_victim, so that the same entries are not skipped again */
    fj_deque_query own_query;
} wait_state;

static fj_task *steal_from_queue(wait_state *wait, fj_work_queue *victim, fj_deque_query query)
{
    if (fj_deque_get_length(&victim->deque) == 0)
        return nullptr;
    fj_task *task = fj_deque_steal(&victim->deque, &query);
    if (!task)
        return nullptr;
    wait->last_victim = victim;
    wait->next_index = query.found_index + 1;
    if (fj_get_current_queue())
        fj_count_steal(fj_get_current_queue(), true);
    return task;
}

/* Evaluated under the lock and after the load of bottom, so the entries below bottom were pushed
 * while the awaited task was running. */
static bool is_awaited_task_running(const fj_task *, const void *awaited)
{
    return !fj_task_is_done(awaited);
}

/* What `executor` has forked since it started `ancestor`. */
static fj_task *steal_from_executor(wait_state *wait, const fj_task *ancestor,
                                    fj_work_queue *executor, int64_t begin_index)
{
    fj_deque_query query = {.begin_index =
                                FJ_MAX_OF(begin_index, fj_task_get_start_bottom(ancestor)),
                            .max_scan_count = 1,
                            .predicate = is_awaited_task_running,
                            .ctx = ancestor};
    return fj_deque_get_bottom(&executor->deque) > query.begin_index
               ? steal_from_queue(wait, executor, query)
               : nullptr;
}

/* Follows the joins that `executor` has begun inside `ancestor`, outermost last. Its join_lock
 * keeps their tasks valid, and is only tried, so that two searches cannot deadlock. */
static fj_task *steal_through_joins(wait_state *wait, const fj_task *ancestor,
                                    fj_work_queue *executor, unsigned *remaining_probes)
{
    if (!atomic_load_explicit(&executor->innermost_join, memory_order_relaxed) ||
        !fj_try_lock(&executor->join_lock))
        return nullptr;
    fj_task *found = nullptr;
    const fj_join_frame *join =
        atomic_load_explicit(&executor->innermost_join, memory_order_relaxed);
    for (; join && !found && *remaining_probes != 0; join = join->outer) {
        if (join->depth <= fj_task_get_start_depth(ancestor) || fj_task_is_done(ancestor))
            break;
        --*remaining_probes;
        const fj_task *child = join->task;
        fj_work_queue *thief = fj_task_get_executor(child);
        if (thief && thief != fj_get_current_queue() && child->deque_ == &executor->deque &&
            child->index_ >= fj_task_get_start_bottom(ancestor) &&
            !(found = steal_from_executor(wait, child, thief, 0)))
            found = steal_through_joins(wait, child, thief, remaining_probes);
    }
    fj_release_lock(&executor->join_lock);
    return found;
}

static fj_task *steal_descendant(wait_state *wait)
{
    fj_work_queue *executor = fj_task_get_executor(wait->task), *queue = fj_get_current_queue();
    if (!executor || !queue || executor == queue)
        return nullptr;
    int64_t begin_index = wait->last_victim == executor ? wait->next_index : 0;
    wait->last_victim = nullptr;
    fj_task *found = steal_from_executor(wait, wait->task, executor, begin_index);
    unsigned remaining_probes = MAX_JOIN_PROBES;
    return found ? found : steal_through_joins(wait, wait->task, executor, &remaining_probes);
}

/* Publishes `frame`, unless this thread has no queue or is too deep. Returns its queue if so. */
static fj_work_queue *push_join_frame(fj_join_frame *frame, const fj_task *task)
{
    fj_work_queue *queue = fj_get_current_queue();
    if (!queue)
        return nullptr;
    fj_join_frame *outer = atomic_load_explicit(&queue->innermost_join, memory_order_relaxed);
    *frame = (fj_join_frame){task, outer, outer ? outer->depth + 1 : 1};
    if (frame->depth > FJ_MAX_JOIN_DEPTH)
        return nullptr;
    fj_acquire_lock(&queue->join_lock);
    atomic_store_explicit(&queue->innermost_join, frame, memory_order_relaxed);
    fj_release_lock(&queue->join_lock);
    return queue;
}

static void pop_join_frame(const fj_join_frame *frame, fj_work_queue *queue)
{
    fj_acquire_lock(&queue->join_lock);
    atomic_store_explicit(&queue->innermost_join, frame->outer, memory_order_relaxed);
    fj_release_lock(&queue->join_lock);
}

static bool is_in_tree(const fj_task *task, const void *root)
{
    return fj_task_get_kind(task) == FJ_TASK_COMPLETER &&
           ((const fj_completer *)task)->root_ == root;
}

/* Maintains the bound that fj_track_tree_task() describes. */
static fj_task *take_own_tree_task(wait_state *wait, fj_work_queue *queue)
{
    fj_task *root = wait->task;
    fj_deque_query *query = &wait->own_query;
    query->is_newest_first = !queue->pool->config.async_mode;
    query->begin_index = root->executor_queue_ == queue ? root->executor_bottom_ : 0;
    fj_task *task = fj_deque_take(&queue->deque, query);
    if (!task)
        root->executor_bottom_ = INT64_MAX;
    else if (!query->is_newest_first)
        root->executor_bottom_ = query->found_index + 1;
    return task;
}

static fj_task *find_tree_task(wait_state *wait, size_t max_scan_count)
{
    fj_pool *pool = fj_self.context->pool_;
    fj_work_queue *queue = fj_get_current_queue(), *victim = wait->last_victim;
    fj_task *task = queue ? take_own_tree_task(wait, queue) : nullptr;
    if (task || !pool)
        return task;
    fj_deque_query query = {.is_newest_first = !pool->config.async_mode,
                            .includes_private = max_scan_count > SPINNING_SCAN_COUNT,
                            .begin_index = wait->next_index,
                            .max_scan_count = max_scan_count,
                            .predicate = is_in_tree,
                            .ctx = wait->task};
    wait->last_victim = nullptr;
    if (victim)
        task = steal_from_queue(wait, victim, query);
    query.begin_index = 0;
    for (unsigned index = 0; !task && (victim = fj_pool_get_queue(pool, index)); index++)
        if (victim != queue)
            task = steal_from_queue(wait, victim, query);
    return task;
}

static fj_task *find_task_to_help(wait_state *wait, size_t max_scan_count)
{
    if (wait->options->deadline)
        return nullptr;
    if (wait->options->is_root)
        return find_tree_task(wait, max_scan_count);
    /* A thread that is unwinding starts no new work. A failed tree's tasks are only skipped. */
    return fj_has_deferred_exception() ? nullptr : steal_descendant(wait);
}

static void notify_wake(const fj_wait_options *options)
{
    if (options->on_wake)
        options->on_wake(options->ctx);
}

/* In a fork() child, the part of the work that stayed in the parent never finishes. */
static bool is_wait_over(const wait_state *wait)
{
    if (wait->options->is_root && FJ_UNLIKELY(fj_fork_generation != 0) &&
        fj_tree_has_tasks_of_child((const fj_completer *)wait->task))
        return false;
    return fj_task_is_done(wait->task) || fj_task_is_orphaned_by_fork(wait->task);
}

/* Returns a task to help with, or nullptr when the wait is over or has timed out. */
static fj_task *sleep_until_done(wait_state *wait)
{
    fj_task *task = wait->task, *found = nullptr;
    uint64_t deadline = wait->options->deadline ? wait->options->deadline : FJ_NEVER;
    uint64_t trace_start = fj_trace_begin(), start = fj_get_monotonic_ns();
    /* If another process occupies the executor's CPU, the CPU of this thread is about to be free.
     */
    if (!wait->options->is_root && fj_task_get_executor(task))
        fj_unpin_worker(fj_task_get_executor(task));
    fj_pool *brief_pool = wait->options->deadline ? nullptr : fj_begin_brief_join();
    fj_begin_blocking();
    uint64_t now = start;
    for (uint64_t sleep_ns = MIN_SLEEP_NS; !found && now < deadline;
         sleep_ns = FJ_MIN_OF(2 * sleep_ns, MAX_SLEEP_NS)) {
        /* Pairs with the exchange in fj_task_complete(). */
        uint32_t state = __atomic_or_fetch(&task->state_, FJ_TASK_HAS_WAITER, __ATOMIC_ACQ_REL);
        if (is_wait_over(wait))
            break;
        fj_race_point();
        fj_futex_wait(&task->state_, state, FJ_MIN_OF(deadline, now + sleep_ns), FJ_ALL_CHANNELS);
        if (is_wait_over(wait))
            break;
        now = fj_get_monotonic_ns();
        found = find_task_to_help(wait, MIN_SLEEPING_SCAN_COUNT +
                                            (now - start) / SLEEP_NS_PER_SCANNED_ENTRY);
        notify_wake(wait->options);
        if (brief_pool && !found && now - start >= fj_get_brief_join_ns(brief_pool)) {
            fj_end_brief_join(brief_pool);
            fj_signal_queued_work(brief_pool);
            brief_pool = nullptr;
        }
    }
    fj_end_blocking(now < deadline);
    if (brief_pool)
        fj_end_brief_join(brief_pool);
    fj_trace_end(trace_start, FJ_EVENT_JOIN, nullptr, 0, 0);
    return found;
}

/* Returns false at the deadline. */
static bool help_until_done(fj_task *task, const fj_wait_options *options)
{
    wait_state wait = {
        .task = task, .options = options, .own_query = {.predicate = is_in_tree, .ctx = task}};
    fj_spin_wait spin = {};
    while (!is_wait_over(&wait)) {
        fj_task *found = find_task_to_help(&wait, SPINNING_SCAN_COUNT);
        if (!found && !fj_continue_spinning(&spin, 2) &&
            !(found = find_task_to_help(&wait, MIN_SLEEPING_SCAN_COUNT))) {
            found = sleep_until_done(&wait);
            if (options->deadline && !is_wait_over(&wait))
                return false;
        }
        if (found) {
            fj_task_run(found);
            spin = (fj_spin_wait){};
            notify_wake(options);
        }
    }
    return true;
}

fj_failure fj_task_await(fj_task *task, const fj_wait_options *options)
{
    fj_join_frame frame;
    fj_work_queue *queue =
        options->is_root || fj_task_is_done(task) ? nullptr : push_join_frame(&frame, task);
    bool is_over = help_until_done(task, options);
    if (queue)
        pop_join_frame(&frame, queue);
    if (!is_over)
        return fj_make_failure(FJ_ETIMEDOUT, 0);
    return fj_task_is_done(task) ? fj_task_get_result(task) : fj_make_failure(FJ_ECANCELED, 0);
}
