/* fj_quantiles: Floyd-Rivest selection, with one bracket around each quantile. */
#include <fj/sort.h>

#include "algos/common/combinable.h"
#include "algos/common/overlap.h"
#include "algos/select/interpolate.h"
#include "algos/select/multiselect.h"
#include "algos/select/sampling.h"
#include "algos/sort/for_each_row.h"

enum { MAX_BRACKET_COUNT = 12 };

/* Ascending brackets, which share at most their bounds. Keys that equal a bound are counted but not
 * collected, so duplicates cost no memory. */
typedef struct bracket_set {
    size_t count, nan_count;
    fj_bracket brackets[MAX_BRACKET_COUNT];
} bracket_set;

typedef struct quantile_search {
    fj_candidates candidates; /* the keys in the brackets' interiors */
    fj_call *call;
    fj_key_reader reader;
    size_t value_count;
    const double *q;
    size_t q_count;
    fj_progress_range progress;
    bool is_empty; /* FJ_SKIP_NAN leaves no values */
    bracket_set *totals;
    fj_combinable local_counts; /* of bracket_set */
} quantile_search;

static int sort_order_keys(fj_call *call, void *keys, size_t count, fj_progress_range progress)
{
    fj_sorter sorter = fj_make_sorter(call, FJ_I64, false);
    return fj_sort_contiguous(&sorter, keys, count, progress);
}

/* ---- Choosing the brackets ---- */

static void bracket_all_keys(quantile_search *search)
{
    search->totals->brackets[0] = (fj_bracket){.min = INT64_MIN, .max = INT64_MAX};
    search->totals->count = 1;
    search->candidates.capacity = search->value_count;
}

/* `sample` is sorted and has no NaNs. Returns the number of its gaps that the brackets cover. */
static size_t bracket_quantiles(quantile_search *search, const int64_t *sample, size_t sample_count)
{
    double q[MAX_BRACKET_COUNT];
    memcpy(q, search->q, search->q_count * sizeof *q);
    fj_sorter sorter = fj_make_sorter(search->call, FJ_F64, false);
    fj_sort_serial(&sorter, q, search->q_count);

    const fj_key_reader *reader = &search->reader;
    int64_t max_key = fj_type_is_float(reader->view.type) ? reader->policy.nan_key : INT64_MAX;
    bracket_set *set = search->totals;
    set->count = 0;
    ptrdiff_t covered_rank = PTRDIFF_MIN, gap_count = 0;
    for (size_t i = 0; i < search->q_count; i++) {
        double rank = q[i] * (double)sample_count, margin = fj_get_rank_margin(q[i], sample_count);
        ptrdiff_t first = (ptrdiff_t)(rank - margin), last = (ptrdiff_t)(rank + margin);
        /* Otherwise the previous bracket overlaps this one, and is extended. */
        if (first > covered_rank) {
            set->brackets[set->count++] =
                (fj_bracket){.min = first <= 0 ? INT64_MIN : sample[first]};
            covered_rank = first;
        }
        if (last > covered_rank) {
            set->brackets[set->count - 1].max =
                (size_t)last >= sample_count ? max_key : sample[last];
            gap_count += last - covered_rank;
            covered_rank = last;
        }
    }
    return (size_t)gap_count;
}

static int bracket_by_sampling(quantile_search *search)
{
    const fj_key_reader *reader = &search->reader;
    size_t sample_count = fj_get_selection_sample_count(search->value_count, search->q_count);
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    int64_t *sample = fj_small_buffer_allocate(&buffer, sample_count, sizeof *sample);
    if (!sample)
        return FJ_ENOMEM;
    int status = fj_take_order_key_sample(search->call, reader, sample, sample_count,
                                          fj_slice_progress(search->progress, 0, 0));
    if (status)
        return status;
    size_t non_nan_count = sample_count;
    while (fj_type_is_float(reader->view.type) && non_nan_count &&
           sample[non_nan_count - 1] == reader->policy.nan_key)
        non_nan_count--;
    size_t gap_count = bracket_quantiles(search, sample, non_nan_count);
    search->candidates.capacity =
        fj_get_candidate_capacity(gap_count, sample_count, search->value_count);
    return FJ_OK;
}

/* ---- Collecting the candidates ---- */

static int filter_values(size_t begin, size_t end, void *ctx)
{
    quantile_search *search = ctx;
    bracket_set *set = fj_combinable_get_local(&search->local_counts);
    fj_candidate_buffer buffer;
    buffer.count = 0;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        set->nan_count += fj_read_order_keys(&search->reader, begin, count, keys);
        for (size_t i = 0; i < set->count; i++) {
            int64_t *output = (int64_t *)fj_reserve_candidates(&search->candidates, &buffer);
            buffer.count +=
                search->reader.kernels->filter_bracket(keys, count, &set->brackets[i], output);
        }
    }
    fj_flush_candidates(&search->candidates, &buffer);
    return FJ_OK;
}

