/* Indirect sort by key prefixes. Sorting the packed keys as integers orders them by prefix, then by
 * index. If prefixes were truncated, each run of tied prefixes is repacked with the remaining bits
 * and sorted again, as in an MSD radix sort. */
#include "algos/sort/indirect/packed_key_sort.h"

#include "algos/common/combinable.h"
#include "algos/simd/prefetch.h"

enum {
    MAX_INSERTION_SORT_COUNT = 5, /* of all keys: up to here, it beats a sorting network */
    MAX_INSERTION_RUN_LENGTH = 12,
    REGION_LENGTH = 4096,  /* in packed keys, before a region is aligned to run boundaries */
    PREFETCH_DISTANCE = 64 /* in packed keys */
};

typedef struct packed_key_sort {
    fj_call *call;
    const fj_key_reader *reader;
    uint64_t *packed_keys;
    size_t count;
    uint64_t index_mask;
    enum {
        INDICES_IMPLICIT, /* packed_keys is uninitialized, and stands for 0, 1, 2, ... */
        INDICES_UNORDERED,
        INDICES_ASCENDING
    } initial_indices;
    fj_combinable local_stats;
    int64_t min_key;
    unsigned dropped_bits; /* the low bits of an order key that its prefix omits */
    bool may_have_ties;    /* prefixes can be equal where keys are not */
    size_t *region_starts; /* no run of ties crosses a region boundary */
    size_t max_serial_count;
} packed_key_sort;

/* ---- Insertion sort ---- */

/* Inserts `key` and `index` into `count` sorted pairs, after any equal keys. */
static inline void insert_pair(int64_t *keys, uint64_t *indices, size_t count, int64_t key,
                               uint64_t index)
{
    for (; count > 0 && keys[count - 1] > key; count--) {
        keys[count] = keys[count - 1];
        indices[count] = indices[count - 1];
    }
    keys[count] = key;
    indices[count] = index;
}

void fj_sort_first_indices(const fj_key_reader *reader, uint64_t *indices, size_t count)
{
    int64_t first_keys[FJ_MAX_PARTIAL_SORT_COUNT];
    size_t total_count = fj_view_get_count(&reader->view);
    for (size_t begin = 0; begin < total_count; begin += FJ_KEY_BATCH_LENGTH) {
        alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t length = FJ_MIN_OF(total_count - begin, FJ_KEY_BATCH_LENGTH), i = 0;
        fj_read_order_keys(reader, begin, length, keys);
        for (; begin + i < count; i++)
            insert_pair(first_keys, indices, i, keys[i], i);
        for (; i < length; i++)
            if (FJ_UNLIKELY(keys[i] < first_keys[count - 1]))
                insert_pair(first_keys, indices, count - 1, keys[i], begin + i);
    }
}

/* ---- Packing ---- */

static void read_batch(const packed_key_sort *sort, size_t begin, size_t count, int64_t *keys)
{
    if (sort->initial_indices == INDICES_IMPLICIT)
        fj_read_order_keys(sort->reader, begin, count, keys);
    else
        fj_gather_order_keys(sort->reader, sort->packed_keys + begin, sort->index_mask, count,
                             keys);
}

static int accumulate_stats(size_t begin, size_t end, void *ctx)
{
    const packed_key_sort *sort = ctx;
    fj_key_stats *stats = fj_combinable_get_local(&sort->local_stats);
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        read_batch(sort, begin, count, keys);
        sort->reader->kernels->update_stats(keys, count, stats);
    }
    return FJ_OK;
}

static void merge_stats(void *result, const void *accumulator)
{
    fj_key_stats *stats = result;
    const fj_key_stats *other = accumulator;
    *stats =
        (fj_key_stats){FJ_MIN_OF(stats->min, other->min), FJ_MAX_OF(stats->max, other->max),
                       stats->set_bits | other->set_bits, stats->clear_bits | other->clear_bits};
}

