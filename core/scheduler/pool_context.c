/* Entering and leaving pools, and the work queues that external threads borrow. */
#include "core/scheduler/pool_context.h"

#include "core/base/participant.h"
#include "core/base/tsan.h"
#include "core/scheduler/park.h"

FJ_THREAD_LOCAL fj_thread_state fj_self = {.deque = &fj_null_deque};
FJ_THREAD_LOCAL fj_loop_participant *fj_current_participant;
FJ_THREAD_LOCAL void *fj_current_scratch;

void fj_assign_thread_number(void)
{
    static _Atomic unsigned thread_count;
    /* Relaxed: it only spreads threads over shards. */
    fj_self.number = atomic_fetch_add_explicit(&thread_count, 1, memory_order_relaxed) % 32768 + 1;
}

fj_pool *fj_current_pool(void)
{
    return fj_self.context ? fj_self.context->pool_ : fj_common_pool();
}

bool fj_is_inside_pool(const fj_pool *pool)
{
    for (const fj_pool_context *context = fj_self.context; context; context = context->outer_)
        if (context->pool_ == pool)
            return true;
    return false;
}

static void add_references(fj_pool *pool, unsigned delta)
{
    /* Pairs with has_references(): either it sees this increment, or this thread's next load sees
     * the shutdown. A decrement is the thread's last access to the pool. */
    atomic_fetch_add(&pool->references[fj_get_shard_index(pool->submission_queues.capacity)].count,
                     delta);
}

void fj_pool_retain(fj_pool *pool)
{
    if (pool && !pool->is_common)
        add_references(pool, 1);
}

void fj_pool_release(fj_pool *pool)
{
    if (pool && !pool->is_common) {
        fj_annotate_release(pool);
        add_references(pool, -1u);
    }
}

/* ---- Queues of external threads ---- */

static bool try_acquire_queue(fj_work_queue *queue)
{
    fj_owner_state expected = FJ_UNOWNED;
    /* The exchange pairs with the previous owner's store of FJ_UNOWNED. */
    if (fj_get_owner_state(queue) != FJ_UNOWNED ||
        !atomic_compare_exchange_strong(&queue->owner_state, &expected, FJ_WORKING))
        return false;
    if (fj_deque_acquire_ownership(&queue->deque))
        return true;
    fj_set_owner_state(queue, FJ_UNOWNED);
    return false;
}

static fj_work_queue *find_external_queue(fj_pool *pool)
{
    fj_work_queue **queues = pool->external_queues.entries;
    unsigned count = fj_get_queue_count(&pool->external_queues);
    if (fj_self.external_queue_hint < count &&
        try_acquire_queue(queues[fj_self.external_queue_hint]))
        return queues[fj_self.external_queue_hint];
    for (unsigned index = 0; index < count; index++)
        if (try_acquire_queue(queues[index]))
            return queues[index];
    pthread_mutex_lock(&pool->mutex);
    fj_work_queue *queue = fj_pool_add_queue(pool, FJ_QUEUE_EXTERNAL, FJ_WORKING);
    pthread_mutex_unlock(&pool->mutex);
    return queue;
}

static void attach_queue(fj_pool_context *context, fj_work_queue *queue)
{
    context->queue_ = queue;
    fj_self.external_queue_hint = (uint16_t)queue->index;
    fj_self.deque = &queue->deque;
    if (context->active_depth_ == 0)
        fj_set_owner_state(queue, FJ_IN_USER_CODE);
}

fj_work_queue *fj_acquire_queue(void)
{
    fj_pool_context *context = fj_self.context;
    fj_work_queue *queue = context->queue_;
    if (!queue) {
        if (!context->pool_ || !(queue = find_external_queue(context->pool_)))
            return nullptr;
        attach_queue(context, queue);
    }
    if (queue->block_depth == 0 && (context->active_depth_ != 0 || context->depth_ == 0))
        fj_acquire_permit(queue);
    return queue;
}

static void release_queue(fj_work_queue *queue)
{
    fj_deque_shrink(&queue->deque, FJ_MAX_IDLE_CAPACITY);
    fj_deque_release_ownership(&queue->deque);
    fj_release_permit(queue);
    fj_race_point();
    fj_signal_queued_work(queue->pool);
    fj_annotate_release(queue->pool);
    fj_set_owner_state(queue, FJ_UNOWNED);
}

