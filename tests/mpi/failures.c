/* Failure propagation, unwinding, pool lifetime, communicators, and the partition of CPUs. */
#include "ranks.h"

#include <fenv.h>
#include <malloc.h>
#include <pthread.h>

enum { HISTOGRAM, WEIGHTED_HISTOGRAM, BINS_FIT, REDUCE, SCAN, SORT, FUNCTION_COUNT };
enum { COUNT = 100, LARGE_COUNT = 400000 };

typedef struct outputs {
    int32_t values[COUNT];
    uint64_t counts[4];
    double sums[4];
    fj_bins bins;
} outputs;

static outputs make_outputs(void)
{
    outputs out = {.counts = {9}, .sums = {9}};
    for (int i = 0; i < COUNT; i++)
        out.values[i] = (i + rank) % 4;
    return out;
}

static int call_function(int function, fj_array values, outputs *out, const fj_opts *opts)
{
    switch (function) {
    case HISTOGRAM:
        return fj_mpi_histogram(values, fj_bins_index(4), out->counts, nullptr, WORLD, opts);
    case WEIGHTED_HISTOGRAM:
        return fj_mpi_histogram_weighted(values, values, fj_bins_index(4), out->sums, nullptr,
                                         WORLD, opts);
    case BINS_FIT:
        return fj_mpi_bins_fit(values, 4, &out->bins, WORLD, opts);
    case REDUCE:
        return fj_mpi_reduce(values, FJ_SUM, FJ_SCALAR(out->counts), WORLD, opts);
    case SCAN:
        return fj_mpi_scan(values, FJ_SUM, values, WORLD, opts);
    default:
        return fj_mpi_sort(values, WORLD, opts);
    }
}

TEST_ROUNDS(invalid_argument_on_one_rank_fails_all_ranks_and_writes_nothing, FUNCTION_COUNT)
{
    init_mpi();
    outputs out = make_outputs(), initial = out;
    fj_array valid = FJ_ARRAY(out.values, COUNT), null = FJ_ARRAY((int32_t *)nullptr, COUNT);
    fj_array other_type = fj_array_of(out.values, COUNT, FJ_U32);
    fj_cancel token = {};
    if (rank == 2)
        fj_cancel_request(&token);
    EXPECT_STATUS(call_function(round, rank == 1 ? null : valid, &out, nullptr), FJ_EINVAL,
                  ": rank 1: ");
    EXPECT(strstr(fj_last_error(), "is NULL"), "%s", fj_last_error());
    EXPECT_STATUS(call_function(round, rank == 2 ? other_type : valid, &out, nullptr), FJ_EINVAL,
                  "ranks differ");
    EXPECT_STATUS(call_function((round + (rank == 0)) % FUNCTION_COUNT, valid, &out, nullptr),
                  FJ_EINVAL, "ranks differ");
    EXPECT_STATUS(call_function(round, valid, &out, FJ_OPTS(.flags = FJ_PER_ROW)), FJ_EINVAL,
                  "FJ_PER_ROW");
    EXPECT_STATUS(call_function(round, valid, &out, FJ_OPTS(.cancel = &token)), FJ_ECANCELED,
                  "rank 2");
    EXPECT(memcmp((char *)&out, (char *)&initial, sizeof out) == 0, "an output was written");
}

TEST_ROUNDS(allocation_failure_on_one_rank_fails_all_ranks, FUNCTION_COUNT)
{
    init_mpi();
    int has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        outputs out = make_outputs();
        if (rank == 1)
            test_fail_allocation(success_count, false);
        int status = call_function(round, FJ_STRIDED(out.values, COUNT / 2, 2), &out, nullptr);
        has_failed = test_restore_allocation();
        MPI_Bcast(&has_failed, 1, MPI_INT, 1, WORLD);
        EXPECT(status == (has_failed ? FJ_ENOMEM : FJ_OK), "%d: %s", status, fj_last_error());
    }
}

