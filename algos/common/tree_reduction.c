/* A software combining tree. The job's indices are groups of 2^k blocks. A leaf splits its range of
 * groups into maximal subtrees, reduces each serially, and combines upward: the first child to
 * arrive at a node leaves its accumulator there, and the second combines both and continues. No
 * thread waits. */
#include "algos/common/tree_reduction.h"

#include <string.h>

#include "algos/common/arena.h"
#include "algos/simd/prefetch.h"

enum {
    MAX_GROUPS = 4096,
    MAX_STACK_GROUPS = 128,
    TARGET_GROUP_NS = 10000, /* built-in work gains nothing from shorter groups */
    MAX_SHORT_JOB_NS = 100000,
    MAX_FREE_LIST_LENGTH = 16,
    MIN_CALLBACK_SLOTS = 16, /* a user's callback may be slower than its last measurement */
};

enum { LEFT_ARRIVED = 1, RIGHT_ARRIVED = 2 };

/* The heap accumulators of one slot. */
typedef struct accumulator_cache {
    alignas(FJ_CACHE_LINE) void *free_list; /* linked through the first bytes of each */
    unsigned free_count;
    void *pending; /* with append_blocks: covers groups [pending_begin, pending_end) */
    size_t pending_begin, pending_end;
} accumulator_cache;

typedef struct tree_state {
    alignas(FJ_CACHE_LINE) fj_tree_reduction reduction;
    fj_call *call;
    size_t group_count; /* in each tree */
    unsigned group_size_log2;
    /* By a subtree's first group: its accumulator, or a pointer to it if there are caches. */
    char *node_values;
    size_t node_size;
    /* By the first group of a node's right child. Entry 0 is set when a single tree is complete. */
    _Atomic unsigned char *arrivals;
    accumulator_cache *caches; /* by slot; nullptr if accumulators are inline */
} tree_state;

static size_t get_lowest_bit(size_t value)
{
    return value & -value;
}

static size_t get_highest_bit(size_t value)
{
    return (size_t)1 << (63 - __builtin_clzll(value));
}

/* ---- Accumulator storage. `cache` is nullptr if accumulators are inline. ---- */

static void *allocate_accumulator(const tree_state *state, accumulator_cache *cache)
{
    void *accumulator = cache->free_list;
    if (!accumulator)
        return fj_allocate_scratch(1, FJ_MAX_OF(state->reduction.accumulator_size, sizeof(void *)));
    memcpy(&cache->free_list, accumulator, sizeof(void *));
    cache->free_count--;
    return accumulator;
}

static void free_accumulator(accumulator_cache *cache, void *accumulator)
{
    if (!cache)
        return;
    if (cache->free_count == MAX_FREE_LIST_LENGTH) {
        fj_free_scratch(accumulator);
        return;
    }
    memcpy(accumulator, &cache->free_list, sizeof(void *));
    cache->free_list = accumulator;
    cache->free_count++;
}

/* Destroys and frees `accumulator`, which may be nullptr. */
static void delete_accumulator(const tree_state *state, accumulator_cache *cache, void *accumulator)
{
    if (!accumulator)
        return;
    if (state->reduction.destroy)
        state->reduction.destroy(state->reduction.ctx, accumulator);
    free_accumulator(cache, accumulator);
}

static void finalize_root(const tree_state *state, accumulator_cache *cache, size_t tree,
                          void *accumulator)
{
    state->reduction.finalize(state->reduction.ctx, tree, accumulator);
    free_accumulator(cache, accumulator);
}

static void *get_node_value(const tree_state *state, size_t node)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): every caller has node_values */
    void *storage = state->node_values + node * state->node_size;
    return state->caches ? *(void **)storage : storage;
}

static void set_node_pointer(const tree_state *state, size_t node, void *accumulator)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every caller has node_values */
    ((void **)state->node_values)[node] = accumulator;
}

/* ---- Subtrees ---- */

/* Reduces blocks [first_block, first_block + block_count) serially, in the shape of the tree. On
 * failure it deletes `accumulator`. */
