/* The entry points of FJ_FOR, FJ_FOR_2D and FJ_FOR_REDUCE, whose leaves are in the user's program.
 *
 * A reduction is a blocked two-pass reduce: a parallel loop stores one partial result for each
 * block, and the caller combines them in order. The operations take a few cycles and the block
 * count is bounded, so that costs less than a combining tree. */
#include <fj/loop_macros.h>

#include "algos/common/range_check.h"
#include "algos/common/reducer.h"
#include "algos/common/small_buffer.h"

static inline int run_leaves(fj_call *call, size_t begin, size_t end, size_t elements_per_index,
                             const fj_loop_callback_ *leaf)
{
    fj_job job = {.begin = begin,
                  .end = end,
                  .leaf = leaf->function,
                  .ctx = leaf->ctx,
                  .site = leaf->site,
                  .elements_per_index = elements_per_index};
    return fj_call_end(call, fj_run(call, &job));
}

int fj_run_loop_(size_t begin, size_t end, fj_loop_callback_ leaf, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "FJ_FOR", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, begin, end)))
        return status;
    return run_leaves(&call, begin, end, 1, &leaf);
}

int fj_run_loop_2d_(const fj_range *axes, fj_loop_callback_ leaf, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "FJ_FOR_2D", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, axes[0].begin, axes[0].end)) ||
        (status = fj_check_range(&call, axes[1].begin, axes[1].end)))
        return status;
    size_t row_count = axes[0].end - axes[0].begin, column_count = axes[1].end - axes[1].begin;
    ptrdiff_t point_count;
    if (FJ_UNLIKELY(__builtin_mul_overflow(row_count, column_count, &point_count)))
        return fj_call_fail(&call, FJ_EINVAL, "%zu rows times %zu columns is above PTRDIFF_MAX",
                            row_count, column_count);
    return run_leaves(&call, 0, (size_t)point_count, 1, &leaf);
}

enum { MIN_WIDE_BLOCK_LENGTH = 4 * FJ_MAX_LANE_COUNT_ };

/* Whole strips, or pairs of narrow ones, unless that would more than halve the block count of a
 * short range. */
static size_t get_block_length(size_t length)
{
    size_t block_length = fj_reducer_get_block_length(&(fj_reducer){}, length);
    size_t multiple = block_length <= FJ_LANE_COUNT_         ? 1
                      : block_length < MIN_WIDE_BLOCK_LENGTH ? 2 * FJ_LANE_COUNT_
                                                             : FJ_MAX_LANE_COUNT_;
    return fj_div_up(block_length, multiple) * multiple;
}

int fj_run_loop_reduction_(fj_loop_blocks_ *blocks, size_t partial_size, fj_loop_callback_ fold,
                           fj_loop_callback_ combine, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "FJ_FOR_REDUCE", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, blocks->range.begin, blocks->range.end)))
        return status;
    size_t length = blocks->range.end - blocks->range.begin;
    blocks->block_length = get_block_length(length);
    blocks->has_wide_strips = blocks->block_length >= MIN_WIDE_BLOCK_LENGTH;
    size_t block_count = fj_div_up(length, blocks->block_length);
    FJ_SMALL_BUFFER(buffer, 4096);
    blocks->partials = fj_small_buffer_allocate(&buffer, block_count, partial_size);
    if (FJ_UNLIKELY(!blocks->partials))
        return fj_call_fail(&call, FJ_ENOMEM, "cannot allocate %zu partial results of %zu bytes",
                            block_count, partial_size);
    status = run_leaves(&call, 0, block_count, blocks->block_length, &fold);
    return status ? status : combine.function(0, block_count, combine.ctx);
}
