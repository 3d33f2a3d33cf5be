/* The scheduler's fork() handlers. In the child every queue is empty, and the forking thread is the
 * only one left in any pool. */
#include "core/scheduler/atfork.h"

#include "core/base/tsan.h"
#include "core/scheduler/join.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "core/scheduler/worker_thread.h"

static fj_pool *pool_list;

static void lock_pools(void)
{
    if (fj_self.worker)
        fj_save_affinity_before_fork(fj_self.worker);
    for (fj_pool *pool = pool_list; pool; pool = pool->next)
        pthread_mutex_lock(&pool->mutex);
}

static void unlock_pools(void)
{
    for (fj_pool *pool = pool_list; pool; pool = pool->next)
        pthread_mutex_unlock(&pool->mutex);
}

static bool is_own_queue(const fj_work_queue *queue)
{
    for (const fj_pool_context *context = fj_self.context; context; context = context->outer_)
        if (context->queue_ == queue)
            return true;
    return false;
}

static void reset_queue(fj_work_queue *queue)
{
    bool is_own = is_own_queue(queue);
    fj_deque_reset_after_fork(&queue->deque, is_own);
    queue->joined_fork_count = 0;
    queue->join_lock = false;
    queue->pin = (fj_pin_state){.cpu = FJ_NO_CPU, .requested_cpu = FJ_NO_CPU};
    if (queue->kind == FJ_QUEUE_WORKER)
        *fj_get_worker_group(queue) = (fj_worker_group){};
    if (is_own)
        return;
    queue->owner_state = FJ_UNOWNED;
    queue->has_permit = false;
    queue->block_depth = 0;
    queue->innermost_join = nullptr;
    queue->thread_id = 0;
}

static void reset_pool(fj_pool *pool)
{
    pool->control = 0;
    pool->thread_count = 0;
    pool->brief_join_count = 0;
    pool->has_exited_thread = false;
    for (unsigned shard = 0; shard < pool->submission_queues.capacity; shard++)
        pool->references[shard].count = 0;
    fj_work_queue *queue;
    for (unsigned index = 0; (queue = fj_pool_get_queue(pool, index)); index++)
        reset_queue(queue);
}

/* Counts the forking thread in the pool again. */
static void restore_context(const fj_pool_context *context)
{
    fj_work_queue *queue = context->queue_;
    if (queue && queue->kind == FJ_QUEUE_WORKER) {
        queue->pool->thread_count = 1;
        fj_add_to_control(queue->pool, FJ_ONE_BLOCKED);
        /* The child is a program of its own, and so is whatever it executes. */
        fj_restore_affinity_in_child(queue);
        pthread_sigmask(SIG_SETMASK, &queue->creator_signal_mask, nullptr);
    } else {
        fj_pool_retain(context->pool_);
    }
    if (queue && queue->has_permit)
        fj_add_to_control(queue->pool, fj_get_permit_delta(queue));
}

static void reset_pools_in_child(void)
{
    unlock_pools();
    fj_register_membarrier();
    fj_reset_entering_joiners();
    for (fj_pool *pool = pool_list; pool; pool = pool->next)
        reset_pool(pool);
    for (const fj_pool_context *context = fj_self.context; context; context = context->outer_)
        restore_context(context);
    fj_release_implicit_context();
}

/* ThreadSanitizer reports a thread that has ended and is never joined, also one that ends after the
 * destructors have run. */
[[gnu::destructor]] static void detach_threads_at_exit(void)
{
    if (!fj_tsan_acquire)
        return;
    fj_lock_process();
    for (fj_pool *pool = pool_list; pool; pool = pool->next)
        fj_detach_exited_threads(pool);
    fj_unlock_process();
}

void fj_register_pool(fj_pool *pool)
{
    static fj_fork_handlers handlers = {lock_pools, unlock_pools, reset_pools_in_child};
    fj_register_fork_handlers(&handlers);
    pool->next = pool_list;
    pool_list = pool;
}

void fj_unregister_pool(fj_pool *pool)
{
    fj_pool **link = &pool_list;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
}
