/* oneTBB's parallel_sort peer. */
#include <tbb/parallel_sort.h>

#include "job.h"

/* Requires uint64_t keys. */
PEER(sort)
{
    auto *keys = static_cast<uint64_t *>(job->out);
    tbb::parallel_sort(keys, keys + job->n);
}
