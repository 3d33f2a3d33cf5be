/* Non-temporal stores, which bypass the cache and so need not read the cache line first. They are
 * the same on every tier, so drivers may include this file. */
#ifndef FJ_SIMD_STREAM_H
#define FJ_SIMD_STREAM_H

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* The alignment that stream_store() is fastest at, which is that of malloc(). */
enum { STREAM_ALIGNMENT = 16 };

/* `byte_count` is a constant multiple of 8, and `destination` may be unaligned. The CPU's
 * write-combining buffers merge the stores into whole cache lines. */
[[gnu::always_inline]] static inline void stream_store(char *destination, const void *source,
                                                       size_t byte_count)
{
#ifdef __x86_64__
    if (byte_count % STREAM_ALIGNMENT == 0 &&
        __builtin_expect((uintptr_t)destination % STREAM_ALIGNMENT == 0, 1)) {
        for (size_t offset = 0; offset < byte_count; offset += STREAM_ALIGNMENT) {
            __m128i chunk;
            memcpy(&chunk, (const char *)source + offset, sizeof chunk);
            _mm_stream_si128((__m128i *)(destination + offset), chunk);
        }
        return;
    }
    for (size_t offset = 0; offset < byte_count; offset += 8) {
        long long chunk;
        memcpy(&chunk, (const char *)source + offset, sizeof chunk);
        _mm_stream_si64((long long *)(destination + offset), chunk);
    }
#else
    memcpy(destination, source, byte_count);
#endif
}

/* A release store does not order non-temporal stores, so this must precede one. */
static inline void stream_fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

#endif
