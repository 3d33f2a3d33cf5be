/* fj_filter() and fj_filter_with() against a serial oracle, and their errors. */
#include "generators.h"

static void check_random_mask(size_t max_count, fj_pool *pool)
{
    size_t rows = test_below(3) ? 1 : test_random_length(max_count + 1) - 1;
    size_t columns = test_below(max_count / FJ_MAX_OF(rows, 1) + 1), count = rows * columns;
    fj_type type = test_random_type();
    test_array values = test_create_array(type, rows, columns, test_random_layout());
    test_array mask =
        test_create_array(test_random_integer_type(), columns, rows, test_random_layout());
    size_t period = test_random_length(count + 2), expected_count = 0;
    bool is_dense = test_below(2), is_in_place = test_below(3) == 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t is_selected = (test_below(period) == 0) != is_dense;
        test_set_bits(&values.view, i, test_random());
        test_set_bits(&mask.view, i,
                      is_selected << test_below(8 * fj_get_type_size(mask.view.type)));
        expected_count += is_selected;
    }
    size_t capacities[] = {count, expected_count, test_below(expected_count + 1)};
    test_array out =
        is_in_place ? test_clone_array(&values)
                    : test_create_array(type, 1, capacities[test_below(3)], test_random_layout());
    test_array expected = test_clone_array(&out);
    for (size_t i = 0, stored_count = 0; i < count && stored_count < out.count; i++)
        if (test_get_bits(&mask.view, i) != 0)
            test_set_bits(&expected.view, stored_count++, test_get_bits(&values.view, i));

    size_t kept = SIZE_MAX, grain = test_below(2) ? 0 : test_random_length(max_count);
    int status = fj_filter(is_in_place ? out.view : values.view, mask.view, out.view, &kept,
                           FJ_OPTS(.pool = pool, .grain = grain));
    EXPECT(status == (expected_count > out.count ? FJ_ERANGE : FJ_OK) && kept == expected_count &&
               test_has_same_bits(&out.view, &expected.view),
           "%zu x %zu %s: status %d, kept %zu, expected %zu", rows, columns, fj_type_name(type),
           status, kept, expected_count);
    test_free_array(&values);
    test_free_array(&mask);
    test_free_array(&out);
    test_free_array(&expected);
}

