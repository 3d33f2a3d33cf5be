/* Software prefetch for reading. The address, `base` + `offset` bytes, need not be valid. */
#ifndef FJ_SIMD_PREFETCH_H
#define FJ_SIMD_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

typedef enum { FJ_PREFETCH_L1, FJ_PREFETCH_L2 } fj_prefetch_level;

/* One prefetch for every 64 of `byte_count` bytes. Consecutive ranges cover every cache line, but a
 * single unaligned range may miss its last. */
[[gnu::always_inline]] static inline void
fj_prefetch_range(const void *base, ptrdiff_t offset, size_t byte_count, fj_prefetch_level level)
{
    for (size_t done = 0; done < byte_count; done += 64) {
        const void *address = (const void *)((uintptr_t)base + (uintptr_t)offset + done);
        if (level == FJ_PREFETCH_L1)
            __builtin_prefetch(address, 0, 3);
        else
            __builtin_prefetch(address, 0, 2);
    }
}

[[gnu::always_inline]] static inline void fj_prefetch_cache_line(const void *base, ptrdiff_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset));
}

#endif
