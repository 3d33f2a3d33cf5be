/* The machine's hwloc topology, and the order in which workers are pinned to its CPUs. */
#ifndef FJ_BASE_TOPOLOGY_H
#define FJ_BASE_TOPOLOGY_H

#include <hwloc.h>

#include "core/base/cpu_set.h"

/* Whether malloc(bytes) succeeds. hwloc does not check all of its allocations, so test this before
 * calling it. */
bool fj_can_allocate(size_t bytes);

/* Loads the topology on first use, and never frees it. Returns nullptr if loading fails or is
 * stalled on another thread. Once it has returned a topology it always returns that one, without
 * blocking. Until then it may take the dynamic loader's lock, so the caller must hold no lock. */
hwloc_topology_t fj_get_topology(void);

/* Returns the CPUs of `cpus` in pinning order: one hardware thread of every core before any SMT
 * sibling, and faster cores first. Release it with free(). Returns nullptr if allocation fails. */
unsigned *fj_sort_cpus_for_pinning(hwloc_topology_t topology, const fj_cpu_set *cpus);

/* Returns the domain of each of the `count` CPUs. Release it with free(). Returns nullptr if they
 * are all equal, or if allocation fails. */
fj_cpu_domain *fj_get_cpu_domains(hwloc_topology_t topology, const unsigned *cpus, unsigned count);

#endif
