/* fj_reduce_segments(): a segmented reduction over a merge-path partition of the elements.
 *
 * Short segments are reduced and finalized in batches. A long one is split into pieces, which are
 * subtrees of its combining tree, so all segments share one job and keep their bits. The caller
 * then combines the pieces. */
#include "algos/common/overlap.h"
#include "algos/common/segments.h"
#include "algos/common/small_buffer.h"
#include "algos/reduce/reduction.h"

enum {
    CHUNK_LENGTH = 256,       /* of the offsets that a thread reads at once */
    MIN_LEAF_POSITIONS = 512, /* amortizes the search for a leaf's cursors */
    MIN_PIECE_LENGTH = 8 * FJ_ORDERED_BLOCK_LENGTH,
    MAX_WINDOW_COUNT = 2048, /* bounds the serial phase */
};

typedef union any_partial {
    fj_scalar64 fields[FJ_MAX_FIELD_COUNT];
    fj_exact_total exact;
} any_partial;

/* A window is piece_length consecutive elements. At most two pieces start in it: the first piece of
 * one segment, and a later piece of the previous one. */
typedef struct segmented_reduction {
    fj_reduction reduction; /* of all values, into all results */
    fj_segments segments;
    const fj_call *call;
    bool is_exact; /* partials are superaccumulators */
    size_t first_offset;
    size_t piece_length; /* a power of two */
    size_t partial_size;
    size_t *split_segments; /* for each window, 1 + the split segment that starts in it, or 0 */
    char *piece_partials;   /* two for each window */
} segmented_reduction;

/* ---- One segment ---- */

/* A thread's reduction of one segment at a time. */
typedef struct segment_reducer {
    segmented_reduction *state;
    fj_call *call; /* for retries */
    fj_reduction reduction;
    fj_array values, result;
} segment_reducer;

static void init_reducer(segment_reducer *reducer, segmented_reduction *state, fj_call *call)
{
    *reducer = (segment_reducer){state, call, .values = *state->reduction.values,
                                 .result = fj_array_of(nullptr, 1, state->reduction.result->type)};
    fj_copy_reduction(&reducer->reduction, &state->reduction);
    reducer->reduction.values = &reducer->values;
    reducer->reduction.result = &reducer->result;
    reducer->reduction.segment_count = 1;
}

/* Segment `index` is the non-empty range [begin, end). */
static inline void select_segment(segment_reducer *reducer, size_t index, size_t begin, size_t end)
{
    const fj_reduction *all = &reducer->state->reduction;
    reducer->values.data = (char *)all->values->data + (ptrdiff_t)begin * all->values->stride;
    reducer->values.columns = reducer->reduction.segment_length = end - begin;
    reducer->result.data = fj_view_get_address(all->result, index);
}

/* Returns the segment's offset. */
static size_t select_segment_by_index(segment_reducer *reducer, size_t index)
{
    const fj_segments *segments = &reducer->state->segments;
    size_t begin = fj_get_segment_offset(segments, index);
    select_segment(reducer, index, begin, fj_get_segment_offset(segments, index + 1));
    return begin;
}

/* Moves the conditions of `reduction` to the call's. Returns whether they ask for a retry. */
static inline bool flush_conditions(segmented_reduction *state, fj_reduction *reduction)
{
    unsigned conditions = fj_get_conditions(reduction);
    if (FJ_LIKELY(!conditions))
        return false;
    fj_set_condition(&state->reduction, conditions & ~FJ_NEEDS_RETRY);
    atomic_init(&reduction->conditions, 0);
    return conditions & FJ_NEEDS_RETRY;
}

static int retry_segment(segment_reducer *reducer)
{
    return reducer->reduction.operation->retry(reducer->call, &reducer->reduction, 0);
}

static inline int finalize_fields(segment_reducer *reducer, fj_partials fields)
{
    reducer->reduction.operation->finalize(&reducer->reduction, 0, 1, fields);
    return flush_conditions(reducer->state, &reducer->reduction) ? retry_segment(reducer) : FJ_OK;
}

static void reduce_range(segment_reducer *reducer, size_t begin, size_t count, void *partial)
{
    if (reducer->state->is_exact)
        fj_sum_range_exactly(&reducer->values, begin, count, partial);
    else
        fj_reduce_subtree(&reducer->reduction, begin, count, (fj_partials){partial, 1});
}

static void combine_partials(segment_reducer *reducer, void *left, void *right)
{
    if (reducer->state->is_exact)
        fj_merge_exact_totals(left, right);
    else
        reducer->reduction.operation->combine(&reducer->reduction, (fj_partials){left, 1},
                                              (fj_partials){right, 1}, 1);
}

