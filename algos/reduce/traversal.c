/* The leaves of a tiled, segmented reduction: they pass each block of a plan to its kernel. */
#include "algos/common/tree_reduction.h"
#include "algos/reduce/tiling.h"
#include "algos/simd/prefetch.h"

enum {
    MAX_MERGED_ROW_BYTES = 1024,
    MIN_MULTISTREAM_COUNT = 1 << 21, /* fewer are probably cached, where one stream is faster */
};

const fj_scalar64 fj_zero_row[FJ_MAX_TILE_COLUMNS];

static void map_indices(const fj_reduction *reduction, fj_partials partials, size_t count,
                        size_t scale, size_t offset)
{
    if (!reduction->operation->has_index || (scale == 1 && offset == 0))
        return;
    fj_aliased_u64 *indices = fj_get_u64_field(partials, FJ_INDEX);
    for (size_t k = 0; k < count; k++)
        indices[k] = indices[k] * scale + offset;
}

/* ---- Inner reduction ---- */

/* Where the order is free, the long rows of one segment need no copy. */
static void reduce_padded_rows(const fj_reduction *reduction, const fj_array *segment, size_t begin,
                               size_t count, fj_partials output)
{
    fj_scalar64 fields[FJ_MAX_FIELD_COUNT];
    size_t length = FJ_MIN_OF(segment->columns - begin % segment->columns, count);
    reduction->kernels.inner(fj_view_get_address(segment, begin), length, reduction->mode, output);
    for (size_t offset = length, row = begin / segment->columns + 1; offset < count;
         offset += length, row++) {
        fj_partials later = {fields, 1};
        length = FJ_MIN_OF(segment->columns, count - offset);
        reduction->kernels.inner(fj_view_get_row(*segment, row).data, length, reduction->mode,
                                 later);
        map_indices(reduction, later, 1, 1, offset);
        reduction->operation->combine(reduction, output, later, 1);
    }
}

[[gnu::noinline]] static void reduce_buffered_block(const fj_reduction *reduction,
                                                    const fj_array *segment, size_t begin,
                                                    size_t count, fj_partials output)
{
    enum { MIN_PADDED_ROW_BYTES = 1024 };
    if (!reduction->operation->is_ordered && segment->type == reduction->inner_type &&
        fj_view_has_unit_stride(segment) &&
        segment->columns * (size_t)segment->stride >= MIN_PADDED_ROW_BYTES) {
        reduce_padded_rows(reduction, segment, begin, count, output);
        return;
    }
    fj_block_buffer buffer;
    reduction->kernels.inner(
        fj_read_block_unaligned(segment, begin, count, reduction->inner_type, &buffer), count,
        reduction->mode, output);
}

/* Reads a large tile as several streams, one row of each in turn. */
static void reduce_short_rows(const fj_reduction *reduction, const char *data, size_t row_count,
                              size_t length, fj_partials output)
{
    enum { MIN_MULTISTREAM_BYTES = 64 << 10 };
    enum { SINGLE_STREAM_DISTANCE = 8192, MULTISTREAM_DISTANCE = 512 }; /* of prefetches */
    ptrdiff_t pitch = reduction->values->pitch;
    size_t bytes = length * (size_t)reduction->values->stride;
    bool is_multistream = row_count * bytes >= MIN_MULTISTREAM_BYTES;
    size_t step = is_multistream ? fj_div_up(row_count, FJ_STREAM_COUNT) : 1;
    size_t distance =
        (size_t)pitch *
        fj_div_up(is_multistream ? MULTISTREAM_DISTANCE : SINGLE_STREAM_DISTANCE, bytes);
    for (size_t first_row = 0; first_row < step; first_row++) {
        for (size_t k = first_row; k < row_count; k += step) {
            const char *row = data + (ptrdiff_t)k * pitch;
            if (!is_multistream || pitch != (ptrdiff_t)bytes)
                fj_prefetch_range(row, (ptrdiff_t)distance, bytes, FJ_PREFETCH_L1);
            reduction->kernels.inner(row, length, reduction->mode, fj_skip_segments(output, k));
        }
    }
}

