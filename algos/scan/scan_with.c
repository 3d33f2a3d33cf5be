/* fj_scan_with(): a single-pass scan of a user's reducer. Blocks are combined from left to right,
 * so the result does not depend on which threads fold them.
 *
 * Small accumulators that own no resources use decoupled look-back, which repeats combinations
 * instead of waiting. Others use a chained scan: a leaf folds its blocks, combines them into the
 * shared prefix during its turn, and then emits them. */
#include <fj/scan.h>

#include "algos/common/range_check.h"
#include "algos/common/reducer.h"
#include "algos/scan/look_back.h"

enum {
    STACK_BATCH_BYTES = 8192,
    MAX_BATCH_BYTES = 1 << 20,
    MAX_SMALL_SIZE = 1024,     /* of an accumulator, in bytes */
    MIN_LOOK_BACK_THREADS = 3, /* fewer form no chain of waiting threads */
};

typedef struct scan_state {
    fj_call *call;
    const fj_reducer *reducer;
    int (*emit)(void *before, size_t begin, size_t end, void *ctx);
    void *ctx;
    size_t begin, end;
    size_t block_length;
    bool merges_blocks; /* each leaf may be one block */
    size_t accumulator_stride;
    bool needs_total;
    char *prefix;       /* the accumulator of [begin, begin + sequencer.turn) */
    fj_look_back table; /* its carry is `prefix` */
    fj_sequencer sequencer;
} scan_state;

static inline int fold_block(const scan_state *scan, void *total, size_t begin, size_t end)
{
    bool is_needed = end != scan->end || scan->needs_total;
    return is_needed ? scan->reducer->fold(total, begin, end, scan->ctx) : FJ_OK;
}

/* ---- Small accumulators ---- */

static inline bool has_small_accumulator(const fj_reducer *reducer)
{
    return reducer->size <= MAX_SMALL_SIZE && !reducer->release;
}

/* Scans [begin, end) from scan->prefix, which it advances. */
static int scan_serially(const scan_state *shared_scan, size_t begin, size_t end,
                         size_t block_length)
{
    /* Copies, which the callbacks cannot alias. */
    const fj_reducer reducer = *shared_scan->reducer;
    char *prefix = shared_scan->prefix;
    alignas(FJ_CACHE_LINE) char total[MAX_SMALL_SIZE], before[MAX_SMALL_SIZE];
    int status = FJ_OK;
    for (size_t block_end; begin < end && !status; begin = block_end) {
        block_end = begin + FJ_MIN_OF(block_length, end - begin);
        fj_reducer_init_accumulator(&reducer, total);
        if ((status = fold_block(shared_scan, total, begin, block_end)))
            break;
        /* A constant size avoids a libc call, which costs as much as a short fold. */
        if (reducer.size == sizeof(double))
            memcpy(before, prefix, sizeof(double));
        else
            memcpy(before, prefix, reducer.size);
        reducer.combine(prefix, total, shared_scan->ctx);
        status = shared_scan->emit(before, begin, block_end, shared_scan->ctx);
    }
    return status;
}

static bool combine_total(void *ctx, size_t, void *carry, const void *total)
{
    const scan_state *scan = ctx;
    scan->reducer->combine(carry, total, scan->ctx);
    return true;
}

