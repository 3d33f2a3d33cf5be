/* Linear interpolation between two order statistics. */
#ifndef FJ_SELECT_INTERPOLATE_H
#define FJ_SELECT_INTERPOLATE_H

#include "algos/common/scalar.h"

/* lower + (upper - lower) * weight, for lower <= upper of one type. `weight` is in (0, 1) unless
 * they are equal. The result lies between the two, as rounded to `double`, except that it is NaN
 * between -infinity and +infinity. */
double fj_interpolate(fj_scalar lower, fj_scalar upper, double weight);

#endif
