/* Loop tiling for segmented reductions: selects the inner or the outer kernel from the layout, and
 * the sizes of tiles and blocks. */
#include "algos/reduce/tiling.h"

enum {
    INNER_BLOCK_BYTES = 128 << 10, /* of an unordered block that is read in place */
    OUTER_BLOCK_BYTES = 512 << 10,
    MAX_INNER_TILE_SIZE = SCRATCH_LENGTH / FJ_MAX_FIELD_COUNT,
    MAX_INNER_TILE_LENGTH = 1 << 16,
    MAX_TRANSPOSED_LENGTH = 16, /* transposing such segments beats one kernel call for each */
    MIN_SCALED_BLOCK_COUNT = 512,
};

/* Each stream restarts the hardware prefetcher, so blocks grow while there are enough of them. */
static size_t scale_block_length(const fj_reduction *reduction, size_t length, size_t max_length)
{
    size_t element_count = reduction->segment_count * reduction->segment_length;
    while (length < max_length && element_count >= 2 * length * MIN_SCALED_BLOCK_COUNT)
        length *= 2;
    return length;
}

size_t fj_choose_inner_block_length(const fj_reduction *reduction)
{
    if (reduction->operation->is_ordered || reduction->operation->reduce_block)
        return FJ_ORDERED_BLOCK_LENGTH;
    int size_log2 = __builtin_ctzll(fj_get_type_size(reduction->inner_type));
    if (!can_read_in_place(reduction))
        return sizeof(fj_block_buffer) >> size_log2;
    return scale_block_length(reduction, INNER_BLOCK_BYTES >> size_log2,
                              FJ_MAX_INNER_BYTES >> size_log2);
}

/* For 16-bit floats, the streams also save the block reader's copy, at any length. */
static bool should_read_streams(const traversal_plan *plan)
{
    const fj_reduction *reduction = &plan->reduction;
    return reduction->segment_length > MULTISTREAM_LENGTH &&
           ((reduction->mode & FJ_MODE_UNCACHED) || !has_contiguous_segments(reduction)) &&
           plan->kind == INNER && plan->tile_size == 1 && can_read_streams(reduction);
}

bool fj_try_plan_streams(traversal_plan *plan)
{
    if (!should_read_streams(plan))
        return false;
    plan->block_length =
        scale_block_length(&plan->reduction, MULTISTREAM_LENGTH, MAX_MULTISTREAM_LENGTH);
    return true;
}

static void plan_inner(traversal_plan *plan)
{
    const fj_reduction *reduction = &plan->reduction;
    plan->block_length = fj_choose_inner_block_length(reduction);
    /* Segments that share cache lines go in one tile, which reads them before eviction. */
    size_t pitch = FJ_MAX_OF(fj_get_magnitude(plan->values.pitch), 1);
    size_t size = pitch < fj_get_magnitude(plan->values.stride) ? 2 * FJ_CACHE_LINE / pitch : 1;
    size_t tile_length = FJ_ORDERED_BLOCK_LENGTH;
    if (can_read_in_place(reduction) &&
        reduction->segment_length * (size_t)plan->values.stride <= MAX_PREFETCHED_BYTES)
        tile_length = scale_block_length(reduction, tile_length, MAX_INNER_TILE_LENGTH);
    size = FJ_MAX_OF(FJ_MAX_OF(size, tile_length / reduction->segment_length), 1);
    plan->tile_size = FJ_MIN_OF(FJ_MIN_OF(size, MAX_INNER_TILE_SIZE), reduction->segment_count);
}

/* A multiple of the vector length that splits `segment_count` into nearly equal tiles. */
static size_t balance_tile_size(size_t segment_count, size_t max_size)
{
    if (segment_count <= max_size)
        return segment_count;
    size_t alignment = max_size >= 64 ? 64 : 8;
    size_t tile_count = fj_div_up(segment_count, max_size / alignment * alignment);
    return fj_div_up(fj_div_up(segment_count, tile_count), alignment) * alignment;
}