/* Not inlined, to keep the buffer out of the recursion's stack frames. */
[[gnu::noinline]] static int compute_stats(packed_key_sort *sort, fj_key_stats *stats,
                                           fj_progress_range progress)
{
    *stats = FJ_EMPTY_KEY_STATS;
    fj_job job = {.end = sort->count,
                  .leaf = accumulate_stats,
                  .ctx = sort,
                  .cost_ns = 0.4F,
                  .progress = progress};
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    if (!fj_combinable_init(&sort->local_stats, &buffer, sort->call, &job, stats, sizeof *stats))
        return FJ_ENOMEM;
    int status = fj_run(sort->call, &job);
    fj_combinable_merge(&sort->local_stats, stats, merge_stats);
    return status;
}

static void choose_prefix(packed_key_sort *sort, const fj_key_stats *stats)
{
    /* Low bits that are equal in all keys can be dropped without creating ties. */
    uint64_t span = (uint64_t)stats->max - (uint64_t)stats->min;
    int excess_bits = __builtin_ctzll(~sort->index_mask) - __builtin_clzll(span | 1);
    int constant_bits = fj_count_constant_bits(stats);
    sort->min_key = stats->min;
    sort->dropped_bits = (unsigned)FJ_MAX_OF(excess_bits, constant_bits);
    sort->may_have_ties = excess_bits > constant_bits;
}

/* Packs the order keys of [begin, begin + count). `keys` may be `packed_keys`. The sign bit is
 * inverted, because the kernels sort signed keys without converting them. */
static void pack_batch(const packed_key_sort *sort, size_t begin, size_t count, const int64_t *keys,
                       uint64_t *packed_keys)
{
    uint64_t min_key = (uint64_t)sort->min_key, index_mask = sort->index_mask;
    unsigned dropped_bits = sort->dropped_bits, index_bits = (unsigned)__builtin_ctzll(~index_mask);
    bool has_indices = sort->initial_indices != INDICES_IMPLICIT;
    for (size_t i = 0; i < count; i++) {
        uint64_t prefix = ((uint64_t)keys[i] - min_key) >> dropped_bits;
        packed_keys[i] = (prefix << index_bits ^ UINT64_C(1) << 63) |
                         (has_indices ? packed_keys[i] & index_mask : begin + i);
    }
}

static int pack_keys(size_t begin, size_t end, void *ctx)
{
    const packed_key_sort *sort = ctx;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        read_batch(sort, begin, count, keys);
        pack_batch(sort, begin, count, keys, sort->packed_keys + begin);
    }
    return FJ_OK;
}

/* ---- Tie breaking ---- */

static int pack_and_sort(packed_key_sort *sort, fj_progress_range progress);

static bool have_equal_prefixes(const packed_key_sort *sort, size_t a, size_t b)
{
    return (sort->packed_keys[a] ^ sort->packed_keys[b]) <= sort->index_mask;
}

/* The end of the run of ties that contains `offset`, at most `limit`, by exponential search. */
static size_t find_run_end(const packed_key_sort *sort, size_t offset, size_t limit)
{
    size_t step = 1;
    for (; step < limit - offset && have_equal_prefixes(sort, offset, offset + step); step *= 2)
        offset += step;
    while (step /= 2)
        if (step < limit - offset && have_equal_prefixes(sort, offset, offset + step))
            offset += step;
    return offset + 1;
}

static int sort_tied_run(const packed_key_sort *sort, fj_call *call, size_t begin, size_t count,
                         fj_progress_range progress)
{
    uint64_t *packed_keys = sort->packed_keys + begin;
    if (count > MAX_INSERTION_RUN_LENGTH) {
        double key_fraction = 1 / (double)sort->count;
        return pack_and_sort(&(packed_key_sort){call, sort->reader, packed_keys, count,
                                                sort->index_mask, INDICES_ASCENDING},
                             fj_slice_progress(progress, (double)begin * key_fraction,
                                               (double)(begin + count) * key_fraction));
    }
    int64_t keys[MAX_INSERTION_RUN_LENGTH];
    fj_gather_order_keys(sort->reader, packed_keys, sort->index_mask, count, keys);
    for (size_t i = 1; i < count; i++)
        insert_pair(keys, packed_keys, i, keys[i], packed_keys[i]);
    return FJ_OK;
}

