/* The saxpy peer on pthreadpool. */
#include <pthreadpool.h>

#include "loop_workloads.h"

static void saxpy_tile(void *job, size_t begin, size_t length)
{
    saxpy_range(job, begin, begin + length);
}

/* One tile for each thread, which is its fastest for an even loop. */
PEER(saxpy)
{
    static pthreadpool_t pool;
    if (!pool)
        pool = pthreadpool_create(job->threads);
    size_t tile = (job->n / job->threads + 16) / 16 * 16;
    pthreadpool_parallelize_1d_tile_1d(pool, saxpy_tile, job, job->n, tile, 0);
}
