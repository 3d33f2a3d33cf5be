/* Starting and ending the threads that own a pool's worker queues. */
#ifndef FJ_SCHEDULER_WORKER_THREAD_H
#define FJ_SCHEDULER_WORKER_THREAD_H

#include "core/scheduler/pool_internal.h"

/* Whether this process has paid the cost of its first worker. */
extern atomic_bool fj_has_started_workers;

/* Starts a worker for an unowned queue whose index is below `index_limit` and whose CPU is not
 * `excluded_cpu`. The caller has reserved its permit. */
bool fj_start_worker(fj_pool *pool, unsigned index_limit, int excluded_cpu);

/* Records that this thread unparks or starts `worker`. */
void fj_count_wakeup(fj_work_queue *worker);

/* Whether every thread that has left the pool has also ended, destructors included. */
bool fj_try_join_exited_threads(fj_pool *pool);

/* For a pool whose termination no thread will await: detaches the threads that have left it, and
 * those that leave it later. */
void fj_detach_exited_threads(fj_pool *pool);

/* Runs tasks until the worker must exit. */
void fj_run_worker_loop(fj_work_queue *worker);

/* Runs one queued task on this thread, for a pool that cannot start any worker. */
void fj_run_any_task(fj_pool *pool);

#endif
