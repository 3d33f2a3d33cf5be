/* What deque.c and submission_queue.c share. Unless stated, the deque's lock is required. */
#ifndef FJ_SCHEDULER_DEQUE_INTERNAL_H
#define FJ_SCHEDULER_DEQUE_INTERNAL_H

#include "core/scheduler/submission_queue.h"

/* The slot value of a detached task. */
extern fj_task fj_detached_marker;

/* Relaxed: a lock orders the indices for every thread that acts on them. */
static inline int64_t fj_load_index(const _Atomic int64_t *index)
{
    return atomic_load_explicit(index, memory_order_relaxed);
}

static inline void fj_store_index(_Atomic int64_t *index, int64_t value)
{
    /* Pairs with a thief's load of bottom, as in fj_deque_pop_private(). */
    atomic_store_explicit(index, value, memory_order_release);
}

/* A submission queue's detached tasks follow its slots, in the same allocation. */
static inline fj_detached_task *fj_get_detached_task(_Atomic(fj_task *) *slots, size_t mask,
                                                     int64_t index)
{
    return (fj_detached_task *)(slots + mask + 1) + ((size_t)index & mask);
}

/* Advances `end` past the new entry at `index`. */
static inline fj_push_result fj_deque_commit_push(_Atomic int64_t *end, int64_t index,
                                                  bool is_first)
{
    if (!is_first) {
        fj_store_index(end, index + 1);
        return FJ_PUSHED;
    }
    /* Pairs with fj_deque_may_have_work() in a worker that is about to park. */
    atomic_store(end, index + 1);
    return FJ_PUSHED_FIRST;
}

/* Makes bottom less than capacity_end. Returns false if the allocation fails. */
bool fj_deque_reserve_slot(fj_deque *deque);

/* Requires both locks: exposes the producers' entries to thieves. */
void fj_publish_submissions(fj_deque *queue);

/* Requires both locks, after fj_publish_submissions(): copies the deque's state to the producers.
 */
void fj_update_producer_end(fj_deque *queue);

/* Copies the detached task at `index` into `storage`. */
void fj_unpack_detached_task(fj_deque *queue, int64_t index, fj_task *storage);

#endif
