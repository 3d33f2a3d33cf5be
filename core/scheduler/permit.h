/* Permits: a pool lets `parallelism` threads compute at once, like a counting semaphore that may be
 * overdrawn. A thread that returns from blocking takes its permit back without waiting, and the
 * next worker that finishes a task parks instead. */
#ifndef FJ_SCHEDULER_PERMIT_H
#define FJ_SCHEDULER_PERMIT_H

#include "core/scheduler/pool_internal.h"

/* The control word counts workers with a permit, blocked workers, and external threads with a
 * permit. Every access is sequentially consistent: see park.h. */
constexpr uint64_t FJ_ONE_ACTIVE = UINT64_C(1);
constexpr uint64_t FJ_ONE_BLOCKED = UINT64_C(1) << 20;
constexpr uint64_t FJ_ONE_EXTERNAL = UINT64_C(1) << 40;

typedef struct fj_thread_counts {
    unsigned active, blocked, external;
} fj_thread_counts;

static inline fj_thread_counts fj_decode_control(uint64_t control)
{
    return (fj_thread_counts){(unsigned)(control % FJ_ONE_BLOCKED),
                              (unsigned)(control % FJ_ONE_EXTERNAL / FJ_ONE_BLOCKED),
                              (unsigned)(control / FJ_ONE_EXTERNAL)};
}

static inline fj_thread_counts fj_get_thread_counts(const fj_pool *pool)
{
    return fj_decode_control(atomic_load(&pool->control));
}

static inline void fj_add_to_control(fj_pool *pool, uint64_t delta)
{
    atomic_fetch_add(&pool->control, delta);
}

/* External threads count against `parallelism` only for FJ_FORKED_WORK, which their own fj_join()
 * can run. FJ_SUBMITTED_WORK may never be joined, so only workers count for it. */
typedef enum { FJ_FORKED_WORK, FJ_SUBMITTED_WORK } fj_work_kind;

static inline unsigned fj_count_held_permits(fj_thread_counts counts, fj_work_kind kind)
{
    return counts.active + (kind == FJ_FORKED_WORK ? counts.external : 0);
}

/* What the owner of `queue` adds to the control word when it acquires its permit. */
static inline uint64_t fj_get_permit_delta(const fj_work_queue *queue)
{
    return queue->kind == FJ_QUEUE_WORKER ? FJ_ONE_ACTIVE - FJ_ONE_BLOCKED : FJ_ONE_EXTERNAL;
}

/* Owner only. */
static inline void fj_acquire_permit(fj_work_queue *queue)
{
    if (atomic_load(&queue->has_permit))
        return;
    fj_add_to_control(queue->pool, fj_get_permit_delta(queue));
    /* Pairs with the exchange in fj_release_permit(), which must find the permit counted. */
    atomic_store_explicit(&queue->has_permit, true, memory_order_release);
}

/* Returns whether the owner had one, in which case the caller must signal queued work. */
static inline bool fj_release_permit(fj_work_queue *queue)
{
    bool had_permit = atomic_exchange(&queue->has_permit, false);
    if (had_permit)
        fj_add_to_control(queue->pool, -fj_get_permit_delta(queue));
    return had_permit;
}

/* Releases this thread's permit in each pool that it has entered. It acquires the innermost again
 * when it next queues, joins or finishes a task. */
void fj_yield_permits(void);

/* Bracket a wait. The first yields the permits, and keeps nested calls from acquiring them. After
 * a wait that timed out, the thread is polling, and `reacquires_permits` is false. */
void fj_begin_blocking(void);
void fj_end_blocking(bool reacquires_permits);

/* A worker that sleeps in a join releases its permit at once, but for a short time no spare thread
 * is started for forked work in its stead, so that a tree of forks does not grow the pool. The
 * first returns the worker's pool, or nullptr on an external thread. A waiter whose time has passed
 * ends the brief join and then signals queued work. */
fj_pool *fj_begin_brief_join(void);
void fj_end_brief_join(fj_pool *pool);
uint64_t fj_get_brief_join_ns(const fj_pool *pool);

/* For a thread that has reserved a permit. */
bool fj_may_start_spare(const fj_pool *pool, fj_work_kind kind);

#endif
