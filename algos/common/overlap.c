/* Aliasing tests for strided views: a bounds test, then the GCD test of dependence analysis, then a
 * search over the elements of the smaller view. */
#include "algos/common/overlap.h"

/* A dimension of one element has stride 0. */
typedef struct dimension {
    size_t count, stride;
} dimension;

/* A view's addresses, normalized: outer.count rows of inner.count elements, with non-negative
 * strides and inner.stride <= outer.stride. */
typedef struct address_set {
    uintptr_t begin;
    size_t element_size;
    dimension inner, outer;
} address_set;

/* Lowers `*begin` to the last element if `stride` is negative. */
static dimension normalize_dimension(size_t count, ptrdiff_t stride, uintptr_t *begin)
{
    if (count == 1 || stride == 0)
        return (dimension){1, 0};
    if (stride < 0)
        *begin -= (count - 1) * fj_get_magnitude(stride);
    return (dimension){count, fj_get_magnitude(stride)};
}

static address_set get_address_set(const fj_array *view)
{
    address_set set = {.begin = (uintptr_t)view->data,
                       .element_size = fj_get_type_size(view->type)};
    dimension columns = normalize_dimension(view->columns, view->stride, &set.begin);
    dimension rows = normalize_dimension(view->rows, view->pitch, &set.begin);
    set.inner = columns.stride < rows.stride ? columns : rows;
    set.outer = columns.stride < rows.stride ? rows : columns;
    return set;
}

static size_t get_last_offset(dimension axis)
{
    return (axis.count - 1) * axis.stride;
}

static size_t get_row_extent(const address_set *set)
{
    return get_last_offset(set->inner) + set->element_size;
}

static uintptr_t get_end_address(const address_set *set)
{
    return set->begin + get_last_offset(set->outer) + get_row_extent(set);
}

static size_t compute_gcd(size_t a, size_t b)
{
    while (b != 0) {
        size_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

bool fj_view_overlaps_itself(const fj_array *view)
{
    address_set set = get_address_set(view);
    if (set.inner.count * set.outer.count != fj_view_get_count(view))
        return true;
    if (set.inner.count > 1 && set.inner.stride < set.element_size)
        return true;
    /* Only rows that start less than one row extent apart can overlap. */
    for (size_t distance = set.outer.stride;
         set.outer.count > 1 && distance <= get_last_offset(set.outer) &&
         distance < get_row_extent(&set);
         distance += set.outer.stride) {
        if (set.inner.count == 1)
            return true;
        size_t phase = distance % set.inner.stride;
        if (phase < set.element_size || set.inner.stride - phase < set.element_size)
            return true;
    }
    return false;
}

/* Whether `a_length` bytes at a->begin and `b_length` bytes at b->begin are disjoint modulo
 * `period`. */
static bool are_disjoint_modulo(const address_set *a, size_t a_length, const address_set *b,
                                size_t b_length, size_t period)
{
    if (period == 0)
        return false;
    size_t b_offset = (b->begin % period + period - a->begin % period) % period;
    return b_offset >= a_length && b_offset + b_length <= period;
}

/* The lowest index in `axis` whose `length` bytes end after `address`. It may be out of range. */
static size_t find_first_ending_after(uintptr_t begin, dimension axis, size_t length,
                                      uintptr_t address)
{
    if (begin + length > address)
        return 0;
    return axis.stride == 0 ? 1 : (address - begin - length) / axis.stride + 1;
}

static bool intersects_range(const address_set *set, uintptr_t begin, uintptr_t end)
{
    for (size_t row = find_first_ending_after(set->begin, set->outer, get_row_extent(set), begin);
         row < set->outer.count && set->begin + row * set->outer.stride < end; row++) {
        uintptr_t row_begin = set->begin + row * set->outer.stride;
        size_t column = find_first_ending_after(row_begin, set->inner, set->element_size, begin);
        if (column < set->inner.count && row_begin + column * set->inner.stride < end)
            return true;
    }
    return false;
}

static bool intersects_any_element(const address_set *larger, const address_set *smaller)
{
    for (size_t row = 0; row < smaller->outer.count; row++)
        for (size_t column = 0; column < smaller->inner.count; column++) {
            uintptr_t address =
                smaller->begin + row * smaller->outer.stride + column * smaller->inner.stride;
            if (intersects_range(larger, address, address + smaller->element_size))
                return true;
        }
    return false;
}

bool fj_views_overlap_slow(const fj_array *a_view, const fj_array *b_view)
{
    if (fj_view_get_count(a_view) == 0 || fj_view_get_count(b_view) == 0)
        return false;
    address_set a = get_address_set(a_view), b = get_address_set(b_view);
    if (get_end_address(&a) <= b.begin || get_end_address(&b) <= a.begin)
        return false;
    size_t row_period = compute_gcd(a.outer.stride, b.outer.stride);
    size_t element_period = compute_gcd(row_period, compute_gcd(a.inner.stride, b.inner.stride));
    if (are_disjoint_modulo(&a, get_row_extent(&a), &b, get_row_extent(&b), row_period) ||
        are_disjoint_modulo(&a, a.element_size, &b, b.element_size, element_period))
        return false;
    bool is_a_smaller = a.inner.count * a.outer.count < b.inner.count * b.outer.count;
    return is_a_smaller ? intersects_any_element(&b, &a) : intersects_any_element(&a, &b);
}
