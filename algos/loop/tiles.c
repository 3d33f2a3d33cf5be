/* fj_for_each_2d() and fj_for_each_3d(): loop tiling and loop collapsing.
 *
 * The job's indices are the tiles in row-major order, where an untiled axis has tiles of length 1.
 * A leaf decomposes its range of tiles into boxes, which are merged along the untiled axes. */
#include <fj/loop.h>

#include <stdckdint.h>

#include "core/engine.h"

enum { AXIS_COUNT = 3 };

typedef struct tiled_loop {
    fj_axis axes[AXIS_COUNT]; /* outermost first */
    size_t tile_counts[AXIS_COUNT];
    size_t strides[AXIS_COUNT]; /* in job indices, between consecutive tiles of each axis */
    int (*body_2d)(fj_range rows, fj_range columns, void *ctx);
    int (*body_3d)(fj_range planes, fj_range rows, fj_range columns, void *ctx);
    void *ctx;
} tiled_loop;

fj_axis fj_axis_of(size_t begin, size_t end, size_t tile)
{
    return (fj_axis){begin, end, tile};
}

static size_t get_tile_length(fj_axis axis)
{
    return FJ_MAX_OF(axis.tile, 1);
}

/* The user's indices in tiles [begin, end) of `axis`. */
static fj_range get_index_range(const tiled_loop *loop, int axis, size_t begin, size_t end)
{
    fj_axis bounds = loop->axes[axis];
    size_t tile_length = get_tile_length(bounds);
    return (fj_range){bounds.begin + begin * tile_length, end == loop->tile_counts[axis]
                                                              ? bounds.end
                                                              : bounds.begin + end * tile_length};
}

/* Runs tiles [begin, end) of `axis` over the full extent of the inner axes. `box` holds the ranges
 * of the outer axes. */
static int run_slices(const tiled_loop *loop, int axis, size_t begin, size_t end,
                      fj_range box[AXIS_COUNT])
{
    int status = FJ_OK;
    for (size_t next; begin < end && !status; begin = next) {
        next = loop->axes[axis].tile ? begin + 1 : end;
        box[axis] = get_index_range(loop, axis, begin, next);
        if (axis + 1 < AXIS_COUNT)
            status = run_slices(loop, axis + 1, 0, loop->tile_counts[axis + 1], box);
        else if (loop->body_3d)
            status = loop->body_3d(box[0], box[1], box[2], loop->ctx);
        else
            status = loop->body_2d(box[1], box[2], loop->ctx);
    }
    return status;
}

/* Runs the collapsed range [begin, end) of `axis` and the inner axes: a partial slice, complete
 * slices, and another partial slice. */
static int run_collapsed_range(const tiled_loop *loop, int axis, size_t begin, size_t end,
                               fj_range box[AXIS_COUNT])
{
    if (axis == AXIS_COUNT - 1)
        return run_slices(loop, axis, begin, end, box);
    size_t stride = loop->strides[axis];
    int status = FJ_OK;
    while (begin < end && !status) {
        size_t slice = begin / stride, offset = begin % stride, count = end - begin;
        if (offset == 0 && count >= stride) {
            status = run_slices(loop, axis, slice, slice + count / stride, box);
            count -= count % stride;
        } else {
            count = FJ_MIN_OF(count, stride - offset);
            box[axis] = get_index_range(loop, axis, slice, slice + 1);
            status = run_collapsed_range(loop, axis + 1, offset, offset + count, box);
        }
        begin += count;
    }
    return status;
}

static int run_leaf(size_t begin, size_t end, void *ctx)
{
    fj_range box[AXIS_COUNT];
    return run_collapsed_range(ctx, 0, begin, end, box);
}

static int check_axes(fj_call *call, const fj_axis axes[AXIS_COUNT])
{
    static const char *const axis_names[AXIS_COUNT] = {"planes", "rows", "columns"};
    size_t lengths[AXIS_COUNT], point_count = 1;
    bool has_overflow = false, is_empty = false;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (axes[axis].begin > axes[axis].end)
            return fj_call_fail(call, FJ_EINVAL, "%s.begin (%zu) exceeds %s.end (%zu)",
                                axis_names[axis], axes[axis].begin, axis_names[axis],
                                axes[axis].end);
        lengths[axis] = axes[axis].end - axes[axis].begin;
        has_overflow |= ckd_mul(&point_count, point_count, lengths[axis]);
        is_empty |= lengths[axis] == 0;
    }
    if (!is_empty && (has_overflow || point_count > PTRDIFF_MAX))
        return fj_call_fail(call, FJ_EINVAL,
                            "planes x rows x columns (%zu x %zu x %zu) exceeds PTRDIFF_MAX",
                            lengths[0], lengths[1], lengths[2]);
    return FJ_OK;
}

static int run_tiled_loop(const char *name, tiled_loop *loop, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, name, opts, FJ_ANY_ORDER);
    if (status || (status = check_axes(&call, loop->axes)))
        return status;
    if (!loop->body_2d && !loop->body_3d)
        return fj_call_fail(&call, FJ_EINVAL, "body is NULL");

    fj_job job = {.end = 1,
                  .leaf = run_leaf,
                  .ctx = loop,
                  .site = loop->body_3d ? (uintptr_t)loop->body_3d : (uintptr_t)loop->body_2d,
                  .elements_per_index = 1};
    for (int axis = AXIS_COUNT - 1; axis >= 0; axis--) {
        fj_axis bounds = loop->axes[axis];
        size_t length = bounds.end - bounds.begin;
        loop->tile_counts[axis] = bounds.tile ? fj_div_up(length, bounds.tile) : length;
        loop->strides[axis] = job.end;
        job.end *= loop->tile_counts[axis];
        job.elements_per_index *= FJ_MIN_OF(get_tile_length(bounds), length);
    }
    return fj_call_end(&call, fj_run(&call, &job));
}

int fj_for_each_2d(fj_axis rows, fj_axis columns,
                   int (*body)(fj_range rows, fj_range columns, void *ctx), void *ctx,
                   const fj_opts *opts)
{
    tiled_loop loop = {.axes = {{0, 1, 0}, rows, columns}, .body_2d = body, .ctx = ctx};
    return run_tiled_loop("fj_for_each_2d", &loop, opts);
}

int fj_for_each_3d(fj_axis planes, fj_axis rows, fj_axis columns,
                   int (*body)(fj_range planes, fj_range rows, fj_range columns, void *ctx),
                   void *ctx, const fj_opts *opts)
{
    tiled_loop loop = {.axes = {planes, rows, columns}, .body_3d = body, .ctx = ctx};
    return run_tiled_loop("fj_for_each_3d", &loop, opts);
}
