/* fj_sort_with: a parallel merge sort. It sorts chunks serially, then merges pairs of runs in
 * passes. Each pass is split into equal chunks of its output by binary search (Merge Path).
 *
 * The leaves of a job write disjoint ranges, and read only what earlier jobs wrote, so there is no
 * hand-off inside a job to annotate for ThreadSanitizer. */
#include <fj/sort.h>

#include "algos/common/arena.h"
#include "algos/sort/comparison/merge.h"
#include "algos/sort/indirect/permute.h"
#include "algos/sort/keys/sorter.h"

enum { MIN_CHUNK_LENGTH = 32, SHORT_CHUNK_LENGTH = 512, MAX_CHUNK_LENGTH = 2048 };

typedef struct merge_sort {
    fj_call *call;
    fj_comparator comparator;
    uintptr_t site;
    size_t count, chunk_count;
    size_t chunk_length; /* a power of two */
    fj_merge_buffers *buffers;
    bool sorts_chunks_into_scratch;
    size_t run_length;           /* of the current pass's input */
    size_t *left_splits;         /* per output chunk: the left run's elements that precede it */
    atomic_bool is_inconsistent; /* relaxed: the end of the job publishes it */
} merge_sort;

static int sort_chunks(size_t begin, size_t end, void *ctx)
{
    const merge_sort *sort = ctx;
    for (size_t chunk = begin; chunk < end; chunk++) {
        size_t first = chunk * sort->chunk_length, offset = first * sort->comparator.element_size;
        fj_merge_sort(
            &sort->comparator, sort->buffers->source + offset, sort->buffers->target + offset,
            FJ_MIN_OF(sort->count - first, sort->chunk_length), sort->sorts_chunks_into_scratch);
    }
    return FJ_OK;
}

/* The two runs whose merge contains an output chunk. */
typedef struct merge_path {
    const char *left, *right;
    size_t left_count, right_count;
    size_t diagonal; /* the index in that merge at which the chunk begins */
} merge_path;

static merge_path get_merge_path(const merge_sort *sort, size_t chunk)
{
    size_t size = sort->comparator.element_size, index = chunk * sort->chunk_length;
    size_t diagonal = index & (2 * sort->run_length - 1), first = index - diagonal;
    size_t left_count = FJ_MIN_OF(sort->count - first, sort->run_length);
    size_t right_count = FJ_MIN_OF(sort->count - first - left_count, sort->run_length);
    const char *left = sort->buffers->source + first * size;
    return (merge_path){left, left + left_count * size, left_count, right_count, diagonal};
}

static int find_splits(size_t begin, size_t end, void *ctx)
{
    const merge_sort *sort = ctx;
    size_t size = sort->comparator.element_size;
    for (size_t chunk = begin; chunk < end; chunk++) {
        merge_path path = get_merge_path(sort, chunk);
        size_t low = path.diagonal - FJ_MIN_OF(path.diagonal, path.right_count);
        size_t high = FJ_MIN_OF(path.diagonal, path.left_count);
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (fj_is_inversion(&sort->comparator, path.left + middle * size,
                                path.right + (path.diagonal - middle - 1) * size))
                high = middle;
            else
                low = middle + 1;
        }
        sort->left_splits[chunk] = low;
    }
    return FJ_OK;
}

/* The merge that writes `chunk`. It is empty after the last chunk, or if the splits decrease. */
static fj_merge get_chunk_merge(merge_sort *sort, size_t chunk)
{
    const char *source = sort->buffers->source;
    const fj_merge empty = {{source, source, source, source}, sort->buffers->target};
    if (chunk == sort->chunk_count)
        return empty;
    merge_path path = get_merge_path(sort, chunk);
    size_t total = path.left_count + path.right_count, size = sort->comparator.element_size;
    size_t end = FJ_MIN_OF(path.diagonal + sort->chunk_length, total);
    size_t left = sort->left_splits[chunk];
    size_t left_end = end == total ? path.left_count : sort->left_splits[chunk + 1];
    size_t right = path.diagonal - left, right_end = end - left_end;
    if (left > left_end || right > right_end) {
        atomic_store_explicit(&sort->is_inconsistent, true, memory_order_relaxed);
        return empty;
    }
    return (fj_merge){{path.left + left * size, path.left + left_end * size,
                       path.right + right * size, path.right + right_end * size},
                      sort->buffers->target + chunk * sort->chunk_length * size};
}

