/* Distributed histograms: each rank fills a local table, and the tables are summed. Counts use
 * MPI_Allreduce(). Weights use a reduce-scatter in rank order and an all-gather, for repeatable
 * bits. */
#include "algos/mpi/partial.h"

enum { ALLOWED_FLAGS = FJ_ACCUMULATE | FJ_CLAMP | FJ_DROP_OUTSIDE | FJ_SKIP_NAN | FJ_ANY_ORDER };

/* No sum of finite weights that are multiplied by this can overflow. */
constexpr double WEIGHT_SCALE = 0x1p-64;

static void hash_double(fj_collective *collective, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    fj_hash_argument(collective, bits);
}

/* Call it after the local histogram, which checks `bins`. */
static void hash_arguments(fj_collective *collective, fj_type type, fj_bins bins)
{
    if (collective->status)
        return;
    fj_hash_argument(collective, type);
    fj_hash_argument(collective, bins.kind);
    fj_hash_argument(collective, bins.count);
    hash_double(collective, bins.low);
    hash_double(collective, bins.high);
    for (size_t i = 0; bins.kind == FJ_BINS_EDGES && i <= bins.count; i++)
        hash_double(collective, bins.edges[i]);
}

/* The local histogram rejects a count above FJ_MAX_BINS, without using the table. */
static size_t get_table_length(fj_bins bins)
{
    return bins.count <= FJ_MAX_BINS ? bins.count : 0;
}

/* Sums `*outside` over the ranks, and ors `*flag`, in one message. */
static bool allreduce_outside(fj_collective *collective, fj_outside *outside, bool *flag)
{
    uint64_t local[] = {outside->below, outside->above, outside->nan, *flag}, totals[4] = {};
    bool is_ok = fj_allreduce_counts(collective, local, totals, 4);
    *outside = (fj_outside){totals[0], totals[1], totals[2]};
    *flag = totals[3] != 0;
    return is_ok;
}

static int report_outside(fj_collective *collective, fj_outside total, fj_outside *outside)
{
    unsigned flags = collective->flags;
    uint64_t dropped_count =
        (flags & FJ_CLAMP ? 0 : total.below + total.above) + (flags & FJ_SKIP_NAN ? 0 : total.nan);
    if (outside) {
        fj_outside initial = flags & FJ_ACCUMULATE ? *outside : (fj_outside){};
        *outside = (fj_outside){initial.below + total.below, initial.above + total.above,
                                initial.nan + total.nan};
    } else if (dropped_count != 0 && !(flags & FJ_DROP_OUTSIDE)) {
        fj_collective_fail(collective, FJ_ERANGE, "%zu values are in no bin, and outside is NULL",
                           (size_t)dropped_count);
    }
    /* Only a dropped value can fail here, and every rank has the same count of those. */
    return dropped_count == 0 ? FJ_OK : fj_allreduce_status(collective);
}

int fj_mpi_histogram(fj_array values, fj_bins bins, uint64_t *counts, fj_outside *outside,
                     MPI_Comm comm, const fj_opts *opts)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_histogram", comm, opts, ALLOWED_FLAGS);
    if (!counts) {
        fj_collective_fail(&collective, FJ_EINVAL, "counts is NULL");
        return fj_allreduce_status(&collective);
    }
    fj_opts local_opts = fj_get_local_opts(&collective, collective.flags & ~FJ_ACCUMULATE);
    fj_outside total_outside = {};
    /* The counts of outside values follow the table, so that one message sums both. */
    size_t length = get_table_length(bins) + sizeof total_outside / sizeof *counts;
    uint64_t *table = fj_collective_allocate(&collective, length, sizeof *table);
    if (table)
        collective.status = fj_histogram(values, bins, table, &total_outside, &local_opts);
    hash_arguments(&collective, values.type, bins);

    if (fj_allreduce_status(&collective) || !table)
        return collective.status;
    memcpy(table + bins.count, &total_outside, sizeof total_outside);
    if (!fj_check_mpi(&collective,
                      MPI_Allreduce(MPI_IN_PLACE, table, (int)length, MPI_UINT64_T, MPI_SUM, comm)))
        return collective.status;
    memcpy(&total_outside, table + bins.count, sizeof total_outside);
    for (size_t i = 0; i < bins.count; i++)
        counts[i] = table[i] + (collective.flags & FJ_ACCUMULATE ? counts[i] : 0);
    return report_outside(&collective, total_outside, outside);
}

/* ---- Weights ---- */

static bool has_infinity(const double *values, size_t count)
{
    bool result = false;
    for (size_t i = 0; i < count; i++)
        result |= fabs(values[i]) == INFINITY;
    return result;
}

