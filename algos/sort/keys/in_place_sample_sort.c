/* fj_sort_contiguous: the recursion of an in-place parallel sample sort (IPS4o). A level partitions
 * the keys into buckets, sorts each small bucket on one thread, and recurses on the large ones.
 * Monotonic, cache-resident and low-cardinality inputs take shorter paths. */
#include "algos/common/combinable.h"
#include "algos/sort/keys/block_partition.h"
#include "algos/sort/keys/buffered_sample_sort.h"
#include "algos/sort/keys/counting_sort.h"

enum {
    MIN_PARALLEL_COUNT = 1 << 13,
    MAX_CACHED_BYTES = 1 << 20, /* up to this size, binary partitions beat the block partition */
    PRECHECK_LENGTH = 1024,     /* keys at each end that are tested for monotonicity first */
    /* From this depth on, sampling has failed. Equal-width buckets over the exact range then shrink
     * the range at every level, which bounds the depth. */
    MAX_SAMPLING_DEPTH = 3
};

/* One level of the recursion. */
typedef struct sort_task {
    const fj_sorter *sorter;
    char *keys;
    size_t key_count;
    unsigned depth, thread_count;
    _Atomic unsigned monotonicity; /* relaxed: the end of the job publishes it */
    fj_combinable ranges;
    fj_block_partition_plan plan;
    fj_key_sample *sample;
    void *partition_headers;
    size_t *bucket_starts;
    size_t max_serial_count; /* a larger bucket is a task of its own */
    char *scratch;
    size_t scratch_capacity; /* in keys, for each slot */
} sort_task;

static char *get_key_address(const sort_task *task, size_t index)
{
    return task->keys + index * task->sorter->key_size;
}

/* ---- Sorted and reverse-sorted input ---- */

/* Index i stands for the pair of keys i and i + 1. */
static int update_monotonicity(size_t begin, size_t end, void *ctx)
{
    sort_task *task = ctx;
    unsigned known = atomic_load_explicit(&task->monotonicity, memory_order_relaxed);
    if (known == FJ_NOT_MONOTONIC)
        return FJ_OK;
    unsigned found = task->sorter->quicksort->get_monotonicity(
        get_key_address(task, begin), end - begin + 1, task->sorter->order);
    if (found & ~known)
        atomic_fetch_or_explicit(&task->monotonicity, found, memory_order_relaxed);
    return FJ_OK;
}

static int reverse_keys(size_t begin, size_t end, void *ctx)
{
    const sort_task *task = ctx;
    task->sorter->quicksort->swap_reversed(
        get_key_address(task, begin), get_key_address(task, task->key_count - end), end - begin);
    return FJ_OK;
}

static int sort_if_monotonic(sort_task *task, fj_progress_range progress, bool *is_sorted)
{
    fj_call *call = task->sorter->call;
    size_t pair_count = task->key_count - 1;
    update_monotonicity(0, PRECHECK_LENGTH, task);
    update_monotonicity(pair_count - PRECHECK_LENGTH, pair_count, task);
    int status = FJ_OK;
    if (task->monotonicity != FJ_NOT_MONOTONIC)
        status = fj_run(call, &(fj_job){.end = pair_count,
                                        .leaf = update_monotonicity,
                                        .ctx = task,
                                        .cost_ns = 0.1F,
                                        .progress = fj_slice_progress(progress, 0, 0)});
    *is_sorted = task->monotonicity != FJ_NOT_MONOTONIC;
    if (status || task->monotonicity != FJ_HAS_DESCENT)
        return status;
    return fj_run(call, &(fj_job){.end = task->key_count / 2,
                                  .leaf = reverse_keys,
                                  .ctx = task,
                                  .cost_ns = 0.3F,
                                  .progress = progress});
}

/* ---- The classifier ---- */

static void merge_ranges(void *result, const void *accumulator)
{
    fj_key_range *range = result;
    const fj_key_range *other = accumulator;
    *range = (fj_key_range){FJ_MIN_OF(range->min, other->min), FJ_MAX_OF(range->max, other->max)};
}

