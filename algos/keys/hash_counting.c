/* Hash aggregation with thread-local tables that spill when they are full (Leis et al.). If a
 * sample predicts more distinct keys than the cache holds, the keys are first partitioned by hash
 * value, which brings equal ones together (Mueller et al.). */
#include "algos/keys/hash_counting.h"

#include <math.h>

#include "algos/common/arena.h"
#include "algos/common/block_io.h"
#include "algos/sort/distribution/distribute.h"

enum {
    L2_TABLE_BITS = 15,
    L3_TABLE_BITS = 19,
    MIN_SAMPLED_COUNT = 1 << 18, /* the input length that amortizes a sample */
    LEAF_LENGTH = 1 << 14
};

/* Apart from the entries, so that only their own thread touches those pages. */
typedef struct slot_table {
    alignas(FJ_CACHE_LINE) size_t key_count; /* if it is 0, the entries are uninitialized */
    fj_hash_entry *entries;                  /* each value is a count, if those are needed */
    size_t element_count;                    /* counted since the table was cleared */
} slot_table;

typedef struct hash_counter {
    fj_call *call;
    const fj_key_reader *reader;
    fj_partial_counts *result;
    size_t thread_count;
    unsigned bit_count;
    bool is_partitioned;
    size_t spill_capacity; /* in keys, beyond each table's last contents */
    slot_table *tables;
    size_t capacity; /* of the result */
    /* Relaxed: they reserve disjoint ranges or skip work, and are read after the job. */
    atomic_bool has_overflowed;
    alignas(FJ_CACHE_LINE) _Atomic size_t spilled_count;
} hash_counter;

static size_t get_entry_count(const hash_counter *counter)
{
    return ((size_t)1 << counter->bit_count) + FJ_MAX_PROBE_COUNT;
}

static size_t get_max_key_count(const hash_counter *counter)
{
    /* After partitioning only the newest keys are probed, which have the longest sequences. */
    return (size_t)1 << (counter->bit_count - (counter->is_partitioned ? 2 : 1));
}

/* ---- Counting ---- */

/* Returns false if a probe sequence is too long. */
static bool count_batch(const hash_counter *counter, slot_table *table, const int64_t *keys,
                        size_t count)
{
    fj_hash_entry *entries = table->entries;
    unsigned bit_count = counter->bit_count;
    bool needs_counts = counter->result->needs_counts;
    size_t indices[FJ_KEY_BATCH_LENGTH];
    uint8_t misses[FJ_KEY_BATCH_LENGTH];
    size_t miss_count =
        fj_probe_keys(entries, bit_count, keys, count, needs_counts ? indices : nullptr, misses);
    if (needs_counts) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            entries[indices[i]].value++;
    }
    for (size_t k = 0; k < miss_count; k++) {
        int64_t key = keys[misses[k]];
        fj_hash_entry *entry = fj_probe_table(entries, bit_count, key);
        if (FJ_UNLIKELY(!entry))
            return false;
        if (FJ_UNLIKELY(entry->value++ == 0)) {
            entry->key = key;
            table->key_count++;
        }
    }
    return true;
}

/* Moves the table's contents to the result. Returns false if that is full. */
static bool spill_table(hash_counter *counter, slot_table *table)
{
    size_t count = table->key_count;
    size_t next = atomic_fetch_add_explicit(&counter->spilled_count, count, memory_order_relaxed);
    size_t end = next + count;
    int64_t *keys = counter->result->keys;
    uint64_t *counts = counter->result->counts;
    for (const fj_hash_entry *entry = table->entries; next < end && end <= counter->capacity;
         entry++) {
        keys[next] = entry->key;
        if (counts)
            counts[next] = entry->value;
        next += entry->value != 0;
    }
    table->key_count = 0;
    return next == end;
}

/* Whether the result would hold the spills if all input were like the table's. Otherwise hashing
 * stops at once, rather than when the result is full. Partitioned keys spill too unevenly to tell.
 */
static bool has_sustainable_spill_rate(const hash_counter *counter, const slot_table *table)
{
    return counter->is_partitioned ||
           (double)table->key_count * (double)fj_view_get_count(&counter->reader->view) <=
               (double)table->element_count * (double)counter->spill_capacity;
}

