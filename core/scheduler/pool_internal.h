/* The data structures of a pool, which follow those of the JDK's ForkJoinPool. */
#ifndef FJ_SCHEDULER_POOL_INTERNAL_H
#define FJ_SCHEDULER_POOL_INTERNAL_H

#include <fj/completer.h>
#include <fj/pool.h>

#include <pthread.h>
#include <signal.h>

#include "core/base/cpu_set.h"
#include "core/base/status.h"
#include "core/base/trace.h"
#include "core/scheduler/deque.h"

enum { FJ_MAX_EXTERNAL_QUEUES = 4096, FJ_WORKERS_PER_GROUP = 16, FJ_DEFAULT_SPARE_COUNT = 256 };

/* A deque that a burst grew beyond this many slots frees them when its owner becomes idle. */
enum { FJ_MAX_IDLE_CAPACITY = 1 << 16 };

typedef struct fj_pool_context fj_pool_context;

typedef enum { FJ_QUEUE_WORKER, FJ_QUEUE_EXTERNAL, FJ_QUEUE_SUBMISSION } fj_queue_kind;

typedef enum {
    FJ_UNOWNED,
    FJ_SEARCHING, /* a worker between tasks */
    FJ_PARKED,
    FJ_WORKING,
    FJ_BLOCKED,     /* in a wait or in fj_managed_block(), without its permit */
    FJ_IN_USER_CODE /* an external thread that has unjoined forks or an open scope */
} fj_owner_state;

/* A worker's CPU affinity: see pinning.h. */
typedef struct fj_pin_state {
    fj_spin_lock lock;         /* serializes changes of the thread's mask */
    _Atomic int cpu;           /* the CPU that it is bound to, or FJ_NO_CPU */
    _Atomic int requested_cpu; /* equals `cpu` unless binding failed, which is not retried */
    bool has_run_user_code;    /* since repin_deadline was computed */
    uint32_t repin_delay_ns;
    uint64_t repin_deadline, pinned_since;
} fj_pin_state;

/* A deque and the state of its owner: a worker, an external thread, or none for a submission queue.
 * It exists until its pool is freed. */
typedef struct fj_work_queue {
    fj_deque deque;

    alignas(FJ_CACHE_LINE) fj_pool *pool;
    fj_queue_kind kind;
    unsigned index; /* among the queues of its kind */

    /* Written by the owner. */
    alignas(FJ_CACHE_LINE) _Atomic fj_owner_state owner_state;
    atomic_bool has_permit; /* a parking worker may also clear an external thread's */
    unsigned block_depth;
    unsigned last_range_index;  /* in a parallel loop, so that a repeated loop hits in cache */
    uint32_t joined_fork_count; /* of those in deque.stolen_fork_count */
    _Atomic uint64_t task_start_ns;
    _Atomic uint64_t steal_count, wakeup_count;

    fj_pool_context implicit_context; /* of an external thread */
    bool defers_topology;             /* see fj_compute_pin_order() */

    /* The owner's stack of joins in progress, which other joiners read: see await.c. */
    alignas(FJ_CACHE_LINE) fj_spin_lock join_lock;
    struct fj_join_frame *_Atomic innermost_join;

    /* Workers only. */
    alignas(FJ_CACHE_LINE) _Atomic uint32_t park_state;
    _Atomic pid_t thread_id;
    fj_pin_state pin;
    sigset_t creator_signal_mask;
} fj_work_queue;

/* Workers are tracked in small groups, so that no cache line is written by all of them. */
typedef struct fj_worker_group {
    alignas(FJ_CACHE_LINE) _Atomic uint32_t searching_bits;
    _Atomic uint32_t parked_bits;
} fj_worker_group;

/* An append-only array, written under the pool's mutex and read without it. */
typedef struct fj_queue_list {
    _Atomic unsigned count; /* a store publishes the entries below it */
    unsigned capacity;
    fj_work_queue **entries;
} fj_queue_list;

/* One shard of a distributed counter. */
typedef struct fj_counter_shard {
    alignas(FJ_CACHE_LINE) _Atomic unsigned count;
} fj_counter_shard;

typedef enum {
    FJ_RUN_STATE_RUNNING,
    FJ_RUN_STATE_DRAINING, /* being destroyed: its own tasks may still submit */
    FJ_RUN_STATE_SHUTDOWN,
    FJ_RUN_STATE_STOPPED /* work that has not started is canceled */
} fj_run_state;

