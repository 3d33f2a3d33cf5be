/* Linux has affinity masks only for threads, so the process's mask is derived from theirs. */
#include "core/base/cpu_set.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/env.h"

void fj_get_thread_affinity(pid_t thread, fj_cpu_set *cpus)
{
    int saved_errno = errno;
    *cpus = (fj_cpu_set){};
    sched_getaffinity(thread, sizeof *cpus, cpus->words);
    errno = saved_errno;
}

void fj_set_thread_affinity(pid_t thread, const fj_cpu_set *cpus)
{
    int saved_errno = errno;
    sched_setaffinity(thread, sizeof *cpus, cpus->words);
    errno = saved_errno;
}

static bool is_subset(const fj_cpu_set *subset, const fj_cpu_set *superset)
{
    fj_cpu_set common = *subset;
    fj_cpu_set_intersect(&common, superset);
    return CPU_EQUAL_S(sizeof common, common.words, subset->words);
}

static void add_thread_affinity(fj_cpu_set *cpus, pid_t thread)
{
    fj_cpu_set thread_cpus;
    fj_get_thread_affinity(thread, &thread_cpus);
    CPU_OR_S(sizeof *cpus, cpus->words, cpus->words, thread_cpus.words);
}

/* Stops once `cpus` includes `sufficient`, unless that is nullptr. */
static void add_all_threads(fj_cpu_set *cpus, const fj_cpu_set *sufficient)
{
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    add_thread_affinity(cpus, 0);
    DIR *directory = opendir("/proc/self/task");
    for (struct dirent *entry; directory && !(sufficient && is_subset(sufficient, cpus)) &&
                               (entry = readdir(directory));) {
        pid_t thread = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (thread > 0)
            add_thread_affinity(cpus, thread);
    }
    if (directory)
        closedir(directory);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}

static bool is_openmp_binding_enabled(void)
{
    const char *policy = fj_get_env("OMP_PROC_BIND");
    return policy ? !strcasestr(policy, "false")
                  : fj_get_env("OMP_PLACES") || fj_get_env("GOMP_CPU_AFFINITY");
}

/* Returns false if `library` is not an OpenMP runtime that has places. */
static bool add_openmp_places(fj_process_affinity *affinity, void *library)
{
    int (*count_places)(void), (*count_place_cpus)(int);
    void (*get_place_cpus)(int, int *);
    *(void **)&count_places = dlsym(library, "omp_get_num_places");
    *(void **)&count_place_cpus = dlsym(library, "omp_get_place_num_procs");
    *(void **)&get_place_cpus = dlsym(library, "omp_get_place_proc_ids");
    int place_count = count_places && count_place_cpus && get_place_cpus ? count_places() : 0;
    int *cpus = place_count > 0 ? calloc(FJ_MAX_CPUS, sizeof *cpus) : nullptr;
    if (!cpus)
        return false;
    /* In descending order, so that the primary thread's place is the last one recorded. */
    for (int place = place_count; place-- > 0;) {
        int cpu_count = count_place_cpus(place);
        get_place_cpus(place, cpus);
        for (int i = 0; i < cpu_count; i++)
            fj_cpu_set_add(&affinity->cpus, (unsigned)cpus[i]);
        affinity->openmp_primary_cpu = cpus[0];
        affinity->openmp_primary_cpu_count = (unsigned)cpu_count;
    }
    free(cpus);
    return true;
}

static void read_openmp_places(fj_process_affinity *affinity)
{
    /* A runtime that is loaded later will bind the main thread to a place with the lowest CPU. */
    affinity->openmp_primary_cpu_count = UINT_MAX;
    for (int cpu = FJ_MAX_CPUS; cpu-- > 0;)
        if (fj_cpu_set_contains(&affinity->cpus, (unsigned)cpu))
            affinity->openmp_primary_cpu = cpu;
    /* A runtime that a plug-in loaded is not in the global scope. */
    static const char *const runtimes[] = {"libgomp.so.1", "libomp.so.5", "libomp.so",
                                           "libiomp5.so"};
    bool is_found = add_openmp_places(affinity, RTLD_DEFAULT);
    for (size_t i = 0; !is_found && i < sizeof runtimes / sizeof *runtimes; i++) {
        void *library = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            is_found = add_openmp_places(affinity, library);
            dlclose(library);
        }
    }
    dlerror();
}

void fj_read_process_affinity(fj_process_affinity *affinity)
{
    *affinity = (fj_process_affinity){.openmp_primary_cpu = FJ_NO_CPU};
    add_all_threads(&affinity->cpus, nullptr);
    if (is_openmp_binding_enabled())
        read_openmp_places(affinity);
}

void fj_reread_process_affinity(const fj_process_affinity *initial, fj_cpu_set *cpus)
{
    fj_get_thread_affinity(getpid(), cpus);
    if (initial->openmp_primary_cpu != FJ_NO_CPU &&
        fj_cpu_set_contains(cpus, (unsigned)initial->openmp_primary_cpu) &&
        fj_cpu_set_count(cpus) <= initial->openmp_primary_cpu_count)
        *cpus = initial->cpus;
    else if (!is_subset(&initial->cpus, cpus))
        add_all_threads(cpus, &initial->cpus);
}