/* Reduces elements [begin, begin + count) of `segment_count` segments. */
static inline void reduce_inner(const fj_reduction *reduction, size_t first_segment,
                                size_t segment_count, size_t begin, size_t count,
                                fj_partials output)
{
    const fj_array *values = reduction->values;
    if (can_read_in_place(reduction)) {
        const char *data = (const char *)values->data + (ptrdiff_t)begin * values->stride;
        size_t bytes = count * (size_t)values->stride;
        data += (ptrdiff_t)first_segment * values->pitch;
        if (segment_count > 1 && bytes <= MAX_PREFETCHED_BYTES) {
            reduce_short_rows(reduction, data, segment_count, count, output);
            return;
        }
        for (size_t k = 0; k < segment_count; k++)
            reduction->kernels.inner(data + (ptrdiff_t)k * values->pitch, count, reduction->mode,
                                     fj_skip_segments(output, k));
        return;
    }
    auto reduce_block = reduction->operation->reduce_block ? reduction->operation->reduce_block
                                                           : reduce_buffered_block;
    if (reduction->segment_count == 1) {
        reduce_block(reduction, values, begin, count, output);
        return;
    }
    for (size_t k = 0; k < segment_count; k++) {
        fj_array segment = fj_view_get_row(*values, first_segment + k);
        reduce_block(reduction, &segment, begin, count, fj_skip_segments(output, k));
    }
}

/* ---- Outer reduction ---- */

/* Rows are assigned to lanes round-robin. If they are contiguous, one row from each lane merges
 * into a single long row, so that a narrow matrix fills whole vectors. */
static size_t choose_lane_count(const fj_reduction *reduction, const fj_matrix_tile *block,
                                size_t row_bytes)
{
    if (reduction->operation->is_ordered)
        return fj_get_interleaved_count(block->row_count) ? FJ_ORDERED_LANES : 1;
    size_t lane_count = 1;
    while (block->pitch == (ptrdiff_t)row_bytes &&
           2 * lane_count * row_bytes <= MAX_MERGED_ROW_BYTES &&
           16 * lane_count <= block->row_count)
        lane_count *= 2;
    return lane_count;
}

/* Returns the partials of the columns of `block`, in `scratch`. */
static fj_partials reduce_columns(const fj_reduction *reduction, const fj_matrix_tile *block,
                                  fj_scalar64 *scratch, size_t scratch_length)
{
    size_t column_count = block->column_count;
    size_t row_bytes = column_count * fj_get_type_size(reduction->outer_type);
    size_t lane_count = choose_lane_count(reduction, block, row_bytes);
    fj_partials partials = {scratch, lane_count * column_count};
    if (lane_count == 1) {
        reduction->kernels.outer(block, reduction->mode, partials);
        return partials;
    }
    size_t lanes_per_call = block->pitch == (ptrdiff_t)row_bytes ? lane_count : 1;
    fj_matrix_tile lanes = {.pitch = block->pitch * (ptrdiff_t)lane_count,
                            .row_count = block->row_count / lane_count,
                            .column_count = column_count * lanes_per_call,
                            .block = block};
    size_t used_length = reduction->operation->field_count * partials.pitch;
    if (reduction->operation->is_ordered && used_length < scratch_length) {
        lanes.workspace = scratch + used_length;
        lanes.workspace_bytes = (scratch_length - used_length) * sizeof *scratch;
    }
    for (size_t lane = 0; lane < lane_count; lane += lanes_per_call) {
        lanes.data = block->data + (ptrdiff_t)lane * block->pitch;
        reduction->kernels.outer(&lanes, reduction->mode,
                                 fj_skip_segments(partials, lane * column_count));
    }
    for (size_t lane = 0; reduction->operation->has_index && lane < lane_count; lane++)
        map_indices(reduction, fj_skip_segments(partials, lane * column_count), column_count,
                    lane_count, lane);
    for (size_t half = lane_count / 2 * column_count; half >= column_count; half /= 2)
        reduction->operation->combine(reduction, partials, fj_skip_segments(partials, half), half);

    size_t interleaved_count = lanes.row_count * lane_count;
    if (interleaved_count != block->row_count) {
        fj_matrix_tile tail = *block;
        tail.data += (ptrdiff_t)interleaved_count * block->pitch;
        tail.row_count -= interleaved_count;
        fj_partials tail_partials = fj_skip_segments(partials, column_count);
        reduction->kernels.outer(&tail, reduction->mode, tail_partials);
        map_indices(reduction, tail_partials, column_count, 1, interleaved_count);
        reduction->operation->combine(reduction, partials, tail_partials, column_count);
    }
    return partials;
}

