/* Finds the distinct keys by removing the duplicates from a sorted array: the output of hash
 * aggregation if keys repeat enough, and otherwise a copy of the keys. */
#include "algos/keys/dictionary.h"

#include <fj/sort.h>

#include "algos/keys/hash_counting.h"
#include "algos/sort/keys/view_sort.h"

enum { CHUNK_LENGTH = 1 << 14 };

/* ---- Removing duplicates ---- */

typedef struct run_finder {
    fj_dictionary *dictionary;
    fj_key_reader sorted;
    const uint64_t *weights; /* of each sorted key; nullptr for 1 */
    size_t *chunk_offsets;   /* first each chunk's number of runs, then their prefix sums */
    uint64_t *starts;        /* of each run, or nullptr */
} run_finder;

/* Returns the number of runs that start in the chunk, and stores them if the dictionary has keys.
 */
static size_t find_runs(const run_finder *finder, size_t chunk)
{
    int64_t keys[1 + FJ_KEY_BATCH_LENGTH], *output = finder->dictionary->keys;
    size_t begin = chunk * CHUNK_LENGTH, run_count = 0;
    size_t end = FJ_MIN_OF(begin + CHUNK_LENGTH, fj_view_get_count(&finder->sorted.view));
    fj_read_order_keys(&finder->sorted, begin - (begin != 0), 1, keys);
    keys[0] ^= begin == 0;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH), found_count = 0;
        uint8_t heads[FJ_KEY_BATCH_LENGTH];
        fj_read_order_keys(&finder->sorted, begin, count, keys + 1);
        bool has_new_key = begin == 0 || keys[0] != keys[count];
        for (size_t i = 0; has_new_key && i < count; i++) {
            heads[found_count] = (uint8_t)i;
            found_count += keys[i + 1] != keys[i];
        }
        for (size_t k = 0; output && k < found_count; k++) {
            size_t run = finder->chunk_offsets[chunk] + run_count + k;
            output[run] = keys[heads[k] + 1];
            if (finder->starts)
                finder->starts[run] = begin + heads[k];
        }
        run_count += found_count;
        keys[0] = keys[count];
    }
    return run_count;
}

static int find_runs_in_chunks(size_t begin, size_t end, void *ctx)
{
    const run_finder *finder = ctx;
    for (size_t chunk = begin; chunk < end; chunk++) {
        size_t run_count = find_runs(finder, chunk);
        if (!finder->dictionary->keys)
            finder->chunk_offsets[chunk] = run_count;
    }
    return FJ_OK;
}

static int sum_run_weights(size_t begin, size_t end, void *ctx)
{
    const run_finder *finder = ctx;
    const uint64_t *starts = finder->starts, *weights = finder->weights;
    for (size_t run = begin; run < end; run++) {
        uint64_t sum = weights ? 0 : starts[run + 1] - starts[run];
        for (size_t i = starts[run]; weights && i < starts[run + 1]; i++)
            sum += weights[i];
        finder->dictionary->counts[run] = sum;
    }
    return FJ_OK;
}

