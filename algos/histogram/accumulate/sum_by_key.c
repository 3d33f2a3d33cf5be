/* Sums by bin in double, followed by an exact retry of the bins whose sums overflowed. */
#include "algos/histogram/accumulate/sum_by_key.h"

#include <inttypes.h>
#include <math.h>

#include "algos/common/block_io.h"
#include "algos/histogram/accumulate/reduce_by_key.h"
#include "algos/histogram/finite_range.h"

enum { STACK_BIN_COUNT = 256 };

/* A table of doubles, and the output that it is transferred to or from. */
typedef struct table_transfer {
    fj_key_reduction *reduction;
    double *table;
    const fj_array *results;
} table_transfer;

int fj_check_overflow_bound(fj_call *call, const fj_bin_source *source, int degree,
                            fj_progress_range progress, bool *may_overflow)
{
    /* Adding less than 2^970, half an ulp of DBL_MAX, never overflows. The limit has a margin for
     * rounding errors and for differences of two values. */
    constexpr double MAX_SAFE_SUM = 0x1p960;
    *may_overflow = false;
    if (source->payload->values.type != FJ_F64)
        return FJ_OK;
    fj_value_range range;
    int status = fj_find_finite_range(call, &source->payload->values, progress, &range);
    double magnitude = FJ_MAX_OF(-range.min, range.max);
    double term = degree == 2 ? magnitude * magnitude : magnitude;
    *may_overflow = !status && magnitude > 0 && term * (double)source->length > MAX_SAFE_SUM;
    return status;
}

int fj_retry_overflowed_sums(fj_call *call, const fj_exact_reduction *reduction)
{
    const fj_bin_source *source = reduction->source;
    bool may_overflow;
    int status = fj_check_overflow_bound(call, source, 1, fj_slice_progress(source->progress, 1, 1),
                                         &may_overflow);
    return may_overflow ? fj_reduce_by_key_exactly(call, reduction) : status;
}

static int copy_results_to_table(size_t begin, size_t end, void *ctx)
{
    const table_transfer *transfer = ctx;
    fj_copy_block(transfer->results, begin, end - begin, FJ_F64, transfer->table + begin);
    return FJ_OK;
}

static int add_results_to_table(size_t begin, size_t end, void *ctx)
{
    const table_transfer *transfer = ctx;
    fj_value_block buffer;
    for (size_t offset = begin; offset < end; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(end - offset, FJ_BIN_BLOCK_LENGTH);
        const double *initial = fj_read_block(transfer->results, offset, count, FJ_F64, &buffer);
        if (fj_f64_sum_accumulator.merge(transfer->table + offset, initial, count))
            fj_flag_nonfinite_sum(transfer->reduction);
    }
    return FJ_OK;
}

static int copy_table_to_results(size_t begin, size_t end, void *ctx)
{
    const table_transfer *transfer = ctx;
    fj_narrow_block(transfer->results, begin, end - begin, FJ_F64, transfer->table + begin);
    return FJ_OK;
}

/* `fraction` is the call's progress meanwhile. */
static inline int run_transfer(table_transfer *transfer, fj_range_fn leaf, double fraction)
{
    const fj_bin_source *source = transfer->reduction->source;
    return fj_run(transfer->reduction->call,
                  &(fj_job){.end = source->bin_count,
                            .leaf = leaf,
                            .ctx = transfer,
                            .block = 16,
                            .progress = fj_slice_progress(source->progress, fraction, fraction),
                            .cost_ns = 0.5F});
}

static int allocate_table(table_transfer *transfer, fj_small_buffer *buffer)
{
    uint32_t bin_count = transfer->reduction->source->bin_count;
    transfer->table = fj_small_buffer_allocate(buffer, bin_count, sizeof(double));
    return transfer->table ? FJ_OK
                           : fj_call_fail(transfer->reduction->call, FJ_ENOMEM,
                                          "cannot allocate %" PRIu32 " sums", bin_count);
}

