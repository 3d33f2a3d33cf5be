/* One built-in segmented reduction, from its checked arguments to its stored results.
 *
 * The planner of an fj_op selects kernels and an fj_reduce_operator. traversal.c passes the blocks
 * of each segment to the kernels, and the operator combines and finalizes their partials. retry.c
 * then recomputes the results that overflow or rounding has made invalid. */
#ifndef FJ_REDUCE_REDUCTION_H
#define FJ_REDUCE_REDUCTION_H

#include "algos/common/block_io.h"
#include "algos/common/exact_sum.h"
#include "algos/common/ops.h"
#include "algos/reduce/kernels.h"

enum { FJ_REDUCE_FLAGS = FJ_ANY_ORDER | FJ_SKIP_NAN | FJ_WRAP };
enum { FJ_SEGMENT_FLAGS = FJ_PER_ROW | FJ_PER_COLUMN };

/* In fj_reduction.flags, the combination that no user may pass: offsets delimit the segments. */
enum { FJ_PER_OFFSET = FJ_SEGMENT_FLAGS };

/* Of the partial of an fj_op, and of any partial. */
enum { FJ_MAX_OP_FIELD_COUNT = 4, FJ_MAX_FIELD_COUNT = 8 };

typedef struct fj_reduction fj_reduction;

/* Combines the partials of `count` segments into `left`. */
typedef void fj_combine_fn(const fj_reduction *reduction, fj_partials left, fj_partials right,
                           size_t count);

/* Recomputes the stored result of one segment, if it is invalid. */
typedef int fj_retry_fn(fj_call *call, const fj_reduction *reduction, size_t segment_index);

typedef struct fj_reduce_operator {
    unsigned field_count;
    float cost_ns;       /* for each input byte */
    bool is_ordered;     /* rounding depends on the order, so it must be that of kernels.h */
    bool has_index;      /* FJ_INDEX is relative to the start of the kernel's input */
    bool preserves_type; /* its outer kernels support FJ_MODE_UNWIDENED */
    bool widens_streams; /* reduce_streams also reads the storage-only types */
    fj_combine_fn *combine;
    /* Stores the results of `count` segments, and may overwrite their partials. */
    void (*finalize)(fj_reduction *reduction, size_t first_segment, size_t count,
                     fj_partials partials);
    /* Optional. Replaces the inner kernel, for elements [begin, begin + count) of `segment`. */
    void (*reduce_block)(const fj_reduction *reduction, const fj_array *segment, size_t begin,
                         size_t count, fj_partials output);
    /* Optional. As an fj_multistream_kernel, for floating-point values that are read in place. */
    void (*reduce_streams)(const fj_reduction *reduction, const void *values, size_t distance,
                           fj_partials output);
    /* Optional. As the kernel sum_packed_rows. */
    void (*reduce_packed_rows)(const fj_reduction *reduction, const void *values, size_t count,
                               fj_partials output);
    /* Optional. As an fj_ragged_kernel. Finalizing an empty segment must store the identity. */
    void (*reduce_ragged)(const fj_reduction *reduction, const void *values,
                          const uint64_t *offsets, size_t count, fj_partials output);
    /* Optional. Returns the first index in [begin, end) whose partial from the outer kernel must be
     * recomputed by the inner kernel, or `end`. */
    size_t (*find_next_unstable)(const fj_reduction *reduction, fj_partials partials, size_t begin,
                                 size_t end);
    /* Required if `finalize` can set FJ_NEEDS_RETRY. */
    fj_retry_fn *retry;
} fj_reduce_operator;

/* The bits of fj_reduction.conditions. */
enum { FJ_HAS_OVERFLOW = 1, FJ_HAS_EMPTY_SEGMENT = 2, FJ_NEEDS_RETRY = 4 };

struct fj_reduction {
    const fj_array *values; /* one segment in each row, unless segment_count is 1 */
    size_t segment_count, segment_length;
    const fj_array *result;
    const fj_reduce_operator *operation;
    const void *operation_ctx;
    fj_kernel_pair kernels;
    fj_type inner_type, outer_type; /* the element types that the kernels read */
    bool has_relative_input; /* the outer kernel reads differences from a segment's first element */
    fj_op op;
    unsigned flags, mode;
    fj_progress_range progress;
    atomic_uint conditions;
};

