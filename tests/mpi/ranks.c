/* The fixture of the MPI tests. */
#include "ranks.h"

#include <stdarg.h>
#include <stdio.h>

int rank, rank_count;

static void finalize_mpi(void)
{
    MPI_Finalize();
    EXPECT_STATUS(fj_mpi_share_cores(WORLD), FJ_EINVAL, "after MPI_Finalize()");
}

void init_mpi(void)
{
    if (rank_count != 0)
        return;
    EXPECT_STATUS(fj_mpi_share_cores(WORLD), FJ_EINVAL, "before MPI_Init()");
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &(int){});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &rank_count);
    atexit(finalize_mpi);
}

void abort_all_ranks(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: rank %d: ", file, line, rank);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

fj_range get_random_local_range(size_t count)
{
    fj_range local = {0, 0};
    size_t begin = 0;
    for (int owner = 0; owner < rank_count; owner++) {
        size_t remaining = count - begin, choice = owner + 1 == rank_count ? 1 : test_below(5);
        size_t length = choice == 0 ? 0 : choice == 1 ? remaining : test_below(remaining + 1);
        if (owner == rank)
            local = (fj_range){begin, begin + length};
        begin += length;
    }
    return local;
}

fj_array slice_view(fj_array view, fj_range range)
{
    view.data = fj_view_get_address(&view, range.begin);
    view.columns = range.end - range.begin;
    return view;
}
