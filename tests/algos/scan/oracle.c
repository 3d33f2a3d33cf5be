/* fj_scan() against a serial oracle, on random types, operations, flags, shapes and layouts. */
#include <math.h>

#include "algos/common/scalar.h"
#include "generators.h"

static const fj_op ops[] = {FJ_SUM, FJ_SUM, FJ_PRODUCT, FJ_MIN, FJ_MAX, FJ_AND, FJ_OR, FJ_XOR};
enum { FLOAT_OP_COUNT = 5, SEGMENT_FLAGS = FJ_PER_ROW | FJ_PER_COLUMN };

typedef struct scan_case {
    fj_op op;
    unsigned flags;
    fj_array in, out, start; /* an empty `start` means the identity */
} scan_case;

/* A product wraps at 128 bits only after an earlier output has overflowed. */
static fj_i128 combine_integers(fj_op op, fj_i128 a, fj_i128 b)
{
    switch (op) {
    case FJ_SUM:
        return a + b;
    case FJ_PRODUCT:
        return (fj_i128)((fj_u128)a * (fj_u128)b);
    case FJ_MIN:
        return FJ_MIN_OF(a, b);
    case FJ_MAX:
        return FJ_MAX_OF(a, b);
    default:
        return op == FJ_AND ? a & b : op == FJ_OR ? a | b : a ^ b;
    }
}

/* The number significand * 2^exponent, so that a product never overflows. */
typedef struct running_float {
    double significand;
    int exponent;
} running_float;

static running_float combine_floats(fj_op op, running_float running, double b)
{
    double a = running.significand;
    if (op == FJ_PRODUCT) {
        int exponent;
        double significand = frexp(a * b, &exponent);
        return (running_float){significand,
                               isnormal(significand) ? running.exponent + exponent : 0};
    }
    if (op == FJ_SUM || isnan(a) || isnan(b))
        return (running_float){a + b, 0};
    bool is_a_less = a < b || (a == b && signbit(a));
    return (running_float){is_a_less == (op == FJ_MIN) ? a : b, 0};
}

static void scan_floats(const scan_case *test, const fj_array *in, const fj_array *out,
                        size_t segment)
{
    fj_op op = test->op;
    running_float running = {op == FJ_MIN   ? INFINITY
                             : op == FJ_MAX ? -INFINITY
                                            : op == FJ_PRODUCT,
                             0};
    if (test->start.columns != 0)
        running.significand = (double)test_get_value(&test->start, segment % test->start.columns);
    size_t shift = (test->flags & FJ_EXCLUSIVE) != 0;
    for (size_t i = 0; i < fj_view_get_count(out); i++) {
        double value = i >= shift ? (double)test_get_value(in, i - shift) : 0;
        if (i >= shift && !((test->flags & FJ_SKIP_NAN) && isnan(value)))
            running = combine_floats(op, running, value);
        fj_store_float(fj_view_get_address(out, i), out->type,
                       ldexp(running.significand, running.exponent));
    }
}

/* Returns false if an output overflows. */
static bool scan_integers(const scan_case *test, const fj_array *in, const fj_array *out,
                          size_t segment)
{
    fj_op op = test->op;
    bool is_in_range = true, is_started = test->start.columns != 0;
    fj_i128 min = fj_get_integer_min(out->type), max = fj_get_integer_max(out->type);
    fj_i128 running = op == FJ_MIN   ? max
                      : op == FJ_MAX ? min
                      : op == FJ_AND ? min | max
                                     : op == FJ_PRODUCT;
    if (is_started)
        running = test_get_integer(&test->start, segment % test->start.columns);
    size_t shift = (test->flags & FJ_EXCLUSIVE) != 0;
    for (size_t i = 0; i < fj_view_get_count(out); i++) {
        if (i >= shift) {
            fj_i128 value = test_get_integer(in, i - shift);
            running = is_started ? combine_integers(op, running, value) : value;
            is_started = true;
        }
        test_set_bits(out, i, (uint64_t)running);
        is_in_range &= running >= min && running <= max;
    }
    return is_in_range || (test->flags & FJ_WRAP);
}

static int run_oracle(const scan_case *test, fj_array out)
{
    bool is_segmented = test->flags & SEGMENT_FLAGS, is_in_range = true;
    fj_array in = test->flags & FJ_PER_COLUMN ? fj_view_transpose(test->in) : test->in;
    out = test->flags & FJ_PER_COLUMN ? fj_view_transpose(out) : out;
    for (size_t segment = 0; segment < (is_segmented ? in.rows : 1); segment++) {
        fj_array inputs = is_segmented ? fj_view_get_row(in, segment) : in;
        fj_array outputs = is_segmented ? fj_view_get_row(out, segment) : out;
        if (fj_type_is_float(out.type))
            scan_floats(test, &inputs, &outputs, segment);
        else
            is_in_range &= scan_integers(test, &inputs, &outputs, segment);
    }
    return is_in_range ? FJ_OK : FJ_EOVERFLOW;
}

/* Mostly identities, so that the running value changes throughout without always overflowing.
 * `has_exact_sums` limits magnitudes, so that the association of floating-point sums is invisible.
 */