static int merge_chunk_pairs(size_t begin, size_t end, void *ctx)
{
    merge_sort *sort = ctx;
    for (size_t pair = begin; pair < end; pair++)
        fj_merge_interleaved(&sort->comparator, get_chunk_merge(sort, 2 * pair),
                             get_chunk_merge(sort, 2 * pair + 1));
    return FJ_OK;
}

/* All jobs count comparisons as their elements, so they share the comparator's tuner site. The
 * initial cost is a cheap comparator's, so that a short first sort starts no thread. */
static int run_comparison_job(merge_sort *sort, fj_range_fn leaf, size_t count,
                              size_t comparisons_per_index, fj_progress_range progress)
{
    return fj_run(sort->call, &(fj_job){.end = count,
                                        .leaf = leaf,
                                        .ctx = sort,
                                        .site = sort->site,
                                        .cost_ns = 4,
                                        .elements_per_index = comparisons_per_index,
                                        .progress = progress});
}

/* Only a complete pass swaps the buffers. */
static int run_passes(merge_sort *sort, fj_progress_range progress)
{
    size_t level = (size_t)__builtin_ctzll(sort->chunk_length);
    size_t level_count = 64 - (size_t)__builtin_clzll(sort->count - 1);
    double level_fraction = 1 / (double)level_count;
    /* The last pass must write to the caller's array. */
    sort->sorts_chunks_into_scratch = (level_count - level) % 2;
    int status =
        run_comparison_job(sort, sort_chunks, sort->chunk_count, sort->chunk_length * level,
                           fj_slice_progress(progress, 0, (double)level * level_fraction));
    if (!status && sort->sorts_chunks_into_scratch)
        fj_swap_merge_buffers(sort->buffers);
    for (; level < level_count && !status && !sort->is_inconsistent; level++) {
        fj_progress_range pass = fj_slice_progress(progress, (double)level * level_fraction,
                                                   (double)(level + 1) * level_fraction);
        sort->run_length = (size_t)1 << level;
        /* Branch mispredictions make a comparison in a binary search four times as expensive. */
        status = run_comparison_job(sort, find_splits, sort->chunk_count, 4 * level,
                                    fj_slice_progress(pass, 0, 0));
        if (!status)
            status = run_comparison_job(sort, merge_chunk_pairs, fj_div_up(sort->chunk_count, 2),
                                        2 * sort->chunk_length, pass);
        if (!status && !sort->is_inconsistent)
            fj_swap_merge_buffers(sort->buffers);
    }
    return status;
}

/* Each thread should get several pairs of chunks. Otherwise it parks while others finish a pass. */
static size_t choose_chunk_length(const fj_call *call, uintptr_t site, size_t count)
{
    size_t length = MIN_CHUNK_LENGTH;
    while (length < MAX_CHUNK_LENGTH && length * 16 <= count)
        length *= 2;
    if (length <= SHORT_CHUNK_LENGTH)
        return length;
    size_t thread_count =
        fj_get_useful_thread_count(call, &(fj_job){.end = count, .site = site, .cost_ns = 4});
    while (length > SHORT_CHUNK_LENGTH && length * 16 * thread_count > count)
        length /= 2;
    return length;
}

/* Returns the scratch array. */
static char *assign_arrays(merge_sort *sort, fj_arena *arena)
{
    sort->left_splits = fj_arena_allocate(arena, sort->chunk_count, sizeof(size_t));
    return fj_arena_allocate(arena, sort->count, sort->comparator.element_size);
}

