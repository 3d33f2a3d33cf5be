/* A parallel memset(). */
#include "algos/common/clear.h"

static int clear_bytes(size_t begin, size_t end, void *table)
{
    memset((char *)table + begin, 0, end - begin);
    return FJ_OK;
}

int fj_clear_in_parallel(fj_call *call, void *table, size_t size, fj_progress_range progress)
{
    return fj_run(call, &(fj_job){.end = size,
                                  .leaf = clear_bytes,
                                  .ctx = table,
                                  .block = 64 << 10,
                                  .progress = fj_slice_progress(progress, 0, 0),
                                  .cost_ns = 0.02F});
}
