/* A parallel min-max reduction that ignores NaNs and infinities. */
#include "algos/histogram/finite_range.h"

#include <math.h>

#include "algos/common/block_io.h"
#include "algos/common/combinable.h"

typedef struct range_search {
    const fj_array *values;
    fj_combinable ranges;
} range_search;

static void extend_range(const fj_array *values, size_t begin, size_t end, fj_value_range *range)
{
    fj_type type = fj_get_kernel_type(values->type);
    const struct fj_element_kernels *kernels = fj_get_element_kernels(type);
    fj_value_block buffer;
    bool is_in_place = type == values->type && fj_view_is_contiguous(values);
    size_t step = is_in_place ? end - begin : FJ_BIN_BLOCK_LENGTH;
    for (size_t offset = begin; offset < end; offset += step) {
        size_t count = FJ_MIN_OF(end - offset, step);
        kernels->extend_finite_range(fj_read_block_unaligned(values, offset, count, type, &buffer),
                                     count, range);
    }
}

static int extend_slot_range(size_t begin, size_t end, void *ctx)
{
    const range_search *search = ctx;
    extend_range(search->values, begin, end, fj_combinable_get_local(&search->ranges));
    return FJ_OK;
}

static void merge_ranges(void *result, const void *accumulator)
{
    fj_value_range *range = result;
    const fj_value_range *other = accumulator;
    range->min = FJ_MIN_OF(range->min, other->min);
    range->max = FJ_MAX_OF(range->max, other->max);
}

int fj_find_finite_range(fj_call *call, const fj_array *values, fj_progress_range progress,
                         fj_value_range *range)
{
    *range = (fj_value_range){INFINITY, -INFINITY};
    size_t count = fj_view_get_count(values);
    if (count <= FJ_BIN_BLOCK_LENGTH) {
        extend_range(values, 0, count, range);
        return FJ_OK;
    }
    range_search search = {.values = values};
    bool is_contiguous = fj_view_is_contiguous(values);
    fj_job job = {.end = count,
                  .leaf = extend_slot_range,
                  .ctx = &search,
                  .block = 64,
                  .progress = progress,
                  .cost_ns = is_contiguous ? 0.015F * (float)fj_get_type_size(values->type) : 0.4F,
                  .site_variant = (uint16_t)(2 * values->type + is_contiguous)};
    FJ_SMALL_BUFFER(buffer, 16 * FJ_CACHE_LINE);
    fj_combinable_init_or_serialize(&search.ranges, &buffer, call, &job, range, sizeof *range);
    int status = fj_run(call, &job);
    fj_combinable_merge(&search.ranges, range, merge_ranges);
    return status;
}