static int reduce_subtree(const tree_state *state, accumulator_cache *cache, size_t tree,
                          size_t first_block, size_t block_count, void *accumulator)
{
    const fj_tree_reduction *reduction = &state->reduction;
    alignas(FJ_CACHE_LINE) char inline_storage[FJ_MAX_INLINE_ACCUMULATOR_SIZE];
    /* The scheduler polls only between groups, and a user's block may take any time. */
    bool should_poll = reduction->cost_ns == 0 && state->group_size_log2 != 0;
    int status = reduction->reduce_block(reduction->ctx, tree, first_block, accumulator);
    for (size_t left_count = 1; left_count < block_count && !status; left_count *= 2) {
        if (should_poll && (status = fj_call_poll(state->call)))
            break;
        void *right = cache ? allocate_accumulator(state, cache) : inline_storage;
        size_t right_block = first_block + left_count;
        size_t right_count = FJ_MIN_OF(left_count, block_count - left_count);
        if (!right)
            status = FJ_ENOMEM;
        else if (right_count > 1)
            status = reduce_subtree(state, cache, tree, right_block, right_count, right);
        else if ((status = reduction->reduce_block(reduction->ctx, tree, right_block, right)))
            delete_accumulator(state, cache, right);
        if (status)
            break;
        status = reduction->combine(reduction->ctx, tree, accumulator, right);
        free_accumulator(cache, right);
    }
    if (status)
        delete_accumulator(state, cache, accumulator);
    return status;
}

/* The group count of the largest subtree that begins at `group` and ends by `end`. At the tree's
 * right edge it is rounded up to a power of two. */
static size_t get_subtree_size(const tree_state *state, size_t group, size_t end)
{
    size_t size = get_highest_bit(end == state->group_count ? 2 * (end - group) - 1 : end - group);
    return group == 0 ? size : FJ_MIN_OF(size, get_lowest_bit(group));
}

static size_t count_blocks(const tree_state *state, size_t first_group, size_t group_count)
{
    return FJ_MIN_OF(group_count << state->group_size_log2,
                     state->reduction.block_count - (first_group << state->group_size_log2));
}

/* With append_blocks, either node may have no accumulator. On failure both are deleted. */
static int combine_nodes(const tree_state *state, accumulator_cache *cache, size_t tree,
                         size_t left_node, size_t right_node)
{
    void *left = get_node_value(state, left_node), *right = get_node_value(state, right_node);
    if (!left)
        set_node_pointer(state, left_node, right);
    if (!left || !right)
        return FJ_OK;
    int status = state->reduction.combine(state->reduction.ctx, tree, left, right);
    free_accumulator(cache, right);
    if (status)
        delete_accumulator(state, cache, left);
    return status;
}

/* Returns whether the sibling arrived first. */
static bool arrive_at_node(_Atomic unsigned char *arrivals, unsigned char side)
{
    fj_annotate_release((const void *)arrivals);
    /* Pairs with the sibling's addition: the first releases its value, the second acquires it. */
    if (atomic_fetch_add_explicit(arrivals, side, memory_order_acq_rel) == 0)
        return false;
    fj_annotate_acquire((const void *)arrivals);
    return true;
}

/* Continues from the complete subtree of `size` groups at `group`. */
static int combine_upward(const tree_state *state, accumulator_cache *cache, size_t tree,
                          size_t group, size_t size)
{
    size_t root = tree * state->group_count;
    for (; size < state->group_count; size *= 2) {
        size_t left = group & ~size, right = group | size;
        if (right >= state->group_count)
            continue;
        if (!arrive_at_node(&state->arrivals[root + right],
                            group == left ? LEFT_ARRIVED : RIGHT_ARRIVED))
            return FJ_OK;
        int status = combine_nodes(state, cache, tree, root + left, root + right);
        if (status)
            return status;
        group = left;
    }
    if (state->reduction.tree_count == 1) /* Relaxed: the caller reads it after joining. */
        atomic_store_explicit(&state->arrivals[0], RIGHT_ARRIVED, memory_order_relaxed);
    else
        finalize_root(state, cache, tree, get_node_value(state, root));
    return FJ_OK;
}

static int reduce_groups(size_t begin, size_t end, void *ctx)
{
    const tree_state *state = ctx;
    accumulator_cache *cache = state->caches ? &state->caches[fj_slot()] : nullptr;
    alignas(FJ_CACHE_LINE) char inline_storage[FJ_MAX_INLINE_ACCUMULATOR_SIZE];
    size_t tree = state->reduction.tree_count == 1 ? 0 : begin / state->group_count;
    while (begin < end) {
        size_t root = tree * state->group_count, group = begin - root;
        size_t size = get_subtree_size(state, group, FJ_MIN_OF(end - root, state->group_count));
        void *accumulator = cache                ? allocate_accumulator(state, cache)
                            : state->node_values ? get_node_value(state, begin)
                                                 : inline_storage;
        if (!accumulator)
            return FJ_ENOMEM;
        int status = reduce_subtree(state, cache, tree, group << state->group_size_log2,
                                    count_blocks(state, group, size), accumulator);
        if (status)
            return status;
        if (state->node_values) {
            if (cache)
                set_node_pointer(state, begin, accumulator);
            if ((status = combine_upward(state, cache, tree, group, size)))
                return status;
        } else {
            finalize_root(state, cache, tree, accumulator);
        }
        begin += FJ_MIN_OF(size, state->group_count - group);
        tree += begin == root + state->group_count;
    }
    return FJ_OK;
}

