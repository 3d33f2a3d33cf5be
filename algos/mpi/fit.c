/* fj_mpi_bins_fit(): fits the bins to the gathered finite minimum and maximum of each rank. */
#include "algos/mpi/partial.h"

typedef struct local_range {
    fj_element bounds[2]; /* doubles for floating-point values; not finite if no value is */
    uint64_t length;
} local_range;

static void merge_ranges(void *left, const void *right, [[maybe_unused]] void *ctx)
{
    double *bounds = left;
    bounds[0] = fmin(bounds[0], ((const double *)right)[0]);
    bounds[1] = fmax(bounds[1], ((const double *)right)[1]);
}

static int fold_finite_range(void *bounds, size_t begin, size_t end, void *values)
{
    for (size_t i = begin; i < end; i++) {
        double value = fj_load_element(values, i).f64;
        if (isfinite(value))
            merge_ranges(bounds, (double[]){value, value}, nullptr);
    }
    return FJ_OK;
}

static int find_float_range(fj_array values, local_range *range, const fj_opts *opts)
{
    static const double empty_range[2] = {INFINITY, -INFINITY};
    static const fj_reducer reducer = {.size = sizeof empty_range,
                                       .identity = empty_range,
                                       .fold = fold_finite_range,
                                       .combine = merge_ranges};
    fj_summary summary;
    int status = fj_describe(values, &summary, opts);
    if (status && status != FJ_EEMPTY)
        return status;
    if (isinf(summary.min) || isinf(summary.max))
        return fj_reduce_with(0, range->length, &reducer, &values, range->bounds, opts);
    memcpy(range->bounds, (double[]){summary.min, summary.max}, sizeof range->bounds);
    return FJ_OK;
}

static int find_integer_range(fj_array values, local_range *range, const fj_opts *opts)
{
    int status = fj_reduce(values, FJ_MIN, fj_array_of(&range->bounds[0], 1, values.type), opts);
    return status ? status
                  : fj_reduce(values, FJ_MAX, fj_array_of(&range->bounds[1], 1, values.type), opts);
}

int fj_mpi_bins_fit(fj_array values, size_t count, fj_bins *bins, MPI_Comm comm,
                    const fj_opts *opts)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_bins_fit", comm, opts, FJ_ANY_ORDER | FJ_SKIP_NAN);
    fj_hash_argument(&collective, values.type);
    fj_hash_argument(&collective, count);
    if (!bins)
        fj_collective_fail(&collective, FJ_EINVAL, "bins is NULL");
    local_range local = {.length = fj_view_get_count(&values)};
    fj_opts local_opts = fj_get_local_opts(&collective, 0);
    if (fj_collective_check_view(&collective, "values", values, false) && local.length != 0)
        collective.status = fj_type_is_float(values.type)
                                ? find_float_range(values, &local, &local_opts)
                                : find_integer_range(values, &local, &local_opts);

    local_range *ranges = fj_allgather(&collective, &local, sizeof local);
    if (!ranges)
        return collective.status;
    size_t range_count = 0;
    for (int rank = 0; rank < collective.rank_count; rank++)
        if (ranges[rank].length != 0)
            ranges[range_count++] = ranges[rank];
    fj_type type = fj_type_is_float(values.type) ? FJ_F64 : values.type;
    fj_array bounds = fj_array_2d(ranges, range_count, 2, type, sizeof local, sizeof(fj_element));
    collective.status = fj_bins_fit(bounds, count, bins, nullptr);
    return fj_allreduce_status(&collective);
}
