/* Floating-point sums, dot products and moments, in the order that kernels.h defines. */
#include "algos/common/half.h"
#include "algos/reduce/kernels/narrow_columns.h"
#include "algos/reduce/kernels/ordered_sum.h"

/* Out of line, so that a short plain sum saves no registers. */
[[gnu::noinline]] static void sum_skipping_nans(const void *values, size_t count,
                                                fj_partials output)
{
    partial_sums total =
        sum_ordered((summand_policy){VALUES, true}, (summand_source){values}, count);
    fj_get_field(output, FJ_TOTAL)->f64 = total.sum;
    fj_get_field(output, FJ_NAN_COUNT)->i64 = total.nan_count;
}

static void sum_inner(const void *values, size_t count, unsigned mode, fj_partials output)
{
    if (mode & FJ_MODE_SKIP_NAN)
        sum_skipping_nans(values, count, output);
    else
        fj_get_field(output, FJ_TOTAL)->f64 =
            sum_ordered((summand_policy){VALUES, false}, (summand_source){values}, count).sum;
}

static double compute_dot(const void *a, const void *b, size_t count, unsigned mode)
{
    summand_source source = {.values = a, .factors = b};
    return mode & FJ_MODE_SKIP_NAN
               ? sum_ordered((summand_policy){PRODUCTS, true}, source, count).sum
               : sum_ordered((summand_policy){PRODUCTS, false}, source, count).sum;
}

ALWAYS_INLINE unsigned store_summary(summand_source source, size_t count, partial_sums total,
                                     fj_partials output)
{
    const vec *bounds = source.bounds;
    *fj_get_f64_field(output, FJ_TOTAL) = total.values;
    *fj_get_u64_field(output, FJ_NAN_COUNT) = (uint64_t)total.nan_count;

    elem min = ELEM_HIGHEST, max = ELEM_LOWEST;
    for (int i = 0; i < LANES; i++) {
        min = bounds[0][i] < min ? bounds[0][i] : min;
        max = -bounds[1][i] > max ? -bounds[1][i] : max;
    }
    for (size_t index = count - count % BATCH_LENGTH; index < count; index++) {
        min = source.values[index] < min ? source.values[index] : min;
        max = source.values[index] > max ? source.values[index] : max;
    }
    *fj_get_f64_field(output, FJ_SUMMARY_MIN) = min;
    *fj_get_f64_field(output, FJ_SUMMARY_MAX) = max;

    /* Comparisons ignore the sign of zero, and leave min > max if every element is NaN. */
    bool has_valid_moments = store_sums_as_moments(total, count, source.data_shift,
                                                   fj_skip_fields(output, FJ_SUMMARY_MOMENTS));
    return 1U << FJ_SUMMARY_SUM | (unsigned)has_valid_moments << FJ_SUMMARY_MOMENTS |
           (unsigned)(min != 0 && min <= max) << FJ_SUMMARY_MIN |
           (unsigned)(max != 0 && min <= max) << FJ_SUMMARY_MAX;
}

static unsigned summarize(const void *values, size_t count, fj_partials output)
{
    vec bounds[2] = {vec_splat(ELEM_HIGHEST), vec_splat(ELEM_HIGHEST)};
    summand_source source = {values, .data_shift = find_data_shift(values, sizeof(elem), count),
                             .bounds = bounds};
    partial_sums total = sum_ordered((summand_policy){DEVIATIONS, true}, source, count);
    return store_summary(source, count, total, output);
}

/* ---- Multistream kernels. The inner kernel repeats a block that has a NaN to skip. ---- */

/* `bounds` is nullptr, or receives summand_source.bounds for each stream. */
ALWAYS_INLINE void read_streams(summand_policy policy, const char *values, size_t distance,
                                vec (*bounds)[2], summand_source *sources, partial_sums *totals)
{
#pragma GCC unroll 4
    for (size_t stream = 0; stream < FJ_STREAM_COUNT; stream++) {
        const unaligned_elem *block = (const unaligned_elem *)(values + stream * distance);
        sources[stream] = (summand_source){block, .data_shift = block[0]};
        if (bounds) {
            bounds[stream][0] = bounds[stream][1] = vec_splat(ELEM_HIGHEST);
            sources[stream].bounds = bounds[stream];
        }
    }
    sum_ordered_streams(policy, sources, totals);
}

