/* Runs a scan's kernels over a region, one tile at a time. A tile that needs a type conversion or
 * has an irregular layout passes through a contiguous staging buffer. */
#include "algos/common/block_io.h"
#include "algos/common/ops.h"
#include "algos/scan/plan.h"

/* A tile in the working type, and a total for each of its segments. */
typedef struct staging_buffer {
    alignas(FJ_CACHE_LINE) char bytes[FJ_SCAN_STAGING_BYTES +
                                      FJ_SCAN_STAGING_BYTES / FJ_SCAN_TREE_LENGTH];
} staging_buffer;

/* For a `view` with one row for each segment. */
static char *get_region_address(const fj_scan_plan *plan, const fj_array *view,
                                fj_scan_region region)
{
    return (char *)((uintptr_t)view->data + region.first_segment * (size_t)view->pitch +
                    (plan->first_index + region.offset) * (size_t)view->stride);
}

/* Adjusts *view so that `region`, in the order of a staging buffer, is the block of it that starts
 * at the returned index. */
static size_t select_block(const fj_scan_plan *plan, fj_array *view, fj_scan_region region)
{
    if (plan->segment_count == 1)
        return plan->first_index + region.offset;
    view->data = get_region_address(plan, view, region);
    view->rows = region.segment_count;
    view->columns = region.length;
    *view = fj_view_flatten(plan->is_outer ? fj_view_transpose(*view) : *view);
    return 0;
}

static void get_staging_strides(const fj_scan_plan *plan, fj_scan_region region, ptrdiff_t *stride,
                                ptrdiff_t *segment_stride)
{
    size_t size = fj_get_type_size(plan->working_type);
    *stride = (ptrdiff_t)(plan->is_outer ? region.segment_count * size : size);
    *segment_stride = (ptrdiff_t)(plan->is_outer ? size : region.length * size);
}

static inline fj_scan_tile read_tile(const fj_scan_plan *plan, fj_scan_region region,
                                     staging_buffer *buffer)
{
    fj_scan_tile tile = {.in = get_region_address(plan, &plan->in, region),
                         .in_stride = plan->in.stride,
                         .in_segment_stride = plan->in.pitch,
                         .segment_count = region.segment_count,
                         .length = region.length,
                         .offset = region.offset};
    if (!plan->stages_input || region.length == 0)
        return tile;
    fj_array view = plan->in;
    size_t begin = select_block(plan, &view, region);
    tile.in = fj_read_block_unaligned(&view, begin, region.segment_count * region.length,
                                      plan->working_type, buffer->bytes);
    get_staging_strides(plan, region, &tile.in_stride, &tile.in_segment_stride);
    /* Prefetches must address the user's memory. */
    tile.prefetch_offset =
        (ptrdiff_t)((uintptr_t)fj_view_get_address(&view, begin) - (uintptr_t)tile.in);
    return tile;
}

/* Whether the first outputs of `region` are an identity that may differ between the working type
 * and the output's type. */
static bool starts_with_type_limit(const fj_scan_plan *plan, fj_scan_region region)
{
    fj_identity identity = fj_get_op_traits(plan->mode.op).identity;
    return plan->mode.is_exclusive && region.offset == 0 && !plan->has_start &&
           plan->out.type != plan->working_type && identity != FJ_IDENTITY_ZERO &&
           identity != FJ_IDENTITY_ONE;
}

/* Writes a staged tile to `region` of the output. Returns false if an output overflows. */
static bool write_tile(const fj_scan_plan *plan, fj_scan_region region, const fj_scan_tile *tile)
{
    size_t identity_count = starts_with_type_limit(plan, region) ? region.segment_count : 0;
    for (size_t i = 0; i < identity_count; i++)
        fj_store_integer(tile->out + (ptrdiff_t)i * tile->out_segment_stride, plan->working_type,
                         0);
    fj_array view = plan->out;
    size_t begin = select_block(plan, &view, region);
    bool is_in_range = fj_write_block(&view, begin, region.segment_count * region.length,
                                      plan->working_type, tile->out);
    if (identity_count != 0) {
        fj_scalar identity = fj_get_identity(plan->mode.op, view.type);
        char *first_output = fj_view_get_address(&view, begin);
        for (size_t i = 0; i < identity_count; i++)
            fj_store_scalar(first_output + (ptrdiff_t)i * plan->out.pitch, view.type, identity);
    }
    return is_in_range || plan->mode.wraps;
}

