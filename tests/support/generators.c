/* Seeded generators of test inputs. */
#include "generators.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "algos/common/scalar.h"

static_assert(LDBL_MANT_DIG >= 64, "oracles hold 64-bit integers in a long double");

#define PICK_RANDOM(array) (array)[test_below(COUNT_OF(array))]

/* ---- Parameters ---- */

fj_type test_random_type(void)
{
    fj_type type = (fj_type)(1 + test_below(FJ_F64)); /* half.c tests the storage types */
    return fj_get_type_size(type) < 4 && test_below(2) ? test_random_type() : type;
}

fj_type test_random_integer_type(void)
{
    size_t size = (size_t)1 << test_below(4);
    return test_below(2) ? fj_get_signed_type(size) : fj_get_unsigned_type(size);
}

size_t test_random_length(size_t max_length)
{
    size_t length = (size_t)pow((double)max_length + 1, test_unit());
    if (test_below(3) == 0)
        length = ((size_t)1 << lround(log2((double)length))) + test_below(3) - 1;
    return FJ_MAX_OF(FJ_MIN_OF(length, max_length), 1);
}

static const unsigned pool_sizes[] = {1, 2, 5, 128};
static fj_pool *pools[COUNT_OF(pool_sizes)];

fj_opts test_random_opts(unsigned flags)
{
    size_t index = test_below(COUNT_OF(pools));
    if (!pools[index])
        pools[index] = test_pool(pool_sizes[index]);
    size_t grains[] = {0, 0, 1, test_random_length(100000)};
    return (fj_opts){.pool = pools[index], .flags = flags, .grain = PICK_RANDOM(grains)};
}

void test_destroy_pools(void)
{
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        if (pools[i])
            EXPECT_OK(fj_pool_destroy(pools[i]));
        pools[i] = nullptr;
    }
}

/* ---- Arrays ---- */

enum { CANARY = 0xa5, MARGIN = 64 };

test_layout test_random_layout(void)
{
    return test_below(3) == 0 ? LAYOUT_CONTIGUOUS : (test_layout)test_below(LAYOUT_COUNT);
}

static void set_element_bytes(const fj_array *view, int byte)
{
    size_t size = fj_get_type_size(view->type);
    bool has_unit_stride = fj_view_has_unit_stride(view);
    size_t run_length = has_unit_stride ? view->columns : 1;
    for (size_t i = 0; i < fj_view_get_count(view); i += run_length)
        memset(fj_view_get_address(view, i), byte, run_length * size);
}

static ptrdiff_t get_random_gap(size_t element_size)
{
    size_t gaps[] = {0, 0, element_size, element_size * test_below(5), test_below(40)};
    return (ptrdiff_t)PICK_RANDOM(gaps);
}

static void choose_strides(fj_array *view, test_layout layout)
{
    ptrdiff_t size = (ptrdiff_t)fj_get_type_size(view->type), inner = size;
    bool is_irregular = layout == LAYOUT_IRREGULAR;
    bool is_column_major = layout == LAYOUT_COLUMN_MAJOR || (is_irregular && test_below(2));
    if (layout == LAYOUT_STRIDED)
        inner += (ptrdiff_t)(1 + test_below(3)) * (test_below(2) ? size : 1);
    if (is_irregular)
        inner += get_random_gap((size_t)size);
    ptrdiff_t outer = inner * (ptrdiff_t)(is_column_major ? view->rows : view->columns);
    if (layout == LAYOUT_PADDED)
        outer += size * (ptrdiff_t)(1 + test_below(20));
    if (is_irregular)
        outer += get_random_gap((size_t)size);
    if (layout == LAYOUT_REVERSED || (is_irregular && test_below(3) == 0))
        inner = -inner;
    if (layout == LAYOUT_REVERSED || (is_irregular && test_below(3) == 0))
        outer = -outer;
    view->stride = is_column_major ? outer : inner;
    view->pitch = is_column_major ? inner : outer;
}

test_array test_create_array(fj_type type, size_t rows, size_t columns, test_layout layout)
{
    test_array array = {{.rows = rows, .columns = columns, .type = type}, rows * columns};
    fj_array *view = &array.view;
    choose_strides(view, layout);

    size_t size = fj_get_type_size(type), offset = MARGIN + size * test_below(16);
    offset += layout == LAYOUT_MISALIGNED ? 1 : layout == LAYOUT_IRREGULAR ? test_below(size) : 0;
    size_t row_extent = array.count ? (columns - 1) * fj_get_magnitude(view->stride) : 0;
    size_t column_extent = array.count ? (rows - 1) * fj_get_magnitude(view->pitch) : 0;
    array.memory_size = offset + row_extent + column_extent + size +
                        (__has_feature(address_sanitizer) ? 0 : MARGIN);
    array.memory = memset(test_alloc(array.memory_size, 1), CANARY, array.memory_size);
    view->data = array.memory + offset + (view->stride < 0 ? row_extent : 0) +
                 (view->pitch < 0 ? column_extent : 0);
    set_element_bytes(view, 0);
    return array;
}