/* Sorts `view`, together with `weights` unless that is nullptr, and stores its distinct keys. */
static int sort_and_deduplicate(fj_call *call, fj_dictionary *dictionary, fj_array view,
                                uint64_t *weights, bool needs_counts, fj_progress_range progress)
{
    size_t count = fj_view_get_count(&view), chunk_count = fj_div_up(count, CHUNK_LENGTH);
    fj_sorter sorter = fj_make_view_sorter(call, &view);
    fj_opts opts = fj_get_nested_opts(call, 0);
    int status =
        weights ? fj_adopt_nested_status(call, fj_sort_pairs(view, weights, sizeof *weights, &opts))
                : fj_sort_view(&sorter, &view, fj_slice_progress(progress, 0, 0.8));
    FJ_SMALL_BUFFER(offset_buffer, 512);
    run_finder finder = {dictionary, fj_make_key_reader(view, false), weights,
                         fj_small_buffer_allocate(&offset_buffer, chunk_count, sizeof(size_t))};
    if (status || !finder.chunk_offsets)
        return status ? status : FJ_ENOMEM;
    fj_job job = {.end = chunk_count,
                  .leaf = find_runs_in_chunks,
                  .ctx = &finder,
                  .elements_per_index = FJ_MIN_OF(count, CHUNK_LENGTH),
                  .progress = fj_slice_progress(progress, 0.8, 0.9),
                  .cost_ns = 1};
    if ((status = fj_run(call, &job)))
        return status;
    for (size_t chunk = 0; chunk < chunk_count; chunk++) {
        size_t run_count = finder.chunk_offsets[chunk];
        finder.chunk_offsets[chunk] = dictionary->size;
        dictionary->size += run_count;
    }
    size_t size = dictionary->size;
    if (!(dictionary->keys = fj_small_buffer_allocate(&dictionary->storage, size,
                                                      (1 + needs_counts) * sizeof(int64_t))))
        return FJ_ENOMEM;
    FJ_SMALL_BUFFER(start_buffer, 512);
    if (needs_counts) {
        dictionary->counts = (uint64_t *)dictionary->keys + size;
        if (!(finder.starts = fj_small_buffer_allocate(&start_buffer, size + 1, sizeof(uint64_t))))
            return FJ_ENOMEM;
        finder.starts[size] = count;
    }
    job.progress = fj_slice_progress(progress, 0.9, 1);
    if ((status = fj_run(call, &job)) || !needs_counts)
        return status;
    return fj_run(call, &(fj_job){.end = size,
                                  .leaf = sum_run_weights,
                                  .ctx = &finder,
                                  .elements_per_index = weights ? count / size : 1,
                                  .progress = fj_slice_progress(progress, 1, 1),
                                  .cost_ns = 1});
}

/* Leaves the dictionary empty if sorting all keys is faster. */
static int try_hashing(fj_call *call, fj_dictionary *dictionary, bool needs_counts,
                       fj_progress_range progress)
{
    FJ_SMALL_BUFFER(buffer, 2048);
    fj_partial_counts partial = {.needs_counts = needs_counts, .memory = &buffer};
    int status = fj_try_hash_counting(call, &dictionary->reader, &partial,
                                      fj_slice_progress(progress, 0, 0.25));
    if (status || partial.size == 0)
        return status;
    return sort_and_deduplicate(call, dictionary, FJ_ARRAY(partial.keys, partial.size),
                                partial.counts, needs_counts, fj_slice_progress(progress, 0.25, 1));
}

/* ---- Sorting a copy ---- */

typedef struct key_copy {
    const fj_array *source;
    fj_array target;
} key_copy;

static int copy_keys(size_t begin, size_t end, void *ctx)
{
    const key_copy *copy = ctx;
    fj_view_gather(copy->source, begin, end - begin, fj_view_get_address(&copy->target, begin));
    return FJ_OK;
}

int fj_build_dictionary(fj_call *call, fj_dictionary *dictionary, fj_array keys, bool needs_counts,
                        fj_progress_range progress)
{
    size_t count = fj_view_get_count(&keys);
    dictionary->reader = fj_make_key_reader(keys, false);
    int status = count == 0 ? FJ_OK : try_hashing(call, dictionary, needs_counts, progress);
    if (status || count == 0 || dictionary->size != 0)
        return status;
    FJ_SMALL_BUFFER(buffer, 2048);
    void *memory = fj_small_buffer_allocate(&buffer, count, fj_get_type_size(keys.type));
    if (!memory)
        return FJ_ENOMEM;
    key_copy copy = {&dictionary->reader.view, fj_array_of(memory, count, keys.type)};
    status = fj_run(call, &(fj_job){.end = count,
                                    .leaf = copy_keys,
                                    .ctx = &copy,
                                    .progress = fj_slice_progress(progress, 0.25, 0.35),
                                    .cost_ns = 0.7F});
    return status ? status
                  : sort_and_deduplicate(call, dictionary, copy.target, nullptr, needs_counts,
                                         fj_slice_progress(progress, 0.35, 1));
}
