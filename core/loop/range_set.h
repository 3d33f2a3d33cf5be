/* The stealable ranges of one loop, and the choice of a victim among them. */
#ifndef FJ_LOOP_RANGE_SET_H
#define FJ_LOOP_RANGE_SET_H

#include "core/loop/stealable_range.h"
#include "core/scheduler/pool_internal.h"

enum { FJ_INLINE_RANGE_COUNT = 8, FJ_RANGES_PER_GROUP = 16 };

/* A bit for each range that may be nonempty, so that a thief does not probe the empty ones. */
typedef struct fj_range_group {
    alignas(FJ_CACHE_LINE) _Atomic uint32_t nonempty_bits;
} fj_range_group;

/* Range 0 is the caller's. The others belong to workers in the order of their indices, skipping the
 * worker whose CPU the caller is on, so a repeated loop gives each CPU the same indices. */
typedef struct fj_range_set {
    fj_stealable_range *ranges;
    fj_range_group *groups; /* nullptr for at most FJ_INLINE_RANGE_COUNT ranges */
    unsigned count;
    unsigned caller_worker; /* that worker's index, or FJ_NO_WORKER */
} fj_range_set;

/* Splits [0, unit_count) into `count` ranges, of which the first is longer by `caller_bias`. If the
 * allocation fails, it uses only the FJ_INLINE_RANGE_COUNT `inline_ranges`. */
void fj_init_range_set(fj_range_set *set, fj_stealable_range *inline_ranges, unsigned count,
                       uint32_t unit_count, uint32_t caller_bias, const fj_work_queue *caller);
void fj_free_range_set(fj_range_set *set);

/* Returns nullptr if every range has an owner. */
fj_stealable_range *fj_claim_initial_range(const fj_range_set *set, fj_work_queue *queue);

typedef struct fj_range_thief {
    fj_work_queue *queue;
    fj_stealable_range *own_range; /* empty, or nullptr */
    fj_grain grain;
    bool skips_caller;
} fj_range_thief;

/* Steals a leaf, from the nearest nonempty range. A thief that has a range moves half of the
 * victim's into it. Returns false if it finds all empty. */
bool fj_steal_leaf(const fj_range_set *set, const fj_range_thief *thief, fj_block_range *leaf);

#endif