static int finalize_partial(segment_reducer *reducer, void *partial)
{
    if (!reducer->state->is_exact)
        return finalize_fields(reducer, (fj_partials){partial, 1});
    fj_store_exact_total(&reducer->reduction, 0, partial);
    flush_conditions(reducer->state, &reducer->reduction);
    return FJ_OK;
}

/* ---- Split segments ---- */

static size_t get_window(const segmented_reduction *state, size_t offset)
{
    return (offset - state->first_offset) >> __builtin_ctzll(state->piece_length);
}

/* `window` is that of the segment's first element. */
static void *get_piece_partial(const segmented_reduction *state, size_t window, size_t piece)
{
    return state->piece_partials + (2 * (window + piece) + (piece == 0)) * state->partial_size;
}

/* Reduces the pieces that start in elements [begin, end) of segment `index`. */
static void reduce_pieces(segment_reducer *reducer, size_t index, size_t begin, size_t end)
{
    const segmented_reduction *state = reducer->state;
    size_t window = get_window(state, select_segment_by_index(reducer, index));
    end = FJ_MIN_OF(end, reducer->reduction.segment_length);
    for (; begin < end; begin += state->piece_length) {
        if (begin == 0)
            state->split_segments[window] = index + 1;
        any_partial partial; /* keeps the updates out of a shared cache line */
        reduce_range(reducer, begin, FJ_MIN_OF(state->piece_length, end - begin), &partial);
        memcpy(get_piece_partial(state, window, begin / state->piece_length), &partial,
               state->partial_size);
    }
}

static int finalize_split_segments(fj_call *call, segmented_reduction *state, size_t window_count)
{
    segment_reducer reducer;
    init_reducer(&reducer, state, call);
    int status = FJ_OK;
    for (size_t window = 0; window < window_count && !status; window++) {
        if (!state->split_segments[window])
            continue;
        select_segment_by_index(&reducer, state->split_segments[window] - 1);
        size_t piece_count = fj_div_up(reducer.reduction.segment_length, state->piece_length);
        for (size_t size = 1; size < piece_count; size *= 2)
            for (size_t left = 0; left + size < piece_count; left += 2 * size)
                combine_partials(&reducer, get_piece_partial(state, window, left),
                                 get_piece_partial(state, window, left + size));
        status = finalize_partial(&reducer, get_piece_partial(state, window, 0));
    }
    return status;
}

/* ---- Batches: `count` segments from `first_segment`, which together fit one block ---- */

[[gnu::noinline]] static void reduce_batch(const fj_reduction *reduction, const uint64_t *offsets,
                                           size_t count, fj_partials partials)
{
    fj_block_buffer buffer;
    const char *block = fj_read_block_unaligned(
        reduction->values, offsets[0], offsets[count] - offsets[0], reduction->inner_type, &buffer);
    if (reduction->operation->reduce_ragged) {
        reduction->operation->reduce_ragged(reduction, block, offsets, count, partials);
        return;
    }
    size_t element_size = fj_get_type_size(reduction->inner_type);
    for (size_t k = 0; k < count; k++)
        if (offsets[k] != offsets[k + 1])
            reduction->kernels.inner(block + (offsets[k] - offsets[0]) * element_size,
                                     offsets[k + 1] - offsets[k], reduction->mode,
                                     fj_skip_segments(partials, k));
}

/* Finalizes each run of segments that have partials with one call. */
static void finalize_runs(fj_reduction *batch, size_t first_segment, const uint64_t *offsets,
                          size_t count, fj_partials partials)
{
    for (size_t begin = 0, end; begin < count; begin = end + 1) {
        end = batch->operation->reduce_ragged ? count : begin;
        while (end < count && offsets[end] != offsets[end + 1])
            end++;
        if (end > begin)
            batch->operation->finalize(batch, first_segment + begin, end - begin,
                                       fj_skip_segments(partials, begin));
        if (end < count)
            fj_store_identity(batch, first_segment + end);
    }
}