/* Only the leaf's last prefix is published, so `emit` may modify the others. */
static int scan_look_back_leaf(size_t begin, size_t end, void *ctx)
{
    scan_state *scan = ctx;
    const fj_look_back *table = &scan->table;
    size_t block_length = scan->block_length, first_block = (begin - scan->begin) / block_length;
    size_t end_block = first_block + fj_div_up(end - begin, block_length);
    if (fj_is_serial_leaf()) {
        fj_skip_blocks(&scan->table, end_block);
        return scan_serially(scan, begin, end, block_length);
    }
    int status;
    for (size_t block = first_block, index = begin, length; block < end_block;
         block++, index += length) {
        length = FJ_MIN_OF(block_length, end - index);
        fj_reducer_init_accumulator(scan->reducer, fj_get_block_total(table, block));
        if ((status = fold_block(scan, fj_get_block_total(table, block), index, index + length)))
            return status;
        fj_publish_block(table, block, FJ_BLOCK_HAS_TOTAL);
    }

    alignas(FJ_CACHE_LINE) char carry[MAX_SMALL_SIZE];
    if ((status = fj_look_back_for_carry(table, 0, first_block, carry)))
        return status;
    void *before = carry;
    for (size_t block = first_block; block < end_block; block++) {
        before = memcpy(fj_get_block_prefix(table, block), before, scan->reducer->size);
        combine_total(scan, block, before, fj_get_block_total(table, block));
    }
    fj_publish_block(table, end_block - 1, FJ_BLOCK_HAS_PREFIX);

    before = carry;
    for (size_t block = first_block, length; block < end_block && !status;
         block++, begin += length) {
        length = FJ_MIN_OF(block_length, end - begin);
        status = scan->emit(before, begin, begin + length, scan->ctx);
        before = fj_get_block_prefix(table, block);
    }
    return status;
}

/* ---- Any accumulator ---- */

/* Consecutive accumulators that are initialized and not yet released. */
typedef struct accumulator_queue {
    const scan_state *scan;
    char *front, *back;
} accumulator_queue;

/* Appends an accumulator that holds the identity. */
static inline char *push_identity(accumulator_queue *queue)
{
    char *accumulator = queue->back;
    fj_reducer_init_accumulator(queue->scan->reducer, accumulator);
    queue->back += queue->scan->accumulator_stride;
    return accumulator;
}

/* Dequeues first, so that a release callback that unwinds is not repeated. */
static inline int release_front(void *ctx)
{
    accumulator_queue *queue = ctx;
    char *accumulator = queue->front;
    queue->front += queue->scan->accumulator_stride;
    fj_reducer_release(queue->scan->reducer, accumulator, queue->scan->ctx);
    return FJ_OK;
}

/* Guarded, so that the other accumulators are released even if one release callback unwinds. */
static inline void release_remaining(accumulator_queue *queue)
{
    while (queue->front != queue->back && queue->scan->reducer->release)
        fj_run_guarded(release_front, queue);
}

#define SCOPED_QUEUE [[gnu::cleanup(release_remaining)]] accumulator_queue

/* Appends a deep copy of the shared prefix. */
static inline void push_prefix_copy(accumulator_queue *queue)
{
    const scan_state *scan = queue->scan;
    if (scan->reducer->release) {
        scan->reducer->combine(push_identity(queue), scan->prefix, scan->ctx);
    } else {
        memcpy(queue->back, scan->prefix, scan->reducer->size);
        queue->back += scan->accumulator_stride;
    }
}

/* Scans [begin, end). `storage` holds one accumulator more than there are blocks: the total of
 * block i uses element i + 1, which is reused for the prefix of block i + 1. */
static int scan_batch(scan_state *scan, size_t begin, size_t end, size_t block_length,
                      char *storage)
{
    const fj_reducer *reducer = scan->reducer;
    char *first_total = storage + scan->accumulator_stride;
    SCOPED_QUEUE totals = {scan, first_total, first_total};
    SCOPED_QUEUE prefixes = {scan, storage, storage};
    int status;
    for (size_t index = begin, block_end; index < end; index = block_end) {
        block_end = index + FJ_MIN_OF(block_length, end - index);
        if ((status = fold_block(scan, push_identity(&totals), index, block_end)))
            return status;
    }

    if ((status = fj_wait_for_turn(scan->call, &scan->sequencer, begin - scan->begin)))
        return status;
    while (totals.front != totals.back) {
        push_prefix_copy(&prefixes);
        reducer->combine(scan->prefix, totals.front, scan->ctx);
        release_front(&totals);
    }
    fj_advance_turn(&scan->sequencer, end - scan->begin);

    for (size_t index = begin, block_end; index < end; index = block_end) {
        block_end = index + FJ_MIN_OF(block_length, end - index);
        if ((status = scan->emit(prefixes.front, index, block_end, scan->ctx)))
            return status;
        release_front(&prefixes);
    }
    return FJ_OK;
}

