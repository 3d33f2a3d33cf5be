/* Counting sort of 8-bit and 16-bit keys, with one histogram bin for each bit pattern. */
#include "algos/sort/keys/counting_sort.h"

#include <fj/histogram.h>

#include "algos/common/small_buffer.h"
#include "algos/sort/keys/run_length.h"
#include "algos/sort/keys/view_sort.h"

/* Keys per thread between two progress reports: a few milliseconds of counting. */
enum { SLICE_LENGTH_PER_THREAD = 1 << 22 };

typedef struct key_histogram {
    fj_array keys; /* as unsigned integers */
    fj_opts opts;
    uint64_t *counts;
    size_t bin_count, slice_count;
} key_histogram;

/* Adds slices [begin, end) of the view's rows, or of its columns if it has few rows. */
static int count_slices(size_t begin, size_t end, void *ctx)
{
    key_histogram *histogram = ctx;
    fj_array slice = histogram->keys;
    bool slices_rows = slice.rows >= histogram->slice_count;
    size_t *length = slices_rows ? &slice.rows : &slice.columns;
    size_t slice_length = fj_div_up(*length, histogram->slice_count), first = begin * slice_length;
    if (begin > 0 && first >= *length)
        return FJ_OK;
    *length = FJ_MIN_OF(*length, end * slice_length) - first;
    slice.data = (char *)slice.data + (ptrdiff_t)first * (slices_rows ? slice.pitch : slice.stride);
    histogram->opts.flags = begin == 0 ? 0 : FJ_ACCUMULATE;
    return fj_histogram(slice, fj_bins_index(histogram->bin_count), histogram->counts, nullptr,
                        &histogram->opts);
}

/* The progress callback belongs to `call`, which throttles it and defers its exceptions. So
 * fj_histogram() never gets it: a serial job of `call` reports between parallel slices instead. */
static int count_keys(fj_call *call, const fj_array *keys, uint64_t *counts, size_t bin_count,
                      fj_progress_range progress)
{
    key_histogram histogram = {*keys, *call->opts, counts, bin_count, 1};
    histogram.keys.type = fj_get_unsigned_type(fj_get_type_size(keys->type));
    histogram.opts.progress = nullptr;
    if (!call->opts->progress)
        return count_slices(0, 1, &histogram);
    size_t count = fj_view_get_count(keys);
    histogram.slice_count =
        fj_div_up(count, (size_t)fj_get_sort_thread_count(call, count) * SLICE_LENGTH_PER_THREAD);
    return fj_run(call, &(fj_job){.end = histogram.slice_count,
                                  .leaf = count_slices,
                                  .ctx = &histogram,
                                  .cost_ns = 0.2F,
                                  .elements_per_index = count / histogram.slice_count,
                                  .grain = 1,
                                  .progress = progress,
                                  .thread_count = 1});
}

/* Sorts the 65,536 bit patterns of a floating-point type, and writes each one's run. */
static int decode_float_runs(fj_call *call, const fj_array *keys, const uint64_t *counts,
                             fj_progress_range progress)
{
    enum { PATTERN_COUNT = 1 << 16 };
    struct {
        uint64_t ends[PATTERN_COUNT], values[PATTERN_COUNT];
        uint16_t patterns[PATTERN_COUNT];
    } *runs = fj_allocate_scratch(1, sizeof *runs);
    if (!runs)
        return FJ_ENOMEM;
    size_t run_count = 0;
    for (size_t pattern = 0; pattern < PATTERN_COUNT; pattern++)
        if (counts[pattern] != 0)
            runs->patterns[run_count++] = (uint16_t)pattern;
    fj_array patterns = fj_array_of(runs->patterns, run_count, keys->type);
    fj_sorter sorter = fj_make_view_sorter(call, &patterns);
    int status = fj_sort_view(&sorter, &patterns, fj_slice_progress(progress, 0, 0));
    for (size_t run = 0, end = 0; run < run_count; run++) {
        runs->values[run] = runs->patterns[run];
        runs->ends[run] = end += counts[runs->patterns[run]];
    }
    if (!status)
        status =
            fj_decode_runs(call, keys, (fj_runs){run_count, runs->ends, runs->values}, progress);
    fj_free_scratch(runs);
    return status;
}

int fj_counting_sort(fj_call *call, const fj_array *keys, fj_progress_range progress)
{
    size_t bin_count = (size_t)1 << 8 * fj_get_type_size(keys->type);
    FJ_SMALL_BUFFER(buffer, (UINT8_MAX + 1) * sizeof(uint64_t));
    uint64_t *counts = fj_small_buffer_allocate(&buffer, bin_count, sizeof *counts);
    if (!counts)
        return FJ_ENOMEM;
    int status = count_keys(call, keys, counts, bin_count, fj_slice_progress(progress, 0, 0.7));
    if (status)
        return status;
    if (fj_type_is_float(keys->type))
        return decode_float_runs(call, keys, counts, fj_slice_progress(progress, 0.7, 1));

    /* Run i of the output has the bit pattern i ^ xor_mask. */
    size_t xor_mask = (fj_type_is_signed_integer(keys->type) ? bin_count / 2 : 0) ^
                      (call->flags & FJ_DESCENDING ? bin_count - 1 : 0);
    for (size_t run = 0; xor_mask && run < bin_count; run++) {
        if (run < (run ^ xor_mask)) {
            uint64_t count = counts[run];
            counts[run] = counts[run ^ xor_mask];
            counts[run ^ xor_mask] = count;
        }
    }
    for (size_t run = 1; run < bin_count; run++)
        counts[run] += counts[run - 1];
    return fj_decode_runs(call, keys, (fj_runs){bin_count, counts, nullptr, xor_mask},
                          fj_slice_progress(progress, 0.7, 1));
}