static int count_keys(size_t begin, size_t end, void *ctx)
{
    hash_counter *counter = ctx;
    slot_table *table = &counter->tables[fj_slot()];
    for (; begin < end && !atomic_load_explicit(&counter->has_overflowed, memory_order_relaxed);
         begin += FJ_KEY_BATCH_LENGTH) {
        if (table->key_count == 0) {
            memset(table->entries, 0, get_entry_count(counter) * sizeof *table->entries);
            fj_init_zeroed_table(table->entries);
            table->element_count = 0;
        }
        int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        fj_prefetch_block(&counter->reader->view, begin, count, sizeof keys);
        fj_read_order_keys(counter->reader, begin, count, keys);
        bool fits = count_batch(counter, table, keys, count);
        table->element_count += count;
        if (fits && table->key_count > get_max_key_count(counter))
            fits = has_sustainable_spill_rate(counter, table) && spill_table(counter, table);
        if (!fits)
            atomic_store_explicit(&counter->has_overflowed, true, memory_order_relaxed);
    }
    return FJ_OK;
}

static int spill_tables(size_t begin, size_t end, void *ctx)
{
    hash_counter *counter = ctx;
    for (size_t slot = begin; slot < end; slot++)
        spill_table(counter, &counter->tables[slot]);
    return FJ_OK;
}

static bool allocate_result(hash_counter *counter, size_t slot_count)
{
    fj_partial_counts *result = counter->result;
    counter->capacity = slot_count * get_max_key_count(counter) + counter->spill_capacity;
    result->keys = fj_small_buffer_allocate(result->memory, counter->capacity,
                                            (1 + result->needs_counts) * sizeof(int64_t));
    if (result->keys && result->needs_counts)
        result->counts = (uint64_t *)result->keys + counter->capacity;
    return result->keys != nullptr;
}

static int count_in_tables(hash_counter *counter, fj_progress_range progress)
{
    size_t count = fj_view_get_count(&counter->reader->view),
           entry_count = get_entry_count(counter);
    unsigned slot_count = (unsigned)FJ_MIN_OF(counter->thread_count, count / entry_count + 1);
    size_t stride = fj_get_slot_stride(entry_count * sizeof(fj_hash_entry), slot_count);
    FJ_SMALL_BUFFER(table_buffer, 8 * sizeof(slot_table));
    FJ_SMALL_BUFFER(entry_buffer, 4096);
    slot_table *tables = fj_small_buffer_allocate(&table_buffer, slot_count, sizeof *tables);
    char *entries = fj_small_buffer_allocate(&entry_buffer, slot_count, stride);
    if (!tables || !entries || !allocate_result(counter, slot_count))
        return FJ_ENOMEM;
    for (unsigned slot = 0; slot < slot_count; slot++)
        tables[slot] = (slot_table){.entries = (fj_hash_entry *)(entries + slot * stride)};
    counter->tables = tables;
    int status = fj_run(counter->call, &(fj_job){.end = count,
                                                 .leaf = count_keys,
                                                 .ctx = counter,
                                                 .grain = LEAF_LENGTH,
                                                 .progress = progress,
                                                 .cost_ns = 1.5F,
                                                 .thread_count = slot_count});
    if (!status && !counter->has_overflowed)
        status = fj_run(counter->call, &(fj_job){.end = slot_count,
                                                 .leaf = spill_tables,
                                                 .ctx = counter,
                                                 .elements_per_index = entry_count,
                                                 .progress = fj_slice_progress(progress, 1, 1),
                                                 .cost_ns = 1});
    if (!counter->has_overflowed && counter->spilled_count <= counter->capacity)
        counter->result->size = counter->spilled_count;
    counter->tables = nullptr;
    return status;
}

/* ---- Partitioning ---- */

enum { PARTITION_COUNT = 512 };

/* A table indexes with higher bits of the same hash value. */
static const void *load_key_batch(void *reader, fj_record_batch batch, void *staging)
{
    int64_t *keys = staging;
    fj_prefetch_block(&((const fj_key_reader *)reader)->view, batch.begin, batch.count,
                      FJ_KEY_BATCH_LENGTH * sizeof *keys);
    fj_read_order_keys(reader, batch.begin, batch.count, keys);
#pragma GCC unroll 4
    for (size_t i = 0; i < batch.count; i++)
        batch.buckets[i] = fj_hash_key(keys[i], 32) % PARTITION_COUNT;
    return keys;
}

static int classify_key_batch(void *reader, fj_record_batch batch)
{
    int64_t keys[FJ_DISTRIBUTION_BATCH_LENGTH];
    load_key_batch(reader, batch, keys);
    return FJ_OK;
}

