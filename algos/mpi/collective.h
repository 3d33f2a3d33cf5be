/* One rank's state in a collective call.
 *
 * A rank that returned early would leave the others blocked in the next collective. So a failure is
 * only recorded in `status`, which skips the rank's remaining local steps, and every local step is
 * followed by fj_allreduce_status() before any other communication. */
#ifndef FJ_MPI_COLLECTIVE_H
#define FJ_MPI_COLLECTIVE_H

#include <fj/mpi.h>

#include "algos/common/mpi_helpers.h"

typedef struct fj_collective {
    const char *name;
    MPI_Comm comm;
    int rank, rank_count;
    int status; /* the first failure */
    unsigned flags;
    uint64_t argument_hash; /* of the arguments that must be equal on all ranks */

    /* Private to collective.c. */
    fj_opts caller_opts;
    fj_fp_control caller_fp_control;
    bool can_communicate, is_in_callback, has_scope;
    fj_scope scope; /* keeps caller_opts.pool alive between local steps */
    struct fj_allocation *allocations;
} fj_collective;

/* Declares a collective, which fj_collective_begin() must initialize. It is released when its scope
 * ends, by return or by unwinding. */
#define FJ_SCOPED_COLLECTIVE [[gnu::cleanup(fj_collective_release)]] fj_collective

/* Checks `comm` and `opts`, and selects the standard floating-point control state. */
void fj_collective_begin(fj_collective *collective, const char *name, MPI_Comm comm,
                         const fj_opts *opts, unsigned allowed_flags);
void fj_collective_release(fj_collective *collective);

/* The caller's options with `flags`, for a local step. */
fj_opts fj_get_local_opts(fj_collective *collective, unsigned flags);

/* Records a failure and its error text, unless one is recorded already. */
[[gnu::format(printf, 3, 4)]] void fj_collective_fail(fj_collective *collective, int status,
                                                      const char *format, ...);

/* Checks a view argument, and returns whether the collective is still without a failure. */
bool fj_collective_check_view(fj_collective *collective, const char *name, fj_array view,
                              bool is_output);

void fj_hash_argument(fj_collective *collective, uint64_t value);

/* Uninitialized memory that the collective owns, or nullptr after any failure. */
void *fj_collective_allocate(fj_collective *collective, size_t count, size_t size);

/* Records the return code of an MPI call. Returns whether it is MPI_SUCCESS. */
bool fj_check_mpi(fj_collective *collective, int code);

/* Sets every rank's status to that of the lowest failed rank, or to FJ_EINVAL if the argument
 * hashes differ, and returns it. */
int fj_allreduce_status(fj_collective *collective);

/* Calls fj_allreduce_status(), then gathers `size` bytes from each rank. nullptr on failure. */
void *fj_allgather(fj_collective *collective, const void *local, size_t size);

/* Sums a short array over all ranks. Returns false if MPI fails. */
bool fj_allreduce_counts(fj_collective *collective, const uint64_t *local, uint64_t *totals,
                         int count);

/* The work of fj_mpi_share_cores(), done once for each communicator. */
void fj_partition_cpus(fj_collective *collective);

#endif
