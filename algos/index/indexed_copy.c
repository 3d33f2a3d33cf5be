/* Indexed copies, with software prefetch where a sample of the indices predicts cache misses. */
#include "algos/index/indexed_copy.h"

#include "core/base/macros.h"

/* Replays windows of the indices on a small direct-mapped cache. */
bool fj_has_scattered_indices(const fj_array *view, const fj_array *index, size_t index_bound,
                              size_t cache_size)
{
    enum { WINDOW_COUNT = 4, WINDOW_LENGTH = 64, LINE_COUNT = 128, MIN_SAMPLED_COUNT = 16384 };
    size_t count = fj_view_get_count(index), miss_count = 0;
    size_t distance = FJ_MIN_OF(fj_get_magnitude(view->stride), (size_t)FJ_CACHE_LINE);
    if (distance == 0 || index_bound <= cache_size / distance)
        return false;
    if (count < MIN_SAMPLED_COUNT)
        return true;
    uint64_t lines[LINE_COUNT] = {}, buffer[WINDOW_LENGTH];
    for (size_t window = 0; window < WINDOW_COUNT; window++) {
        size_t begin = count / (2 * WINDOW_COUNT) * (2 * window + 1);
        fj_index_list list = fj_read_index_list(index, begin, WINDOW_LENGTH, buffer);
        for (size_t i = 0; i < WINDOW_LENGTH; i++) {
            uint64_t line = fj_get_listed_index(list, i) * distance / FJ_CACHE_LINE;
            miss_count += lines[line % LINE_COUNT] != line;
            lines[line % LINE_COUNT] = line;
        }
    }
    return miss_count > WINDOW_COUNT * WINDOW_LENGTH / 4;
}

[[gnu::always_inline]] static inline void copy_element(char *element, fj_access access, char *slot,
                                                       size_t size)
{
    memcpy(access == FJ_INPUT ? slot : element, access == FJ_INPUT ? element : slot, size);
}

/* `access`, list.is_wide and `size` are constants. */
[[gnu::always_inline]] static inline void copy_sized(const fj_array *view, fj_access access,
                                                     fj_index_list list, char *block,
                                                     bool should_prefetch, size_t size)
{
    enum { PREFETCH_DISTANCE = 32 }; /* in elements */
    char *data = view->data;
    ptrdiff_t stride = view->stride;
    size_t i = 0;
    if (stride == (ptrdiff_t)size && !should_prefetch) {
#pragma GCC unroll 4
        for (; i < list.count; i++)
            copy_element(data + fj_get_listed_index(list, i) * size, access, block + i * size,
                         size);
    }
    for (; should_prefetch && i + PREFETCH_DISTANCE < list.count; i++) {
        fj_prefetch_cache_line(data, (ptrdiff_t)fj_get_listed_index(list, i + PREFETCH_DISTANCE) *
                                         stride);
        copy_element(data + (ptrdiff_t)fj_get_listed_index(list, i) * stride, access,
                     block + i * size, size);
    }
    for (; i < list.count; i++)
        copy_element(data + (ptrdiff_t)fj_get_listed_index(list, i) * stride, access,
                     block + i * size, size);
}

[[gnu::always_inline]] static inline void copy_listed(const fj_array *view, fj_access access,
                                                      fj_index_list list, char *block,
                                                      bool should_prefetch)
{
    size_t size = fj_get_type_size(view->type);
    if (size == 8)
        copy_sized(view, access, list, block, should_prefetch, 8);
    else if (size == 4)
        copy_sized(view, access, list, block, should_prefetch, 4);
    else if (size == 2)
        copy_sized(view, access, list, block, should_prefetch, 2);
    else
        copy_sized(view, access, list, block, should_prefetch, 1);
}

void fj_copy_indexed(const fj_array *view, fj_access access, fj_index_list list, void *block,
                     bool should_prefetch)
{
    fj_index_list wide = {list.indices, list.count, true}, narrow = {list.indices, list.count};
    size_t size = fj_get_type_size(view->type);
    if (view->rows != 1)
        for (size_t i = 0; i < list.count; i++)
            copy_element(fj_view_get_address(view, fj_get_listed_index(list, i)), access,
                         (char *)block + i * size, size);
    else if (access == FJ_INPUT && list.is_wide)
        copy_listed(view, FJ_INPUT, wide, block, should_prefetch);
    else if (access == FJ_INPUT)
        copy_listed(view, FJ_INPUT, narrow, block, should_prefetch);
    else if (list.is_wide)
        copy_listed(view, FJ_OUTPUT, wide, block, should_prefetch);
    else
        copy_listed(view, FJ_OUTPUT, narrow, block, should_prefetch);
}