static int run_batch(segment_reducer *reducer, fj_reduction *batch, size_t first_segment,
                     const uint64_t *offsets, size_t count)
{
    fj_scalar64 fields[FJ_MAX_OP_FIELD_COUNT * CHUNK_LENGTH];
    fj_partials partials = {fields, CHUNK_LENGTH};
    reduce_batch(batch, offsets, count, partials);
    /* Only a mean's finalization depends on the segment's length and elements. */
    bool is_mean = batch->op == FJ_MEAN;
    if (!is_mean) {
        finalize_runs(batch, first_segment, offsets, count, partials);
        if (!flush_conditions(reducer->state, batch))
            return FJ_OK;
    }
    int status = FJ_OK;
    for (size_t k = 0; k < count && !status; k++) {
        if (offsets[k] != offsets[k + 1]) {
            select_segment(reducer, first_segment + k, offsets[k], offsets[k + 1]);
            status = is_mean ? finalize_fields(reducer, fj_skip_segments(partials, k))
                             : retry_segment(reducer);
        } else if (is_mean) {
            fj_store_identity(batch, first_segment + k);
        }
    }
    return status;
}

/* ---- The job ---- */

static int reduce_one_segment(segment_reducer *reducer, size_t index, size_t begin, size_t end)
{
    if (begin == end) {
        fj_store_identity(&reducer->state->reduction, index);
        return FJ_OK;
    }
    if (end - begin > reducer->state->piece_length) {
        reduce_pieces(reducer, index, 0, SIZE_MAX);
        return FJ_OK;
    }
    any_partial partial;
    select_segment(reducer, index, begin, end);
    if (reducer->state->is_exact &&
        fj_try_store_short_sum(&reducer->reduction, &reducer->values, 0))
        return FJ_OK;
    reduce_range(reducer, 0, end - begin, &partial);
    return finalize_partial(reducer, &partial);
}

static int reduce_whole_segments(segment_reducer *reducer, size_t segment, size_t end_segment)
{
    segmented_reduction *state = reducer->state;
    fj_reduction batch;
    fj_copy_reduction(&batch, &state->reduction);
    uint64_t buffer[CHUNK_LENGTH + 1];
    int status = FJ_OK;
    for (; segment < end_segment && !status; segment += CHUNK_LENGTH) {
        size_t chunk_length = FJ_MIN_OF(CHUNK_LENGTH, end_segment - segment);
        const uint64_t *offsets =
            fj_read_offsets(&state->segments, segment, chunk_length + 1, buffer);
        for (size_t k = 0, count; k < chunk_length && !status; k += FJ_MAX_OF(count, 1)) {
            count = state->is_exact ? 0
                                    : fj_count_fitting_segments(offsets + k, chunk_length - k,
                                                                FJ_ORDERED_BLOCK_LENGTH);
            status = count ? run_batch(reducer, &batch, segment + k, offsets + k, count)
                           : reduce_one_segment(reducer, segment + k, offsets[k], offsets[k + 1]);
        }
    }
    flush_conditions(state, &batch);
    return status;
}

static int reduce_positions(size_t begin_position, size_t end_position, void *ctx)
{
    segmented_reduction *state = ctx;
    fj_segment_cursor begin =
        fj_find_segment_cursor(&state->segments, begin_position, state->piece_length);
    fj_segment_cursor end =
        fj_find_segment_cursor(&state->segments, end_position, state->piece_length);
    fj_serial_call storage;
    segment_reducer reducer;
    init_reducer(&reducer, state, fj_begin_serial_call(&storage, state->call));
    if (begin.offset != 0)
        reduce_pieces(&reducer, begin.segment, begin.offset,
                      end.segment == begin.segment ? end.offset : SIZE_MAX);
    size_t first_new_segment = begin.segment + (begin.offset != 0);
    int status = reduce_whole_segments(&reducer, first_new_segment, end.segment);
    if (end.offset != 0 && end.segment >= first_new_segment)
        reduce_pieces(&reducer, end.segment, 0, end.offset);
    return status;
}

