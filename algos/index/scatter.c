/* fj_scatter_values(): each target has one owner, which stores its values in input order. So the
 * later of two values for one index wins, with no atomic operation.
 *
 * A few threads each read all indices, and select those of their own range. More threads first
 * partition tiles of the input by owner, as in propagation blocking (Beamer et al.). Indices that
 * repeat often go to priority_scatter.c instead. */
#include "algos/common/arena.h"
#include "algos/index/arguments.h"
#include "algos/index/priority_scatter.h"
#include "algos/sort/indirect/weak_order_key.h"

enum {
    TILE_LENGTH = 1024,
    PREFETCH_DISTANCE = 32, /* in elements */
    MAX_SELECTING_THREAD_COUNT = 8,
    SELECTION_ROUND_LENGTH = 1 << 21, /* bounds the cancellation latency */
    TILES_PER_THREAD = 16,
    MAX_PARTITION_COUNT = 128,
    RECENT_INDEX_COUNT = 1024
};

typedef struct scatter_state {
    fj_scatter_args args;
    size_t element_size;
    size_t partition_count;
    size_t round_begin, round_end;
    /* For each partitioned tile of a round: */
    uint64_t *targets;
    char *elements;
    uint16_t *partition_ends;
} scatter_state;

typedef struct store_list {
    const uint64_t *targets;
    const char *elements;
    size_t count;
} store_list;

static void store_all(const fj_array *out, store_list list, bool should_prefetch)
{
    fj_copy_indexed(out, FJ_OUTPUT, (fj_index_list){list.targets, list.count, true},
                    (char *)list.elements, should_prefetch);
}

typedef struct tile_buffer {
    uint64_t targets[TILE_LENGTH], elements[TILE_LENGTH];
} tile_buffer;

/* The tile of the round that starts at input element `begin`. */
static store_list read_tile(const scatter_state *state, size_t begin, tile_buffer *buffer)
{
    const fj_array *index = &state->args.index, *values = &state->args.values;
    size_t count = FJ_MIN_OF(state->round_end - begin, TILE_LENGTH);
    return (store_list){
        fj_read_block(index, begin, count, FJ_U64, buffer->targets),
        fj_read_block_unaligned(values, begin, count, values->type, buffer->elements),
        .count = count};
}

/* ---- One thread ---- */

static int store_in_order(size_t begin, size_t end, void *ctx)
{
    const scatter_state *state = ctx;
    for (tile_buffer buffer; begin < end; begin += TILE_LENGTH) {
        size_t count = FJ_MIN_OF(end - begin, TILE_LENGTH);
        const void *elements = fj_read_block_unaligned(&state->args.values, begin, count,
                                                       state->args.values.type, buffer.elements);
        fj_copy_indexed(&state->args.out, FJ_OUTPUT,
                        fj_read_index_list(&state->args.index, begin, count, buffer.targets),
                        (void *)elements, state->args.is_scattered);
    }
    return FJ_OK;
}

/* ---- Selecting ---- */

/* Stores the entries of `list` at the first list.count `offsets`. `size` is a constant. */
[[gnu::always_inline]] static inline void store_selected(const fj_array *out, store_list list,
                                                         const uint64_t *offsets, size_t size)
{
    char *data = out->data;
    ptrdiff_t stride = out->stride;
    for (size_t i = 0; i < list.count; i++) {
        if (i + PREFETCH_DISTANCE < list.count)
            __builtin_prefetch(
                data + (ptrdiff_t)list.targets[offsets[i + PREFETCH_DISTANCE]] * stride, 1);
        memcpy(data + (ptrdiff_t)list.targets[offsets[i]] * stride,
               list.elements + offsets[i] * size, size);
    }
}

/* `out` has one row. */
static int store_target_ranges(size_t begin, size_t end, void *ctx)
{
    const scatter_state *state = ctx;
    if (end - begin == state->partition_count)
        return store_in_order(state->round_begin, state->round_end, ctx);
    const struct fj_weak_order_kernels *kernels =
        fj_make_key_reader(state->args.index, false).kernels;
    size_t range_length = fj_div_up(state->args.target_count, state->partition_count);
    for (size_t first = state->round_begin; first < state->round_end; first += TILE_LENGTH) {
        tile_buffer buffer;
        store_list list = read_tile(state, first, &buffer);
        uint64_t offsets[TILE_LENGTH];
        list.count = kernels->find_in_range(list.targets, list.count, begin * range_length,
                                            (end - begin) * range_length, offsets);
        if (state->element_size == 8)
            store_selected(&state->args.out, list, offsets, 8);
        else if (state->element_size == 4)
            store_selected(&state->args.out, list, offsets, 4);
        else if (state->element_size == 2)
            store_selected(&state->args.out, list, offsets, 2);
        else
            store_selected(&state->args.out, list, offsets, 1);
    }
    return FJ_OK;
}

/* ---- Partitioning ---- */

/* Hashing balances any range of targets. Elements of one cache line mostly share an owner. */
static size_t get_partition(uint64_t target, unsigned line_shift, size_t partition_count)
{
    return ((target >> line_shift) * UINT64_C(0x9e3779b97f4a7c15) >> 32) * partition_count >> 32;
}

