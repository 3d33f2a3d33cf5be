/** @file
 * Histogram, reduce, scan and sort over an array that is distributed across an MPI communicator.
 * Link with `pkg-config --cflags --libs fj-mpi`.
 *
 * The global array is the concatenation of the ranks' local arrays, in rank order. A local array
 * may have any length, including 0. Every function is collective: all ranks pass the same types,
 * operation, bins and flags, or all return #FJ_EINVAL. A failure on one rank is returned on all,
 * and fj_last_error() names the lowest rank that failed. The flags are those of the single-process
 * function, except for #FJ_PER_ROW and #FJ_PER_COLUMN.
 *
 * MPI is called only from the calling thread, so `MPI_THREAD_FUNNELED` is enough. */
#ifndef FJ_MPI_H
#define FJ_MPI_H

#include <fj.h>

#include <mpi.h>

/** An MPI call failed, on a communicator whose error handler returns. Other ranks may not see it.
 */
enum { FJ_EMPI = -1100 };

/** Divides the common pool's parallelism among the ranks of @p comm that run on the same CPUs. The
 * first call on each communicator does so implicitly. Call this on `MPI_COMM_WORLD` if the other
 * calls use subcommunicators, or if libfj is used before them. A parallelism that the user has set
 * is not changed. */
FJ_API int fj_mpi_share_cores(MPI_Comm comm);

/** As fj_histogram(). Every rank gets the whole table. */
FJ_API int fj_mpi_histogram(fj_array values, fj_bins bins, uint64_t *counts, fj_outside *outside,
                            MPI_Comm comm, const fj_opts *opts);

/** As fj_histogram_weighted(). Every rank gets the same sums, whose bits depend only on the
 * local arrays. */
FJ_API int fj_mpi_histogram_weighted(fj_array values, fj_array weights, fj_bins bins, double *sums,
                                     fj_outside *outside, MPI_Comm comm, const fj_opts *opts);

/** As fj_bins_fit(). Every rank gets the same bins. */
FJ_API int fj_mpi_bins_fit(fj_array values, size_t count, fj_bins *bins, MPI_Comm comm,
                           const fj_opts *opts);

/** As fj_reduce(). Every rank gets the same result, and indices refer to the global array.
 * The bits of floating-point results depend only on the local arrays, and with #FJ_EXACT only on
 * the global values. */
FJ_API int fj_mpi_reduce(fj_array values, fj_op op, fj_array result, MPI_Comm comm,
                         const fj_opts *opts);

/** As fj_scan(), with @p out this rank's part of the outputs. With #FJ_EXCLUSIVE it may be one
 * longer on any rank, and ends in the running value after that rank's inputs. */
FJ_API int fj_mpi_scan(fj_array in, fj_op op, fj_array out, MPI_Comm comm, const fj_opts *opts);

/** As fj_sort(). Each local array keeps its length. After a failure the local arrays together still
 * hold every key. It allocates one copy of @p keys, or two if that is not contiguous and aligned.
 */
FJ_API int fj_mpi_sort(fj_array keys, MPI_Comm comm, const fj_opts *opts);

#endif
