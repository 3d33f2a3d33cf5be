/* The compress permutations, computed at compile time. */
#include "algos/simd/compress_table.h"

#define COUNT_SET_BELOW(mask, lane) __builtin_popcount((mask) & ((1U << (lane)) - 1))
#define DESTINATION(mask, lane)                                                                    \
    ((mask) >> (lane) & 1 ? 8 - __builtin_popcount((mask) >> (lane))                               \
                          : (lane) - COUNT_SET_BELOW(mask, lane))
#define NIBBLE(mask, lane) ((uint32_t)(lane) << 4 * DESTINATION(mask, lane) % 32)
#define ENTRY(m)                                                                                   \
    (NIBBLE(m, 1) | NIBBLE(m, 2) | NIBBLE(m, 3) | NIBBLE(m, 4) | NIBBLE(m, 5) | NIBBLE(m, 6) |     \
     NIBBLE(m, 7))
#define ENTRIES_4(m) ENTRY(m), ENTRY(m + 1), ENTRY(m + 2), ENTRY(m + 3)
#define ENTRIES_16(m) ENTRIES_4(m), ENTRIES_4(m + 4), ENTRIES_4(m + 8), ENTRIES_4(m + 12)
#define ENTRIES_64(m) ENTRIES_16(m), ENTRIES_16(m + 16), ENTRIES_16(m + 32), ENTRIES_16(m + 48)

const uint32_t fj_compress_table[256] = {ENTRIES_64(0U), ENTRIES_64(64U), ENTRIES_64(128U),
                                         ENTRIES_64(192U)};