static void sum_streams(const void *values, size_t distance, unsigned mode, fj_partials output)
{
    summand_source sources[FJ_STREAM_COUNT];
    partial_sums totals[FJ_STREAM_COUNT];
    read_streams((summand_policy){VALUES}, values, distance, nullptr, sources, totals);
#pragma GCC unroll 4
    for (int stream = 0; stream < FJ_STREAM_COUNT; stream++)
        fj_get_f64_field(output, FJ_TOTAL)[stream] = totals[stream].sum;
    for (int stream = 0; (mode & FJ_MODE_SKIP_NAN) && stream < FJ_STREAM_COUNT; stream++) {
        fj_get_u64_field(output, FJ_NAN_COUNT)[stream] = 0;
        if (isnan(fj_get_f64_field(output, FJ_TOTAL)[stream]))
            sum_inner(sources[stream].values, FJ_ORDERED_BLOCK_LENGTH, mode,
                      fj_skip_segments(output, stream));
    }
}

static void moments_streams(const void *values, size_t distance, unsigned mode, fj_partials output)
{
    summand_source sources[FJ_STREAM_COUNT];
    partial_sums totals[FJ_STREAM_COUNT];
    read_streams((summand_policy){DEVIATIONS}, values, distance, nullptr, sources, totals);
#pragma GCC unroll 4
    for (int stream = 0; stream < FJ_STREAM_COUNT; stream++) {
        fj_partials moments = fj_skip_segments(output, stream);
        if (isnan(totals[stream].sum) ||
            !store_sums_as_moments(totals[stream], FJ_ORDERED_BLOCK_LENGTH,
                                   sources[stream].data_shift, moments))
            moments_inner(sources[stream].values, FJ_ORDERED_BLOCK_LENGTH, mode, moments);
    }
}

static void summarize_streams(const void *values, size_t distance, fj_partials output,
                              unsigned valid_parts[FJ_STREAM_COUNT])
{
    vec bounds[FJ_STREAM_COUNT][2];
    summand_source sources[FJ_STREAM_COUNT];
    partial_sums totals[FJ_STREAM_COUNT];
    read_streams((summand_policy){DEVIATIONS}, values, distance, bounds, sources, totals);
    for (int stream = 0; stream < FJ_STREAM_COUNT; stream++) {
        fj_partials summary = fj_skip_segments(output, stream);
        valid_parts[stream] =
            isnan(totals[stream].sum)
                ? summarize(sources[stream].values, FJ_ORDERED_BLOCK_LENGTH, summary)
                : store_summary(sources[stream], FJ_ORDERED_BLOCK_LENGTH, totals[stream], summary);
    }
}

#if ELEM_BITS == 32
/* Unlike the block reader, it may make a NaN quiet. */
ALWAYS_INLINE void widen_batch(const char *source, fj_type type, float *restrict batch)
{
#ifdef __F16C__
    if (type == FJ_F16) {
        for (size_t i = 0; i < BATCH_LENGTH; i += 8)
            _mm256_storeu_ps(batch + i,
                             _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)(source + 2 * i))));
        return;
    }
#endif
    for (size_t i = 0; i < BATCH_LENGTH; i++) {
        uint16_t half;
        memcpy(&half, source + i * sizeof half, sizeof half);
        if (type == FJ_F16)
            batch[i] = fj_widen_f16_quietly(half);
        else
            memcpy(&batch[i], &(uint32_t){(uint32_t)half << 16}, sizeof(float));
    }
}

/* Widening a batch at a time overlaps reading with summing, which widening a block does not. */
static void sum_half_streams(const void *values, size_t distance, fj_type type, fj_partials output)
{
    vector_sums lane_sums[FJ_STREAM_COUNT][VECTOR_COUNT] = {}, batch_sums[VECTOR_COUNT];
    alignas(VEC_BYTES) float batches[FJ_STREAM_COUNT][BATCH_LENGTH];
    for (size_t index = 0; index < FJ_ORDERED_BLOCK_LENGTH; index += BATCH_LENGTH) {
#pragma GCC unroll 1
        for (size_t stream = 0; stream < FJ_STREAM_COUNT; stream++)
            widen_batch((const char *)values + stream * distance + index * sizeof(uint16_t), type,
                        batches[stream]);
#pragma GCC unroll 4
        for (size_t stream = 0; stream < FJ_STREAM_COUNT; stream++) {
            sum_batch((summand_policy){VALUES}, (summand_source){batches[stream]}, 0, false,
                      batch_sums);
            add_batch(lane_sums[stream], batch_sums);
        }
    }
#pragma GCC unroll 4
    for (size_t stream = 0; stream < FJ_STREAM_COUNT; stream++)
        fj_get_f64_field(output, FJ_TOTAL)[stream] =
            add_lanes_and_tail(lane_sums[stream], (partial_sums){}).sum;
}
#endif

