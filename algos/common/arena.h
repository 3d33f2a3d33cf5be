/* A bump allocator that lays out several arrays in one allocation, in two passes:
 *
 *     fj_arena arena = {};
 *     assign_arrays(state, &arena);            // measures
 *     if (!fj_arena_reserve(&arena, &buffer))
 *         return FJ_ENOMEM;
 *     assign_arrays(state, &arena);            // assigns the addresses
 *
 * `(fj_arena){memory}` lays out arrays in memory that was measured before. */
#ifndef FJ_COMMON_ARENA_H
#define FJ_COMMON_ARENA_H

#include <stdckdint.h>

#include "algos/common/small_buffer.h"

typedef struct fj_arena {
    char *base;  /* nullptr while measuring */
    size_t size; /* bytes allocated so far; SIZE_MAX after an overflow */
} fj_arena;

/* `bytes` must not exceed PTRDIFF_MAX. */
static inline size_t fj_round_up_to_cache_line(size_t bytes)
{
    return (bytes + FJ_CACHE_LINE - 1) & -(size_t)FJ_CACHE_LINE;
}

/* The stride between per-slot tables of `size` bytes. The page between them keeps one core's
 * hardware prefetcher off the cache lines that another core is writing. */
static inline size_t fj_get_slot_stride(size_t size, unsigned slot_count)
{
    return fj_round_up_to_cache_line(size) + (slot_count > 1 ? 4096 : 0);
}

/* Returns the next array, which starts on its own cache line, or nullptr while measuring. */
static inline void *fj_arena_allocate(fj_arena *arena, size_t count, size_t size)
{
    size_t offset = arena->size, end;
    bool overflows = ckd_mul(&end, count, size) || ckd_add(&end, end, offset) || end > PTRDIFF_MAX;
    arena->size = overflows ? SIZE_MAX : fj_round_up_to_cache_line(end);
    return arena->base ? arena->base + offset : nullptr;
}

/* Allocates the measured size from `buffer`, which owns it, and rewinds. False if that fails. */
static inline bool fj_arena_reserve(fj_arena *arena, fj_small_buffer *buffer)
{
    *arena = (fj_arena){fj_small_buffer_allocate(buffer, arena->size, 1)};
    return arena->base != nullptr;
}

#endif
