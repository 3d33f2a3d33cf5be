/* fj_aggregate_by_key(): dictionary-encodes the keys once, then runs fj_group_by() on the codes. */
#include <fj/histogram.h>

#include <stdio.h>

#include "algos/common/ops.h"
#include "algos/common/overlap.h"
#include "algos/keys/dictionary.h"

enum { ALLOWED_FLAGS = FJ_SKIP_NAN | FJ_WRAP | FJ_ANY_ORDER | FJ_EXACT };

typedef struct member_name {
    char text[48];
} member_name;

static member_name get_member_name(size_t index, const char *member)
{
    member_name name;
    snprintf(name.text, sizeof name.text, "aggregates[%zu].%s", index, member);
    return name;
}

static int check_aggregate(fj_call *call, const fj_aggregate *aggregate, const char *values_name,
                           const char *results_name, const fj_array *keys, const fj_array *uniques)
{
    const fj_array *values = &aggregate->values, *results = &aggregate->results;
    int status;
    if ((status = fj_view_check(call, values_name, values, FJ_INPUT)) ||
        (status = fj_check_key_output(call, results_name, results, keys, uniques)) ||
        (status = fj_check_equal_counts(call, "keys", keys, values_name, values)) ||
        (status = fj_check_op(call, aggregate->op, FJ_IN_GROUP_BY, values_name, values->type)))
        return status;
    if (!fj_type_is_float(results->type) && fj_op_has_float_result(aggregate->op, values->type))
        return fj_call_fail(call, FJ_EINVAL,
                            "%s has type %s, but %s requires a floating-point type", results_name,
                            fj_type_name(results->type), fj_get_op_name(aggregate->op));
    return fj_check_no_overlap(call, "uniques", uniques, values_name, values);
}

static int check_aggregates(fj_call *call, const fj_aggregate *aggregates, size_t count,
                            const fj_array *keys, const fj_array *uniques)
{
    if (count != 0 && !aggregates)
        return fj_call_fail(call, FJ_EINVAL, "aggregates is NULL but aggregate_count is %zu",
                            count);
    /* Formatting names costs more than a short call, so only a failed check is repeated with them.
     */
    for (size_t index = 0; index < count; index++)
        if (check_aggregate(call, &aggregates[index], "values", "results", keys, uniques))
            return check_aggregate(call, &aggregates[index], get_member_name(index, "values").text,
                                   get_member_name(index, "results").text, keys, uniques);
    for (size_t index = 0; index < count; index++)
        for (size_t other = 0; other < count; other++) {
            const fj_array *results = &aggregates[index].results;
            bool overlaps_values = fj_views_overlap(results, &aggregates[other].values);
            if (overlaps_values ||
                (other < index && fj_views_overlap(results, &aggregates[other].results)))
                return fj_call_fail(
                    call, FJ_EINVAL, "aggregates[%zu].results overlaps %s", index,
                    get_member_name(other, overlaps_values ? "values" : "results").text);
        }
    return FJ_OK;
}

/* Into the first `group_count` results. If those are not equally spaced, it uses a copy. */
static int run_aggregate(const fj_call *call, const fj_aggregate *aggregate, fj_array codes,
                         size_t group_count)
{
    bool can_be_exact = aggregate->op == FJ_SUM || aggregate->op == FJ_MEAN;
    fj_opts opts = fj_get_nested_opts(call, can_be_exact ? call->flags : call->flags & ~FJ_EXACT);
    fj_array results = fj_view_flatten(aggregate->results), prefix = results;
    prefix.columns = group_count;
    FJ_SMALL_BUFFER(buffer, 2048);
    if (results.rows != 1) {
        void *copy = fj_small_buffer_allocate(&buffer, group_count, fj_get_type_size(results.type));
        if (!copy)
            return FJ_ENOMEM;
        fj_view_gather(&results, 0, group_count, copy);
        prefix = fj_array_of(copy, group_count, results.type);
    }
    int status = fj_group_by(codes, aggregate->values, aggregate->op, prefix, &opts);
    if (results.rows != 1)
        fj_view_scatter(&results, 0, group_count, prefix.data);
    return status;
}

static int run_aggregates(fj_call *call, const fj_dictionary *dictionary,
                          const fj_aggregate *aggregates, size_t aggregate_count)
{
    size_t count = fj_view_get_count(&dictionary->reader.view);
    fj_type code_type = dictionary->size <= UINT8_MAX + 1    ? FJ_U8
                        : dictionary->size <= UINT16_MAX + 1 ? FJ_U16
                                                             : FJ_U32;
    FJ_SMALL_BUFFER(buffer, 2048);
    fj_array codes = fj_array_of(
        fj_small_buffer_allocate(&buffer, count, fj_get_type_size(code_type)), count, code_type);
    int status = codes.data
                     ? fj_encode_keys(call, dictionary, &codes, (fj_progress_range){0.3F, 0.4F})
                     : FJ_ENOMEM;
    int result = FJ_OK; /* an error that leaves the other aggregates to be computed */
    for (size_t index = 0; !status && index < aggregate_count; index++) {
        status = run_aggregate(call, &aggregates[index], codes, dictionary->size);
        bool is_partial = status == FJ_EOVERFLOW || status == FJ_EEMPTY;
        if (is_partial && result != status && result != FJ_EOVERFLOW)
            result = fj_call_fail(call, status, "aggregates[%zu]: %s", index, fj_last_error());
        if (is_partial || !status)
            status = fj_call_poll(call);
    }
    return status ? fj_adopt_nested_status(call, status) : result;
}

int fj_aggregate_by_key(fj_array keys, const fj_aggregate *aggregates, size_t aggregate_count,
                        fj_array uniques, size_t *unique_count, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_aggregate_by_key", opts, ALLOWED_FLAGS);
    if (status || (status = fj_check_key_arguments(&call, &keys, &uniques, unique_count)) ||
        (status = check_aggregates(&call, aggregates, aggregate_count, &keys, &uniques)))
        return status;
    FJ_SCOPED_DICTIONARY dictionary = {};
    if ((status =
             fj_build_dictionary(&call, &dictionary, keys, false, (fj_progress_range){0, 0.7F})))
        return fj_call_end(&call, status);
    *unique_count = dictionary.size;
    status = fj_check_output_length(&call, &dictionary, "uniques", &uniques);
    for (size_t index = 0; !status && index < aggregate_count; index++)
        if (fj_view_get_count(&aggregates[index].results) < dictionary.size)
            status =
                fj_check_output_length(&call, &dictionary, get_member_name(index, "results").text,
                                       &aggregates[index].results);
    if (status || dictionary.size == 0)
        return status;
    status = fj_write_uniques(&call, &dictionary, uniques, nullptr);
    if (!status && aggregate_count != 0)
        status = run_aggregates(&call, &dictionary, aggregates, aggregate_count);
    return fj_call_end(&call, status);
}
