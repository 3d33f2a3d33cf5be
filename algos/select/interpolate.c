/* Linear interpolation, by numpy's formula wherever its operands are representable in `double`.
 * Larger integers take an exact fixed-point path, which rounds once. */
#include "algos/select/interpolate.h"

#include <float.h>

#include "core/base/macros.h"

constexpr int64_t MAX_EXACT_INTEGER = INT64_C(1) << DBL_MANT_DIG;

/* A sum of two terms below 2^FIXED_POINT_BITS fits in fj_i128. */
enum { FIXED_POINT_BITS = 126 };

static double interpolate_f64(double lower, double upper, double weight)
{
    if (lower == upper)
        return lower;
    double difference = upper - lower;
    /* Here a bound is infinite, or the bounds have opposite signs, so this sum cannot overflow. */
    if (isinf(difference))
        return lower * (1 - weight) + upper * weight;
    /* Starting from the nearer bound keeps the result between the two. */
    return weight < 0.5 ? lower + difference * weight : upper - difference * (1 - weight);
}

static double interpolate_exactly(fj_i128 lower, uint64_t difference, double weight)
{
    /* difference * weight is product * 2^-fraction_bits, where `product` is below 2^117. */
    int exponent;
    uint64_t significand = (uint64_t)ldexp(frexp(weight, &exponent), DBL_MANT_DIG);
    int fraction_bits = DBL_MANT_DIG - exponent;
    fj_u128 product = (fj_u128)difference * significand;
    if (lower == 0)
        return ldexp((double)product, -fraction_bits);

    /* Bits are dropped only if the scaled `lower` is at least 2^125. The sum then has far more than
     * 53 bits, so one sticky bit makes it round as the exact value does. */
    int lower_bits = 64 - __builtin_clzll((uint64_t)(lower < 0 ? -lower : lower));
    int scale = FJ_MIN_OF(fraction_bits, FIXED_POINT_BITS - lower_bits);
    int dropped_bits = FJ_MIN_OF(fraction_bits - scale, FIXED_POINT_BITS);
    fj_u128 truncated = product >> dropped_bits;
    bool is_inexact = truncated << dropped_bits != product;
    fj_i128 sum = lower * ((fj_i128)1 << scale) + (fj_i128)(truncated | is_inexact);
    return ldexp((double)sum, -scale);
}

double fj_interpolate(fj_scalar lower, fj_scalar upper, double weight)
{
    if (!lower.is_float && lower.integer != upper.integer) {
        uint64_t difference = (uint64_t)(upper.integer - lower.integer);
        if (lower.integer < -MAX_EXACT_INTEGER || upper.integer > MAX_EXACT_INTEGER ||
            difference > (uint64_t)MAX_EXACT_INTEGER)
            return interpolate_exactly(lower.integer, difference, weight);
    }
    return interpolate_f64(fj_scalar_to_f64(lower), fj_scalar_to_f64(upper), weight);
}
