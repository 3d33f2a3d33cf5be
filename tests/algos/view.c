/* The view macros, the traits of types and operations, and argument checks. */
#include "test.h"

#include "algos/common/ops.h"
#include "algos/common/view.h"

TEST(macros_take_type_and_constness_from_the_pointer)
{
    const long long constants[3] = {};
    struct order {
        char code;
        float totals[2];
    } orders[4], *null_orders = nullptr;
    ck_assert(FJ_ARRAY(constants, 3).type == FJ_I64 && FJ_ARRAY(constants, 3).read_only);
    ck_assert(FJ_BYTES(constants, 24).read_only && !FJ_BYTES(orders, sizeof orders).read_only);
    ck_assert_int_eq(FJ_STRIDED(constants + 2, 3, -1).stride, -8);
    ck_assert_int_eq(FJ_ARRAY_2D(constants, 1, 2, 3).pitch, 24);
    fj_array plane = FJ_STRIDED_2D(constants + 2, 4, 5, 6, -2);
    ck_assert(plane.rows == 4 && plane.columns == 5 && plane.pitch == 48 && plane.stride == -16);
    ck_assert(plane.data == constants + 2 && plane.type == FJ_I64 && plane.read_only);
    fj_array field = FJ_FIELD(orders, 4, totals[1]);
    ck_assert(field.type == FJ_F32 && !field.read_only && field.stride == sizeof *orders);
    ck_assert_ptr_eq(field.data, &orders[0].totals[1]);
    ck_assert_ptr_null(FJ_FIELD(null_orders, 0, totals[1]).data);
}

TEST(type_traits_match_type_names)
{
    for (fj_type type = 1; type < (fj_type)FJ_TYPE_LIMIT; type++) {
        const char *name = fj_type_name(type);
        size_t size = fj_type_size(type);
        ck_assert_uint_eq(8 * size, strtoul(strpbrk(name, "12368"), nullptr, 10));
        ck_assert_int_eq(fj_type_is_float(type), strchr(name, 'f') != nullptr);
        ck_assert_int_eq(fj_type_is_signed_integer(type), name[0] == 'i');
        ck_assert_int_eq(fj_get_signed_type(size) == type, name[0] == 'i');
        ck_assert_int_eq(fj_get_unsigned_type(size) == type, name[0] == 'u');
    }
    ck_assert(!fj_type_name(0) && !fj_type_name((fj_type)FJ_TYPE_LIMIT) && fj_type_size(0) == 0);
}

TEST(identities_depend_on_the_type)
{
    ck_assert(fj_get_identity(FJ_AND, FJ_I8).integer == -1);
    ck_assert(fj_get_identity(FJ_AND, FJ_U16).integer == UINT16_MAX);
    ck_assert(fj_get_identity(FJ_MIN, FJ_U64).integer == UINT64_MAX);
    ck_assert(fj_get_identity(FJ_MAX, FJ_I32).integer == INT32_MIN);
    ck_assert(fj_get_identity(FJ_MAX, FJ_F32).f64 == -INFINITY);
    ck_assert(fj_get_identity(FJ_PRODUCT, FJ_F64).f64 == 1);
}

TEST(invalid_op_error_lists_the_supported_ops)
{
    FJ_SCOPED_CALL call;
    EXPECT_OK(fj_call_begin(&call, "fj_example", nullptr, 0));
    EXPECT_ERROR(fj_check_op(&call, FJ_MEAN, FJ_IN_SCAN, "in", FJ_I8), FJ_EINVAL,
                 "op (7) is not one of FJ_SUM, FJ_PRODUCT, FJ_MIN, FJ_MAX, FJ_AND, FJ_OR, FJ_XOR");
    EXPECT_ERROR(fj_check_op(&call, 99, FJ_IN_REDUCE, "in", FJ_I8), FJ_EINVAL, "FJ_COUNT_NONZERO");
    EXPECT_ERROR(fj_check_op(&call, FJ_OR, FJ_IN_SCAN, "in", FJ_F32), FJ_EINVAL, "in has type f32");
    EXPECT_OK(fj_check_op(&call, FJ_OR, FJ_IN_SCAN, "in", FJ_I8));
}

static int check_view(fj_array view, fj_access access)
{
    return fj_view_check(&(fj_call){.name = "fj_example"}, "values", &view, access);
}

TEST(invalid_view_error_names_the_argument)
{
    int data[4];
    const int *read_only = data, *null_data = nullptr;
    EXPECT_ERROR(check_view(FJ_ARRAY(null_data, 1), FJ_INPUT), FJ_EINVAL,
                 "fj_example: values is NULL");
    EXPECT_ERROR(check_view(FJ_ARRAY(data, (size_t)-1), FJ_INPUT), FJ_EINVAL, "above PTRDIFF_MAX");
    EXPECT_ERROR(check_view(FJ_STRIDED(data, 2, PTRDIFF_MAX), FJ_INPUT), FJ_EINVAL, "spans more");
    EXPECT_ERROR(check_view(fj_array_of(data, 1, 99), FJ_INPUT), FJ_EINVAL,
                 "unknown element type 99");
    EXPECT_ERROR(check_view(FJ_ARRAY(read_only, 1), FJ_OUTPUT), FJ_EINVAL, "read-only");
    EXPECT_ERROR(check_view(FJ_STRIDED(data, 2, 0), FJ_OUTPUT), FJ_EINVAL, "overlap each other");
    EXPECT_OK(check_view(FJ_STRIDED(data, 2, 0), FJ_INPUT));
    EXPECT_OK(check_view(FJ_ARRAY(null_data, 0), FJ_INPUT));
}
