/* Priority updates (Shun et al.): each target keeps the highest input position that names it, and
 * then fetches that position's value. The input is visited from its end, so nearly every update
 * only reads the table, whose cache lines stay shared. */
#include "algos/index/priority_scatter.h"

#include "algos/common/clear.h"
#include "algos/common/small_buffer.h"

enum { BLOCK_LENGTH = 1024, PREFETCH_DISTANCE = 32 };

typedef struct priority_scatter {
    const fj_scatter_args *args;
    /* For each target, its last position plus 1, or 0. Relaxed: a job's end orders its readers. */
    _Atomic uint32_t *priorities;
} priority_scatter;

static inline void update_priority(_Atomic uint32_t *entry, uint32_t priority)
{
    uint32_t current = atomic_load_explicit(entry, memory_order_relaxed);
    while (FJ_UNLIKELY(current < priority) &&
           !atomic_compare_exchange_weak_explicit(entry, &current, priority, memory_order_relaxed,
                                                  memory_order_relaxed)) {
    }
}

/* `targets` are those of the positions from `first`. Its is_wide is a constant. */
[[gnu::always_inline]] static inline void update_block(const priority_scatter *scatter,
                                                       fj_index_list targets, size_t first)
{
    _Atomic uint32_t *priorities = scatter->priorities;
    size_t i = targets.count, prefetch_end = scatter->args->is_scattered ? PREFETCH_DISTANCE : i;
#pragma GCC unroll 4
    for (; i > prefetch_end; i--) {
        __builtin_prefetch(&priorities[fj_get_listed_index(targets, i - 1 - PREFETCH_DISTANCE)]);
        update_priority(&priorities[fj_get_listed_index(targets, i - 1)], (uint32_t)(first + i));
    }
#pragma GCC unroll 4
    for (; i > 0; i--)
        update_priority(&priorities[fj_get_listed_index(targets, i - 1)], (uint32_t)(first + i));
}

/* `begin` and `end` count from the end of the input. */
static int update_priorities(size_t begin, size_t end, void *ctx)
{
    const priority_scatter *scatter = ctx;
    const fj_array *index = &scatter->args->index;
    for (uint64_t buffer[BLOCK_LENGTH]; begin < end; begin += BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - begin, BLOCK_LENGTH);
        size_t first = fj_view_get_count(index) - begin - count;
        fj_index_list targets = fj_read_index_list(index, first, count, buffer);
        if (targets.is_wide)
            update_block(scatter, (fj_index_list){targets.indices, count, true}, first);
        else
            update_block(scatter, (fj_index_list){targets.indices, count, false}, first);
    }
    return FJ_OK;
}

static int store_last_values(size_t begin, size_t end, void *ctx)
{
    const priority_scatter *scatter = ctx;
    for (; begin < end; begin += BLOCK_LENGTH) {
        uint32_t positions[BLOCK_LENGTH], targets[BLOCK_LENGTH];
        uint64_t elements[BLOCK_LENGTH];
        size_t count = 0;
        for (size_t target = begin; target < FJ_MIN_OF(end, begin + BLOCK_LENGTH); target++) {
            uint32_t priority =
                atomic_load_explicit(&scatter->priorities[target], memory_order_relaxed);
            positions[count] = priority - 1;
            targets[count] = (uint32_t)target;
            count += priority != 0;
        }
        fj_copy_indexed(&scatter->args->values, FJ_INPUT, (fj_index_list){positions, count},
                        elements, true);
        fj_copy_indexed(&scatter->args->out, FJ_OUTPUT, (fj_index_list){targets, count}, elements,
                        false);
    }
    return FJ_OK;
}

static int run_priority_scatter(fj_call *call, priority_scatter *scatter)
{
    const fj_scatter_args *args = scatter->args;
    fj_job updates = {.end = fj_view_get_count(&args->index),
                      .leaf = update_priorities,
                      .ctx = scatter,
                      .block = BLOCK_LENGTH,
                      .progress = {.after = 0.1F},
                      .cost_ns = args->is_scattered ? 2 : 0.6F,
                      .site_variant = args->is_scattered,
                      .is_ordered = true};
    fj_job stores = {.end = args->target_count,
                     .leaf = store_last_values,
                     .ctx = scatter,
                     .progress = {.before = 0.9F},
                     .cost_ns = 4};
    int status = fj_clear_table(call, (void *)scatter->priorities,
                                args->target_count * sizeof *scatter->priorities, updates.progress);
    if (status || (status = fj_run(call, &updates)))
        return status;
    return fj_run(call, &stores);
}

bool fj_try_priority_scatter(fj_call *call, const fj_scatter_args *args, int *status)
{
    FJ_SMALL_BUFFER(buffer, 4096);
    priority_scatter scatter = {
        args, fj_small_buffer_allocate(&buffer, args->target_count, sizeof *scatter.priorities)};
    if (scatter.priorities)
        *status = run_priority_scatter(call, &scatter);
    return scatter.priorities != nullptr;
}
