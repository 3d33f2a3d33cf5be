/* fj_scan_segments(): a segmented scan over blocks of equal work, from a merge-path partition.
 *
 * A block holds the end of one segment, whole segments, and the start of another. The blocks of a
 * long segment form a chain of a decoupled look-back, so all segments share one job. Short
 * segments are scanned in batches, with one kernel call for each. */
#include "algos/scan/plan.h"

enum {
    MAX_BLOCK_BYTES = 512 << 10,
    MAX_EXTRA_BLOCK_COUNT = 64, /* beyond one for each thread; they balance uneven costs */
    SPLIT_ALIGNMENT = FJ_SCAN_STRIP_LENGTH, /* which preserves the bits of a floating-point sum */
    CHUNK_LENGTH = 256,
    PADDED_BATCH_LENGTH = FJ_SCAN_STRIP_LENGTH + FJ_SCAN_TREE_LENGTH,
};

typedef struct segmented_scan {
    const fj_scan_plan *plan;
    const fj_segments *segments;
    size_t block_length; /* in positions; a multiple of SPLIT_ALIGNMENT */
    fj_look_back table;
} segmented_scan;

/* Restricts `plan`, a thread's copy, to the non-empty segment [begin, end). */
static void select_segment(const segmented_scan *scan, fj_scan_plan *plan, size_t begin, size_t end)
{
    plan->first_index = begin;
    plan->segment_length = end - begin - plan->mode.is_exclusive;
    plan->is_streaming = scan->plan->is_streaming && end - begin >= FJ_SCAN_STAGING_BYTES;
}

static int scan_whole_segment(const fj_scan_plan *plan, fj_scan_state *carries)
{
    if (plan->segment_length < FJ_SCAN_MIN_STAGED_COUNT && !plan->stages_input &&
        !plan->stages_output)
        return fj_scan_single_tile(plan);
    fj_scan_region region = {.segment_count = 1};
    fj_scan_init_carries(plan, &region, carries);
    for (;; region.offset += region.length) {
        region.length = FJ_MIN_OF(plan->segment_length - region.offset, FJ_SCAN_POLL_INTERVAL);
        int status = fj_scan_run_region(plan, &region, carries, FJ_SCAN_PREFETCH_DISTANCE);
        if (status || region.offset + region.length == plan->segment_length ||
            (status = fj_call_poll(plan->call)))
            return status;
    }
}

/* Scans `count` segments that fit one strip, and sets *status. Returns false, with the input
 * unchanged, if the kernel declines. It may read and overwrite FJ_SCAN_TREE_LENGTH further
 * elements. */
[[gnu::noinline]] static bool try_scan_batch(const fj_scan_plan *plan, const uint64_t *offsets,
                                             size_t count, int *status)
{
    alignas(FJ_CACHE_LINE) uint64_t inputs[PADDED_BATCH_LENGTH], outputs[PADDED_BATCH_LENGTH];
    size_t first = offsets[0], length = offsets[count] - first;
    bool is_direct =
        !plan->is_in_place && !plan->stages_output && fj_view_has_unit_stride(&plan->out);
    fj_scan_tile tile = {
        .in = fj_read_block_unaligned(&plan->in, first, length + FJ_SCAN_TREE_LENGTH,
                                      plan->working_type, inputs),
        .out = is_direct ? fj_view_get_address(&plan->out, first) : (char *)outputs,
        .segment_count = count,
        .length = length,
        .prefetch_offset = FJ_SCAN_PREFETCH_DISTANCE};
    if (!plan->kernels->scan_ragged(&plan->mode, &tile, offsets, &plan->start))
        return false;
    if (!is_direct && !fj_write_block(&plan->out, first, length, plan->working_type, outputs) &&
        !plan->mode.wraps)
        *status = FJ_EOVERFLOW;
    return true;
}

/* The identity of another operation may differ between the working type and the output's. */
static bool can_scan_batches(const fj_scan_plan *plan)
{
    return plan->kernels->scan_ragged && (!plan->mode.is_exclusive || plan->mode.op == FJ_SUM ||
                                          plan->out.type == plan->working_type);
}

