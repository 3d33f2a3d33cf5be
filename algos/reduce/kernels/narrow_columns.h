/* Column sums of a narrow matrix that is not cached, in the order that kernels.h defines.
 *
 * The rows of a run are too close for the hardware prefetcher to follow them as streams. So four
 * distant runs are read in turn, each in address order, with their pairwise sums in the L1 cache.
 */
#ifndef FJ_REDUCE_NARROW_COLUMNS_H
#define FJ_REDUCE_NARROW_COLUMNS_H

#include "algos/reduce/kernels/ordered_sum.h"

/* A column has one sum, or two for DEVIATIONS. Each stream needs three times a row's sums in the
 * tile's workspace, so wider rows get one stream. */
enum { MAX_MULTISTREAM_SUM_COUNT = 192 };

/* The two sums of a run that await their right operands. */
typedef struct pending_sums {
    vec_f64 pair, row;
} pending_sums;

typedef struct narrow_columns {
    summand_policy policy;
    size_t stream_count; /* a constant after inlining */
    size_t column_count;
    const fj_aliased_f64 *data_shifts;
} narrow_columns;

ALWAYS_INLINE size_t count_sums_per_column(narrow_columns columns)
{
    return columns.policy.kind == DEVIATIONS ? 2 : 1;
}

/* Adds the values of row `row` of a run. After the last, `*sum` is the run's pairwise sum. */
ALWAYS_INLINE void add_run_row(int row, vec_f64 values, vec_f64 *sum, pending_sums *pending)
{
    if (row == 0)
        *sum = values;
    else if (row == 1)
        *sum += values;
    else if (row == 2 || row == 4)
        pending->pair = values;
    else if (row == 3)
        *sum += pending->pair + values;
    else if (row == 5)
        pending->pair += values;
    else if (row == 6)
        pending->row = values;
    else
        *sum += pending->pair + (pending->row + values);
}

/* Sums one run for each stream. They are `run_distance` runs apart in `values` and in `run_sums`.
 */
ALWAYS_INLINE void sum_distant_runs(narrow_columns columns, const unaligned_elem *values,
                                    size_t run_distance, vec_f64 *restrict run_sums,
                                    pending_sums *restrict pending)
{
    size_t distance = run_distance * columns.column_count, width = count_sums_per_column(columns);
#pragma GCC unroll 8
    for (int row = 0; row < FJ_RUN_LENGTH; row++, values += columns.column_count) {
        for (size_t first = 0; first < columns.column_count / F64_LANES; first += VECTOR_COUNT) {
#pragma GCC unroll 16
            for (size_t i = 0; i < columns.stream_count * VECTOR_COUNT; i++) {
                size_t stream = i / VECTOR_COUNT, vector = first + i % VECTOR_COUNT;
                vec_f64 *sum = &run_sums[(stream * (distance / F64_LANES) + vector) * width];
                pending_sums *waiting = &pending[(vector * columns.stream_count + stream) * width];
                vec_f64 summand =
                    load_as_f64(values + stream * distance * FJ_RUN_LENGTH + vector * F64_LANES, 0);
                if (columns.policy.kind == DEVIATIONS) {
                    vec_f64 shift;
                    memcpy(&shift, columns.data_shifts + vector * F64_LANES, sizeof shift);
                    summand -= shift;
                    add_run_row(row, summand * summand, sum + 1, waiting + 1);
                }
                add_run_row(row, summand, sum, waiting);
            }
        }
    }
}

/* Adds `run_count` runs' sums in order. Those of one column are `step` vectors apart. */
ALWAYS_INLINE void add_run_sums(const vec_f64 *run_sums, size_t run_count, size_t step,
                                fj_aliased_f64 *totals)
{
    vec_f64 total;
    memcpy(&total, totals, sizeof total);
    for (size_t run = 0; run < run_count; run++)
        total += run_sums[run * step];
    memcpy(totals, &total, sizeof total);
}

/* Adds leading runs of the tile to the sums, and removes them from it. */
ALWAYS_INLINE void sum_narrow_columns(narrow_columns columns, fj_matrix_tile *tile,
                                      fj_aliased_f64 *sums, fj_aliased_f64 *square_sums)
{
    size_t width = count_sums_per_column(columns), step = columns.column_count * width / F64_LANES;
    size_t max_distance = columns.stream_count == 1
                              ? 1
                              : tile->workspace_bytes / VEC_BYTES / columns.stream_count / step - 2;
    vec_f64 *buffer = tile->workspace, *run_sums = buffer + 2 * columns.stream_count * step;
    for (size_t remaining; (remaining = tile->row_count / FJ_RUN_LENGTH / columns.stream_count);) {
        size_t distance = fj_div_up(remaining, fj_div_up(remaining, max_distance));
        for (size_t run = 0; run < distance; run++)
            sum_distant_runs(columns, get_row(tile, run * FJ_RUN_LENGTH), distance,
                             run_sums + run * step, (pending_sums *)buffer);
        size_t run_count = distance * columns.stream_count;
        for (size_t k = 0; k < columns.column_count; k += F64_LANES) {
            add_run_sums(run_sums + k / F64_LANES * width, run_count, step, sums + k);
            if (columns.policy.kind == DEVIATIONS)
                add_run_sums(run_sums + k / F64_LANES * width + 1, run_count, step,
                             square_sums + k);
        }
        tile->data = (const char *)get_row(tile, run_count * FJ_RUN_LENGTH);
        tile->row_count -= run_count * FJ_RUN_LENGTH;
    }
}

/* Does nothing unless the tile's shape allows. It sums values if `data_shifts` is nullptr, and
 * otherwise deviations and their squares. */
[[gnu::noinline]] static void sum_leading_runs(fj_matrix_tile *tile,
                                               const fj_aliased_f64 *data_shifts,
                                               fj_aliased_f64 *sums, fj_aliased_f64 *square_sums)
{
    enum { MAX_ROW_BYTES = 2560 }; /* longer rows are streams of their own */
    size_t count = get_column_count(tile), sum_count = data_shifts ? 2 * count : count;
    bool is_multistream = sum_count <= MAX_MULTISTREAM_SUM_COUNT;
    size_t min_bytes = (is_multistream ? FJ_STREAM_COUNT : 1) * 3 * sum_count * sizeof(double);
    if (!has_adjacent_rows(tile) || count % FJ_ORDERED_LANES != 0 || tile->pitch > MAX_ROW_BYTES ||
        tile->workspace_bytes < min_bytes)
        return;
    if (data_shifts && is_multistream)
        sum_narrow_columns((narrow_columns){{DEVIATIONS}, FJ_STREAM_COUNT, count, data_shifts},
                           tile, sums, square_sums);
    else if (data_shifts)
        sum_narrow_columns((narrow_columns){{DEVIATIONS}, 1, count, data_shifts}, tile, sums,
                           square_sums);
    else if (is_multistream)
        sum_narrow_columns((narrow_columns){{VALUES}, FJ_STREAM_COUNT, count}, tile, sums, nullptr);
    else
        sum_narrow_columns((narrow_columns){{VALUES}, 1, count}, tile, sums, nullptr);
}

#endif
