/* Strided gather and scatter between a view and a contiguous block. */
#include <string.h>

#include "algos/common/dispatch.h"
#include "algos/common/record_copy.h"
#include "algos/common/stride.h"
#include "algos/common/view.h"

#define BYTE_TYPE(X, name) X(name, u8)
FJ_KERNEL_TABLE(fj_stride_kernels, BYTE_TYPE);

enum {
    MIN_SHUFFLE_COUNT = 48,   /* amortizes computing the shuffle indices */
    MAX_SHUFFLE_STRIDE = 40,  /* in bytes; above it, a vector holds too few elements */
    MIN_ROW_WISE_LENGTH = 16, /* shorter strided rows are copied column by column, */
    TILE_ROW_COUNT = 128,     /* in tiles that stay in the L1 cache */
};

typedef struct strided_pointer {
    char *address;
    ptrdiff_t stride;
} strided_pointer;

static strided_pointer advance_pointer(strided_pointer pointer, size_t count)
{
    return (strided_pointer){pointer.address + (ptrdiff_t)count * pointer.stride, pointer.stride};
}

/* Inlined with a constant `size`, so that each memcpy() is one move. */
[[gnu::always_inline]] static inline void
copy_scalars(strided_pointer target, strided_pointer source, size_t count, size_t size)
{
    size_t prefetch_distance =
        (size_t)source.stride * (fj_get_magnitude(source.stride) <= FJ_CACHE_LINE ? 256 : 32);
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const char *from = advance_pointer(source, i).address;
        char *to = advance_pointer(target, i).address;
        uintptr_t prefetch_address = (uintptr_t)from + prefetch_distance;
        __builtin_prefetch((const void *)prefetch_address);
        __builtin_prefetch((const void *)(prefetch_address + 2 * (size_t)source.stride));
        for (ptrdiff_t k = 0; k < 4; k++)
            memcpy(to + k * target.stride, from + k * source.stride, size);
    }
    for (; i < count; i++)
        memcpy(advance_pointer(target, i).address, advance_pointer(source, i).address, size);
}

/* Returns the length of the prefix that it copied. */
static size_t copy_with_shuffles(strided_pointer target, strided_pointer source, size_t count,
                                 size_t size)
{
    const struct fj_stride_kernels *kernels = FJ_KERNELS(fj_stride_kernels, FJ_U8);
    if (kernels->gather && target.stride == (ptrdiff_t)size)
        return kernels->gather(target.address, source.address, source.stride, count, size);
    if (kernels->scatter && source.stride == (ptrdiff_t)size)
        return kernels->scatter(target.address, target.stride, source.address, count, size);
    return 0;
}

static void copy_strided(strided_pointer target, strided_pointer source, size_t count, size_t size)
{
    if (target.stride == source.stride && target.stride == (ptrdiff_t)size) {
        memcpy(target.address, source.address, count * size);
        return;
    }
    if (count >= MIN_SHUFFLE_COUNT && fj_get_magnitude(target.stride) <= MAX_SHUFFLE_STRIDE &&
        fj_get_magnitude(source.stride) <= MAX_SHUFFLE_STRIDE) {
        if (target.stride < 0) {
            target = (strided_pointer){advance_pointer(target, count - 1).address, -target.stride};
            source = (strided_pointer){advance_pointer(source, count - 1).address, -source.stride};
        }
        size_t copied_count = copy_with_shuffles(target, source, count, size);
        if (copied_count == count)
            return;
        target = advance_pointer(target, copied_count);
        source = advance_pointer(source, copied_count);
        count -= copied_count;
    }
    if (size == 1)
        copy_scalars(target, source, count, 1);
    else if (size == 2)
        copy_scalars(target, source, count, 2);
    else if (size == 4)
        copy_scalars(target, source, count, 4);
    else
        copy_scalars(target, source, count, 8);
}

static inline void transfer_strided(strided_pointer view, strided_pointer block, size_t count,
                                    size_t size, fj_access access)
{
    if (access == FJ_INPUT)
        copy_strided(block, view, count, size);
    else
        copy_strided(view, block, count, size);
}

[[gnu::always_inline]] static inline void
transfer_block(const fj_array *view, size_t begin, size_t count, char *block, fj_access access)
{
    if (count == 0)
        return;
    size_t size = fj_get_type_size(view->type), columns = view->columns;
    size_t row = view->rows == 1 ? 0 : begin / columns;
    bool has_short_rows = view->stride == (ptrdiff_t)size && columns > 1 &&
                          columns * size <= FJ_MAX_INLINE_RECORD_SIZE;
    for (size_t column = begin - row * columns, copied_count; count != 0; column = 0) {
        char *first =
            (char *)view->data + (ptrdiff_t)row * view->pitch + (ptrdiff_t)column * view->stride;
        if (has_short_rows && column == 0 && count >= columns) {
            size_t row_count = count / columns, row_size = columns * size;
            if (access == FJ_INPUT)
                fj_copy_strided(block, row_size, first, (size_t)view->pitch, row_count, row_size);
            else
                fj_copy_strided(first, (size_t)view->pitch, block, row_size, row_count, row_size);
            copied_count = row_count * columns;
            row += row_count;
        } else if (columns < MIN_ROW_WISE_LENGTH && column == 0 && count > columns * columns) {
            size_t row_count = FJ_MIN_OF(count / columns, TILE_ROW_COUNT);
            for (size_t k = 0; k < columns; k++)
                transfer_strided(
                    (strided_pointer){first + (ptrdiff_t)k * view->stride, view->pitch},
                    (strided_pointer){block + k * size, (ptrdiff_t)(columns * size)}, row_count,
                    size, access);
            copied_count = row_count * columns;
            row += row_count;
        } else {
            copied_count = FJ_MIN_OF(count, columns - column);
            transfer_strided((strided_pointer){first, view->stride},
                             (strided_pointer){block, (ptrdiff_t)size}, copied_count, size, access);
            row++;
        }
        block += copied_count * size;
        count -= copied_count;
    }
}

void fj_view_gather(const fj_array *view, size_t begin, size_t count, void *block)
{
    transfer_block(view, begin, count, block, FJ_INPUT);
}

void fj_view_scatter(const fj_array *view, size_t begin, size_t count, const void *block)
{
    transfer_block(view, begin, count, (char *)block, FJ_OUTPUT);
}
