/* Locality-aware range stealing, with an occupancy bitmap. A range is probed empty about once for
 * each time that it is filled, so a loop on P threads ends in O(P) probes, not O(P * P). */
#include "core/loop/range_set.h"

#include "core/base/scratch.h"
#include "core/scheduler/locality.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"

static unsigned get_group_count(const fj_range_set *set)
{
    return (unsigned)fj_div_up(set->count, FJ_RANGES_PER_GROUP);
}

static uint32_t get_all_bits(const fj_range_set *set, unsigned group)
{
    return (1u << FJ_MIN_OF(set->count - group * FJ_RANGES_PER_GROUP, FJ_RANGES_PER_GROUP)) - 1;
}

static void allocate_ranges(fj_range_set *set, fj_stealable_range *inline_ranges)
{
    static_assert(sizeof *set->ranges == FJ_CACHE_LINE && sizeof *set->groups == FJ_CACHE_LINE);
    set->ranges = fj_allocate_scratch(set->count + get_group_count(set), FJ_CACHE_LINE);
    if (!set->ranges) {
        set->ranges = inline_ranges;
        set->count = FJ_INLINE_RANGE_COUNT;
        return;
    }
    set->groups = (void *)(set->ranges + set->count);
    for (unsigned group = 0; group < get_group_count(set); group++)
        atomic_init(&set->groups[group].nonempty_bits, get_all_bits(set, group));
}

void fj_init_range_set(fj_range_set *set, fj_stealable_range *inline_ranges, unsigned count,
                       uint32_t unit_count, uint32_t caller_bias, const fj_work_queue *caller)
{
    *set = (fj_range_set){inline_ranges, nullptr, count, fj_get_worker_index(caller)};
    if (count > FJ_INLINE_RANGE_COUNT)
        allocate_ranges(set, inline_ranges);
    /* A single helper always gets range 1. */
    if (count > 2 && set->caller_worker == FJ_NO_WORKER)
        set->caller_worker = fj_find_worker_for_cpu(caller->pool, sched_getcpu());
    fj_block_range rest = {0, unit_count};
    for (unsigned index = 0; index < set->count; index++) {
        uint32_t bias = index == 0 ? caller_bias : 0;
        uint32_t length = bias + (rest.end - rest.begin - bias) / (set->count - index);
        uint32_t split = fj_get_split_point(rest, length);
        fj_store_range(&set->ranges[index], (fj_block_range){rest.begin, split});
        atomic_init(&set->ranges[index].has_owner, index == 0);
        rest.begin = split;
    }
}

void fj_free_range_set(fj_range_set *set)
{
    if (set->groups)
        fj_free_scratch(set->ranges);
}

/* The worker that the range is assigned to. */
static unsigned get_range_worker(const fj_range_set *set, unsigned range_index)
{
    return range_index == 0 ? set->caller_worker
                            : range_index - (range_index <= set->caller_worker);
}

fj_stealable_range *fj_claim_initial_range(const fj_range_set *set, fj_work_queue *queue)
{
    unsigned helper_count = set->count - 1, worker = fj_get_worker_index(queue);
    unsigned first = worker - (worker > set->caller_worker);
    /* A thread with no assigned range prefers the one that it had in its previous loop. */
    if (first >= helper_count)
        first = queue->last_range_index;
    for (unsigned offset = 0; offset < helper_count; offset++) {
        unsigned index = (first + offset) % helper_count;
        atomic_bool *has_owner = &set->ranges[1 + index].has_owner;
        if ((offset == 0 || !atomic_load_explicit(has_owner, memory_order_relaxed)) &&
            !atomic_exchange_explicit(has_owner, true, memory_order_relaxed)) {
            queue->last_range_index = index;
            return &set->ranges[1 + index];
        }
    }
    return nullptr;
}

/* Makes the range's bit match it. If this clears the bit while the owner fills the range, then the
 * two updates are ordered: either the load here sees the range, or the owner's update is later. */
static void update_nonempty_bit(const fj_range_set *set, const fj_stealable_range *range,
                                bool was_empty)
{
    if (!set->groups)
        return;
    size_t index = (size_t)(range - set->ranges);
    _Atomic uint32_t *bits = &set->groups[index / FJ_RANGES_PER_GROUP].nonempty_bits;
    uint32_t bit = 1u << index % FJ_RANGES_PER_GROUP;
    if (was_empty)
        atomic_fetch_and_explicit(bits, ~bit, memory_order_acq_rel);
    fj_block_range current = fj_load_range(range);
    if (current.begin != current.end)
        atomic_fetch_or_explicit(bits, bit, memory_order_acq_rel);
}

static bool probe_range(const fj_range_set *set, const fj_range_thief *thief,
                        fj_stealable_range *victim, fj_block_range *leaf)
{
    fj_block_range half = {};
    fj_race_point();
    if (thief->own_range ? !fj_steal_half(victim, thief->grain.min_length, &half)
                         : !fj_take_leaf(victim, thief->grain, leaf)) {
        update_nonempty_bit(set, victim, true);
        return false;
    }
    if (thief->own_range) {
        fj_race_point();
        size_t length = fj_get_leaf_length(thief->grain, half.end - half.begin);
        *leaf = (fj_block_range){half.begin, fj_get_split_point(half, length)};
        fj_store_range(thief->own_range, (fj_block_range){leaf->end, half.end});
        update_nonempty_bit(set, thief->own_range, false);
        fj_count_steal(thief->queue, false);
    }
    return true;
}

/* Probes the ranges at exactly `distance`, in a random rotation. Sets `*has_farther` if it skips a
 * candidate that is farther. */
static bool steal_at_distance(const fj_range_set *set, const fj_range_thief *thief,
                              fj_distance distance, bool *has_farther, fj_block_range *leaf)
{
    bool is_caller = thief->own_range == set->ranges;
    unsigned own_worker = is_caller ? set->caller_worker : fj_get_worker_index(thief->queue);
    unsigned group_count = get_group_count(set), start = fj_get_random(set->count);
    unsigned group = start / FJ_RANGES_PER_GROUP, rotation = start % FJ_RANGES_PER_GROUP;
    for (unsigned remaining = group_count; remaining != 0; remaining--) {
        /* Relaxed: a bit is clear only for an empty range, or one whose owner is running. */
        uint32_t bits = set->groups ? atomic_load_explicit(&set->groups[group].nonempty_bits,
                                                           memory_order_relaxed)
                                    : get_all_bits(set, 0);
        for (bits = (uint16_t)((bits | bits << FJ_RANGES_PER_GROUP) >> rotation); bits;
             bits &= bits - 1) {
            unsigned index = group * FJ_RANGES_PER_GROUP +
                             ((unsigned)__builtin_ctz(bits) + rotation) % FJ_RANGES_PER_GROUP;
            fj_distance victim_distance =
                fj_get_distance(thief->queue->pool, own_worker, get_range_worker(set, index));
            *has_farther |= victim_distance > distance;
            if (victim_distance == distance && (index != 0 || !thief->skips_caller) &&
                probe_range(set, thief, &set->ranges[index], leaf))
                return true;
        }
        group = group + 1 == group_count ? 0 : group + 1;
    }
    return false;
}

bool fj_steal_leaf(const fj_range_set *set, const fj_range_thief *thief, fj_block_range *leaf)
{
    bool has_farther = true;
    for (fj_distance distance = FJ_SAME_CACHE; has_farther; distance++) {
        has_farther = false;
        if (steal_at_distance(set, thief, distance, &has_farther, leaf))
            return true;
    }
    return false;
}
