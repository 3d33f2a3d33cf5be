/* fj_group_by(): a reduce-by-key over index bins, followed by the conversion of each group's
 * accumulator to its result, with a second pass where rounding, overflow or the operation needs
 * one. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "algos/common/block_io.h"
#include "algos/common/clear.h"
#include "algos/common/ops.h"
#include "algos/common/overlap.h"
#include "algos/histogram/accumulate/reduce_by_key.h"
#include "algos/histogram/accumulate/sum_by_key.h"
#include "algos/histogram/group_results.h"

enum {
    ALLOWED_FLAGS = FJ_SKIP_NAN | FJ_WRAP | FJ_CLAMP | FJ_DROP_OUTSIDE | FJ_ACCUMULATE |
                    FJ_ANY_ORDER | FJ_EXACT,
};

/* Of the progress of an argmin or argmax, for each of its two passes. */
constexpr float INDEX_PASS_FRACTION = 0.5F;

/* ---- The accumulator of each reduction in ops.def ---- */

static bool is_64_bit_integer(fj_type type)
{
    return !fj_type_is_float(type) && fj_get_type_size(type) == 8;
}

/* Doubles are faster for integers too, where every partial sum is exact. */
static bool can_sum_as_f64(const fj_group_by_state *state)
{
    const fj_array *values = &state->payload.values;
    size_t bits = 8 * fj_get_type_size(values->type);
    return fj_type_is_float(values->type) ||
           (bits < 53 && fj_view_get_count(values) >> (53 - bits) == 0 &&
            state->results.type == FJ_F64 && !(state->flags & FJ_ACCUMULATE));
}

/* Rounding is monotonic, so a computed sum is at most that of as many copies of the maximum. Where
 * that sum is exact, the mean cannot exceed the maximum, and likewise for the minimum. */
static bool is_mean_always_in_range(const fj_array *values)
{
    return !fj_type_is_float(values->type) ||
           (values->type != FJ_F64 &&
            fj_view_get_count(values) >> (DBL_MANT_DIG - FLT_MANT_DIG) == 0);
}

static const fj_accumulator *choose_f64_mean_accumulator(const fj_array *values)
{
    return is_mean_always_in_range(values) || fj_view_get_count(values) > UINT32_MAX
               ? &fj_f64_mean_accumulator
               : &fj_f64_fingerprinted_mean_accumulator;
}

static void choose_sum_accumulator(fj_group_by_state *state)
{
    fj_payload *payload = &state->payload;
    if (can_sum_as_f64(state)) {
        state->accumulator = state->op == FJ_SUM ? &fj_f64_sum_accumulator
                                                 : choose_f64_mean_accumulator(&payload->values);
        payload->format = FJ_PAYLOAD_F64;
    } else if (state->op == FJ_SUM && !is_64_bit_integer(payload->values.type) &&
               fj_view_get_count(&payload->values) <= INT32_MAX) {
        state->accumulator = &fj_i64_sum_accumulator;
        payload->format = FJ_PAYLOAD_I64;
    } else {
        state->accumulator = &fj_key_sum_accumulator;
        payload->format = FJ_PAYLOAD_ORDER_KEY;
    }
}

/* Only a 64-bit integer can have the key 0. NaN has the maximum key, so it propagates. */
static void choose_extreme_accumulator(fj_group_by_state *state)
{
    state->accumulator = is_64_bit_integer(state->payload.values.type)
                             ? &fj_key_max_accumulator
                             : &fj_nonzero_key_max_accumulator;
    state->payload.format = FJ_PAYLOAD_ORDER_KEY;
}

static void choose_variance_accumulator(fj_group_by_state *state)
{
    bool uses_keys = is_64_bit_integer(state->payload.values.type);
    state->accumulator = uses_keys ? &fj_key_variance_accumulator : &fj_f64_variance_accumulator;
    state->payload.format = uses_keys ? FJ_PAYLOAD_ORDER_KEY : FJ_PAYLOAD_F64;
}

static void choose_product_accumulator(fj_group_by_state *state)
{
    bool is_float = fj_type_is_float(state->results.type);
    state->payload.format = is_float ? FJ_PAYLOAD_F64 : FJ_PAYLOAD_I64;
    state->accumulator = is_float                               ? &fj_f64_product_accumulator
                         : state->payload.values.type == FJ_U64 ? &fj_u64_product_accumulator
                                                                : &fj_i64_product_accumulator;
}

/* An fj_op without a case fails to compile. */
#pragma GCC diagnostic error "-Wswitch"

