/* A parallel madvise(MADV_DONTNEED). */
#include "algos/common/discard.h"

#include <sys/mman.h>

/* Each system call interrupts the process's other threads to flush their TLBs, so there are few. */
enum { MAX_RANGE_COUNT = 16, MIN_RANGE_PAGE_COUNT = 32 };

static int discard_pages(size_t begin, size_t end, void *pages)
{
    madvise((char *)pages + begin * FJ_HUGE_PAGE_SIZE, (end - begin) * FJ_HUGE_PAGE_SIZE,
            MADV_DONTNEED);
    return FJ_OK;
}

int fj_discard_scratch(fj_call *call, void *memory, fj_progress_range progress)
{
    size_t page_count = fj_count_uncached_pages(memory);
    if (page_count < 2 * MIN_RANGE_PAGE_COUNT)
        return FJ_OK;
    size_t range_length = FJ_MAX_OF(fj_div_up(page_count, MAX_RANGE_COUNT), MIN_RANGE_PAGE_COUNT);
    return fj_run(call, &(fj_job){.end = page_count,
                                  .leaf = discard_pages,
                                  .ctx = memory,
                                  .cost_ns = 10'000,
                                  .grain = range_length,
                                  .progress = fj_slice_progress(progress, 1, 1)});
}