/* Splits the checked view `values` into the segments that `flags` selects, and may reshape it. */
static inline void fj_reduction_init(fj_reduction *reduction, fj_array *values, fj_op op,
                                     const fj_array *result, unsigned flags)
{
    if (flags & FJ_PER_COLUMN)
        *values = fj_view_transpose(*values);
    size_t segment_count = flags & FJ_SEGMENT_FLAGS ? values->rows : 1;
    if (segment_count == 1 && values->rows != 1)
        *values = fj_view_flatten(*values);
    reduction->values = values;
    reduction->segment_count = segment_count;
    reduction->segment_length = segment_count == 1 ? fj_view_get_count(values) : values->columns;
    reduction->result = result;
    reduction->inner_type = reduction->outer_type = fj_get_kernel_type(values->type);
    reduction->has_relative_input = false;
    reduction->op = op;
    reduction->flags = flags;
    reduction->mode = fj_type_is_float(values->type) && flags & FJ_SKIP_NAN ? FJ_MODE_SKIP_NAN : 0;
    reduction->progress = (fj_progress_range){};
    atomic_init(&reduction->conditions, 0);
}

/* Copies all but the conditions, which other threads may be setting. */
static inline void fj_copy_reduction(fj_reduction *target, const fj_reduction *source)
{
    static_assert(sizeof *source - offsetof(fj_reduction, conditions) <= alignof(fj_reduction));
    memcpy(target, source, offsetof(fj_reduction, conditions));
    atomic_init(&target->conditions, 0);
}

static inline fj_array fj_get_segment(const fj_reduction *reduction, size_t index)
{
    return reduction->segment_count == 1 ? *reduction->values
                                         : fj_view_get_row(*reduction->values, index);
}

/* Relaxed: the caller reads the conditions of other threads only after it has joined the job. */
static inline unsigned fj_get_conditions(const fj_reduction *reduction)
{
    return atomic_load_explicit(&reduction->conditions, memory_order_relaxed);
}

/* Testing first keeps the cache line shared. */
static inline void fj_set_condition(fj_reduction *reduction, unsigned condition)
{
    if (condition & ~fj_get_conditions(reduction))
        atomic_fetch_or_explicit(&reduction->conditions, condition, memory_order_relaxed);
}

/* Holds one block of any type, for fj_read_block_unaligned(). */
typedef struct fj_block_buffer {
    alignas(FJ_CACHE_LINE) double elements[FJ_ORDERED_BLOCK_LENGTH];
} fj_block_buffer;

static inline fj_i128 fj_load_i128(fj_partials partials, size_t index)
{
    return (fj_i128)((fj_u128)fj_get_field(partials, FJ_HIGH)[index].u64 << 64 |
                     fj_get_field(partials, FJ_LOW)[index].u64);
}

static inline void fj_store_i128(fj_partials partials, size_t index, fj_i128 value)
{
    fj_get_field(partials, FJ_LOW)[index].u64 = (uint64_t)value;
    fj_get_field(partials, FJ_HIGH)[index].i64 = (int64_t)(value >> 64);
}

/* FJ_EINVAL unless `values` is a valid input, and `op` supports its type and the call's flags. */
static inline int fj_check_values_and_op(fj_call *call, const fj_array *values, fj_op op)
{
    int status = fj_view_check(call, "values", values, FJ_INPUT);
    if (status || (status = fj_check_op(call, op, FJ_IN_REDUCE, "values", values->type)))
        return status;
    if (FJ_UNLIKELY((call->flags & FJ_EXACT) && op != FJ_SUM && op != FJ_MEAN))
        return fj_call_fail(call, FJ_EINVAL,
                            "opts->flags: FJ_EXACT applies to FJ_SUM and FJ_MEAN, not to %s",
                            fj_get_op_name(op));
    return FJ_OK;
}

/* ---- Planners ---- */

/* One for each row of ops.def. It sets `operation` and `kernels`, and may change `mode` and the
 * kernels' input types. */
#define FJ_DECLARE_PLANNER_(id, name, ...) void fj_plan_##name(fj_reduction *reduction);
FJ_ALL_OPS(FJ_DECLARE_PLANNER_)

