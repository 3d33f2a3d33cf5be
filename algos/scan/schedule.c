/* Parallelizes a scan, over segments or in a single pass with decoupled look-back.
 *
 * Consecutive segments form a segment group. If there are enough groups, each leaf scans whole
 * groups. Otherwise each group is a chain of blocks, which threads claim in order. A thread reduces
 * its block, looks back for its carries, and then scans it from the cache, so memory is read once
 * and written once. */
#include "algos/common/dispatch.h"
#include "algos/scan/plan.h"

enum {
    MIN_BLOCK_BYTES = 64 << 10, /* within these bounds, two blocks fill half of the L2 cache */
    MAX_BLOCK_BYTES = 256 << 10,
    BLOCK_BYTES_PER_THREAD = 2 << 10, /* claims are serial, so many threads need longer blocks */
    MIN_OUTER_GROUP_BYTES = 512,      /* a narrower group of columns wastes memory bandwidth */
    MIN_INNER_LENGTH = 16,            /* shorter segments are transposed for an outer scan */
    MIN_PARALLEL_OUTER_NS = 20000,
    MIN_STREAMED_BYTES = 4 << 20,
};

typedef struct scan_schedule {
    const fj_scan_plan *plan;
    size_t group_size; /* in segments */
    size_t block_length, blocks_per_group;
    size_t first_block_deficit; /* block_length minus the length of a group's first block */
    fj_look_back table;
    fj_scan_state carries; /* between the leaves of a serial scan, or the rounds of `table` */
} scan_schedule;

/* ---- Leaves ---- */

static inline fj_scan_region get_block(const scan_schedule *schedule, size_t index)
{
    const fj_scan_plan *plan = schedule->plan;
    size_t group = schedule->blocks_per_group == 1 ? index : index / schedule->blocks_per_group;
    size_t first_segment = group * schedule->group_size;
    size_t end = (index - group * schedule->blocks_per_group + 1) * schedule->block_length -
                 schedule->first_block_deficit;
    size_t offset = end > schedule->block_length ? end - schedule->block_length : 0;
    return (fj_scan_region){first_segment,
                            FJ_MIN_OF(schedule->group_size, plan->segment_count - first_segment),
                            offset, FJ_MIN_OF(end, plan->segment_length) - offset};
}

/* Scans blocks [begin, end) in order, which needs no reduction pass. */
static int scan_blocks(const scan_schedule *schedule, size_t begin, size_t end,
                       fj_scan_state *carries)
{
    int status = FJ_OK;
    for (size_t index = begin; index < end && !status; index++) {
        fj_scan_region block = get_block(schedule, index);
        if (block.offset == 0)
            fj_scan_init_carries(schedule->plan, &block, carries);
        else if (index != begin && (status = fj_call_poll(schedule->plan->call)))
            break;
        status = fj_scan_run_region(schedule->plan, &block, carries, FJ_SCAN_PREFETCH_DISTANCE);
    }
    return status;
}

static int scan_serial_leaf(size_t begin, size_t end, void *ctx)
{
    scan_schedule *schedule = ctx;
    return scan_blocks(schedule, begin, end, &schedule->carries);
}

static int scan_groups_leaf(size_t begin, size_t end, void *ctx)
{
    const scan_schedule *schedule = ctx;
    fj_scan_state carries;
    return scan_blocks(schedule, begin * schedule->blocks_per_group,
                       end * schedule->blocks_per_group, &carries);
}

static bool add_block_totals(void *ctx, size_t index, void *carries, const void *totals)
{
    const scan_schedule *schedule = ctx;
    fj_scan_region block = get_block(schedule, index);
    return fj_scan_add_totals(schedule->plan, &block, &schedule->table, index, carries, totals);
}