/* ---- Short built-in jobs ----
 *
 * Each arrival at a node may move a cache line between cores, which a job of a few microseconds
 * cannot amortize. Its leaves store one packed value for each group, and the caller combines them.
 */

static int store_group_values(size_t begin, size_t end, void *ctx)
{
    const tree_state *state = ctx;
    fj_prefetch_range(state->reduction.ctx, 0, 4 * FJ_CACHE_LINE, FJ_PREFETCH_L1);
    int status = FJ_OK;
    for (size_t group = begin; group < end && !status; group++)
        status = reduce_subtree(state, nullptr, 0, group << state->group_size_log2,
                                count_blocks(state, group, 1), get_node_value(state, group));
    return status;
}

static int run_short_job(tree_state *state, fj_job *job, void *storage)
{
    state->node_values = storage;
    state->node_size = state->reduction.accumulator_size;
    job->leaf = store_group_values;
    int status = fj_run(state->call, job);
    fj_prefetch_range(storage, 0, state->group_count * state->node_size, FJ_PREFETCH_L1);
    for (size_t size = 1; size < state->group_count; size *= 2)
        for (size_t left = 0; left + size < state->group_count && !status; left += 2 * size)
            status = state->reduction.combine(state->reduction.ctx, 0, get_node_value(state, left),
                                              get_node_value(state, left + size));
    if (!status)
        finalize_root(state, nullptr, 0, storage);
    return status;
}

/* ---- With append_blocks ---- */

/* The first subtree of the pending range carries its accumulator, and the others have none. */
static int flush_pending(const tree_state *state, accumulator_cache *cache)
{
    void *accumulator = cache->pending;
    if (!accumulator)
        return FJ_OK;
    cache->pending = nullptr;
    int status = FJ_OK;
    for (size_t group = cache->pending_begin; group < cache->pending_end && !status;) {
        size_t size = get_subtree_size(state, group, cache->pending_end);
        set_node_pointer(state, group, accumulator);
        status = combine_upward(state, cache, 0, group, size);
        group += size;
        accumulator = nullptr;
    }
    return status;
}

static int append_groups(size_t begin, size_t end, void *ctx)
{
    const tree_state *state = ctx;
    accumulator_cache *cache = &state->caches[fj_slot()];
    int status = cache->pending_end == begin ? FJ_OK : flush_pending(state, cache);
    if (status)
        return status;
    bool is_first = !cache->pending;
    if (is_first) {
        cache->pending = allocate_accumulator(state, cache);
        if (!cache->pending)
            return FJ_ENOMEM;
        cache->pending_begin = begin;
    }
    cache->pending_end = end;
    return state->reduction.append_blocks(state->reduction.ctx, begin << state->group_size_log2,
                                          count_blocks(state, begin, end - begin), cache->pending,
                                          is_first);
}

static int flush_slots(size_t begin, size_t end, void *ctx)
{
    const tree_state *state = ctx;
    int status = FJ_OK;
    for (size_t slot = begin; slot < end && !status; slot++)
        status = flush_pending(state, &state->caches[slot]);
    return status;
}

static int flush_all_slots(tree_state *state, unsigned slot_count)
{
    size_t size = FJ_MAX_OF(state->reduction.accumulator_size, FJ_MAX_INLINE_ACCUMULATOR_SIZE);
    return fj_run(state->call,
                  &(fj_job){.end = slot_count,
                            .leaf = flush_slots,
                            .ctx = state,
                            .elements_per_index = size,
                            .progress = fj_slice_progress(state->reduction.progress, 1, 1),
                            .cost_ns = 0.1F});
}

/* ---- Setup and cleanup ---- */

static bool should_enlarge_groups(const tree_state *state, unsigned thread_count)
{
    const fj_tree_reduction *reduction = &state->reduction;
    size_t total_count = state->group_count * reduction->tree_count;
    float group_elements =
        (float)reduction->elements_per_block * (float)((size_t)1 << state->group_size_log2);
    if (total_count > MAX_GROUPS)
        return true;
    /* Each steal constructs and combines one more accumulator, which a group must amortize. */
    if (reduction->append_blocks)
        return total_count > 8 * thread_count &&
               4 * group_elements < (float)reduction->accumulator_size;
    return total_count > MAX_STACK_GROUPS && reduction->cost_ns != 0 &&
           reduction->cost_ns * group_elements < TARGET_GROUP_NS;
}