/* ---- Outer kernels ---- */

/* Adds a run of rows, or one row if `run_pitch` is nullptr. */
ALWAYS_INLINE void add_rows(summand_policy policy, const unaligned_elem *restrict row,
                            const ptrdiff_t *run_pitch, size_t column_count,
                            const fj_aliased_f64 *restrict data_shifts,
                            fj_aliased_f64 *restrict sums, fj_aliased_f64 *restrict square_sums,
                            fj_aliased_u64 *restrict nan_counts)
{
    ptrdiff_t pitch = run_pitch ? *run_pitch : 0;
    for (size_t k = 0; k < column_count; k++) {
        summand_source source = {.values = row + k,
                                 .data_shift = policy.kind == DEVIATIONS ? data_shifts[k] : 0};
        partial_sums addend =
            run_pitch ? sum_run(policy, source, 0, pitch) : load_summand(policy, source, 0);
        sums[k] += addend.sum;
        if (policy.kind == DEVIATIONS)
            square_sums[k] += addend.square_sum;
        if (policy.skip_nan)
            nan_counts[k] += (uint64_t)addend.nan_count;
    }
}

ALWAYS_INLINE void sum_columns(summand_policy policy, fj_matrix_tile tile, unsigned mode,
                               const fj_aliased_f64 *data_shifts, fj_aliased_f64 *sums,
                               fj_aliased_f64 *square_sums, fj_aliased_u64 *nan_counts)
{
    if (!policy.skip_nan && (mode & FJ_MODE_UNCACHED))
        sum_leading_runs(&tile, data_shifts, sums, square_sums);
    size_t row = 0;
    for (; row + FJ_RUN_LENGTH <= tile.row_count; row += FJ_RUN_LENGTH) {
        prefetch_rows(&tile, row, FJ_RUN_LENGTH);
        add_rows(policy, get_row(&tile, row), &tile.pitch, tile.column_count, data_shifts, sums,
                 square_sums, nan_counts);
    }
    for (; row < tile.row_count; row++)
        add_rows(policy, get_row(&tile, row), nullptr, tile.column_count, data_shifts, sums,
                 square_sums, nan_counts);
}

static void sum_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    fj_aliased_f64 *sums = clear_field(output, FJ_TOTAL, tile->column_count);
    if (mode & FJ_MODE_SKIP_NAN)
        sum_columns((summand_policy){VALUES, true}, *tile, mode, nullptr, sums, nullptr,
                    clear_field(output, FJ_NAN_COUNT, tile->column_count));
    else
        sum_columns((summand_policy){VALUES, false}, *tile, mode, nullptr, sums, nullptr, nullptr);
}

static void moments_outer(const fj_matrix_tile *tile, unsigned mode, fj_partials output)
{
    size_t column_count = get_column_count(tile);
    fj_aliased_u64 *nan_counts = clear_field(output, FJ_COUNT, column_count);
    fj_aliased_f64 *data_shifts = fj_get_f64_field(output, FJ_DATA_SHIFT);
    fj_aliased_f64 *deviation_sums = clear_field(output, FJ_DEVIATION_SUM, column_count),
                   *square_sums = clear_field(output, FJ_SQUARE_SUM, column_count);
    fj_matrix_tile block = *tile->block;
    const unaligned_elem *first_row = get_row(&block, 0);
    for (size_t k = 0; k < block.column_count; k++)
        data_shifts[k] = first_row[k];
    for (size_t k = 0; (mode & FJ_MODE_SKIP_NAN) && k < block.column_count; k++)
        data_shifts[k] = find_data_shift(first_row + k, block.pitch, block.row_count);
    for (size_t filled_count = block.column_count; filled_count < column_count; filled_count *= 2)
        memcpy(data_shifts + filled_count, data_shifts,
               FJ_MIN_OF(filled_count, column_count - filled_count) * sizeof *data_shifts);
    if (mode & FJ_MODE_SKIP_NAN)
        sum_columns((summand_policy){DEVIATIONS, true}, *tile, mode, data_shifts, deviation_sums,
                    square_sums, nan_counts);
    else
        sum_columns((summand_policy){DEVIATIONS, false}, *tile, mode, data_shifts, deviation_sums,
                    square_sums, nullptr);
    int32_t row_count = (int32_t)tile->row_count;
    for (size_t k = 0; k < column_count; k++)
        fj_get_f64_field(output, FJ_COUNT)[k] = row_count - (int32_t)nan_counts[k];
}

