/* Each vector operation against a scalar oracle, for one lane width and tier. */
#include "checks.h"

#include "algos/simd/networks.h"
#include "test.h"

#define FOR_EACH_LANE(vector) for (size_t i = 0; i < sizeof(vector) / sizeof(vector)[0]; i++)

/* Lane i of `operation` equals `expected`, which is an expression in i. Compares bits, so that NaN
 * equals itself and the two zeros differ. */
#define EXPECT_LANES(operation, expected)                                                          \
    do {                                                                                           \
        typeof(operation) result = (operation);                                                    \
        FOR_EACH_LANE(result)                                                                      \
        expect_same_bytes(&(typeof(result[0])){result[i]}, &(typeof(result[0])){expected},         \
                          sizeof result[0], #operation, i);                                        \
    } while (0)

/* Bit i of `operation` equals `expected`, and it has no bit above those of the lanes. */
#define EXPECT_BITS(operation, expected)                                                           \
    do {                                                                                           \
        uint64_t expected_bits = 0;                                                                \
        for (size_t i = 0; i < LANES; i++)                                                         \
            expected_bits |= (uint64_t)(expected) << i;                                            \
        EXPECT((operation) == expected_bits, "%s on %d lanes", #operation, (int)LANES);            \
    } while (0)

[[gnu::noinline]] static void expect_same_bytes(const void *actual, const void *expected,
                                                size_t size, const char *operation, size_t lane)
{
    EXPECT(memcmp(actual, expected, size) == 0, "%s: lane %zu of %zu bytes, in a vector of %d",
           operation, lane, size, VEC_BYTES);
}

/* Random integers, of which half are at the limits of the signed and unsigned ranges. */
[[gnu::noinline]] static vec generate_lanes(size_t lane_bytes)
{
    uint64_t sign_bit = UINT64_C(1) << (8 * lane_bytes - 1);
    const uint64_t limits[] = {0, 1, UINT64_MAX, sign_bit, sign_bit - 1};
    char bytes[VEC_BYTES];
    for (size_t offset = 0; offset < VEC_BYTES; offset += lane_bytes) {
        uint64_t value = test_below(2) ? test_random() : limits[test_below(COUNT_OF(limits))];
        memcpy(bytes + offset, &value, lane_bytes);
    }
    return vec_load(bytes);
}

#define GENERATE(type) ((type)generate_lanes(sizeof((type){})[0]))

static double generate_double(void)
{
    const double special[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, -NAN};
    return test_below(2) ? test_unit() * 4 - 2 : special[test_below(COUNT_OF(special))];
}

#define GENERATE_FLOATS(vector)                                                                    \
    FOR_EACH_LANE(vector) vector[i] = (typeof(vector[0]))generate_double()

#define EXPECT_MIN_MAX(a, b)                                                                       \
    do {                                                                                           \
        EXPECT_LANES(vec_min(a, b), a[i] < b[i] ? a[i] : b[i]);                                    \
        EXPECT_LANES(vec_max(a, b), a[i] > b[i] ? a[i] : b[i]);                                    \
    } while (0)

static void check_min_max(char *)
{
    vec_signed a = GENERATE(vec_signed), b = GENERATE(vec_signed);
    EXPECT_MIN_MAX(a, b);
    EXPECT_MIN_MAX(((vec_bits)a), ((vec_bits)b));
#if ELEM_BITS >= 32
    PASTE3(vec_f, ELEM_BITS, ) x = {}, y = {};
    GENERATE_FLOATS(x);
    GENERATE_FLOATS(y);
    EXPECT_MIN_MAX(x, y);
#endif
}

static void check_comparisons(char *)
{
    vec a = GENERATE(vec), b = GENERATE(vec);
    vec_bits unsigned_a = (vec_bits)a, unsigned_b = (vec_bits)b;
    EXPECT_BITS(vec_mask_bits(a), a[i] < 0);
    EXPECT_BITS(vec_nonzero_bits(unsigned_a), a[i] != 0);
    vec_bits flags = vec_flag_less(unsigned_a, unsigned_b);
    EXPECT_BITS(vec_nonzero_bits(flags), unsigned_a[i] < unsigned_b[i]);
    EXPECT_LANES(vec_select(a > b, a, ~b), a[i] > b[i] ? a[i] : ~b[i]);

    size_t lane = test_below(LANES);
    vec_mask one_lane = {};
    EXPECT(!vec_any(one_lane), "vec_any() of no lanes");
    one_lane[lane] = -1;
    EXPECT(vec_any(one_lane), "vec_any() of lane %zu", lane);
    vec_bits bounds = vec_max(unsigned_a, unsigned_b);
    bounds[lane] = unsigned_b[lane];
    EXPECT(vec_any_greater(unsigned_a, bounds) == (unsigned_a[lane] > bounds[lane]),
           "vec_any_greater() in lane %zu", lane);
#if ELEM_BITS >= 32
    vec c = GENERATE(vec) / 2, d = GENERATE(vec);
    EXPECT_BITS(vec_greater_bits(a, b), a[i] > b[i]);
    EXPECT_LANES(vec_select_greater(a, b, c, d), a[i] > b[i] ? c[i] : d[i]);
    EXPECT_LANES(vec_increment_if_equal(c, a, b), c[i] + (a[i] == b[i]));
#endif
}

/* The selected lanes end at the guard page, so an access to any other lane faults. */
static void check_masked_access(char *guard_page)
{
    size_t count = test_below(8) ? test_below(LANES + 1) : test_below(256);
    size_t selected_count = count < LANES ? count : LANES;
    elem *memory = (elem *)guard_page - selected_count;
    vec value = GENERATE(vec), fallback = GENERATE(vec);
    vec_store_masked(memory, count, value);
    EXPECT(memcmp(memory, &value, selected_count * sizeof(elem)) == 0,
           "vec_store_masked() of %zu lanes", count);
    EXPECT_LANES(vec_load_masked(memory, count, fallback), i < count ? value[i] : fallback[i]);
    EXPECT_LANES(vec_keep_first((vec_bits)value, selected_count), i < count ? value[i] : 0);
}

#if ELEM_BITS >= 32
static int compare_elements(const void *a, const void *b)
{
    return (*(const elem *)a > *(const elem *)b) - (*(const elem *)a < *(const elem *)b);
}

/* The order within each side is unspecified, so the values ascend and the sides get sorted. */
static void check_partition(void)
{
    elem output[2 * LANES], *left = output;
    unsigned count = (unsigned)test_below(2 * (size_t)LANES);
    count = count < LANES ? count : LANES;
    bool sides_share_range = count == LANES && test_below(2);
    elem *end = output + (sides_share_range ? LANES : 2 * LANES), *right = end;
    vec keys = GENERATE(vec);
    elem pivot = GENERATE(vec)[0];
    vec_partition_store(vec_iota() + 1, keys, count, vec_splat(pivot), &left, &right);
    qsort(output, (size_t)(left - output), sizeof(elem), compare_elements);
    qsort(right, (size_t)(end - right), sizeof(elem), compare_elements);
    const elem *next_left = output, *next_right = right;
    for (unsigned i = 0; i < count; i++) {
        const elem *next = keys[i] > pivot ? next_right++ : next_left++;
        EXPECT(next < end && *next == (elem)i + 1, "vec_partition_store(): lane %u of %u", i,
               count);
    }
    EXPECT(next_left == left && next_right == end, "vec_partition_store(): pointers");
}
#endif

static void check_compression(char *guard_page)
{
    uint64_t selection = (test_below(8) ? test_random() : -test_below(2)) >> (64 - COMPRESS_LANES);
    size_t expected_count = (size_t)__builtin_popcountll(selection), next = 0;
    elem *output = (elem *)guard_page - (VEC_HAS_MASK_REGISTERS ? expected_count : COMPRESS_LANES);
    vec values = GENERATE(vec);
    EXPECT(vec_compress_store(output, &values, selection) == expected_count,
           "vec_compress_store(): count");
    for (size_t i = 0; i < COMPRESS_LANES; i++)
        EXPECT(!(selection >> i & 1) || output[next++] == values[i],
               "vec_compress_store(): lane %zu", i);
#if ELEM_BITS >= 32
    check_partition();
#endif
}

static void check_shuffles(char *)
{
    vec value = GENERATE(vec);
    EXPECT_LANES(vec_iota(), (elem)i);
    EXPECT_LANES(vec_splat(value[0]), value[0]);
    EXPECT_LANES(vec_swap_adjacent(value), value[i ^ 1]);
    EXPECT_LANES(VEC_PERMUTE_XOR(value, 3), value[(i ^ 3) % LANES]);
    EXPECT_LANES(vec_separate_shuffles(value), value[i]);

    vec_u8 previous = (vec_u8)GENERATE(vec), bytes = (vec_u8)value;
    EXPECT_LANES(vec_broadcast_last(bytes, sizeof(elem)),
                 bytes[VEC_BYTES - sizeof(elem) + i % sizeof(elem)]);
    for (size_t size = 1; size < VEC_BYTES; size *= 2) {
        EXPECT_LANES(vec_shift_in(previous, bytes, size),
                     i < size ? previous[VEC_BYTES - size + i] : bytes[i - size]);
        if (size >= 8)
            EXPECT_LANES(vec_broadcast_to_upper_halves(bytes, size),
                         i & size ? bytes[i / size * size - 8 + i % 8] : 0);
    }
}

static void check_integer_arithmetic(char *)
{
    vec_u32 a = GENERATE(vec_u32), b = GENERATE(vec_u32);
    for (size_t upper = 0; upper < 2; upper++)
        EXPECT_LANES(vec_concat_halves_u32((vec_i64)a, (vec_i64)b, upper),
                     i < F64_LANES ? a[2 * i + upper] : b[2 * (i - F64_LANES) + upper]);
    uint32_t factor = b[0], factor_15 = factor >> 17, factor_16 = factor >> 16;
    EXPECT_LANES(vec_multiply_high_u32(a, factor), (uint32_t)((uint64_t)a[i] * factor >> 32));
    EXPECT_LANES(vec_fold_halves_u32(a, factor_15),
                 (uint32_t)((int16_t)a[i] + (int16_t)(a[i] >> 16) * (int32_t)factor_15));
    EXPECT_LANES(vec_scale_fraction_u32(a, factor_16), (a[i] >> 16) * factor_16 >> 16);

    uint32_t values[VEC_BYTES], counts[256] = {};
    for (size_t i = 0; i < VEC_BYTES; i++)
        counts[values[i] = (uint32_t)test_below(256)]++;
    vec_u8 narrowed = vec_load_narrowed_u32(values);
    for (size_t i = 0; i < VEC_BYTES; i++)
        EXPECT(counts[narrowed[i]]-- != 0, "vec_load_narrowed_u32(): lane %zu", i);
}

static void check_double_arithmetic(char *guard_page)
{
    vec_f64 a = {}, b = {}, c = {};
    GENERATE_FLOATS(a);
    GENERATE_FLOATS(b);
    GENERATE_FLOATS(c);
    vec_i64 counts = GENERATE(vec_i64) / 2;
    EXPECT_LANES(vec_splat_f64(-0.0), -0.0);
    EXPECT_LANES(vec_select_greater_f64(a, b, c, a), a[i] > b[i] ? c[i] : a[i]);
    EXPECT_LANES(vec_select_nan_f64(a, b, c), isnan(a[i]) ? b[i] : c[i]);
    bool has_nan = false;
    for (size_t i = 0; i < F64_LANES; i++)
        has_nan |= isnan(a[i]);
    EXPECT(vec_any_nan_f64(a) == has_nan, "vec_any_nan_f64() is not %d", has_nan);
    EXPECT_LANES(vec_decrement_if_less_f64(counts, a, b), counts[i] - (a[i] < b[i]));

    double bounds[4];
    size_t expected_count = 0;
    for (size_t i = 0; i < 4; i++)
        expected_count += (bounds[i] = generate_double()) <= a[0];
    EXPECT(vec_count_at_most_f64(bounds, a[0]) == expected_count, "vec_count_at_most_f64(%g)",
           a[0]);

    float *floats = (float *)guard_page - F64_LANES;
    for (size_t i = 0; i < F64_LANES; i++)
        floats[i] = (float)generate_double();
    EXPECT_LANES(vec_load_widened_f32(floats), floats[i]);

    /* Small integers, for which no operation rounds. */
    for (size_t i = 0; i < F64_LANES; i++) {
        a[i] = (double)test_below(1000);
        b[i] = (double)test_below(1000);
    }
    EXPECT_LANES(vec_multiply_add_f64(a, b, -a), a[i] * b[i] - a[i]);
    EXPECT_LANES(vec_add_pairs_f64(a, b), 2 * i < F64_LANES
                                              ? a[2 * i] + a[2 * i + 1]
                                              : b[2 * i - F64_LANES] + b[2 * i + 1 - F64_LANES]);
}

/* The oracle is an insertion sort of each column. */
#define EXPECT_SORTED_COLUMNS(vector, sort_columns, row_count)                                     \
    do {                                                                                           \
        vector rows[16], sorted[16];                                                               \
        for (int row = 0; row < (row_count); row++) {                                              \
            rows[row] = GENERATE(vector);                                                          \
            FOR_EACH_LANE(rows[0])                                                                 \
            {                                                                                      \
                int target = row;                                                                  \
                for (; target > 0 && sorted[target - 1][i] > rows[row][i]; target--)               \
                    sorted[target][i] = sorted[target - 1][i];                                     \
                sorted[target][i] = rows[row][i];                                                  \
            }                                                                                      \
        }                                                                                          \
        sort_columns(rows, row_count);                                                             \
        for (int row = 0; row < (row_count); row++)                                                \
            EXPECT_LANES(rows[row], sorted[row][i]);                                               \
    } while (0)

static void check_sorting_networks(char *)
{
    int row_count = 1 << test_below(5);
#if ELEM_BITS == 8
    EXPECT_SORTED_COLUMNS(vec_u8, vec_sort_columns_u8, row_count);
#else
    EXPECT_SORTED_COLUMNS(vec_signed, vec_sort_columns, row_count);
#endif
}

const struct simd_checks INSTANCE(simd_checks) = {{
    [CHECK_MIN_MAX] = check_min_max,
    [CHECK_COMPARISONS] = check_comparisons,
    [CHECK_MASKED_ACCESS] = check_masked_access,
    [CHECK_COMPRESSION] = check_compression,
    [CHECK_SHUFFLES] = check_shuffles,
    [CHECK_INTEGER_ARITHMETIC] = check_integer_arithmetic,
    [CHECK_DOUBLE_ARITHMETIC] = check_double_arithmetic,
    [CHECK_SORTING_NETWORKS] = check_sorting_networks,
}};
