/* The producers' side of a submission queue. */
#include "core/scheduler/deque_internal.h"
#include "core/scheduler/task_state.h"

enum { PREFETCH_DISTANCE = 16 }; /* in entries */

fj_task fj_detached_marker = {.state_ = FJ_TASK_DETACHED};

void fj_publish_submissions(fj_deque *queue)
{
    queue->producer.published_end = fj_load_index(&queue->producer.end);
    fj_store_index(&queue->bottom, queue->producer.published_end);
}

void fj_update_producer_end(fj_deque *queue)
{
    fj_producer_end *producer = &queue->producer;
    producer->published_end = fj_load_index(&queue->bottom);
    fj_store_index(&producer->end, producer->published_end);
    producer->capacity_end = queue->capacity_end;
    producer->slots = queue->slots;
    producer->mask = queue->mask;
}

static bool reserve_producer_slot(fj_deque *queue)
{
    fj_acquire_lock(&queue->lock);
    fj_publish_submissions(queue);
    bool is_reserved = fj_deque_reserve_slot(queue);
    fj_update_producer_end(queue);
    fj_release_lock(&queue->lock);
    return is_reserved;
}

fj_push_result fj_enqueue_submission(fj_deque *queue, fj_task *task,
                                     const fj_detached_task *detached)
{
    /* A thief wrote these cache lines last, and the next lock acquisition would wait for them. */
    fj_producer_end *producer = &queue->producer;
    if (fj_load_index(&producer->end) >= producer->capacity_end && !reserve_producer_slot(queue))
        return FJ_PUSH_FAILED;
    int64_t index = fj_load_index(&producer->end);
    fj_prefetch_for_write(&producer->slots[(index + PREFETCH_DISTANCE) & producer->mask]);
    if (task) {
        task->deque_ = queue;
        task->index_ = index;
        fj_annotate_release(task);
    } else {
        fj_prefetch_for_write(
            fj_get_detached_task(producer->slots, producer->mask, index + PREFETCH_DISTANCE));
        *fj_get_detached_task(producer->slots, producer->mask, index) = *detached;
        fj_annotate_release(&queue->lock);
    }
    /* Relaxed: the producer lock orders it before fj_publish_submissions(). */
    atomic_store_explicit(&producer->slots[index & producer->mask],
                          task ? task : &fj_detached_marker, memory_order_relaxed);
    return fj_deque_commit_push(&producer->end, index, index == producer->published_end);
}

void fj_unpack_detached_task(fj_deque *queue, int64_t index, fj_task *storage)
{
    const fj_detached_task *detached = fj_get_detached_task(queue->slots, queue->mask, index);
    /* A producer wrote these last. It has finished with the published ones. */
    int64_t later = index + PREFETCH_DISTANCE;
    if (later + PREFETCH_DISTANCE < fj_load_index(&queue->bottom)) {
        __builtin_prefetch(fj_deque_get_slot(queue, later + PREFETCH_DISTANCE));
        __builtin_prefetch(fj_get_detached_task(queue->slots, queue->mask, later));
    }
    fj_annotate_acquire(&queue->lock);
    storage->fn_ = detached->action.fn;
    storage->ctx_ = detached->action.ctx;
    storage->state_ = FJ_TASK_DETACHED;
    storage->fp_control_ = detached->fp_control;
    storage->cancel_ = detached->cancel;
}

[[gnu::flatten]] bool fj_try_steal_detached_task(fj_deque *queue, fj_task *storage)
{
    fj_race_point();
    if (!fj_try_lock(&queue->lock))
        return false;
    int64_t top = fj_load_index(&queue->top);
    /* Relaxed: fj_publish_submissions() held this lock. */
    bool is_detached = top < fj_load_index(&queue->bottom) &&
                       atomic_load_explicit(fj_deque_get_slot(queue, top), memory_order_relaxed) ==
                           &fj_detached_marker;
    if (is_detached) {
        fj_unpack_detached_task(queue, top, storage);
        fj_store_index(&queue->top, top + 1);
    }
    fj_release_lock(&queue->lock);
    return is_detached;
}
