/* Argument checks that the calls of fj/index.h share. */
#ifndef FJ_INDEX_ARGUMENTS_H
#define FJ_INDEX_ARGUMENTS_H

#include <fj/index.h>

#include "algos/common/block_io.h"

/* Checks two inputs and an output that is disjoint from both, and flattens them. */
int fj_check_index_views(fj_call *call, const char *const names[3], fj_array *first,
                         fj_array *second, fj_array *output);

/* FJ_EINVAL unless `view` has the type of `reference`. */
int fj_check_same_type(fj_call *call, const char *name, const fj_array *view,
                       const char *reference_name, const fj_array *reference);

/* FJ_EINVAL unless `index` has an integer type. */
int fj_check_index_type(fj_call *call, const fj_array *index);

/* FJ_ERANGE, naming the first such element, if one of `index` is outside `target`. Otherwise sets
 * *index_bound to the highest index plus 1, or to 0 if there is none. */
int fj_check_index_range(fj_call *call, const fj_array *index, const char *target_name,
                         const fj_array *target, size_t *index_bound);

#endif