/* Copies `view` to the upper half of `scratch`, with contiguous rows of outer_type. */
[[gnu::noinline]] static fj_partials reduce_copied_columns(const fj_reduction *reduction,
                                                           fj_array view, fj_scalar64 *scratch)
{
    size_t count = fj_view_get_count(&view);
    void *copy = (char *)(scratch + SCRATCH_LENGTH) - sizeof(fj_block_buffer);
    if (reduction->has_relative_input) {
        fj_copy_block(&view, 0, count, view.type, scratch);
        fj_get_integer_reduce_kernels(view.type)->subtract_bases(scratch, count, scratch,
                                                                 view.columns, copy);
    } else {
        fj_copy_block(&view, 0, count, reduction->outer_type, copy);
    }
    ptrdiff_t pitch = (ptrdiff_t)(view.columns * fj_get_type_size(reduction->outer_type));
    fj_matrix_tile block = {copy, pitch, view.rows, view.columns, &block};
    return reduce_columns(reduction, &block, scratch, SCRATCH_LENGTH / 2);
}

/* Reduces elements [begin, begin + count) of `segment_count` segments into `scratch`. */
static fj_partials reduce_outer(const traversal_plan *plan, size_t first_segment,
                                size_t segment_count, size_t begin, size_t count,
                                fj_scalar64 *scratch)
{
    const fj_reduction *reduction = &plan->reduction;
    fj_array view =
        fj_view_get_row(fj_view_transpose(fj_view_get_row(plan->values, first_segment)), begin);
    view.rows = count;
    view.columns = segment_count;
    fj_matrix_tile block = {view.data, view.pitch, count, segment_count, &block};
    fj_partials partials = plan->kind == OUTER_TRANSPOSED
                               ? reduce_copied_columns(reduction, view, scratch)
                               : reduce_columns(reduction, &block, scratch, SCRATCH_LENGTH);
    auto find_next = reduction->operation->find_next_unstable;
    if (!find_next)
        return partials;
    for (size_t k = 0; (k = find_next(reduction, partials, k, segment_count)) < segment_count; k++)
        reduce_inner(reduction, first_segment + k, 1, begin, count, fj_skip_segments(partials, k));
    return partials;
}

/* ---- Leaves and tree callbacks ---- */

static size_t count_segments(const traversal_plan *plan, size_t tile)
{
    return FJ_MIN_OF(plan->tile_size, plan->reduction.segment_count - tile * plan->tile_size);
}

/* Segments of a single block need no tree. */
static int reduce_single_block_tiles(size_t begin, size_t end, void *ctx)
{
    traversal_plan *plan = ctx;
    fj_reduction *reduction = &plan->reduction;
    size_t length = reduction->segment_length;
    alignas(FJ_CACHE_LINE) fj_scalar64 scratch[SCRATCH_LENGTH];
    for (size_t tile = begin; tile < end; tile++) {
        size_t first_segment = tile * plan->tile_size, segment_count = count_segments(plan, tile);
        fj_partials partials = {scratch, segment_count};
        if (plan->kind == INNER)
            reduce_inner(reduction, first_segment, segment_count, 0, length, partials);
        else if (plan->kind == PACKED_ROWS)
            reduction->operation->reduce_packed_rows(
                reduction, fj_view_get_row(plan->values, first_segment).data, segment_count,
                partials);
        else
            partials = reduce_outer(plan, first_segment, segment_count, 0, length, scratch);
        reduction->operation->finalize(reduction, first_segment, segment_count, partials);
    }
    return FJ_OK;
}

/* With few rows, widening each column's partial would take most of the time. */
static bool can_skip_widening(const traversal_plan *plan)
{
    const fj_array *result = plan->reduction.result;
    return plan->kind == OUTER && plan->reduction.operation->preserves_type &&
           result->type == plan->values.type && !fj_type_is_float(result->type) &&
           fj_view_is_contiguous(result) &&
           2 * plan->tile_size * (size_t)result->stride > MAX_MERGED_ROW_BYTES;
}

static int reduce_unwidened_tiles(size_t begin, size_t end, void *ctx)
{
    const traversal_plan *plan = ctx;
    const fj_reduction *reduction = &plan->reduction;
    for (size_t tile = begin; tile < end; tile++) {
        size_t first_segment = tile * plan->tile_size;
        fj_matrix_tile block = {fj_view_get_row(plan->values, first_segment).data,
                                plan->values.stride, reduction->segment_length,
                                count_segments(plan, tile), &block};
        reduction->kernels.outer(
            &block, reduction->mode | FJ_MODE_UNWIDENED,
            (fj_partials){(void *)fj_view_get_address(reduction->result, first_segment)});
    }
    return FJ_OK;
}

