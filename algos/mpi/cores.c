/* Avoids oversubscription: ranks whose affinity masks intersect divide the common pool's default
 * parallelism among them. */
#include "algos/mpi/collective.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_CPU_COUNT = 8192 };

/* The key of the attribute that marks a communicator as partitioned, in the high half, and its
 * reference count in the low half. A key is invalid once MPI's last session has ended, so it is
 * kept only while a call or a communicator references it. Relaxed: it publishes no other data. */
static _Atomic uint64_t key_state;

static void release_key(void)
{
    uint64_t state = atomic_fetch_sub_explicit(&key_state, 1, memory_order_relaxed);
    int is_finalized = 0;
    if ((uint32_t)state == 1 && MPI_Finalized(&is_finalized) == MPI_SUCCESS && !is_finalized)
        MPI_Comm_free_keyval(&(int){(int)(state >> 32)});
}

static int delete_attribute(MPI_Comm comm, int, void *, void *)
{
    /* That one is deleted during MPI_Finalize(), when MPI may no longer be called. */
    if (comm != MPI_COMM_WORLD)
        release_key();
    return MPI_SUCCESS;
}

static bool acquire_key(fj_collective *collective, int *key)
{
    for (uint64_t state = atomic_load_explicit(&key_state, memory_order_relaxed);;) {
        bool is_new = (uint32_t)state == 0;
        *key = (int)(state >> 32);
        if (is_new &&
            !fj_check_mpi(collective, MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN,
                                                             delete_attribute, key, nullptr)))
            return false;
        uint64_t acquired = (uint64_t)*key << 32 | ((uint32_t)state + 1);
        if (atomic_compare_exchange_strong_explicit(&key_state, &state, acquired,
                                                    memory_order_relaxed, memory_order_relaxed))
            return true;
        if (is_new)
            MPI_Comm_free_keyval(key);
    }
}

/* Finds the maximum number of ranks on any CPU of this rank, and its rank within the host. */
static bool count_ranks_per_cpu(fj_collective *collective, unsigned *ranks_per_cpu, int *host_rank)
{
    cpu_set_t mask[MAX_CPU_COUNT / CPU_SETSIZE];
    uint16_t rank_counts[MAX_CPU_COUNT];
    if (sched_getaffinity(0, sizeof mask, mask) != 0)
        memset(mask, 0xff, sizeof mask);
    for (size_t cpu = 0; cpu < MAX_CPU_COUNT; cpu++)
        rank_counts[cpu] = CPU_ISSET_S(cpu, sizeof mask, mask);

    MPI_Comm host;
    if (!fj_check_mpi(collective, MPI_Comm_split_type(collective->comm, MPI_COMM_TYPE_SHARED, 0,
                                                      MPI_INFO_NULL, &host)))
        return false;
    MPI_Comm_rank(host, host_rank);
    int code = MPI_Allreduce(MPI_IN_PLACE, rank_counts, MAX_CPU_COUNT, MPI_UINT16_T, MPI_SUM, host);
    MPI_Comm_free(&host);
    for (size_t cpu = 0; cpu < MAX_CPU_COUNT; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask))
            *ranks_per_cpu = FJ_MAX_OF(*ranks_per_cpu, rank_counts[cpu]);
    return fj_check_mpi(collective, code);
}

static unsigned get_parallelism(const fj_pool *pool)
{
    fj_stats stats;
    return pool && fj_pool_stats(pool, &stats) == FJ_OK ? stats.parallelism : 0;
}

/* A failure leaves the common pool unchanged, which affects speed only. */
static void divide_parallelism(unsigned ranks_per_cpu, unsigned host_rank)
{
    fj_pool *default_pool = nullptr;
    if (getenv("FJ_THREADS") || getenv("OMP_NUM_THREADS") || fj_pool_create(&default_pool, nullptr))
        return;
    unsigned total = get_parallelism(default_pool);
    fj_pool_destroy(default_pool);
    unsigned parallelism =
        total / ranks_per_cpu + (host_rank % ranks_per_cpu < total % ranks_per_cpu);
    if (get_parallelism(fj_common_pool()) == total)
        fj_pool_set_parallelism(fj_common_pool(), FJ_MAX_OF(parallelism, 1));
}

/* Returns true if it set the attribute, which then owns the reference to `key`. */
static bool partition_once(fj_collective *collective, int key)
{
    int is_partitioned = 0, host_rank = 0;
    unsigned ranks_per_cpu = 1;
    if (!fj_check_mpi(collective,
                      MPI_Comm_get_attr(collective->comm, key, &(void *){}, &is_partitioned)) ||
        is_partitioned || !count_ranks_per_cpu(collective, &ranks_per_cpu, &host_rank))
        return false;
    if (ranks_per_cpu > 1)
        divide_parallelism(ranks_per_cpu, (unsigned)host_rank);
    return fj_check_mpi(collective, MPI_Comm_set_attr(collective->comm, key, nullptr));
}

void fj_partition_cpus(fj_collective *collective)
{
    int key;
    if (acquire_key(collective, &key) && !partition_once(collective, key))
        release_key();
}

int fj_mpi_share_cores(MPI_Comm comm)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_share_cores", comm, nullptr, 0);
    return collective.status;
}
