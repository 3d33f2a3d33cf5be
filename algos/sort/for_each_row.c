/* Short rows take one thread each, and long rows take all threads in sequence. */
#include "algos/sort/for_each_row.h"

#include "algos/sort/keys/sorter.h"

typedef struct row_job {
    fj_call *call;
    fj_array matrix;
    fj_row_fn *process;
    void *ctx;
} row_job;

static int process_in_sequence(const row_job *job, fj_call *call, size_t begin, size_t end)
{
    double row_fraction = 1 / (double)job->matrix.rows;
    int status = FJ_OK;
    for (size_t row = begin; row < end && !status; row++) {
        fj_array values = fj_view_get_row(job->matrix, row);
        fj_progress_range progress = fj_slice_progress(
            (fj_progress_range){}, (double)row * row_fraction, (double)(row + 1) * row_fraction);
        status = job->process(job->ctx, &(fj_row_task){call, &values, row, progress});
    }
    return status;
}

static int process_short_rows(size_t begin, size_t end, void *ctx)
{
    const row_job *job = ctx;
    fj_serial_call serial_call;
    return process_in_sequence(job, fj_begin_serial_call(&serial_call, job->call), begin, end);
}

int fj_for_each_row_slow(fj_call *call, const fj_array *view, fj_row_fn *process, void *ctx)
{
    row_job job = {call, call->flags & FJ_PER_ROW ? *view : fj_view_transpose(*view), process, ctx};
    if (!fj_should_sort_rows_concurrently(call, job.matrix.rows, job.matrix.columns))
        return process_in_sequence(&job, call, 0, job.matrix.rows);
    return fj_run(call, &(fj_job){.end = job.matrix.rows,
                                  .leaf = process_short_rows,
                                  .ctx = &job,
                                  .site = (uintptr_t)process,
                                  .cost_ns = 4,
                                  .elements_per_index = job.matrix.columns + 8});
}
