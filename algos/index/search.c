/* fj_search_sorted(): branch-free binary search of a batch of queries in lockstep, which overlaps
 * their cache misses. */
#include <math.h>

#include "algos/index/arguments.h"
#include "algos/sort/indirect/weak_order_key.h"

typedef struct search_args {
    fj_key_reader sorted, queries;
    fj_array index;
    bool is_upper_bound;
} search_args;

typedef struct search_batch {
    size_t count;
    int64_t max_keys[FJ_KEY_BATCH_LENGTH];  /* the highest key that precedes each query */
    double max_values[FJ_KEY_BATCH_LENGTH]; /* for floating point: the highest such number */
    uint64_t bases[FJ_KEY_BATCH_LENGTH];
} search_batch;

/* `type` is a constant. No NaN precedes a query here. */
[[gnu::always_inline]] static inline void
advance_typed(const fj_array *sorted, search_batch *restrict batch, uint64_t step, fj_type type)
{
    ptrdiff_t stride = sorted->stride;
    const char *probes = fj_view_get_address(sorted, step - 1);
#pragma GCC unroll 4
    for (size_t i = 0, count = batch->count; i < count; i++) {
        fj_scalar value = fj_load_scalar(probes + (ptrdiff_t)batch->bases[i] * stride, type);
        bool precedes = fj_type_is_float(type)
                            ? islessequal(value.f64, batch->max_values[i])
                            : fj_integer_to_order_key((int64_t)value.integer, type == FJ_U64,
                                                      (fj_key_policy){}) <= batch->max_keys[i];
        batch->bases[i] += step & -(uint64_t)precedes;
    }
}

/* Moves each base forward by `step` if the element before that position precedes its query. */
static void advance_bases(const fj_key_reader *sorted, search_batch *batch, uint64_t step)
{
#define ADVANCE_IF_TYPE(unused, name, id, ...)                                                     \
    if (sorted->view.type == FJ_##id && sorted->view.rows == 1) {                                  \
        advance_typed(&sorted->view, batch, step, FJ_##id);                                        \
        return;                                                                                    \
    }
    FJ_KERNEL_TYPES(ADVANCE_IF_TYPE, )
    uint64_t probes[FJ_KEY_BATCH_LENGTH];
    int64_t keys[FJ_KEY_BATCH_LENGTH];
    for (size_t i = 0; i < batch->count; i++)
        probes[i] = batch->bases[i] + step - 1;
    fj_gather_order_keys(sorted, probes, UINT64_MAX, batch->count, keys);
    for (size_t i = 0; i < batch->count; i++)
        batch->bases[i] += step & -(uint64_t)(keys[i] <= batch->max_keys[i]);
}

/* Each result is one of the `candidate_count` positions from its base, and becomes that base. */
static void descend_levels(const fj_key_reader *sorted, search_batch *batch, size_t candidate_count)
{
    for (; candidate_count > 1; candidate_count -= candidate_count / 2)
        advance_bases(sorted, batch, candidate_count / 2);
}

static bool is_ascending(const search_batch *batch)
{
    for (size_t i = 1; i < batch->count; i++)
        if (batch->max_keys[i] < batch->max_keys[i - 1])
            return false;
    return true;
}

/* Sets the bases, and returns their candidate count. Ascending queries lie between the results of
 * their neighboring anchors, so only the anchors take every level. */
static size_t initialize_bases(const fj_key_reader *sorted, search_batch *batch)
{
    enum { ANCHOR_INTERVAL = 16, MIN_ANCHORED_CANDIDATES = 64 };
    size_t position_count = fj_view_get_count(&sorted->view) + 1;
    if (position_count < MIN_ANCHORED_CANDIDATES || batch->count < ANCHOR_INTERVAL ||
        !is_ascending(batch)) {
        memset(batch->bases, 0, batch->count * sizeof *batch->bases);
        return position_count;
    }
    search_batch anchors;
    anchors.count = fj_div_up(batch->count, ANCHOR_INTERVAL) + 1;
    for (size_t k = 0; k < anchors.count; k++) {
        size_t query = FJ_MIN_OF(k * ANCHOR_INTERVAL, batch->count - 1);
        anchors.max_keys[k] = batch->max_keys[query];
        if (fj_type_is_float(sorted->view.type))
            anchors.max_values[k] = batch->max_values[query];
        anchors.bases[k] = 0;
    }
    descend_levels(sorted, &anchors, position_count);
    size_t candidate_count = 1;
    for (size_t k = 1; k < anchors.count; k++)
        if (anchors.bases[k] >= anchors.bases[k - 1] + candidate_count)
            candidate_count = anchors.bases[k] - anchors.bases[k - 1] + 1;
    static_assert(FJ_KEY_BATCH_LENGTH % ANCHOR_INTERVAL == 0);
    for (size_t k = 0; k + 1 < anchors.count; k++) {
        uint64_t base = FJ_MIN_OF(anchors.bases[k], position_count - candidate_count);
        for (size_t i = 0; i < ANCHOR_INTERVAL; i++)
            batch->bases[k * ANCHOR_INTERVAL + i] = base;
    }
    return candidate_count;
}

static int search_range(size_t begin, size_t end, void *ctx)
{
    const search_args *args = ctx;
    const fj_key_policy policy = args->sorted.policy;
    bool is_float = fj_type_is_float(args->sorted.view.type);
    /* The descent does not apply to one value of max_keys: the upper bound of NaN, or the lower
     * bound of INT64_MIN, for which the subtraction wraps. */
    int64_t special_key = is_float ? policy.nan_key : INT64_MAX;
    size_t special_result = args->is_upper_bound ? fj_view_get_count(&args->sorted.view) : 0;
    uint64_t decrement = !args->is_upper_bound;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        search_batch batch;
        size_t count = batch.count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        fj_read_order_keys(&args->queries, begin, count, batch.max_keys);
        uint64_t equality_bits = 0; /* its top bit is set if a key is special_key */
        for (size_t i = 0; i < count; i++) {
            uint64_t key = (uint64_t)batch.max_keys[i] - decrement,
                     difference = key ^ (uint64_t)special_key;
            batch.max_keys[i] = (int64_t)key;
            equality_bits |= (difference - 1) & ~difference;
        }
        for (size_t i = 0; is_float && i < count; i++)
            batch.max_values[i] =
                fj_f64_from_order_key(FJ_MIN_OF(batch.max_keys[i], FJ_F64_INFINITY_BITS), policy);
        descend_levels(&args->sorted, &batch, initialize_bases(&args->sorted, &batch));
        for (size_t i = 0; equality_bits >> 63 && i < count; i++)
            batch.bases[i] = batch.max_keys[i] == special_key ? special_result : batch.bases[i];
        fj_write_block(&args->index, begin, count, FJ_U64, batch.bases);
    }
    return FJ_OK;
}

