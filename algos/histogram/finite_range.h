/* The minimum and maximum of a view's finite elements. */
#ifndef FJ_HISTOGRAM_FINITE_RANGE_H
#define FJ_HISTOGRAM_FINITE_RANGE_H

#include "algos/histogram/kernels.h"
#include "core/engine.h"

/* `values` is flattened. range->min exceeds range->max if no element is finite, and the sign of a
 * zero is unspecified. It fails only if the call stops. */
int fj_find_finite_range(fj_call *call, const fj_array *values, fj_progress_range progress,
                         fj_value_range *range);

#endif
