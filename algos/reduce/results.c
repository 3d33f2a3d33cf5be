/* The result of a reduction: its argument check, conversion to its type, and the final status. */
#include "algos/reduce/reduction.h"

/* Returns nullptr if `flags` selects the whole view. */
static const char *get_segment_noun(unsigned flags)
{
    flags &= FJ_SEGMENT_FLAGS;
    return flags == FJ_PER_OFFSET   ? "segment"
           : flags == FJ_PER_ROW    ? "row"
           : flags == FJ_PER_COLUMN ? "column"
                                    : nullptr;
}

int fj_reject_result(fj_call *call, const char *name, const fj_array *result, size_t segment_count,
                     unsigned flags)
{
    size_t count = fj_view_get_count(result);
    const char *noun = get_segment_noun(flags);
    if (count == segment_count)
        return fj_call_fail(call, FJ_EINVAL,
                            "%s has type %s, but the operation requires a floating-point type",
                            name, fj_type_name(result->type));
    return fj_call_fail(call, FJ_EINVAL, "%s has %zu elements, not %zu%s%s%s", name, count,
                        segment_count, noun ? " (one for each " : "", noun ? noun : "",
                        noun ? ")" : "");
}

/* A single result without FJ_SEGMENT_FLAGS is not written if the call returns FJ_EEMPTY. */
static bool is_result_preserved(const fj_reduction *reduction)
{
    return !(reduction->flags & FJ_SEGMENT_FLAGS) &&
           (fj_get_conditions(reduction) & FJ_HAS_EMPTY_SEGMENT);
}

int fj_handle_conditions(fj_call *call, const fj_reduction *reduction)
{
    unsigned conditions = fj_get_conditions(reduction);
    if ((conditions & FJ_NEEDS_RETRY) && !is_result_preserved(reduction)) {
        int status = fj_retry_segments(call, reduction);
        if (status)
            return status;
    }
    if ((conditions & FJ_HAS_OVERFLOW) && !(reduction->flags & FJ_WRAP)) {
        fj_type type = reduction->result->type;
        return fj_call_fail(call, FJ_EOVERFLOW,
                            "a result does not fit type %s, whose range is [%jd, %ju]",
                            fj_type_name(type), (intmax_t)fj_get_integer_min(type),
                            (uintmax_t)fj_get_integer_max(type));
    }
    const char *noun = get_segment_noun(reduction->flags);
    if (conditions & FJ_HAS_EMPTY_SEGMENT)
        return fj_call_fail(call, FJ_EEMPTY, "%s%s%svalues has too few elements%s: %s needs %d",
                            noun ? "a " : "", noun ? noun : "", noun ? " of " : "",
                            reduction->mode & FJ_MODE_SKIP_NAN ? " that are not NaN" : "",
                            fj_get_op_name(reduction->op), reduction->op == FJ_VAR_SAMPLE ? 2 : 1);
    return FJ_OK;
}

void fj_narrow_float_results(const fj_reduction *reduction, size_t first_segment, size_t count,
                             const fj_scalar64 *results)
{
    if (reduction->segment_count > 1)
        fj_narrow_block(reduction->result, first_segment, count, FJ_F64, results);
    else if (!is_result_preserved(reduction))
        fj_store_float(reduction->result->data, reduction->result->type, results->f64);
}

void fj_store_empty_result(fj_reduction *reduction, size_t segment_index)
{
    fj_set_condition(reduction, FJ_HAS_EMPTY_SEGMENT);
    if (fj_type_is_float(reduction->result->type))
        fj_store_float_results(reduction, segment_index, 1, &(fj_scalar64){.f64 = NAN});
}

static void store_integer_result(fj_reduction *reduction, size_t segment_index, fj_i128 value)
{
    const fj_array *result = reduction->result;
    if (!fj_store_integer(fj_view_get_address(result, segment_index), result->type, value))
        fj_set_condition(reduction, FJ_HAS_OVERFLOW);
}

void fj_store_identity(fj_reduction *reduction, size_t segment_index)
{
    if (!fj_op_accepts_empty_input(reduction->op)) {
        fj_store_empty_result(reduction, segment_index);
        return;
    }
    fj_scalar identity = fj_get_identity(reduction->op, reduction->values->type);
    /* The result may be an integer count. */
    store_integer_result(reduction, segment_index,
                         identity.is_float ? (int64_t)identity.f64 : identity.integer);
}

void fj_store_integer_results(fj_reduction *reduction, size_t first_segment, size_t count,
                              const fj_scalar64 *results, bool is_unsigned)
{
    if (count == 1)
        store_integer_result(reduction, first_segment,
                             is_unsigned ? (fj_i128)results->u64 : (fj_i128)results->i64);
    else if (!fj_narrow_block(reduction->result, first_segment, count,
                              is_unsigned ? FJ_U64 : FJ_I64, results))
        fj_set_condition(reduction, FJ_HAS_OVERFLOW);
}

void fj_store_i128_results(fj_reduction *reduction, size_t first_segment, size_t count,
                           fj_partials results)
{
    const fj_scalar64 *low = fj_get_field(results, FJ_LOW), *high = fj_get_field(results, FJ_HIGH);
    uint64_t exceeds_u64 = 0, exceeds_i64 = 0;
    for (size_t k = 0; k < count; k++) {
        exceeds_u64 |= high[k].u64;
        exceeds_i64 |= high[k].u64 + (low[k].u64 >> 63);
    }
    bool wraps = (reduction->flags & FJ_WRAP) && !fj_type_is_float(reduction->result->type);
    if (!exceeds_i64 || !exceeds_u64 || wraps)
        fj_store_integer_results(reduction, first_segment, count, low, exceeds_i64 && !exceeds_u64);
    else
        for (size_t k = 0; k < count; k++)
            store_integer_result(reduction, first_segment + k, fj_load_i128(results, k));
}