/* ---- The stack of contexts ---- */

static void pop_context(void)
{
    fj_pool_context popped = *fj_self.context;
    fj_self.context = popped.outer_;
    fj_work_queue *outer_queue = fj_get_current_queue();
    fj_self.deque = outer_queue ? &outer_queue->deque : &fj_null_deque;
    if (popped.queue_)
        release_queue(popped.queue_);
    fj_pool_release(popped.pool_);
}

static bool is_implicit(const fj_pool_context *context)
{
    return context->queue_ && context == &context->queue_->implicit_context;
}

void fj_activate_context(void)
{
    fj_pool_context *context = fj_self.context;
    if (context->active_depth_++ == 0 && context->queue_)
        fj_set_owner_state(context->queue_, FJ_WORKING);
}

void fj_deactivate_context(void)
{
    fj_pool_context *context = fj_self.context;
    if (--context->active_depth_ != 0 || !context->queue_)
        return;
    fj_set_owner_state(context->queue_, FJ_IN_USER_CODE);
    if (fj_release_permit(context->queue_))
        fj_signal_queued_work(context->pool_);
}

void fj_enter_pool(fj_pool_context *storage, fj_pool *pool)
{
    fj_pool_context *current = fj_self.context;
    if (current && current->pool_ == pool) {
        current->depth_++;
        fj_activate_context();
        return;
    }
    fj_pool_retain(pool);
    *storage = (fj_pool_context){.pool_ = pool, .outer_ = current, .depth_ = 1, .active_depth_ = 1};
    fj_self.context = storage;
    fj_self.deque = &fj_null_deque;
}

bool fj_try_enter_pool(fj_pool_context *storage, fj_pool *pool)
{
    bool is_inside = fj_is_inside_pool(pool);
    fj_enter_pool(storage, pool);
    fj_race_point();
    if (is_inside || !pool || fj_get_run_state(pool) == FJ_RUN_STATE_RUNNING)
        return true;
    fj_leave_pool();
    return false;
}

void fj_leave_pool(void)
{
    fj_pool_context *context = fj_self.context;
    if (--context->depth_ != 0) {
        fj_deactivate_context();
        return;
    }
    /* An implicit context keeps its permit for the forks that are still queued. */
    if (is_implicit(context))
        context->active_depth_ = 0;
    else
        pop_context();
    fj_release_implicit_context();
}

/* ---- The implicit context ---- */

void fj_release_implicit_context(void)
{
    if (!fj_self.context || fj_self.context->depth_ != 0)
        return;
    fj_work_queue *queue = fj_self.context->queue_;
    fj_deque *deque = &queue->deque;
    fj_acquire_lock(&deque->lock);
    bool is_all_joined = fj_deque_get_length(deque) == 0 &&
                         (int32_t)(deque->stolen_fork_count - queue->joined_fork_count) <= 0;
    fj_release_lock(&deque->lock);
    /* A blocked thread keeps its queue until fj_end_blocking(). */
    if (is_all_joined && queue->block_depth == 0)
        pop_context();
    else
        fj_set_owner_state(queue, FJ_IN_USER_CODE);
}

static pthread_key_t thread_exit_key;
static bool has_thread_exit_key;

static void leave_at_thread_exit(void *implicit_context)
{
    if (fj_self.context == implicit_context)
        pop_context();
}

static void create_thread_exit_key(void)
{
    has_thread_exit_key = pthread_key_create(&thread_exit_key, leave_at_thread_exit) == 0;
}

fj_work_queue *fj_create_implicit_context(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    fj_pool *pool = fj_common_pool();
    pthread_once(&once, create_thread_exit_key);
    fj_work_queue *queue = pool && has_thread_exit_key ? find_external_queue(pool) : nullptr;
    if (!queue)
        return nullptr;
    if (pthread_setspecific(thread_exit_key, &queue->implicit_context) != 0) {
        release_queue(queue);
        return nullptr;
    }
    fj_self.context = &queue->implicit_context;
    *fj_self.context = (fj_pool_context){.pool_ = pool};
    /* The deque is empty, so no thief is updating the count. */
    queue->joined_fork_count = queue->deque.stolen_fork_count;
    attach_queue(fj_self.context, queue);
    fj_acquire_permit(queue);
    return queue;
}
