/* Link-time wrappers that mock or count the library's calls about CPUs and threads. */
#include "mock_topology.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>

static bool is_mocked;
static fj_cpu_set process_cpus;
static const char *cgroup_root;
static thread_local int pinned_cpu = FJ_NO_CPU;
static atomic_uint affinity_call_count;
static atomic_int remaining_creation_count = -1;

static pthread_mutex_t record_mutex = PTHREAD_MUTEX_INITIALIZER;
static hwloc_bitmap_t pinned_cpus, unpinned_cpus;

fj_cpu_set parse_cpu_list(const char *list)
{
    fj_cpu_set cpus = {};
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    ck_assert_int_eq(hwloc_bitmap_list_sscanf(bitmap, list), 0);
    hwloc_cpuset_to_glibc_sched_affinity(nullptr, bitmap, cpus.words, sizeof cpus);
    hwloc_bitmap_free(bitmap);
    return cpus;
}

void mock_topology(const char *topology, const char *cpu_list)
{
    setenv("HWLOC_SYNTHETIC", topology, 1);
    process_cpus = parse_cpu_list(cpu_list);
    is_mocked = true;
    pinned_cpus = hwloc_bitmap_alloc();
    unpinned_cpus = hwloc_bitmap_alloc();
    cgroup_root = "/dev/null";
}

void mock_cgroup_root(const char *directory)
{
    cgroup_root = directory;
}

static const char *format_cpu_list(hwloc_const_bitmap_t bitmap)
{
    static char text[256];
    pthread_mutex_lock(&record_mutex);
    hwloc_bitmap_list_snprintf(text, sizeof text, bitmap);
    pthread_mutex_unlock(&record_mutex);
    return text;
}

const char *get_pinned_cpus(void)
{
    return format_cpu_list(pinned_cpus);
}

const char *get_unpinned_cpus(void)
{
    return format_cpu_list(unpinned_cpus);
}

unsigned get_affinity_call_count(void)
{
    return affinity_call_count;
}

void fail_thread_creation(int success_count)
{
    remaining_creation_count = success_count;
}

/* Returns whether the call is mocked. */
static bool count_affinity_call(void)
{
    /* Relaxed, so that it hides no race from ThreadSanitizer. */
    atomic_fetch_add_explicit(&affinity_call_count, 1, memory_order_relaxed);
    return is_mocked;
}

static int record_mask(size_t size, const cpu_set_t *mask)
{
    pthread_mutex_lock(&record_mutex);
    for (unsigned cpu = 0; cpu < 8 * size; cpu++)
        if (CPU_ISSET_S(cpu, size, mask))
            hwloc_bitmap_set(unpinned_cpus, cpu);
    return pthread_mutex_unlock(&record_mutex);
}

static bool is_current_thread(pid_t thread)
{
    return thread == 0 || thread == gettid();
}

WRAP(sched_getaffinity);
WRAP(sched_setaffinity);
WRAP(pthread_setaffinity_np);
WRAP(hwloc_set_thread_cpubind);
WRAP(pthread_create);
WRAP(fj_read_cpu_quota);

int wrap_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask)
{
    if (!count_affinity_call())
        return real_sched_getaffinity(thread, size, mask);
    memcpy(mask, &process_cpus, size);
    if (pinned_cpu != FJ_NO_CPU && is_current_thread(thread)) {
        CPU_ZERO_S(size, mask);
        CPU_SET_S(pinned_cpu, size, mask);
    }
    return 0;
}

int wrap_sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *mask)
{
    if (!count_affinity_call())
        return real_sched_setaffinity(thread, size, mask);
    if (is_current_thread(thread))
        pinned_cpu = FJ_NO_CPU;
    return record_mask(size, mask);
}

int wrap_pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask)
{
    return count_affinity_call() ? record_mask(size, mask)
                                 : real_pthread_setaffinity_np(thread, size, mask);
}

int wrap_hwloc_set_thread_cpubind(hwloc_topology_t topology, pthread_t thread,
                                  hwloc_const_cpuset_t cpus, int flags)
{
    if (!count_affinity_call())
        return real_hwloc_set_thread_cpubind(topology, thread, cpus, flags);
    if (pthread_equal(thread, pthread_self()))
        pinned_cpu = hwloc_bitmap_first(cpus);
    pthread_mutex_lock(&record_mutex);
    hwloc_bitmap_or(pinned_cpus, pinned_cpus, cpus);
    return pthread_mutex_unlock(&record_mutex);
}

int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument)
{
    return remaining_creation_count-- == 0 ? EAGAIN
                                           : real_pthread_create(thread, attributes, run, argument);
}

unsigned wrap_fj_read_cpu_quota(const char *root)
{
    return real_fj_read_cpu_quota(cgroup_root ? cgroup_root : root);
}
