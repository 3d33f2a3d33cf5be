/* The life cycle of a collective call, and the propagation of one rank's failure to all ranks. */
#include "algos/mpi/collective.h"

#include <sched.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ERROR_LENGTH = 252 };

struct fj_allocation {
    struct fj_allocation *next;
    max_align_t data[];
};

void fj_collective_fail(fj_collective *collective, int status, const char *format, ...)
{
    if (collective->status)
        return;
    char text[MAX_ERROR_LENGTH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    collective->status = fj_fail_(status, collective->name, text);
}

/* fj_last_error() without its function name, which may be that of a local step. */
static const char *get_error_detail(void)
{
    const char *text = fj_last_error(), *separator = strstr(text, ": ");
    return separator ? separator + strlen(": ") : text;
}

bool fj_check_mpi(fj_collective *collective, int code)
{
    if (code == MPI_SUCCESS)
        return true;
    char text[MPI_MAX_ERROR_STRING] = "MPI failed";
    MPI_Error_string(code, text, &(int){});
    collective->status = fj_fail_(FJ_EMPI, collective->name, text);
    collective->can_communicate = false;
    return false;
}

/* Completes a nonblocking collective that returned `code`. MPI_Wait() may spin without yielding,
 * which costs a time slice where ranks outnumber cores. */
static bool wait_for_request(fj_collective *collective, int code, MPI_Request *request)
{
    enum { POLLS_PER_YIELD = 16 };
    int is_complete = 0;
    for (unsigned poll_count = 1; code == MPI_SUCCESS && !is_complete; poll_count++) {
        if (poll_count % POLLS_PER_YIELD == 0)
            sched_yield();
        code = MPI_Test(request, &is_complete, MPI_STATUS_IGNORE);
    }
    return fj_check_mpi(collective, code);
}

/* A communicator from an MPI-4 session is valid without MPI_Init(), and after MPI_Finalize().
 * MPI_VERSION does not identify support: Open MPI 5 has sessions, and reports 3. */
static bool is_mpi_active([[maybe_unused]] MPI_Comm comm)
{
#ifdef MPI_SESSION_NULL
    if (comm != MPI_COMM_WORLD && comm != MPI_COMM_SELF)
        return true;
#endif
    int is_initialized = 0, is_finalized = 0;
    MPI_Initialized(&is_initialized);
    MPI_Finalized(&is_finalized);
    return is_initialized && !is_finalized;
}

static void attach_communicator(fj_collective *collective)
{
    MPI_Comm comm = collective->comm;
    int is_intercommunicator = 0;
    if (comm == MPI_COMM_NULL)
        fj_collective_fail(collective, FJ_EINVAL, "comm is MPI_COMM_NULL");
    else if (!is_mpi_active(comm))
        fj_collective_fail(collective, FJ_EINVAL,
                           "comm is not valid before MPI_Init() or after MPI_Finalize()");
    else if (fj_check_mpi(collective, MPI_Comm_test_inter(comm, &is_intercommunicator)) &&
             is_intercommunicator)
        fj_collective_fail(collective, FJ_EINVAL,
                           "comm is an intercommunicator, but must be an intracommunicator");
    collective->can_communicate =
        !collective->status && fj_check_mpi(collective, MPI_Comm_rank(comm, &collective->rank)) &&
        fj_check_mpi(collective, MPI_Comm_size(comm, &collective->rank_count));
}

void fj_collective_begin(fj_collective *collective, const char *name, MPI_Comm comm,
                         const fj_opts *opts, unsigned allowed_flags)
{
    *collective = (fj_collective){.name = name,
                                  .comm = comm,
                                  .rank_count = 1,
                                  .flags = opts ? opts->flags : 0,
                                  .caller_opts = opts ? *opts : (fj_opts){},
                                  .caller_fp_control = fj_switch_fp_control(FJ_STANDARD_FP_CONTROL),
                                  .has_scope = opts && opts->pool};
    for (const char *character = name; *character; character++)
        fj_hash_argument(collective, (unsigned char)*character);
    fj_hash_argument(collective, collective->flags);

    int status = collective->has_scope
                     ? fj_scope_begin(&collective->scope, FJ_OPTS(.pool = opts->pool))
                     : FJ_OK;
    if (!status)
        status = fj_check_opts_(name, opts, allowed_flags);
    attach_communicator(collective);
    if (collective->can_communicate)
        fj_partition_cpus(collective);
    if (!collective->status)
        collective->status = status;
}

/* fj_scope_end() replaces the error text if the pool was stopped. */
static void end_scope(fj_collective *collective)
{
    char detail[MAX_ERROR_LENGTH] = "";
    if (collective->status)
        snprintf(detail, sizeof detail, "%s", get_error_detail());
    if (fj_scope_end(&collective->scope) && collective->status)
        fj_fail_(collective->status, collective->name, detail);
}

void fj_collective_release(fj_collective *collective)
{
    if (collective->is_in_callback) {
        fj_collective_fail(collective, FJ_ECANCELED, "opts->progress unwound the stack");
        fj_allreduce_status(collective);
    }
    for (struct fj_allocation *block = collective->allocations, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    if (collective->has_scope)
        end_scope(collective);
    fj_switch_fp_control(collective->caller_fp_control);
}

/* Leaves is_in_callback set if the callback unwinds. */
static int forward_progress(double fraction, void *ctx)
{
    fj_collective *collective = ctx;
    collective->is_in_callback = true;
    fj_switch_fp_control(collective->caller_fp_control);
    int status = collective->caller_opts.progress(fraction, collective->caller_opts.progress_ctx);
    fj_switch_fp_control(FJ_STANDARD_FP_CONTROL);
    collective->is_in_callback = false;
    return status;
}

fj_opts fj_get_local_opts(fj_collective *collective, unsigned flags)
{
    fj_opts opts = collective->caller_opts;
    opts.flags = flags;
    opts.progress = opts.progress ? forward_progress : nullptr;
    opts.progress_ctx = collective;
    return opts;
}

bool fj_collective_check_view(fj_collective *collective, const char *name, fj_array view,
                              bool is_output)
{
    if (!collective->status)
        collective->status = fj_check_view_(collective->name, name, view, is_output);
    return !collective->status;
}

void fj_hash_argument(fj_collective *collective, uint64_t value)
{
    uint64_t hash = (collective->argument_hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    collective->argument_hash = hash ^ hash >> 29;
}

void *fj_collective_allocate(fj_collective *collective, size_t count, size_t size)
{
    if (collective->status)
        return nullptr;
    size_t bytes;
    struct fj_allocation *block =
        ckd_mul(&bytes, count, size) || ckd_add(&bytes, bytes, sizeof *block) ? nullptr
                                                                              : malloc(bytes);
    if (!block) {
        fj_collective_fail(collective, FJ_ENOMEM, "cannot allocate %zu x %zu bytes", count, size);
        return nullptr;
    }
    block->next = collective->allocations;
    collective->allocations = block;
    return block->data;
}

static void broadcast_failure(fj_collective *collective, int failed_rank)
{
    struct {
        int status;
        char text[MAX_ERROR_LENGTH];
    } failure = {collective->status, ""};
    snprintf(failure.text, sizeof failure.text, "rank %d: %s", failed_rank, get_error_detail());
    MPI_Request request;
    int code =
        MPI_Ibcast(&failure, sizeof failure, MPI_BYTE, failed_rank, collective->comm, &request);
    if (wait_for_request(collective, code, &request))
        collective->status = fj_fail_(failure.status, collective->name, failure.text);
}

int fj_allreduce_status(fj_collective *collective)
{
    if (!collective->can_communicate || (collective->rank_count == 1 && !collective->status))
        return collective->status;
    /* min(hash) equals -min(-hash) only if all ranks have the same hash. */
    int64_t hash = (int64_t)(collective->argument_hash >> 1), minima[3];
    int64_t local[3] = {collective->status ? collective->rank : INT64_MAX, hash, -hash};
    MPI_Request request;
    int code = MPI_Iallreduce(local, minima, 3, MPI_INT64_T, MPI_MIN, collective->comm, &request);
    if (!wait_for_request(collective, code, &request))
        return collective->status;
    if (minima[0] != INT64_MAX)
        broadcast_failure(collective, (int)minima[0]);
    else if (minima[1] != -minima[2])
        fj_collective_fail(collective, FJ_EINVAL,
                           "the ranks differ in the function, a type, op, bins or opts->flags");
    /* Every rank now knows of a failure, so later reductions of the status are skipped. */
    collective->can_communicate = !collective->status;
    return collective->status;
}

void *fj_allgather(fj_collective *collective, const void *local, size_t size)
{
    void *gathered = fj_collective_allocate(collective, (size_t)collective->rank_count, size);
    if (fj_allreduce_status(collective))
        return nullptr;
    if (gathered && collective->rank_count == 1)
        return memcpy(gathered, local, size);
    MPI_Request request;
    int code = MPI_Iallgather(local, (int)size, MPI_BYTE, gathered, (int)size, MPI_BYTE,
                              collective->comm, &request);
    return wait_for_request(collective, code, &request) ? gathered : nullptr;
}

bool fj_allreduce_counts(fj_collective *collective, const uint64_t *local, uint64_t *totals,
                         int count)
{
    MPI_Request request;
    int code =
        MPI_Iallreduce(local, totals, count, MPI_UINT64_T, MPI_SUM, collective->comm, &request);
    return wait_for_request(collective, code, &request);
}
