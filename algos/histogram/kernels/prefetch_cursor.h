/* Incremental software prefetch through an fj_prefetch_cursor. */
#ifndef FJ_HISTOGRAM_PREFETCH_CURSOR_H
#define FJ_HISTOGRAM_PREFETCH_CURSOR_H

#include "algos/histogram/kernels.h"
#include "algos/simd/prefetch.h"

static inline void fj_prefetch_step(fj_prefetch_cursor *cursor)
{
    fj_prefetch_cache_line((const void *)cursor->first, 0);
    fj_prefetch_cache_line((const void *)cursor->second, 0);
    cursor->first += cursor->first_step;
    cursor->second += cursor->second_step;
}

static inline void fj_skip_steps(fj_prefetch_cursor *cursor, size_t step_count)
{
    cursor->first += step_count * cursor->first_step;
    cursor->second += step_count * cursor->second_step;
}

[[gnu::always_inline]] static inline void fj_prefetch_slices(uintptr_t first, size_t distance,
                                                             size_t size)
{
    for (size_t offset = 0; offset < size; offset += FJ_CACHE_LINE)
        for (size_t slice = 0; slice < FJ_SLICE_COUNT; slice++)
            fj_prefetch_cache_line((const void *)first, (ptrdiff_t)(slice * distance + offset));
}

/* Prefetches line `line` of a block in FJ_FUSED_SLICE_COUNT slices, one line of each in turn. */
static inline void fj_prefetch_fused_line(const fj_prefetch_cursor *cursor, size_t line)
{
    fj_prefetch_cache_line((const void *)cursor->first,
                           (ptrdiff_t)(line % FJ_FUSED_SLICE_COUNT * cursor->slice_distance +
                                       line / FJ_FUSED_SLICE_COUNT * FJ_CACHE_LINE));
}

/* Advances by step_count steps, with one prefetch for each cache line. */
static inline void fj_prefetch_steps(fj_prefetch_cursor *cursor, size_t step_count)
{
    size_t first_size = step_count * cursor->first_step;
    size_t second_size = step_count * cursor->second_step;
    if (cursor->slice_distance != 0) {
        fj_prefetch_slices(cursor->first, cursor->slice_distance, first_size);
        fj_prefetch_slices(cursor->second, cursor->slice_distance, second_size);
    } else {
        fj_prefetch_range((const void *)cursor->first, 0, first_size, FJ_PREFETCH_L1);
        if (cursor->second != cursor->first)
            fj_prefetch_range((const void *)cursor->second, 0, second_size, FJ_PREFETCH_L1);
    }
    fj_skip_steps(cursor, step_count);
}

#endif