static int sort_directly(fj_call *call, char *elements, size_t count, fj_comparator comparator,
                         uintptr_t site, fj_progress_range progress)
{
    merge_sort sort = {call, comparator, site, count,
                       .chunk_length = choose_chunk_length(call, site, count)};
    sort.chunk_count = fj_div_up(count, sort.chunk_length);
    FJ_SMALL_BUFFER(memory, FJ_SORT_STACK_BUFFER_BYTES);
    fj_arena arena = {};
    assign_arrays(&sort, &arena);
    if (!fj_arena_reserve(&arena, &memory))
        return FJ_ENOMEM;
    char *scratch = assign_arrays(&sort, &arena);
    if (sort.chunk_count == 1) {
        fj_merge_sort(&comparator, elements, scratch, count, false);
        return FJ_OK;
    }
    FJ_SCOPED_MERGE_BUFFERS buffers = {elements, elements, scratch,
                                       count * comparator.element_size};
    sort.buffers = &buffers;
    return run_passes(&sort, progress);
}

/* ---- Large elements: sort their indices, then permute them once ---- */

typedef struct indirect_comparator {
    fj_comparator direct;
    const char *elements;
} indirect_comparator;

static int compare_indexed(const void *a, const void *b, void *ctx)
{
    const indirect_comparator *comparator = ctx;
    const fj_comparator *direct = &comparator->direct;
    return direct->compare(comparator->elements + *(const uint64_t *)a * direct->element_size,
                           comparator->elements + *(const uint64_t *)b * direct->element_size,
                           direct->ctx);
}

static int fill_identity_permutation(size_t begin, size_t end, void *ctx)
{
    uint64_t *indices = ctx;
    for (size_t i = begin; i < end; i++)
        indices[i] = i;
    return FJ_OK;
}

static int sort_indirectly(fj_call *call, const fj_sort_payload *payload, fj_comparator comparator,
                           uintptr_t site)
{
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    uint64_t *indices = fj_small_buffer_allocate(&buffer, payload->count, sizeof *indices);
    if (!indices)
        return FJ_ENOMEM;
    int status = fj_run(call, &(fj_job){.end = payload->count,
                                        .leaf = fill_identity_permutation,
                                        .ctx = indices,
                                        .cost_ns = 0.3F,
                                        .progress = {.after = 1}});
    indirect_comparator indirect = {comparator, payload->records};
    if (!status)
        status = sort_directly(call, (char *)indices, payload->count,
                               (fj_comparator){compare_indexed, &indirect, sizeof *indices}, site,
                               (fj_progress_range){.after = 0.2F});
    return status ? status
                  : fj_permute_payload(call, payload, indices, UINT64_MAX,
                                       (fj_progress_range){.before = 0.8F});
}

static int compare_reversed(const void *a, const void *b, void *ctx)
{
    const fj_comparator *ascending = ctx;
    return ascending->compare(b, a, ascending->ctx);
}

int fj_sort_with(void *base, size_t count, size_t size,
                 int (*compare)(const void *a, const void *b, void *ctx), void *ctx,
                 const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    fj_sort_payload payload = {base, count, size, nullptr};
    int status = fj_call_begin(&call, "fj_sort_with", opts, FJ_ANY_ORDER | FJ_DESCENDING);
    if (status || (status = fj_check_payload(&call, &payload, "base", "size")))
        return status;
    if (!compare)
        return fj_call_fail(&call, FJ_EINVAL, "compare is NULL");
    if (count < 2)
        return FJ_OK;
    fj_comparator ascending = {compare, ctx, size}, comparator = ascending;
    if (call.flags & FJ_DESCENDING)
        comparator = (fj_comparator){compare_reversed, &ascending, size};
    uintptr_t site = (uintptr_t)compare;
    status = size > FJ_MAX_MERGE_ELEMENT_SIZE
                 ? sort_indirectly(&call, &payload, comparator, site)
                 : sort_directly(&call, base, count, comparator, site, (fj_progress_range){});
    return fj_call_end(&call, status);
}
