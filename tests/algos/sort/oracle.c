/* The sort oracle: a top-down merge sort that compares values, and shares no code with libfj. */
#include "oracle.h"

#include <math.h>

test_array create_keys(fj_type type, size_t count, test_distribution distribution)
{
    test_array keys = test_create_array(type, 1, count, LAYOUT_CONTIGUOUS);
    test_fill_view(&keys.view, distribution);
    return keys;
}

test_array create_keys_in_random_layout(fj_type type, size_t count, test_distribution distribution)
{
    test_array keys = test_create_random_array(type, count);
    test_fill_view(&keys.view, distribution);
    return keys;
}

fj_opts get_random_opts(unsigned flags)
{
    return test_random_opts((unsigned)test_random() & flags);
}

/* Compared lexicographically, without `index`. */
typedef struct sort_entry {
    bool is_nan;
    double float_value;
    uint64_t biased_integer, tie_breaker;
    size_t index;
} sort_entry;

static bool is_less(const sort_entry *a, const sort_entry *b)
{
    if (a->is_nan != b->is_nan)
        return b->is_nan;
    if (a->float_value != b->float_value)
        return a->float_value < b->float_value;
    if (a->biased_integer != b->biased_integer)
        return a->biased_integer < b->biased_integer;
    return a->tie_breaker < b->tie_breaker;
}

static void merge_sort(sort_entry *entries, sort_entry *scratch, size_t count)
{
    size_t half = count / 2;
    if (count < 2)
        return;
    merge_sort(entries, scratch, half);
    merge_sort(entries + half, scratch, count - half);
    memcpy(scratch, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, i = 0; left < half; i++) {
        bool takes_right = right < count && is_less(&entries[right], &scratch[left]);
        entries[i] = takes_right ? entries[right++] : scratch[left++];
    }
}

static sort_entry make_entry(const fj_array *keys, size_t index, bool is_descending,
                             bool is_total_order)
{
    sort_entry entry = {.index = index};
    if (!fj_type_is_float(keys->type)) {
        uint64_t biased =
            (uint64_t)(test_get_integer(keys, index) - fj_get_integer_min(keys->type));
        entry.biased_integer = is_descending ? ~biased : biased;
        return entry;
    }
    double value = (double)test_get_value(keys, index);
    entry.is_nan = isnan(value);
    if (!entry.is_nan)
        entry.float_value = is_descending ? -value : value;
    if (is_total_order)
        entry.tie_breaker = entry.is_nan ? test_get_bits(keys, index) : !signbit(entry.float_value);
    return entry;
}

static size_t *sort_indices(const fj_array *keys, bool is_descending, bool is_total_order)
{
    size_t count = fj_view_get_count(keys), *indices = test_alloc(count, sizeof *indices);
    sort_entry *entries = test_alloc(count + count / 2, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = make_entry(keys, i, is_descending, is_total_order);
    merge_sort(entries, entries + count, count);
    for (size_t i = 0; i < count; i++)
        indices[i] = entries[i].index;
    free(entries);
    return indices;
}

size_t *oracle_argsort(const fj_array *keys, bool is_descending)
{
    return sort_indices(keys, is_descending, false);
}

void oracle_sort(const fj_array *keys, bool is_descending)
{
    test_array input = test_copy_view(keys, LAYOUT_CONTIGUOUS);
    size_t *permutation = sort_indices(keys, is_descending, true);
    for (size_t i = 0; i < input.count; i++)
        test_set_bits(keys, i, test_get_bits(&input.view, permutation[i]));
    free(permutation);
    test_free_array(&input);
}

void check_sort(test_array keys, const fj_opts *opts)
{
    test_array expected = test_clone_array(&keys);
    oracle_sort(&expected.view, opts && opts->flags & FJ_DESCENDING);
    EXPECT_OK(fj_sort(keys.view, opts));
    test_expect_same_bits(&keys.view, &expected.view);
    test_free_array(&expected);
    test_free_array(&keys);
}

void expect_permuted(const void *actual, const void *input, const size_t *permutation, size_t count,
                     size_t record_size)
{
    for (size_t i = 0; i < count; i++)
        EXPECT(memcmp((const char *)actual + i * record_size,
                      (const char *)input + permutation[i] * record_size, record_size) == 0,
               "record %zu of %zu (%zu bytes each) is not input record %zu", i, count, record_size,
               permutation[i]);
}

void expect_indices(const fj_array *index, size_t first, const size_t *expected, size_t count)
{
    for (size_t i = 0; i < count; i++)
        EXPECT(test_get_bits(index, first + i) == expected[i],
               "index[%zu + %zu] of %zu is %zu, expected %zu", first, i, count,
               (size_t)test_get_bits(index, first + i), expected[i]);
}

uint64_t hash_multiset(const void *records, size_t count, size_t record_size)
{
    uint64_t sum = 0;
    for (const char *record = records; count--; record += record_size) {
        uint64_t hash = 0;
        for (size_t offset = 0; offset < record_size; offset += 8) {
            uint64_t bits = 0;
            memcpy(&bits, record + offset, FJ_MIN_OF(record_size - offset, 8));
            fj_u128 product = (fj_u128)(hash ^ bits ^ UINT64_C(0xbf58476d1ce4e5b9)) *
                              UINT64_C(0x94d049bb133111eb);
            hash = (uint64_t)product ^ (uint64_t)(product >> 64);
        }
        sum += hash;
    }
    return sum;
}
