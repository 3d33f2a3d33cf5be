/* Lazy, lock-free loading of the hwloc topology, and the values derived from it. */
#include "core/base/topology.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/cache_sizes.h"
#include "core/base/cancellation.h"
#include "core/base/clock.h"
#include "core/base/futex.h"
#include "core/base/macros.h"
#include "core/base/tsan.h"

enum { LOAD_TIMEOUT_NS = 500 * FJ_MS, POLL_INTERVAL_NS = 100 * FJ_US };

static constexpr fj_cache_sizes default_cache_sizes = {32 << 10, 512 << 10, 16 << 20};

static hwloc_topology_t loaded_topology;
static fj_cache_sizes loaded_cache_sizes;
static atomic_bool is_loaded;          /* its store publishes the two variables above */
static _Atomic uint64_t load_deadline; /* 0 until a thread starts loading */

/* The minimum over the caches of that level, because a thread may run on any core. */
static size_t get_cache_size(hwloc_topology_t topology, hwloc_obj_type_t level, size_t default_size)
{
    size_t min_size = SIZE_MAX;
    for (hwloc_obj_t cache = nullptr;
         topology && (cache = hwloc_get_next_obj_by_type(topology, level, cache));)
        if (cache->attr->cache.size != 0)
            min_size = FJ_MIN_OF(min_size, cache->attr->cache.size);
    return min_size == SIZE_MAX ? default_size : min_size;
}

static void load_topology(void)
{
    FJ_SCOPED_NO_CANCELLATION;
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0) {
        topology = nullptr;
    } else if (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
               hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        topology = nullptr;
    }
    loaded_topology = topology;
    loaded_cache_sizes = (fj_cache_sizes){
        .l1 = get_cache_size(topology, HWLOC_OBJ_L1CACHE, default_cache_sizes.l1),
        .l2 = get_cache_size(topology, HWLOC_OBJ_L2CACHE, default_cache_sizes.l2),
        .l3 = get_cache_size(topology, HWLOC_OBJ_L3CACHE, default_cache_sizes.l3),
    };
    fj_annotate_release(&is_loaded);
    is_loaded = true;
}

bool fj_can_allocate(size_t bytes)
{
    int saved_errno = errno;
    void *volatile block = malloc(bytes);
    bool is_allocated = block;
    free(block);
    errno = saved_errno;
    return is_allocated;
}

/* hwloc_topology_init() calls dlopen() under a mutex of hwloc's. A library's constructor holds the
 * dynamic loader's lock, so it can neither enter hwloc nor wait without limit while another thread
 * is loading. Hence exactly one thread loads, and the others share one deadline. That also covers a
 * fork() child, where the loading thread does not exist and hwloc's mutex may be locked. */
hwloc_topology_t fj_get_topology(void)
{
    enum { MAX_LOAD_BYTES = 8 << 20 };
    if (load_deadline == 0 && fj_can_allocate(MAX_LOAD_BYTES) &&
        atomic_compare_exchange_strong(&load_deadline, &(uint64_t){0},
                                       fj_get_monotonic_ns() + LOAD_TIMEOUT_NS))
        load_topology();
    while (!is_loaded) {
        if (fj_get_monotonic_ns() >= load_deadline)
            return nullptr;
        fj_sleep_ns(POLL_INTERVAL_NS);
    }
    fj_annotate_acquire(&is_loaded);
    return loaded_topology;
}

fj_cache_sizes fj_get_cache_sizes(size_t input_bytes)
{
    enum { MIN_BYTES_TO_AMORTIZE_LOAD = 16 << 20 };
    if (input_bytes >= MIN_BYTES_TO_AMORTIZE_LOAD)
        fj_get_topology();
    return is_loaded ? loaded_cache_sizes : default_cache_sizes;
}

/* A CPU and its sort keys, most significant first. */
typedef struct cpu_sort_key {
    unsigned smt_index;     /* usable CPUs before it on its core */
    int efficiency;         /* hwloc's ranking, in which a faster core is higher */
    unsigned logical_index; /* hwloc's order, in which adjacent CPUs share caches */
    unsigned cpu;
} cpu_sort_key;