/* The retry needs the initial sums, which the reduction overwrites. This copies them if that is
 * cheaper than bounding the values, or if that bound allows an overflow. */
static int save_initial_sums(table_transfer *transfer, fj_small_buffer *buffer)
{
    const fj_bin_source *source = transfer->reduction->source;
    size_t max_bin_count =
        source->bin_count <= STACK_BIN_COUNT ? 2 * source->length : source->length / 8;
    bool needs_copy = source->payload->values.type == FJ_F64 && source->bin_count <= max_bin_count;
    int status = needs_copy ? FJ_OK
                            : fj_check_overflow_bound(transfer->reduction->call, source, 1,
                                                      fj_slice_progress(source->progress, 0, 0),
                                                      &needs_copy);
    if (!needs_copy || (status = allocate_table(transfer, buffer)))
        return status;
    if (source->bin_count > STACK_BIN_COUNT)
        return run_transfer(transfer, copy_results_to_table, 0);
    memcpy(transfer->table, transfer->results->data, source->bin_count * sizeof(double));
    return FJ_OK;
}

static int sum_in_place(fj_key_reduction *reduction, const fj_array *results,
                        fj_small_buffer *buffer)
{
    reduction->table = results->data;
    reduction->accumulates = reduction->call->flags & FJ_ACCUMULATE;
    table_transfer backup = {reduction, nullptr, results};
    int status = reduction->accumulates ? save_initial_sums(&backup, buffer) : FJ_OK;
    if (status || (status = fj_reduce_by_key(reduction)) ||
        FJ_LIKELY(!reduction->has_nonfinite_sum) || (reduction->accumulates && !backup.table))
        return status;
    fj_array initial = FJ_ARRAY(backup.table, reduction->source->bin_count);
    return fj_retry_overflowed_sums(
        reduction->call, &(fj_exact_reduction){.source = reduction->source,
                                               .estimates = results,
                                               .initial = backup.table ? &initial : nullptr,
                                               .results = results});
}

static int sum_in_scratch(fj_key_reduction *reduction, const fj_array *results,
                          fj_small_buffer *buffer)
{
    bool accumulates = reduction->call->flags & FJ_ACCUMULATE;
    table_transfer transfer = {reduction, nullptr, results};
    int status = allocate_table(&transfer, buffer);
    reduction->table = (char *)transfer.table;
    if (status || (status = fj_reduce_by_key(reduction)) ||
        (accumulates && (status = run_transfer(&transfer, add_results_to_table, 1))))
        return status;
    if (FJ_UNLIKELY(reduction->has_nonfinite_sum)) {
        fj_array table = FJ_ARRAY(transfer.table, reduction->source->bin_count);
        status = fj_retry_overflowed_sums(
            reduction->call, &(fj_exact_reduction){.source = reduction->source,
                                                   .estimates = &table,
                                                   .initial = accumulates ? results : nullptr,
                                                   .results = &table,
                                                   .rounding_type = results->type});
    }
    return status ? status : run_transfer(&transfer, copy_table_to_results, 1);
}

int fj_sum_by_key(fj_call *call, fj_bin_source *source, const fj_array *results)
{
    if (FJ_UNLIKELY(call->flags & FJ_EXACT))
        return fj_reduce_by_key_exactly(
            call, &(fj_exact_reduction){.source = source,
                                        .initial = call->flags & FJ_ACCUMULATE ? results : nullptr,
                                        .results = results,
                                        .outside = &source->outside});
    fj_key_reduction reduction = {
        .call = call, .source = source, .accumulator = &fj_f64_sum_accumulator};
    FJ_SMALL_BUFFER(buffer, STACK_BIN_COUNT * sizeof(double));
    if (results->type == FJ_F64 && source->bin_count != 0 && fj_view_is_aligned_array(results))
        return sum_in_place(&reduction, results, &buffer);
    return sum_in_scratch(&reduction, results, &buffer);
}
