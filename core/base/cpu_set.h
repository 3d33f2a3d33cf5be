/* Sets of CPUs in the kernel's format, and the affinity mask of the process. */
#ifndef FJ_BASE_CPU_SET_H
#define FJ_BASE_CPU_SET_H

#include <sched.h>
#include <sys/types.h>

/* Twice the largest NR_CPUS that Linux can be configured with. */
enum { FJ_MAX_CPUS = 16384, FJ_NO_CPU = -1 };

typedef struct fj_cpu_set {
    cpu_set_t words[FJ_MAX_CPUS / CPU_SETSIZE];
} fj_cpu_set;

static inline bool fj_cpu_set_contains(const fj_cpu_set *cpus, unsigned cpu)
{
    return cpu < FJ_MAX_CPUS && CPU_ISSET(cpu % CPU_SETSIZE, &cpus->words[cpu / CPU_SETSIZE]);
}

static inline void fj_cpu_set_add(fj_cpu_set *cpus, unsigned cpu)
{
    if (cpu < FJ_MAX_CPUS)
        CPU_SET(cpu % CPU_SETSIZE, &cpus->words[cpu / CPU_SETSIZE]);
}

static inline unsigned fj_cpu_set_count(const fj_cpu_set *cpus)
{
    return (unsigned)CPU_COUNT_S(sizeof *cpus, cpus->words);
}

static inline void fj_cpu_set_intersect(fj_cpu_set *cpus, const fj_cpu_set *other)
{
    CPU_AND_S(sizeof *cpus, cpus->words, cpus->words, other->words);
}

/* Identifies the last-level cache and the NUMA node of a CPU. */
typedef struct fj_cpu_domain {
    unsigned cache, numa_node;
} fj_cpu_domain;

/* `thread` is a kernel thread id, or 0 for the caller. A failed read gives the empty set. */
void fj_get_thread_affinity(pid_t thread, fj_cpu_set *cpus);
void fj_set_thread_affinity(pid_t thread, const fj_cpu_set *cpus);

/* The process's mask when a pool was created. */
typedef struct fj_process_affinity {
    fj_cpu_set cpus;
    /* If OpenMP binds threads, a main thread on this CPU and at most this many in all was bound by
     * OpenMP, and does not show that the process's mask has narrowed. */
    int openmp_primary_cpu;
    unsigned openmp_primary_cpu_count;
} fj_process_affinity;

/* The union of every thread's mask and of OpenMP's places. It may take the dynamic loader's lock.
 */
void fj_read_process_affinity(fj_process_affinity *affinity);

/* The union of every thread's current mask. It reads only as many threads as it needs to cover
 * `initial`, which is usually one. */
void fj_reread_process_affinity(const fj_process_affinity *initial, fj_cpu_set *cpus);

/* The number of CPUs that the cgroup quotas of the process and its ancestors allow, rounded up, or
 * UINT_MAX if there is none. `root` is a prefix for each path, and is "" except in tests. */
unsigned fj_read_cpu_quota(const char *root);

#endif
