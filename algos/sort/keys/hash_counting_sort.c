/* Counting sort of 32-bit and 64-bit keys with few distinct values. Each thread counts in its own
 * hash table, with linear probing. */
#include "algos/common/arena.h"
#include "algos/simd/prefetch.h"
#include "algos/sort/keys/counting_sort.h"
#include "algos/sort/keys/run_length.h"

enum { MAX_PROBE_COUNT = 128, MAX_LANE_COUNT = 16, BATCH_LENGTH = 2048, MERGE_FAN_IN = 4 };

typedef struct table_size {
    unsigned hash_bits;
    size_t max_distinct_count;
    size_t min_key_count; /* for each table; bounds their memory and merge time by the input's */
} table_size;

/* The large table is for keys such as prices, whose frequent values still fit the L2 cache. */
static const table_size SMALL_TABLE = {13, 1 << 11, 1 << 16}, LARGE_TABLE = {17, 1 << 16, 1 << 20};

constexpr size_t UNINITIALIZED = SIZE_MAX;

typedef struct table_entry {
    uint64_t key, count; /* empty if `count` is 0 */
} table_entry;

typedef struct count_table {
    alignas(FJ_CACHE_LINE) table_size size;
    table_entry *entries;
    uint32_t *occupied;    /* indices of entries */
    size_t distinct_count; /* UNINITIALIZED until the slot runs a leaf */
    size_t key_count;
} count_table;

typedef struct hash_counting_sort {
    const fj_sorter *sorter;
    const char *keys;
    count_table *tables; /* indexed by slot */
    size_t table_count, merge_stride;
    uint64_t *distinct_keys, *run_values, *run_ends;
    atomic_bool has_overflowed; /* relaxed: the end of the job publishes it */
} hash_counting_sort;

/* Fibonacci hashing. */
static inline size_t hash_key(uint64_t key, unsigned hash_bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - hash_bits);
}

static void clear_table(count_table *table)
{
    memset(table->entries, 0, sizeof *table->entries << table->size.hash_bits);
    /* The fast path compares only keys, so no empty entry may hold a key that hashes to it. */
    table->entries[hash_key(0, table->size.hash_bits)].key = 1;
    table->distinct_count = 0;
}

/* The caller must increment a new entry's count. Returns nullptr if the table overflows. */
[[gnu::noinline]] static table_entry *find_or_insert(count_table *table, uint64_t key)
{
    unsigned hash_bits = table->size.hash_bits;
    for (size_t probe = 0; probe < MAX_PROBE_COUNT; probe++) {
        size_t index = (hash_key(key, hash_bits) + probe) & (((size_t)1 << hash_bits) - 1);
        table_entry *entry = &table->entries[index];
        if (entry->count == 0) {
            if (table->distinct_count == table->size.max_distinct_count)
                return nullptr;
            table->occupied[table->distinct_count++] = (uint32_t)index;
            entry->key = key;
        }
        if (entry->key == key)
            return entry;
    }
    return nullptr;
}

/* Returns false if the table overflows. `key_size` and `hash_bits` are constants after inlining. */
[[gnu::always_inline]] static inline bool count_by_hashing(count_table *table, const char *keys,
                                                           size_t count, size_t key_size,
                                                           unsigned hash_bits)
{
    table_entry *entries = table->entries;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        uint64_t key = fj_load_key(keys, i, key_size);
        table_entry *entry = &entries[hash_key(key, hash_bits)];
        if (FJ_UNLIKELY(entry->key != key) && !(entry = find_or_insert(table, key)))
            return false;
        entry->count++;
    }
    return true;
}

/* Counts a full batch with one vectorized pass for each key in the table. Returns false, with the
 * table unchanged, if hashing would be faster or the batch has other keys. */
static bool count_by_comparing(const fj_sorter *sorter, count_table *table, const char *keys)
{
    size_t counts[2 * MAX_LANE_COUNT], total = 0, distinct_count = table->distinct_count;
    size_t batch_bytes = BATCH_LENGTH * sorter->key_size;
    if (distinct_count > 2 * sorter->classifier->lane_count)
        return false;
    for (size_t i = 0; i < distinct_count; i++) {
        /* Each pass prefetches its share of the next batch, to keep the memory bus busy. */
        for (size_t offset = i * FJ_CACHE_LINE; offset < batch_bytes;
             offset += distinct_count * FJ_CACHE_LINE)
            fj_prefetch_cache_line(keys, (ptrdiff_t)(batch_bytes + offset));
        uint64_t key = table->entries[table->occupied[i]].key;
        counts[i] = sorter->classifier->count_equal(keys, BATCH_LENGTH, key);
        total += counts[i];
    }
    for (size_t i = 0; total == BATCH_LENGTH && i < distinct_count; i++)
        table->entries[table->occupied[i]].count += counts[i];
    return total == BATCH_LENGTH;
}

