/* fj_scan() and fj_scan_from() on inputs with known results, and their errors. */
#include <math.h>
#include <sys/mman.h>

#include "generators.h"

#define EXPECT_ELEMENTS(array, type, ...)                                                          \
    EXPECT(memcmp((const char *)(array), (const char *)(type[]){__VA_ARGS__},                      \
                  sizeof((type[]){__VA_ARGS__})) == 0,                                             \
           "%s is not {%s}", #array, #__VA_ARGS__)

/* Leading zeros that make four values straddle a vector, a strip and a block. */
static const size_t paddings[] = {0, 14, 510, 32766, 100001};

TEST_ROUNDS(exclusive_sum_in_place, 2 * COUNT_OF(paddings))
{
    size_t padding = paddings[round / 2];
    int32_t *values = test_alloc(padding + 4, sizeof *values);
    memcpy(values + padding, (int32_t[]){2, 5, 1, 4}, 4 * sizeof *values);
    fj_array view = FJ_ARRAY(values, padding + 4);
    EXPECT_OK(fj_scan(view, FJ_SUM, view, FJ_OPTS(.flags = FJ_EXCLUSIVE, .grain = round % 2)));
    EXPECT_ELEMENTS(values + padding, int32_t, 0, 2, 7, 8);
    free(values);
}

TEST_ROUNDS(inclusive_sum_from_start, 2 * COUNT_OF(paddings))
{
    size_t padding = paddings[round / 2];
    double *values = test_alloc(padding + 4, sizeof *values);
    memcpy(values + padding, (double[]){1, 1, 1, 1}, 4 * sizeof *values);
    fj_array view = FJ_ARRAY(values, padding + 4);
    EXPECT_OK(fj_scan_from(view, FJ_SUM, FJ_SCALAR(&(int){10}), view, FJ_OPTS(.grain = round % 2)));
    EXPECT_ELEMENTS(values + padding, double, 11, 12, 13, 14);
    free(values);
}

TEST(single_start_may_be_an_output)
{
    uint64_t sums[3] = {};
    for (int chunk = 0; chunk < 2; chunk++)
        EXPECT_OK(fj_scan_from(FJ_ARRAY(((uint8_t[]){200, 100, 1}), 3), FJ_SUM, FJ_SCALAR(&sums[2]),
                               FJ_ARRAY(sums, 3), nullptr));
    EXPECT_ELEMENTS(sums, uint64_t, 501, 601, 602);
}

TEST_TIERS(late_zero_of_the_other_sign_changes_the_extreme)
{
    enum { COUNT = 300, CHANGE_INDEX = 200 };
    for (int is_min = 0; is_min < 2; is_min++) {
        float values[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            values[i] = (i == CHANGE_INDEX) == is_min ? -0.0F : 0.0F;
        fj_array view = FJ_ARRAY(values, COUNT);
        EXPECT_OK(fj_scan(view, is_min ? FJ_MIN : FJ_MAX, view, nullptr));
        for (size_t i = 0; i < COUNT; i++)
            EXPECT((signbit(values[i]) != 0) == ((i >= CHANGE_INDEX) == is_min), "index %zu", i);
    }
}

TEST(nan_start_follows_skip_nan)
{
    float values[] = {2, 3}, out[2];
    fj_array start = FJ_SCALAR(&(double){-NAN});
    EXPECT_OK(fj_scan_from(FJ_ARRAY(values, 2), FJ_PRODUCT, start, FJ_ARRAY(out, 2), nullptr));
    EXPECT_ELEMENTS(out, float, NAN, NAN);
    EXPECT_OK(fj_scan_from(FJ_ARRAY(values, 2), FJ_PRODUCT, start, FJ_ARRAY(out, 2),
                           FJ_OPTS(.flags = FJ_SKIP_NAN)));
    EXPECT_ELEMENTS(out, float, 2, 6);
}

TEST(start_may_be_outside_the_range_of_input_or_output)
{
    const uint64_t wide_values[] = {5, 7};
    int64_t maxima[3];
    fj_array int64_min = FJ_SCALAR(&(int64_t){INT64_MIN});
    EXPECT_OK(fj_scan_from(FJ_ARRAY(wide_values, 2), FJ_MAX, int64_min, FJ_ARRAY(maxima, 3),
                           FJ_OPTS(.flags = FJ_EXCLUSIVE)));
    EXPECT_ELEMENTS(maxima, int64_t, INT64_MIN, 5, 7);

    uint32_t values[] = {5, 7};
    fj_array view = FJ_ARRAY(values, 2);
    EXPECT_OK(fj_scan_from(view, FJ_SUM, FJ_SCALAR(&(int){-3}), view, nullptr));
    EXPECT_ELEMENTS(values, uint32_t, 2, 9);
    EXPECT_ERROR(
        fj_scan_from(view, FJ_SUM, FJ_SCALAR(&(int){-3}), view, nullptr), FJ_EINVAL,
        "start[0] (-3) puts the first output outside the range of out (u32), [0, 4294967295]");
    EXPECT_ELEMENTS(values, uint32_t, 2, 9);

    int64_t negatives[] = {INT64_MIN, INT64_MIN};
    view = FJ_ARRAY(negatives, 2);
    EXPECT_OK(fj_scan_from(view, FJ_SUM, FJ_SCALAR(&(uint64_t){UINT64_MAX}), view, nullptr));
    EXPECT_ELEMENTS(negatives, int64_t, INT64_MAX, -1);
}

TEST(parallel_sum_from_negative_start_into_unsigned_output)
{
    enum { COUNT = 100000 };
    static uint32_t sums[COUNT];
    fj_pool *pool = test_pool(4);
    EXPECT_OK(fj_scan_from(FJ_STRIDED(&(uint32_t){5}, COUNT, 0), FJ_SUM, FJ_SCALAR(&(int){-3}),
                           FJ_ARRAY(sums, COUNT), FJ_OPTS(.pool = pool, .grain = 1000)));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(sums[i] == 5 * i + 2, "sums[%zu] is %u", i, sums[i]);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(only_outputs_can_overflow)
{
    const int64_t values[] = {INT64_C(1) << 62, INT64_C(1) << 62};
    int64_t signed_sums[3];
    uint64_t unsigned_sums[2];
    fj_array in = FJ_ARRAY(values, 2);
    const fj_opts *exclusive = FJ_OPTS(.flags = FJ_EXCLUSIVE);
    EXPECT_ERROR(fj_scan(in, FJ_SUM, FJ_ARRAY(signed_sums, 2), nullptr), FJ_EOVERFLOW,
                 "fj_scan: an output is outside the range of out (i64)");
    EXPECT_ERROR(fj_scan(in, FJ_SUM, FJ_ARRAY(signed_sums, 3), exclusive), FJ_EOVERFLOW,
                 "outside the range");
    EXPECT_OK(fj_scan(in, FJ_SUM, FJ_ARRAY(signed_sums, 2), exclusive));
    EXPECT_ELEMENTS(signed_sums, int64_t, 0, INT64_C(1) << 62);
    EXPECT_OK(fj_scan(in, FJ_SUM, FJ_ARRAY(unsigned_sums, 2), nullptr));
    EXPECT_ELEMENTS(unsigned_sums, uint64_t, UINT64_C(1) << 62, UINT64_C(1) << 63);
}

TEST_TIERS(single_overflow_is_detected_at_every_index)
{
    enum { COUNT = 1000 };
    int16_t values[COUNT] = {INT16_MAX}, out[COUNT];
    for (size_t i = 1; i + 1 < COUNT; i++) {
        values[i] = 1;
        values[i + 1] = -1;
        int status =
            fj_scan(FJ_ARRAY(values, COUNT), FJ_SUM, FJ_ARRAY(out, COUNT), FJ_OPTS(.grain = i % 2));
        EXPECT(status == FJ_EOVERFLOW, "an overflow at index %zu returned %d", i, status);
        values[i] = values[i + 1] = 0;
    }
}

TEST(one_dimensional_output_takes_input_shape)
{
    const uint8_t values[2][3] = {{1, 2, 3}, {4, 5, 6}};
    fj_array in = FJ_ARRAY_2D(&values[0][0], 2, 3, 3);
    int out[9];
    EXPECT_OK(fj_scan(in, FJ_SUM, FJ_ARRAY(out, 6), FJ_OPTS(.flags = FJ_PER_COLUMN)));
    EXPECT_ELEMENTS(out, int, 1, 2, 3, 5, 7, 9);
    EXPECT_OK(fj_scan(in, FJ_SUM, FJ_ARRAY(out, 8), FJ_OPTS(.flags = FJ_PER_ROW | FJ_EXCLUSIVE)));
    EXPECT_ELEMENTS(out, int, 0, 1, 3, 6, 0, 4, 9, 15);
    EXPECT_OK(
        fj_scan(in, FJ_SUM, FJ_ARRAY(out, 9), FJ_OPTS(.flags = FJ_PER_COLUMN | FJ_EXCLUSIVE)));
    EXPECT_ELEMENTS(out, int, 0, 0, 0, 1, 2, 3, 5, 7, 9);
}

TEST(struct_field_scans_into_another_field)
{
    struct {
        uint16_t length;
        size_t offset;
    } rows[] = {{3, 9}, {0, 9}, {4, 9}};
    EXPECT_OK(fj_scan(FJ_FIELD(rows, 3, length), FJ_SUM, FJ_FIELD(rows, 3, offset),
                      FJ_OPTS(.flags = FJ_EXCLUSIVE)));
    ck_assert(rows[0].offset == 0 && rows[1].offset == 3 && rows[2].offset == 3);
}

TEST(total_of_empty_input_is_identity)
{
    fj_array empty = FJ_ARRAY((const float *)nullptr, 0);
    double out = 7;
    EXPECT_OK(fj_scan(empty, FJ_MIN, FJ_ARRAY(&out, 0), nullptr));
    ck_assert(out == 7);
    EXPECT_OK(fj_scan(empty, FJ_MIN, FJ_SCALAR(&out), FJ_OPTS(.flags = FJ_EXCLUSIVE)));
    ck_assert(out == INFINITY);
}

/* test_free_array() checks the bytes around the output. */
TEST_TIERS(streamed_output_is_written_exactly)
{
    size_t count = fj_get_cache_sizes(SIZE_MAX).l3 / 8 + (1 << 20) + test_below(100);
    test_array out =
        test_create_array(FJ_U32, 1, count + 1, round == 1 ? LAYOUT_MISALIGNED : LAYOUT_CONTIGUOUS);
    EXPECT_OK(fj_scan(FJ_STRIDED(&(uint32_t){3}, count, 0), FJ_SUM, out.view,
                      FJ_OPTS(.flags = FJ_EXCLUSIVE)));
    for (size_t i = 0; i <= count; i++)
        EXPECT(test_get_bits(&out.view, i) == (uint32_t)(3 * i), "out[%zu] is wrong", i);
    test_free_array(&out);
}

/* The reference is an in-place scan, which never uses non-temporal stores. */
TEST_TIERS(streaming_preserves_bits_at_any_alignment)
{
    size_t byte_count = fj_get_cache_sizes(SIZE_MAX).l3 / 2 + (5 << 20) + 8 * test_below(100);
    char *in = test_alloc(byte_count, 1), *out_memory = test_alloc(byte_count + 16, 1);
    const fj_type types[] = {FJ_F64, FJ_F32, FJ_I16};
    for (size_t trial = 0; trial < 2 * COUNT_OF(types); trial++) {
        fj_type type = types[trial / 2];
        size_t count = byte_count / fj_get_type_size(type);
        for (size_t i = 0; i < count; i++) {
            double value = i == count - 3000 ? -NAN : (double)(i % 1009) / 7;
            if (type == FJ_F64)
                ((double *)in)[i] = value;
            else if (type == FJ_F32)
                ((float *)in)[i] = (float)value;
            else
                ((int16_t *)in)[i] = (int16_t)(i % 1009);
        }
        char *out = out_memory + (trial % 2 ? 1 + test_below(15) : 0);
        fj_array values = fj_array_of(in, count, type);
        const fj_opts *opts = FJ_OPTS(.flags = type == FJ_I16 ? FJ_WRAP : 0);
        EXPECT_OK(fj_scan(values, FJ_SUM, fj_array_of(out, count, type), opts));
        EXPECT_OK(fj_scan(values, FJ_SUM, values, opts));
        EXPECT(memcmp(in, out, byte_count) == 0, "trial %zu differs", trial);
    }
    free(in);
    free(out_memory);
}

/* Page faults make these calls slow enough for the tuner to parallelize them. */
TEST(empty_segments_may_be_parallelized)
{
    enum { ROWS = 500, PITCH = 4096, BYTE_COUNT = ROWS * PITCH };
    fj_pool *pool = test_pool(4);
    for (int call = 0; call < 20; call++) {
        uint8_t *out =
            mmap(nullptr, BYTE_COUNT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        ck_assert(out != MAP_FAILED);
        EXPECT_OK(fj_scan(FJ_ARRAY_2D((const uint8_t *)"", ROWS, 0, 0), FJ_MIN,
                          FJ_ARRAY_2D(out, ROWS, 1, PITCH),
                          FJ_OPTS(.pool = pool, .flags = FJ_PER_ROW | FJ_EXCLUSIVE)));
        for (size_t row = 0; row < ROWS; row++)
            EXPECT(out[row * PITCH] == UINT8_MAX, "row %zu is %d", row, out[row * PITCH]);
        munmap(out, BYTE_COUNT);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST_LONG(count_may_exceed_32_bits)
{
    size_t count = ((size_t)1 << 32) + 1000;
    uint8_t *out = test_alloc(count, 1);
    EXPECT_OK(fj_scan(FJ_STRIDED(&(uint8_t){3}, count, 0), FJ_SUM, FJ_ARRAY(out, count),
                      FJ_OPTS(.flags = FJ_WRAP)));
    for (size_t i = count - 1; i < count; i -= 997)
        EXPECT(out[i] == (uint8_t)(3 * i + 3), "out[%zu] is %d", i, out[i]);
    free(out);
}

TEST(invalid_scan_arguments_leave_output_unchanged)
{
    int32_t integers[8] = {1, 2, 3, 4}, outputs[8] = {};
    fj_array in = FJ_ARRAY(integers, 4), out = FJ_ARRAY(outputs, 4);
    fj_array matrix = FJ_ARRAY_2D(integers, 2, 2, 2), floats = FJ_ARRAY((float[4]){}, 4);
    const fj_opts *per_row = FJ_OPTS(.flags = FJ_PER_ROW);
#define EXPECT_EINVAL(call, text) EXPECT_ERROR(call, FJ_EINVAL, text)
    EXPECT_EINVAL(fj_scan(in, FJ_MEAN, out, nullptr), "fj_scan: op");
    EXPECT_EINVAL(fj_scan(in, (fj_op)FJ_EXCLUSIVE, out, nullptr), "op");
    EXPECT_EINVAL(fj_scan(in, FJ_SUM, out, FJ_OPTS(.flags = FJ_CLAMP)), "FJ_CLAMP");
    EXPECT_EINVAL(fj_scan(FJ_ARRAY((int *)nullptr, 4), FJ_SUM, out, nullptr), "in is NULL");
    EXPECT_EINVAL(fj_scan(in, FJ_SUM, FJ_ARRAY((const int *)outputs, 4), nullptr), "read-only");
    EXPECT_EINVAL(fj_scan(in, FJ_SUM, FJ_STRIDED(outputs, 4, 0), nullptr), "overlap");
    EXPECT_EINVAL(fj_scan(in, FJ_SUM, FJ_ARRAY(outputs, 5), nullptr),
                  "out has 5 elements, but must have 4");
    EXPECT_EINVAL(fj_scan(in, FJ_SUM, FJ_ARRAY(outputs, 6), FJ_OPTS(.flags = FJ_EXCLUSIVE)),
                  "or one more");
    EXPECT_EINVAL(fj_scan(matrix, FJ_SUM, FJ_ARRAY_2D(outputs, 4, 1, 1), per_row), "out is 4 x 1");
    EXPECT_EINVAL(fj_scan(matrix, FJ_SUM, FJ_ARRAY(outputs, 6), per_row), "out is 1 x 6");
    EXPECT_EINVAL(fj_scan(floats, FJ_SUM, out, nullptr), "out has type i32");
    EXPECT_EINVAL(fj_scan(floats, FJ_XOR, floats, nullptr), "in has type f32");
    EXPECT_EINVAL(fj_scan(in, FJ_AND, floats, nullptr), "out has type f32");
    EXPECT_EINVAL(fj_scan(FJ_ARRAY(outputs + 1, 4), FJ_SUM, out, nullptr), "out overlaps in");
    EXPECT_EINVAL(fj_scan(FJ_STRIDED(outputs, 4, 2), FJ_SUM, out, nullptr), "out overlaps in");
    EXPECT_EINVAL(fj_scan(FJ_BYTES(outputs, 4), FJ_SUM, out, nullptr), "out overlaps in");
    EXPECT_EINVAL(fj_scan(FJ_ARRAY_2D(outputs, 2, 2, 3), FJ_SUM, out, nullptr), "out overlaps in");
    EXPECT_EINVAL(fj_scan_from(in, FJ_SUM, in, out, nullptr), "fj_scan_from: start has 4 elements");
    EXPECT_EINVAL(fj_scan_from(in, FJ_SUM, FJ_SCALAR((int *)nullptr), out, nullptr),
                  "start is NULL");
    EXPECT_EINVAL(fj_scan_from(in, FJ_SUM, FJ_SCALAR(&(float){}), out, nullptr),
                  "start has type f32");
    EXPECT_EINVAL(fj_scan_from(in, FJ_SUM, FJ_SCALAR(&(int64_t){INT64_MAX}), out, nullptr),
                  "start[0]");
    EXPECT_EINVAL(fj_scan_from(matrix, FJ_SUM, FJ_ARRAY(outputs, 2), out, per_row),
                  "out overlaps start");
    EXPECT_ELEMENTS(outputs, int32_t, 0, 0, 0, 0, 0, 0, 0, 0);
}

typedef struct progress_log {
    double fraction;
    int report_count;
} progress_log;

static int stop_on_second_report(double fraction, void *ctx)
{
    progress_log *log = ctx;
    EXPECT(fraction >= log->fraction && fraction <= 1, "%g follows %g", fraction, log->fraction);
    log->fraction = fraction;
    return ++log->report_count == 2 ? 42 : 0;
}

/* Only the output's pages before the stop become resident. */
TEST_LONG(progress_callback_stops_scan)
{
    size_t count = (size_t)1 << 33;
    uint8_t *out = test_alloc(count, 1);
    for (unsigned thread_count = 1; thread_count <= 2; thread_count++) {
        progress_log log = {};
        fj_opts opts = {
            .max_workers = thread_count, .progress = stop_on_second_report, .progress_ctx = &log};
        ck_assert_int_eq(
            fj_scan(FJ_STRIDED(&(uint8_t){1}, count, 0), FJ_PRODUCT, FJ_ARRAY(out, count), &opts),
            42);
        ck_assert(log.fraction > 0 && out[count - 1] == 0);
    }
    free(out);
}