/* ---- Ragged kernel ----
 *
 * Each lane sums one segment below FJ_MIN_INTERLEAVED_LENGTH, in the order of sum_ordered(). A
 * branch on its length would be mispredicted, so zeros replace its absent runs and elements. */

#if VEC_BYTES == 16
#define EACH_F64_LANE(f, x) LANES_2_(f, x, 0)
#elif VEC_BYTES == 32
#define EACH_F64_LANE(f, x) LANES_4_(f, x, 0)
#else
#define EACH_F64_LANE(f, x) LANES_8_(f, x, 0)
#endif
#define LOWER_INDEX(lane, bit) ((lane) & (bit) ? F64_LANES + (lane) - (bit) : (lane))
#define UPPER_INDEX(lane, bit) ((lane) & (bit) ? F64_LANES + (lane) : (lane) + (bit))

/* Swaps the lanes of `a` whose index has `bit` with the lanes of `b` whose index lacks it. */
#define EXCHANGE_LANES(a, b, bit)                                                                  \
    do {                                                                                           \
        vec_f64 lower = __builtin_shufflevector(a, b, EACH_F64_LANE(LOWER_INDEX, bit));            \
        (b) = __builtin_shufflevector(a, b, EACH_F64_LANE(UPPER_INDEX, bit));                      \
        (a) = lower;                                                                               \
    } while (0)

/* Sets lane k of columns[i] to runs[k][i], with a butterfly network. */
ALWAYS_INLINE void transpose_runs(const unaligned_elem *const runs[F64_LANES],
                                  vec_f64 columns[FJ_RUN_LENGTH])
{
#pragma GCC unroll 8
    for (size_t i = 0; i < FJ_RUN_LENGTH; i++) {
        const void *source = (const void *)(runs[i % F64_LANES] + (i - i % F64_LANES));
        columns[i] = ELEM_BITS == 32 ? vec_load_widened_f32(source) : (vec_f64)vec_load(source);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < FJ_RUN_LENGTH; i += 2)
        EXCHANGE_LANES(columns[i], columns[i + 1], 1);
#pragma GCC unroll 8
    for (size_t i = 0; i < FJ_RUN_LENGTH; i++)
        if (F64_LANES > 2 && !(i & 2))
            EXCHANGE_LANES(columns[i], columns[i + 2], 2 % F64_LANES);
#pragma GCC unroll 8
    for (size_t i = 0; F64_LANES > 4 && i < 4; i++)
        EXCHANGE_LANES(columns[i], columns[i + 4], 4 % F64_LANES);
}