static int compare_cpus(const void *left, const void *right)
{
    const cpu_sort_key *a = left, *b = right;
    if (a->smt_index != b->smt_index)
        return a->smt_index < b->smt_index ? -1 : 1;
    if (a->efficiency != b->efficiency)
        return a->efficiency > b->efficiency ? -1 : 1;
    return a->logical_index < b->logical_index ? -1 : a->logical_index > b->logical_index;
}

static int get_efficiency(hwloc_topology_t topology, hwloc_obj_t pu)
{
    int efficiency = 0, kind = hwloc_cpukinds_get_by_cpuset(topology, pu->cpuset, 0);
    if (kind < 0)
        return 0;
#if HWLOC_API_VERSION >= 0x00030000
    hwloc_cpukinds_get_info(topology, (unsigned)kind, nullptr, &efficiency, nullptr, 0);
#else
    hwloc_cpukinds_get_info(topology, (unsigned)kind, nullptr, &efficiency, nullptr, nullptr, 0);
#endif
    return efficiency;
}

static cpu_sort_key get_sort_key(hwloc_topology_t topology, const fj_cpu_set *cpus, unsigned cpu)
{
    hwloc_obj_t pu = hwloc_get_pu_obj_by_os_index(topology, cpu);
    if (!pu)
        return (cpu_sort_key){.smt_index = UINT_MAX, .logical_index = cpu, .cpu = cpu};
    cpu_sort_key key = {
        .efficiency = get_efficiency(topology, pu), .logical_index = pu->logical_index, .cpu = cpu};
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, pu);
    for (hwloc_obj_t sibling = pu->prev_cousin;
         core && sibling && hwloc_bitmap_isset(core->cpuset, sibling->os_index);
         sibling = sibling->prev_cousin)
        key.smt_index += fj_cpu_set_contains(cpus, sibling->os_index);
    return key;
}

unsigned *fj_sort_cpus_for_pinning(hwloc_topology_t topology, const fj_cpu_set *cpus)
{
    unsigned cpu_count = fj_cpu_set_count(cpus);
    cpu_sort_key *keys = calloc(cpu_count, sizeof *keys);
    unsigned *order = keys ? calloc(cpu_count, sizeof *order) : nullptr;
    if (order) {
        for (unsigned cpu = 0, key_count = 0; key_count < cpu_count; cpu++)
            if (fj_cpu_set_contains(cpus, cpu))
                keys[key_count++] = get_sort_key(topology, cpus, cpu);
        qsort(keys, cpu_count, sizeof *keys, compare_cpus);
        for (unsigned i = 0; i < cpu_count; i++)
            order[i] = keys[i].cpu;
    }
    free(keys);
    return order;
}

static fj_cpu_domain get_cpu_domain(hwloc_topology_t topology, unsigned cpu)
{
    hwloc_obj_t pu = hwloc_get_pu_obj_by_os_index(topology, cpu);
    if (!pu)
        return (fj_cpu_domain){UINT_MAX, UINT_MAX};
    hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, pu);
    if (!cache)
        cache = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, pu);
    return (fj_cpu_domain){cache ? cache->logical_index : 0,
                           (unsigned)hwloc_bitmap_first(pu->nodeset)};
}

fj_cpu_domain *fj_get_cpu_domains(hwloc_topology_t topology, const unsigned *cpus, unsigned count)
{
    fj_cpu_domain *domains = calloc(count, sizeof *domains);
    bool are_equal = true;
    for (unsigned i = 0; domains && i < count; i++) {
        domains[i] = get_cpu_domain(topology, cpus[i]);
        are_equal &=
            domains[i].cache == domains[0].cache && domains[i].numa_node == domains[0].numa_node;
    }
    if (!are_equal)
        return domains;
    free(domains);
    return nullptr;
}
