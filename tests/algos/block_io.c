/* The block reader and writer, the conversion table and scalar access, against element-wise casts.
 */
#include "generators.h"

#include "algos/common/block_io.h"
#include "algos/common/convert.h"

typedef struct block {
    test_array array;
    size_t begin, count;
} block;

static block create_random_block(fj_type type)
{
    size_t short_length = 1 + test_below(8), long_length = 1 + test_below(300);
    bool is_wide = test_below(2);
    block result = {test_create_array(type, is_wide ? short_length : long_length,
                                      is_wide ? long_length : short_length,
                                      (test_layout)test_below(LAYOUT_COUNT))};
    result.begin = test_below(result.array.count);
    result.count = 1 + test_below(result.array.count - result.begin);
    if (test_below(2))
        result.array.view = fj_view_flatten(result.array.view);
    return result;
}

static bool is_same_value(long double a, long double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

TEST_TIERS(read_block_matches_casts_for_every_layout)
{
    for (size_t trial = 0; trial < test_trials(6000); trial++) {
        fj_type view_type = test_random_type(), type = trial % 3 ? test_random_type() : view_type;
        bool is_same = fj_is_same_representation(view_type, type);
        if (!is_same && !fj_get_conversion_kernels(view_type)->widen_to[type])
            type = FJ_F64;
        block source = create_random_block(view_type);
        const fj_array *view = &source.array.view;
        test_fill_view(view, DATA_BOUNDARY_VALUES);
        test_array buffer = test_create_array(type, 1, source.count, LAYOUT_CONTIGUOUS);
        test_array expected = test_clone_array(&buffer);
        fj_array actual = buffer.view;
        actual.data = (void *)fj_read_block(view, source.begin, source.count, type, actual.data);

        EXPECT(fj_view_is_aligned_array(&actual), "trial %zu: the block is misaligned", trial);
        EXPECT(!is_same || !fj_view_is_aligned_array(view) || actual.data != buffer.view.data,
               "trial %zu: an aligned array was copied", trial);
        for (size_t i = 0; i < source.count; i++) {
            test_set_value(&expected.view, i, test_get_value(view, source.begin + i));
            EXPECT(is_same ? test_get_bits(&actual, i) == test_get_bits(view, source.begin + i)
                           : is_same_value(test_get_value(&actual, i),
                                           test_get_value(&expected.view, i)),
                   "trial %zu: element %zu, %s as %s", trial, i, fj_type_name(view_type),
                   fj_type_name(type));
        }
        test_free_array(&expected);
        test_free_array(&buffer);
        test_free_array(&source.array);
    }
}

TEST_TIERS(write_block_matches_casts_and_reports_wrapping)
{
    for (size_t trial = 0; trial < test_trials(6000); trial++) {
        fj_type view_type = test_random_type(), type = test_random_type();
        if (!fj_get_conversion_kernels(view_type)->narrow_from[type])
            type = trial % 2 ? view_type : FJ_I64;
        block target = create_random_block(view_type);
        test_array expected = test_clone_array(&target.array);
        test_array values = test_create_array(type, 1, target.count, LAYOUT_CONTIGUOUS);
        test_fill_view(&values.view, test_random_distribution());

        bool is_in_range = true;
        for (size_t i = 0; i < target.count; i++) {
            long double value = test_get_value(&values.view, i);
            if (type == view_type)
                test_set_bits(&expected.view, target.begin + i, test_get_bits(&values.view, i));
            else
                test_set_value(&expected.view, target.begin + i, isnan(value) ? NAN : value);
            is_in_range &= fj_type_is_float(view_type) ||
                           test_get_value(&expected.view, target.begin + i) == value;
        }
        EXPECT(fj_write_block(&target.array.view, target.begin, target.count, type,
                              values.view.data) == is_in_range,
               "trial %zu: %s to %s, expected %d", trial, fj_type_name(type),
               fj_type_name(view_type), is_in_range);
        test_expect_same_bits(&target.array.view, &expected.view);
        test_free_array(&values);
        test_free_array(&expected);
        test_free_array(&target.array);
    }
}

TEST_TIERS(narrow_block_canonicalizes_nans)
{
    double value = -nan("7"), result, expected = NAN;
    fj_array view = FJ_SCALAR(&result);
    ck_assert(fj_narrow_block(&view, 0, 1, FJ_F64, &value));
    ck_assert_mem_eq(&result, &expected, sizeof result);
}

TEST(load_and_store_scalar_match_casts)
{
    for (size_t trial = 0; trial < test_trials(20000); trial++) {
        fj_type source_type = test_random_type(), target_type = test_random_type();
        if (fj_type_is_float(source_type) && !fj_type_is_float(target_type))
            continue;
        test_array source = test_create_array(source_type, 1, 1, LAYOUT_MISALIGNED);
        test_array target = test_create_array(target_type, 1, 1, LAYOUT_MISALIGNED);
        test_array expected = test_clone_array(&target);
        test_fill_view(&source.view, DATA_BOUNDARY_VALUES);
        long double value = test_get_value(&source.view, 0);
        test_set_value(&expected.view, 0, isnan(value) ? NAN : value);
        bool is_in_range =
            fj_type_is_float(target_type) || test_get_value(&expected.view, 0) == value;

        fj_scalar scalar = fj_load_scalar(source.view.data, source_type);
        EXPECT(fj_store_scalar(target.view.data, target_type, scalar) == is_in_range,
               "%Lg to %s, expected %d", value, fj_type_name(target_type), is_in_range);
        test_expect_same_bits(&target.view, &expected.view);
        test_free_array(&expected);
        test_free_array(&target);
        test_free_array(&source);
    }
}