ALWAYS_INLINE vec_f64 sum_short_segments(const unaligned_elem *const starts[F64_LANES],
                                         const size_t lengths[F64_LANES], size_t max_run_count)
{
    const unaligned_elem *runs[F64_LANES];
    vec_f64 sums = {}, c[FJ_RUN_LENGTH];
#pragma GCC unroll 4
    for (size_t run = 0; run < max_run_count; run++) {
#pragma GCC unroll 8
        for (size_t k = 0; k < F64_LANES; k++) {
            uintptr_t zeros = (uintptr_t)fj_zero_row,
                      mask = -(uintptr_t)(lengths[k] >= (run + 1) * FJ_RUN_LENGTH);
            uintptr_t address = (uintptr_t)starts[k] + run * FJ_RUN_LENGTH * sizeof(elem);
            runs[k] = (const unaligned_elem *)(zeros + ((address - zeros) & mask));
        }
        transpose_runs(runs, c);
        sums += ((c[0] + c[1]) + (c[2] + c[3])) + ((c[4] + c[5]) + (c[6] + c[7]));
    }
    elem remainders[F64_LANES][FJ_MAX_OF((size_t)LANES, FJ_RUN_LENGTH)];
#pragma GCC unroll 8
    for (size_t k = 0; k < F64_LANES; k++) {
        size_t remainder = lengths[k] % FJ_RUN_LENGTH;
#pragma GCC unroll 4
        for (size_t first = 0; first < FJ_RUN_LENGTH; first += LANES) {
            size_t count = remainder - FJ_MIN_OF(first, remainder);
            vec_store(&remainders[k][first],
                      vec_load_masked(starts[k] + lengths[k] - count, count, (vec){}));
        }
        runs[k] = remainders[k];
    }
    transpose_runs(runs, c);
#pragma GCC unroll 8
    for (size_t i = 0; i < FJ_RUN_LENGTH - 1; i++)
        sums += c[i];
    return sums;
}

/* Returns how many segments it has passed. The sums of those that are too long are unspecified. */
ALWAYS_INLINE size_t sum_in_lanes(const unaligned_elem *values, const uint64_t *offsets,
                                  size_t count, size_t max_run_count, fj_aliased_f64 *sums)
{
    size_t first_offset = offsets[0], segment = 0;
    for (; segment + F64_LANES <= count; segment += F64_LANES) {
        const unaligned_elem *starts[F64_LANES];
        size_t lengths[F64_LANES];
#pragma GCC unroll 8
        for (size_t k = 0; k < F64_LANES; k++) {
            starts[k] = values + (offsets[segment + k] - first_offset);
            lengths[k] = offsets[segment + k + 1] - offsets[segment + k];
        }
        prefetch_stream(starts[0], (max_run_count / 2 + 1) * F64_LANES * 10 * sizeof(elem));
        vec_f64 lane_sums = sum_short_segments(starts, lengths, max_run_count);
        memcpy(sums + segment, &lane_sums, sizeof lane_sums);
    }
    return segment;
}

static void sum_ragged(const void *values, const uint64_t *offsets, size_t count,
                       fj_partials output)
{
    uint64_t length_bits = 0;
    for (size_t k = 0; k < count; k++)
        length_bits |= offsets[k + 1] - offsets[k];
    fj_aliased_f64 *sums = fj_get_f64_field(output, FJ_TOTAL);
    size_t passed_count = length_bits < FJ_RUN_LENGTH
                              ? sum_in_lanes(values, offsets, count, 0, sums)
                              : sum_in_lanes(values, offsets, count,
                                             FJ_MIN_INTERLEAVED_LENGTH / FJ_RUN_LENGTH - 1, sums);
    for (size_t k = length_bits < FJ_MIN_INTERLEAVED_LENGTH ? passed_count : 0; k < count; k++) {
        size_t length = offsets[k + 1] - offsets[k];
        if (k < passed_count && length < FJ_MIN_INTERLEAVED_LENGTH)
            continue;
        const char *segment = (const char *)values + (offsets[k] - offsets[0]) * sizeof(elem);
        sum_inner(segment, length, 0, fj_skip_segments(output, k));
    }
}

/* ---- Packed rows ---- */

ALWAYS_INLINE void sum_rows_of_length(const unaligned_elem *restrict values, size_t count,
                                      size_t length, fj_aliased_f64 *restrict sums)
{
    for (size_t row = 0; row < count; row++) {
        double sum = 0;
        for (size_t i = 0; i < length; i++)
            sum += values[row * length + i];
        sums[row] = sum;
    }
}

/* Sums F64_LANES rows. */
ALWAYS_INLINE void sum_rows_in_lanes(const unaligned_elem *values, size_t length,
                                     fj_aliased_f64 *sums)
{
    const unaligned_elem *starts[F64_LANES];
    size_t lengths[F64_LANES];
#pragma GCC unroll 8
    for (size_t k = 0; k < F64_LANES; k++) {
        starts[k] = values + k * length;
        lengths[k] = length;
    }
    vec_f64 lane_sums =
        sum_short_segments(starts, lengths, length % FJ_MIN_INTERLEAVED_LENGTH / FJ_RUN_LENGTH);
    memcpy(sums, &lane_sums, sizeof lane_sums);
}

