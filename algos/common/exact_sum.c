/* The Kulisch superaccumulator, in carry-save form: each 32-bit digit has a signed 64-bit word, so
 * an addition changes a few words and propagates no carry. */
#include "algos/common/exact_sum.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "algos/common/scalar.h"

enum {
    DIGIT_BITS = 32,
    DIGIT_COUNT = FJ_EXACT_SUM_DIGITS,
    /* The weight of bit 0. It is below 2^-2148, the smallest product of two doubles. */
    MIN_EXPONENT = -68 * DIGIT_BITS,
    /* An addition changes a word by less than 2^32, so merging two sums cannot overflow one. */
    MAX_PENDING_COUNT = 1 << 29,
};
static_assert(MIN_EXPONENT + DIGIT_COUNT * DIGIT_BITS > 2 * DBL_MAX_EXP + 64);

enum { HAS_POSITIVE_INFINITY = 1, HAS_NEGATIVE_INFINITY = 2, HAS_NAN = 3 };

/* An IEEE 754 binary format. */
typedef struct float_format {
    int total_bits;
    int precision;
    int min_exponent; /* of the smallest subnormal */
} float_format;

static constexpr float_format BINARY16 = {16, 11, -24};
static constexpr float_format BFLOAT16 = {16, 8, -133};
static constexpr float_format BINARY32 = {32, FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG};
static constexpr float_format BINARY64 = {64, DBL_MANT_DIG, DBL_MIN_EXP - DBL_MANT_DIG};

/* The value +-significand * 2^exponent. */
typedef struct unpacked_float {
    fj_u128 significand;
    int exponent;
    bool is_negative;
} unpacked_float;