[[gnu::noinline]] static void reduce_outer_into(const traversal_plan *plan, size_t tile,
                                                size_t begin, size_t count, fj_partials output)
{
    alignas(FJ_CACHE_LINE) fj_scalar64 scratch[SCRATCH_LENGTH];
    size_t segment_count = count_segments(plan, tile);
    fj_partials partials =
        reduce_outer(plan, tile * plan->tile_size, segment_count, begin, count, scratch);
    for (unsigned field = 0; field < plan->reduction.operation->field_count; field++)
        memcpy(fj_get_field(output, field), fj_get_field(partials, field),
               segment_count * sizeof(fj_scalar64));
}

static int reduce_tile_block(void *ctx, size_t tile, size_t block, void *accumulator)
{
    const traversal_plan *plan = ctx;
    size_t begin = block * plan->block_length, segment_count = count_segments(plan, tile);
    size_t count = FJ_MIN_OF(plan->block_length, plan->reduction.segment_length - begin);
    fj_partials output = {accumulator, plan->tile_size};
    if (plan->kind == INNER)
        reduce_inner(&plan->reduction, tile * plan->tile_size, segment_count, begin, count, output);
    else
        reduce_outer_into(plan, tile, begin, count, output);
    map_indices(&plan->reduction, output, segment_count, 1, begin);
    return FJ_OK;
}

/* The same for one contiguous segment: the common case, where a block may take under 100 ns. */
static int reduce_contiguous_block(void *ctx, size_t, size_t block, void *accumulator)
{
    const traversal_plan *plan = ctx;
    const fj_reduction *reduction = &plan->reduction;
    size_t begin = block * plan->block_length;
    fj_partials output = {accumulator, 1};
    reduction->kernels.inner(
        (const char *)plan->values.data + (ptrdiff_t)begin * plan->values.stride,
        FJ_MIN_OF(plan->block_length, reduction->segment_length - begin), reduction->mode, output);
    map_indices(reduction, output, 1, 1, begin);
    return FJ_OK;
}

static void copy_partial(const fj_reduction *reduction, fj_partials target, fj_partials source)
{
    for (unsigned field = 0; field < reduction->operation->field_count; field++)
        *fj_get_field(target, field) = *fj_get_field(source, field);
}

/* Reduces a subtree of one segment's ordered blocks. Each stream reads a quarter of them. */
static void reduce_in_streams(const fj_reduction *reduction, size_t segment_index, size_t begin,
                              size_t count, fj_partials output)
{
    enum { MAX_BLOCK_COUNT = FJ_STREAM_COUNT * MAX_BLOCK_SCALE };
    fj_scalar64 fields[FJ_MAX_FIELD_COUNT * MAX_BLOCK_COUNT];
    fj_scalar64 stream_fields[FJ_MAX_FIELD_COUNT * FJ_STREAM_COUNT];
    fj_partials partials = {fields, MAX_BLOCK_COUNT}, streams = {stream_fields, FJ_STREAM_COUNT};

    fj_array segment = fj_get_segment(reduction, segment_index);
    const char *data = fj_view_get_address(&segment, begin);
    size_t step_count = count / MULTISTREAM_LENGTH;
    size_t step_bytes = FJ_ORDERED_BLOCK_LENGTH * (size_t)segment.stride;
    for (size_t step = 0; step < step_count; step++) {
        reduction->operation->reduce_streams(reduction, data + step * step_bytes,
                                             step_count * step_bytes, streams);
        for (size_t stream = 0; stream < FJ_STREAM_COUNT; stream++)
            copy_partial(reduction, fj_skip_segments(partials, stream * step_count + step),
                         fj_skip_segments(streams, stream));
    }
    for (size_t offset = step_count * MULTISTREAM_LENGTH; offset < count;
         offset += FJ_ORDERED_BLOCK_LENGTH)
        reduce_inner(reduction, segment_index, 1, begin + offset,
                     FJ_MIN_OF(FJ_ORDERED_BLOCK_LENGTH, count - offset),
                     fj_skip_segments(partials, offset / FJ_ORDERED_BLOCK_LENGTH));

    size_t block_count = fj_div_up(count, FJ_ORDERED_BLOCK_LENGTH);
    for (size_t size = 1; size < block_count; size *= 2)
        for (size_t left = 0; left + size < block_count; left += 2 * size)
            reduction->operation->combine(reduction, fj_skip_segments(partials, left),
                                          fj_skip_segments(partials, left + size), 1);
    copy_partial(reduction, output, partials);
}

static int reduce_multistream_block(void *ctx, size_t segment_index, size_t block,
                                    void *accumulator)
{
    const traversal_plan *plan = ctx;
    size_t begin = block * plan->block_length;
    reduce_in_streams(&plan->reduction, segment_index, begin,
                      FJ_MIN_OF(plan->block_length, plan->reduction.segment_length - begin),
                      (fj_partials){accumulator, 1});
    return FJ_OK;
}