test_array test_create_random_array(fj_type type, size_t count)
{
    size_t rows = 1 + test_below(12);
    rows = count % rows == 0 ? rows : 1;
    return test_create_array(type, rows, count / rows, test_random_layout());
}

test_array test_copy_view(const fj_array *view, test_layout layout)
{
    test_array copy = test_create_array(view->type, view->rows, view->columns, layout);
    for (size_t i = 0; i < copy.count; i++)
        test_set_bits(&copy.view, i, test_get_bits(view, i));
    return copy;
}

test_array test_clone_array(const test_array *array)
{
    test_array clone = *array;
    clone.memory = memcpy(test_alloc(clone.memory_size, 1), array->memory, clone.memory_size);
    clone.view.data = clone.memory + ((unsigned char *)array->view.data - array->memory);
    return clone;
}

void test_free_array(test_array *array)
{
    set_element_bytes(&array->view, CANARY);
    EXPECT(array->memory[0] == CANARY &&
               memcmp(array->memory, array->memory + 1, array->memory_size - 1) == 0,
           "a byte outside a %zu x %zu view changed (pitch %td, stride %td)", array->view.rows,
           array->view.columns, array->view.pitch, array->view.stride);
    free(array->memory);
    *array = (test_array){};
}

/* ---- Elements ---- */

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are prefixes of a uint64_t");

uint64_t test_get_bits(const fj_array *view, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, fj_view_get_address(view, index), fj_get_type_size(view->type));
    return bits;
}

void test_set_bits(const fj_array *view, size_t index, uint64_t bits)
{
    memcpy(fj_view_get_address(view, index), &bits, fj_get_type_size(view->type));
}

fj_i128 test_get_integer(const fj_array *view, size_t index)
{
    uint64_t bits = test_get_bits(view, index);
    size_t shift = 64 - 8 * fj_get_type_size(view->type);
    return fj_type_is_signed_integer(view->type) ? (int64_t)(bits << shift) >> shift
                                                 : (fj_i128)bits;
}

typedef union {
    uint64_t bits;
    float f32;
    double f64;
} float_bits;

long double test_get_value(const fj_array *view, size_t index)
{
    if (fj_type_is_signed_integer(view->type))
        return (long double)(int64_t)test_get_integer(view, index);
    uint64_t bits = test_get_bits(view, index);
    if (fj_type_is_float(view->type))
        return fj_load_scalar(&bits, view->type).f64;
    return (long double)bits;
}

static uint64_t encode_value(fj_type type, long double value)
{
    float_bits element = {};
    if (type == FJ_F32)
        element.f32 = (float)value;
    else if (type == FJ_F64)
        element.f64 = (double)value;
    else if (fj_type_is_float(type))
        fj_store_float(&element, type, (double)value);
    else
        element.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return element.bits;
}

void test_set_value(const fj_array *view, size_t index, long double value)
{
    test_set_bits(view, index, encode_value(view->type, value));
}

void test_set_saturated(const fj_array *view, size_t index, long double value)
{
    if (!fj_type_is_float(view->type))
        value = fminl(fmaxl(value, (long double)fj_get_integer_min(view->type)),
                      (long double)fj_get_integer_max(view->type));
    test_set_value(view, index, value);
}

static size_t find_mismatch(const fj_array *actual, const fj_array *expected)
{
    size_t index = 0, count = fj_view_get_count(expected);
    while (index < count && test_get_bits(actual, index) == test_get_bits(expected, index))
        index++;
    return index;
}

bool test_has_same_bits(const fj_array *actual, const fj_array *expected)
{
    return find_mismatch(actual, expected) == fj_view_get_count(expected);
}

void test_expect_same_bits(const fj_array *actual, const fj_array *expected)
{
    size_t index = find_mismatch(actual, expected), count = fj_view_get_count(expected);
    EXPECT(index == count, "%s element %zu of %zu has bits %#" PRIx64 ", expected %#" PRIx64,
           fj_type_name(actual->type), index, count, test_get_bits(actual, index),
           test_get_bits(expected, index));
}

/* ---- Data ---- */

test_distribution test_random_distribution(void)
{
    return (test_distribution)test_below(DATA_COUNT);
}

test_distribution test_random_finite_distribution(void)
{
    return (test_distribution)test_below(DATA_RANDOM_BITS);
}

/* A multiplicative hash, for drawing the same few values repeatedly. */
static uint64_t hash_bits(uint64_t value)
{
    value = (value ^ value >> 31) * UINT64_C(0xbf58476d1ce4e5b9) + 1;
    return (value ^ value >> 29) * UINT64_C(0x94d049bb133111eb);
}