static int accumulate_range(size_t begin, size_t end, void *ctx)
{
    const sort_task *task = ctx;
    fj_key_range range = task->sorter->quicksort->find_range(get_key_address(task, begin),
                                                             end - begin, task->sorter->order);
    merge_ranges(fj_combinable_get_local(&task->ranges), &range);
    return FJ_OK;
}

static int build_classifier(sort_task *task, fj_progress_range progress, fj_classifier *classifier)
{
    const fj_sorter *sorter = task->sorter;
    size_t bucket_count = task->plan.bucket_count;
    if (task->depth < MAX_SAMPLING_DEPTH) {
        *classifier = fj_fit_classifier(sorter, task->sample, bucket_count, task->thread_count);
        return FJ_OK;
    }
    fj_key_range range = {INT64_MAX, INT64_MIN};
    fj_job job = {.end = task->key_count,
                  .leaf = accumulate_range,
                  .ctx = task,
                  .cost_ns = 0.1F,
                  .progress = fj_slice_progress(progress, 0, 0),
                  .thread_count = task->thread_count};
    FJ_HEAP_BUFFER(buffer);
    if (!fj_combinable_init(&task->ranges, &buffer, sorter->call, &job, &range, sizeof range))
        return FJ_ENOMEM;
    int status = fj_run(sorter->call, &job);
    fj_combinable_merge(&task->ranges, &range, merge_ranges);
    *classifier = fj_make_equal_width_classifier(sorter->order, range, bucket_count);
    return status;
}

/* ---- Buckets ---- */

static size_t get_bucket_size(const sort_task *task, size_t bucket)
{
    return task->bucket_starts[bucket + 1] - task->bucket_starts[bucket];
}

static size_t count_keys_in_large_buckets(const sort_task *task)
{
    size_t total = 0;
    for (size_t bucket = 0; bucket < task->plan.bucket_count; bucket++) {
        size_t size = get_bucket_size(task, bucket);
        total += size > task->max_serial_count ? size : 0;
    }
    return total;
}

static int sort_small_buckets(size_t begin, size_t end, void *ctx)
{
    const sort_task *task = ctx;
    const fj_sorter *sorter = task->sorter;
    char *scratch = task->scratch + fj_slot() * task->scratch_capacity * sorter->key_size;
    int status = FJ_OK;
    for (size_t bucket = begin; bucket < end && !status; bucket++) {
        size_t size = get_bucket_size(task, bucket);
        if (size < 2 || size > task->max_serial_count)
            continue;
        sorter->quicksort->sort(get_key_address(task, task->bucket_starts[bucket]), size,
                                sorter->order, scratch, task->scratch_capacity);
        if (size >= MIN_PARALLEL_COUNT)
            status = fj_call_poll(sorter->call);
    }
    return status;
}

/* Narrows *progress to the part that remains for the large buckets. */
static int partition_and_sort_small_buckets(sort_task *task, fj_progress_range *progress)
{
    const fj_sorter *sorter = task->sorter;
    const fj_block_partition_plan *plan = &task->plan;
    /* The partition and the serial sorts use the same memory in turn. */
    task->scratch_capacity = fj_get_scratch_capacity(task->key_count / task->thread_count / 4);
    size_t sort_bytes = task->thread_count * task->scratch_capacity * sorter->key_size;
    FJ_HEAP_BUFFER(buffer);
    task->scratch =
        fj_small_buffer_allocate(&buffer, FJ_MAX_OF(plan->scratch_bytes, sort_bytes), 1);
    if (!task->scratch)
        return FJ_ENOMEM;

    fj_classifier classifier;
    int status = build_classifier(task, *progress, &classifier);
    if (!status)
        status = fj_partition_blocks(sorter, task->keys, plan, &classifier, task->scratch,
                                     task->partition_headers, task->bucket_starts,
                                     fj_slice_progress(*progress, 0, 0.4));
    if (status)
        return status;
    task->max_serial_count = fj_choose_max_serial_count(task->bucket_starts, plan->bucket_count,
                                                        nullptr, task->thread_count);
    double fraction = 1 - 0.6 * (double)count_keys_in_large_buckets(task) / (double)task->key_count;
    fj_job job = {.end = plan->bucket_count,
                  .leaf = sort_small_buckets,
                  .ctx = task,
                  .cost_ns = 1,
                  .elements_per_index = task->key_count / plan->bucket_count,
                  .progress = fj_slice_progress(*progress, 0.4, fraction),
                  .thread_count = task->thread_count};
    *progress = fj_slice_progress(*progress, fraction, 1);
    return fj_run(sorter->call, &job);
}

