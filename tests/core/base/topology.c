/* Loading the hwloc topology. The linker redirects hwloc_topology_init() here. */
#include "test.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/cache_sizes.h"
#include "core/base/process_lock.h"
#include "core/base/topology.h"

static atomic_uint init_count;
/* If set, hwloc_topology_init() waits at it twice, like a dlopen() that waits for a constructor. */
static pthread_barrier_t *init_barrier;

int real_topology_init(hwloc_topology_t *topology) __asm__("__real_hwloc_topology_init");
int mock_topology_init(hwloc_topology_t *topology) __asm__("__wrap_hwloc_topology_init");

int mock_topology_init(hwloc_topology_t *topology)
{
    if (init_count++ == 0 && init_barrier) {
        pthread_barrier_wait(init_barrier);
        pthread_barrier_wait(init_barrier);
    }
    return real_topology_init(topology);
}

static void *load_topology(void *unused)
{
    (void)unused;
    return fj_get_topology();
}

TEST(stalled_load_blocks_neither_other_threads_nor_fork)
{
    static pthread_barrier_t barrier;
    pthread_barrier_init(init_barrier = &barrier, nullptr, 2);
    fj_initialize_process();
    pthread_t loader;
    ck_assert_int_eq(pthread_create(&loader, nullptr, load_topology, nullptr), 0);
    pthread_barrier_wait(&barrier);

    fj_lock_process();
    fj_unlock_process();
    ck_assert_ptr_null(fj_get_topology());
    ck_assert_uint_gt(fj_get_cache_sizes(SIZE_MAX).l1, 0);
    ck_assert_uint_eq(init_count, 1);

    pid_t child = fork();
    if (child == 0)
        _exit(fj_get_topology() || init_count != 1);
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);

    pthread_barrier_wait(&barrier);
    void *topology;
    pthread_join(loader, &topology);
    ck_assert_ptr_nonnull(topology);
    ck_assert_ptr_eq(fj_get_topology(), topology);
    ck_assert_uint_eq(init_count, 1);
}

TEST(load_is_retried_after_allocation_failure)
{
    test_fail_allocation(0, true);
    hwloc_topology_t topology = fj_get_topology();
    ck_assert(test_restore_allocation() && !topology && init_count == 0);
    ck_assert_ptr_nonnull(fj_get_topology());
}