/* `job` has one index for each element. */
static void plan_outer(traversal_plan *plan, const fj_call *call, const fj_job *job)
{
    const fj_reduce_operator *operation = plan->reduction.operation;
    size_t segment_count = plan->reduction.segment_count, length = plan->reduction.segment_length;
    size_t element_size = fj_get_type_size(plan->reduction.outer_type);
    size_t lane_count =
        operation->is_ordered && fj_get_interleaved_count(length) ? FJ_ORDERED_LANES : 1;
    size_t max_size =
        FJ_MIN_OF(SCRATCH_LENGTH / (lane_count * operation->field_count), FJ_MAX_TILE_COLUMNS);
    if (plan->kind != OUTER) {
        max_size = FJ_MIN_OF(max_size / 2, sizeof(fj_block_buffer) / (length * element_size));
        if (plan->kind == PACKED_ROWS && (plan->reduction.mode & FJ_MODE_UNCACHED))
            max_size = FJ_MIN_OF(SCRATCH_LENGTH, FJ_MAX_INNER_BYTES / (length * element_size));
        plan->tile_size = balance_tile_size(segment_count, max_size);
        plan->block_length = length;
        return;
    }
    plan->tile_size = balance_tile_size(segment_count, max_size);
    if (!operation->is_ordered) {
        plan->block_length = 64;
        while (plan->block_length < FJ_MAX_TILE_ROWS &&
               plan->block_length * plan->tile_size * element_size < OUTER_BLOCK_BYTES)
            plan->block_length *= 2;
        return;
    }
    /* The block length is fixed, so a matrix of few blocks needs smaller tiles for its threads. */
    plan->block_length = FJ_ORDERED_BLOCK_LENGTH;
    if (plan->tile_size <= 64)
        return;
    size_t thread_count = fj_get_useful_thread_count(call, job);
    size_t block_count = fj_div_up(length, plan->block_length);
    for (; thread_count > 1 && max_size >= 128; max_size /= 2) {
        size_t smaller_size = balance_tile_size(segment_count, max_size / 2);
        size_t leaf_count = fj_div_up(segment_count, plan->tile_size) * block_count;
        size_t next_leaf_count = fj_div_up(segment_count, smaller_size) * block_count;
        /* Narrow tiles read memory more slowly, so they must give the busiest thread less. */
        if (leaf_count >= 2 * thread_count ||
            (smaller_size < plan->tile_size &&
             fj_div_up(next_leaf_count, thread_count) * smaller_size >=
                 fj_div_up(leaf_count, thread_count) * plan->tile_size))
            return;
        plan->tile_size = smaller_size;
    }
}

static bool has_adjacent_segments(const fj_array *values)
{
    return values->pitch == (ptrdiff_t)fj_get_type_size(values->type);
}

static traversal_kind choose_traversal(const fj_reduction *reduction)
{
    const fj_array *values = reduction->values;
    if (reduction->segment_count == 1 || !reduction->kernels.outer)
        return INNER;
    size_t row_bytes = reduction->segment_count * fj_get_type_size(values->type);
    bool fills_vectors = row_bytes >= 32 || values->stride == (ptrdiff_t)row_bytes;
    if (has_adjacent_segments(values) && values->type == reduction->outer_type && fills_vectors)
        return OUTER;
    size_t length = reduction->segment_length;
    if (reduction->operation->reduce_packed_rows && length >= FJ_MIN_PACKED_LENGTH &&
        length <= FJ_MAX_PACKED_LENGTH && has_contiguous_segments(reduction) &&
        values->pitch == (ptrdiff_t)length * values->stride)
        return PACKED_ROWS;
    /* Transposing takes `length` strided copies, which a few cheap kernel calls do not amortize. */
    size_t min_count = reduction->operation->field_count == 1 ? FJ_MAX_OF(2 * length, 4) : 4;
    bool should_transpose =
        length <= MAX_TRANSPOSED_LENGTH && reduction->segment_count >= min_count;
    return should_transpose ? OUTER_TRANSPOSED : INNER;
}

/* A kernel's cost for each element depends on the traversal, the segment length and the type. */
static uint16_t get_site_variant(const traversal_plan *plan)
{
    const fj_reduction *reduction = &plan->reduction;
    unsigned access = plan->kind == INNER ? !can_read_in_place(reduction) : 1 + plan->kind;
    unsigned length_class = (reduction->segment_length <= MAX_TRANSPOSED_LENGTH) +
                            (reduction->segment_length <= 16 * MAX_TRANSPOSED_LENGTH);
    return (uint16_t)(plan->values.type << 5 | length_class << 3 | access);
}

static float estimate_element_ns(const fj_reduction *reduction)
{
    const fj_array *values = reduction->values;
    float gather_ns = can_read_in_place(reduction) || has_adjacent_segments(values) ? 0 : 0.2F;
    return reduction->operation->cost_ns * (float)fj_get_type_size(values->type) + gather_ns +
           1 / (float)reduction->segment_length;
}

fj_job fj_plan_traversal(const fj_call *call, traversal_plan *plan)
{
    const fj_reduction *reduction = &plan->reduction;
    const fj_reduce_operator *operation = reduction->operation;
    plan->kind = choose_traversal(reduction);
    fj_job job = {.end = reduction->segment_count * reduction->segment_length,
                  .site = operation->reduce_block ? (uintptr_t)operation->reduce_block
                                                  : (uintptr_t)reduction->kernels.inner,
                  .progress = reduction->progress,
                  .cost_ns = estimate_element_ns(reduction),
                  .site_variant = get_site_variant(plan)};
    if (plan->kind == INNER)
        plan_inner(plan);
    else
        plan_outer(plan, call, &job);
    return job;
}