/* Scans `count` segments. Elements from `end_offset` on may belong to another thread. */
static int scan_chunk(const segmented_scan *scan, fj_scan_plan *plan, const uint64_t *offsets,
                      size_t count, size_t end_offset)
{
    fj_scan_state carries;
    int status = FJ_OK;
    for (size_t first = 0, batch_count; first < count && !status; first += batch_count) {
        size_t remaining = end_offset - offsets[first];
        batch_count = remaining < FJ_SCAN_TREE_LENGTH || !can_scan_batches(plan)
                          ? 0
                          : fj_count_fitting_segments(offsets + first, count - first,
                                                      FJ_MIN_OF(remaining, PADDED_BATCH_LENGTH) -
                                                          FJ_SCAN_TREE_LENGTH);
        if (batch_count > 1 && try_scan_batch(scan->plan, offsets + first, batch_count, &status))
            continue;
        batch_count = FJ_MAX_OF(batch_count, 1);
        for (size_t i = first; i < first + batch_count && !status; i++) {
            if (offsets[i] == offsets[i + 1])
                continue;
            select_segment(scan, plan, offsets[i], offsets[i + 1]);
            status = scan_whole_segment(plan, &carries);
        }
    }
    return status;
}

static int scan_whole_segments(const segmented_scan *scan, size_t first_segment, size_t end_segment)
{
    if (first_segment >= end_segment)
        return FJ_OK;
    fj_scan_plan plan = *scan->plan;
    size_t end_offset = fj_get_segment_offset(scan->segments, end_segment);
    uint64_t buffer[CHUNK_LENGTH + 1];
    int status = FJ_OK;
    for (size_t segment = first_segment; segment < end_segment && !status;
         segment += CHUNK_LENGTH) {
        size_t count = FJ_MIN_OF(CHUNK_LENGTH, end_segment - segment);
        status =
            scan_chunk(scan, &plan, fj_read_offsets(scan->segments, segment, count + 1, buffer),
                       count, end_offset);
    }
    return status;
}

/* Scans the segments that end in positions [begin, end). */
static int scan_unsplit_leaf(size_t begin, size_t end, void *ctx)
{
    const segmented_scan *scan = ctx;
    return scan_whole_segments(scan,
                               fj_find_segment_cursor(scan->segments, begin, SIZE_MAX).segment,
                               fj_find_segment_cursor(scan->segments, end, SIZE_MAX).segment);
}

/* ---- Split segments ---- */

static fj_segment_cursor get_block_begin(const segmented_scan *scan, size_t block)
{
    return fj_find_segment_cursor(scan->segments, block * scan->block_length, SPLIT_ALIGNMENT);
}

/* Initializes `plan` for the segment of `begin`, and returns its part up to `end`. */
static fj_scan_region select_part(const segmented_scan *scan, fj_scan_plan *plan,
                                  fj_segment_cursor begin, fj_segment_cursor end)
{
    *plan = *scan->plan;
    select_segment(scan, plan, fj_get_segment_offset(scan->segments, begin.segment),
                   fj_get_segment_offset(scan->segments, begin.segment + 1));
    size_t end_offset = end.segment == begin.segment ? end.offset : plan->segment_length;
    return (fj_scan_region){0, 1, begin.offset, end_offset - begin.offset};
}

/* Only a block in the interior of a segment has a total, and it is full. */
static bool add_block_total(void *ctx, size_t block, void *carry, const void *total)
{
    const segmented_scan *scan = ctx;
    fj_scan_region region = {.segment_count = 1, .length = scan->block_length};
    if (total)
        return fj_scan_add_totals(scan->plan, &region, &scan->table, block, carry, total);
    fj_scan_plan plan;
    region =
        select_part(scan, &plan, get_block_begin(scan, block), get_block_begin(scan, block + 1));
    return fj_scan_add_totals(&plan, &region, &scan->table, block, carry, nullptr);
}