static int scan_chained_leaf(size_t index, size_t end, void *ctx)
{
    const scan_schedule *schedule = ctx;
    const fj_scan_plan *plan = schedule->plan;
    bool is_cache_resident = schedule->first_block_deficit != 0;
    fj_scan_state carries;
    int status = FJ_OK;
    while (index < end && !status) {
        fj_scan_link link = {&schedule->table, index - index % schedule->blocks_per_group, index};
        fj_scan_region block = get_block(schedule, index++);
        bool is_pending = false;
        status = is_cache_resident && link.block == 0
                     ? fj_scan_begin_chain(plan, &block, link, &carries)
                     : fj_scan_link_region(plan, &block, link, &carries, &is_pending);
        if (!is_pending)
            continue;
        /* Prefetching this thread's next block overlaps its reads with this block's writes. */
        ptrdiff_t prefetch_offset = FJ_SCAN_PREFETCH_DISTANCE;
        if (!is_cache_resident && (index < end || fj_claim_next_leaf(&index, &end)))
            prefetch_offset = (ptrdiff_t)((index - link.block) * schedule->block_length *
                                          (size_t)plan->in.stride);
        status = fj_scan_run_region(plan, &block, &carries, prefetch_offset);
    }
    return status;
}

/* ---- Vectorization ---- */

static size_t get_element_size(const fj_scan_plan *plan)
{
    return fj_get_type_size(plan->working_type);
}

/* Whether adjacent segments are closer in memory than adjacent elements of a segment. */
static bool is_interleaved(const fj_scan_plan *plan)
{
    return plan->segment_count > 1 &&
           fj_get_magnitude(plan->in.pitch) + fj_get_magnitude(plan->out.pitch) <
               fj_get_magnitude(plan->in.stride) + fj_get_magnitude(plan->out.stride);
}

/* Whether staging strided elements for a vector kernel beats the scalar kernel. Shuffles gather and
 * scatter short strides, and a scalar minimum or maximum is slow at any stride. */
static bool should_stage(const fj_scan_plan *plan, ptrdiff_t in_stride, ptrdiff_t out_stride)
{
    if (plan->segment_count * plan->segment_length < FJ_SCAN_MIN_STAGED_COUNT)
        return false;
    if (plan->mode.op == FJ_MIN || plan->mode.op == FJ_MAX)
        return true;
    if (plan->mode.op == FJ_PRODUCT && (plan->is_rounded || !plan->mode.wraps))
        return false;
    size_t max_shuffle_stride = fj_get_tier() == FJ_TIER_AVX512 ? 16 : 4;
    size_t max_stride = FJ_MAX_OF(max_shuffle_stride, get_element_size(plan));
    return (plan->stages_input || fj_get_magnitude(in_stride) <= max_stride) &&
           fj_get_magnitude(out_stride) <= max_stride;
}

/* Vectorizes the dimension with the smaller stride, unless it is too short to fill a vector. */
static void select_vector_dimension(fj_scan_plan *plan)
{
    const fj_array *in = &plan->in, *out = &plan->out;
    size_t min_lanes = plan->kernels->min_vector_lanes;
    bool is_short =
        plan->segment_length < FJ_MIN_OF(min_lanes, MIN_INNER_LENGTH) && !plan->is_rounded;
    plan->is_outer =
        plan->segment_count >= min_lanes &&
        (is_interleaved(plan) || (is_short && should_stage(plan, in->pitch, out->pitch)));
    ptrdiff_t in_stride = plan->is_outer ? in->pitch : in->stride;
    ptrdiff_t out_stride = plan->is_outer ? out->pitch : out->stride;
    if (should_stage(plan, in_stride, out_stride)) {
        plan->stages_input |= in_stride != (ptrdiff_t)get_element_size(plan);
        plan->stages_output |= out_stride != (ptrdiff_t)get_element_size(plan);
    }
}

/* The initial estimate for one element, in nanoseconds. */
static float estimate_cost(const fj_scan_plan *plan)
{
    if (plan->mode.op == FJ_PRODUCT && !plan->is_outer)
        return 0.6F;
    size_t size = get_element_size(plan);
    bool is_strided = (plan->is_outer ? plan->in.pitch : plan->in.stride) != (ptrdiff_t)size &&
                      !plan->stages_input;
    float kernel_ns = is_strided ? 0.4F : plan->is_rounded ? 0.2F : 0.018F * (float)size;
    float staging_ns = 0.1F * (float)(plan->stages_input + plan->stages_output);
    return kernel_ns + staging_ns + (plan->is_outer ? 0 : 2 / (float)(plan->segment_length + 1));
}