static int combine_blocks(void *ctx, size_t tile, void *left, void *right)
{
    const traversal_plan *plan = ctx;
    plan->reduction.operation->combine(&plan->reduction, (fj_partials){left, plan->tile_size},
                                       (fj_partials){right, plan->tile_size},
                                       count_segments(plan, tile));
    return FJ_OK;
}

static void finalize_tile(void *ctx, size_t tile, void *accumulator)
{
    traversal_plan *plan = ctx;
    plan->reduction.operation->finalize(&plan->reduction, tile * plan->tile_size,
                                        count_segments(plan, tile),
                                        (fj_partials){accumulator, plan->tile_size});
}

/* ---- Jobs ---- */

static int run_traversal(fj_call *call, traversal_plan *plan)
{
    const fj_reduction *reduction = &plan->reduction;
    const fj_reduce_operator *operation = reduction->operation;
    size_t length = reduction->segment_length;
    fj_job job = fj_plan_traversal(call, plan);
    job.leaf = can_skip_widening(plan) ? reduce_unwidened_tiles : reduce_single_block_tiles;
    job.ctx = plan;
    size_t tile_count = fj_div_up(reduction->segment_count, plan->tile_size);
    if (length <= plan->block_length) {
        job.end = tile_count;
        job.elements_per_index = plan->tile_size * length;
        return fj_run(call, &job);
    }
    bool is_contiguous = reduction->segment_count == 1 && can_read_in_place(reduction);
    auto reduce_block = is_contiguous ? reduce_contiguous_block : reduce_tile_block;
    if (fj_try_plan_streams(plan))
        reduce_block = reduce_multistream_block;
    fj_tree_reduction trees = {.tree_count = tile_count,
                               .block_count = fj_div_up(length, plan->block_length),
                               .accumulator_size =
                                   plan->tile_size * operation->field_count * sizeof(fj_scalar64),
                               .ctx = plan,
                               .reduce_block = reduce_block,
                               .combine = combine_blocks,
                               .finalize = finalize_tile,
                               .site = job.site,
                               .elements_per_block = plan->tile_size * plan->block_length,
                               .progress = job.progress,
                               .cost_ns = job.cost_ns,
                               .site_variant = job.site_variant};
    return fj_run_tree_reduction(call, &trees);
}

[[gnu::noinline]] static int reduce_tiles(fj_call *call, fj_reduction *reduction)
{
    traversal_plan plan;
    fj_copy_reduction(&plan.reduction, reduction);
    plan.values = *reduction->values;
    plan.reduction.values = &plan.values;
    if (reduction->segment_count * reduction->segment_length >= MIN_MULTISTREAM_COUNT)
        plan.reduction.mode |= FJ_MODE_UNCACHED;
    int status = run_traversal(call, &plan);
    atomic_init(&reduction->conditions, fj_get_conditions(&plan.reduction));
    return status;
}

int fj_run_reduction(fj_call *call, fj_reduction *reduction)
{
    if (reduction->segment_count > 1 || reduction->segment_length > FJ_ORDERED_BLOCK_LENGTH)
        return reduce_tiles(call, reduction);
    fj_scalar64 fields[FJ_MAX_FIELD_COUNT];
    reduce_inner(reduction, 0, 1, 0, reduction->segment_length, (fj_partials){fields, 1});
    reduction->operation->finalize(reduction, 0, 1, (fj_partials){fields, 1});
    return FJ_OK;
}

void fj_reduce_subtree(const fj_reduction *reduction, size_t begin, size_t count,
                       fj_partials output)
{
    if (count <= fj_choose_inner_block_length(reduction)) {
        reduce_inner(reduction, 0, 1, begin, count, output);
        map_indices(reduction, output, 1, 1, begin);
    } else if (count <= MAX_MULTISTREAM_LENGTH && can_read_streams(reduction)) {
        reduce_in_streams(reduction, 0, begin, count, output);
    } else {
        size_t left_count = (size_t)1 << (63 - __builtin_clzll(count - 1));
        fj_scalar64 right[FJ_MAX_FIELD_COUNT];
        fj_reduce_subtree(reduction, begin, left_count, output);
        fj_reduce_subtree(reduction, begin + left_count, count - left_count,
                          (fj_partials){right, 1});
        reduction->operation->combine(reduction, output, (fj_partials){right, 1}, 1);
    }
}
