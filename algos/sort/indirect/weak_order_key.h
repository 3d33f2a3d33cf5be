/* Reading a view of any type as weak order keys: int64_t values that ascend in the requested order.
 * Unlike total order keys, they are equal for both zeros, and for all NaNs. */
#ifndef FJ_SORT_WEAK_ORDER_KEY_H
#define FJ_SORT_WEAK_ORDER_KEY_H

#include "algos/common/order_key.h"
#include "algos/common/scalar.h"
#include "algos/common/view.h"

enum { FJ_KEY_BATCH_LENGTH = 256 };

typedef struct fj_key_stats {
    int64_t min, max;
    uint64_t set_bits, clear_bits; /* the bits that are 1, or 0, in at least one key */
} fj_key_stats;

/* The statistics of no keys. */
constexpr fj_key_stats FJ_EMPTY_KEY_STATS = {.min = INT64_MAX, .max = INT64_MIN};

/* The number of low bits that are equal in all keys, at most 63. */
static inline int fj_count_constant_bits(const fj_key_stats *stats)
{
    return __builtin_ctzll((stats->set_bits & stats->clear_bits) | UINT64_C(1) << 63);
}

/* An interval of keys, as in Floyd-Rivest selection, and the counts of keys relative to it. */
typedef struct fj_bracket {
    int64_t min, max;
    size_t below_min_count, at_most_min_count, at_most_max_count;
    size_t interior_count; /* strictly between min and max */
} fj_bracket;

struct fj_weak_order_kernels {
    /* Returns the number of NaNs. The policy's has_equal_zeros is taken to be true. */
    size_t (*encode_f64)(const void *values, size_t count, const fj_key_policy *policy,
                         int64_t *keys);
    void (*encode_i64)(const void *values, size_t count, int64_t xor_mask, int64_t *keys);
    void (*update_stats)(const int64_t *keys, size_t count, fj_key_stats *stats);
    /* The first i at which packed keys i and i + 1 differ only in `index_mask`, or count - 1. */
    size_t (*find_tie)(const uint64_t *packed_keys, size_t count, uint64_t index_mask);
    /* Adds to the bracket's counts, copies its interior keys, and returns their count. */
    size_t (*filter_bracket)(const int64_t *keys, size_t count, fj_bracket *bracket,
                             int64_t *interior_keys);
    /* Stores first_index + i for each keys[i] <= max_key, and returns their count. */
    size_t (*find_at_most)(const int64_t *keys, size_t count, int64_t max_key, size_t first_index,
                           uint64_t *indices);
    /* Stores each i for which keys[i] is in [min_key, min_key + length), and returns their count.
     * It is for dense matches: it has no branch, and may overwrite all `count` indices. */
    size_t (*find_in_range)(const uint64_t *keys, size_t count, uint64_t min_key, uint64_t length,
                            uint64_t *indices);
};

typedef struct fj_key_reader {
    fj_array view;
    const struct fj_weak_order_kernels *kernels;
    fj_key_policy policy;
} fj_key_reader;

/* The reader widens `float` to `double`, so the call must use the standard floating-point control
 * state. */
fj_key_reader fj_make_key_reader(fj_array view, bool is_descending);

/* Reads elements [begin, begin + count), where `count` is at most FJ_KEY_BATCH_LENGTH. Returns the
 * number of NaNs. */
size_t fj_read_order_keys(const fj_key_reader *reader, size_t begin, size_t count, int64_t *keys);

/* The same for the elements at indices[i] & index_mask. */
void fj_gather_order_keys(const fj_key_reader *reader, const uint64_t *indices, uint64_t index_mask,
                          size_t count, int64_t *keys);

/* Sets keys[i] to a key from stratum i, of `stratum_length` elements, for i in [begin, end). */
void fj_sample_order_keys(const fj_key_reader *reader, size_t stratum_length, size_t begin,
                          size_t end, int64_t *keys);

/* Takes a stratified sample of `count` keys and sorts it, in parallel. */
int fj_take_order_key_sample(fj_call *call, const fj_key_reader *reader, int64_t *keys,
                             size_t count, fj_progress_range progress);

/* The value of an element whose key is `key`. A zero is positive. */
fj_scalar fj_decode_order_key(const fj_key_reader *reader, int64_t key);

#endif