/* Whether the output is contiguous and would evict the input from the last-level cache. */
static bool should_stream(const fj_scan_plan *plan)
{
    size_t segment_bytes = plan->segment_length * get_element_size(plan);
    size_t total_bytes = plan->segment_count * segment_bytes;
    return total_bytes > MIN_STREAMED_BYTES && segment_bytes >= FJ_SCAN_STAGING_BYTES &&
           !is_interleaved(plan) && !plan->stages_output && fj_view_has_unit_stride(&plan->out) &&
           plan->out.data != plan->in.data && total_bytes > fj_get_cache_sizes(total_bytes).l3 / 2;
}

/* ---- Groups and blocks ---- */

/* Rounds down to a multiple of `unit`, but not to zero. */
static size_t round_to_multiple(size_t count, size_t unit)
{
    return FJ_MAX_OF(count / unit, 1) * unit;
}

/* The limit from the capacities of fj_scan_state and of a staging buffer. */
static size_t get_max_group_size(const fj_scan_plan *plan)
{
    if (plan->segment_count == 1)
        return 1;
    size_t tile_capacity = FJ_SCAN_STAGING_BYTES / get_element_size(plan);
    size_t group_size =
        plan->is_rounded ? FJ_SCAN_CARRY_BYTES / FJ_SCAN_MAX_CARRY_SIZE : tile_capacity / 2;
    size_t padded_length =
        round_to_multiple(plan->segment_length + FJ_SCAN_TREE_LENGTH - 1, FJ_SCAN_TREE_LENGTH);
    if (!is_interleaved(plan))
        group_size = FJ_MIN_OF(group_size, tile_capacity / padded_length);
    else if (plan->stages_input || plan->stages_output)
        group_size = FJ_MIN_OF(group_size, tile_capacity / FJ_SCAN_TREE_LENGTH);
    return FJ_MAX_OF(FJ_MIN_OF(group_size, plan->segment_count), 1);
}

static void set_group_size(scan_schedule *schedule, fj_scan_plan *plan, size_t group_size)
{
    schedule->group_size = group_size;
    plan->tile_length = round_to_multiple(
        FJ_SCAN_STAGING_BYTES / (get_element_size(plan) * group_size), FJ_SCAN_TREE_LENGTH);
}

static size_t get_block_alignment(const fj_scan_plan *plan)
{
    return plan->is_rounded ? FJ_SCAN_STRIP_LENGTH : FJ_CACHE_LINE;
}

static void set_block_length(scan_schedule *schedule, size_t length, size_t first_block_deficit)
{
    size_t padded_length = schedule->plan->segment_length + first_block_deficit;
    schedule->block_length = length;
    schedule->first_block_deficit = first_block_deficit;
    schedule->blocks_per_group = padded_length <= length ? 1 : fj_div_up(padded_length, length);
}

/* A single group that fits in the cache gets one block for each thread, after a shorter block that
 * one thread scans while the others reduce theirs. Otherwise blocks fit in the L2 cache. */