static int break_ties_in_range(const packed_key_sort *sort, fj_call *call, size_t begin, size_t end,
                               fj_progress_range progress)
{
    const fj_key_reader *reader = sort->reader;
    int status = FJ_OK;
    for (size_t cursor = begin; begin + 1 < end && !status;) {
        if (!have_equal_prefixes(sort, begin, begin + 1)) {
            begin +=
                reader->kernels->find_tie(sort->packed_keys + begin, end - begin, sort->index_mask);
            continue;
        }
        size_t run_end = find_run_end(sort, begin, end);
        /* Prefetch the elements of the runs that follow. */
        for (cursor = FJ_MAX_OF(cursor, run_end);
             cursor + 1 < FJ_MIN_OF(run_end + PREFETCH_DISTANCE, end); cursor++) {
            size_t index = sort->packed_keys[cursor] & sort->index_mask;
            if (have_equal_prefixes(sort, cursor, cursor + 1) ||
                have_equal_prefixes(sort, cursor - 1, cursor))
                fj_prefetch_cache_line(fj_view_get_address(&reader->view, index), 0);
        }
        status = sort_tied_run(sort, call, begin, run_end - begin, progress);
        begin = run_end;
    }
    return status;
}

static int find_region_ends(size_t begin, size_t end, void *ctx)
{
    const packed_key_sort *sort = ctx;
    for (size_t region = begin; region < end; region++) {
        size_t last = FJ_MIN_OF((region + 1) * REGION_LENGTH, sort->count) - 1;
        sort->region_starts[region + 1] = find_run_end(sort, last, sort->count);
    }
    return FJ_OK;
}

/* Breaks the ties of those regions in [begin, end) that exceed max_serial_count, or of the rest. */
static int break_ties_in_regions(const packed_key_sort *sort, fj_call *call, size_t begin,
                                 size_t end, bool selects_large, fj_progress_range progress)
{
    const size_t *starts = sort->region_starts;
    int status = FJ_OK;
    for (size_t region = begin; region < end && !status; region++)
        if ((starts[region + 1] - starts[region] > sort->max_serial_count) == selects_large)
            status = break_ties_in_range(sort, call, starts[region], starts[region + 1], progress);
    return status;
}

static int break_ties_in_small_regions(size_t begin, size_t end, void *ctx)
{
    const packed_key_sort *sort = ctx;
    fj_serial_call serial_call;
    return break_ties_in_regions(sort, fj_begin_serial_call(&serial_call, sort->call), begin, end,
                                 false, (fj_progress_range){});
}

/* Small regions take one thread each. Then each large region takes all threads. */
static int break_ties(packed_key_sort *sort, fj_progress_range progress)
{
    fj_call *call = sort->call;
    size_t region_count = fj_div_up(sort->count, REGION_LENGTH);
    if (region_count == 1)
        return break_ties_in_range(sort, call, 0, sort->count, progress);
    FJ_HEAP_BUFFER(buffer);
    sort->region_starts = fj_small_buffer_allocate(&buffer, region_count + 1, sizeof(size_t));
    if (!sort->region_starts)
        return FJ_ENOMEM;
    sort->region_starts[0] = 0;
    sort->max_serial_count =
        fj_get_max_serial_count(sort->count, fj_get_sort_thread_count(call, sort->count));
    int status = fj_run(call, &(fj_job){.end = region_count,
                                        .leaf = find_region_ends,
                                        .ctx = sort,
                                        .cost_ns = 50,
                                        .progress = fj_slice_progress(progress, 0, 0)});
    if (!status)
        status = fj_run(call, &(fj_job){.end = region_count,
                                        .leaf = break_ties_in_small_regions,
                                        .ctx = sort,
                                        .cost_ns = 0.5F,
                                        .elements_per_index = REGION_LENGTH,
                                        .progress = fj_slice_progress(progress, 0, 0.5)});
    return status ? status
                  : break_ties_in_regions(sort, call, 0, region_count, true,
                                          fj_slice_progress(progress, 0.5, 1));
}