static int check_types(fj_call *call, const fj_array *sorted, const fj_array *queries,
                       const fj_array *index)
{
    int status = fj_check_index_type(call, index);
    if (status)
        return status;
    if (fj_view_get_count(sorted) > fj_get_integer_max(index->type))
        return fj_call_fail(call, FJ_EINVAL,
                            "index has type %s, whose maximum (%ju) is below the length of sorted "
                            "(%zu)",
                            fj_type_name(index->type), (uintmax_t)fj_get_integer_max(index->type),
                            fj_view_get_count(sorted));
    bool has_same_keys = fj_type_is_float(sorted->type) == fj_type_is_float(queries->type) &&
                         (sorted->type == FJ_U64) == (queries->type == FJ_U64);
    return has_same_keys ? FJ_OK : fj_check_same_type(call, "queries", queries, "sorted", sorted);
}

int fj_search_sorted(fj_array sorted, fj_array queries, fj_array index, const fj_opts *opts)
{
    static const char *const names[] = {"sorted", "queries", "index"};
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_search_sorted", opts, FJ_ANY_ORDER | FJ_UPPER_BOUND);
    if (status || (status = fj_check_index_views(&call, names, &sorted, &queries, &index)) ||
        (status = check_types(&call, &sorted, &queries, &index)) ||
        (status = fj_check_equal_counts(&call, "queries", &queries, "index", &index)))
        return status;
    fj_call_use_standard_fp_control(&call);
    search_args args = {fj_make_key_reader(sorted, false), fj_make_key_reader(queries, false),
                        index, call.flags & FJ_UPPER_BOUND};
    unsigned level_count = 64 - (unsigned)__builtin_clzll(fj_view_get_count(&sorted) | 1);
    fj_job job = {.end = fj_view_get_count(&queries),
                  .leaf = search_range,
                  .ctx = &args,
                  .block = FJ_KEY_BATCH_LENGTH / 4,
                  .cost_ns = 2.0F * (float)level_count,
                  .site_variant = (uint16_t)level_count};
    return fj_call_end(&call, fj_run(&call, &job));
}
