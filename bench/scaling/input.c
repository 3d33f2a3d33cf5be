/* Generates input from a hash of the index, and keeps it for the next case that can use it. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench/scaling/case.h"
#include "core/base/macros.h"

enum { ZIPF_RANK_COUNT = 1 << 20 };

static struct {
    size_t count;
    double *values;
    uint32_t *keys;
    uint8_t *mask;
    void *output;
    bool is_skewed;
    uint32_t key_limit;
} arrays;

/* SplitMix64. */
static uint64_t hash_index(uint64_t index)
{
    index = (index + 1) * 0x9e3779b97f4a7c15;
    index = (index ^ index >> 30) * 0xbf58476d1ce4e5b9;
    index = (index ^ index >> 27) * 0x94d049bb133111eb;
    return index ^ index >> 31;
}

static uint32_t scale_random(uint32_t random, uint64_t limit)
{
    return (uint32_t)(random * limit >> 32);
}

/* Each octave of ranks below `limit` is equally likely, which approximates an exponent of 1. */
static uint32_t get_zipf_rank(uint64_t hash, uint32_t limit)
{
    unsigned octave = scale_random((uint32_t)hash, 31 - (unsigned)__builtin_clz(limit));
    return (limit / 2 + scale_random((uint32_t)(hash >> 32), limit / 2 + 1) - 1) >> octave;
}

static void *replace_array(void *array, size_t size)
{
    enum { HUGE_PAGE_SIZE = 2 << 20 };
    free(array);
    size = fj_div_up(size, HUGE_PAGE_SIZE) * HUGE_PAGE_SIZE;
    if (!(array = aligned_alloc(HUGE_PAGE_SIZE, size)))
        err(EXIT_FAILURE, "cannot allocate %zu bytes of input", size);
    madvise(array, size, MADV_HUGEPAGE);
    return memset(array, 0, size);
}

static void generate_values_and_mask(size_t count, bool is_skewed)
{
    for (size_t index = 0; index < count; index++) {
        uint64_t hash = hash_index(index);
        arrays.values[index] = is_skewed
                                   ? (double)get_zipf_rank(hash, ZIPF_RANK_COUNT) / ZIPF_RANK_COUNT
                                   : (double)(int64_t)(hash >> 11) * 0x1p-53;
        arrays.mask[index] = is_skewed ? index < count / 10 || hash % 64 == 0 : hash % 2;
    }
}

static void generate_keys(size_t count, bool is_skewed, uint32_t limit)
{
    for (size_t index = 0; index < count; index++) {
        uint64_t hash = hash_index(~index);
        arrays.keys[index] = is_skewed ? get_zipf_rank(hash, limit ? limit : ZIPF_RANK_COUNT)
                                       : scale_random((uint32_t)hash, limit ? limit : 1ULL << 32);
    }
}

scaling_input generate_input(const scaling_case *test_case, size_t count, bool is_skewed)
{
    bool is_stale = count != arrays.count || is_skewed != arrays.is_skewed;
    if (count != arrays.count) {
        arrays.values = replace_array(arrays.values, count * sizeof *arrays.values);
        arrays.keys = replace_array(arrays.keys, count * sizeof *arrays.keys);
        arrays.mask = replace_array(arrays.mask, count);
        arrays.output = replace_array(
            arrays.output, FJ_MAX_OF(count * OUTPUT_BYTES_PER_ELEMENT, MIN_OUTPUT_BYTES));
    }
    if (is_stale)
        generate_values_and_mask(count, is_skewed);
    if (is_stale || test_case->key_limit != arrays.key_limit)
        generate_keys(count, is_skewed, test_case->key_limit);
    arrays.count = count;
    arrays.is_skewed = is_skewed;
    arrays.key_limit = test_case->key_limit;
    return (scaling_input){count,       test_case->parameter, nullptr,      arrays.values,
                           arrays.keys, arrays.mask,          arrays.output};
}

void copy_values_to_output(const scaling_input *input)
{
    memcpy(input->output, input->values, input->count * sizeof *input->values);
}

void copy_keys_to_output(const scaling_input *input)
{
    memcpy(input->output, input->keys, input->count * sizeof *input->keys);
}
