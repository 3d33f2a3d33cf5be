/* fj_top_k: selection by a sampled threshold (Floyd-Rivest), then a stable sort of the candidates.
 */
#include <fj/sort.h>

#include "algos/common/small_buffer.h"
#include "algos/select/sampling.h"
#include "algos/sort/for_each_row.h"
#include "algos/sort/indirect/index_output.h"
#include "algos/sort/indirect/packed_key_sort.h"

/* The candidates are the elements whose (key, index) pair is at most the threshold's. */
typedef struct top_k_search {
    fj_candidates candidates;
    const fj_key_reader *reader;
    int64_t threshold_key;
    size_t threshold_index;
} top_k_search;

static void collect_at_most(top_k_search *search, size_t begin, size_t end, int64_t max_key)
{
    fj_candidate_buffer buffer;
    buffer.count = 0;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        uint64_t *indices = fj_reserve_candidates(&search->candidates, &buffer);
        fj_read_order_keys(search->reader, begin, count, keys);
        buffer.count += search->reader->kernels->find_at_most(keys, count, max_key, begin, indices);
    }
    fj_flush_candidates(&search->candidates, &buffer);
}

static int collect_candidates(size_t begin, size_t end, void *ctx)
{
    top_k_search *search = ctx;
    size_t ties_end = search->threshold_index + 1;
    collect_at_most(search, begin, FJ_MIN_OF(end, ties_end), search->threshold_key);
    if (search->threshold_key > INT64_MIN)
        collect_at_most(search, FJ_MAX_OF(begin, ties_end), end, search->threshold_key - 1);
    return FJ_OK;
}

/* Makes the element of `rank` in a sorted sample the threshold. */
static int select_threshold(fj_call *call, top_k_search *search, size_t sample_count, size_t rank,
                            fj_progress_range progress)
{
    size_t count = fj_view_get_count(&search->reader->view);
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    uint64_t *sample = fj_small_buffer_allocate(&buffer, sample_count, sizeof *sample);
    if (!sample)
        return FJ_ENOMEM;
    for (size_t i = 0; i < sample_count; i++)
        sample[i] = fj_get_sample_index(i, count / sample_count);
    int status = fj_sort_index_subset(call, search->reader, sample, sample_count,
                                      fj_slice_progress(progress, 0, 0));
    uint64_t index_mask = fj_get_index_mask(count);
    search->threshold_index = sample[rank] & index_mask;
    fj_gather_order_keys(search->reader, &sample[rank], index_mask, 1, &search->threshold_key);
    return status;
}

/* Leaves *is_done false if k is too large for sampling to help, or if the threshold misses. */
static int select_by_sampling(fj_call *call, const fj_key_reader *reader,
                              const fj_index_output *index, fj_progress_range progress,
                              bool *is_done)
{
    size_t count = fj_view_get_count(&reader->view), k = index->count;
    size_t sample_count = fj_get_selection_sample_count(count, 1);
    double quantile = (double)k / (double)count;
    size_t rank =
        (size_t)(quantile * (double)sample_count + fj_get_rank_margin(quantile, sample_count));
    if (rank > sample_count / 2)
        return FJ_OK;

    top_k_search search = {.reader = reader};
    int status = select_threshold(call, &search, sample_count, rank, progress);
    if (status)
        return status;
    fj_candidates *candidates = &search.candidates;
    candidates->capacity = fj_get_candidate_capacity(rank, sample_count, count);
    FJ_HEAP_BUFFER(buffer);
    candidates->items = fj_small_buffer_allocate(&buffer, candidates->capacity, sizeof(uint64_t));
    if (!candidates->items)
        return FJ_ENOMEM;
    status = fj_run(call, &(fj_job){.end = count,
                                    .leaf = collect_candidates,
                                    .ctx = &search,
                                    .cost_ns = 0.3F,
                                    .progress = fj_slice_progress(progress, 0, 0.6)});
    *is_done = candidates->count >= k && candidates->count <= candidates->capacity;
    if (status || !*is_done)
        return status;
    status = fj_sort_index_subset(call, reader, candidates->items, candidates->count,
                                  fj_slice_progress(progress, 0.6, FJ_INDEX_OUTPUT_PROGRESS));
    return status ? status
                  : fj_write_indices(call, index, candidates->items, fj_get_index_mask(count),
                                     progress);
}

static int select_by_sorting(fj_call *call, const fj_key_reader *reader,
                             const fj_index_output *index, fj_progress_range progress)
{
    size_t count = fj_view_get_count(&reader->view);
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    uint64_t *packed_keys = fj_small_buffer_allocate(&buffer, count, sizeof *packed_keys);
    if (!packed_keys)
        return FJ_ENOMEM;
    int status = fj_sort_all_indices(call, reader, packed_keys,
                                     fj_slice_progress(progress, 0, FJ_INDEX_OUTPUT_PROGRESS));
    return status ? status
                  : fj_write_indices(call, index, packed_keys, fj_get_index_mask(count), progress);
}

/* The context is the output of the first row. */
static int select_in_row(void *ctx, const fj_row_task *task)
{
    fj_call *call = task->call;
    fj_index_output index = *(const fj_index_output *)ctx;
    size_t count = fj_view_get_count(task->values), k = index.count;
    index.begin = task->row * k;
    fj_key_reader reader = fj_make_key_reader(*task->values, true);
    /* A partial insertion sort is fastest where insertions are rare and the input is short. */
    if (k <= FJ_MAX_PARTIAL_SORT_COUNT && count < 4 * FJ_MIN_SAMPLING_COUNT &&
        count >= k * (k - 1)) {
        uint64_t indices[FJ_MAX_PARTIAL_SORT_COUNT];
        fj_sort_first_indices(&reader, indices, k);
        return fj_write_indices(call, &index, indices, UINT64_MAX, task->progress);
    }
    bool is_done = false;
    int status = FJ_OK;
    if (count >= FJ_MIN_SAMPLING_COUNT)
        status = select_by_sampling(call, &reader, &index, task->progress, &is_done);
    return status || is_done ? status : select_by_sorting(call, &reader, &index, task->progress);
}

int fj_top_k(fj_array values, fj_array index, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_top_k", opts, FJ_ANY_ORDER | FJ_PER_ROW | FJ_PER_COLUMN);
    if (status || (status = fj_view_check(&call, "values", &values, FJ_INPUT)) ||
        (status = fj_check_index_output(&call, &index, "values", &values)))
        return status;
    size_t count = fj_view_get_count(&values), index_count = fj_view_get_count(&index);
    if (index_count > count)
        return fj_call_fail(&call, FJ_EINVAL,
                            "the length of index (%zu) exceeds the length of values (%zu)",
                            index_count, count);
    if (index_count == 0)
        return FJ_OK;
    size_t row_count = fj_get_row_count(&call, &values);
    if (index_count % row_count != 0)
        return fj_call_fail(
            &call, FJ_EINVAL,
            "the length of index (%zu) is not a multiple of the %s count of values (%zu)",
            index_count, call.flags & FJ_PER_ROW ? "row" : "column", row_count);

    fj_call_use_standard_fp_control(&call);
    fj_limit_sort_threads(&call, &limited_opts, count);
    fj_index_output output = {fj_view_flatten(index), 0, index_count / row_count};
    return fj_call_end(&call, fj_for_each_row(&call, &values, select_in_row, &output));
}
