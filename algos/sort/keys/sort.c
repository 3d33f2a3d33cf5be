/* fj_sort: checks the arguments, and reduces any view to a counting sort or a contiguous sort. */
#include <fj/sort.h>

#include "algos/common/small_buffer.h"
#include "algos/sort/keys/counting_sort.h"
#include "algos/sort/keys/view_sort.h"

/* The key counts that amortize one counter for each value of the type. */
enum { MIN_COUNTING_SORT_8_BIT = 1000, MIN_COUNTING_SORT_16_BIT = 100000 };

typedef struct contiguous_copy {
    const fj_array *view;
    size_t first_index; /* in the view */
    char *keys;
    size_t key_size;
} contiguous_copy;

static int gather_keys(size_t begin, size_t end, void *ctx)
{
    const contiguous_copy *copy = ctx;
    fj_copy_block(copy->view, copy->first_index + begin, end - begin,
                  fj_get_sort_key_type(copy->view), copy->keys + begin * copy->key_size);
    return FJ_OK;
}

static int scatter_keys(size_t begin, size_t end, void *ctx)
{
    const contiguous_copy *copy = ctx;
    fj_write_block(copy->view, copy->first_index + begin, end - begin,
                   fj_get_sort_key_type(copy->view), copy->keys + begin * copy->key_size);
    return FJ_OK;
}

/* Not inlined, so that a contiguous sort does not set up this stack frame. */
[[gnu::noinline]] static int sort_contiguous_copy(const fj_sorter *sorter, const fj_array *view,
                                                  size_t begin, size_t count,
                                                  fj_progress_range progress)
{
    size_t key_size = sorter->key_size;
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    contiguous_copy copy = {view, begin, fj_small_buffer_allocate(&buffer, count, key_size),
                            key_size};
    if (!copy.keys)
        return FJ_ENOMEM;
    fj_job job = {.end = count,
                  .leaf = gather_keys,
                  .ctx = &copy,
                  .cost_ns = 0.5F,
                  .progress = fj_slice_progress(progress, 0, 0.2)};
    int status = fj_run(sorter->call, &job);
    if (!status)
        status =
            fj_sort_contiguous(sorter, copy.keys, count, fj_slice_progress(progress, 0.2, 0.8));
    job.leaf = scatter_keys;
    job.progress = fj_slice_progress(progress, 0.8, 1);
    job.ignores_cancellation = true;
    return status ? status : fj_run(sorter->call, &job);
}

int fj_sort_view(const fj_sorter *sorter, const fj_array *view, fj_progress_range progress)
{
    size_t size = fj_get_type_size(view->type);
    if (size == sorter->key_size && fj_view_is_aligned_array(view))
        return fj_sort_contiguous(sorter, view->data, view->columns, progress);
    if (size < sorter->key_size &&
        fj_view_get_count(view) >= (size == 1 ? MIN_COUNTING_SORT_8_BIT : MIN_COUNTING_SORT_16_BIT))
        return fj_counting_sort(sorter->call, view, progress);
    return sort_contiguous_copy(sorter, view, 0, fj_view_get_count(view), progress);
}

int fj_sort_view_range(const fj_sorter *sorter, const fj_array *view, size_t begin, size_t count,
                       fj_progress_range progress)
{
    if (view->rows > 1)
        return sort_contiguous_copy(sorter, view, begin, count, progress);
    fj_array range = *view;
    range.data = fj_view_get_address(view, begin);
    range.columns = count;
    return fj_sort_view(sorter, &range, progress);
}

int fj_sort(fj_array keys, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_sort", opts,
                               FJ_ANY_ORDER | FJ_DESCENDING | FJ_PER_ROW | FJ_PER_COLUMN);
    if (status || (status = fj_view_check(&call, "keys", &keys, FJ_OUTPUT)))
        return status;
    if (fj_view_get_count(&keys) < 2)
        return FJ_OK;
    fj_sorter sorter = fj_make_view_sorter(&call, &keys);
    if (call.flags & (FJ_PER_ROW | FJ_PER_COLUMN)) {
        keys = call.flags & FJ_PER_ROW ? keys : fj_view_transpose(keys);
        return fj_call_end(&call, keys.columns > 1 ? fj_sort_rows(&sorter, keys) : FJ_OK);
    }
    fj_limit_sort_threads(&call, &limited_opts, fj_view_get_count(&keys));
    if (keys.rows > 1)
        keys = fj_view_flatten(keys);
    return fj_call_end(&call, fj_sort_view(&sorter, &keys, (fj_progress_range){}));
}
