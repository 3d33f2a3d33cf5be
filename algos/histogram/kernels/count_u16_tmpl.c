/* Counts a block of 16-bit bin indices in place, by scalar increments. */
#include "algos/histogram/kernels/packed_indices.h"
#include "algos/histogram/kernels/prefetch_cursor.h"

enum {
    RUN_LENGTH = FJ_CACHE_LINE / sizeof(elem), /* indices that share a mask test */
    PREFETCH_INTERVAL = 4 * RUN_LENGTH,
    SAMPLE_LENGTH = 128,
    MAX_REPEAT_COUNT = SAMPLE_LENGTH / 4,
};

static bool is_countable(const void *input, uint32_t limit)
{
    const unaligned_elem *indices = input;
    elem max = 0, repeat_count = 0;
    for (size_t i = 0; limit <= UINT16_MAX && i < FJ_BIN_BLOCK_LENGTH; i++)
        max = FJ_MAX_OF(indices[i], max);
    for (size_t i = 0; i < SAMPLE_LENGTH; i++)
        repeat_count += indices[i] == indices[i + 1];
    return max < limit && repeat_count <= MAX_REPEAT_COUNT;
}

ALWAYS_INLINE void count_run(uint32_t *counters, const unaligned_elem *indices)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < RUN_LENGTH; i += PACKED_INDEX_COUNT)
        increment_packed(counters, indices + i, false);
}

ALWAYS_INLINE void count_masked_run(uint32_t *counters, const unaligned_elem *indices,
                                    const uint8_t *mask)
{
    uint8_t selected_count = 0;
#pragma GCC unroll 1
    for (size_t i = 0; i < RUN_LENGTH; i++)
        selected_count += mask[i] != 0;
    if (selected_count == RUN_LENGTH) {
        count_run(counters, indices);
    } else if (selected_count != 0) {
        for (size_t i = 0; i < RUN_LENGTH; i++)
            counters[indices[i]] += mask[i] != 0;
    }
}

static void count_indices(uint32_t *counters, const void *input, const uint8_t *mask,
                          const fj_prefetch_cursor *start)
{
    const unaligned_elem *indices = input;
    fj_prefetch_cursor cursor = *start;
    for (size_t begin = 0; begin < FJ_BIN_BLOCK_LENGTH; begin += PREFETCH_INTERVAL) {
        fj_prefetch_steps(&cursor, PREFETCH_INTERVAL / FJ_STREAM_COUNT);
#pragma GCC unroll 1
        for (size_t i = begin; i < begin + PREFETCH_INTERVAL; i += RUN_LENGTH) {
            if (mask)
                count_masked_run(counters, indices + i, mask + i);
            else
                count_run(counters, indices + i);
        }
    }
}

const struct fj_u16_count_kernels INSTANCE(fj_u16_count_kernels) = {
    .is_countable = is_countable,
    .count_indices = count_indices,
};
