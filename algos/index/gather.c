/* fj_gather_values(): an indexed gather, a block at a time. */
#include "algos/index/arguments.h"
#include "algos/index/indexed_copy.h"

typedef struct gather_args {
    fj_array values, index, out;
    bool should_prefetch;
} gather_args;

static int gather_range(size_t begin, size_t end, void *ctx)
{
    enum { BLOCK_LENGTH = 2048 };
    const gather_args *args = ctx;
    uint64_t index_buffer[BLOCK_LENGTH], staging[BLOCK_LENGTH];
    for (; begin < end; begin += BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - begin, BLOCK_LENGTH);
        bool is_direct = fj_view_is_range_contiguous(&args->out, begin, count);
        fj_copy_indexed(
            &args->values, FJ_INPUT, fj_read_index_list(&args->index, begin, count, index_buffer),
            is_direct ? fj_view_get_address(&args->out, begin) : staging, args->should_prefetch);
        if (!is_direct)
            fj_view_scatter(&args->out, begin, count, staging);
    }
    return FJ_OK;
}

int fj_gather_values(fj_array values, fj_array index, fj_array out, const fj_opts *opts)
{
    static const char *const names[] = {"values", "index", "out"};
    FJ_SCOPED_CALL call;
    size_t index_bound;
    int status = fj_call_begin(&call, "fj_gather_values", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_index_views(&call, names, &values, &index, &out)) ||
        (status = fj_check_index_type(&call, &index)) ||
        (status = fj_check_same_type(&call, "out", &out, "values", &values)) ||
        (status = fj_check_equal_counts(&call, "index", &index, "out", &out)) ||
        (status = fj_check_index_range(&call, &index, "values", &values, &index_bound)))
        return fj_call_end(&call, status);
    size_t count = fj_view_get_count(&index);
    bool is_scattered =
        fj_has_scattered_indices(&values, &index, index_bound, 2 * fj_get_cache_sizes(count).l2);
    fj_job job = {.end = count,
                  .leaf = gather_range,
                  .ctx = &(gather_args){values, index, out, is_scattered},
                  .cost_ns = is_scattered ? 2 : 0.5F,
                  .site_variant = is_scattered};
    return fj_call_end(&call, fj_run(&call, &job));
}
