/* fj_sort_segments: a segmented sort. Leaves of equal work sort the short segments and list the
 * long ones, which are then scheduled as the buckets of a sample sort. */
#include <fj/sort.h>

#include "algos/common/overlap.h"
#include "algos/common/segments.h"
#include "algos/common/small_buffer.h"
#include "algos/sort/distribution/bucket_tasks.h"
#include "algos/sort/keys/view_sort.h"

enum { BATCH_LENGTH = 256, FIXED_GRAIN = 1 << 13, MIN_FIXED_GRAIN_COUNT = 1 << 17 };

typedef struct segmented_sort {
    fj_call *call;
    fj_array keys;
    fj_segments segments;
    size_t max_short_length;
    /* For each long segment, in any order: its offset, and its length, which becomes a prefix sum.
     * The count is relaxed: it reserves an entry, and the end of the job publishes that. */
    size_t *long_offsets, *long_starts;
    _Atomic size_t long_count;
} segmented_sort;

static int sort_short_segments(size_t begin, size_t end, void *ctx)
{
    segmented_sort *sort = ctx;
    fj_serial_call serial_call;
    fj_sorter sorter =
        fj_make_view_sorter(fj_begin_serial_call(&serial_call, sort->call), &sort->keys);
    size_t segment = fj_find_segment_cursor(&sort->segments, begin, SIZE_MAX).segment;
    size_t end_segment = fj_find_segment_cursor(&sort->segments, end, SIZE_MAX).segment;
    int status = FJ_OK;
    for (; segment < end_segment && !status; segment += BATCH_LENGTH) {
        uint64_t buffer[BATCH_LENGTH + 1];
        size_t count = FJ_MIN_OF(end_segment - segment, BATCH_LENGTH);
        const uint64_t *offsets = fj_read_offsets(&sort->segments, segment, count + 1, buffer);
        for (size_t i = 0; i < count && !status; i++) {
            size_t length = offsets[i + 1] - offsets[i];
            if (length > sort->max_short_length) {
                size_t entry =
                    atomic_fetch_add_explicit(&sort->long_count, 1, memory_order_relaxed);
                sort->long_offsets[entry] = offsets[i];
                sort->long_starts[entry + 1] = length;
            } else if (length > 1) {
                status = fj_sort_view_range(&sorter, &sort->keys, offsets[i], length,
                                            (fj_progress_range){});
            }
        }
    }
    return status;
}

static int sort_long_segment(void *ctx, const fj_bucket_task *task)
{
    const segmented_sort *sort = ctx;
    fj_sorter sorter = fj_make_view_sorter(task->call, &sort->keys);
    return fj_sort_view_range(&sorter, &sort->keys, sort->long_offsets[task->bucket], task->count,
                              task->progress);
}

static int sort_segments(fj_call *call, fj_array keys, fj_segments segments)
{
    size_t count = fj_view_get_count(&keys);
    segmented_sort sort = {call, keys, segments,
                           .max_short_length = FJ_MAX_OF(count / 4096, (size_t)1 << 15)};
    size_t max_long_count = count / sort.max_short_length;
    FJ_SMALL_BUFFER(memory, 256);
    sort.long_offsets = fj_small_buffer_allocate(&memory, 2 * max_long_count + 1, sizeof(size_t));
    if (!sort.long_offsets)
        return FJ_ENOMEM;
    sort.long_starts = sort.long_offsets + max_long_count;
    /* Listing a long segment takes no time, which would mislead an adaptive grain. */
    size_t grain = count >= MIN_FIXED_GRAIN_COUNT ? FIXED_GRAIN : 0;
    fj_progress_range progress = FJ_PROGRESS_AFTER_SEGMENT_CHECK;
    int status = fj_run(call, &(fj_job){.end = fj_get_segment_position(&segments, segments.count),
                                        .leaf = sort_short_segments,
                                        .ctx = &sort,
                                        .cost_ns = 2,
                                        .block = 256,
                                        .grain = grain,
                                        .progress = fj_slice_progress(progress, 0, 0.5)});
    size_t long_count = sort.long_count;
    if (status || long_count == 0)
        return status;
    sort.long_starts[0] = 0;
    for (size_t i = 0; i < long_count; i++)
        sort.long_starts[i + 1] += sort.long_starts[i];
    return fj_process_buckets(
        call, &(fj_bucket_job){sort.long_starts, long_count, sort_long_segment, &sort,
                               .progress = fj_slice_progress(progress, 0.5, 1)});
}

int fj_sort_segments(fj_array keys, fj_array offsets, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_sort_segments", opts, FJ_ANY_ORDER | FJ_DESCENDING);
    if (status || (status = fj_view_check(&call, "keys", &keys, FJ_OUTPUT)))
        return status;
    size_t count = fj_view_get_count(&keys);
    fj_limit_sort_threads(&call, &limited_opts, count);
    fj_segments segments;
    if ((status = fj_check_segments(&call, &offsets, "keys", count, &segments)) ||
        (status = fj_check_no_overlap(&call, "keys", &keys, "offsets", &offsets)) || count < 2)
        return status;
    return fj_call_end(&call, sort_segments(&call, fj_view_flatten(keys), segments));
}
