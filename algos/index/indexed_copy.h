/* The inner loops of gather and scatter: between a contiguous block and indexed elements of a view.
 */
#ifndef FJ_INDEX_INDEXED_COPY_H
#define FJ_INDEX_INDEXED_COPY_H

#include "algos/common/block_io.h"

/* Valid indices of one view. */
typedef struct fj_index_list {
    const void *indices;
    size_t count;
    bool is_wide; /* they have 64 bits, and otherwise 32 */
} fj_index_list;

[[gnu::always_inline]] static inline size_t fj_get_listed_index(fj_index_list list, size_t offset)
{
    return list.is_wide ? ((const uint64_t *)list.indices)[offset]
                        : ((const uint32_t *)list.indices)[offset];
}

/* Reads `count` checked indices, in place if it can. `buffer` holds that many. */
static inline fj_index_list fj_read_index_list(const fj_array *index, size_t begin, size_t count,
                                               uint64_t *buffer)
{
    bool is_wide = fj_get_type_size(index->type) == sizeof(uint64_t);
    return (fj_index_list){fj_read_block(index, begin, count, is_wide ? FJ_U64 : FJ_U32, buffer),
                           count, is_wide};
}

/* Whether accesses to `index` elements of `view` mostly miss a cache of `cache_size` bytes, judging
 * by a sample. `index_bound` is the highest index, plus 1. */
bool fj_has_scattered_indices(const fj_array *view, const fj_array *index, size_t index_bound,
                              size_t cache_size);

/* With FJ_INPUT, copies the listed elements of `view` to `block`, and with FJ_OUTPUT the reverse,
 * in order. `block` may be misaligned. */
void fj_copy_indexed(const fj_array *view, fj_access access, fj_index_list list, void *block,
                     bool should_prefetch);

#endif
