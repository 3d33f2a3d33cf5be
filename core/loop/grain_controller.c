/* A multiplicative controller for the leaf length, like ParlayLib's timed granularity search. */
#include "core/loop/grain_controller.h"

enum {
    MAX_GROWTH_FACTOR = 8,
    LEAF_TO_FIXED_COST_RATIO = 16,
    MAX_LEAF_COUNT = 4096, /* bounds the overhead of a stale, high estimate */
};

static size_t count_blocks(double duration_ns, double block_ns)
{
    double count = duration_ns / block_ns;
    return count < 1 ? 1 : count < 0x1p60 ? (size_t)(int64_t)count : (size_t)1 << 60;
}

fj_grain_controller fj_make_grain_controller(double block_ns, size_t block_count)
{
    if (block_ns == 0)
        return (fj_grain_controller){.grain = {1, 1}, .max_length = block_count / 16 + 1};
    /* Cheap subranges do not lengthen leaves past the site's average, or one leaf could contain a
     * whole expensive subrange. */
    size_t length = count_blocks(FJ_TARGET_LEAF_NS, block_ns);
    return (fj_grain_controller){.grain = {length, count_blocks(FJ_MIN_LEAF_NS, block_ns)},
                                 .max_length = FJ_MAX_OF(length, block_count / MAX_LEAF_COUNT)};
}

void fj_allow_for_uneven_cost(fj_grain_controller *controller, size_t block_count,
                              unsigned thread_count)
{
    enum { LEAVES_PER_THREAD = 256 };
    size_t length = controller->grain.length;
    size_t balanced_length = block_count / thread_count / LEAVES_PER_THREAD;
    if (balanced_length < length) {
        length = FJ_MAX_OF(balanced_length, length / 4 + 1);
        controller->max_length = FJ_MAX_OF(length, block_count / MAX_LEAF_COUNT);
    }
    controller->grain.length = (length - 1) / MAX_GROWTH_FACTOR + 1;
}

void fj_allow_for_shared_counter(fj_grain_controller *controller, double block_ns,
                                 size_t block_count, unsigned thread_count)
{
    fj_grain *grain = &controller->grain;
    size_t length =
        count_blocks(FJ_MIN_OF(FJ_CLAIM_NS * (thread_count + 1), FJ_TARGET_LEAF_NS), block_ns);
    length = FJ_MIN_OF(length, fj_div_up(block_count, thread_count));
    *grain = (fj_grain){FJ_MAX_OF(grain->length, length), length};
    controller->max_length = FJ_MAX_OF(controller->max_length, length);
}

static bool are_all_leaves_slow(const fj_grain_controller *controller)
{
    return controller->min_leaf_ns * LEAF_TO_FIXED_COST_RATIO > FJ_TARGET_LEAF_NS;
}

/* A fixed cost shows as a longer leaf that is clearly cheaper per block. One fast leaf refutes it.
 */
static void detect_fixed_cost(fj_grain_controller *controller, float length, float duration_ns)
{
    float known_length = controller->shortest_leaf_length, known_ns = controller->shortest_leaf_ns;
    bool is_first = controller->leaf_count++ == 0, is_longer_cheaper = false;
    if (is_first || duration_ns < controller->min_leaf_ns)
        controller->min_leaf_ns = duration_ns;
    if (is_first || length <= known_length) {
        controller->shortest_leaf_length = length;
        controller->shortest_leaf_ns = duration_ns;
    }
    if (length >= 2 * known_length)
        is_longer_cheaper = duration_ns * known_length < 0.75f * known_ns * length;
    else if (2 * length <= known_length && duration_ns < 1.25f * known_ns)
        is_longer_cheaper = known_ns * length < 0.75f * duration_ns * known_length;
    bool had_fixed_cost = controller->has_fixed_cost;
    controller->has_fixed_cost =
        (had_fixed_cost || is_longer_cheaper) && are_all_leaves_slow(controller);
    if (had_fixed_cost && !controller->has_fixed_cost)
        controller->grain.min_length = 1;
}

void fj_record_leaf(fj_grain_controller *controller, size_t length, uint64_t duration_ns)
{
    fj_grain *grain = &controller->grain;
    detect_fixed_cost(controller, (float)length, (float)duration_ns);
    double target_ns = controller->has_fixed_cost
                           ? controller->min_leaf_ns * LEAF_TO_FIXED_COST_RATIO
                           : FJ_TARGET_LEAF_NS;
    size_t next_length = count_blocks(target_ns, (double)(duration_ns + 1) / (double)length);
    if (next_length / MAX_GROWTH_FACTOR >= grain->length)
        next_length = grain->length * MAX_GROWTH_FACTOR;
    if (controller->has_fixed_cost) {
        *grain = (fj_grain){next_length, next_length / 2 + 1};
        return;
    }
    grain->length = FJ_MIN_OF(next_length, controller->max_length);
    /* Equal leaves cannot reveal a fixed cost, so leaves 4, 8, 16 and so on are doubled. */
    unsigned count = controller->leaf_count;
    if (count >= 4 && (count & (count - 1)) == 0 && are_all_leaves_slow(controller))
        grain->length *= 2;
}
