/* The private exports for fj-mpi. */
#include <fj/mpi_support.h>

#include "algos/common/view.h"

int fj_fail_(int status, const char *function, const char *text)
{
    return fj_call_fail(&(fj_call){.name = function}, status, "%s", text);
}

int fj_check_opts_(const char *function, const fj_opts *opts, unsigned allowed_flags)
{
    FJ_SCOPED_CALL call;
    return fj_call_begin(&call, function, opts, allowed_flags);
}

int fj_check_view_(const char *function, const char *argument, fj_array view, bool is_output)
{
    return fj_view_check(&(fj_call){.name = function}, argument, &view,
                         is_output ? FJ_OUTPUT : FJ_INPUT);
}