/* Returns false if the table overflows, or new keys keep arriving so fast that it is going to. */
static bool count_batch(count_table *table, const char *keys, size_t count, size_t key_size)
{
    enum { INITIAL_ALLOWANCE = 8192, KEYS_PER_NEW_KEY = 8 };
    if (table->size.hash_bits == SMALL_TABLE.hash_bits)
        return key_size == 4 ? count_by_hashing(table, keys, count, 4, SMALL_TABLE.hash_bits)
                             : count_by_hashing(table, keys, count, 8, SMALL_TABLE.hash_bits);
    table->key_count += count;
    return table->distinct_count <= INITIAL_ALLOWANCE + table->key_count / KEYS_PER_NEW_KEY &&
           (key_size == 4 ? count_by_hashing(table, keys, count, 4, LARGE_TABLE.hash_bits)
                          : count_by_hashing(table, keys, count, 8, LARGE_TABLE.hash_bits));
}

static int count_keys(size_t begin, size_t end, void *ctx)
{
    hash_counting_sort *sort = ctx;
    size_t key_size = sort->sorter->key_size;
    count_table *table = &sort->tables[fj_slot()];
    if (table->distinct_count == UNINITIALIZED)
        clear_table(table);
    for (; begin < end && !atomic_load_explicit(&sort->has_overflowed, memory_order_relaxed);
         begin += BATCH_LENGTH) {
        const char *keys = sort->keys + begin * key_size;
        size_t count = FJ_MIN_OF(end - begin, BATCH_LENGTH);
        if (count == BATCH_LENGTH && count_by_comparing(sort->sorter, table, keys))
            continue;
        if (!count_batch(table, keys, count, key_size))
            atomic_store_explicit(&sort->has_overflowed, true, memory_order_relaxed);
    }
    return FJ_OK;
}

/* Returns false if `target` overflows. */
static bool add_table(count_table *target, const count_table *source)
{
    if (source->distinct_count == UNINITIALIZED)
        return true;
    if (target->distinct_count == UNINITIALIZED)
        clear_table(target);
    for (size_t i = 0; i < source->distinct_count; i++) {
        const table_entry *source_entry = &source->entries[source->occupied[i]];
        table_entry *entry = find_or_insert(target, source_entry->key);
        if (!entry)
            return false;
        entry->count += source_entry->count;
    }
    return true;
}

/* Adds each group of MERGE_FAN_IN tables, merge_stride apart, to its first. */
static int merge_table_groups(size_t begin, size_t end, void *ctx)
{
    hash_counting_sort *sort = ctx;
    size_t stride = sort->merge_stride, group_length = stride * MERGE_FAN_IN;
    for (size_t first = begin * group_length; first < end * group_length; first += group_length) {
        size_t group_end = FJ_MIN_OF(first + group_length, sort->table_count);
        for (size_t source = first + stride; source < group_end; source += stride)
            if (!add_table(&sort->tables[first], &sort->tables[source]))
                atomic_store_explicit(&sort->has_overflowed, true, memory_order_relaxed);
    }
    return FJ_OK;
}

/* A tree reduction into tables[0]. */
static int merge_tables(hash_counting_sort *sort, fj_progress_range progress)
{
    int status = FJ_OK;
    for (sort->merge_stride = 1;
         sort->merge_stride < sort->table_count && !status && !sort->has_overflowed;
         sort->merge_stride *= MERGE_FAN_IN) {
        size_t entry_count =
            FJ_MIN_OF(sort->tables[0].distinct_count, sort->tables[0].size.max_distinct_count);
        status =
            fj_run(sort->sorter->call,
                   &(fj_job){.end = fj_div_up(sort->table_count, sort->merge_stride * MERGE_FAN_IN),
                             .leaf = merge_table_groups,
                             .ctx = sort,
                             .cost_ns = 10,
                             .elements_per_index = MERGE_FAN_IN * entry_count,
                             .progress = progress});
    }
    return status;
}

/* As in the Good-Turing estimate, many singletons in the sample indicate many unseen values.
 * Returns nullptr if they would probably overflow a table. */
