/* The saxpy peer on oneTBB. */
#include <tbb/parallel_for.h>

#include "loop_workloads.h"

// The static partitioner is TBB's fastest for an even loop that repeats.
PEER(saxpy)
{
    tbb::parallel_for(
        tbb::blocked_range<size_t>(0, job->n),
        [job](const auto &range) { saxpy_range(job, range.begin(), range.end()); },
        tbb::static_partitioner());
}