/* With a constant `length`, the compiler transposes in registers. */
ALWAYS_INLINE void sum_rows_in_chunks(const unaligned_elem *values, size_t count, size_t length,
                                      bool is_constant, unsigned mode, fj_aliased_f64 *sums)
{
    size_t chunk_length = F64_LANES;
    size_t stream_count = mode & FJ_MODE_UNCACHED ? FJ_STREAM_COUNT : 1;
    size_t distance =
        (stream_count == 1 ? count : count / FJ_STREAM_COUNT) / chunk_length * chunk_length;
    size_t end = distance * stream_count;
    for (size_t first_row = 0; first_row < distance; first_row += chunk_length) {
        for (size_t row = first_row; row < end; row += distance) {
            if (stream_count != 1)
                load_in_address_order(values + row * length, chunk_length * length * sizeof(elem));
            if (is_constant)
                sum_rows_of_length(values + row * length, chunk_length, length, sums + row);
            else
                sum_rows_in_lanes(values + row * length, length, sums + row);
        }
    }
    if (is_constant)
        sum_rows_of_length(values + end * length, count - end, length, sums + end);
    for (size_t row = end; !is_constant && row < count; row++)
        sum_inner((const void *)(values + row * length), length, 0,
                  (fj_partials){(fj_scalar64 *)(sums + row), 1});
}

static void sum_packed_rows(const void *values, size_t count, size_t length, unsigned mode,
                            fj_aliased_f64 *sums)
{
    if (length == 2)
        sum_rows_in_chunks(values, count, 2, true, mode, sums);
    else if (length == 3)
        sum_rows_in_chunks(values, count, 3, true, mode, sums);
    else if (length == 4)
        sum_rows_in_chunks(values, count, 4, true, mode, sums);
    else
        sum_rows_in_chunks(values, count, length, false, mode, sums);
}

/* ---- Finalization ---- */

static bool compute_variances(fj_partials moments, size_t count, bool is_sample)
{
    fj_aliased_f64 *restrict counts = fj_get_f64_field(moments, FJ_COUNT);
    const fj_aliased_f64 *restrict deviation_sums = fj_get_f64_field(moments, FJ_DEVIATION_SUM);
    const fj_aliased_f64 *restrict square_sums = fj_get_f64_field(moments, FJ_SQUARE_SUM);
    double ddof = is_sample;
    int64_t has_too_few = 0;
    for (size_t k = 0; k < count; k++) {
        has_too_few |= counts[k] <= ddof ? -1 : 0;
        counts[k] = fj_compute_variance(
            (fj_moments){counts[k], 0, deviation_sums[k], square_sums[k]}, ddof);
    }
    return !has_too_few;
}

static bool reaches_limit(const fj_aliased_f64 *values, size_t count, double limit)
{
    int64_t is_found = 0;
    for (size_t k = 0; k < count; k++)
        is_found |= fabs(values[k]) < limit ? 0 : -1;
    return is_found;
}

static bool has_mean_near_element(const fj_aliased_f64 *means, const void *elements,
                                  ptrdiff_t stride, size_t count, double tolerance)
{
    int64_t is_found = 0;
    for (size_t k = 0; k < count; k++) {
        elem element = *(const unaligned_elem *)((const char *)elements + (ptrdiff_t)k * stride);
        is_found |= fj_is_mean_near_element(means[k], element, tolerance) ? -1 : 0;
    }
    return is_found;
}

const struct fj_float_reduce_kernels INSTANCE(fj_float_reduce_kernels) = {
    .sum = {sum_inner, sum_outer},
    .moments = {moments_inner, moments_outer},
    .dot = compute_dot,
    .summarize = summarize,
    .sum_streams = sum_streams,
#if ELEM_BITS == 32
    .sum_half_streams = sum_half_streams,
#endif
    .moments_streams = moments_streams,
    .summarize_streams = summarize_streams,
    .sum_packed_rows = sum_packed_rows,
    .sum_ragged = sum_ragged,
    .compute_variances = compute_variances,
    .reaches_limit = reaches_limit,
    .has_mean_near_element = has_mean_near_element,
};