static void merge_counts(void *result, const void *accumulator)
{
    bracket_set *totals = result;
    const bracket_set *local = accumulator;
    totals->nan_count += local->nan_count;
    for (size_t i = 0; i < totals->count; i++) {
        totals->brackets[i].below_min_count += local->brackets[i].below_min_count;
        totals->brackets[i].at_most_min_count += local->brackets[i].at_most_min_count;
        totals->brackets[i].at_most_max_count += local->brackets[i].at_most_max_count;
        totals->brackets[i].interior_count += local->brackets[i].interior_count;
    }
}

static int collect_candidates(quantile_search *search)
{
    bracket_set *totals = search->totals;
    totals->nan_count = 0;
    atomic_init(&search->candidates.count, 0);
    fj_job job = {.end = search->value_count,
                  .leaf = filter_values,
                  .ctx = search,
                  .cost_ns = 0.3F,
                  .elements_per_index = totals->count,
                  .progress = fj_slice_progress(search->progress, 0, 0.5)};
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    size_t used_bytes = offsetof(bracket_set, brackets) + totals->count * sizeof(fj_bracket);
    if (!fj_combinable_init(&search->local_counts, &buffer, search->call, &job, totals, used_bytes))
        return FJ_ENOMEM;
    int status = fj_run(search->call, &job);
    fj_combinable_merge(&search->local_counts, totals, merge_counts);
    return status;
}

/* ---- Computing the results ---- */

/* The address of the key of `rank` among all values: a bracket's bound, a candidate once those are
 * sorted, or nullptr if no bracket contains it. For a candidate, sets *candidate_rank. */
static const int64_t *find_order_statistic(const quantile_search *search, size_t rank,
                                           size_t *candidate_rank)
{
    size_t preceding_count = 0;
    for (size_t i = 0; i < search->totals->count; i++) {
        const fj_bracket *bracket = &search->totals->brackets[i];
        if (rank >= bracket->below_min_count && rank < bracket->at_most_max_count) {
            if (rank < bracket->at_most_min_count)
                return &bracket->min;
            if (rank - bracket->at_most_min_count >= bracket->interior_count)
                return &bracket->max;
            *candidate_rank = preceding_count + (rank - bracket->at_most_min_count);
            return (const int64_t *)search->candidates.items + *candidate_rank;
        }
        preceding_count += bracket->interior_count;
    }
    return nullptr;
}

/* The two order statistics around a quantile, and the weight of the upper one, in [0, 1). */
typedef struct quantile_interval {
    const int64_t *lower, *upper;
    double weight;
} quantile_interval;

static quantile_interval find_interval(const quantile_search *search, double q,
                                       size_t candidate_ranks[2])
{
    size_t max_rank = search->value_count - search->totals->nan_count - 1;
    double fractional_rank = (double)max_rank * q;
    size_t rank = FJ_MIN_OF((size_t)fractional_rank, max_rank);
    double weight = fractional_rank - (double)rank;
    size_t upper_rank = rank + (weight > 0 && rank < max_rank);
    return (quantile_interval){find_order_statistic(search, rank, &candidate_ranks[0]),
                               find_order_statistic(search, upper_rank, &candidate_ranks[1]),
                               weight};
}

static void fill_with_nan(double *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fj_store_float(&out[i], FJ_F64, NAN);
}

/* Leaves *is_done false, and `out` unchanged, if the brackets miss a quantile or overflow. */
static int compute_quantiles(quantile_search *search, double *out, bool *is_done)
{
    fj_candidates *candidates = &search->candidates;
    size_t nan_count = search->totals->nan_count, q_count = search->q_count;
    if (nan_count && (!(search->call->flags & FJ_SKIP_NAN) || nan_count == search->value_count)) {
        search->is_empty = search->call->flags & FJ_SKIP_NAN;
        if (!search->is_empty || search->call->flags & (FJ_PER_ROW | FJ_PER_COLUMN))
            fill_with_nan(out, q_count);
        *is_done = true;
        return FJ_OK;
    }
    if (candidates->count > candidates->capacity)
        return FJ_OK;

    /* With more quantiles than this, one bracket contains every key, and cannot miss. */
    size_t ranks[2 * MAX_BRACKET_COUNT];
    bool has_few_quantiles = q_count <= MAX_BRACKET_COUNT;
    for (size_t i = 0; has_few_quantiles && i < q_count; i++) {
        ranks[2 * i] = ranks[2 * i + 1] = SIZE_MAX;
        quantile_interval interval = find_interval(search, search->q[i], &ranks[2 * i]);
        if (!interval.lower || !interval.upper)
            return FJ_OK;
    }
    int status = FJ_OK;
    if (has_few_quantiles && candidates->count <= FJ_MAX_MULTISELECT_COUNT) {
        fj_sorter sorter = fj_make_sorter(search->call, FJ_I64, false);
        fj_multiselect(&sorter, (int64_t *)candidates->items, 0, candidates->count, ranks,
                       2 * q_count);
    } else {
        status = sort_order_keys(search->call, candidates->items, candidates->count,
                                 fj_slice_progress(search->progress, 0.5, 1));
    }
    *is_done = !status;
    for (size_t i = 0; *is_done && i < q_count; i++) {
        quantile_interval interval = find_interval(search, search->q[i], ranks);
        *is_done = interval.lower && interval.upper;
        if (*is_done)
            fj_store_float(&out[i], FJ_F64,
                           fj_interpolate(fj_decode_order_key(&search->reader, *interval.lower),
                                          fj_decode_order_key(&search->reader, *interval.upper),
                                          interval.weight));
    }
    return status;
}

