/* fj_find_first(): a parallel search in geometrically growing rounds (doubling search).
 *
 * Stopping the call at a match could discard a lower leaf that is claimed but not started. So each
 * round runs to completion, and its leaves above a match return immediately. */
#include <fj/scan.h>

#include "algos/common/range_check.h"

enum { FIRST_ROUND_LENGTH = 256, GROWTH_FACTOR = 8 };

typedef struct search_state {
    size_t (*search)(size_t begin, size_t end, void *ctx);
    void *ctx;
    /* Relaxed: it only decreases and guards no data, and fj_run() publishes its final value. */
    _Atomic size_t min_match;
} search_state;

static int search_leaf(size_t begin, size_t end, void *ctx)
{
    search_state *state = ctx;
    size_t min_match = atomic_load_explicit(&state->min_match, memory_order_relaxed);
    if (begin > min_match)
        return FJ_OK;
    size_t match = state->search(begin, end, state->ctx);
    if (match < begin || match >= end)
        return FJ_OK;
    while (match < min_match &&
           !atomic_compare_exchange_weak_explicit(&state->min_match, &min_match, match,
                                                  memory_order_relaxed, memory_order_relaxed))
        continue;
    return FJ_OK;
}

static size_t get_round_length(size_t searched_count, size_t remaining_count)
{
    if (searched_count >= remaining_count / GROWTH_FACTOR)
        return remaining_count;
    return FJ_MIN_OF(FJ_MAX_OF(searched_count * GROWTH_FACTOR, FIRST_ROUND_LENGTH),
                     remaining_count);
}

int fj_find_first(size_t begin, size_t end, size_t (*search)(size_t begin, size_t end, void *ctx),
                  void *ctx, size_t *index, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_find_first", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, begin, end)))
        return status;
    if (!search || !index)
        return fj_call_fail(&call, FJ_EINVAL, "%s is NULL", search ? "index" : "search");

    search_state state = {search, ctx, end};
    fj_job job = {.end = begin,
                  .leaf = search_leaf,
                  .ctx = &state,
                  .site = (uintptr_t)search,
                  .is_ordered = true};
    double length = (double)(end - begin);
    while (!status && job.end != end && state.min_match == end) {
        job.begin = job.end;
        job.end += get_round_length(job.begin - begin, end - job.begin);
        job.progress =
            fj_slice_progress((fj_progress_range){}, (double)(job.begin - begin) / length,
                              (double)(job.end - begin) / length);
        status = fj_run(&call, &job);
    }
    if (!status)
        *index = state.min_match;
    return fj_call_end(&call, status);
}