static void choose_accumulator(fj_group_by_state *state)
{
    fj_payload *payload = &state->payload;
    payload->skips_nan = fj_type_is_float(payload->values.type) && (state->flags & FJ_SKIP_NAN);
    bool is_min = state->op == FJ_MIN || state->op == FJ_ARGMIN;
    payload->key_policy =
        fj_make_key_policy(FJ_KEY_UNSIGNED | (is_min ? FJ_KEY_DESCENDING : 0), 64);
    switch (state->op) {
    case FJ_SUM:
    case FJ_MEAN:
        choose_sum_accumulator(state);
        break;
    case FJ_PRODUCT:
        choose_product_accumulator(state);
        break;
    case FJ_MIN:
    case FJ_MAX:
    case FJ_ARGMIN:
    case FJ_ARGMAX:
        choose_extreme_accumulator(state);
        break;
    case FJ_VAR_POP:
    case FJ_VAR_SAMPLE:
        choose_variance_accumulator(state);
        break;
    case FJ_AND:
    case FJ_OR:
    case FJ_XOR:
        state->accumulator = state->op == FJ_AND  ? &fj_u64_and_accumulator
                             : state->op == FJ_OR ? &fj_u64_or_accumulator
                                                  : &fj_u64_xor_accumulator;
        payload->format = FJ_PAYLOAD_I64;
        break;
    case FJ_COUNT_NONZERO:
        state->accumulator = &fj_f64_nonzero_count_accumulator;
        payload->format = FJ_PAYLOAD_F64;
        break;
    }
}

static void merge_errors(void *result, const void *accumulator)
{
    fj_group_errors *errors = result;
    const fj_group_errors *other = accumulator;
    errors->overflowed = FJ_MIN_OF(errors->overflowed, other->overflowed);
    errors->empty = FJ_MIN_OF(errors->empty, other->empty);
    errors->has_nonfinite |= other->has_nonfinite;
    errors->suspect_counts |= other->suspect_counts;
    errors->value_bits |= other->value_bits;
}

static int run_reporting_job(fj_call *call, fj_group_by_state *state, fj_job *job,
                             fj_group_errors *errors)
{
    FJ_SMALL_BUFFER(buffer, 16 * FJ_CACHE_LINE);
    fj_combinable_init_or_serialize(&state->slot_errors, &buffer, call, job, errors,
                                    sizeof *errors);
    int status = fj_run(call, job);
    fj_combinable_merge(&state->slot_errors, errors, merge_errors);
    return status;
}

/* Runs `leaf` over `count` groups or values at the end of the progress range, and merges what it
 * reports into `errors`. */
static inline int run_reporting_leaf(fj_call *call, fj_group_by_state *state, fj_range_fn leaf,
                                     size_t count, size_t block, float cost_ns,
                                     fj_group_errors *errors)
{
    if (fj_is_below_serial_cutoff(call, (float)(ptrdiff_t)count * cost_ns)) {
        state->slot_errors = (fj_combinable){.accumulators = (char *)errors, .stride = 0};
        return leaf(0, count, state);
    }
    fj_job job = {.end = count,
                  .leaf = leaf,
                  .ctx = state,
                  .block = block,
                  .progress = {.before = 1},
                  .cost_ns = cost_ns};
    return run_reporting_job(call, state, &job, errors);
}

static inline int run_group_job(fj_call *call, fj_group_by_state *state, fj_range_fn leaf,
                                fj_group_errors *errors)
{
    return run_reporting_leaf(call, state, leaf, state->source->bin_count, 16, 3, errors);
}

static int allocate_table(fj_call *call, fj_small_buffer *buffer, uint32_t group_count, size_t size,
                          void **table)
{
    *table = fj_small_buffer_allocate(buffer, group_count, size);
    return *table ? FJ_OK
                  : fj_call_fail(call, FJ_ENOMEM, "cannot allocate %" PRIu32 " groups of %zu bytes",
                                 group_count, size);
}

/* Sets *table to one accumulator for each group, in memory from `buffer`. */
static int reduce_into_table(fj_key_reduction *reduction, fj_small_buffer *buffer, void **table)
{
    int status = allocate_table(reduction->call, buffer, reduction->source->bin_count,
                                reduction->accumulator->size, table);
    reduction->table = *table;
    return status ? status : fj_reduce_by_key(reduction);
}

/* ---- Second passes ---- */

/* A second pass reads a copy, so that the outside counts stay unchanged. */
static fj_bin_source copy_source(const fj_bin_source *source, float done_fraction)
{
    fj_bin_source copy = *source;
    copy.progress = (fj_progress_range){.before = done_fraction};
    return copy;
}