static int scan_chained_leaf(size_t begin, size_t end, void *ctx)
{
    scan_state *scan = ctx;
    size_t block_length = scan->merges_blocks ? end - begin : scan->block_length;
    if (fj_is_serial_leaf() && has_small_accumulator(scan->reducer)) {
        fj_end_leaf_turn(&scan->sequencer, end - scan->begin);
        return scan_serially(scan, begin, end, block_length);
    }
    size_t max_batch_size = FJ_MAX_OF(MAX_BATCH_BYTES / scan->accumulator_stride, 1);
    size_t batch_size = FJ_MIN_OF(fj_div_up(end - begin, block_length), max_batch_size);
    FJ_SMALL_BUFFER(buffer, STACK_BATCH_BYTES);
    char *storage = fj_small_buffer_allocate(&buffer, batch_size + 1, scan->accumulator_stride);
    int status = storage ? FJ_OK : FJ_ENOMEM;
    for (size_t batch_end; begin < end && !status; begin = batch_end) {
        batch_end = begin + FJ_MIN_OF(batch_size * block_length, end - begin);
        status = scan_batch(scan, begin, batch_end, block_length, storage);
    }
    return status;
}

/* ---- The call ---- */

static int run_scan_job(scan_state *scan)
{
    fj_job job = {.begin = scan->begin,
                  .end = scan->end,
                  .leaf = scan_chained_leaf,
                  .ctx = scan,
                  .site = (uintptr_t)scan->emit,
                  .block = scan->block_length,
                  .is_ordered = true};
    unsigned thread_count =
        has_small_accumulator(scan->reducer) ? fj_get_useful_thread_count(scan->call, &job) : 1;
    if (thread_count < MIN_LOOK_BACK_THREADS)
        return fj_run(scan->call, &job);
    scan->table = (fj_look_back){.call = scan->call,
                                 .carry = scan->prefix,
                                 .carry_size = scan->accumulator_stride,
                                 .total_size = scan->accumulator_stride,
                                 .add_total = combine_total};
    FJ_HEAP_BUFFER(buffer);
    if (!fj_look_back_allocate(&scan->table, &buffer, fj_div_up(job.end - job.begin, job.block),
                               thread_count))
        return fj_run(scan->call, &job);
    job.leaf = scan_look_back_leaf;
    return fj_look_back_run(&scan->table, job);
}

int fj_scan_with(size_t begin, size_t end, const fj_reducer *reducer,
                 int (*emit)(void *before, size_t begin, size_t end, void *ctx), void *ctx,
                 void *total, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_scan_with", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_range(&call, begin, end)) ||
        (status = fj_reducer_check(&call, reducer)))
        return status;
    if (!emit)
        return fj_call_fail(&call, FJ_EINVAL, "emit is NULL");

    scan_state scan = {.call = &call,
                       .reducer = reducer,
                       .emit = emit,
                       .ctx = ctx,
                       .begin = begin,
                       .end = end,
                       .block_length = fj_reducer_get_block_length(reducer, end - begin),
                       .merges_blocks = (call.flags & FJ_ANY_ORDER) && !reducer->block,
                       .accumulator_stride =
                           fj_div_up(reducer->size, FJ_CACHE_LINE) * FJ_CACHE_LINE,
                       .needs_total = total != nullptr};
    FJ_SMALL_BUFFER(buffer, MAX_SMALL_SIZE);
    scan.prefix = fj_small_buffer_allocate(&buffer, 1, scan.accumulator_stride);
    if (!scan.prefix)
        return fj_call_end(&call, FJ_ENOMEM);
    SCOPED_QUEUE owner = {&scan, scan.prefix, scan.prefix};
    push_identity(&owner);
    status = run_scan_job(&scan);
    if (!status && total) {
        memcpy(total, scan.prefix, reducer->size);
        owner.front = owner.back;
    }
    return fj_call_end(&call, status);
}