static int sort_recursively(const fj_sorter *sorter, void *keys, size_t count, unsigned depth,
                            fj_progress_range progress);

static int sort_large_buckets(const sort_task *task, fj_progress_range progress)
{
    double total = (double)count_keys_in_large_buckets(task), sorted = 0;
    int status = FJ_OK;
    for (size_t bucket = 0; bucket < task->plan.bucket_count && !status; bucket++) {
        size_t size = get_bucket_size(task, bucket);
        if (size <= task->max_serial_count)
            continue;
        status = sort_recursively(
            task->sorter, get_key_address(task, task->bucket_starts[bucket]), size, task->depth + 1,
            fj_slice_progress(progress, sorted / total, (sorted + (double)size) / total));
        sorted += (double)size;
    }
    return status;
}

/* ---- Algorithm selection ---- */

/* As fj_sort_serial(), but allocates the scratch if the stack's would be too small. */
static int sort_on_calling_thread(const fj_sorter *sorter, void *keys, size_t count)
{
    size_t capacity = fj_get_scratch_capacity(count);
    if (capacity * sorter->key_size <= FJ_SERIAL_SCRATCH_BYTES) {
        fj_sort_serial(sorter, keys, count);
        return FJ_OK;
    }
    FJ_HEAP_BUFFER(buffer);
    void *scratch = fj_small_buffer_allocate(&buffer, capacity, sorter->key_size);
    if (!scratch)
        return FJ_ENOMEM;
    sorter->quicksort->sort(keys, count, sorter->order, scratch, capacity);
    return FJ_OK;
}

static void assign_arrays(sort_task *task, fj_arena *arena)
{
    task->sample = fj_arena_allocate(arena, 1, sizeof *task->sample);
    task->partition_headers = fj_arena_allocate(arena, task->plan.header_bytes, 1);
    task->bucket_starts = fj_arena_allocate(arena, task->plan.bucket_count + 1, sizeof(size_t));
}

static int sort_recursively(const fj_sorter *sorter, void *keys, size_t count, unsigned depth,
                            fj_progress_range progress)
{
    unsigned thread_count = fj_get_sort_thread_count(sorter->call, count);
    bool fits_in_cache = count * sorter->key_size <= MAX_CACHED_BYTES;
    if (thread_count == 1 && fits_in_cache)
        return sort_on_calling_thread(sorter, keys, count);

    sort_task task = {sorter, keys, count, depth, thread_count};
    bool is_sorted;
    int status = sort_if_monotonic(&task, progress, &is_sorted);
    if (status || is_sorted)
        return status;
    if (fits_in_cache && thread_count <= FJ_MAX_BUFFERED_SORT_THREADS)
        return fj_sample_sort_buffered(sorter, keys, count, thread_count, progress);

    task.plan = fj_plan_block_partition(count, sorter->key_size, thread_count);
    FJ_HEAP_BUFFER(buffer);
    fj_arena arena = {};
    assign_arrays(&task, &arena);
    if (!fj_arena_reserve(&arena, &buffer))
        return FJ_ENOMEM;
    assign_arrays(&task, &arena);
    fj_take_key_sample(sorter, keys, count, task.plan.bucket_count, task.sample);
    status = fj_try_hash_counting_sort(sorter, keys, count, task.sample, progress, &is_sorted);
    if (status || is_sorted)
        return status;
    status = partition_and_sort_small_buckets(&task, &progress);
    return status ? status : sort_large_buckets(&task, progress);
}

int fj_sort_contiguous(const fj_sorter *sorter, void *keys, size_t count,
                       fj_progress_range progress)
{
    return count < MIN_PARALLEL_COUNT ? sort_on_calling_thread(sorter, keys, count)
                                      : sort_recursively(sorter, keys, count, 0, progress);
}