/* If a mean of n values is outside their range, their distances from it add up to n times its
 * error. That error is at most one ulp for each rounding, so it bounds the distance of each. */
static inline bool may_be_out_of_range(const fj_fingerprinted_sum *total, size_t max_rounding_count)
{
    if (total->count <= 2)
        return false;
    uint64_t ulp_count = total->count * FJ_MIN_OF(total->count, max_rounding_count + (uint64_t)1);
    /* The factor covers values in the binade below, whose ulp is half as large. */
    uint64_t max_distance = 4 * (ulp_count >> FJ_FINGERPRINT_SHIFT) + 4;
    uint32_t distance = fj_get_fingerprint(total->sum / total->count) - total->fingerprint;
    return max_distance >= 1 << 28 || FJ_MIN_OF(distance, -distance) <= max_distance;
}

static int inspect_variances(size_t begin, size_t end, void *ctx)
{
    const fj_group_by_state *state = ctx;
    const fj_welford_state *table = state->table;
    bool has_nonfinite = false;
    for (size_t index = begin; index < end; index++)
        has_nonfinite |= !isfinite(table[index].squared_deviations);
    fj_group_errors *errors = fj_combinable_get_local(&state->slot_errors);
    errors->has_nonfinite |= has_nonfinite;
    return FJ_OK;
}

static_assert(sizeof(fj_sum_count) == sizeof(fj_fingerprinted_sum));

static int inspect_means(size_t begin, size_t end, void *ctx)
{
    const fj_group_by_state *state = ctx;
    bool has_nonfinite = false;
    uint64_t suspect_counts = 0;
    for (size_t index = begin; index < end; index++) {
        const fj_fingerprinted_sum *group = (const fj_fingerprinted_sum *)state->table + index;
        fj_sum_count total = fj_get_f64_total(state, group);
        if (!isfinite(total.sum))
            has_nonfinite = true;
        else if (state->accumulator == &fj_f64_mean_accumulator ||
                 may_be_out_of_range(group, state->max_rounding_count))
            suspect_counts |= (uint64_t)total.count;
    }
    fj_group_errors *errors = fj_combinable_get_local(&state->slot_errors);
    errors->has_nonfinite |= has_nonfinite;
    errors->suspect_counts |= suspect_counts;
    return FJ_OK;
}

static int merge_value_bits(size_t begin, size_t end, void *ctx)
{
    const fj_group_by_state *state = ctx;
    fj_value_block buffer;
    uint64_t all_bits = 0;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        const double *values =
            fj_read_block(&state->payload.values, offset, count, FJ_F64, &buffer);
        for (size_t i = 0; i < count; i++) {
            uint64_t bits;
            memcpy(&bits, &values[i], sizeof bits);
            all_bits |= bits;
        }
    }
    fj_group_errors *errors = fj_combinable_get_local(&state->slot_errors);
    errors->value_bits |= all_bits;
    return FJ_OK;
}

/* Discrete values often equal their mean. But if their significands end in enough zeros, copies of
 * each have an exact sum, which suffices as in is_mean_always_in_range(). */
static int check_suspect_means(fj_call *call, fj_group_by_state *state, fj_group_errors *errors,
                               bool *needs_bounds)
{
    int status = run_reporting_leaf(call, state, merge_value_bits, state->source->length,
                                    FJ_BIN_BLOCK_LENGTH, 0.2F, errors);
    int zero_count = __builtin_ctzll(errors->value_bits | UINT64_C(1) << (DBL_MANT_DIG - 1));
    *needs_bounds = errors->suspect_counts >> zero_count != 0;
    return status;
}

/* For a mean or variance of floating-point values: fills second_table if some group needs it. */
static int repair_groups(fj_call *call, fj_group_by_state *state, fj_small_buffer *buffer,
                         fj_group_errors *errors)
{
    bool is_mean = state->op == FJ_MEAN, needs_pass = false;
    int status = run_group_job(call, state, is_mean ? inspect_means : inspect_variances, errors);
    if (!status && errors->suspect_counts != 0)
        status = check_suspect_means(call, state, errors, &needs_pass);
    if (!status && !is_mean && errors->has_nonfinite)
        status = fj_check_overflow_bound(call, state->source, 2, (fj_progress_range){.before = 1},
                                         &needs_pass);
    if (status || !needs_pass)
        return status;
    fj_bin_source source = copy_source(state->source, 1);
    fj_key_reduction reduction = {
        call, &source, is_mean ? &fj_f64_bounds_accumulator : &fj_f64_scaled_variance_accumulator};
    return reduce_into_table(&reduction, buffer, &state->second_table);
}