/* Runs the planner of reduction->op. */
void fj_plan_reduction(fj_reduction *reduction);

/* For operators that build on others. */
const struct fj_float_reduce_kernels *fj_get_float_reduce_kernels(fj_type type);
const struct fj_integer_reduce_kernels *fj_get_integer_reduce_kernels(fj_type type);
fj_combine_fn fj_combine_f64_sums, fj_combine_i64_sums;
double fj_load_sum_as_f64(const fj_reduction *reduction, fj_partials sum);

/* Makes the data shift of a `block` of 64-bit integers relative to the start of `segment`. */
void fj_rebase_moments(const fj_array *segment, const void *block, fj_partials moments);

/* Computes the variance of a single segment from scaled values, whose squares cannot
 * overflow. The result is one double. */
int fj_reduce_scaled_variance(fj_call *call, fj_reduction *reduction);

/* ---- traversal.c ---- */

/* Requires at least one segment of at least one element. It fails only on cancellation or a failed
 * allocation. */
int fj_run_reduction(fj_call *call, fj_reduction *reduction);

/* Reduces elements [begin, begin + count) of the only segment on this thread. They are a non-empty
 * subtree of its combining tree. Indices in `output` are relative to the segment. */
void fj_reduce_subtree(const fj_reduction *reduction, size_t begin, size_t count,
                       fj_partials output);

/* ---- exact.c ---- */

/* As fj_run_reduction(), for a correctly rounded FJ_SUM or FJ_MEAN of floating-point values, which
 * needs no planner. If `output` is not nullptr, it receives the total of the only segment instead.
 */
int fj_sum_segments_exactly(fj_call *call, fj_reduction *reduction, fj_exact_total *output);

/* Stores the result of a short segment if one addition of two doubles rounds it correctly, so that
 * it needs no superaccumulator. */
bool fj_try_store_short_sum(const fj_reduction *reduction, const fj_array *segment,
                            size_t segment_index);

/* The steps of an exact sum, on one thread. The first overwrites `*total`. */
void fj_sum_range_exactly(const fj_array *segment, size_t begin, size_t count,
                          fj_exact_total *total);
void fj_merge_exact_totals(fj_exact_total *total, const fj_exact_total *other);
void fj_store_exact_total(fj_reduction *reduction, size_t segment_index,
                          const fj_exact_total *total);

/* ---- results.c: storing the results of segments [first_segment, first_segment + count) ---- */

[[gnu::cold]] int fj_reject_result(fj_call *call, const char *name, const fj_array *result,
                                   size_t segment_count, unsigned flags);

/* FJ_EINVAL unless `result` is a valid output with one element for each of the segments that
 * `flags` selects, and has a floating-point type if `is_float`. */
static inline int fj_check_result(fj_call *call, const char *name, const fj_array *result,
                                  size_t segment_count, unsigned flags, bool is_float)
{
    int status = fj_view_check(call, name, result, FJ_OUTPUT);
    if (!status && FJ_UNLIKELY(fj_view_get_count(result) != segment_count ||
                               (is_float && !fj_type_is_float(result->type))))
        return fj_reject_result(call, name, result, segment_count, flags);
    return status;
}

void fj_narrow_float_results(const fj_reduction *reduction, size_t first_segment, size_t count,
                             const fj_scalar64 *results);

static inline void fj_store_float_results(const fj_reduction *reduction, size_t first_segment,
                                          size_t count, const fj_scalar64 *results)
{
    if (reduction->segment_count == 1 && reduction->result->type == FJ_F64 &&
        !fj_get_conditions(reduction))
        fj_store_float(reduction->result->data, FJ_F64, results->f64);
    else
        fj_narrow_float_results(reduction, first_segment, count, results);
}

void fj_store_integer_results(fj_reduction *reduction, size_t first_segment, size_t count,
                              const fj_scalar64 *results, bool is_unsigned);
void fj_store_i128_results(fj_reduction *reduction, size_t first_segment, size_t count,
                           fj_partials results);

/* Sets FJ_HAS_EMPTY_SEGMENT. With FJ_SEGMENT_FLAGS, a floating-point result becomes NaN. */
void fj_store_empty_result(fj_reduction *reduction, size_t segment_index);

