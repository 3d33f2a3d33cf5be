/* Checks of views, and a parallel bounds check of an index array. */
#include "algos/index/arguments.h"

#include <fj/reduce.h>
#include <fj/scan.h>

#include "algos/common/nested_opts.h"
#include "algos/common/overlap.h"
#include "algos/common/scalar.h"

int fj_check_index_views(fj_call *call, const char *const names[3], fj_array *first,
                         fj_array *second, fj_array *output)
{
    int status;
    if ((status = fj_view_check(call, names[0], first, FJ_INPUT)) ||
        (status = fj_view_check(call, names[1], second, FJ_INPUT)) ||
        (status = fj_view_check(call, names[2], output, FJ_OUTPUT)) ||
        (status = fj_check_no_overlap(call, names[2], output, names[0], first)) ||
        (status = fj_check_no_overlap(call, names[2], output, names[1], second)))
        return status;
    *first = fj_view_flatten(*first);
    *second = fj_view_flatten(*second);
    *output = fj_view_flatten(*output);
    return FJ_OK;
}

int fj_check_same_type(fj_call *call, const char *name, const fj_array *view,
                       const char *reference_name, const fj_array *reference)
{
    if (view->type == reference->type)
        return FJ_OK;
    return fj_call_fail(call, FJ_EINVAL, "%s has type %s, but must have the type of %s (%s)", name,
                        fj_type_name(view->type), reference_name, fj_type_name(reference->type));
}

int fj_check_index_type(fj_call *call, const fj_array *index)
{
    if (!fj_type_is_float(index->type))
        return FJ_OK;
    return fj_call_fail(call, FJ_EINVAL, "index has type %s, but must have an integer type",
                        fj_type_name(index->type));
}

typedef struct bounds_check {
    fj_array index; /* as unsigned integers, so that a negative one is not below `limit` */
    uint64_t limit;
} bounds_check;

static size_t find_invalid_index(size_t begin, size_t end, void *ctx)
{
    const bounds_check *check = ctx;
    while (begin < end &&
           fj_load_scalar(fj_view_get_address(&check->index, begin), check->index.type).integer <
               check->limit)
        begin++;
    return begin;
}

int fj_check_index_range(fj_call *call, const fj_array *index, const char *target_name,
                         const fj_array *target, size_t *index_bound)
{
    size_t count = fj_view_get_count(index), first;
    *index_bound = 0;
    if (count == 0)
        return FJ_OK;
    uint64_t max_index, type_max = fj_get_integer_max(index->type);
    bounds_check check = {*index, fj_view_get_count(target)};
    check.index.type = fj_get_unsigned_type(fj_get_type_size(index->type));
    if (check.limit > type_max)
        check.limit = type_max + 1;
    fj_opts opts = fj_get_nested_opts(call, 0);
    int status = fj_reduce(check.index, FJ_MAX, FJ_ARRAY(&max_index, 1), &opts);
    if (status)
        return fj_adopt_nested_status(call, status);
    if (max_index < check.limit) {
        *index_bound = max_index + 1;
        return FJ_OK;
    }
    if ((status = fj_find_first(0, count, find_invalid_index, &check, &first, &opts)))
        return fj_adopt_nested_status(call, status);
    fj_i128 value = fj_load_scalar(fj_view_get_address(index, first), index->type).integer;
    return fj_call_fail(call, FJ_ERANGE, "index[%zu] is %s%ju, but %s has %zu elements", first,
                        value < 0 ? "-" : "", (uintmax_t)(value < 0 ? -value : value), target_name,
                        fj_view_get_count(target));
}
