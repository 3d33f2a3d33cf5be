/* Scratch memory that is released when its scope ends, by return or by unwinding. A small buffer
 * serves an allocation from the stack if it fits, and otherwise from the heap. */
#ifndef FJ_COMMON_SMALL_BUFFER_H
#define FJ_COMMON_SMALL_BUFFER_H

#include "core/engine.h"

typedef struct fj_small_buffer {
    void *stack_storage;
    size_t stack_capacity; /* in bytes */
    void *heap_storage;
} fj_small_buffer;

static inline void fj_small_buffer_release(fj_small_buffer *buffer)
{
    if (buffer->heap_storage)
        fj_free_scratch(buffer->heap_storage);
}

/* Declares the small buffer `name`, with `capacity` bytes on the stack. */
#define FJ_SMALL_BUFFER(name, capacity)                                                            \
    alignas(FJ_CACHE_LINE) char name##_storage[capacity];                                          \
    [[gnu::cleanup(fj_small_buffer_release)]] fj_small_buffer name = {name##_storage, capacity}

/* Declares a small buffer that always uses the heap. */
#define FJ_HEAP_BUFFER(name) [[gnu::cleanup(fj_small_buffer_release)]] fj_small_buffer name = {}

/* The buffer's only allocation: uninitialized, and aligned to a cache line. Returns nullptr if it
 * fails or count * size overflows. */
static inline void *fj_small_buffer_allocate(fj_small_buffer *buffer, size_t count, size_t size)
{
    size_t bytes;
    if (buffer->stack_storage && !__builtin_mul_overflow(count, size, &bytes) &&
        bytes <= buffer->stack_capacity)
        return buffer->stack_storage;
    return buffer->heap_storage = fj_allocate_scratch(count, size);
}

#endif
