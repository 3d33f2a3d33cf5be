/* The drivers' access to the fence of the kernels' non-temporal stores. */
#include "algos/scan/kernels.h"
#include "algos/simd/stream.h"

static_assert((int)FJ_SCAN_STREAM_ALIGNMENT == STREAM_ALIGNMENT);

void fj_scan_fence_stores(void)
{
    stream_fence();
}