/* Returns false if an output overflows. */
static inline bool scan_tile(const fj_scan_plan *plan, fj_scan_region region,
                             fj_scan_state *carries, ptrdiff_t prefetch_offset,
                             staging_buffer buffers[2])
{
    fj_scan_tile tile = read_tile(plan, region, &buffers[0]);
    tile.prefetch_offset += prefetch_offset;
    tile.writes_total =
        plan->mode.is_exclusive && region.offset + region.length == plan->segment_length;
    if (!plan->stages_output) {
        tile.is_streaming = plan->is_streaming;
        tile.out = get_region_address(plan, &plan->out, region);
        tile.out_stride = plan->out.stride;
        tile.out_segment_stride = plan->out.pitch;
        return plan->kernels->scan(&plan->mode, &tile, carries);
    }
    region.length += tile.writes_total;
    tile.out = buffers[1].bytes;
    get_staging_strides(plan, region, &tile.out_stride, &tile.out_segment_stride);
    return plan->kernels->scan(&plan->mode, &tile, carries) && write_tile(plan, region, &tile);
}

/* A single segment that is not staged needs no tiling. */
static size_t get_tile_length(const fj_scan_plan *plan, const fj_scan_region *region,
                              bool is_staged)
{
    return region->segment_count == 1 && !is_staged ? region->length : plan->tile_length;
}

static fj_scan_region slice_region(const fj_scan_region *region, size_t offset, size_t max_length)
{
    return (fj_scan_region){region->first_segment, region->segment_count, region->offset + offset,
                            FJ_MIN_OF(max_length, region->length - offset)};
}

void fj_scan_reduce_region(const fj_scan_plan *plan, const fj_scan_region *region, void *totals)
{
    staging_buffer buffer;
    size_t tile_length = get_tile_length(plan, region, plan->stages_input);
    for (size_t offset = 0; offset < region->length; offset += tile_length) {
        fj_scan_tile tile = read_tile(plan, slice_region(region, offset, tile_length), &buffer);
        tile.offset = offset;
        plan->kernels->reduce(&plan->mode, &tile, totals);
    }
}

/* The elements to peel so that non-temporal stores are aligned. Peeling would change the
 * association of a floating-point sum. */
static size_t get_peel_length(const fj_scan_plan *plan, const fj_scan_region *region)
{
    if (!plan->is_streaming || plan->is_rounded)
        return 0;
    size_t byte_count =
        -(uintptr_t)get_region_address(plan, &plan->out, *region) % FJ_SCAN_STREAM_ALIGNMENT;
    return byte_count / fj_get_type_size(plan->working_type);
}

int fj_scan_run_region(const fj_scan_plan *plan, const fj_scan_region *region,
                       fj_scan_state *carries, ptrdiff_t prefetch_offset)
{
    staging_buffer buffers[2];
    size_t tile_length = get_tile_length(plan, region, plan->stages_input || plan->stages_output);
    size_t peel_length = get_peel_length(plan, region), offset = 0;
    bool is_in_range;
    do {
        fj_scan_region slice =
            slice_region(region, offset, offset < peel_length ? peel_length : tile_length);
        is_in_range = scan_tile(plan, slice, carries, prefetch_offset, buffers);
        offset += slice.length;
    } while (is_in_range && offset < region->length);
    if (plan->is_streaming)
        fj_scan_fence_stores();
    return is_in_range ? FJ_OK : FJ_EOVERFLOW;
}
