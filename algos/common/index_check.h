/* The check of an output argument that receives indices. */
#ifndef FJ_COMMON_INDEX_CHECK_H
#define FJ_COMMON_INDEX_CHECK_H

#include <inttypes.h>

#include "algos/common/overlap.h"
#include "algos/common/row_flags.h"

/* FJ_EINVAL unless `index` is a valid output, is disjoint from `keys`, and can represent every
 * index of `keys`, or of one of its rows or columns if the call's flags select those. */
static inline int fj_check_index_output(fj_call *call, const fj_array *index, const char *keys_name,
                                        const fj_array *keys)
{
    int status = fj_view_check(call, "index", index, FJ_OUTPUT);
    if (status)
        return status;
    if (fj_type_is_float(index->type))
        return fj_call_fail(call, FJ_EINVAL, "index has type %s, but must have an integer type",
                            fj_type_name(index->type));
    size_t count = fj_get_row_length(call, keys);
    uint64_t max_index = fj_get_integer_max(index->type);
    if (count != 0 && count - 1 > max_index)
        return fj_call_fail(call, FJ_EINVAL,
                            "index has type %s, whose maximum (%" PRIu64
                            ") is below the last index of %s (%zu)",
                            fj_type_name(index->type), max_index, keys_name, count - 1);
    return fj_check_no_overlap(call, "index", index, keys_name, keys);
}

#endif
