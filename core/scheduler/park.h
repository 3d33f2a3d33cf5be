/* Parking idle workers, and signaling them when work arrives.
 *
 * A thread that queues work stores it, then reads the control word and the searching bits. A thread
 * that releases a permit or stops searching writes one of those, then reads the queues again. All
 * these accesses are sequentially consistent, so at least one side sees the other. */
#ifndef FJ_SCHEDULER_PARK_H
#define FJ_SCHEDULER_PARK_H

#include "core/scheduler/permit.h"

static inline fj_worker_group *fj_get_worker_group(const fj_work_queue *worker)
{
    return &worker->pool->groups[worker->index / FJ_WORKERS_PER_GROUP];
}

static inline uint32_t fj_get_worker_bit(const fj_work_queue *worker)
{
    return 1u << worker->index % FJ_WORKERS_PER_GROUP;
}

/* After queuing work: unparks or starts one worker, if a permit is free and none is searching. */
void fj_signal_work(fj_pool *pool, fj_work_kind kind);

/* After releasing a permit or ending a search: signals if any work is queued. */
void fj_signal_queued_work(fj_pool *pool);

bool fj_pool_has_work(const fj_pool *pool, fj_work_kind kind);

/* Sleeps until the worker is unparked. Returns false if it must exit instead. */
bool fj_park_worker(fj_work_queue *worker);

/* After a shutdown, so that parked workers exit. */
void fj_unpark_all_workers(fj_pool *pool);

#endif