/* ---- One level of the recursion ---- */

static int pack_and_sort(packed_key_sort *sort, fj_progress_range progress)
{
    fj_key_stats stats;
    int status = compute_stats(sort, &stats, fj_slice_progress(progress, 0, 0.1));
    if (status || (sort->initial_indices == INDICES_ASCENDING && stats.min == stats.max))
        return status;
    choose_prefix(sort, &stats);
    status = fj_run(sort->call, &(fj_job){.end = sort->count,
                                          .leaf = pack_keys,
                                          .ctx = sort,
                                          .cost_ns = 0.4F,
                                          .progress = fj_slice_progress(progress, 0.1, 0.25)});
    if (status)
        return status;

    fj_sorter sorter = fj_make_sorter(sort->call, FJ_I64, false);
    status = fj_sort_contiguous(&sorter, sort->packed_keys, sort->count,
                                fj_slice_progress(progress, 0.25, 0.85));
    if (status || !sort->may_have_ties)
        return status;
    return break_ties(sort, fj_slice_progress(progress, 0.85, 1));
}

int fj_compute_key_stats(fj_call *call, const fj_key_reader *reader, fj_key_stats *stats,
                         fj_progress_range progress)
{
    return compute_stats(
        &(packed_key_sort){call, reader, .count = fj_view_get_count(&reader->view)}, stats,
        progress);
}

int fj_sort_all_indices(fj_call *call, const fj_key_reader *reader, uint64_t *packed_keys,
                        fj_progress_range progress)
{
    size_t count = fj_view_get_count(&reader->view);
    if (count <= MAX_INSERTION_SORT_COUNT) {
        fj_sort_first_indices(reader, packed_keys, count);
        return FJ_OK;
    }
    return pack_and_sort(&(packed_key_sort){call, reader, packed_keys, count,
                                            fj_get_index_mask(count), INDICES_IMPLICIT},
                         progress);
}

int fj_sort_bucket_indices(const fj_bucket_task *task, const fj_key_reader *reader)
{
    packed_key_sort sort = {
        task->call,      reader, task->packed_keys, task->count, fj_get_index_mask(task->count),
        INDICES_IMPLICIT};
    /* The bucket fits in the cache, so its order keys are read once and packed in place. */
    int64_t *keys = (int64_t *)sort.packed_keys;
    fj_key_stats stats = FJ_EMPTY_KEY_STATS;
    for (size_t begin = 0; begin < sort.count; begin += FJ_KEY_BATCH_LENGTH) {
        size_t count = FJ_MIN_OF(sort.count - begin, FJ_KEY_BATCH_LENGTH);
        fj_read_order_keys(reader, begin, count, keys + begin);
        reader->kernels->update_stats(keys + begin, count, &stats);
    }
    choose_prefix(&sort, &stats);
    pack_batch(&sort, 0, sort.count, keys, sort.packed_keys);
    fj_sorter sorter = fj_make_sorter(sort.call, FJ_I64, false);
    sorter.quicksort->sort(sort.packed_keys, sort.count, sorter.order, task->sort_scratch,
                           task->sort_scratch_capacity);
    return sort.may_have_ties ? break_ties_in_range(&sort, sort.call, 0, sort.count, task->progress)
                              : FJ_OK;
}

int fj_sort_index_subset(fj_call *call, const fj_key_reader *reader, uint64_t *packed_keys,
                         size_t count, fj_progress_range progress)
{
    uint64_t index_mask = fj_get_index_mask(fj_view_get_count(&reader->view));
    return pack_and_sort(
        &(packed_key_sort){call, reader, packed_keys, count, index_mask, INDICES_UNORDERED},
        progress);
}
