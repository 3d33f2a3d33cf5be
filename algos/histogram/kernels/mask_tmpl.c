/* The masking kernels: branchless selection by a block of mask bytes. */
#include "algos/histogram/kernels.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/vec_ops.h"

static size_t count_selected(const uint8_t *mask, size_t count)
{
    /* Each lane counts at most FJ_BIN_BLOCK_LENGTH / LANES bytes, which fits in a byte. */
    vec lane_counts = {};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        fj_prefetch_cache_line(mask + i, FJ_BIN_PREFETCH_DISTANCE);
        lane_counts -= (vec)(vec_load(mask + i) != 0);
    }
    uint16_t selected_count = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        selected_count += lane_counts[lane];
    for (; i < count; i++)
        selected_count += mask[i] != 0;
    return selected_count;
}

static void replace_masked(uint32_t *restrict indices, const uint8_t *restrict mask, size_t count,
                           uint32_t replacement)
{
    for (size_t i = 0; i < count; i++)
        indices[i] ^= (indices[i] ^ replacement) & -(uint32_t)(mask[i] == 0);
}

static size_t select_bytes(const uint8_t *bytes, const uint8_t *mask, size_t count, uint8_t *output)
{
    size_t length = 0, i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_mask is_selected = vec_load(mask + i) != 0;
        vec_store(output + length, vec_load(bytes + i) & (vec)is_selected);
        length += (size_t)vec_any(is_selected) * LANES;
    }
    for (; i < count; i++)
        output[length++] = mask[i] ? bytes[i] : 0;
    return length;
}

const struct fj_mask_kernels INSTANCE(fj_mask_kernels) = {
    .count_selected = count_selected,
    .replace_masked = replace_masked,
    .select_bytes = select_bytes,
};
