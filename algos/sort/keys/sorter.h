/* Sorting contiguous, aligned keys of 32 or 64 bits: the primitive under every numeric sort. */
#ifndef FJ_SORT_SORTER_H
#define FJ_SORT_SORTER_H

#include <string.h>

#include "algos/sort/kernels.h"
#include "core/engine.h"

enum {
    FJ_SORT_STACK_BUFFER_BYTES = 2048,  /* the stack part of a driver's small buffer */
    FJ_SERIAL_SCRATCH_BYTES = 32 << 10, /* the scratch of fj_sort_serial() */
    FJ_MAX_SERIAL_COUNT = 1 << 22       /* keys that one leaf may sort */
};

/* The kernels and the order for one key type and direction. */
typedef struct fj_sorter {
    fj_call *call;
    const struct fj_quicksort_kernels *quicksort;
    const struct fj_classifier_kernels *classifier;
    fj_key_order order;
    size_t key_size;
} fj_sorter;

/* `type` has 32 or 64 bits. */
fj_sorter fj_make_sorter(fj_call *call, fj_type type, bool is_descending);

/* Sorts on this thread, with scratch on the stack. It cannot fail or be canceled. */
void fj_sort_serial(const fj_sorter *sorter, void *keys, size_t count);

/* Sorts on as many threads as `count` amortizes. After a failure, `keys` holds a permutation of its
 * input. */
int fj_sort_contiguous(const fj_sorter *sorter, void *keys, size_t count,
                       fj_progress_range progress);

/* ---- Thread counts and load balance ---- */

/* The number of threads that a sort of `count` keys amortizes. */
unsigned fj_get_sort_thread_count(const fj_call *call, size_t count);

void fj_apply_sort_thread_limit(fj_call *call, fj_opts *storage, size_t count);

/* Limits every later job of `call` to the threads that can partition `count` keys. A wider job
 * would cost more in waking parked workers than it saves. `storage` must outlive the call. */
static inline void fj_limit_sort_threads(fj_call *call, fj_opts *storage, size_t count)
{
    if (count >= 1 << 16)
        fj_apply_sort_thread_limit(call, storage, count);
}

/* The longest subarray that one leaf sorts. It bounds load imbalance and cancellation latency. */
static inline size_t fj_get_max_serial_count(size_t total_count, unsigned thread_count)
{
    size_t balanced = thread_count == 1 ? total_count : total_count / (4 * (size_t)thread_count);
    return FJ_MIN_OF(FJ_MAX_OF(balanced, (size_t)1 << 16), (size_t)FJ_MAX_SERIAL_COUNT);
}

/* The same for known buckets. Larger ones are sorted in sequence, each at a fixed cost in jobs, so
 * the limit rises while that costs more than the imbalance. Buckets flagged in `is_sorted`, which
 * may be nullptr, are ignored. */
size_t fj_choose_max_serial_count(const size_t *bucket_starts, size_t bucket_count,
                                  const atomic_bool *is_sorted, unsigned thread_count);

/* Whether each row should take one thread, rather than all threads in sequence. */
bool fj_should_sort_rows_concurrently(const fj_call *call, size_t row_count, size_t row_length);

/* ---- Single keys ---- */

/* The bits of keys[index], zero-extended. */
static inline uint64_t fj_load_key(const void *keys, size_t index, size_t key_size)
{
    uint32_t key_32;
    uint64_t key_64;
    if (key_size == 4) {
        memcpy(&key_32, (const char *)keys + index * 4, 4);
        return key_32;
    }
    memcpy(&key_64, (const char *)keys + index * 8, 8);
    return key_64;
}

static inline void fj_store_key(void *keys, size_t index, size_t key_size, uint64_t key)
{
    if (key_size == 4)
        memcpy((char *)keys + index * 4, &(uint32_t){(uint32_t)key}, 4);
    else
        memcpy((char *)keys + index * 8, &key, 8);
}

static inline int64_t fj_load_total_order_key(const fj_sorter *sorter, const void *keys,
                                              size_t index)
{
    const char *key = (const char *)keys + index * sorter->key_size;
    return sorter->quicksort->find_range(key, 1, sorter->order).min;
}

/* ---- Stratified sampling ---- */

/* A fixed pseudorandom function, for choices that must not correlate with periodic input. */
static inline uint64_t fj_hash_index(uint64_t index)
{
    uint64_t hash = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* The index of the one element that is sampled from a stratum. */
static inline size_t fj_get_sample_index(size_t stratum, size_t stratum_length)
{
    return stratum * stratum_length +
           (size_t)((fj_u128)fj_hash_index(stratum) * stratum_length >> 64);
}

/* Copies `sample_count` of the keys to `sample`, and sorts the copy. */
void fj_take_sorted_sample(const fj_sorter *sorter, const void *keys, size_t count, void *sample,
                           size_t sample_count);

#endif
