/* Adapts one thread's leaf length to measured leaf durations. Lengths are in blocks. It reads no
 * clock, so tests supply the durations. */
#ifndef FJ_LOOP_GRAIN_CONTROLLER_H
#define FJ_LOOP_GRAIN_CONTROLLER_H

#include "core/base/macros.h"

enum {
    FJ_TARGET_LEAF_NS = 40000, /* claiming and timing a leaf then costs 0.2% of it */
    FJ_MIN_LEAF_NS = 4000,     /* a steal moves data, which costs more than this imbalance */
    FJ_CLAIM_NS = 250,         /* claims of an ordered job are serialized by one cache line */
};

typedef struct fj_grain {
    size_t length;
    size_t min_length; /* near the end of a range */
} fj_grain;

typedef struct fj_grain_controller {
    fj_grain grain;
    size_t max_length;
    unsigned leaf_count;
    float min_leaf_ns;
    float shortest_leaf_length, shortest_leaf_ns; /* of the leaf with the fewest blocks */
    bool has_fixed_cost; /* the body has a high cost for a leaf of any length */
} fj_grain_controller;

/* `block_ns` is 0 for a site that has never run. */
fj_grain_controller fj_make_grain_controller(double block_ns, size_t block_count);

/* For the user's code on several threads, where any subrange may hold most of the cost: selects
 * shorter leaves as far as their overhead is negligible, and a short first one. */
void fj_allow_for_uneven_cost(fj_grain_controller *controller, size_t block_count,
                              unsigned thread_count);

/* For an ordered job: lengthens leaves until the claims of `thread_count` threads do not saturate
 * its counter, as far as each thread still gets one. `block_ns` is nonzero. */
void fj_allow_for_shared_counter(fj_grain_controller *controller, double block_ns,
                                 size_t block_count, unsigned thread_count);

void fj_record_leaf(fj_grain_controller *controller, size_t length, uint64_t duration_ns);

/* After a steal, because the new subrange may have any cost. A known fixed cost still applies. */
static inline void fj_reset_grain(fj_grain_controller *controller,
                                  const fj_grain_controller *initial)
{
    if (!controller->has_fixed_cost)
        controller->grain.length = initial->grain.length;
}

/* At most a quarter of `remaining`, so that thieves find the rest. */
static inline size_t fj_get_leaf_length(fj_grain grain, size_t remaining)
{
    size_t length = remaining / 4;
    if (length < grain.min_length)
        length = remaining < 2 * grain.min_length ? remaining : grain.min_length;
    return length < grain.length ? length : grain.length;
}

/* For an ordered job with `remaining` unclaimed blocks, which the result may exceed. Leaves shrink
 * towards the end, as in OpenMP's guided schedule, but not below the `initial` minimum. */
static inline size_t fj_get_ordered_leaf_length(fj_grain grain, fj_grain initial, size_t remaining,
                                                unsigned thread_count)
{
    size_t length = fj_get_leaf_length(grain, remaining / thread_count + 1);
    return FJ_MIN_OF(FJ_MAX_OF(length, initial.min_length), grain.length);
}

#endif
