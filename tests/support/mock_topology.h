/* Link-time wrappers that mock or count the library's calls about CPUs and threads. */
#ifndef FJ_TESTS_MOCK_TOPOLOGY_H
#define FJ_TESTS_MOCK_TOPOLOGY_H

#include "core/base/cpu_set.h"
#include "pool_fixture.h"

/* `list` has the kernel's format, such as "0-3,8". */
fj_cpu_set parse_cpu_list(const char *list);

/* Call it before the first pool is created. `topology` has the format of HWLOC_SYNTHETIC, and
 * `cpu_list` is the process's mask. Changes of affinity are then recorded instead of applied. */
void mock_topology(const char *topology, const char *cpu_list);

/* The directory that replaces / when a pool reads its cgroup quota. */
void mock_cgroup_root(const char *directory);

/* As CPU lists: the union of all pins, and the union of all other masks that were set. */
const char *get_pinned_cpus(void);
const char *get_unpinned_cpus(void);

/* The calls so far that read or set a thread's affinity, whether or not the topology is mocked. */
unsigned get_affinity_call_count(void);

/* Makes one pthread_create() fail, after `success_count` have succeeded. */
void fail_thread_creation(int success_count);

#endif