TEST_TIERS(masks_match_oracle)
{
    fj_pool *pool = test_pool(6);
    for (size_t i = 0; i < test_trials(3000); i++)
        check_random_mask(i % 100 ? test_random_length(5000) : 400000, pool);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(values_may_be_mask_and_output)
{
    int values[] = {0, 3, 0, 0, -1, 7, 0};
    size_t kept;
    fj_array view = FJ_ARRAY(values, 7);
    EXPECT_OK(fj_filter(view, view, view, &kept, nullptr));
    ck_assert(kept == 3 && values[0] == 3 && values[1] == -1 && values[2] == 7);
}

typedef struct record_filter {
    unsigned char *bytes;
    size_t record_size;
    unsigned char max_first_byte;
    _Atomic size_t tested_count;
} record_filter;

static int test_first_bytes(size_t begin, size_t end, bool *keep, void *ctx)
{
    record_filter *filter = ctx;
    filter->tested_count += end - begin;
    for (size_t i = begin; i < end; i++)
        keep[i - begin] = filter->bytes[i * filter->record_size] <= filter->max_first_byte;
    return 0;
}

TEST_TIERS(predicates_match_oracle)
{
    fj_pool *pool = test_pool(round == 0 ? 128 : 3);
    for (size_t i = 0; i < test_trials(300); i++) {
        size_t count = test_random_length(30000) - 1, size = test_random_length(40);
        test_array in = test_create_array(FJ_U8, 1, count * size,
                                          test_below(2) ? LAYOUT_MISALIGNED : LAYOUT_CONTIGUOUS);
        test_fill_random(in.view.data, in.count);
        test_array out = test_clone_array(&in), expected = test_clone_array(&in);
        record_filter filter = {i % 2 ? in.view.data : out.view.data, size,
                                i % 5 ? test_below(256) : 255, 0};
        size_t kept, expected_count = 0, grain = test_random_length(count + 2) - 1;
        for (size_t offset = 0; offset < in.count; offset += size)
            if (filter.bytes[offset] <= filter.max_first_byte)
                memcpy((char *)expected.view.data + expected_count++ * size, filter.bytes + offset,
                       size);
        EXPECT_OK(fj_filter_with(filter.bytes, count, size, test_first_bytes, &filter,
                                 out.view.data, &kept, FJ_OPTS(.pool = pool, .grain = grain)));
        EXPECT(kept == expected_count && filter.tested_count == count &&
                   memcmp(out.view.data, expected.view.data, out.count) == 0,
               "%zu records of %zu bytes: kept %zu, expected %zu", count, size, kept,
               expected_count);
        test_free_array(&in);
        test_free_array(&out);
        test_free_array(&expected);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static int fail_at_index_500(size_t begin, size_t end, bool *keep, void *)
{
    memset(keep, 0, end - begin);
    return begin <= 500 && 500 < end ? 9 : 0;
}

TEST(predicate_and_allocation_failures_stop_filter)
{
    static char bytes[1000000];
    size_t kept = 77;
    fj_pool *pool = test_pool(8);
    ck_assert_int_eq(fj_filter_with(bytes, 1000, 1, fail_at_index_500, nullptr, bytes, &kept,
                                    FJ_OPTS(.pool = pool, .grain = 1)),
                     9);
    fj_array view = FJ_BYTES(bytes, sizeof bytes);
    test_fail_allocation(0, true);
    int status = fj_filter(view, view, view, &kept, FJ_OPTS(.pool = pool, .grain = sizeof bytes));
    ck_assert(test_restore_allocation() && status == FJ_ENOMEM && kept == 77);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(invalid_filter_arguments_are_rejected)
{
    int integers[8] = {1, 1, 1, 1}, outputs[4] = {};
    float floats[4] = {};
    size_t kept = 77;
    fj_array in = FJ_ARRAY(integers, 4), out = FJ_ARRAY(outputs, 4);
#define EXPECT_EINVAL(call, text) EXPECT_ERROR(call, FJ_EINVAL, text)
    EXPECT_EINVAL(fj_filter(in, in, out, nullptr, nullptr), "fj_filter: kept is NULL");
    EXPECT_EINVAL(fj_filter(in, FJ_ARRAY(floats, 4), out, &kept, nullptr), "mask has type f32");
    EXPECT_EINVAL(fj_filter(in, FJ_ARRAY(integers, 3), out, &kept, nullptr), "mask has 3 elements");
    EXPECT_EINVAL(fj_filter(in, in, FJ_ARRAY(floats, 4), &kept, nullptr), "out has type f32");
    EXPECT_EINVAL(fj_filter(in, out, FJ_ARRAY(integers + 1, 4), &kept, nullptr),
                  "out overlaps values");
    EXPECT_EINVAL(fj_filter(in, FJ_BYTES(&kept, 4), out, &kept, nullptr), "kept overlaps mask");
    EXPECT_EINVAL(fj_filter(in, FJ_BYTES(outputs, 4), out, &kept, nullptr), "out overlaps mask");
    fj_keep_fn predicate = fail_at_index_500;
    EXPECT_EINVAL(fj_filter_with(integers, 4, 4, nullptr, nullptr, outputs, &kept, nullptr),
                  "predicate is NULL");
    EXPECT_EINVAL(fj_filter_with(integers, 4, 0, predicate, nullptr, outputs, &kept, nullptr),
                  "size is 0");
    EXPECT_EINVAL(
        fj_filter_with(integers, SIZE_MAX, 4, predicate, nullptr, outputs, &kept, nullptr),
        "exceeds PTRDIFF_MAX");
    EXPECT_EINVAL(fj_filter_with(nullptr, 4, 4, predicate, nullptr, outputs, &kept, nullptr),
                  "records is NULL");
    EXPECT_EINVAL(fj_filter_with(integers, 4, 4, predicate, nullptr, integers + 1, &kept, nullptr),
                  "out overlaps records");
    ck_assert(kept == 77 && outputs[0] == 0);
}
