/* Dictionary encoding: the sorted distinct keys of a view, and each element's rank among them. */
#ifndef FJ_KEYS_DICTIONARY_H
#define FJ_KEYS_DICTIONARY_H

#include <fj/keys.h>

#include "algos/common/nested_opts.h"
#include "algos/common/small_buffer.h"
#include "algos/sort/indirect/weak_order_key.h"

typedef struct fj_dictionary {
    fj_key_reader reader;
    size_t size;
    int64_t *keys;    /* weak order keys, ascending */
    uint64_t *counts; /* nullptr unless requested */
    fj_small_buffer storage;
} fj_dictionary;

static inline void fj_dictionary_release(fj_dictionary *dictionary)
{
    fj_small_buffer_release(&dictionary->storage);
}

#define FJ_SCOPED_DICTIONARY [[gnu::cleanup(fj_dictionary_release)]] fj_dictionary

/* The rank of the last key that is at most `key`, or 0. The dictionary must not be empty. */
static inline size_t fj_search_rank(const fj_dictionary *dictionary, int64_t key)
{
    size_t rank = 0;
    for (size_t count = dictionary->size; count > 1; count -= count / 2)
        rank += dictionary->keys[rank + count / 2] <= key ? count / 2 : 0;
    return rank;
}

/* An entry of a hash table with linear probing. A `value` of 0 marks it empty. */
typedef struct fj_hash_entry {
    int64_t key;
    uint64_t value;
} fj_hash_entry;

/* Beyond this many probes a table gives up on a key, so that no input takes quadratic time. */
enum { FJ_MAX_PROBE_COUNT = 128 };

enum { FJ_MIN_TABLE_BITS = 4 };

/* The home index in a table of 2^bit_count entries. Folding first spreads keys that differ only in
 * their high bits, as widened floats do. */
static inline size_t fj_hash_key(int64_t key, unsigned bit_count)
{
    uint64_t bits = (uint64_t)key;
    return (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bit_count);
}

/* Returns the entry of `key`, or the empty one that it would take, or nullptr after too many
 * probes. The table has FJ_MAX_PROBE_COUNT extra entries, so that probing never wraps. */
static inline fj_hash_entry *fj_probe_table(fj_hash_entry *table, unsigned bit_count, int64_t key)
{
    fj_hash_entry *entry = table + fj_hash_key(key, bit_count), *end = entry + FJ_MAX_PROBE_COUNT;
    while (FJ_UNLIKELY(entry->key != key) && entry->value != 0)
        if (++entry == end)
            return nullptr;
    return entry;
}

/* Completes a zeroed table. fj_probe_keys() compares only keys, so the two entries that the key 0
 * probes get a key whose home is elsewhere. */
static inline void fj_init_zeroed_table(fj_hash_entry *table)
{
    table[0].key = table[1].key = 1;
}

/* hash_table.c. Probes two entries for each of up to FJ_KEY_BATCH_LENGTH keys. Stores the indices
 * of the keys that need fj_probe_table() in `misses`, and returns their count. Unless it is
 * nullptr, `indices` receives each key's entry, or for a miss the last entry, which never holds a
 * key. */
size_t fj_probe_keys(const fj_hash_entry *table, unsigned bit_count, const int64_t *keys,
                     size_t count, size_t *indices, uint8_t *misses);

/* dictionary.c. `dictionary` starts as zero. */
int fj_build_dictionary(fj_call *call, fj_dictionary *dictionary, fj_array keys, bool needs_counts,
                        fj_progress_range progress);

/* encode.c. `codes` is flattened, and its type holds dictionary->size - 1. */
int fj_encode_keys(fj_call *call, const fj_dictionary *dictionary, const fj_array *codes,
                   fj_progress_range progress);

/* ---- unique.c ---- */

/* Checks the arguments that every call of fj/keys.h has, and selects the standard floating-point
 * control state. */
int fj_check_key_arguments(fj_call *call, const fj_array *keys, const fj_array *uniques,
                           const size_t *unique_count);

/* Checks a further output, which must be disjoint from `keys` and `uniques`. */
int fj_check_key_output(fj_call *call, const char *name, const fj_array *output,
                        const fj_array *keys, const fj_array *uniques);

/* FJ_ERANGE if `output` is shorter than the dictionary. */
int fj_check_output_length(fj_call *call, const fj_dictionary *dictionary, const char *name,
                           const fj_array *output);

/* `counts` may be nullptr. */
int fj_write_uniques(fj_call *call, const fj_dictionary *dictionary, fj_array uniques,
                     uint64_t *counts);

#endif