/* Also drops a value that a direct-mapped cache shows to be overwritten later in the tile, so that
 * a frequent index does not overload its owner. Those go to one more partition, which is last. */
static void partition_tile(const scatter_state *state, size_t tile)
{
    tile_buffer buffer;
    store_list list = read_tile(state, state->round_begin + tile * TILE_LENGTH, &buffer);
    size_t size = state->element_size, partition_count = state->partition_count;
    unsigned line_shift = (unsigned)(__builtin_ctz(FJ_CACHE_LINE) - __builtin_ctzll(size));
    uint64_t recent_targets[RECENT_INDEX_COUNT], positions[TILE_LENGTH];
    memset(recent_targets, 0xff, sizeof recent_targets);
    uint16_t cursors[MAX_PARTITION_COUNT + 2] = {};
    for (size_t i = list.count; i-- > 0;) {
        uint64_t target = list.targets[i], *recent = &recent_targets[target % RECENT_INDEX_COUNT];
        size_t partition = get_partition(target, line_shift, partition_count);
        positions[i] = partition + ((partition_count - partition) & -(size_t)(*recent == target));
        *recent = target;
        cursors[positions[i] + 1]++;
    }
    for (size_t partition = 1; partition <= partition_count; partition++)
        cursors[partition] += cursors[partition - 1];
    uint64_t *targets = state->targets + tile * TILE_LENGTH;
    for (size_t i = 0; i < list.count; i++) {
        positions[i] = cursors[positions[i]]++;
        targets[positions[i]] = list.targets[i];
    }
    fj_array elements = fj_array_of(state->elements + tile * TILE_LENGTH * size, list.count,
                                    state->args.values.type);
    list.targets = positions;
    store_all(&elements, list, false);
    memcpy(state->partition_ends + tile * partition_count, cursors,
           partition_count * sizeof *cursors);
}

static int partition_tiles(size_t begin, size_t end, void *ctx)
{
    for (size_t tile = begin; tile < end; tile++)
        partition_tile(ctx, tile);
    return FJ_OK;
}

/* Partitions [begin, end) are adjacent in each tile. */
static store_list get_partition_list(const scatter_state *state, size_t tile, size_t begin,
                                     size_t end)
{
    const uint16_t *ends = state->partition_ends + tile * state->partition_count;
    size_t offset = begin == 0 ? 0 : ends[begin - 1], first = tile * TILE_LENGTH + offset;
    return (store_list){state->targets + first, state->elements + first * state->element_size,
                        .count = ends[end - 1] - offset};
}

/* A tile has too few entries of one partition to prefetch their targets, so they are batched. */
[[gnu::always_inline]] static inline void store_in_batches(const scatter_state *state, size_t begin,
                                                           size_t end, size_t size)
{
    enum { PREFETCH_TILE_COUNT = 8 };
    size_t tile_count = fj_div_up(state->round_end - state->round_begin, TILE_LENGTH);
    tile_buffer buffer;
    store_list batch = {buffer.targets, (const char *)buffer.elements};
    for (size_t tile = 0; tile < tile_count; tile++) {
        if (tile + 2 * PREFETCH_TILE_COUNT < tile_count) {
            __builtin_prefetch(state->partition_ends +
                               (tile + 2 * PREFETCH_TILE_COUNT) * state->partition_count + begin);
            store_list next = get_partition_list(state, tile + PREFETCH_TILE_COUNT, begin, end);
            fj_prefetch_range(next.targets, 0, 2 * FJ_CACHE_LINE, FJ_PREFETCH_L1);
            fj_prefetch_range(next.elements, 0, 2 * FJ_CACHE_LINE, FJ_PREFETCH_L1);
        }
        store_list list = get_partition_list(state, tile, begin, end);
        if (batch.count + list.count > TILE_LENGTH) {
            store_all(&state->args.out, batch, state->args.is_scattered);
            batch.count = 0;
        }
        for (size_t i = 0; i < list.count; i++, batch.count++) {
            buffer.targets[batch.count] = list.targets[i];
            memcpy((char *)buffer.elements + batch.count * size, list.elements + i * size, size);
        }
    }
    store_all(&state->args.out, batch, state->args.is_scattered);
}

static int store_partitions(size_t begin, size_t end, void *ctx)
{
    const scatter_state *state = ctx;
    if (state->element_size == 8)
        store_in_batches(state, begin, end, 8);
    else if (state->element_size == 4)
        store_in_batches(state, begin, end, 4);
    else if (state->element_size == 2)
        store_in_batches(state, begin, end, 2);
    else
        store_in_batches(state, begin, end, 1);
    return FJ_OK;
}

static void assign_arrays(scatter_state *state, fj_arena *arena, size_t tile_count)
{
    state->targets = fj_arena_allocate(arena, tile_count * TILE_LENGTH, sizeof *state->targets);
    state->elements = fj_arena_allocate(arena, tile_count * TILE_LENGTH, state->element_size);
    state->partition_ends =
        fj_arena_allocate(arena, tile_count * state->partition_count, sizeof(uint16_t));
}

