/* Copying records of any size with two fixed-width moves that overlap, as memmove() does. */
#ifndef FJ_COMMON_RECORD_COPY_H
#define FJ_COMMON_RECORD_COPY_H

#include <string.h>

/* In bytes. Larger records take a call of memcpy(). */
enum { FJ_MAX_INLINE_RECORD_SIZE = 128 };

/* `width` is a constant from FJ_DISPATCH_MOVE_WIDTH(). */
[[gnu::always_inline]] static inline void fj_copy_record(char *target, const char *source,
                                                         size_t size, size_t width)
{
    memcpy(target, source, width == 0 ? size : width);
    if (width != 0 && size != width)
        memcpy(target + size - width, source + size - width, width);
}

/* Calls the inline `function` with the arguments, then the move width for `size` bytes. */
#define FJ_DISPATCH_MOVE_WIDTH(size, function, ...)                                                \
    ((size) < 2                            ? function(__VA_ARGS__, 1)                              \
     : (size) < 4                          ? function(__VA_ARGS__, 2)                              \
     : (size) < 8                          ? function(__VA_ARGS__, 4)                              \
     : (size) < 16                         ? function(__VA_ARGS__, 8)                              \
     : (size) < 32                         ? function(__VA_ARGS__, 16)                             \
     : (size) < 64                         ? function(__VA_ARGS__, 32)                             \
     : (size) <= FJ_MAX_INLINE_RECORD_SIZE ? function(__VA_ARGS__, 64)                             \
                                           : function(__VA_ARGS__, 0))

[[gnu::always_inline]] static inline void
fj_copy_strided_with_width(char *target, size_t target_stride, const char *source,
                           size_t source_stride, size_t count, size_t size, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        fj_copy_record(target + (ptrdiff_t)(i * target_stride),
                       source + (ptrdiff_t)(i * source_stride), size, width);
}

/* Copies `count` fields of `size` bytes between two arrays of records. A stride may be a negative
 * number converted to size_t. */
static inline void fj_copy_strided(void *target, size_t target_stride, const void *source,
                                   size_t source_stride, size_t count, size_t size)
{
    if (target_stride == size && source_stride == size)
        memcpy(target, source, count * size);
    else
        FJ_DISPATCH_MOVE_WIDTH(size, fj_copy_strided_with_width, target, target_stride, source,
                               source_stride, count, size);
}

#endif