struct fj_pool {
    alignas(FJ_CACHE_LINE) _Atomic uint64_t control; /* see permit.h */
    _Atomic unsigned brief_join_count;               /* see fj_may_start_spare() */
    _Atomic uint64_t activation_count;               /* of unparks and thread starts */

    alignas(FJ_CACHE_LINE) _Atomic unsigned parallelism;
    _Atomic fj_run_state run_state;
    fj_queue_list workers, external_queues, submission_queues;
    fj_worker_group *groups;
    fj_counter_shard *references; /* submission_queues.capacity shards: see fj_pool_retain() */
    bool is_common;
    bool rejects_when_saturated;
    bool has_explicit_cpus;
    unsigned cpu_count, cpu_quota;
    _Atomic(unsigned *) pin_order;    /* cpu_count CPUs, computed when the first worker starts */
    _Atomic(fj_cpu_domain *) domains; /* of those CPUs: see locality.h */
    fj_pool_config config;            /* with every default filled in */
    char name[16];
    fj_cpu_set cpus;
    fj_process_affinity initial_affinity;

    alignas(FJ_CACHE_LINE) pthread_mutex_t mutex; /* adding queues; starting and ending threads */
    _Atomic unsigned thread_count;
    _Atomic uint64_t failed_start_count;
    bool detaches_threads;  /* see fj_detach_exited_threads() */
    bool has_exited_thread; /* exited_thread has not been joined */
    pthread_t exited_thread;
    fj_pool *next; /* in the process's list */
};

static inline unsigned fj_get_queue_count(const fj_queue_list *list)
{
    /* Pairs with the store in fj_pool_add_queue(). */
    return atomic_load(&list->count);
}

/* Indexes the queues of all three kinds. Returns nullptr past the last. */
static inline fj_work_queue *fj_pool_get_queue(const fj_pool *pool, unsigned index)
{
    const fj_queue_list *lists[] = {&pool->external_queues, &pool->workers,
                                    &pool->submission_queues};
    for (size_t list = 0; list < 3; list++) {
        unsigned count = fj_get_queue_count(lists[list]);
        if (index < count)
            return lists[list]->entries[index];
        index -= count;
    }
    return nullptr;
}

static inline unsigned fj_pool_count_queues(const fj_pool *pool)
{
    return fj_get_queue_count(&pool->external_queues) + fj_get_queue_count(&pool->workers) +
           fj_get_queue_count(&pool->submission_queues);
}

static inline fj_work_queue *fj_get_work_queue(fj_deque *deque)
{
    return (fj_work_queue *)deque;
}

static inline fj_owner_state fj_get_owner_state(const fj_work_queue *queue)
{
    /* Pairs with fj_set_owner_state(): a thread that sees an owner idle sees its work done. */
    return atomic_load_explicit(&queue->owner_state, memory_order_acquire);
}

static inline void fj_set_owner_state(fj_work_queue *queue, fj_owner_state state)
{
    atomic_store_explicit(&queue->owner_state, state, memory_order_release);
}

static inline unsigned fj_get_parallelism(const fj_pool *pool)
{
    return atomic_load_explicit(&pool->parallelism, memory_order_relaxed);
}

static inline fj_run_state fj_get_run_state(const fj_pool *pool)
{
    /* Pairs with the update in advance_run_state(). */
    return atomic_load(&pool->run_state);
}

/* Owner only. `is_task` is false for a subrange of a loop. */
static inline void fj_count_steal(fj_work_queue *thief, bool is_task)
{
    uint64_t count = atomic_load_explicit(&thief->steal_count, memory_order_relaxed);
    atomic_store_explicit(&thief->steal_count, count + 1, memory_order_relaxed);
    fj_trace_end(fj_trace_begin(), FJ_EVENT_STEAL, nullptr, is_task, 0);
}

/* `default_spare_count` applies if config->max_size is 0. It may take the dynamic loader's lock. */
int fj_pool_allocate(fj_pool **result, const fj_pool_config *config, unsigned default_spare_count,
                     const char *function);
void fj_pool_free(fj_pool *pool);

/* Requires the pool's mutex. Returns nullptr if the list is full or the allocation fails. */
fj_work_queue *fj_pool_add_queue(fj_pool *pool, fj_queue_kind kind, fj_owner_state state);

/* Reports the failure of a task that is never joined. `pool` may be nullptr. */
void fj_pool_report_error(fj_pool *pool, fj_failure failure);

bool fj_pool_is_terminated(fj_pool *pool);

#endif