static void fill_input(const fj_array *view, fj_op op, bool has_exact_sums)
{
    static const double special_values[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0, 0.0};
    size_t count = fj_view_get_count(view), random_period = test_random_length(2 * count + 2);
    size_t special_period = test_below(2) ? SIZE_MAX : count + 1;
    unsigned shift = (unsigned)(has_exact_sums ? 52 + test_below(12) : test_below(64));
    bool has_negatives = test_below(2);
    fj_i128 slope = op == FJ_MIN || op == FJ_MAX ? (fj_i128)test_below(3) - 1 : 0;
    for (size_t i = 0; i < count; i++) {
        fj_i128 value = op == FJ_PRODUCT ? 1 : op == FJ_AND ? -1 : slope * (fj_i128)i;
        if (test_below(random_period) == 0) {
            uint64_t bits = op >= FJ_AND ? UINT64_C(1) << test_below(64) : test_random();
            value = op == FJ_AND    ? ~bits
                    : has_negatives ? (int64_t)bits >> shift
                                    : (fj_i128)(bits >> shift);
        }
        if (has_exact_sums && value < 0 && fj_type_is_unsigned_integer(view->type))
            value = -value;
        fj_store_integer(fj_view_get_address(view, i), view->type, value);
        if (fj_type_is_float(view->type) && test_below(special_period) < 2)
            test_set_value(view, i, special_values[test_below(COUNT_OF(special_values))]);
    }
}

/* Small values, or for an integer output sometimes values of any integer type and magnitude. */
static test_array create_start(fj_type out_type, size_t segment_count)
{
    size_t count = test_below(2) ? 0 : test_below(2) ? 1 : segment_count;
    bool is_arbitrary = !fj_type_is_float(out_type) && test_below(2);
    fj_type type = is_arbitrary ? test_random_integer_type() : test_below(2) ? out_type : FJ_U8;
    test_array start = test_create_array(type, 1, count, test_random_layout());
    unsigned shift = test_below(2) ? 0 : (unsigned)test_below(64);
    for (size_t i = 0; i < count; i++)
        test_set_value(&start.view, i,
                       is_arbitrary ? (int64_t)test_random() >> shift : (int64_t)test_below(128));
    return start;
}

static void check_random_case(size_t max_count, fj_pool *pool)
{
    fj_type in_type = test_below(2) ? test_random_type() : test_random_integer_type();
    fj_type out_type = in_type;
    while (test_below(2) || (fj_type_is_float(in_type) && !fj_type_is_float(out_type)))
        out_type = test_below(2) ? test_random_type() : test_random_integer_type();
    scan_case test = {
        .op = ops[test_below(fj_type_is_float(out_type) ? FLOAT_OP_COUNT : COUNT_OF(ops))],
        .flags = test_random() & (FJ_EXCLUSIVE | FJ_WRAP | FJ_SKIP_NAN | FJ_ANY_ORDER)};
    test.flags |= (unsigned[]){0, 0, FJ_PER_ROW, FJ_PER_COLUMN}[test_below(4)];
    bool is_per_row = test.flags & FJ_PER_ROW, is_per_column = test.flags & FJ_PER_COLUMN;
    bool is_segmented = is_per_row || is_per_column;
    size_t rows = !is_segmented && test_below(2) ? 1 : test_random_length(max_count + 1) - 1;
    size_t columns = test_below(max_count / FJ_MAX_OF(rows, 1) + 1);
    bool has_totals = (test.flags & FJ_EXCLUSIVE) && test_below(2);
    bool is_out_1d = !is_segmented && (has_totals || test_below(2));
    test_array out = test_create_array(
        out_type, is_out_1d ? 1 : rows + (has_totals && is_per_column),
        is_out_1d ? rows * columns + has_totals : columns + (has_totals && is_per_row),
        test_random_layout());
    test_array in = test_create_array(in_type, rows, columns, test_random_layout());
    test.in = in.view;
    test.out = out.view;
    if (fj_get_type_size(in_type) == fj_get_type_size(out_type) && (!is_out_1d || rows == 1) &&
        test_below(2)) {
        test.in.data = test.out.data;
        test.in.stride = test.out.stride;
        test.in.pitch = test.out.pitch;
    }
    fill_input(&test.in, test.op, fj_type_is_float(out_type));
    test_array start = create_start(out_type, is_per_row ? rows : is_per_column ? columns : 1);
    test.start = start.view;

    test_array expected = test_clone_array(&out);
    int expected_status = run_oracle(&test, expected.view);
    fj_opts opts = {.pool = pool, .flags = test.flags};
    opts.grain = test_below(2) ? 0 : test_random_length(max_count);
    int status = start.count != 0 ? fj_scan_from(test.in, test.op, test.start, test.out, &opts)
                                  : fj_scan(test.in, test.op, test.out, &opts);
    if (status == FJ_EINVAL && strstr(fj_last_error(), "puts the first output outside"))
        status = FJ_EOVERFLOW;
    EXPECT(
        status == expected_status && (status || test_has_same_bits(&out.view, &expected.view)),
        "op %d, flags %#x, %s to %s, %zu x %zu, %zu starts, grain %zu: status %d, expected %d (%s)",
        test.op, test.flags, fj_type_name(in_type), fj_type_name(out_type), rows, columns,
        start.count, opts.grain, status, expected_status, fj_last_error());
    test_free_array(&in);
    test_free_array(&out);
    test_free_array(&start);
    test_free_array(&expected);
}

TEST_TIERS(short_scans_match_oracle)
{
    for (size_t i = 0; i < test_trials(20000); i++)
        check_random_case(test_random_length(2000), nullptr);
}

TEST_TIERS(long_scans_match_oracle)
{
    fj_pool *pool = test_pool(5);
    for (size_t i = 0; i < test_trials(600); i++)
        check_random_case(i % 10 ? 30000 : 300000, pool);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST_LONG(scans_larger_than_cache_match_oracle)
{
    for (int i = 0; i < 30; i++)
        check_random_case(20000000, nullptr);
}
