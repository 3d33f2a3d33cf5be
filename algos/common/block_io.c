/* The converting paths of the block reader and writer. Contiguous elements are converted in place,
 * and others through a staging buffer that stays in the L1 cache. */
#include "algos/common/block_io.h"

#include "algos/common/convert.h"

enum {
    STAGING_LENGTH = 512,
    MIN_DIRECT_ROW_LENGTH = 64, /* amortizes one kernel call for each row */
};

typedef struct chunk {
    size_t count;
    bool is_contiguous; /* otherwise it must be staged */
} chunk;

/* The longest prefix of [begin, begin + count) that one kernel call converts. */
static inline chunk get_next_chunk(const fj_array *view, size_t begin, size_t count)
{
    if (fj_view_is_range_contiguous(view, begin, count))
        return (chunk){count, true};
    if (fj_view_has_unit_stride(view) && view->columns >= MIN_DIRECT_ROW_LENGTH)
        return (chunk){view->columns - begin % view->columns, true};
    return (chunk){FJ_MIN_OF(count, STAGING_LENGTH), false};
}

void fj_copy_block(const fj_array *view, size_t begin, size_t count, fj_type type, void *buffer)
{
    if (fj_is_same_representation(view->type, type)) {
        fj_view_gather(view, begin, count, buffer);
        return;
    }
    fj_widen_fn *widen = fj_get_conversion_kernels(view->type)->widen_to[type];
    alignas(FJ_CACHE_LINE) char staging[STAGING_LENGTH * sizeof(uint64_t)];
    for (size_t offset = 0; offset < count;) {
        chunk next = get_next_chunk(view, begin + offset, count - offset);
        if (!next.is_contiguous)
            fj_view_gather(view, begin + offset, next.count, staging);
        widen(next.is_contiguous ? fj_view_get_address(view, begin + offset) : staging, next.count,
              (char *)buffer + offset * fj_get_type_size(type));
        offset += next.count;
    }
}

bool fj_narrow_block(const fj_array *view, size_t begin, size_t count, fj_type type,
                     const void *values)
{
    fj_narrow_fn *narrow = fj_get_conversion_kernels(view->type)->narrow_from[type];
    alignas(FJ_CACHE_LINE) char staging[STAGING_LENGTH * sizeof(uint64_t)];
    bool is_in_range = true;
    for (size_t offset = 0; offset < count;) {
        chunk next = get_next_chunk(view, begin + offset, count - offset);
        is_in_range &=
            narrow((const char *)values + offset * fj_get_type_size(type), next.count,
                   next.is_contiguous ? fj_view_get_address(view, begin + offset) : staging);
        if (!next.is_contiguous)
            fj_view_scatter(view, begin + offset, next.count, staging);
        offset += next.count;
    }
    return is_in_range;
}
