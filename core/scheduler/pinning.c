/* Binds workers to CPUs through hwloc. Accesses to pin.cpu and pin.requested_cpu are relaxed:
 * pin.lock orders the changes, and other readers only need a hint. */
#include "core/scheduler/pinning.h"

#include <stdlib.h>

#include "core/base/topology.h"
#include "core/scheduler/locality.h"
#include "core/scheduler/pool_context.h"

enum {
    MIN_REPIN_DELAY_NS = 8 * FJ_MS,
    MAX_REPIN_DELAY_NS = 256 * FJ_MS,
    BACKOFF_RESET_NS = FJ_SECOND, /* a pin that lasts this long resets the delay */
};

/* Small pools in many processes must not all use the first cores, nor spend a quota there. */
static bool should_pin(const fj_pool *pool)
{
    if (pool->config.pinning != FJ_PIN_AUTO)
        return pool->config.pinning == FJ_PIN_CORES;
    return fj_get_parallelism(pool) >= pool->cpu_count && pool->cpu_quota >= pool->cpu_count;
}

void fj_compute_pin_order(fj_pool *pool)
{
    if (atomic_load(&pool->pin_order) || !should_pin(pool))
        return;
    const fj_work_queue *queue = fj_get_current_queue();
    if (pool->config.pinning == FJ_PIN_AUTO &&
        ((fj_self.worker && fj_self.worker->pool == pool) || (queue && queue->defers_topology)))
        return;
    hwloc_topology_t topology = fj_get_topology();
    unsigned *order = topology ? fj_sort_cpus_for_pinning(topology, &pool->cpus) : nullptr,
             *expected = nullptr;
    /* Pairs with the load in fj_get_worker_cpu(). */
    if (!atomic_compare_exchange_strong(&pool->pin_order, &expected, order))
        free(order);
    else if (order)
        pool->domains = fj_get_cpu_domains(topology, order, pool->cpu_count);
}

unsigned fj_find_worker_for_cpu(const fj_pool *pool, int cpu)
{
    const unsigned *order = atomic_load(&pool->pin_order);
    for (unsigned index = 0; order && index < pool->cpu_count; index++)
        if ((int)order[index] == cpu)
            return index;
    return FJ_NO_WORKER;
}

int fj_get_worker_cpu(const fj_pool *pool, unsigned worker_index)
{
    const unsigned *order = atomic_load(&pool->pin_order);
    bool has_own_cpu = worker_index < pool->cpu_count;
    if (!order || !should_pin(pool) || worker_index >= fj_get_parallelism(pool) ||
        (!has_own_cpu && pool->config.pinning == FJ_PIN_AUTO))
        return FJ_NO_CPU;
    return (int)order[has_own_cpu ? worker_index : worker_index % pool->cpu_count];
}

/* The pool's CPUs that the process may still use. If none is left, config.cpus takes precedence,
 * because a program may well move its own threads off the CPUs that it gave to a pool. */
static void read_allowed_cpus(const fj_pool *pool, fj_cpu_set *allowed)
{
    fj_cpu_set process_cpus;
    fj_reread_process_affinity(&pool->initial_affinity, &process_cpus);
    *allowed = pool->cpus;
    fj_cpu_set_intersect(allowed, &process_cpus);
    if (fj_cpu_set_count(allowed) == 0)
        *allowed = pool->has_explicit_cpus ? pool->cpus : process_cpus;
}

static bool is_bound_to_cpu(pid_t thread_id, int cpu)
{
    fj_cpu_set cpus;
    fj_get_thread_affinity(thread_id, &cpus);
    return cpu != FJ_NO_CPU && fj_cpu_set_contains(&cpus, (unsigned)cpu) &&
           fj_cpu_set_count(&cpus) == 1;
}

static bool bind_thread(pthread_t thread, int cpu, const fj_cpu_set *allowed)
{
    enum { HWLOC_BIND_BYTES = 16 << 10 };
    if (cpu == FJ_NO_CPU || !fj_cpu_set_contains(allowed, (unsigned)cpu))
        return false;
    hwloc_topology_t topology = fj_get_topology();
    hwloc_obj_t pu = hwloc_get_pu_obj_by_os_index(topology, (unsigned)cpu);
    return pu && fj_can_allocate(HWLOC_BIND_BYTES) &&
           hwloc_set_thread_cpubind(topology, thread, pu->cpuset, 0) == 0;
}

/* Requires pin.lock. The mask is read back, because with a topology from HWLOC_XMLFILE or
 * HWLOC_SYNTHETIC, hwloc reports success and does nothing. */
static bool pin_current_thread(fj_work_queue *worker, int cpu, const fj_cpu_set *allowed)
{
    bool is_pinned = bind_thread(pthread_self(), cpu, allowed) && is_bound_to_cpu(0, cpu);
    atomic_store_explicit(&worker->pin.cpu, is_pinned ? cpu : FJ_NO_CPU, memory_order_relaxed);
    atomic_store_explicit(&worker->pin.requested_cpu, cpu, memory_order_relaxed);
    return is_pinned;
}

