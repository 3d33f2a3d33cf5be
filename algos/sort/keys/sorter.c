/* Kernel dispatch for a key type, the serial sort, thread counts and stratified sampling. */
#include "algos/sort/keys/sorter.h"

#include <math.h>

#define KEY_TYPES(X, name) X(name, i32) X(name, i64)
FJ_KERNEL_TABLE(fj_quicksort_kernels, KEY_TYPES);
FJ_KERNEL_TABLE(fj_classifier_kernels, KEY_TYPES);

fj_sorter fj_make_sorter(fj_call *call, fj_type type, bool is_descending)
{
    size_t key_size = fj_get_type_size(type);
    fj_type kernel_type = fj_get_signed_type(key_size);
    int64_t sign_bit = key_size == 8 ? INT64_MIN : INT32_MIN;
    fj_key_order order = {fj_type_is_unsigned_integer(type) ? sign_bit : 0, fj_type_is_float(type)};
    if (is_descending)
        order.xor_mask ^= order.is_float ? sign_bit : -1;
    return (fj_sorter){call, FJ_KERNELS(fj_quicksort_kernels, kernel_type),
                       FJ_KERNELS(fj_classifier_kernels, kernel_type), order, key_size};
}

void fj_sort_serial(const fj_sorter *sorter, void *keys, size_t count)
{
    alignas(FJ_CACHE_LINE) char scratch[FJ_SERIAL_SCRATCH_BYTES];
    sorter->quicksort->sort(keys, count, sorter->order, scratch,
                            sizeof scratch >> __builtin_ctzll(sorter->key_size));
}

/* Each thread has a buffer for each bucket, and there are several buckets per thread. So the
 * overhead is quadratic in the thread count. */
static unsigned get_thread_limit(size_t count)
{
    return (unsigned)FJ_MAX_OF(sqrt((double)count) / 32, 16.0);
}

void fj_apply_sort_thread_limit(fj_call *call, fj_opts *storage, size_t count)
{
    unsigned limit = get_thread_limit(count);
    if (call->opts->max_workers != 0 && call->opts->max_workers <= limit)
        return;
    *storage = *call->opts;
    storage->max_workers = limit;
    call->opts = storage;
}

unsigned fj_get_sort_thread_count(const fj_call *call, size_t count)
{
    /* No job runs at this site, so the tuner never replaces cost_ns, which covers all phases. */
    fj_job job = {
        .end = count, .site = (uintptr_t)fj_get_sort_thread_count, .cost_ns = 1.5F, .block = 4096};
    size_t thread_count = fj_get_useful_thread_count(call, &job);
    if (thread_count == 1)
        return 1;
    thread_count = FJ_MIN_OF(thread_count, get_thread_limit(count));
    return (unsigned)FJ_MIN_OF(thread_count, count / job.block + 1);
}

size_t fj_choose_max_serial_count(const size_t *bucket_starts, size_t bucket_count,
                                  const atomic_bool *is_sorted, unsigned thread_count)
{
    /* One thread sorts this many keys in the time that the jobs of a parallel sort take. */
    enum { PARALLEL_OVERHEAD = 1 << 17 };
    size_t limit = fj_get_max_serial_count(bucket_starts[bucket_count], thread_count);
    for (; 2 * limit <= FJ_MAX_SERIAL_COUNT; limit *= 2) {
        size_t saved_count = 0;
        for (size_t bucket = 0; bucket < bucket_count; bucket++) {
            size_t size = bucket_starts[bucket + 1] - bucket_starts[bucket];
            saved_count += size > limit && size <= 2 * limit && !(is_sorted && is_sorted[bucket]);
        }
        if (saved_count * PARALLEL_OVERHEAD <= limit)
            break;
    }
    return limit;
}

bool fj_should_sort_rows_concurrently(const fj_call *call, size_t row_count, size_t row_length)
{
    if (row_count == 1 || row_length > FJ_MAX_SERIAL_COUNT)
        return false;
    size_t count = row_count * row_length;
    return row_length <= fj_get_max_serial_count(count, fj_get_sort_thread_count(call, count)) ||
           row_count >= 2 * (size_t)fj_get_sort_thread_count(call, row_length);
}

void fj_take_sorted_sample(const fj_sorter *sorter, const void *keys, size_t count, void *sample,
                           size_t sample_count)
{
    size_t stratum_length = count / sample_count, key_size = sorter->key_size;
    for (size_t i = 0; i < sample_count; i++)
        fj_store_key(sample, i, key_size,
                     fj_load_key(keys, fj_get_sample_index(i, stratum_length), key_size));
    fj_sort_serial(sorter, sample, sample_count);
}
