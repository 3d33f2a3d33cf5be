/* Validation of fj_opts, for loops and for trees of tasks. */
#ifndef FJ_SCHEDULER_OPTIONS_H
#define FJ_SCHEDULER_OPTIONS_H

#include "core/scheduler/pool_internal.h"

/* Fails on a flag outside allowed_flags, on contradictory flags, and on a cancel token that is
 * already set. */
int fj_check_options(const fj_opts *opts, unsigned allowed_flags, const char *function);

/* Enters `pool`, which is opts->pool or the default one, or fails with FJ_ESHUTDOWN. */
int fj_admit_call(fj_pool_context *storage, fj_pool *pool, const char *function);

#endif