static const table_size *choose_table_size(const fj_key_sample *sample, size_t key_size)
{
    size_t distinct_count = 0, singleton_count = 0;
    bool starts_run = true;
    for (size_t i = 0; i < sample->count; i++) {
        bool ends_run = i + 1 == sample->count || fj_load_key(sample->keys, i, key_size) !=
                                                      fj_load_key(sample->keys, i + 1, key_size);
        distinct_count += starts_run;
        singleton_count += starts_run && ends_run;
        starts_run = ends_run;
    }
    if (distinct_count <= SMALL_TABLE.max_distinct_count * 3 / 4 &&
        singleton_count <= distinct_count / 4)
        return &SMALL_TABLE;
    /* Chao's lower bound, with every repeated value taken as a doubleton. */
    size_t unseen_count =
        singleton_count * singleton_count / (2 * (distinct_count - singleton_count) + 1);
    return distinct_count + unseen_count <= LARGE_TABLE.max_distinct_count / 4 ? &LARGE_TABLE
                                                                               : nullptr;
}

/* The run-length encoding of the sorted keys, from the merged table. */
static fj_runs encode_runs(hash_counting_sort *sort)
{
    count_table *table = sort->tables;
    size_t key_size = sort->sorter->key_size, run_count = table->distinct_count;
    for (size_t i = 0; i < run_count; i++)
        fj_store_key(sort->distinct_keys, i, key_size, table->entries[table->occupied[i]].key);
    fj_sort_serial(sort->sorter, sort->distinct_keys, run_count);
    for (size_t i = 0, end = 0; i < run_count; i++) {
        sort->run_values[i] = fj_load_key(sort->distinct_keys, i, key_size);
        end += find_or_insert(table, sort->run_values[i])->count;
        sort->run_ends[i] = end;
    }
    return (fj_runs){run_count, sort->run_ends, sort->run_values};
}

static void assign_arrays(hash_counting_sort *sort, const table_size *size, fj_arena *arena)
{
    size_t capacity = (size_t)1 << size->hash_bits, max_count = size->max_distinct_count;
    sort->distinct_keys = fj_arena_allocate(arena, max_count, sizeof(uint64_t));
    sort->run_values = fj_arena_allocate(arena, max_count, sizeof(uint64_t));
    sort->run_ends = fj_arena_allocate(arena, max_count, sizeof(uint64_t));
    sort->tables = fj_arena_allocate(arena, sort->table_count, sizeof(count_table));
    for (size_t slot = 0; slot < sort->table_count; slot++) {
        table_entry *entries = fj_arena_allocate(arena, capacity, sizeof *entries);
        uint32_t *occupied = fj_arena_allocate(arena, max_count, sizeof *occupied);
        if (sort->tables)
            sort->tables[slot] = (count_table){*size, entries, occupied, UNINITIALIZED};
    }
}

int fj_try_hash_counting_sort(const fj_sorter *sorter, void *keys, size_t count,
                              const fj_key_sample *sample, fj_progress_range progress,
                              bool *is_sorted)
{
    *is_sorted = false;
    const table_size *size =
        count < SMALL_TABLE.min_key_count ? nullptr : choose_table_size(sample, sorter->key_size);
    if (!size || count < size->min_key_count)
        return FJ_OK;
    hash_counting_sort sort = {sorter, keys};
    fj_job job = {.end = count,
                  .leaf = count_keys,
                  .ctx = &sort,
                  .site_variant = size == &LARGE_TABLE,
                  .cost_ns = size == &LARGE_TABLE ? 2 : 0.5F,
                  .block = BATCH_LENGTH,
                  .progress = fj_slice_progress(progress, 0, 0.2)};
    size_t thread_count = fj_get_useful_thread_count(sorter->call, &job);
    sort.table_count = FJ_MIN_OF(thread_count, count / size->min_key_count + 1);
    /* A sample sort is not twice as slow, and can use all threads. */
    if (size == &LARGE_TABLE && sort.table_count < thread_count)
        return FJ_OK;
    job.thread_count = (unsigned)sort.table_count;
    FJ_HEAP_BUFFER(buffer);
    fj_arena arena = {};
    assign_arrays(&sort, size, &arena);
    if (!fj_arena_reserve(&arena, &buffer))
        return FJ_ENOMEM;
    assign_arrays(&sort, size, &arena);
    clear_table(sort.tables);

    int status = fj_run(sorter->call, &job);
    if (!status)
        status = merge_tables(&sort, fj_slice_progress(progress, 0.2, 0.2));
    *is_sorted = !status && !sort.has_overflowed;
    if (!*is_sorted)
        return status;
    fj_array view = fj_array_of(keys, count, fj_get_unsigned_type(sorter->key_size));
    return fj_decode_runs(sorter->call, &view, encode_runs(&sort),
                          fj_slice_progress(progress, 0.2, 1));
}