/* ---- The rounds ---- */

static int run_round(fj_call *call, scatter_state *state, fj_progress_range progress)
{
    size_t count = state->round_end - state->round_begin;
    fj_job stores = {.end = state->partition_count,
                     .leaf = store_target_ranges,
                     .ctx = state,
                     .elements_per_index = fj_div_up(count, state->partition_count),
                     .progress = progress,
                     .cost_ns = 2};
    if (!state->targets)
        return fj_run(call, &stores);
    int status = fj_run(call, &(fj_job){.end = fj_div_up(count, TILE_LENGTH),
                                        .leaf = partition_tiles,
                                        .ctx = state,
                                        .elements_per_index = TILE_LENGTH,
                                        .progress = fj_slice_progress(progress, 0, 0.5),
                                        .cost_ns = 3});
    stores.leaf = store_partitions;
    stores.progress = fj_slice_progress(progress, 0.5, 1);
    return status ? status : fj_run(call, &stores);
}

/* Selecting costs as much as a store that hits a cache, and partitioning ten times as much. */
static size_t limit_thread_count(const fj_call *call, const scatter_state *state,
                                 size_t thread_count)
{
    enum { MIN_CACHED_THREAD_COUNT = 16 };
    size_t count = fj_view_get_count(&state->args.index);
    fj_cache_sizes caches = fj_get_cache_sizes(count);
    bool is_cached = !state->args.is_scattered ||
                     state->args.target_count * state->element_size <= caches.l3 / 4;
    return is_cached && thread_count < MIN_CACHED_THREAD_COUNT && call->opts->grain == 0
               ? 1
               : thread_count;
}

/* Each target's first update invalidates a cache line on other cores, which its repeats must
 * amortize. Partitioning is the slower alternative, so it takes fewer. */
static bool should_use_priorities(const fj_scatter_args *args, size_t thread_count)
{
    size_t count = fj_view_get_count(&args->index);
    size_t min_values_per_target = thread_count > MAX_SELECTING_THREAD_COUNT ? 16 : 64;
    return thread_count > 1 && count <= UINT32_MAX &&
           args->target_count <= count / min_values_per_target;
}

static int run_scatter(fj_call *call, scatter_state *state)
{
    size_t count = fj_view_get_count(&state->args.index), round_length = SELECTION_ROUND_LENGTH;
    /* No job runs at this site, so the tuner never replaces cost_ns. */
    size_t thread_count = fj_get_useful_thread_count(call, &(fj_job){.end = count,
                                                                     .site = (uintptr_t)run_scatter,
                                                                     .block = TILE_LENGTH,
                                                                     .cost_ns = 1});
    int status = FJ_OK;
    if (should_use_priorities(&state->args, thread_count) &&
        fj_try_priority_scatter(call, &state->args, &status))
        return status;
    thread_count = limit_thread_count(call, state, thread_count);
    FJ_HEAP_BUFFER(buffer);
    if (thread_count > MAX_SELECTING_THREAD_COUNT) {
        state->partition_count = FJ_MIN_OF(2 * thread_count, MAX_PARTITION_COUNT);
        size_t tile_count =
            FJ_MIN_OF(thread_count * TILES_PER_THREAD, fj_div_up(count, TILE_LENGTH));
        fj_arena arena = {};
        assign_arrays(state, &arena, tile_count);
        if (fj_arena_reserve(&arena, &buffer)) {
            assign_arrays(state, &arena, tile_count);
            round_length = tile_count * TILE_LENGTH;
        }
    }
    if (!state->targets)
        state->partition_count =
            state->args.out.rows == 1 ? FJ_MIN_OF(thread_count, MAX_SELECTING_THREAD_COUNT) : 1;
    for (size_t begin = 0; !status && begin < count; begin = state->round_end) {
        state->round_begin = begin;
        state->round_end = begin + FJ_MIN_OF(count - begin, round_length);
        status = run_round(call, state,
                           fj_slice_progress((fj_progress_range){}, (double)begin / (double)count,
                                             (double)state->round_end / (double)count));
    }
    return status;
}

int fj_scatter_values(fj_array values, fj_array index, fj_array out, const fj_opts *opts)
{
    static const char *const names[] = {"values", "index", "out"};
    FJ_SCOPED_CALL call;
    size_t target_count;
    int status = fj_call_begin(&call, "fj_scatter_values", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_index_views(&call, names, &values, &index, &out)) ||
        (status = fj_check_index_type(&call, &index)) ||
        (status = fj_check_same_type(&call, "out", &out, "values", &values)) ||
        (status = fj_check_equal_counts(&call, "values", &values, "index", &index)) ||
        (status = fj_check_index_range(&call, &index, "out", &out, &target_count)))
        return fj_call_end(&call, status);
    size_t l2_size = fj_get_cache_sizes(fj_view_get_count(&index)).l2;
    bool is_scattered = fj_has_scattered_indices(&out, &index, target_count, 2 * l2_size);
    scatter_state state = {{values, index, out, target_count, is_scattered},
                           fj_get_type_size(values.type)};
    return fj_call_end(&call, run_scatter(&call, &state));
}