static inline unpacked_float unpack_f64(double value)
{
    constexpr uint64_t implicit_bit = UINT64_C(1) << (DBL_MANT_DIG - 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int biased_exponent = (int)(bits << 1 >> DBL_MANT_DIG);
    bool is_normal = biased_exponent != 0;
    return (unpacked_float){(bits & (implicit_bit - 1)) | (is_normal ? implicit_bit : 0),
                            BINARY64.min_exponent + biased_exponent - is_normal, bits >> 63};
}

/* Leaves digits [begin, end - 1) in [0, 2^32). Digit end - 1 then has the sign of the range. */
static void propagate_carries(int64_t *digits, int begin, int end)
{
    for (int i = begin; i + 1 < end; i++) {
        digits[i + 1] += digits[i] >> DIGIT_BITS;
        digits[i] &= UINT32_MAX;
    }
}

static inline void count_additions(fj_exact_sum *sum, uint32_t count)
{
    sum->pending_count += count;
    if (sum->pending_count >= MAX_PENDING_COUNT) {
        propagate_carries(sum->digits, 0, DIGIT_COUNT);
        sum->pending_count = 0;
    }
}

/* The significand of `value` has at most `significand_digits` digits. */
static inline void add_unpacked(fj_exact_sum *sum, unpacked_float value, int significand_digits)
{
    unsigned bit_index = (unsigned)(value.exponent - MIN_EXPONENT);
    int64_t *digits = &sum->digits[bit_index / DIGIT_BITS];
    int64_t sign = value.is_negative ? -1 : 1;
    uint64_t window = 0;
    for (int i = 0; i <= significand_digits; i++) {
        window |= (uint64_t)(uint32_t)value.significand << (bit_index % DIGIT_BITS);
        digits[i] += sign * (uint32_t)window;
        window >>= DIGIT_BITS;
        value.significand >>= DIGIT_BITS;
    }
    count_additions(sum, 1);
}

void fj_exact_sum_add_f64(fj_exact_sum *sum, double value)
{
    if (isfinite(value))
        add_unpacked(sum, unpack_f64(value), 2);
    else if (isnan(value))
        sum->nonfinite_flags |= HAS_NAN;
    else
        sum->nonfinite_flags |= value > 0 ? HAS_POSITIVE_INFINITY : HAS_NEGATIVE_INFINITY;
}

__extension__ void fj_exact_sum_add_integer(fj_exact_sum *sum, __int128 value)
{
    add_unpacked(sum, (unpacked_float){value < 0 ? -(fj_u128)value : (fj_u128)value, 0, value < 0},
                 4);
}

void fj_exact_sum_add_product(fj_exact_sum *sum, double left, double right)
{
    if (!isfinite(left) || !isfinite(right)) {
        fj_exact_sum_add_f64(sum, left * right);
        return;
    }
    unpacked_float a = unpack_f64(left), b = unpack_f64(right);
    unpacked_float product = {a.significand * b.significand, a.exponent + b.exponent,
                              a.is_negative != b.is_negative};
    add_unpacked(sum, product, 4);
}

void fj_exact_sum_merge(fj_exact_sum *sum, const fj_exact_sum *other)
{
    for (int i = 0; i < DIGIT_COUNT; i++)
        sum->digits[i] += other->digits[i];
    sum->nonfinite_flags |= other->nonfinite_flags;
    count_additions(sum, other->pending_count + 1);
}

enum { GROUP_LENGTH = 4 };
static_assert(DIGIT_COUNT % GROUP_LENGTH == 0);

static bool is_zero_group(const int64_t digits[static GROUP_LENGTH])
{
    return (digits[0] | digits[1] | digits[2] | digits[3]) == 0;
}

/* Long division, which stops at 65 to 96 quotient bits or at MIN_EXPONENT. The quotient is rounded
 * to odd, so that rounding it again to fewer bits equals rounding once. */
static unpacked_float divide_sum(const fj_exact_sum *sum, uint64_t divisor)
{
    /* Most sums occupy a few digits. The range includes one more, for the carry. */
    int begin = 0, end = DIGIT_COUNT;
    while (end > 0 && is_zero_group(&sum->digits[end - GROUP_LENGTH]))
        end -= GROUP_LENGTH;
    if (end == 0)
        return (unpacked_float){};
    while (is_zero_group(&sum->digits[begin]))
        begin += GROUP_LENGTH;
    end += end < DIGIT_COUNT;
    int64_t digits[DIGIT_COUNT];
    memcpy(&digits[begin], &sum->digits[begin], (size_t)(end - begin) * sizeof *digits);
    propagate_carries(digits, begin, end);
    bool is_negative = digits[end - 1] < 0;
    if (is_negative) {
        for (int i = begin; i < end; i++)
            digits[i] = -digits[i];
        propagate_carries(digits, begin, end);
    }
    int index = end;
    while (index > begin && digits[index - 1] == 0)
        index--;
    fj_u128 quotient = 0, remainder = 0;
    while (index > 0 && quotient <= UINT64_MAX && (index > begin || quotient || remainder)) {
        index--;
        fj_u128 dividend = remainder << DIGIT_BITS | (index < begin ? 0 : (uint64_t)digits[index]);
        fj_u128 digit = divisor == 1 ? dividend : dividend / divisor;
        quotient = quotient << DIGIT_BITS | digit;
        remainder = dividend - digit * divisor;
    }
    bool is_inexact = remainder != 0;
    for (int i = begin; i < index; i++)
        is_inexact |= digits[i] != 0;
    return (unpacked_float){quotient | is_inexact, MIN_EXPONENT + index * DIGIT_BITS, is_negative};
}

/* Returns the encoding in `format` of the magnitude nearest to a result of divide_sum(). A value
 * above the range of `format` gets an encoding of at least that of infinity. */
static fj_u128 round_magnitude(unpacked_float value, float_format format)
{
    if (value.significand <= UINT64_MAX) /* below 2^(MIN_EXPONENT + 64) */
        return 0;
    int bit_count = 128 - __builtin_clzll((uint64_t)(value.significand >> 64));
    int ulp_exponent = value.exponent + bit_count - format.precision;
    if (ulp_exponent < format.min_exponent)
        ulp_exponent = format.min_exponent;
    int shift = ulp_exponent - value.exponent;
    if (shift > bit_count)
        return 0;
    fj_u128 is_odd = value.significand >> shift & 1;
    fj_u128 rounded = (value.significand + ((fj_u128)1 << (shift - 1)) - 1 + is_odd) >> shift;
    /* The implicit bit of `rounded`, and a carry out of it, increment the exponent field. */
    return ((fj_u128)(ulp_exponent - format.min_exponent) << (format.precision - 1)) + rounded;
}

static uint64_t encode_quotient(const fj_exact_sum *sum, uint64_t divisor, float_format format)
{
    uint64_t sign_bit = UINT64_C(1) << (format.total_bits - 1);
    uint64_t implicit_bit = UINT64_C(1) << (format.precision - 1);
    uint64_t infinity = sign_bit - implicit_bit;
    if (divisor == 0 || sum->nonfinite_flags == HAS_NAN)
        return infinity | implicit_bit >> 1;
    if (sum->nonfinite_flags)
        return infinity | (sum->nonfinite_flags == HAS_NEGATIVE_INFINITY ? sign_bit : 0);
    unpacked_float quotient = divide_sum(sum, divisor);
    fj_u128 magnitude = round_magnitude(quotient, format);
    return (magnitude < infinity ? (uint64_t)magnitude : infinity) |
           (quotient.is_negative ? sign_bit : 0);
}

void fj_exact_sum_store(const fj_exact_sum *sum, uint64_t divisor, void *target, fj_type type)
{
    static const float_format *const formats[FJ_TYPE_LIMIT] = {
        [FJ_F16] = &BINARY16, [FJ_BF16] = &BFLOAT16, [FJ_F32] = &BINARY32, [FJ_F64] = &BINARY64};
    fj_store_integer(target, fj_get_unsigned_type(fj_get_type_size(type)),
                     encode_quotient(sum, divisor, *formats[type]));
}

double fj_exact_sum_round(const fj_exact_sum *sum, uint64_t divisor, fj_type type)
{
    uint64_t element;
    fj_exact_sum_store(sum, divisor, &element, type);
    return fj_scalar_to_f64(fj_load_scalar(&element, type));
}