/* Scans the start of the block's last segment, up to `end`. */
static int begin_segment(const segmented_scan *scan, size_t block, fj_segment_cursor end)
{
    fj_scan_plan plan;
    fj_scan_state carries;
    fj_scan_region region = select_part(scan, &plan, (fj_segment_cursor){end.segment, 0}, end);
    return fj_scan_begin_chain(&plan, &region, (fj_scan_link){&scan->table, block, block},
                               &carries);
}

/* Scans the block's part of a segment that began in an earlier block. */
static int continue_segment(const segmented_scan *scan, size_t block, fj_segment_cursor begin,
                            fj_segment_cursor end)
{
    fj_scan_plan plan;
    fj_scan_state carries;
    fj_scan_region region = select_part(scan, &plan, begin, end);
    /* The previous block has written the last output of an exclusive scan. */
    if (region.length == 0)
        return FJ_OK;
    size_t head_block =
        (fj_get_segment_position(scan->segments, begin.segment) + SPLIT_ALIGNMENT - 1) /
        scan->block_length;
    bool is_pending = false;
    int status = fj_scan_link_region(
        &plan, &region, (fj_scan_link){&scan->table, head_block, block}, &carries, &is_pending);
    return is_pending ? fj_scan_run_region(&plan, &region, &carries, FJ_SCAN_PREFETCH_DISTANCE)
                      : status;
}

/* Runs the part that later blocks need first, and the part that needs earlier blocks last. */
static int scan_split_leaf(size_t block, size_t end_block, void *ctx)
{
    const segmented_scan *scan = ctx;
    int status = FJ_OK;
    for (; block < end_block && !status; block++) {
        fj_segment_cursor begin = get_block_begin(scan, block),
                          end = get_block_begin(scan, block + 1);
        size_t first_new_segment = begin.segment + (begin.offset != 0);
        if (end.offset != 0 && end.segment >= first_new_segment)
            status = begin_segment(scan, block, end);
        if (!status)
            status = scan_whole_segments(scan, first_new_segment, end.segment);
        if (!status && begin.offset != 0)
            status = continue_segment(scan, block, begin, end);
    }
    return status;
}

static size_t select_block_length(const fj_scan_plan *plan, const fj_job *job)
{
    size_t length = plan->call->opts->grain;
    if (length == 0)
        length = job->end /
                 (job->thread_count + FJ_MIN_OF(3 * job->thread_count, MAX_EXTRA_BLOCK_COUNT));
    length = FJ_MIN_OF(length, MAX_BLOCK_BYTES / fj_get_type_size(plan->working_type));
    return FJ_MAX_OF(length / SPLIT_ALIGNMENT, 1) * SPLIT_ALIGNMENT;
}

int fj_scan_run_segments(fj_scan_plan *plan, const fj_segments *segments)
{
    segmented_scan scan = {.plan = plan, .segments = segments};
    fj_job job = {.end = fj_get_segment_position(segments, segments->count),
                  .leaf = scan_unsplit_leaf,
                  .ctx = &scan,
                  .site = (uintptr_t)plan->kernels->scan,
                  .site_variant = UINT16_MAX,
                  .progress = FJ_PROGRESS_AFTER_SEGMENT_CHECK,
                  .cost_ns = fj_scan_select_vectorization(plan)};
    plan->tile_length = FJ_SCAN_STAGING_BYTES / fj_get_type_size(plan->working_type);
    fj_job split_job = job;
    split_job.is_ordered = true;
    split_job.thread_count =
        plan->kernels->reduce ? fj_get_useful_thread_count(plan->call, &split_job) : 1;
    if (split_job.thread_count > 1) {
        alignas(fj_u128) char carry[FJ_SCAN_MAX_CARRY_SIZE];
        scan.table = (fj_look_back){.carry = carry, .add_total = add_block_total};
        scan.block_length = select_block_length(plan, &split_job);
        split_job.leaf = scan_split_leaf;
        split_job.end = fj_div_up(job.end, scan.block_length);
        split_job.elements_per_index = scan.block_length;
        int status;
        if (fj_scan_try_chained_job(plan, &scan.table, split_job, 1, scan.block_length, &status))
            return status;
    }
    return fj_run(plan->call, &job);
}
