/** @file
 * Private: the functions that libfj exports for the separate library fj-mpi. */
#ifndef FJ_MPI_SUPPORT_H
#define FJ_MPI_SUPPORT_H

#include <fj/reduce.h>

/** @cond */
/* Sets fj_last_error() to "FUNCTION: " and the text, and returns status. */
FJ_API int fj_fail_(int status, const char *function, const char *text);

/* These check arguments as `function` would, and have no other effect. */
FJ_API int fj_check_opts_(const char *function, const fj_opts *opts, unsigned allowed_flags);
FJ_API int fj_check_view_(const char *function, const char *argument, fj_array view,
                          bool is_output);
FJ_API int fj_check_scan_(const char *function, fj_array in, fj_op op, fj_array out,
                          const fj_opts *opts);

/* Sums the floating-point `values` that are not NaN, without rounding. */
struct fj_exact_total;
FJ_API int fj_sum_exactly_(const char *function, fj_array values, struct fj_exact_total *total,
                           const fj_opts *opts);
/** @endcond */

#endif
