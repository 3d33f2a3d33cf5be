/* fj_describe(): four reductions, fused so that each block is read from memory once. */
#include "algos/common/overlap.h"
#include "algos/reduce/reduction.h"

enum { SUM, MIN, MAX, MOMENTS, PART_COUNT };

static const unsigned first_fields[PART_COUNT] = {FJ_SUMMARY_SUM, FJ_SUMMARY_MIN, FJ_SUMMARY_MAX,
                                                  FJ_SUMMARY_MOMENTS};

typedef struct describe_state {
    fj_reduction parts[PART_COUNT]; /* only what planners, kernels and `combine` use is set */
    fj_summary *summaries;
} describe_state;

static inline void compute_missing_parts(const describe_state *state, unsigned valid_parts,
                                         const void *block, size_t count, fj_partials output)
{
    /* The moments go first, because their arithmetic hides the most memory latency. */
    for (int i = PART_COUNT; i-- != 0;)
        if (!(valid_parts >> first_fields[i] & 1))
            state->parts[i].kernels.inner(block, count, state->parts[i].mode,
                                          fj_skip_fields(output, first_fields[i]));
}

static void summarize_streams(const fj_reduction *reduction, const void *values, size_t distance,
                              fj_partials output)
{
    unsigned valid_parts[FJ_STREAM_COUNT];
    fj_get_float_reduce_kernels(reduction->inner_type)
        ->summarize_streams(values, distance, output, valid_parts);
    for (size_t stream = 0; stream < FJ_STREAM_COUNT; stream++)
        compute_missing_parts(reduction->operation_ctx, valid_parts[stream],
                              (const char *)values + stream * distance, FJ_ORDERED_BLOCK_LENGTH,
                              fj_skip_segments(output, stream));
}

static void summarize_block(const fj_reduction *reduction, const fj_array *segment, size_t begin,
                            size_t count, fj_partials output)
{
    const describe_state *state = reduction->operation_ctx;
    fj_type type = reduction->inner_type;
    fj_block_buffer buffer;
    const void *block = fj_read_block_unaligned(segment, begin, count, type, &buffer);
    unsigned valid_parts = 0;
    if (fj_type_is_float(type))
        valid_parts = fj_get_float_reduce_kernels(type)->summarize(block, count, output);
    compute_missing_parts(state, valid_parts, block, count, output);
    if (state->parts[MOMENTS].has_relative_input)
        fj_rebase_moments(segment, block, fj_skip_fields(output, FJ_SUMMARY_MOMENTS));
}

static void combine_summaries(const fj_reduction *reduction, fj_partials left, fj_partials right,
                              size_t count)
{
    const describe_state *state = reduction->operation_ctx;
    for (int i = 0; i < PART_COUNT; i++)
        state->parts[i].operation->combine(&state->parts[i], fj_skip_fields(left, first_fields[i]),
                                           fj_skip_fields(right, first_fields[i]), count);
}

static double convert_to_f64(fj_scalar64 value, fj_type type)
{
    return fj_type_is_float(type) ? value.f64
           : type == FJ_U64       ? (double)value.u64
                                  : (double)value.i64;
}

static double canonicalize_nan(double value)
{
    return isnan(value) ? NAN : value;
}

static fj_summary make_empty_summary(fj_reduction *reduction, uint64_t nan_count)
{
    fj_set_condition(reduction, FJ_HAS_EMPTY_SEGMENT);
    return (fj_summary){0, nan_count, NAN, NAN, NAN, NAN, NAN};
}

static fj_summary make_summary(fj_reduction *reduction, fj_partials partials)
{
    const describe_state *state = reduction->operation_ctx;
    fj_type type = reduction->inner_type;
    uint64_t nan_count = fj_type_is_float(type) ? fj_get_field(partials, FJ_NAN_COUNT)->u64 : 0;
    uint64_t count = reduction->segment_length - nan_count;
    if (count == 0)
        return make_empty_summary(reduction, nan_count);
    fj_moments moments = fj_load_moments(fj_skip_fields(partials, FJ_SUMMARY_MOMENTS));
    fj_bounds bounds = {convert_to_f64(*fj_get_field(partials, FJ_SUMMARY_MIN), type),
                        convert_to_f64(*fj_get_field(partials, FJ_SUMMARY_MAX), type)};
    double mean = fj_load_sum_as_f64(&state->parts[SUM], partials) / moments.count;
    double variance = fj_compute_variance(moments, 0);
    if (FJ_UNLIKELY(!isfinite(mean) || !isfinite(variance)))
        fj_set_condition(reduction, FJ_NEEDS_RETRY);
    return (fj_summary){
        .count = count,
        .nans = nan_count,
        .min = bounds.min,
        .max = bounds.max,
        .mean = isfinite(mean) ? fj_clamp_to_bounds(mean, bounds) : mean,
        .variance = variance,
        .sample_variance = canonicalize_nan(fj_compute_variance(moments, 1)),
    };
}

