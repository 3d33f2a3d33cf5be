/* A growable work-stealing deque with a public and a private part, as in Lace's split deque.
 *
 *     top          split_index       bottom
 *      | public ...    | private ...   |
 *
 * The oldest entries are public, and change only under the lock. The owner pushes and pops the rest
 * with no fence. Each steal makes a split request, which sends the owner's next operation through
 * the lock to publish more entries. If the owner is computing, a thief publishes all entries
 * itself: it makes the request, and membarrier() replaces the fence that the owner omitted. An
 * entry removed from the middle leaves a null tombstone.
 *
 * A submission queue is a deque with no owner and no private part: see submission_queue.h. */
#ifndef FJ_SCHEDULER_DEQUE_H
#define FJ_SCHEDULER_DEQUE_H

#include <fj/task.h>

#include "core/base/macros.h"
#include "core/base/spin_lock.h"

constexpr int64_t FJ_ALL_PUBLIC = INT64_MAX;

/* The producers' end of a submission queue. Its lock is taken before the deque's, or only tried. */
typedef struct fj_producer_end {
    alignas(FJ_CACHE_LINE) _Atomic int64_t end;
    int64_t published_end, capacity_end; /* copies of the deque's bottom and capacity_end */
    _Atomic(fj_task *) *slots;           /* copies too; they change only under both locks */
    uint32_t mask;
    fj_spin_lock lock;
} fj_producer_end;

typedef struct fj_deque {
    alignas(FJ_CACHE_LINE) _Atomic int64_t bottom;
    _Atomic int64_t owner_split_index; /* split_index, or FJ_ALL_PUBLIC as a split request */
    _Atomic int64_t split_index;
    _Atomic int64_t top;
    int64_t capacity_end;              /* the owner's bound on bottom, from its last read of top */
    _Atomic(fj_task *) *_Atomic slots; /* atomic, as is mask, only for fj_deque_prefetch() */
    _Atomic uint32_t mask;
    fj_spin_lock lock;
    bool is_always_public; /* it has no single owner, or every operation must take the lock */
    bool is_unowned;       /* its owner left, so any thread may move bottom under the lock */
    bool is_submission_queue;
    uint32_t stolen_fork_count; /* FJ_TASK_FORKED entries that other threads took */
    fj_producer_end producer;
} fj_deque;

static_assert(offsetof(fj_deque, producer) == FJ_CACHE_LINE, "a steal fetches one cache line");

/* For a thread that has no deque: every operation on it takes the slow path. */
extern fj_deque fj_null_deque;

/* Enables private entries, if the kernel allows. Runs at load time, and again in a fork() child. */
void fj_register_membarrier(void);

void fj_deque_init(fj_deque *deque, bool is_submission_queue);
void fj_deque_free_slots(fj_deque *deque);

static inline int64_t fj_deque_get_bottom(const fj_deque *deque)
{
    return atomic_load_explicit(&deque->bottom, memory_order_relaxed);
}

static inline _Atomic(fj_task *) *fj_deque_get_slot(const fj_deque *deque, int64_t index)
{
    return atomic_load_explicit(&deque->slots, memory_order_relaxed) +
           (index & atomic_load_explicit(&deque->mask, memory_order_relaxed));
}

/* Any thread, before it takes the lock. A stale address is harmless, because it is not read. */
static inline void fj_deque_prefetch(const fj_deque *deque)
{
    fj_prefetch_for_write(deque);
    uintptr_t slots = (uintptr_t)atomic_load_explicit(&deque->slots, memory_order_relaxed);
    size_t oldest = (size_t)atomic_load_explicit(&deque->top, memory_order_relaxed) &
                    atomic_load_explicit(&deque->mask, memory_order_relaxed);
    if (slots)
        fj_prefetch_for_write((const void *)(slots + oldest * sizeof(fj_task *)));
}

/* Owner only, just after a store to bottom. The compiler keeps that order, and the membarrier() in
 * publish_all_entries() makes the CPU keep it: either this load sees the split request, or that
 * thief sees the store. */
static inline bool fj_deque_is_private(const fj_deque *deque, int64_t index)
{
    atomic_signal_fence(memory_order_seq_cst);
    return index >= atomic_load_explicit(&deque->owner_split_index, memory_order_relaxed);
}

