/* Detects and corrects the two faults of the fast floating-point pass: intermediate overflow, and a
 * mean that rounding has moved outside [min, max].
 *
 * Detection tests each result, and probes a few elements of a suspect segment. Correction first
 * finds the segment's minimum and maximum, which identify NaN and infinite input at full speed. A
 * sum of finite values is then recomputed in a superaccumulator, and a variance from scaled values.
 */
#include "algos/common/combinable.h"
#include "algos/reduce/reduction.h"

enum {
    MAX_PROBE_COUNT = 64,
    /* Fewer and longer segments than these are retried one at a time, each in parallel. */
    MIN_PARALLEL_SEGMENT_COUNT = 256,
    MAX_SERIAL_SEGMENT_LENGTH = 1 << 16,
};

/* The first pass has already reported all of the call's progress. */
static constexpr fj_progress_range RETRY_PROGRESS = {.before = 1};

/* ---- Detection ---- */

static double load_element(const fj_array *view, size_t index)
{
    return fj_scalar_to_f64(fj_load_scalar(fj_view_get_address(view, index), view->type));
}

static bool probe_for_nan(const fj_reduction *reduction, size_t segment_index)
{
    if (reduction->flags & FJ_SKIP_NAN)
        return false;
    fj_array segment = fj_get_segment(reduction, segment_index);
    size_t step = fj_div_up(reduction->segment_length, MAX_PROBE_COUNT);
    for (size_t i = 0; i < reduction->segment_length; i += step)
        if (isnan(load_element(&segment, i)))
            return true;
    return false;
}

/* Returns whether the finite `*mean` is known to be within the segment's bounds. If the probes
 * cover the whole segment, it is clamped to them. */
static bool probe_mean_bounds(const fj_reduction *reduction, size_t segment_index,
                              fj_aliased_f64 *mean)
{
    fj_array segment = fj_get_segment(reduction, segment_index);
    size_t step = fj_div_up(reduction->segment_length, MAX_PROBE_COUNT);
    fj_bounds bounds = {INFINITY, -INFINITY};
    for (size_t i = 0; i < reduction->segment_length; i += step) {
        double element = load_element(&segment, i);
        bounds = (fj_bounds){FJ_MIN_OF(element, bounds.min), FJ_MAX_OF(element, bounds.max)};
        if (bounds.min <= *mean && *mean <= bounds.max)
            return true;
    }
    if (step == 1)
        *mean = fj_clamp_to_bounds(*mean, bounds);
    return step == 1;
}

void fj_find_overflows(fj_reduction *reduction, size_t first_segment, size_t count,
                       const fj_aliased_f64 *results, double limit)
{
    if (!fj_get_float_reduce_kernels(FJ_F64)->reaches_limit(results, count, limit))
        return;
    for (size_t k = 0; k < count; k++)
        if (!(fabs(results[k]) < limit) && !probe_for_nan(reduction, first_segment + k))
            fj_set_condition(reduction, FJ_NEEDS_RETRY);
}

[[gnu::noinline]] static void find_invalid_means(fj_reduction *reduction, size_t first_segment,
                                                 size_t count, fj_aliased_f64 *means)
{
    const fj_array *values = reduction->values;
    if (fj_type_is_float(values->type))
        fj_verify_finite(reduction, first_segment, count, means);
    double tolerance = fj_get_mean_tolerance(reduction);
    const char *elements = (const char *)values->data + (ptrdiff_t)first_segment * values->pitch;
    for (size_t k = 0; k < count; k++) {
        fj_scalar element = fj_load_scalar(elements + (ptrdiff_t)k * values->pitch, values->type);
        if (fj_is_mean_near_element(means[k], fj_scalar_to_f64(element), tolerance) &&
            isfinite(means[k]) && !probe_mean_bounds(reduction, first_segment + k, &means[k]))
            fj_set_condition(reduction, FJ_NEEDS_RETRY);
    }
}

/* A mean that overflowed also counts as near an element, so one test finds both faults. */
void fj_test_means(fj_reduction *reduction, size_t first_segment, size_t count,
                   fj_aliased_f64 *means)
{
    const fj_array *values = reduction->values;
    const char *elements = (const char *)values->data + (ptrdiff_t)first_segment * values->pitch;
    if (values->type != FJ_F64 ||
        fj_get_float_reduce_kernels(FJ_F64)->has_mean_near_element(
            means, elements, values->pitch, count, fj_get_mean_tolerance(reduction)))
        find_invalid_means(reduction, first_segment, count, means);
    else if (reduction->result->type != FJ_F64)
        fj_verify_finite(reduction, first_segment, count, means);
}

/* ---- Exact dot products ---- */

typedef struct exact_dot_job {
    const fj_array *a, *b;
    fj_combinable sums;
} exact_dot_job;

static int add_products_exactly(size_t begin, size_t end, void *ctx)
{
    enum { CHUNK_LENGTH = 512 };
    const exact_dot_job *job = ctx;
    fj_exact_sum *sum = fj_combinable_get_local(&job->sums);
    double a_buffer[CHUNK_LENGTH], b_buffer[CHUNK_LENGTH];
    for (; begin < end; begin += CHUNK_LENGTH) {
        size_t count = FJ_MIN_OF(CHUNK_LENGTH, end - begin);
        const double *a = fj_read_block(job->a, begin, count, FJ_F64, a_buffer);
        const double *b = fj_read_block(job->b, begin, count, FJ_F64, b_buffer);
        for (size_t i = 0; i < count; i++)
            if (!isnan(a[i]) && !isnan(b[i]))
                fj_exact_sum_add_product(sum, a[i], b[i]);
    }
    return FJ_OK;
}