static int search_brackets(quantile_search *search, double *out, bool *is_done)
{
    fj_candidates *candidates = &search->candidates;
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    candidates->items = fj_small_buffer_allocate(&buffer, candidates->capacity, sizeof(uint64_t));
    int status = candidates->items ? collect_candidates(search) : FJ_ENOMEM;
    if (!status)
        status = compute_quantiles(search, out, is_done);
    candidates->items = nullptr;
    return status;
}

typedef struct quantile_rows {
    const double *q;
    size_t q_count;
    double *out;
    atomic_bool has_empty_row; /* relaxed: the end of the job publishes it */
} quantile_rows;

static int search_row(void *ctx, const fj_row_task *task)
{
    quantile_rows *rows = ctx;
    bracket_set totals;
    quantile_search search = {.call = task->call,
                              .reader = fj_make_key_reader(*task->values, false),
                              .value_count = fj_view_get_count(task->values),
                              .q = rows->q,
                              .q_count = rows->q_count,
                              .progress = task->progress,
                              .totals = &totals};
    double *out = rows->out + task->row * rows->q_count;
    bool is_done = false;
    int status = FJ_OK;
    if (search.value_count >= FJ_MIN_SAMPLING_COUNT && search.q_count <= MAX_BRACKET_COUNT) {
        status = bracket_by_sampling(&search);
        if (!status)
            status = search_brackets(&search, out, &is_done);
    }
    if (!status && !is_done) {
        bracket_all_keys(&search);
        status = search_brackets(&search, out, &is_done);
    }
    if (search.is_empty && !atomic_load_explicit(&rows->has_empty_row, memory_order_relaxed))
        atomic_store_explicit(&rows->has_empty_row, true, memory_order_relaxed);
    return status;
}

static int check_arguments(fj_call *call, const fj_array *values, const double *q, size_t count,
                           double *out)
{
    fj_array q_view = FJ_ARRAY(q, count);
    int status = fj_view_check(call, "values", values, FJ_INPUT);
    if (status || (status = fj_view_check(call, "q", &q_view, FJ_INPUT)))
        return status;
    size_t row_count = fj_get_row_count(call, values), out_count;
    if (ckd_mul(&out_count, row_count, count))
        return fj_call_fail(call, FJ_EINVAL,
                            "count (%zu) * the result count (%zu) exceeds SIZE_MAX", count,
                            row_count);
    fj_array out_view = FJ_ARRAY(out, out_count);
    if ((status = fj_view_check(call, "out", &out_view, FJ_OUTPUT)) ||
        (status = fj_check_no_overlap(call, "out", &out_view, "values", values)) ||
        ((out != q || row_count > 1) &&
         (status = fj_check_no_overlap(call, "out", &out_view, "q", &q_view))))
        return status;
    for (size_t i = 0; i < count; i++)
        if (!(q[i] >= 0 && q[i] <= 1))
            return fj_call_fail(call, FJ_EINVAL, "q[%zu] (%g) is outside [0, 1]", i, q[i]);
    return FJ_OK;
}

int fj_quantiles(fj_array values, const double *q, size_t count, double *out, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_quantiles", opts,
                               FJ_ANY_ORDER | FJ_SKIP_NAN | FJ_PER_ROW | FJ_PER_COLUMN);
    if (status)
        return status;
    fj_call_use_standard_fp_control(&call);
    if ((status = check_arguments(&call, &values, q, count, out)))
        return status;
    size_t value_count = fj_view_get_count(&values),
           out_count = fj_get_row_count(&call, &values) * count;
    bool is_per_row = call.flags & (FJ_PER_ROW | FJ_PER_COLUMN);
    if (out_count == 0)
        return FJ_OK;
    if (value_count == 0) {
        fill_with_nan(out, is_per_row ? out_count : 0);
        return fj_call_fail(&call, FJ_EEMPTY, "values has 0 elements, but needs at least 1");
    }

    fj_limit_sort_threads(&call, &limited_opts, value_count);
    quantile_rows rows = {q, count, out};
    status = fj_for_each_row(&call, &values, search_row, &rows);
    if (status || !rows.has_empty_row)
        return fj_call_end(&call, status);
    return fj_call_fail(&call, FJ_EEMPTY, "all %zu elements of %svalues are NaN",
                        fj_get_row_length(&call, &values),
                        !is_per_row               ? ""
                        : call.flags & FJ_PER_ROW ? "a row of "
                                                  : "a column of ");
}
