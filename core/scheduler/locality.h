/* How far apart two workers are in hwloc's tree, so that thieves try the nearest victims first.
 * Workers are identified by index, which is their position in pool->pin_order. */
#ifndef FJ_SCHEDULER_LOCALITY_H
#define FJ_SCHEDULER_LOCALITY_H

#include "core/scheduler/pool_internal.h"

typedef enum { FJ_SAME_CACHE, FJ_SAME_NUMA_NODE, FJ_REMOTE } fj_distance;

constexpr unsigned FJ_NO_WORKER = UINT_MAX;

/* nullptr if the pool does not pin, or all its CPUs share a cache and a NUMA node. */
static inline const fj_cpu_domain *fj_get_domains(const fj_pool *pool)
{
    /* Pairs with the store in fj_compute_pin_order(). */
    return atomic_load_explicit(&pool->domains, memory_order_acquire);
}

static inline fj_distance fj_get_max_distance(const fj_pool *pool)
{
    return fj_get_domains(pool) ? FJ_REMOTE : FJ_SAME_CACHE;
}

/* A thread that has no CPU of its own, such as FJ_NO_WORKER, is near to all. */
static inline fj_distance fj_get_distance(const fj_pool *pool, unsigned first, unsigned second)
{
    const fj_cpu_domain *domains = fj_get_domains(pool);
    if (!domains || first >= pool->cpu_count || second >= pool->cpu_count)
        return FJ_SAME_CACHE;
    if (domains[first].numa_node != domains[second].numa_node)
        return FJ_REMOTE;
    return domains[first].cache == domains[second].cache ? FJ_SAME_CACHE : FJ_SAME_NUMA_NODE;
}

static inline unsigned fj_get_worker_index(const fj_work_queue *queue)
{
    return queue->kind == FJ_QUEUE_WORKER ? queue->index : FJ_NO_WORKER;
}

#endif
