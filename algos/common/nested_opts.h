/* The options of a public call that another public call makes on its caller's thread. */
#ifndef FJ_COMMON_NESTED_OPTS_H
#define FJ_COMMON_NESTED_OPTS_H

#include "core/engine.h"

/* Only `call`, the outer one, reports progress. */
static inline fj_opts fj_get_nested_opts(const fj_call *call, unsigned flags)
{
    const fj_opts *opts = call->opts;
    return (fj_opts){opts->pool, flags, opts->max_workers, opts->grain, .cancel = opts->cancel};
}

/* Returns the status of a nested call. The text of a failure then names `call` instead. */
static inline int fj_adopt_nested_status(fj_call *call, int status)
{
    return status == FJ_OK ? FJ_OK : fj_call_fail(call, status, "%s", fj_strerror(status));
}

#endif