/* Owner only, with `bottom` below capacity_end. */
static inline void fj_deque_append(fj_deque *deque, int64_t bottom, fj_task *task)
{
    task->deque_ = deque;
    task->index_ = bottom;
    atomic_store_explicit(fj_deque_get_slot(deque, bottom), task, memory_order_relaxed);
    /* Pairs with a thief's load of bottom, and publishes the task's fields. */
    atomic_store_explicit(&deque->bottom, bottom + 1, memory_order_release);
}

/* Owner only. Pops `task` if it is the newest entry and private. */
static inline bool fj_deque_pop_private(fj_deque *deque, const fj_task *task)
{
    int64_t newest = fj_deque_get_bottom(deque) - 1;
    if (!fj_deque_is_private(deque, newest) ||
        atomic_load_explicit(fj_deque_get_slot(deque, newest), memory_order_relaxed) != task)
        return false;
    fj_race_point();
    /* Both stores pair with a thief's load of bottom, which must still see the older entries. */
    atomic_store_explicit(&deque->bottom, newest, memory_order_release);
    fj_race_point();
    if (FJ_LIKELY(fj_deque_is_private(deque, newest)))
        return true;
    atomic_store_explicit(&deque->bottom, newest + 1, memory_order_release);
    return false;
}

/* Any thread, without the lock. An empty public part counts, because a private push may not be
 * visible yet. The loads pair with the store in fj_deque_commit_push(); see park.h. */
static inline bool fj_deque_may_have_work(const fj_deque *deque)
{
    int64_t top = atomic_load(&deque->top);
    return top < atomic_load(&deque->bottom) || top >= atomic_load(&deque->split_index) ||
           (deque->is_submission_queue && top < atomic_load(&deque->producer.end));
}

/* Any thread. Includes tombstones. */
static inline uint64_t fj_deque_get_length(const fj_deque *deque)
{
    int64_t top = atomic_load_explicit(&deque->top, memory_order_relaxed);
    int64_t end = atomic_load_explicit(
        deque->is_submission_queue ? &deque->producer.end : &deque->bottom, memory_order_relaxed);
    return end > top ? (uint64_t)(end - top) : 0;
}

/* Any thread. Excludes tombstones, by a scan under the lock. */
uint64_t fj_deque_count_tasks(fj_deque *deque);

typedef enum {
    FJ_PUSH_FAILED, /* the deque is full and cannot grow */
    FJ_PUSHED,
    FJ_PUSHED_FIRST /* the pusher must signal the pool; for later entries, thieves do */
} fj_push_result;

/* Owner only. */
fj_push_result fj_deque_push(fj_deque *deque, fj_task *task);

/* The owner, or any thread for a submission queue: frees the slots if the deque is empty and has
 * more than `max_capacity` of them. */
void fj_deque_shrink(fj_deque *deque, size_t max_capacity);

/* Owner only: answers a split request. */
void fj_deque_update_split(fj_deque *deque);

/* Selects the first entry from one end that satisfies the predicate. */
typedef struct fj_deque_query {
    bool is_newest_first;  /* for a thief, only in an unowned deque */
    bool includes_private; /* a thief that finds no public entry publishes the private ones */
    int64_t begin_index;   /* older entries are skipped */
    int64_t found_index;   /* output */
    size_t max_scan_count; /* of entries that the predicate rejects; 0: no limit */
    int64_t rejected_begin, rejected_end; /* a range that the owner scans last; a take updates it */
    bool (*predicate)(const fj_task *task, const void *ctx); /* nullptr: any; runs under the lock */
    const void *ctx;
    fj_task *task_storage; /* for a detached task; required unless the predicate rejects those */
} fj_deque_query;

/* Owner only. */
fj_task *fj_deque_take(fj_deque *deque, fj_deque_query *query);

/* Any other thread. Also returns nullptr if the lock is held. */
fj_task *fj_deque_steal(fj_deque *deque, fj_deque_query *query);

/* Any thread: removes the task from any index of its deque. Returns false if it is not there. */
bool fj_deque_remove(fj_task *task, bool is_owner);

/* Owner only: leaves the entries to thieves. */
void fj_deque_release_ownership(fj_deque *deque);

/* Fails if the previous owner's entries are still queued. */
bool fj_deque_acquire_ownership(fj_deque *deque);

/* Any thread: sends every later operation of the owner through the lock. */
void fj_deque_disable_private_part(fj_deque *deque);

/* In a fork() child: empties the deque, whose lock may be held by a thread that no longer exists.
 */
void fj_deque_reset_after_fork(fj_deque *deque, bool is_owner);

#endif
