/* Order keys against floating-point comparison, for `float` lanes and `double` scalars. */
#define ELEM_F32 1
#include "generators.h"

#include "algos/common/order_key_lanes.h"

enum { KEY_FLAG_SETS = 16, VALUE_COUNT = 256 };

static int compare_values(double a, double b, unsigned flags)
{
    if (isnan(a) || isnan(b))
        return (!!isnan(a) - !!isnan(b)) * (flags & FJ_KEY_NAN_FIRST ? -1 : 1);
    int order = (a > b) - (a < b);
    if (order == 0 && !(flags & FJ_KEY_EQUAL_ZEROS))
        order = !!signbit(b) - !!signbit(a);
    return flags & FJ_KEY_DESCENDING ? -order : order;
}

/* Sign extension preserves the unsigned order of narrower keys too. */
static int compare_keys(int64_t a, int64_t b, unsigned flags)
{
    return a == b ? 0 : (flags & FJ_KEY_UNSIGNED ? (uint64_t)a > (uint64_t)b : a > b) ? 1 : -1;
}

TEST_ROUNDS(f64_keys_follow_the_policy_and_decode, KEY_FLAG_SETS)
{
    unsigned flags = (unsigned)round;
    fj_key_policy policy = fj_make_key_policy(flags, 64);
    double values[VALUE_COUNT];
    fj_array view = FJ_ARRAY(values, VALUE_COUNT);
    test_fill_view(&view, DATA_BOUNDARY_VALUES);
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        int64_t key = fj_f64_to_order_key(values[i], policy);
        EXPECT(compare_values(fj_f64_from_order_key(key, policy), values[i], flags) == 0,
               "%a does not decode", values[i]);
        for (size_t k = 0; k < VALUE_COUNT; k++)
            EXPECT(compare_keys(key, fj_f64_to_order_key(values[k], policy), flags) ==
                       compare_values(values[i], values[k], flags),
                   "%a and %a are misordered", values[i], values[k]);
    }
}

TEST_ROUNDS(lane_keys_follow_the_policy_and_decode, KEY_FLAG_SETS)
{
    unsigned flags = (unsigned)round;
    fj_key_policy policy = fj_make_key_policy(flags, ELEM_BITS);
    float values[VALUE_COUNT];
    fj_array view = FJ_ARRAY(values, VALUE_COUNT);
    test_fill_view(&view, DATA_BOUNDARY_VALUES);
    for (size_t i = 0; i + LANES <= VALUE_COUNT; i++) {
        vec_mask keys = vec_to_order_key(vec_load(values + i), policy);
        EXPECT((flags & FJ_KEY_EQUAL_ZEROS) ||
                   (compare_values(vec_from_order_key(keys, policy)[0], values[i], flags) == 0 &&
                    compare_values(elem_from_order_key(keys[0], policy), values[i], flags) == 0),
               "%a does not decode", values[i]);
        for (size_t k = 0; k < VALUE_COUNT; k++)
            EXPECT(compare_keys(keys[0], elem_to_order_key(values[k], policy), flags) ==
                       compare_values(values[i], values[k], flags),
                   "%a and %a are misordered", values[i], values[k]);
    }
}
