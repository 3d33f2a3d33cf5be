/* Sorts values that are distributed over MPI ranks, and finds the one at which their prefix sum
 * exceeds half of the total. Run it with `mpiexec -n 3 ./mpi_percentile`. */
#include <fj/mpi.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOCAL_COUNT = 100000 };

static void check_status(int status)
{
    if (status != FJ_OK) {
        fprintf(stderr, "%s\n", fj_last_error());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    static uint32_t values[LOCAL_COUNT];
    static uint64_t prefix_sums[LOCAL_COUNT];
    int rank, rank_count, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);

    /* Together the ranks hold each number from 1 to rank_count x LOCAL_COUNT. */
    for (int i = 0; i < LOCAL_COUNT; i++)
        values[i] = (uint32_t)((LOCAL_COUNT - i) * rank_count - rank);

    uint64_t total = 0;
    fj_array local_values = FJ_ARRAY(values, LOCAL_COUNT);
    check_status(fj_mpi_sort(local_values, MPI_COMM_WORLD, nullptr));
    check_status(fj_mpi_reduce(local_values, FJ_SUM, FJ_SCALAR(&total), MPI_COMM_WORLD, nullptr));
    check_status(fj_mpi_scan(local_values, FJ_SUM, FJ_ARRAY(prefix_sums, LOCAL_COUNT),
                             MPI_COMM_WORLD, nullptr));

    bool is_correct = true;
    for (int i = 0; i < LOCAL_COUNT; i++) {
        uint64_t n = (uint64_t)rank * LOCAL_COUNT + i + 1;
        is_correct &= values[i] == n && prefix_sums[i] == n * (n + 1) / 2;
        if (prefix_sums[i] > total / 2 && prefix_sums[i] - values[i] <= total / 2)
            printf("half of %" PRIu64 " is exceeded at %" PRIu32 ", on rank %d\n", total, values[i],
                   rank);
    }
    MPI_Finalize();
    return is_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
