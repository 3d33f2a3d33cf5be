/* The plan of one fj_scan() call. scan.c checks the arguments and selects the kernels, schedule.c
 * or segmented.c divides the input into regions for the threads, chain.c passes carries between
 * them, and region.c runs the kernels on a region. */
#ifndef FJ_SCAN_PLAN_H
#define FJ_SCAN_PLAN_H

#include "algos/common/segments.h"
#include "algos/scan/kernels.h"
#include "algos/scan/look_back.h"

enum {
    FJ_SCAN_STAGING_BYTES = 8192,     /* of a staged tile, so that it stays in the L1 cache */
    FJ_SCAN_CARRY_BYTES = 8192,       /* of a region's carries, or its totals */
    FJ_SCAN_MIN_STAGED_COUNT = 256,   /* elements that amortize staging them for vectorization */
    FJ_SCAN_PREFETCH_DISTANCE = 2048, /* in bytes, within a block */
    FJ_SCAN_POLL_INTERVAL = 1 << 20,  /* elements between cancellation checks */
};

typedef struct fj_scan_plan {
    fj_call *call;
    fj_scan_mode mode;
    const struct fj_scan_kernels *kernels;
    fj_type working_type; /* of the kernels' inputs and outputs */
    bool is_rounded;      /* a floating-point sum or product, whose start values are doubles */
    fj_array in, out;     /* one row for each segment, or any shape if segment_count is 1 */
    size_t segment_count;
    size_t segment_length; /* in inputs; an exclusive scan has one more output */
    size_t first_index;    /* of the segment in `in` and `out`; 0 unless segment_count is 1 */
    bool is_in_place;
    struct fj_input_lock *input_lock; /* during a chained job */

    bool has_start;  /* false: `start` is the identity */
    fj_array starts; /* one for each segment; zero rows if all segments use `start` */
    fj_u128 start;   /* the bytes of a start value, zero-extended */

    bool is_outer; /* staged tiles have adjacent segments, not adjacent elements of one segment */
    bool stages_input, stages_output;
    bool is_streaming;
    size_t tile_length;
} fj_scan_plan;

/* Elements [offset, offset + length) of consecutive segments. */
typedef struct fj_scan_region {
    size_t first_segment, segment_count;
    size_t offset, length;
} fj_scan_region;

/* The carries or the totals of a region. */
typedef struct fj_scan_state {
    alignas(FJ_CACHE_LINE) char bytes[FJ_SCAN_CARRY_BYTES];
} fj_scan_state;

/* Whether the outputs depend only on the operands' low bits. */
static inline bool fj_scan_is_modular(fj_scan_mode mode)
{
    return mode.wraps && mode.op != FJ_MIN && mode.op != FJ_MAX;
}

/* Scans one segment that needs no staging, with one kernel call. */
static inline int fj_scan_single_tile(const fj_scan_plan *plan)
{
    alignas(fj_u128) char carry[FJ_SCAN_MAX_CARRY_SIZE] = {};
    memcpy(carry, &plan->start, sizeof plan->start);
    fj_scan_tile tile = {
        .in = (const char *)plan->in.data + (ptrdiff_t)plan->first_index * plan->in.stride,
        .out = (char *)plan->out.data + (ptrdiff_t)plan->first_index * plan->out.stride,
        .in_stride = plan->in.stride,
        .out_stride = plan->out.stride,
        .segment_count = 1,
        .length = plan->segment_length,
        .writes_total = plan->mode.is_exclusive};
    return plan->kernels->scan(&plan->mode, &tile, carry) ? FJ_OK : FJ_EOVERFLOW;
}

/* ---- start.c ---- */

void fj_scan_start_from_identity(fj_scan_plan *plan);

/* Checks `start` against the user's `out`. Switches the plan to fj_wide_scan_kernels if a start
 * value is outside the range of the working type. */
int fj_scan_start_from_view(fj_scan_plan *plan, const fj_array *start, const fj_array *out);

void fj_scan_init_carries(const fj_scan_plan *plan, const fj_scan_region *region,
                          fj_scan_state *carries);

/* ---- region.c ---- */

/* Accumulates into `totals`. */
void fj_scan_reduce_region(const fj_scan_plan *plan, const fj_scan_region *region, void *totals);

/* Prefetches the input `prefetch_offset` bytes ahead. Returns FJ_OK or FJ_EOVERFLOW. */
int fj_scan_run_region(const fj_scan_plan *plan, const fj_scan_region *region,
                       fj_scan_state *carries, ptrdiff_t prefetch_offset);

/* ---- chain.c ---- */

/* A block of a look-back table, and the first block of its chain. */
typedef struct fj_scan_link {
    const fj_look_back *table;
    size_t head_block, block;
} fj_scan_link;

size_t fj_scan_get_totals_size(const fj_scan_plan *plan, size_t segment_count, size_t length);

/* Implements fj_look_back.add_total for the block of `region`. */
bool fj_scan_add_totals(const fj_scan_plan *plan, const fj_scan_region *region,
                        const fj_look_back *table, size_t block, void *carries, const void *totals);

/* Scans a region at offset 0 with no reduction pass, and then publishes its prefix. */
int fj_scan_begin_chain(const fj_scan_plan *plan, const fj_scan_region *region, fj_scan_link link,
                        fj_scan_state *carries);

/* Computes the region's initial carries, and publishes what its successors need. Sets *is_pending
 * unless that failed or already required scanning the region. */
int fj_scan_link_region(const fj_scan_plan *plan, const fj_scan_region *region, fj_scan_link link,
                        fj_scan_state *carries, bool *is_pending);

/* Runs `job`, whose indices are blocks of at most the given dimensions, and sets *status. Returns
 * false, having run nothing, if the table cannot be allocated. */
bool fj_scan_try_chained_job(fj_scan_plan *plan, fj_look_back *table, fj_job job,
                             size_t segment_count, size_t block_length, int *status);

/* ---- schedule.c ---- */

/* Selects the vectorized dimension, staging and streaming. Returns the initial estimate for one
 * element, in nanoseconds. */
float fj_scan_select_vectorization(fj_scan_plan *plan);

int fj_scan_run_plan(fj_scan_plan *plan);

/* ---- segmented.c ---- */

/* `plan` describes all of `in` as one segment. */
int fj_scan_run_segments(fj_scan_plan *plan, const fj_segments *segments);

#endif