static uint64_t generate_boundary_bits(unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    uint64_t infinity = width == 64 ? UINT64_C(0x7ff) << 52 : UINT64_C(0xff) << 23;
    uint64_t boundaries[] = {0, sign, infinity, sign | infinity};
    uint64_t boundary = PICK_RANDOM(boundaries);
    return boundary + test_below(5) - 2;
}

/* `salt` is a random constant for the view, which parameterizes the distribution. */
static long double generate_value(fj_type type, test_distribution distribution, size_t index,
                                  size_t count, uint64_t salt)
{
    bool is_float = fj_type_is_float(type), is_signed = !fj_type_is_unsigned_integer(type);
    uint64_t max = is_float ? 1 : fj_get_integer_max(type);
    switch (distribution) {
    case DATA_UNIFORM:
        return test_unit() * (double)max / 4;
    case DATA_NORMAL:
        return (test_unit() + test_unit() + test_unit() - 1.5) * (double)max / 4;
    case DATA_WIDE_RANGE:
        return is_float ? ldexp(test_unit() - 0.5, (int)test_below(80) - 40)
                        : (long double)test_random();
    case DATA_SMALL_INTEGERS:
        return (int)test_below(7) - 3 * is_signed;
    case DATA_NARROW_RANGE:
        return (int)test_below(20 + salt % 2980) - 10;
    case DATA_NEAR_ONE:
        if (is_signed && test_below(2))
            return -1;
        return is_float ? 0.75 + test_unit() / 2 : test_below(10) ? 1 : 2 + (int)test_below(30);
    case DATA_LARGE_MEAN:
        return is_float ? 1e6 + test_unit() : (long double)(max - test_below(3));
    case DATA_SPARSE:
        return test_below(200) ? 0 : is_float ? 1000 * test_unit() : (long double)test_random();
    case DATA_ZEROS_OR_LIMITS:
        return is_float ? copysign(0, test_unit() - 0.5) : (long double)(max + !!test_below(50));
    case DATA_ASCENDING:
        return (long double)(index >> salt % 3);
    case DATA_DESCENDING:
        return (long double)((count - index) >> salt % 3) * (is_float && salt & 8 ? 0.1 : 1);
    case DATA_NEARLY_ASCENDING:
        return (long double)(test_below(count / 4 + 1) ? index : test_below(count));
    case DATA_ORGAN_PIPE:
        return (long double)FJ_MIN_OF(index, count - index);
    default:
        return (long double)(index % (2 + salt % 5000));
    }
}

static uint64_t generate_bits(fj_type type, test_distribution distribution, size_t index,
                              size_t count, uint64_t salt)
{
    unsigned width = 8 * (unsigned)fj_get_type_size(type);
    switch (distribution) {
    case DATA_RANDOM_BITS:
        return test_random();
    case DATA_LOG_UNIFORM:
        return test_random() >> (64 - width) >> test_below(width);
    case DATA_ZIPF:
        return hash_bits(salt + (uint64_t)(1 / (test_unit() + 1e-6)));
    case DATA_FEW_DISTINCT:
        return hash_bits(salt + test_below(2 + salt % 20));
    case DATA_MANY_DUPLICATES:
        return hash_bits(salt + test_below(1 + (count >> salt % 12)));
    case DATA_ALL_EQUAL:
        return salt;
    case DATA_MOSTLY_EQUAL:
        return test_below((size_t)8 << salt % 12) ? salt : test_random();
    case DATA_CLUSTERS:
        return hash_bits(salt + test_below(2 + salt % 7)) + test_below((size_t)1 << salt % 24);
    case DATA_ONE_OUTLIER:
        return index == salt % count ? UINT64_C(3) << (width - 3) : test_below(4 * count);
    case DATA_BOUNDARY_VALUES:
        return test_below(4) < salt % 4 ? test_random() : generate_boundary_bits(width);
    default:
        return encode_value(type, generate_value(type, distribution, index, count, salt));
    }
}

void test_fill_view(const fj_array *view, test_distribution distribution)
{
    uint64_t salt = test_random();
    for (size_t i = 0, count = fj_view_get_count(view); i < count; i++)
        test_set_bits(view, i, generate_bits(view->type, distribution, i, count, salt));
}

void test_inject_non_finite(const fj_array *view)
{
    static const size_t mean_spacings[] = {1, 2, 40, 3000};
    if (!fj_type_is_float(view->type) || test_below(2))
        return;
    size_t mean_spacing = PICK_RANDOM(mean_spacings);
    bool has_infinities = test_below(3) == 0;
    for (size_t i = 0; i < fj_view_get_count(view); i++) {
        if (test_below(mean_spacing) != 0)
            continue;
        double magnitude = has_infinities && test_below(2) ? INFINITY : NAN;
        test_set_value(view, i, copysign(magnitude, test_unit() - 0.5));
    }
}
