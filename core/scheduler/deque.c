/* The locked operations of the split deque. */
#include <linux/membarrier.h>
#include <stdlib.h>

#include "core/scheduler/deque_internal.h"
#include "core/scheduler/task_state.h"

enum { INITIAL_CAPACITY = 64, MIN_PUBLIC_COUNT = 4 };

fj_deque fj_null_deque = {.owner_split_index = FJ_ALL_PUBLIC, .split_index = FJ_ALL_PUBLIC};

/* Relaxed: a stale true only leads to a failed call, which publish_all_entries() handles. */
static atomic_bool has_membarrier;

static bool call_membarrier(int command)
{
    int saved_errno = errno;
    bool has_succeeded = syscall(SYS_membarrier, command, 0, 0) == 0;
    errno = saved_errno;
    return has_succeeded;
}

/* At load time, because it takes microseconds with one thread and milliseconds with more. */
[[gnu::constructor]] void fj_register_membarrier(void)
{
    has_membarrier = call_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

static fj_task *load_entry(const fj_deque *deque, int64_t index)
{
    return atomic_load_explicit(fj_deque_get_slot(deque, index), memory_order_relaxed);
}

/* Excludes producers too, and publishes their entries. */
static void lock_both_ends(fj_deque *deque)
{
    if (deque->is_submission_queue)
        fj_acquire_lock(&deque->producer.lock);
    fj_acquire_lock(&deque->lock);
    if (deque->is_submission_queue)
        fj_publish_submissions(deque);
}

static void unlock_both_ends(fj_deque *deque)
{
    if (deque->is_submission_queue)
        fj_release_lock(&deque->producer.lock);
    fj_release_lock(&deque->lock);
}

void fj_deque_init(fj_deque *deque, bool is_submission_queue)
{
    *deque = (fj_deque){.owner_split_index = FJ_ALL_PUBLIC,
                        .split_index = FJ_ALL_PUBLIC,
                        .is_always_public =
                            is_submission_queue || !has_membarrier || fj_is_tsan_active(),
                        .is_submission_queue = is_submission_queue};
}

void fj_deque_free_slots(fj_deque *deque)
{
    fj_annotate_acquire(deque);
    free(deque->slots);
}

static uint64_t count_entries(const fj_deque *deque)
{
    uint64_t count = 0;
    int64_t bottom = fj_load_index(&deque->bottom);
    for (int64_t index = fj_load_index(&deque->top); index < bottom; index++)
        count += load_entry(deque, index) != nullptr;
    return count;
}

uint64_t fj_deque_count_tasks(fj_deque *deque)
{
    lock_both_ends(deque);
    uint64_t count = count_entries(deque);
    unlock_both_ends(deque);
    return count;
}

/* ---- Capacity ---- */

static void copy_entry(const fj_deque *deque, int64_t index, _Atomic(fj_task *) *slots, size_t mask,
                       int64_t new_index)
{
    fj_task *task = load_entry(deque, index);
    atomic_store_explicit(&slots[(size_t)new_index & mask], task, memory_order_relaxed);
    if (task == &fj_detached_marker)
        *fj_get_detached_task(slots, mask, new_index) =
            *fj_get_detached_task(deque->slots, deque->mask, index);
}

static bool grow_slots(fj_deque *deque)
{
    size_t capacity = deque->slots ? 2 * ((size_t)deque->mask + 1) : INITIAL_CAPACITY;
    size_t entry_size =
        sizeof *deque->slots + (deque->is_submission_queue ? sizeof(fj_detached_task) : 0);
    _Atomic(fj_task *) *slots =
        capacity > UINT32_MAX ? nullptr : aligned_alloc(FJ_CACHE_LINE, capacity * entry_size);
    if (!slots)
        return false;
    int64_t top = fj_load_index(&deque->top), bottom = fj_load_index(&deque->bottom);
    for (int64_t index = top; index < bottom; index++)
        copy_entry(deque, index, slots, capacity - 1, index);
    fj_deque_free_slots(deque);
    fj_annotate_release(deque);
    deque->slots = slots;
    deque->mask = (uint32_t)(capacity - 1);
    deque->capacity_end = top + (int64_t)capacity;
    return true;
}

/* Entries only move to lower indices, so an entry above fj_task_get_start_bottom() is still one of
 * that task's descendants. */
static void remove_tombstones(fj_deque *deque)
{
    int64_t new_index = fj_load_index(&deque->top), bottom = fj_load_index(&deque->bottom);
    for (int64_t index = new_index; index < bottom; index++) {
        fj_task *task = load_entry(deque, index);
        if (!task)
            continue;
        copy_entry(deque, index, deque->slots, deque->mask, new_index);
        if (task != &fj_detached_marker) {
            task->index_ = new_index;
            fj_track_tree_task(task, deque, new_index);
        }
        new_index++;
    }
    fj_store_index(&deque->bottom, new_index);
}

void fj_deque_shrink(fj_deque *deque, size_t max_capacity)
{
    if (atomic_load_explicit(&deque->mask, memory_order_relaxed) <
        FJ_MAX_OF(max_capacity, INITIAL_CAPACITY))
        return;
    lock_both_ends(deque);
    if (fj_deque_get_length(deque) == 0) {
        void *slots = deque->slots;
        fj_annotate_acquire(deque);
        deque->slots = nullptr;
        deque->mask = 0;
        deque->capacity_end = deque->producer.capacity_end = 0;
        free(slots);
    }
    unlock_both_ends(deque);
}

/* ---- The split point ---- */

static void trim_oldest_tombstones(fj_deque *deque, int64_t end)
{
    int64_t top = fj_load_index(&deque->top);
    while (top < end && !load_entry(deque, top))
        top++;
    fj_store_index(&deque->top, top);
}

static void trim_newest_tombstones(fj_deque *deque)
{
    int64_t bottom = fj_load_index(&deque->bottom);
    while (bottom > fj_load_index(&deque->top) && !load_entry(deque, bottom - 1))
        bottom--;
    fj_store_index(&deque->bottom, bottom);
}

/* Owner only, under the lock: trims both ends, and makes the older half public. */
static void update_split(fj_deque *deque)
{
    trim_newest_tombstones(deque);
    trim_oldest_tombstones(deque, fj_load_index(&deque->bottom));
    int64_t top = fj_load_index(&deque->top), half = (fj_load_index(&deque->bottom) - top) / 2;
    int64_t split_index =
        deque->is_always_public ? FJ_ALL_PUBLIC : top + FJ_MAX_OF(MIN_PUBLIC_COUNT, half);
    fj_store_index(&deque->split_index, split_index);
    fj_store_index(&deque->owner_split_index, split_index);
    deque->capacity_end = deque->slots ? top + deque->mask + 1 : 0;
}

void fj_deque_update_split(fj_deque *deque)
{
    fj_acquire_lock(&deque->lock);
    update_split(deque);
    fj_release_lock(&deque->lock);
}

/* A thief, under the lock. Pairs with fj_deque_is_private(). */
static void publish_all_entries(fj_deque *deque)
{
    /* A store leaves its core's store buffer within microseconds, and at any timer interrupt. */
    enum { STORE_DRAIN_NS = 10 * FJ_MS };
    atomic_store(&deque->owner_split_index, FJ_ALL_PUBLIC);
    fj_race_point();
    if (!call_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
        /* A seccomp filter can deny it after registration. This wait happens once for a deque. */
        has_membarrier = false;
        deque->is_always_public = true;
        for (uint64_t deadline = fj_get_monotonic_ns() + STORE_DRAIN_NS;
             fj_get_monotonic_ns() < deadline;)
            fj_sleep_ns(FJ_MS);
    }
    fj_store_index(&deque->split_index, FJ_ALL_PUBLIC);
}

static int64_t get_public_end(const fj_deque *deque)
{
    /* Pairs with the owner's stores to bottom. */
    int64_t bottom = atomic_load_explicit(&deque->bottom, memory_order_acquire);
    return FJ_MIN_OF(bottom, fj_load_index(&deque->split_index));
}

/* ---- Adding and removing entries ---- */

bool fj_deque_reserve_slot(fj_deque *deque)
{
    update_split(deque);
    if (fj_load_index(&deque->bottom) < deque->capacity_end)
        return true;
    if (!deque->slots || count_entries(deque) > deque->mask / 2)
        return grow_slots(deque);
    remove_tombstones(deque);
    update_split(deque);
    return true;
}

fj_push_result fj_deque_push(fj_deque *deque, fj_task *task)
{
    fj_push_result result = FJ_PUSH_FAILED;
    fj_acquire_lock(&deque->lock);
    if (fj_deque_reserve_slot(deque)) {
        int64_t index = fj_load_index(&deque->bottom);
        fj_track_tree_task(task, deque, index);
        fj_annotate_release(task);
        fj_deque_append(deque, index, task);
        result = fj_deque_commit_push(&deque->bottom, index, index == fj_load_index(&deque->top));
    }
    fj_release_lock(&deque->lock);
    return result;
}

static fj_task *take_entry(fj_deque *deque, int64_t index)
{
    fj_task *task = load_entry(deque, index);
    atomic_store_explicit(fj_deque_get_slot(deque, index), nullptr, memory_order_relaxed);
    return task;
}

enum { NOT_FOUND = -1, SCAN_LIMIT_REACHED = -2 };

/* Returns the index in [begin, end) that the query selects, or one of the values above. */
static int64_t find_entry(const fj_deque *deque, const fj_deque_query *query, bool is_newest_first,
                          int64_t begin, int64_t end)
{
    size_t rejected_count = 0;
    for (int64_t offset = 0; offset < end - begin; offset++) {
        int64_t index = is_newest_first ? end - 1 - offset : begin + offset;
        const fj_task *task = load_entry(deque, index);
        if (task && (!query->predicate || query->predicate(task, query->ctx)))
            return index;
        if (task && ++rejected_count == query->max_scan_count)
            return SCAN_LIMIT_REACHED;
    }
    return NOT_FOUND;
}

/* Scanning the same rejected entries first for every take would need quadratic time. */
static int64_t find_newest_entry(const fj_deque *deque, fj_deque_query *query, int64_t begin,
                                 int64_t end)
{
    int64_t low = FJ_MIN_OF(FJ_MAX_OF(query->rejected_begin, begin), end);
    int64_t high = FJ_MIN_OF(FJ_MAX_OF(query->rejected_end, low), end);
    int64_t index = find_entry(deque, query, true, high, end);
    if (index < 0 && (index = find_entry(deque, query, true, begin, low)) < 0)
        index = find_entry(deque, query, true, low, high);
    bool is_longer = index >= 0 && (index < high || end - index - 1 > high - low);
    query->rejected_begin = is_longer ? index : low;
    query->rejected_end = is_longer ? end : high;
    return index;
}

fj_task *fj_deque_take(fj_deque *deque, fj_deque_query *query)
{
    if (fj_deque_get_length(deque) == 0 || fj_deque_get_bottom(deque) <= query->begin_index)
        return nullptr;
    fj_acquire_lock(&deque->lock);
    int64_t begin = FJ_MAX_OF(fj_load_index(&deque->top), query->begin_index);
    int64_t end = fj_load_index(&deque->bottom);
    query->found_index = query->is_newest_first ? find_newest_entry(deque, query, begin, end)
                                                : find_entry(deque, query, false, begin, end);
    fj_task *task = query->found_index < 0 ? nullptr : take_entry(deque, query->found_index);
    update_split(deque);
    query->rejected_end = FJ_MIN_OF(query->rejected_end, fj_load_index(&deque->bottom));
    fj_release_lock(&deque->lock);
    return task;
}

static fj_task *steal_entry(fj_deque *deque, int64_t index)
{
    fj_task *task = take_entry(deque, index);
    /* The memory after a task is often its argument. */
    if (task != &fj_detached_marker) {
        fj_prefetch_for_write(task);
        __builtin_prefetch(task + 1);
    }
    fj_store_index(&deque->owner_split_index, FJ_ALL_PUBLIC);
    if (deque->is_unowned)
        trim_newest_tombstones(deque);
    trim_oldest_tombstones(deque, get_public_end(deque));
    deque->stolen_fork_count += fj_task_get_kind(task) == FJ_TASK_FORKED;
    return task;
}

/* A thief that found nothing from `begin` on. Returns whether more entries may now be public. */
static bool try_publish_entries(fj_deque *deque, const fj_deque_query *query, int64_t begin)
{
    int64_t split_index = fj_load_index(&deque->split_index);
    if (begin >= split_index ||
        (query->includes_private && fj_load_index(&deque->bottom) > split_index)) {
        publish_all_entries(deque);
        return true;
    }
    if (!deque->is_submission_queue || !fj_try_lock(&deque->producer.lock))
        return false;
    fj_publish_submissions(deque);
    fj_release_lock(&deque->producer.lock);
    return true;
}

fj_task *fj_deque_steal(fj_deque *deque, fj_deque_query *query)
{
    fj_race_point();
    if (!fj_try_lock(&deque->lock))
        return nullptr;
    trim_oldest_tombstones(deque, get_public_end(deque));
    int64_t begin = FJ_MAX_OF(fj_load_index(&deque->top), query->begin_index);
    bool is_newest_first = query->is_newest_first && deque->is_unowned;
    int64_t index = find_entry(deque, query, is_newest_first, begin, get_public_end(deque));
    if (index == NOT_FOUND && try_publish_entries(deque, query, begin))
        index = find_entry(deque, query, is_newest_first, begin, get_public_end(deque));
    fj_race_point();
    query->found_index = index;
    fj_task *task = index < 0 ? nullptr : steal_entry(deque, index);
    if (task == &fj_detached_marker) {
        task = query->task_storage;
        fj_unpack_detached_task(deque, index, task);
    }
    fj_release_lock(&deque->lock);
    return task;
}

bool fj_deque_remove(fj_task *task, bool is_owner)
{
    fj_deque *deque = task->deque_;
    lock_both_ends(deque);
    int64_t index = task->index_;
    if (!is_owner && index >= fj_load_index(&deque->split_index))
        publish_all_entries(deque);
    int64_t end = is_owner ? fj_load_index(&deque->bottom) : get_public_end(deque);
    bool is_queued =
        index >= fj_load_index(&deque->top) && index < end && load_entry(deque, index) == task;
    if (is_queued && is_owner)
        take_entry(deque, index);
    else if (is_queued)
        steal_entry(deque, index);
    if (is_queued && (is_owner || deque->is_submission_queue))
        update_split(deque);
    if (is_queued && deque->is_submission_queue)
        fj_update_producer_end(deque);
    unlock_both_ends(deque);
    return is_queued;
}

/* ---- Ownership ---- */

void fj_deque_release_ownership(fj_deque *deque)
{
    if (!fj_deque_may_have_work(deque))
        return;
    fj_acquire_lock(&deque->lock);
    update_split(deque);
    fj_store_index(&deque->owner_split_index, FJ_ALL_PUBLIC);
    fj_store_index(&deque->split_index, FJ_ALL_PUBLIC);
    deque->is_unowned = true;
    fj_release_lock(&deque->lock);
}

bool fj_deque_acquire_ownership(fj_deque *deque)
{
    /* Only owners write is_unowned, and the work queue's owner_state orders them. */
    if (!deque->is_unowned)
        return true;
    fj_acquire_lock(&deque->lock);
    bool is_empty = fj_deque_get_length(deque) == 0;
    deque->is_unowned = !is_empty;
    fj_release_lock(&deque->lock);
    return is_empty;
}

void fj_deque_disable_private_part(fj_deque *deque)
{
    lock_both_ends(deque);
    deque->is_always_public = true;
    fj_store_index(&deque->owner_split_index, FJ_ALL_PUBLIC);
    unlock_both_ends(deque);
}

void fj_deque_reset_after_fork(fj_deque *deque, bool is_owner)
{
    /* Another thread may have been replacing its slots, so only the caller's own are freed. */
    if (is_owner)
        fj_deque_free_slots(deque);
    fj_deque_init(deque, deque->is_submission_queue);
}