/* Each group keeps the maximum complement of the indices whose key is its extreme. */
static int match_extremes(size_t begin, size_t end, void *ctx)
{
    fj_group_by_state *state = ctx;
    fj_bin_source *source = state->source;
    fj_index_block block;
    fj_value_block buffer;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        fj_read_bin_indices(source, offset, count, block.indices);
        const uint64_t *keys = fj_read_payload(source, offset, count, block.indices, &buffer);
        for (size_t i = 0; i < count; i++) {
            size_t group = block.indices[i];
            if (group == source->overflow_bin ||
                keys[i] != fj_get_max_key(state, (const char *)state->table +
                                                     group * state->accumulator->size)
                               .key)
                continue;
            /* Relaxed: the indices are read only after the job's join. */
            _Atomic uint64_t *best = (_Atomic uint64_t *)state->second_table + group;
            uint64_t desired = ~(uint64_t)(offset + i);
            uint64_t expected = atomic_load_explicit(best, memory_order_relaxed);
            while (expected < desired &&
                   !atomic_compare_exchange_weak_explicit(
                       best, &expected, desired, memory_order_relaxed, memory_order_relaxed)) {
            }
        }
    }
    return FJ_OK;
}

static int find_extreme_indices(fj_call *call, fj_group_by_state *state, fj_small_buffer *buffer)
{
    fj_bin_source source = copy_source(state->source, INDEX_PASS_FRACTION);
    int status =
        allocate_table(call, buffer, source.bin_count, sizeof(uint64_t), &state->second_table);
    if (status || (status = fj_clear_table(call, state->second_table,
                                           source.bin_count * sizeof(uint64_t), source.progress)))
        return status;
    fj_group_by_state pass = *state;
    pass.source = &source;
    fj_job job = fj_make_source_job(&source, match_extremes, &pass);
    job.thread_count = fj_get_useful_thread_count(call, &job);
    return fj_run_source_job(call, &source, &job);
}

/* Whether FJ_EXACT needs long accumulators. An integer sum is otherwise rounded at most once. */
static bool needs_exact_sums(const fj_group_by_state *state)
{
    return (state->flags & FJ_EXACT) && fj_type_is_float(state->results.type) &&
           (fj_type_is_float(state->payload.values.type) || (state->flags & FJ_ACCUMULATE) ||
            (state->op == FJ_MEAN && !can_sum_as_f64(state)));
}

static int reduce_groups(fj_call *call, fj_bin_source *source, fj_group_by_state *state,
                         fj_group_errors *errors)
{
    if (needs_exact_sums(state)) {
        state->payload.format = FJ_PAYLOAD_F64;
        if (state->op == FJ_SUM)
            return fj_sum_by_key(call, source, &state->results);
        return fj_reduce_by_key_exactly(call, &(fj_exact_reduction){.source = source,
                                                                    .results = &state->results,
                                                                    .is_mean = true,
                                                                    .outside = &source->outside});
    }
    if (state->accumulator == &fj_f64_sum_accumulator)
        return fj_sum_by_key(call, source, &state->results);

    state->source = source;
    if (fj_is_index_op(state->op))
        source->progress.after = INDEX_PASS_FRACTION;
    FJ_SMALL_BUFFER(buffer, 4096);
    FJ_HEAP_BUFFER(second_buffer);
    fj_key_reduction reduction = {call, source, state->accumulator};
    int status = reduce_into_table(&reduction, &buffer, &state->table);
    state->max_rounding_count = reduction.max_rounding_count;
    const fj_array *values = &state->payload.values;
    bool may_need_repair =
        state->op == FJ_MEAN
            ? !is_mean_always_in_range(values)
            : state->accumulator == &fj_f64_variance_accumulator && values->type == FJ_F64;
    if (!status && may_need_repair)
        status = repair_groups(call, state, &second_buffer, errors);
    else if (!status && fj_is_index_op(state->op))
        status = find_extreme_indices(call, state, &second_buffer);
    bool is_float = fj_op_has_float_result(state->op, values->type) ||
                    state->accumulator == &fj_f64_product_accumulator;
    if (status ||
        (status = run_group_job(
             call, state, is_float ? fj_store_float_groups : fj_store_integer_groups, errors)) ||
        state->op != FJ_MEAN || !errors->has_nonfinite)
        return status;
    fj_array sums = FJ_FIELD((const fj_sum_count *)state->table, source->bin_count, sum);
    return fj_retry_overflowed_sums(call, &(fj_exact_reduction){.source = source,
                                                                .estimates = &sums,
                                                                .results = &state->results,
                                                                .is_mean = true});
}

