/** @file
 * Parallel loops. They take #FJ_ANY_ORDER, which has no effect, and no other flag. */
#ifndef FJ_LOOP_H
#define FJ_LOOP_H

#include <fj/opts.h>

/** Calls @p body on non-empty, disjoint ranges that cover `[begin, end)` once. Their length is
 * tuned from their measured duration, and a loop too short to parallelize runs on its caller. */
FJ_API int fj_for_each(size_t begin, size_t end, fj_range_fn body, void *ctx, const fj_opts *opts);

/** The indices `[begin, end)` along one axis. */
typedef struct fj_range {
    size_t begin; /**< The first index. */
    size_t end;   /**< One past the last. */
} fj_range;

/** One axis of a tiled loop. */
typedef struct fj_axis {
    size_t begin; /**< The first index. */
    size_t end;   /**< One past the last. */
    /** The length of each range that the body receives, counted from #begin; shorter only at #end.
     * 0: any length, chosen by the tuner. */
    size_t tile;
} fj_axis;

/** An #fj_axis in one expression. */
FJ_API fj_axis fj_axis_of(size_t begin, size_t end, size_t tile);

/** Calls @p body on non-empty, disjoint rectangles that cover @p rows x @p columns once. Set the
 * tiles to keep a rectangle within the cache; parallelism does not require them, and an untiled
 * loop receives complete rows where possible. fj_opts::grain counts points. */
FJ_API int fj_for_each_2d(fj_axis rows, fj_axis columns,
                          int (*body)(fj_range rows, fj_range columns, void *ctx), void *ctx,
                          const fj_opts *opts);

/** As fj_for_each_2d(), on boxes. @p planes is the outermost axis. */
FJ_API int fj_for_each_3d(fj_axis planes, fj_axis rows, fj_axis columns,
                          int (*body)(fj_range planes, fj_range rows, fj_range columns, void *ctx),
                          void *ctx, const fj_opts *opts);

#endif