TEST(range_and_overflow_errors_reach_all_ranks)
{
    init_mpi();
    uint8_t data[2] = {50, 50};
    uint64_t counts[3];
    fj_outside outside;
    fj_array values = FJ_ARRAY(data, 2);
    EXPECT_STATUS(fj_mpi_histogram(values, fj_bins_index(2), counts, rank == 1 ? nullptr : &outside,
                                   WORLD, nullptr),
                  FJ_ERANGE, "rank 1");
    EXPECT_STATUS(fj_mpi_histogram(values, fj_bins_edges(1, (double[]){0, 99 + rank}), counts,
                                   nullptr, WORLD, nullptr),
                  FJ_EINVAL, "ranks differ");
    EXPECT_STATUS(fj_mpi_histogram(values, fj_bins_index(2), nullptr, nullptr, WORLD, nullptr),
                  FJ_EINVAL, "counts is NULL");
    EXPECT_STATUS(
        fj_mpi_histogram(values, fj_bins_index(SIZE_MAX), counts, nullptr, WORLD, nullptr),
        FJ_EINVAL, "18446744073709551615");
    EXPECT_STATUS(fj_mpi_bins_fit(values, 2, nullptr, WORLD, nullptr), FJ_EINVAL, "bins is NULL");
    EXPECT_STATUS(fj_mpi_reduce(values, FJ_SUM, FJ_ARRAY(counts, 2), WORLD, nullptr), FJ_EINVAL,
                  "result has 2 elements");
    EXPECT_STATUS(fj_mpi_scan(values, FJ_SUM, values, WORLD, nullptr), FJ_EOVERFLOW,
                  "fj_mpi_scan: rank 2");
}

/* ---- The progress callback ---- */

static test_array create_large_array(void)
{
    test_array array = test_create_array(FJ_I32, 1, LARGE_COUNT, LAYOUT_STRIDED);
    for (size_t i = 0; i < LARGE_COUNT; i++)
        test_set_bits(&array.view, i, i % 3 ? i % 4 : (size_t)rank);
    return array;
}

static int shut_down_pool([[maybe_unused]] double fraction, void *pool)
{
    return fj_pool_shutdown(pool);
}

TEST_ROUNDS(admitted_call_completes_after_pool_shutdown, FUNCTION_COUNT)
{
    init_mpi();
    test_array array = create_large_array();
    outputs out = make_outputs();
    fj_pool *pool = test_pool(2);
    fj_opts opts = {.pool = pool, .grain = 1000, .progress = shut_down_pool, .progress_ctx = pool};
    EXPECT_OK(call_function(round, array.view, &out, &opts));
    EXPECT_STATUS(call_function(round, array.view, &out, &opts), FJ_ESHUTDOWN, "rank 0: ");
    EXPECT_OK(fj_pool_destroy(pool));
    test_free_array(&array);
}

typedef struct unwinding_call {
    int function;
    fj_array values;
    fj_pool *pool;
    int calls_until_exit; /* of the progress callback; negative: never */
    int status;           /* FJ_ECANCELED unless the function returns */
} unwinding_call;

static int exit_thread_when_due([[maybe_unused]] double fraction, void *ctx)
{
    unwinding_call *call = ctx;
    EXPECT(fegetround() == FE_UPWARD, "the callback lacks the caller's rounding mode");
    if (call->calls_until_exit-- == 0)
        pthread_exit(nullptr);
    return FJ_OK;
}

static void expect_upward_rounding([[maybe_unused]] const int *unused)
{
    EXPECT(fegetround() == FE_UPWARD, "the caller's rounding mode was not restored");
}

static void *run_unwinding_call(void *ctx)
{
    unwinding_call *call = ctx;
    outputs out = make_outputs();
    fesetround(FE_UPWARD);
    [[gnu::cleanup(expect_upward_rounding)]] int guard = 0;
    call->status = call_function(call->function, call->values, &out,
                                 FJ_OPTS(.pool = call->pool, .grain = 1000,
                                         .progress = exit_thread_when_due, .progress_ctx = call));
    return nullptr;
}

static int64_t get_heap_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return (int64_t)(info.uordblks + info.hblkhd);
}

static int64_t sum_over_ranks(fj_array values)
{
    int64_t sum = 0;
    EXPECT_OK(fj_mpi_reduce(values, FJ_SUM, FJ_SCALAR(&sum), WORLD, nullptr));
    return sum;
}

