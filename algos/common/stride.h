/* Shuffle-based gather and scatter of elements of `size` bytes that are `stride` bytes apart. */
#ifndef FJ_COMMON_STRIDE_H
#define FJ_COMMON_STRIDE_H

#include <stddef.h>

/* Each copies a prefix of the `count` elements, which may be empty, and returns its length. A
 * kernel that a tier lacks is nullptr. */
struct fj_stride_kernels {
    size_t (*gather)(char *target, const char *source, ptrdiff_t stride, size_t count, size_t size);
    size_t (*scatter)(char *target, ptrdiff_t stride, const char *source, size_t count,
                      size_t size);
};

#endif
