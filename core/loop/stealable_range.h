/* A participant's subrange of a loop. It takes leaves from the front, and thieves take half from
 * the back. Both ends are in one word. Every access is relaxed: the word guards no other memory. */
#ifndef FJ_LOOP_STEALABLE_RANGE_H
#define FJ_LOOP_STEALABLE_RANGE_H

#include <stdatomic.h>

#include "core/base/macros.h"
#include "core/loop/grain_controller.h"

typedef struct fj_stealable_range {
    alignas(FJ_CACHE_LINE) _Atomic uint64_t packed;
    atomic_bool has_owner;
} fj_stealable_range;

typedef struct fj_block_range {
    uint32_t begin, end;
} fj_block_range;

static inline uint64_t fj_pack_range(fj_block_range range)
{
    return (uint64_t)range.end << 32 | range.begin;
}

/* About `length` past range.begin. Long ranges split at multiples of 64, which keeps vector loops
 * aligned and avoids false sharing between neighbors. */
static inline uint32_t fj_get_split_point(fj_block_range range, size_t length)
{
    uint32_t split = range.begin + (uint32_t)length;
    return length < 256 || split == range.end ? split : split & ~63u;
}

static inline fj_block_range fj_load_range(const fj_stealable_range *source)
{
    uint64_t packed = atomic_load_explicit(&source->packed, memory_order_relaxed);
    return (fj_block_range){(uint32_t)packed, (uint32_t)(packed >> 32)};
}

/* Owner only, while `target` is empty. */
static inline void fj_store_range(fj_stealable_range *target, fj_block_range range)
{
    atomic_store_explicit(&target->packed, fj_pack_range(range), memory_order_relaxed);
}

static inline bool fj_try_replace_range(fj_stealable_range *target, fj_block_range expected,
                                        fj_block_range remaining)
{
    uint64_t packed = fj_pack_range(expected);
    return atomic_compare_exchange_strong_explicit(&target->packed, &packed,
                                                   fj_pack_range(remaining), memory_order_relaxed,
                                                   memory_order_relaxed);
}

/* Returns false if `source` is empty. */
static inline bool fj_take_leaf(fj_stealable_range *source, fj_grain grain, fj_block_range *leaf)
{
    for (fj_block_range range; range = fj_load_range(source), range.begin != range.end;) {
        uint32_t split =
            fj_get_split_point(range, fj_get_leaf_length(grain, range.end - range.begin));
        *leaf = (fj_block_range){range.begin, split};
        if (fj_try_replace_range(source, range, (fj_block_range){split, range.end}))
            return true;
    }
    return false;
}

/* Takes the back half, or all of a range below 2 * min_length. Returns false if it is empty. */
static inline bool fj_steal_half(fj_stealable_range *victim, size_t min_length,
                                 fj_block_range *half)
{
    for (fj_block_range range; range = fj_load_range(victim), range.begin != range.end;) {
        size_t length = range.end - range.begin;
        uint32_t split = fj_get_split_point(range, length < 2 * min_length ? 0 : length / 2);
        *half = (fj_block_range){split, range.end};
        if (fj_try_replace_range(victim, range, (fj_block_range){range.begin, split}))
            return true;
    }
    return false;
}

#endif