/* Stores the result of a segment with no elements: the identity, or else as above. */
void fj_store_identity(fj_reduction *reduction, size_t segment_index);

[[gnu::cold]] int fj_handle_conditions(fj_call *call, const fj_reduction *reduction);

/* Runs any retry, and returns the status of the public call. `status` is that of the first pass. */
static inline int fj_finish_reduction(fj_call *call, const fj_reduction *reduction, int status)
{
    if (FJ_UNLIKELY(fj_get_conditions(reduction)) && status == FJ_OK)
        status = fj_handle_conditions(call, reduction);
    return fj_call_end(call, status);
}

/* ---- retry.c ---- */

/* The slow paths of fj_verify_finite() and fj_verify_means(). */
void fj_find_overflows(fj_reduction *reduction, size_t first_segment, size_t count,
                       const fj_aliased_f64 *results, double limit);
void fj_test_means(fj_reduction *reduction, size_t first_segment, size_t count,
                   fj_aliased_f64 *means);

/* For `finalize`: sets FJ_NEEDS_RETRY if a result may have overflowed. */
static inline void fj_verify_finite(fj_reduction *reduction, size_t first_segment, size_t count,
                                    const fj_aliased_f64 *results)
{
    /* The smallest magnitudes that round to infinity. */
    static const double limits[FJ_TYPE_LIMIT] = {[FJ_F16] = 0x1.ffep15,
                                                 [FJ_BF16] = 0x1.ffp127,
                                                 [FJ_F32] = 0x1.ffffffp127,
                                                 [FJ_F64] = INFINITY};
    double limit = limits[reduction->result->type];
    if (count > 1 || !(fabs(*results) < limit))
        fj_find_overflows(reduction, first_segment, count, results, limit);
}

/* A mean's error is below 2^-46 times the mean magnitude. So it can exceed the maximum only if the
 * true mean is that close to the maximum, and then no element is more than segment_length times as
 * far from it. Testing the first element therefore excludes almost every segment. */
static inline double fj_get_mean_tolerance(const fj_reduction *reduction)
{
    return 0x1p-45 * (double)(ptrdiff_t)reduction->segment_length;
}

/* A sum of nearly equal values is exact if it fits 53 bits. Floats may span two binades. */
static inline bool fj_is_mean_within_bounds(const fj_reduction *reduction)
{
    fj_type type = reduction->values->type;
    size_t precision = type == FJ_F32 ? 25 : 8 * fj_get_type_size(type);
    return precision < 53 && reduction->segment_length >> (53 - precision) == 0;
}

/* As fj_verify_finite(). It also tests for means outside [min, max], and may clamp them itself. */
static inline void fj_verify_means(fj_reduction *reduction, size_t first_segment, size_t count,
                                   fj_aliased_f64 *means)
{
    const fj_array *values = reduction->values;
    if (values->type != FJ_F64 && fj_is_mean_within_bounds(reduction)) {
        if (fj_type_is_float(values->type))
            fj_verify_finite(reduction, first_segment, count, means);
    } else if (values->type != FJ_F64 || reduction->segment_count > 1 ||
               reduction->result->type != FJ_F64 ||
               fj_is_mean_near_element(*means, fj_load_scalar(values->data, FJ_F64).f64,
                                       fj_get_mean_tolerance(reduction))) {
        fj_test_means(reduction, first_segment, count, means);
    }
}

/* Calls operation->retry for each segment. */
int fj_retry_segments(fj_call *call, const fj_reduction *reduction);

/* For the sum, mean and variances of fj_reduce(). */
fj_retry_fn fj_retry_result;

typedef struct fj_bounds {
    double min, max;
} fj_bounds;

static inline double fj_clamp_to_bounds(double value, fj_bounds bounds)
{
    return value < bounds.min ? bounds.min : value > bounds.max ? bounds.max : value;
}

/* Replaces `*value`, the non-finite result of `op` on `segment`. Any NaN elements are skipped, and
 * `bounds` are those of the others. */
int fj_recompute_result(fj_call *call, fj_array segment, fj_op op, fj_bounds bounds,
                        fj_type result_type, double *value);

/* Replaces the non-finite `result` of fj_dot(). */
int fj_recompute_dot(fj_call *call, const fj_array *a, const fj_array *b, const fj_array *result);

#endif