/* The segments cover `element_count` elements. */
static int run_segments(fj_call *call, segmented_reduction *state, size_t element_count,
                        fj_progress_range progress)
{
    fj_reduction *reduction = &state->reduction;
    reduction->segment_length = element_count; /* bounds the width of an integer sum */
    fj_plan_reduction(reduction);
    /* A batch has no common length, so its finalization probes no elements. */
    reduction->segment_length = 0;
    state->partial_size = state->is_exact ? sizeof(fj_exact_total)
                                          : reduction->operation->field_count * sizeof(fj_scalar64);
    state->piece_length = MIN_PIECE_LENGTH;
    while (fj_div_up(element_count, state->piece_length) > MAX_WINDOW_COUNT)
        state->piece_length *= 2;
    size_t window_count = fj_div_up(element_count, state->piece_length);
    FJ_SMALL_BUFFER(segment_buffer, 256);
    FJ_SMALL_BUFFER(partial_buffer, 2 * sizeof(any_partial));
    state->split_segments = fj_small_buffer_allocate(&segment_buffer, window_count, sizeof(size_t));
    state->piece_partials =
        fj_small_buffer_allocate(&partial_buffer, 2 * window_count, state->partial_size);
    if (!state->split_segments || !state->piece_partials)
        return FJ_ENOMEM;
    memset(state->split_segments, 0, window_count * sizeof(size_t));

    size_t position_count = fj_get_segment_position(&state->segments, state->segments.count);
    bool has_short_segments = position_count - element_count > element_count / 8;
    const fj_array *values = reduction->values;
    int status = fj_run(
        call, &(fj_job){.end = position_count,
                        .leaf = reduce_positions,
                        .ctx = state,
                        .site = (uintptr_t)reduction->kernels.inner,
                        .block = MIN_LEAF_POSITIONS,
                        .progress = progress,
                        .cost_ns = state->is_exact && has_short_segments ? 3
                                   : has_short_segments                  ? 0.3F
                                                                         : 0.1F,
                        .site_variant =
                            (uint16_t)(1 << 15 | values->type << 3 | state->is_exact << 2 |
                                       fj_view_has_unit_stride(values) << 1 | has_short_segments)});
    return status || window_count <= 1 ? status
                                       : finalize_split_segments(call, state, window_count);
}

/* ---- The entry point ---- */

typedef struct value_copy {
    const fj_array *source;
    char *target;
} value_copy;

static int copy_values(size_t begin, size_t end, void *ctx)
{
    const value_copy *copy = ctx;
    fj_view_gather(copy->source, begin, end - begin,
                   copy->target + begin * fj_get_type_size(copy->source->type));
    return FJ_OK;
}

/* Replaces `*values` with a contiguous copy of its first `count` elements. */
static int make_contiguous(fj_call *call, fj_array *values, size_t count, fj_small_buffer *buffer,
                           fj_progress_range progress)
{
    value_copy copy = {values,
                       fj_small_buffer_allocate(buffer, count, fj_get_type_size(values->type))};
    if (!copy.target)
        return FJ_ENOMEM;
    int status = fj_run(call, &(fj_job){.end = count,
                                        .leaf = copy_values,
                                        .ctx = &copy,
                                        .progress = progress,
                                        .cost_ns = 0.3F});
    *values = fj_array_of(copy.target, count, values->type);
    return status;
}

int fj_reduce_segments(fj_array values, fj_array offsets, fj_op op, fj_array results,
                       const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    segmented_reduction state = {.call = &call};
    int status = fj_call_begin(&call, "fj_reduce_segments", opts, FJ_REDUCE_FLAGS | FJ_EXACT);
    if (status || (status = fj_check_values_and_op(&call, &values, op)) ||
        (status = fj_check_segments(&call, &offsets, "values", fj_view_get_count(&values),
                                    &state.segments)) ||
        (status = fj_check_result(&call, "results", &results, state.segments.count, FJ_PER_OFFSET,
                                  fj_op_has_float_result(op, values.type))) ||
        (status = fj_check_no_overlap(&call, "results", &results, "values", &values)) ||
        (status = fj_check_no_overlap(&call, "results", &results, "offsets", &offsets)))
        return status;

    fj_call_use_standard_fp_control(&call);
    state.is_exact = (call.flags & FJ_EXACT) && fj_type_is_float(values.type);
    state.first_offset = fj_get_segment_offset(&state.segments, 0);
    size_t end_offset = fj_get_segment_offset(&state.segments, state.segments.count);
    fj_progress_range progress = FJ_PROGRESS_AFTER_SEGMENT_CHECK;
    results = fj_view_flatten(results);
    values = fj_view_flatten(values);
    FJ_SMALL_BUFFER(buffer, 512);
    /* A segment that crosses rows is not a view, and an empty input may have null data. */
    if (values.rows != 1 || end_offset == 0) {
        status = make_contiguous(&call, &values, end_offset, &buffer,
                                 fj_slice_progress(progress, 0, 0.5));
        if (status)
            return fj_call_end(&call, status);
        progress = fj_slice_progress(progress, 0.5, 1);
    }
    values.pitch = 0;
    fj_reduction_init(&state.reduction, &values, op, &results, call.flags);
    state.reduction.segment_count = state.segments.count;
    state.reduction.flags |= FJ_PER_OFFSET;
    status = run_segments(&call, &state, end_offset - state.first_offset, progress);
    return fj_finish_reduction(&call, &state.reduction, status);
}
