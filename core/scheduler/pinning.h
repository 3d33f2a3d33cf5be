/* The CPU affinity of workers.
 *
 * A new thread or process inherits its creator's mask. So under FJ_PIN_AUTO a worker is pinned only
 * while it is parked or runs leaves too cheap to create a thread, and is unpinned for all other
 * user code. Pinning again is delayed, with exponential backoff, so that a steady workload makes no
 * system calls. A mask that the program or the administrator narrows is never widened again. */
#ifndef FJ_SCHEDULER_PINNING_H
#define FJ_SCHEDULER_PINNING_H

#include "core/scheduler/pool_internal.h"

/* Computes pool->pin_order, if the pool pins. That takes over a millisecond the first time, so it
 * is skipped if this thread's queue defers_topology. A worker skips it too: hwloc takes the dynamic
 * loader's lock, which a constructor that is waiting for the worker may hold. */
void fj_compute_pin_order(fj_pool *pool);

/* The CPU assigned to that worker at the current parallelism, or FJ_NO_CPU. */
int fj_get_worker_cpu(const fj_pool *pool, unsigned worker_index);

/* The lowest index of a worker that is assigned `cpu`, or FJ_NO_WORKER. */
unsigned fj_find_worker_for_cpu(const fj_pool *pool, int cpu);

/* A new thread has its creator's mask, which may be one busy CPU. The creator moves it at once, and
 * the thread then sets its own mask, which is all that a factory's thread gets. */
void fj_set_new_thread_affinity(fj_work_queue *worker, pthread_t thread);
void fj_initialize_affinity(fj_work_queue *worker);

/* When the worker exits. A factory's thread may continue to run. */
void fj_clear_affinity(fj_work_queue *worker);

/* The worker itself. Returns when to call it again if pinning is delayed, else FJ_NEVER. */
uint64_t fj_pin_worker(fj_work_queue *worker);

/* Any thread: lets the queue's owner run on all the CPUs that the pool may use. */
void fj_unpin_worker(fj_work_queue *queue);

void fj_unpin_with_backoff(fj_work_queue *worker);

/* The worker itself, before code that may create a thread. `worker` may be nullptr. */
static inline void fj_unpin_for_user_code(fj_work_queue *worker)
{
    if (worker && !worker->pin.has_run_user_code)
        fj_unpin_with_backoff(worker);
}

/* The worker itself, around fork(): the child must not inherit the pin. */
void fj_save_affinity_before_fork(const fj_work_queue *worker);
void fj_restore_affinity_in_child(fj_work_queue *worker);

#endif
