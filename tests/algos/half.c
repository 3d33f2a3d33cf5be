/* FJ_F16 and FJ_BF16: the conversions against libm, and each array call against the same call on
 * the values as `float`. */
#include <math.h>

#include "algos/common/block_io.h"
#include "algos/common/scalar.h"
#include "test.h"

enum { PATTERN_COUNT = 1 << 16, BIN_COUNT = 40, GROUP_COUNT = 7 };

static const fj_type half_types[] = {FJ_F16, FJ_BF16};

static double decode_half(fj_type type, unsigned bits)
{
    int fraction_bits = type == FJ_F16 ? 10 : 7, bias = type == FJ_F16 ? 15 : 127;
    int exponent = (int)(bits & 0x7fff) >> fraction_bits;
    unsigned fraction = bits & ((1U << fraction_bits) - 1);
    double magnitude =
        exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
        : exponent == 0 ? ldexp(fraction, 1 - bias - fraction_bits)
                        : ldexp(fraction + (1U << fraction_bits), exponent - bias - fraction_bits);
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t encode_half(fj_type type, double value)
{
    uint16_t scalar, converted;
    fj_store_float(&scalar, type, value);
    fj_array view = fj_array_of(&converted, 1, type);
    fj_narrow_block(&view, 0, 1, FJ_F64, &value);
    EXPECT(scalar == converted, "%a gives %#x and %#x", value, scalar, converted);
    return scalar;
}

static bool is_same_value(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

TEST_TIERS(every_pattern_widens_exactly_and_narrows_back)
{
    static uint16_t patterns[PATTERN_COUNT], restored[PATTERN_COUNT];
    static float floats[PATTERN_COUNT];
    static double doubles[PATTERN_COUNT];
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        patterns[i] = (uint16_t)i;
    for (size_t t = 0; t < COUNT_OF(half_types); t++) {
        fj_array view = fj_array_of(patterns, PATTERN_COUNT, half_types[t]);
        for (size_t begin = 0, count; begin < PATTERN_COUNT; begin += count) {
            count = 1 + test_below(100);
            count = FJ_MIN_OF(count, PATTERN_COUNT - begin);
            fj_copy_block(&view, begin, count, FJ_F32, floats + begin);
            fj_copy_block(&view, begin, count, FJ_F64, doubles + begin);
        }
        view.data = restored;
        fj_narrow_block(&view, 0, PATTERN_COUNT, FJ_F32, floats);
        for (unsigned i = 0; i < PATTERN_COUNT; i++) {
            double expected = decode_half(view.type, i);
            EXPECT(is_same_value(floats[i], expected) && is_same_value(doubles[i], expected) &&
                       restored[i] == i,
                   "pattern %#x of %s", i, fj_type_name(view.type));
        }
    }
}

TEST_ROUNDS(doubles_round_to_nearest_with_ties_to_even, COUNT_OF(half_types))
{
    fj_type type = half_types[round];
    unsigned infinity = encode_half(type, INFINITY);
    for (unsigned bits = 0; bits < infinity; bits++) {
        double value = decode_half(type, bits);
        double gap = bits + 1 < infinity ? decode_half(type, bits + 1) - value
                                         : value - decode_half(type, bits - 1);
        double tie = value + gap / 2;
        EXPECT(encode_half(type, -value) == (bits | 0x8000) &&
                   encode_half(type, nextafter(tie, 0)) == bits &&
                   encode_half(type, tie) == bits + bits % 2 &&
                   encode_half(type, nextafter(tie, INFINITY)) == bits + 1,
               "rounding above pattern %#x", bits);
    }
    ck_assert(isinf(decode_half(type, infinity)) && encode_half(type, 1e300) == infinity);
    ck_assert(isnan(decode_half(type, encode_half(type, -NAN))) && encode_half(type, 5e-324) == 0);
}

TEST(an_integer_result_is_rounded_once)
{
    /* Just above a tie of bfloat16, by less than a double can hold. */
    int64_t values[] = {INT64_C(257) << 53, 1};
    uint16_t sum;
    EXPECT_OK(fj_reduce(FJ_ARRAY(values, 2), FJ_SUM, fj_array_of(&sum, 1, FJ_BF16), nullptr));
    ck_assert_double_eq(decode_half(FJ_BF16, sum), 0x102p53);
}

TEST(view_macros_accept_half_precision_and_bool)
{
    __extension__ _Float16 f16[2] = {};
    __extension__ const __bf16 bf16[2] = {};
    bool flags[] = {true, false, true};
    ck_assert(FJ_ARRAY(f16, 2).type == 11 && FJ_ARRAY(bf16, 2).type == 12);
    ck_assert(FJ_ARRAY(bf16, 2).read_only && FJ_ARRAY(flags, 3).type == FJ_U8);
    int true_count;
    EXPECT_OK(fj_reduce(FJ_ARRAY(flags, 3), FJ_SUM, FJ_SCALAR(&true_count), nullptr));
    ck_assert_int_eq(true_count, 2);
}

/* ---- Array calls ---- */

typedef struct input_pair {
    fj_array halves, floats; /* the same values; `halves` may be strided */
    size_t count;
} input_pair;

static input_pair create_input_pair(fj_type type, size_t count, bool has_any_pattern)
{
    size_t step = 1 + test_below(2);
    uint16_t *halves = test_alloc(count * step, sizeof *halves);
    float *floats = test_alloc(count, sizeof *floats);
    for (size_t i = 0; i < count; i++) {
        halves[i * step] =
            has_any_pattern ? (uint16_t)test_random() : encode_half(type, 8 * test_unit() - 3);
        floats[i] = (float)decode_half(type, halves[i * step]);
    }
    return (input_pair){fj_array_strided(halves, count, type, (ptrdiff_t)(step * sizeof *halves)),
                        FJ_ARRAY(floats, count), count};
}

static double load_value(fj_array view, size_t index)
{
    return fj_scalar_to_f64(fj_load_scalar(fj_view_get_address(&view, index), view.type));
}

/* Runs `call` with `values` as each view of `pair`, and compares the `count` outputs in `out`. */
#define EXPECT_SAME_OUTPUT(pair, out_type, count, call)                                            \
    do {                                                                                           \
        fj_array outputs[2];                                                                       \
        int statuses[2];                                                                           \
        for (int side = 0; side < 2; side++) {                                                     \
            fj_array values = side ? (pair).floats : (pair).halves;                                \
            fj_array out = fj_array_of(test_alloc((count) + 1, 8), count, out_type);               \
            statuses[side] = (call);                                                               \
            outputs[side] = out;                                                                   \
        }                                                                                          \
        EXPECT(statuses[0] == statuses[1] && statuses[0] != FJ_EINVAL, "%s: %s", #call,            \
               fj_last_error());                                                                   \
        for (size_t i = 0; i < (count); i++)                                                       \
            EXPECT(is_same_value(load_value(outputs[0], i), load_value(outputs[1], i)),            \
                   "%s differs at %zu", #call, i);                                                 \
        free(outputs[0].data);                                                                     \
        free(outputs[1].data);                                                                     \
    } while (0)

/* Three columns. */
static fj_array reshape_view(fj_array view)
{
    return fj_array_2d(view.data, view.columns / 3, 3, view.type, 3 * view.stride, view.stride);
}

static void check_reductions(input_pair pair, unsigned flags)
{
    static const fj_op ops[] = {FJ_SUM,    FJ_PRODUCT, FJ_MIN,        FJ_MAX,          FJ_ARGMIN,
                                FJ_ARGMAX, FJ_MEAN,    FJ_VAR_SAMPLE, FJ_COUNT_NONZERO};
    for (size_t k = 0; k < COUNT_OF(ops); k++) {
        EXPECT_SAME_OUTPUT(pair, FJ_F64, 1,
                           fj_reduce(values, ops[k], out, FJ_OPTS(.flags = flags)));
        EXPECT_SAME_OUTPUT(
            pair, FJ_F64, 3,
            fj_reduce(reshape_view(values), ops[k], out, FJ_OPTS(.flags = flags | FJ_PER_COLUMN)));
    }
    EXPECT_SAME_OUTPUT(
        pair, FJ_F64, pair.count / 3,
        fj_reduce(reshape_view(values), FJ_SUM, out, FJ_OPTS(.flags = flags | FJ_PER_ROW)));
    EXPECT_SAME_OUTPUT(pair, FJ_F64, 1, fj_dot(values, values, out, FJ_OPTS(.flags = flags)));
    EXPECT_SAME_OUTPUT(pair, FJ_U32, sizeof(fj_summary) / 4,
                       fj_describe(values, out.data, FJ_OPTS(.flags = flags)));
    EXPECT_SAME_OUTPUT(pair, FJ_F64, pair.count, fj_scan(values, FJ_SUM, out, nullptr));
    EXPECT_SAME_OUTPUT(pair, values.type, pair.count, fj_scan(values, FJ_MAX, out, nullptr));
}

static void check_histograms(input_pair pair, fj_array groups)
{
    static const double edges[] = {-2, -0.1, 0, 1, 1.0001, 4};
    const fj_opts *opts = FJ_OPTS(.flags = FJ_DROP_OUTSIDE);
    fj_bins bins[] = {fj_bins_uniform(BIN_COUNT, -2, 4.1),
                      fj_bins_edges(COUNT_OF(edges) - 1, edges), fj_bins_log(BIN_COUNT, 1e-3, 3)};
    for (size_t k = 0; k < COUNT_OF(bins); k++)
        EXPECT_SAME_OUTPUT(pair, FJ_U64, BIN_COUNT,
                           fj_histogram(values, bins[k], out.data, nullptr, opts));
    EXPECT_SAME_OUTPUT(pair, FJ_F64, BIN_COUNT,
                       fj_histogram_weighted(values, values, bins[0], out.data, nullptr, opts));
    EXPECT_SAME_OUTPUT(pair, FJ_U32, sizeof(fj_bins) / 4,
                       fj_bins_fit(values, BIN_COUNT, out.data, nullptr));
    static const fj_op ops[] = {FJ_SUM, FJ_MIN, FJ_MEAN};
    for (size_t k = 0; k < COUNT_OF(ops); k++)
        EXPECT_SAME_OUTPUT(pair, FJ_F64, GROUP_COUNT,
                           fj_group_by(groups, values, ops[k], out, FJ_OPTS(.flags = FJ_SKIP_NAN)));
}

static int sort_copy(fj_array values, fj_array out, const fj_opts *opts)
{
    fj_view_gather(&values, 0, out.columns, out.data);
    return fj_sort(opts->flags & FJ_PER_COLUMN ? reshape_view(out) : out, opts);
}

static void check_orderings(input_pair pair, fj_array mask, unsigned direction)
{
    const fj_opts *opts = FJ_OPTS(.flags = direction);
    EXPECT_SAME_OUTPUT(pair, values.type, pair.count, sort_copy(values, out, opts));
    EXPECT_SAME_OUTPUT(pair, values.type, pair.count,
                       sort_copy(values, out, FJ_OPTS(.flags = direction | FJ_PER_COLUMN)));
    EXPECT_SAME_OUTPUT(pair, FJ_U32, pair.count, fj_argsort(values, out, opts));
    EXPECT_SAME_OUTPUT(pair, FJ_U32, 3, fj_top_k(values, out, nullptr));
    static const double fractions[] = {0, 0.37, 1};
    EXPECT_SAME_OUTPUT(pair, FJ_F64, 3,
                       fj_quantiles(values, fractions, 3, out.data, FJ_OPTS(.flags = FJ_SKIP_NAN)));
    size_t kept_count;
    EXPECT_SAME_OUTPUT(pair, values.type, pair.count,
                       fj_filter(values, mask, out, &kept_count, nullptr));
}

TEST_SLOW_ROUNDS(array_calls_match_those_on_float, 12)
{
    size_t count = (size_t[]){9, 3001, 100003}[round / 4];
    input_pair pair = create_input_pair(half_types[round % 2], count, round / 2 % 2);
    uint8_t *groups = test_alloc(count, 1);
    for (size_t i = 0; i < count; i++)
        groups[i] = (uint8_t)(i < GROUP_COUNT ? i : test_below(GROUP_COUNT));
    check_reductions(pair, round / 2 % 2 ? FJ_SKIP_NAN : 0);
    check_histograms(pair, FJ_ARRAY(groups, count));
    check_orderings(pair, FJ_ARRAY(groups, count), test_below(2) ? FJ_DESCENDING : 0);
    free(groups);
    free(pair.halves.data);
    free(pair.floats.data);
}

TEST_ROUNDS(sort_preserves_every_bit_pattern, 4)
{
    size_t copy_count = round / 2 + 1, count = copy_count * PATTERN_COUNT;
    uint16_t *keys = test_alloc(count, sizeof *keys);
    uint8_t *counts = test_alloc(PATTERN_COUNT, 1);
    for (size_t i = 0; i < count; i++)
        keys[i] = (uint16_t)(i * 40503);
    EXPECT_OK(fj_sort(fj_array_of(keys, count, half_types[round % 2]), nullptr));
    for (size_t i = 0; i < count; i++)
        EXPECT(++counts[keys[i]] <= copy_count, "pattern %#x is duplicated", keys[i]);
    free(counts);
    free(keys);
}

TEST(a_running_sum_accumulates_in_double)
{
    enum { COUNT = 5000 };
    static uint16_t sums[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        sums[i] = encode_half(FJ_BF16, 1);
    fj_array view = fj_array_of(sums, COUNT, FJ_BF16);
    EXPECT_OK(fj_scan(view, FJ_SUM, view, nullptr));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(sums[i] == encode_half(FJ_BF16, (double)i + 1), "sum %zu is wrong", i);
}