void fj_set_new_thread_affinity(fj_work_queue *worker, pthread_t thread)
{
    fj_cpu_set allowed;
    read_allowed_cpus(worker->pool, &allowed);
    fj_acquire_lock(&worker->pin.lock);
    if (worker->thread_id == 0 &&
        !bind_thread(thread, fj_get_worker_cpu(worker->pool, worker->index), &allowed))
        pthread_setaffinity_np(thread, sizeof allowed, allowed.words);
    fj_release_lock(&worker->pin.lock);
}

void fj_initialize_affinity(fj_work_queue *worker)
{
    fj_cpu_set allowed;
    read_allowed_cpus(worker->pool, &allowed);
    fj_acquire_lock(&worker->pin.lock);
    worker->thread_id = gettid();
    worker->pin.has_run_user_code = false;
    worker->pin.pinned_since = worker->pin.repin_deadline = 0;
    if (!pin_current_thread(worker, fj_get_worker_cpu(worker->pool, worker->index), &allowed))
        fj_set_thread_affinity(0, &allowed);
    fj_release_lock(&worker->pin.lock);
}

void fj_clear_affinity(fj_work_queue *worker)
{
    fj_unpin_worker(worker);
    fj_acquire_lock(&worker->pin.lock);
    worker->thread_id = 0;
    fj_release_lock(&worker->pin.lock);
}

void fj_unpin_worker(fj_work_queue *queue)
{
    fj_pin_state *pin = &queue->pin;
    if (atomic_load_explicit(&pin->cpu, memory_order_relaxed) == FJ_NO_CPU)
        return;
    fj_cpu_set allowed;
    read_allowed_cpus(queue->pool, &allowed);
    fj_acquire_lock(&pin->lock);
    /* A mask that is no longer the pin was set by the program, and stays. */
    int cpu = atomic_load_explicit(&pin->cpu, memory_order_relaxed);
    if (is_bound_to_cpu(queue->thread_id, cpu))
        fj_set_thread_affinity(queue->thread_id, &allowed);
    atomic_store_explicit(&pin->cpu, FJ_NO_CPU, memory_order_relaxed);
    atomic_store_explicit(&pin->requested_cpu, FJ_NO_CPU, memory_order_relaxed);
    fj_release_lock(&pin->lock);
}

void fj_unpin_with_backoff(fj_work_queue *worker)
{
    fj_pin_state *pin = &worker->pin;
    pin->has_run_user_code = true;
    if (worker->pool->config.pinning != FJ_PIN_AUTO ||
        atomic_load_explicit(&pin->cpu, memory_order_relaxed) == FJ_NO_CPU)
        return;
    bool was_brief =
        pin->pinned_since != 0 && fj_get_monotonic_ns() - pin->pinned_since < BACKOFF_RESET_NS;
    uint32_t doubled_ns = FJ_MAX_OF(2 * pin->repin_delay_ns, MIN_REPIN_DELAY_NS);
    pin->repin_delay_ns = was_brief ? FJ_MIN_OF(doubled_ns, MAX_REPIN_DELAY_NS) : 0;
    fj_unpin_worker(worker);
}

uint64_t fj_pin_worker(fj_work_queue *worker)
{
    fj_pin_state *pin = &worker->pin;
    int cpu = fj_get_worker_cpu(worker->pool, worker->index);
    if (atomic_load_explicit(&pin->requested_cpu, memory_order_relaxed) == cpu)
        return FJ_NEVER;
    uint64_t now = fj_get_monotonic_ns();
    if (pin->has_run_user_code)
        pin->repin_deadline = now + pin->repin_delay_ns;
    pin->has_run_user_code = false;
    if (cpu != FJ_NO_CPU && now < pin->repin_deadline)
        return pin->repin_deadline;

    fj_unpin_worker(worker);
    fj_cpu_set allowed;
    fj_acquire_lock(&pin->lock);
    fj_get_thread_affinity(0, &allowed);
    pin_current_thread(worker, cpu, &allowed);
    pin->pinned_since = now;
    fj_release_lock(&pin->lock);
    return FJ_NEVER;
}

/* Guarded by the process lock. */
static fj_cpu_set child_cpus;

void fj_save_affinity_before_fork(const fj_work_queue *worker)
{
    read_allowed_cpus(worker->pool, &child_cpus);
}

void fj_restore_affinity_in_child(fj_work_queue *worker)
{
    /* fork() copies the mask before the memory, so pin.cpu may already show a later unpin. */
    const fj_pool *pool = worker->pool;
    const unsigned *order = atomic_load(&pool->pin_order);
    if (order && is_bound_to_cpu(0, (int)order[worker->index % pool->cpu_count]))
        fj_set_thread_affinity(0, &child_cpus);
    worker->thread_id = gettid();
}