static int partition_and_count(hash_counter *counter, fj_progress_range progress)
{
    fj_key_reader reader = *counter->reader;
    size_t count = fj_view_get_count(&reader.view);
    fj_distribution distribution = {counter->call,
                                    count,
                                    sizeof(int64_t),
                                    PARTITION_COUNT,
                                    (unsigned)counter->thread_count,
                                    classify_key_batch,
                                    load_key_batch,
                                    &reader};
    FJ_HEAP_BUFFER(histogram_buffer);
    FJ_HEAP_BUFFER(key_buffer);
    int64_t *keys = fj_small_buffer_allocate(&key_buffer, count, sizeof *keys);
    int status = keys ? fj_count_buckets(&distribution, &histogram_buffer,
                                         fj_slice_progress(progress, 0, 0.2))
                      : FJ_ENOMEM;
    if (status ||
        (status = fj_scatter_records(&distribution, keys, fj_slice_progress(progress, 0.2, 0.6))))
        return status;
    /* An int64_t is its own order key. */
    fj_key_reader partitioned = fj_make_key_reader(FJ_ARRAY(keys, count), false);
    const fj_key_reader *input = counter->reader;
    counter->reader = &partitioned;
    status = count_in_tables(counter, fj_slice_progress(progress, 0.6, 1));
    counter->reader = input;
    return status;
}

/* ---- Choosing the method ---- */

/* Chao's estimator, from the keys that occur once and twice in a sample. It is low for skewed keys,
 * whose tables then spill. */
static int estimate_distinct_count(fj_call *call, const fj_key_reader *reader,
                                   fj_progress_range progress, size_t *estimate)
{
    size_t sample_count = 4 * (size_t)sqrt((double)fj_view_get_count(&reader->view));
    FJ_HEAP_BUFFER(buffer);
    int64_t *keys = fj_small_buffer_allocate(&buffer, sample_count, sizeof *keys);
    int status =
        keys ? fj_take_order_key_sample(call, reader, keys, sample_count, progress) : FJ_ENOMEM;
    if (status)
        return status;
    size_t distinct_count = 0, single_count = 0, double_count = 0;
    for (size_t i = 0, run_length = 1; i < sample_count; i++) {
        size_t ends_run = i + 1 == sample_count || keys[i] != keys[i + 1];
        distinct_count += ends_run;
        single_count += ends_run & (run_length == 1);
        double_count += ends_run & (run_length == 2);
        run_length = (run_length & (ends_run - 1)) + 1;
    }
    *estimate = distinct_count + single_count * single_count / (2 * double_count + 2);
    return FJ_OK;
}

/* The smallest table of at least `entry_count` entries, unless max_bit_count limits it. */
static unsigned get_table_bits(size_t entry_count, unsigned max_bit_count)
{
    unsigned bit_count = FJ_MIN_TABLE_BITS;
    while (bit_count < max_bit_count && (size_t)1 << bit_count < entry_count)
        bit_count++;
    return bit_count;
}

/* Sorting is faster unless each table meets each of its keys several times. */
int fj_try_hash_counting(fj_call *call, const fj_key_reader *reader, fj_partial_counts *result,
                         fj_progress_range progress)
{
    size_t count = fj_view_get_count(&reader->view), estimate = 0;
    /* The cost is fixed, because a job that overflows skips most of its work. */
    fj_job job = {.end = count, .site = (uintptr_t)fj_try_hash_counting, .cost_ns = 1.5F};
    hash_counter counter = {call, reader, result, fj_get_useful_thread_count(call, &job),
                            get_table_bits(count / 4, L2_TABLE_BITS)};
    if (count < MIN_SAMPLED_COUNT)
        return count_in_tables(&counter, progress);
    int status =
        estimate_distinct_count(call, reader, fj_slice_progress(progress, 0, 0), &estimate);
    if (status)
        return status;
    counter.spill_capacity = count / 8;
    unsigned max_bit_count = FJ_MAX_OF(
        get_table_bits(count / counter.thread_count / 8, L3_TABLE_BITS), (unsigned)L2_TABLE_BITS);
    if (estimate * 5 / 2 <= (size_t)1 << max_bit_count) {
        /* A small table is sparser, because each collision is a branch misprediction. */
        counter.bit_count = FJ_MAX_OF(get_table_bits(estimate * 5 / 2, max_bit_count),
                                      get_table_bits(estimate * 64, L2_TABLE_BITS));
        return count_in_tables(&counter, progress);
    }
    if (estimate > count / 6 || fj_get_type_size(reader->view.type) < sizeof(int64_t))
        return FJ_OK;
    counter.spill_capacity = count / 4;
    counter.is_partitioned = true;
    counter.bit_count = FJ_MAX_OF(get_table_bits(16 * estimate / PARTITION_COUNT, max_bit_count),
                                  L2_TABLE_BITS - 2U);
    return partition_and_count(&counter, progress);
}
