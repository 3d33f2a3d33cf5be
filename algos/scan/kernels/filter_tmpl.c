/* Stream compaction: from a mask to a selection bitmap, and from the bitmap to the output. */
#include "algos/scan/kernels.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/vec_ops.h"

enum { WORD_BITS = FJ_BITMAP_WORD_BITS, PREFETCH_DISTANCE = 2048 };

/* A mask may be floating-point. */
ALWAYS_INLINE elem load_element(const elem *source)
{
    elem value;
    memcpy(&value, source, sizeof value);
    return value;
}

static size_t build_bitmap(const void *mask, size_t count, bool is_float, uint64_t *bitmap)
{
    const elem *values = mask;
    elem tested_bits = (elem)UINT64_MAX >> is_float;
    size_t selected_count = 0;
    for (size_t index = 0; index < count; index += WORD_BITS) {
        uint64_t word = 0;
        size_t bit = 0;
        if (index + WORD_BITS <= count) {
            for (; bit < WORD_BITS; bit += LANES)
                word |= vec_nonzero_bits(vec_load(values + index + bit) & tested_bits) << bit;
        } else {
            for (; index + bit + LANES <= count; bit += LANES)
                word |= vec_nonzero_bits(vec_load(values + index + bit) & tested_bits) << bit;
            for (; index + bit < count; bit++)
                word |= (uint64_t)((load_element(values + index + bit) & tested_bits) != 0) << bit;
        }
        bitmap[index / WORD_BITS] = word;
        selected_count += (size_t)__builtin_popcountll(word);
    }
    return selected_count;
}

/* Stores the elements that `word` selects among WORD_BITS, and returns their number. */
ALWAYS_INLINE size_t compress_word(char *destination, const char *source, uint64_t word)
{
    size_t count = 0;
    for (size_t bit = 0; bit < WORD_BITS; bit += COMPRESS_LANES)
        count += vec_compress_store(destination + count * sizeof(elem), source + bit * sizeof(elem),
                                    word >> bit & UINT64_MAX >> (WORD_BITS - COMPRESS_LANES));
    return count;
}

static void compact_elements(const char *source, ptrdiff_t stride, const uint64_t *bitmap,
                             size_t selected_count, char *destination)
{
    size_t stored_count = 0;
    for (ptrdiff_t i = 0; stored_count < selected_count; i++) {
        uint64_t word = bitmap[i];
        /* Without mask registers, vec_compress_store() accesses whole vectors, so the last
         * WORD_BITS elements are left to the scalar loop. */
        if (VEC_HAS_COMPRESS && stride == sizeof(elem) &&
            (VEC_HAS_MASK_REGISTERS || stored_count + WORD_BITS <= selected_count) &&
            __builtin_popcountll(word) > WORD_BITS / COMPRESS_LANES) {
            fj_prefetch_range(source, i * WORD_BITS * (ptrdiff_t)sizeof(elem) + PREFETCH_DISTANCE,
                              WORD_BITS * sizeof(elem), FJ_PREFETCH_L1);
            stored_count += compress_word(destination + stored_count * sizeof(elem),
                                          source + i * WORD_BITS * (ptrdiff_t)sizeof(elem), word);
            continue;
        }
        for (; word != 0; word &= word - 1)
            memmove(destination + stored_count++ * sizeof(elem),
                    source + (i * WORD_BITS + __builtin_ctzll(word)) * stride, sizeof(elem));
    }
}

static void compact_indices(size_t first_index, const uint64_t *bitmap, size_t selected_count,
                            char *destination)
{
    for (const char *end = destination + selected_count * sizeof(elem); destination != end;
         first_index += WORD_BITS) {
        uint64_t word = *bitmap++;
        if (VEC_HAS_COMPRESS && (size_t)(end - destination) >= WORD_BITS * sizeof(elem) &&
            __builtin_popcountll(word) > WORD_BITS / COMPRESS_LANES) {
            elem indices[WORD_BITS];
            for (size_t bit = 0; bit < WORD_BITS; bit++)
                indices[bit] = (elem)(first_index + bit);
            fj_prefetch_range(destination, PREFETCH_DISTANCE, sizeof indices, FJ_PREFETCH_L1);
            destination += compress_word(destination, (const char *)indices, word) * sizeof(elem);
            continue;
        }
        for (; word != 0; word &= word - 1, destination += sizeof(elem))
            *(unaligned_elem *)destination = (elem)(first_index + (size_t)__builtin_ctzll(word));
    }
}

const struct fj_filter_kernels INSTANCE(fj_filter_kernels) = {build_bitmap, compact_elements,
                                                              compact_indices};
