/* Batched linear probing. The first two probes of a key have no branch, and no store whose address
 * depends on them, so that many keys are in progress at once. */
#include "algos/keys/dictionary.h"

static_assert(FJ_KEY_BATCH_LENGTH - 1 <= UINT8_MAX);

enum { GROUP_LENGTH = 64, MAX_CACHED_BITS = 15 };

/* Returns a bit for each key that is in neither entry. `needs_indices` is a constant. */
[[gnu::always_inline]] static inline uint64_t probe_group(const fj_hash_entry *table,
                                                          unsigned bit_count, const int64_t *keys,
                                                          size_t count, size_t *indices,
                                                          bool needs_indices)
{
    uint64_t miss_bits = 0;
#pragma GCC unroll 4
    for (size_t i = count; i-- > 0;) {
        size_t home = fj_hash_key(keys[i], bit_count);
        uint64_t first = (uint64_t)(table[home].key ^ keys[i]);
        uint64_t second = (uint64_t)(table[home + 1].key ^ keys[i]);
        miss_bits = 2 * miss_bits + (FJ_MIN_OF(first, second) != 0);
        if (needs_indices)
            indices[i] = home + (first != 0);
    }
    return miss_bits;
}

size_t fj_probe_keys(const fj_hash_entry *table, unsigned bit_count, const int64_t *keys,
                     size_t count, size_t *restrict indices, uint8_t *restrict misses)
{
    size_t last_index = ((size_t)1 << bit_count) + FJ_MAX_PROBE_COUNT - 1, miss_count = 0;
    for (size_t i = 0; bit_count > MAX_CACHED_BITS && i < count; i++)
        __builtin_prefetch(table + fj_hash_key(keys[i], bit_count));
    for (size_t begin = 0; begin < count; begin += GROUP_LENGTH) {
        size_t length = FJ_MIN_OF(count - begin, GROUP_LENGTH);
        uint64_t miss_bits =
            indices ? probe_group(table, bit_count, keys + begin, length, indices + begin, true)
                    : probe_group(table, bit_count, keys + begin, length, nullptr, false);
        for (; miss_bits != 0; miss_bits &= miss_bits - 1) {
            size_t i = begin + (size_t)__builtin_ctzll(miss_bits);
            if (indices)
                indices[i] = last_index;
            misses[miss_count++] = (uint8_t)i;
        }
    }
    return miss_count;
}
