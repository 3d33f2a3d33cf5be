/* Each thread's stack of entered pools, like oneTBB's arena contexts.
 *
 * The innermost context gives the thread's default pool. Entering that same pool again only counts
 * in depth_. A context is active while libfj runs work on the thread, and inactive while it only
 * holds a scope open. A fork outside every call creates an implicit context, whose depth_ is 0. */
#ifndef FJ_SCHEDULER_POOL_CONTEXT_H
#define FJ_SCHEDULER_POOL_CONTEXT_H

#include "core/scheduler/pool_internal.h"

typedef struct fj_thread_state {
    fj_deque *deque;              /* of the innermost context's queue, else fj_null_deque */
    fj_pool_context *context;     /* the innermost, or nullptr */
    fj_work_queue *worker;        /* nullptr for an external thread */
    const fj_pool *stopping_pool; /* while this thread runs its on_stop */
    const fj_pool *draining_pool; /* while this thread runs its submissions for lack of workers */
    uint32_t random_state;
    uint16_t external_queue_hint;
    uint16_t number; /* 0 until assigned; selects shards */
} fj_thread_state;

extern FJ_THREAD_LOCAL fj_thread_state fj_self;

/* A linear congruential generator, for choosing victims. Returns a value below `bound`. */
static inline uint32_t fj_get_random(uint32_t bound)
{
    if (FJ_UNLIKELY(fj_self.random_state == 0))
        fj_self.random_state = (uint32_t)((uintptr_t)&fj_self >> 12) * 0x9e3779b9u;
    fj_self.random_state = fj_self.random_state * 747796405u + 2891336453u;
    return (uint32_t)((uint64_t)fj_self.random_state * bound >> 32);
}

[[gnu::cold]] void fj_assign_thread_number(void);

/* A constant index for this thread. `shard_count` is a power of two. */
static inline unsigned fj_get_shard_index(unsigned shard_count)
{
    if (FJ_UNLIKELY(fj_self.number == 0))
        fj_assign_thread_number();
    return (fj_self.number - 1u) & (shard_count - 1);
}

static inline fj_pool *fj_resolve_pool(fj_pool *pool)
{
    return pool ? pool : fj_current_pool();
}

static inline fj_work_queue *fj_get_current_queue(void)
{
    return fj_self.context ? fj_self.context->queue_ : nullptr;
}

/* Whether this is a worker that is not inside another task or call. */
static inline bool fj_is_in_top_level_task(void)
{
    return fj_self.worker && !fj_self.context->outer_ && fj_self.context->depth_ == 1;
}

bool fj_is_inside_pool(const fj_pool *pool);

/* A pool does not terminate while it has references. Each context holds one, except a worker's
 * outermost. The same thread must release it. Both accept nullptr. */
void fj_pool_retain(fj_pool *pool);
void fj_pool_release(fj_pool *pool);

/* Makes `pool` this thread's default until fj_leave_pool(). `storage` must last until then. */
void fj_enter_pool(fj_pool_context *storage, fj_pool *pool);
void fj_leave_pool(void);

/* As fj_enter_pool() for new work. Returns false if the pool is shut down and this thread is not
 * already inside it. */
bool fj_try_enter_pool(fj_pool_context *storage, fj_pool *pool);

/* Suspend and resume the activity of the innermost context, for an open scope. */
void fj_deactivate_context(void);
void fj_activate_context(void);

/* Returns the thread's queue in its innermost pool, acquiring one if necessary, and a permit too
 * unless the thread is blocked or only holds a scope open. Returns nullptr if none is available. */
fj_work_queue *fj_acquire_queue(void);

/* For a fork outside every call: returns a queue in the common pool, or nullptr. */
fj_work_queue *fj_create_implicit_context(void);

/* Leaves the implicit context if it is the innermost, and every fork in it has been joined. */
void fj_release_implicit_context(void);

#endif