static void merge_exact_sums(void *left, const void *right)
{
    fj_exact_sum_merge(left, right);
}

/* Stores the correctly rounded sum of the products that have no NaN operand. */
static int compute_exact_dot(fj_call *call, const fj_array *a, const fj_array *b,
                             const fj_array *result)
{
    exact_dot_job dot_job = {a, b};
    fj_job job = {.end = fj_view_get_count(a),
                  .leaf = add_products_exactly,
                  .ctx = &dot_job,
                  .progress = RETRY_PROGRESS,
                  .cost_ns = 4};
    fj_exact_sum sum = {};
    FJ_SMALL_BUFFER(buffer, 2 * sizeof sum);
    if (!fj_combinable_init(&dot_job.sums, &buffer, call, &job, &sum, sizeof sum))
        return FJ_ENOMEM;
    int status = fj_run(call, &job);
    if (status)
        return status;
    fj_combinable_merge(&dot_job.sums, &sum, merge_exact_sums);
    fj_exact_sum_store(&sum, 1, result->data, result->type);
    return FJ_OK;
}

/* ---- Correction ---- */

/* Computes FJ_MIN or FJ_MAX. `*extreme` is NaN if the result is, or if every element is skipped. */
static int find_extreme(fj_call *call, fj_array segment, fj_op op, double *extreme)
{
    fj_array result = FJ_SCALAR(extreme);
    fj_reduction reduction;
    fj_reduction_init(&reduction, &segment, op, &result, call->flags & FJ_SKIP_NAN);
    reduction.progress = RETRY_PROGRESS;
    (op == FJ_MIN ? fj_plan_min : fj_plan_max)(&reduction);
    *extreme = NAN;
    return fj_run_reduction(call, &reduction);
}

int fj_recompute_result(fj_call *call, fj_array segment, fj_op op, fj_bounds bounds,
                        fj_type result_type, double *value)
{
    bool is_variance = op == FJ_VAR_POP || op == FJ_VAR_SAMPLE;
    if (isinf(bounds.min) || isinf(bounds.max)) {
        *value = is_variance ? NAN : bounds.min + bounds.max;
        return FJ_OK;
    }
    /* Smaller values cannot have overflowed a variance, and scaling would underflow them. */
    if (is_variance && FJ_MAX_OF(-bounds.min, bounds.max) < 0x1p400)
        return FJ_OK;
    /* Nor can integers have overflowed a sum, even if it is infinite in a 16-bit result. */
    if (!fj_type_is_float(segment.type))
        return FJ_OK;
    double storage = NAN; /* the sample variance of one element is not stored */
    fj_array result = fj_array_of(&storage, 1, is_variance ? FJ_F64 : result_type);
    fj_reduction reduction;
    fj_reduction_init(&reduction, &segment, op, &result, call->flags & FJ_SKIP_NAN);
    reduction.progress = RETRY_PROGRESS;
    int status = is_variance ? fj_reduce_scaled_variance(call, &reduction)
                             : fj_sum_segments_exactly(call, &reduction, nullptr);
    *value = load_element(&result, 0);
    return status;
}

int fj_retry_result(fj_call *call, const fj_reduction *reduction, size_t segment_index)
{
    const fj_array *result = reduction->result;
    double value = load_element(result, segment_index);
    if (isfinite(value)
            ? reduction->op != FJ_MEAN || probe_mean_bounds(reduction, segment_index, &value)
            : probe_for_nan(reduction, segment_index))
        return FJ_OK;
    fj_array segment = fj_get_segment(reduction, segment_index);
    fj_bounds bounds;
    int status = find_extreme(call, segment, FJ_MIN, &bounds.min);
    if (status || isnan(bounds.min) || (status = find_extreme(call, segment, FJ_MAX, &bounds.max)))
        return status;
    if (isfinite(value))
        value = fj_clamp_to_bounds(value, bounds);
    else
        status = fj_recompute_result(call, segment, reduction->op, bounds, result->type, &value);
    fj_store_float(fj_view_get_address(result, segment_index), result->type, value);
    return status;
}

int fj_recompute_dot(fj_call *call, const fj_array *a, const fj_array *b, const fj_array *result)
{
    double value;
    int status;
    if ((status = find_extreme(call, *a, FJ_MIN, &value)) || isnan(value) ||
        (status = find_extreme(call, *b, FJ_MIN, &value)) || isnan(value))
        return status;
    return compute_exact_dot(call, a, b, result);
}

static int retry_range(fj_call *call, const fj_reduction *reduction, size_t begin, size_t end)
{
    int status = FJ_OK;
    for (size_t i = begin; i < end && !status; i++)
        status = reduction->operation->retry(call, reduction, i);
    return status;
}

typedef struct retry_job {
    const fj_call *call;
    const fj_reduction *reduction;
} retry_job;

static int retry_range_serially(size_t begin, size_t end, void *ctx)
{
    const retry_job *job = ctx;
    fj_serial_call storage;
    return retry_range(fj_begin_serial_call(&storage, job->call), job->reduction, begin, end);
}

int fj_retry_segments(fj_call *call, const fj_reduction *reduction)
{
    size_t count = reduction->segment_count, length = reduction->segment_length;
    if (count == 1 || (count < MIN_PARALLEL_SEGMENT_COUNT && length > MAX_SERIAL_SEGMENT_LENGTH))
        return retry_range(call, reduction, 0, count);
    return fj_run(call, &(fj_job){.end = count,
                                  .leaf = retry_range_serially,
                                  .ctx = &(retry_job){call, reduction},
                                  .elements_per_index = length,
                                  .progress = RETRY_PROGRESS,
                                  .cost_ns = 1});
}
