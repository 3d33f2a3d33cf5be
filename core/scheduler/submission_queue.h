/* A multi-producer queue of submitted tasks, like Rayon's injector: a two-lock ring buffer.
 *
 * Producers append past the deque's bottom, under their own lock and on their own cache line. A
 * thief that finds the deque empty moves bottom past all of those entries at once. */
#ifndef FJ_SCHEDULER_SUBMISSION_QUEUE_H
#define FJ_SCHEDULER_SUBMISSION_QUEUE_H

#include "core/scheduler/deque.h"

/* A submission that is never joined. The queue stores it by value, so it needs no allocation. */
typedef struct fj_detached_task {
    fj_action action;
    const fj_cancel *cancel;
    uint32_t fp_control;
} fj_detached_task;

/* Any thread, holding queue->producer.lock. Appends `task`, or `detached` if that is nullptr. */
fj_push_result fj_enqueue_submission(fj_deque *queue, fj_task *task,
                                     const fj_detached_task *detached);

/* Any thread. The common case of fj_deque_steal(): takes the oldest entry, if the lock is free and
 * that entry is a published, detached task. */
bool fj_try_steal_detached_task(fj_deque *queue, fj_task *storage);

#endif