/* Rank 1 exits in each call of the callback in turn. The first iteration only warms up the heap. */
TEST_ROUNDS(unwinding_callback_cancels_all_ranks_and_releases_resources, FUNCTION_COUNT)
{
    init_mpi();
    for (int exit_index = -1;; exit_index++) {
        test_array array = create_large_array();
        int64_t initial_sum = sum_over_ranks(array.view), initial_heap_bytes = get_heap_bytes();
        unwinding_call call = {round, array.view, test_pool(2), rank == 1 ? exit_index : -1,
                               FJ_ECANCELED};
        pthread_t thread;
        EXPECT(pthread_create(&thread, nullptr, run_unwinding_call, &call) == 0, "no thread");
        pthread_join(thread, nullptr);
        EXPECT_OK(fj_pool_destroy(call.pool));

        int has_exited = exit_index >= 0 && call.calls_until_exit < 0;
        MPI_Bcast(&has_exited, 1, MPI_INT, 1, WORLD);
        EXPECT(call.status == (has_exited ? FJ_ECANCELED : FJ_OK), "status %d", call.status);
        EXPECT(has_exited || exit_index != 0, "the callback never ran");
        EXPECT(!has_exited || get_heap_bytes() - initial_heap_bytes < LARGE_COUNT * 4,
               "a copy of the array leaked");
        EXPECT(round != SORT || sum_over_ranks(array.view) == initial_sum, "keys were lost");
        test_free_array(&array);
        if (!has_exited && exit_index >= 0)
            break;
    }
}

/* ---- Communicators ---- */

TEST(only_intracommunicators_are_accepted)
{
    init_mpi();
    int sum = 0, expected = 0;
    MPI_Comm half, intercommunicator;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &intercommunicator);
    EXPECT_OK(fj_mpi_reduce(FJ_SCALAR(&rank), FJ_SUM, FJ_SCALAR(&sum), half, nullptr));
    for (int member = rank % 2; member < rank_count; member += 2)
        expected += member;
    EXPECT(sum == expected, "sum is %d, expected %d", sum, expected);
    EXPECT_OK(fj_mpi_sort(FJ_SCALAR(&sum), MPI_COMM_SELF, nullptr));
    EXPECT_STATUS(fj_mpi_sort(FJ_SCALAR(&sum), MPI_COMM_NULL, nullptr), FJ_EINVAL, "MPI_COMM_NULL");
    EXPECT_STATUS(fj_mpi_sort(FJ_SCALAR(&sum), intercommunicator, nullptr), FJ_EINVAL,
                  "intercommunicator");
    MPI_Comm_free(&intercommunicator);
    MPI_Comm_free(&half);
}

static unsigned get_common_parallelism(void)
{
    fj_stats stats;
    EXPECT_OK(fj_pool_stats(fj_common_pool(), &stats));
    return stats.parallelism;
}

static void share_cores_on_new_communicator(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    EXPECT_OK(fj_mpi_share_cores(comm));
    MPI_Comm_free(&comm);
}

TEST(ranks_on_one_host_divide_the_default_parallelism)
{
    init_mpi();
    unsetenv("FJ_THREADS");
    unsetenv("OMP_NUM_THREADS");
    EXPECT_OK(fj_pool_set_parallelism(fj_common_pool(), 0));
    unsigned undivided = get_common_parallelism(), total = 0;
    share_cores_on_new_communicator();
    unsigned divided = get_common_parallelism();
    MPI_Allreduce(&divided, &total, 1, MPI_UNSIGNED, MPI_SUM, WORLD);
    EXPECT(total == FJ_MAX_OF(undivided, (unsigned)rank_count), "total parallelism is %u", total);

    EXPECT_OK(fj_pool_set_parallelism(fj_common_pool(), undivided + 1));
    share_cores_on_new_communicator();
    EXPECT(get_common_parallelism() == undivided + 1, "the user's parallelism was changed");
    EXPECT_OK(fj_pool_set_parallelism(fj_common_pool(), divided));
}