static void select_chained_blocks(scan_schedule *schedule, size_t group_count, size_t thread_count)
{
    enum { SCAN_TO_REDUCE_COST_RATIO = 2 };
    const fj_scan_plan *plan = schedule->plan;
    size_t alignment = get_block_alignment(plan), grain = plan->call->opts->grain;
    size_t bytes_per_index = FJ_MAX_OF(schedule->group_size * get_element_size(plan),
                                       FJ_MIN_OF(fj_get_magnitude(plan->in.stride), FJ_CACHE_LINE));
    size_t group_bytes = plan->segment_length * bytes_per_index;
    fj_cache_sizes caches = fj_get_cache_sizes(group_bytes);
    size_t first_length =
        alignment * fj_div_up(FJ_MAX_OF(plan->segment_length, 1),
                              (SCAN_TO_REDUCE_COST_RATIO * thread_count + 1) * alignment);
    size_t length = SCAN_TO_REDUCE_COST_RATIO * first_length;
    if (group_count == 1 && grain == 0 && group_bytes <= caches.l3 / 2 &&
        fj_scan_get_totals_size(plan, schedule->group_size, length) <= sizeof(fj_scan_state)) {
        set_block_length(schedule, length, length - first_length);
        return;
    }
    size_t block_bytes = FJ_MIN_OF(FJ_MAX_OF(caches.l2 / 4, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES);
    length = FJ_MAX_OF(block_bytes, FJ_MIN_OF(thread_count, 256) * BLOCK_BYTES_PER_THREAD) /
             bytes_per_index;
    if (grain != 0)
        length = FJ_MIN_OF(length, grain / schedule->group_size);
    set_block_length(schedule, round_to_multiple(length, alignment), 0);
}

float fj_scan_select_vectorization(fj_scan_plan *plan)
{
    select_vector_dimension(plan);
    plan->is_streaming = should_stream(plan);
    return estimate_cost(plan);
}

int fj_scan_run_plan(fj_scan_plan *plan)
{
    scan_schedule schedule;
    schedule.plan = plan;
    float cost_ns = fj_scan_select_vectorization(plan);
    size_t output_count = plan->segment_count * (plan->segment_length + plan->mode.is_exclusive);
    fj_job job = {.end = output_count,
                  .ctx = &schedule,
                  .site = (uintptr_t)plan->kernels->scan,
                  .site_variant = (uint16_t)(cost_ns * 16),
                  .cost_ns = cost_ns};

    /* Threads that divide the columns of a matrix falsely share a cache line in every row. */
    bool is_by_column = is_interleaved(plan), is_sequential = !plan->kernels->reduce;
    bool is_too_short = is_by_column && plan->call->opts->grain == 0 &&
                        (float)output_count * cost_ns < MIN_PARALLEL_OUTER_NS;
    job.thread_count = is_too_short ? 1 : fj_get_useful_thread_count(plan->call, &job);
    size_t group_size = get_max_group_size(plan), target_group_count = 2 * (size_t)job.thread_count;
    if (is_by_column && job.thread_count > 1) {
        size_t min_size = MIN_OUTER_GROUP_BYTES / get_element_size(plan);
        size_t min_group_count = target_group_count;
        if (plan->segment_count < job.thread_count * min_size && !is_sequential)
            min_group_count =
                job.thread_count / (plan->segment_length / get_block_alignment(plan) + 1);
        if (min_group_count > 1)
            group_size = FJ_MIN_OF(
                group_size, round_to_multiple(plan->segment_count / min_group_count, min_size));
    }
    set_group_size(&schedule, plan, group_size);
    size_t group_count =
        group_size >= plan->segment_count ? 1 : fj_div_up(plan->segment_count, group_size);
    if (job.thread_count > 1 && !is_sequential &&
        group_count < (is_by_column ? job.thread_count : target_group_count)) {
        job.is_ordered = true;
        job.thread_count = fj_get_useful_thread_count(plan->call, &job);
        select_chained_blocks(&schedule, group_count, job.thread_count);
        schedule.table = (fj_look_back){.carry = &schedule.carries, .add_total = add_block_totals};
        job.leaf = scan_chained_leaf;
        job.end = group_count * schedule.blocks_per_group;
        job.elements_per_index = group_size * schedule.block_length;
        int status;
        if (fj_scan_try_chained_job(plan, &schedule.table, job, group_size, schedule.block_length,
                                    &status))
            return status;
        job.thread_count = 1;
    }

    size_t block_length = FJ_SCAN_POLL_INTERVAL;
    if (output_count > FJ_SCAN_POLL_INTERVAL)
        block_length =
            round_to_multiple(FJ_SCAN_POLL_INTERVAL / group_size, get_block_alignment(plan));
    set_block_length(&schedule, block_length, 0);
    if (group_count == 1 || job.thread_count == 1) {
        job.leaf = scan_serial_leaf;
        job.end = group_count * schedule.blocks_per_group;
        job.thread_count = 1;
        job.is_ordered = true;
    } else {
        job.leaf = scan_groups_leaf;
        job.end = group_count;
    }
    job.elements_per_index = job.end == 1 ? output_count : fj_div_up(output_count, job.end);
    return fj_run(plan->call, &job);
}
