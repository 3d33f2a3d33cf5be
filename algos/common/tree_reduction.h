/* Deterministic tree reduction, as oneTBB's parallel_deterministic_reduce: blocks are combined in a
 * binary tree whose shape depends only on their count, on any number of threads.
 *
 * A node's left child covers the largest power of two of blocks that is below the node's count.
 * One job reduces a batch of trees of the same shape. */
#ifndef FJ_COMMON_TREE_REDUCTION_H
#define FJ_COMMON_TREE_REDUCTION_H

#include "core/engine.h"

/* Larger accumulators are allocated on the heap. */
enum { FJ_MAX_INLINE_ACCUMULATOR_SIZE = 256 };

/* A callback may unwind only if accumulators are inline and `destroy` is nullptr. */
typedef struct fj_tree_reduction {
    size_t tree_count;
    size_t block_count; /* in each tree, at least 1 */
    size_t accumulator_size;
    void *ctx;

    /* Constructs the accumulator of one block, even if it fails. If cost_ns is 0, it is aligned to
     * a cache line. */
    int (*reduce_block)(void *ctx, size_t tree, size_t block, void *accumulator);
    /* Appends `right` to `left`. It destroys `right`, even if it fails. */
    int (*combine)(void *ctx, size_t tree, void *left, void *right);
    /* Takes ownership of a root. If tree_count is 1, it runs on the caller, and only on success. */
    void (*finalize)(void *ctx, size_t tree, void *accumulator);
    /* Optional, if cost_ns is 0. After a failure, it runs on each accumulator that is still live.
     */
    void (*destroy)(void *ctx, void *accumulator);
    /* Optional, if tree_count is 1. It replaces reduce_block and the fixed shape: a thread appends
     * consecutive blocks to one accumulator, which it first constructs if `is_first`. */
    int (*append_blocks)(void *ctx, size_t first_block, size_t block_count, void *accumulator,
                         bool is_first);

    /* As in fj_job. */
    uintptr_t site;
    size_t elements_per_block;
    fj_progress_range progress;
    float cost_ns;
    uint16_t site_variant;
} fj_tree_reduction;

int fj_run_tree_reduction(fj_call *call, const fj_tree_reduction *reduction);

#endif