/* ---- The entry point ---- */

static int check_operation(fj_call *call, fj_op op, fj_type value_type, fj_type result_type)
{
    int status = fj_check_op(call, op, FJ_IN_GROUP_BY, "values", value_type);
    if (status)
        return status;
    if ((call->flags & FJ_ACCUMULATE) && op != FJ_SUM)
        return fj_call_fail(call, FJ_EINVAL, "opts->flags: FJ_ACCUMULATE requires FJ_SUM, not %s",
                            fj_get_op_name(op));
    if ((call->flags & FJ_EXACT) && op != FJ_SUM && op != FJ_MEAN)
        return fj_call_fail(call, FJ_EINVAL,
                            "opts->flags: FJ_EXACT requires FJ_SUM or FJ_MEAN, not %s",
                            fj_get_op_name(op));
    if (!fj_type_is_float(result_type) && fj_op_has_float_result(op, value_type))
        return fj_call_fail(
            call, FJ_EINVAL, "results is %s, but %s of %s values requires a floating-point type",
            fj_type_name(result_type), fj_get_op_name(op), fj_type_name(value_type));
    return FJ_OK;
}

static int check_arguments(fj_call *call, const fj_array *groups, const fj_array *values, fj_op op,
                           const fj_array *results)
{
    int status;
    if ((status = fj_view_check(call, "groups", groups, FJ_INPUT)) ||
        (status = fj_view_check(call, "values", values, FJ_INPUT)) ||
        (status = fj_view_check(call, "results", results, FJ_OUTPUT)) ||
        (status = fj_check_equal_counts(call, "groups", groups, "values", values)) ||
        (status = check_operation(call, op, values->type, results->type)))
        return status;
    if (fj_type_is_float(groups->type))
        return fj_call_fail(call, FJ_EINVAL, "groups must be integers, not %s",
                            fj_type_name(groups->type));
    /* Zero groups are valid, except that FJ_CLAMP needs one. */
    size_t group_count = fj_view_get_count(results);
    if ((group_count != 0 || (call->flags & FJ_CLAMP)) &&
        (status = fj_check_bin_count(call, "results", group_count)))
        return status;
    status = fj_check_no_overlap(call, "results", results, "groups", groups);
    return status ? status : fj_check_no_overlap(call, "results", results, "values", values);
}

static int report_errors(fj_call *call, const fj_bin_source *source, fj_type result_type,
                         fj_group_errors errors)
{
    uint64_t outside_count = source->outside.below + source->outside.above;
    if (errors.overflowed != SIZE_MAX)
        return fj_call_fail(call, FJ_EOVERFLOW, "the result of group %zu does not fit in %s",
                            errors.overflowed, fj_type_name(result_type));
    if (outside_count && !(call->flags & (FJ_CLAMP | FJ_DROP_OUTSIDE)))
        return fj_call_fail(call, FJ_ERANGE,
                            "%" PRIu64 " elements of groups are outside [0, %" PRIu32 ")",
                            outside_count, source->bin_count);
    if (errors.empty != SIZE_MAX)
        return fj_call_fail(call, FJ_EEMPTY, "group %zu is empty", errors.empty);
    return FJ_OK;
}

int fj_group_by(fj_array groups, fj_array values, fj_op op, fj_array results, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_group_by", opts, ALLOWED_FLAGS);
    if (status || (status = check_arguments(&call, &groups, &values, op, &results)))
        return status;
    fj_call_use_standard_fp_control(&call);
    fj_group_by_state state = {.op = op,
                               .flags = call.flags,
                               .payload = {.values = fj_view_flatten(values)},
                               .results = fj_view_flatten(results)};
    choose_accumulator(&state);

    groups = fj_view_flatten(groups);
    uint32_t group_count = (uint32_t)fj_view_get_count(&results);
    fj_bin_mapper mapper;
    fj_index_mapper_init(&mapper, groups.type, group_count);
    fj_bin_source source = {.x_mapper = &mapper,
                            .x = &groups,
                            .payload = &state.payload,
                            .length = fj_view_get_count(&groups),
                            .bin_count = group_count,
                            .overflow_bin = group_count,
                            .clamps = call.flags & FJ_CLAMP,
                            .table_count = 1};
    fj_group_errors errors = {.overflowed = SIZE_MAX, .empty = SIZE_MAX};
    status = reduce_groups(&call, &source, &state, &errors);
    return fj_call_end(&call,
                       status ? status : report_errors(&call, &source, results.type, errors));
}