static void finalize_summaries(fj_reduction *reduction, size_t first_segment, size_t count,
                               fj_partials partials)
{
    const describe_state *state = reduction->operation_ctx;
    for (size_t k = 0; k < count; k++)
        state->summaries[first_segment + k] =
            make_summary(reduction, fj_skip_segments(partials, k));
}

static int retry_summary(fj_call *call, const fj_reduction *reduction, size_t segment_index)
{
    const describe_state *state = reduction->operation_ctx;
    fj_summary *summary = &state->summaries[segment_index];
    static const fj_op ops[] = {FJ_MEAN, FJ_VAR_POP, FJ_VAR_SAMPLE};
    double *results[] = {&summary->mean, &summary->variance, &summary->sample_variance};
    int status = FJ_OK;
    for (size_t i = 0; i < sizeof ops / sizeof *ops && summary->count != 0 && !status; i++) {
        if (isfinite(*results[i]))
            continue;
        status = fj_recompute_result(call, fj_get_segment(reduction, segment_index), ops[i],
                                     (fj_bounds){summary->min, summary->max}, FJ_F64, results[i]);
        *results[i] = canonicalize_nan(*results[i]);
    }
    return status;
}

static const fj_reduce_operator summary_operator = {.field_count = FJ_MAX_FIELD_COUNT,
                                                    .cost_ns = 0.03F,
                                                    .is_ordered = true,
                                                    .combine = combine_summaries,
                                                    .finalize = finalize_summaries,
                                                    .reduce_block = summarize_block,
                                                    .reduce_streams = summarize_streams,
                                                    .retry = retry_summary};

static void plan_summary(fj_reduction *reduction, describe_state *state)
{
    for (int i = 0; i < PART_COUNT; i++) {
        fj_reduction *part = &state->parts[i];
        part->segment_length = reduction->segment_length;
        part->inner_type = reduction->inner_type;
        part->has_relative_input = false;
        part->mode = reduction->mode;
    }
    fj_plan_sum(&state->parts[SUM]);
    fj_plan_min(&state->parts[MIN]);
    fj_plan_max(&state->parts[MAX]);
    fj_plan_var_pop(&state->parts[MOMENTS]);
    reduction->operation = &summary_operator;
    reduction->operation_ctx = state;
    reduction->kernels = (fj_kernel_pair){};
}

static int check_summaries(fj_call *call, fj_summary *summaries, size_t count,
                           const fj_array *values)
{
    if (FJ_UNLIKELY(!summaries && count != 0))
        return fj_call_fail(call, FJ_EINVAL, "summary is NULL");
    if (FJ_UNLIKELY(count > PTRDIFF_MAX / sizeof *summaries))
        return fj_call_fail(call, FJ_EINVAL,
                            "summary (%zu elements) would span more than PTRDIFF_MAX bytes", count);
    fj_array bytes = FJ_BYTES(summaries, count * sizeof *summaries);
    return fj_check_no_overlap(call, "summary", &bytes, "values", values);
}

int fj_describe(fj_array values, fj_summary *summary, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_describe", opts, FJ_REDUCE_FLAGS | FJ_SEGMENT_FLAGS);
    if (status || (status = fj_view_check(&call, "values", &values, FJ_INPUT)))
        return status;
    call.flags |= FJ_SKIP_NAN;
    fj_reduction reduction;
    fj_reduction_init(&reduction, &values, FJ_MEAN, nullptr, call.flags);
    if ((status = check_summaries(&call, summary, reduction.segment_count, &values)))
        return status;

    fj_call_use_standard_fp_control(&call);
    describe_state state;
    if (reduction.segment_length == 0 || reduction.segment_count == 0) {
        for (size_t i = 0; i < reduction.segment_count; i++)
            summary[i] = make_empty_summary(&reduction, 0);
    } else {
        state.summaries = summary;
        plan_summary(&reduction, &state);
        status = fj_run_reduction(&call, &reduction);
    }
    return fj_finish_reduction(&call, &reduction, status);
}