/* Replaces `table`, which is padded to one slice for each rank, with its sum over all ranks. The
 * same length after it is scratch. */
static bool allreduce_table(fj_collective *collective, double *table, size_t slice_length)
{
    size_t rank_count = (size_t)collective->rank_count;
    double *slices = table + rank_count * slice_length;
    double *local_slice = table + (size_t)collective->rank * slice_length;
    if (!fj_check_mpi(collective, MPI_Alltoall(table, (int)slice_length, MPI_DOUBLE, slices,
                                               (int)slice_length, MPI_DOUBLE, collective->comm)))
        return false;
    fj_opts opts = fj_get_local_opts(collective, FJ_PER_COLUMN);
    collective->status = fj_reduce(FJ_ARRAY_2D(slices, rank_count, slice_length, slice_length),
                                   FJ_SUM, FJ_ARRAY(local_slice, slice_length), &opts);
    return !fj_allreduce_status(collective) &&
           fj_check_mpi(collective, MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, table,
                                                  (int)slice_length, MPI_DOUBLE, collective->comm));
}

typedef struct weighted_table {
    double *sums; /* over all ranks; nullptr on failure */
    fj_outside outside;
    bool may_have_overflowed; /* the same on every rank */
} weighted_table;

static weighted_table sum_weights(fj_collective *collective, fj_array values, fj_array weights,
                                  fj_bins bins)
{
    size_t rank_count = (size_t)collective->rank_count, length = get_table_length(bins);
    size_t slice_length = fj_div_up(length, rank_count), padded_length = slice_length * rank_count;
    weighted_table table = {fj_collective_allocate(collective, 2 * padded_length, sizeof(double))};
    if (table.sums) {
        fj_opts opts = fj_get_local_opts(collective, collective->flags & ~FJ_ACCUMULATE);
        memset(table.sums + length, 0, (padded_length - length) * sizeof(double));
        collective->status =
            fj_histogram_weighted(values, weights, bins, table.sums, &table.outside, &opts);
    }
    hash_arguments(collective, values.type, bins);
    if (fj_allreduce_status(collective) || !table.sums)
        return (weighted_table){};
    table.may_have_overflowed = has_infinity(table.sums, length);
    if (!allreduce_outside(collective, &table.outside, &table.may_have_overflowed) ||
        !allreduce_table(collective, table.sums, slice_length))
        return (weighted_table){};
    table.may_have_overflowed |= has_infinity(table.sums, length);
    return table;
}

typedef struct weight_scaling {
    fj_array weights;
    double *scaled_weights;
} weight_scaling;

static int scale_weights(size_t begin, size_t end, void *ctx)
{
    const weight_scaling *scaling = ctx;
    for (size_t i = begin; i < end; i++)
        scaling->scaled_weights[i] =
            fj_scalar_to_f64(fj_load_element(&scaling->weights, i)) * WEIGHT_SCALE;
    return FJ_OK;
}

static const double *sum_scaled_weights(fj_collective *collective, fj_array values,
                                        fj_array weights, fj_bins bins)
{
    size_t count = fj_view_get_count(&weights);
    weight_scaling scaling = {weights, fj_collective_allocate(collective, count, sizeof(double))};
    fj_opts opts = fj_get_local_opts(collective, 0);
    if (scaling.scaled_weights)
        collective->status = fj_for_each(0, count, scale_weights, &scaling, &opts);
    return sum_weights(collective, values, FJ_ARRAY(scaling.scaled_weights, count), bins).sums;
}

int fj_mpi_histogram_weighted(fj_array values, fj_array weights, fj_bins bins, double *sums,
                              fj_outside *outside, MPI_Comm comm, const fj_opts *opts)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_histogram_weighted", comm, opts, ALLOWED_FLAGS);
    if (!sums) {
        fj_collective_fail(&collective, FJ_EINVAL, "sums is NULL");
        return fj_allreduce_status(&collective);
    }
    weighted_table table = sum_weights(&collective, values, weights, bins);
    const double *scaled_sums = table.may_have_overflowed
                                    ? sum_scaled_weights(&collective, values, weights, bins)
                                    : nullptr;
    if (!table.sums || collective.status)
        return collective.status;
    for (size_t i = 0; i < bins.count; i++) {
        double initial = collective.flags & FJ_ACCUMULATE ? sums[i] : 0;
        double sum = scaled_sums && !isfinite(table.sums[i])
                         ? (initial * WEIGHT_SCALE + scaled_sums[i]) / WEIGHT_SCALE
                         : initial + table.sums[i];
        fj_store_float(&sums[i], FJ_F64, sum);
    }
    return report_outside(&collective, table.outside, outside);
}