static void choose_group_size(tree_state *state, unsigned thread_count)
{
    state->group_count = state->reduction.block_count;
    for (; state->group_count > 1 && should_enlarge_groups(state, thread_count);
         state->group_size_log2++)
        state->group_count = (state->group_count + 1) / 2;
}

/* Returns the size of the prefix of `arena` that must be zeroed. */
static size_t assign_arrays(tree_state *state, fj_arena *arena, size_t slot_count,
                            size_t node_count)
{
    void *caches = fj_arena_allocate(arena, slot_count, sizeof(accumulator_cache));
    state->arrivals = fj_arena_allocate(arena, node_count, sizeof *state->arrivals);
    size_t zeroed_size = arena->size;
    void *node_values = fj_arena_allocate(arena, node_count, state->node_size);
    state->caches = slot_count ? caches : nullptr;
    state->node_values = node_count ? node_values : nullptr;
    return zeroed_size;
}

/* After a failure, a node that only one child reached still holds that child's accumulator. */
static void delete_uncombined(const tree_state *state, size_t node_count)
{
    for (size_t node = 0; node < node_count; node++) {
        /* Relaxed: the job has been joined. */
        unsigned arrived = atomic_load_explicit(&state->arrivals[node], memory_order_relaxed);
        size_t offset = arrived == LEFT_ARRIVED ? get_lowest_bit(node % state->group_count) : 0;
        if (arrived == LEFT_ARRIVED || arrived == RIGHT_ARRIVED)
            delete_accumulator(state, state->caches, get_node_value(state, node - offset));
    }
}

static void release_cache(const tree_state *state, accumulator_cache *cache)
{
    delete_accumulator(state, cache, cache->pending);
    while (cache->free_list)
        fj_free_scratch(allocate_accumulator(state, cache));
}

int fj_run_tree_reduction(fj_call *call, const fj_tree_reduction *reduction)
{
    tree_state state = {.reduction = *reduction, .call = call};
    fj_job job = {.end = reduction->tree_count * reduction->block_count,
                  .leaf = reduction->append_blocks ? append_groups : reduce_groups,
                  .ctx = &state,
                  .site = reduction->site,
                  .elements_per_index = reduction->elements_per_block,
                  .progress = reduction->progress,
                  .cost_ns = reduction->cost_ns,
                  .site_variant = reduction->site_variant};
    bool is_inline =
        reduction->accumulator_size <= FJ_MAX_INLINE_ACCUMULATOR_SIZE && !reduction->append_blocks;
    unsigned thread_count = is_inline ? 0 : fj_get_useful_thread_count(call, &job);
    choose_group_size(&state, thread_count);
    job.end = reduction->tree_count * state.group_count;
    job.elements_per_index *= count_blocks(&state, 0, 1);
    if (!is_inline)
        job.thread_count = FJ_MAX_OF(thread_count, job.cost_ns == 0 ? MIN_CALLBACK_SLOTS : 1);
    state.node_size =
        is_inline ? fj_round_up_to_cache_line(reduction->accumulator_size) : sizeof(void *);

    /* In a batch of trees of one group each, a leaf finalizes every root from its own stack. */
    size_t node_count = state.group_count > 1 || reduction->tree_count == 1 ? job.end : 0;
    FJ_SMALL_BUFFER(buffer, MAX_STACK_GROUPS * (FJ_CACHE_LINE + 1));
    if (job.cost_ns != 0 && fj_get_element_count(&job) * job.cost_ns < MAX_SHORT_JOB_NS &&
        reduction->tree_count == 1 && reduction->accumulator_size <= FJ_CACHE_LINE &&
        state.group_count <= MAX_STACK_GROUPS)
        return run_short_job(&state, &job, buffer.stack_storage);
    fj_arena arena = {};
    assign_arrays(&state, &arena, job.thread_count, node_count);
    if (!fj_arena_reserve(&arena, &buffer))
        return FJ_ENOMEM;
    memset(arena.base, 0, assign_arrays(&state, &arena, job.thread_count, node_count));

    int status = fj_run(call, &job);
    if (!status && reduction->append_blocks)
        status = flush_all_slots(&state, job.thread_count);
    if (status)
        delete_uncombined(&state, node_count);
    else if (reduction->tree_count == 1)
        finalize_root(&state, state.caches, 0, get_node_value(&state, 0));
    for (unsigned slot = 0; slot < job.thread_count; slot++)
        release_cache(&state, &state.caches[slot]);
    return status;
}
