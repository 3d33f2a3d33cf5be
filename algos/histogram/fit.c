/* fj_bins_fit(): uniform bins over the range of the finite values. */
#include <float.h>
#include <math.h>

#include "algos/common/overlap.h"
#include "algos/histogram/binning/bins.h"
#include "algos/histogram/finite_range.h"

static bool has_ascending_edges(const fj_bins *bins)
{
    fj_bin_geometry geometry;
    fj_bin_geometry_init(&geometry, bins);
    return bins->low < bins->high && fj_find_degenerate_bin(&geometry) == bins->count;
}

/* Doubles a margin on both sides of `range`, from one ulp, until the edges are distinct. */
static fj_bins make_covering_bins(size_t bin_count, fj_value_range range)
{
    if (range.min > range.max)
        return fj_bins_uniform(bin_count, 0, 1);
    /* Adding 0.0 turns -0.0 into +0.0, since the sign of a zero bound depends on the schedule. */
    double padding = range.min == range.max ? 0.5 : 0;
    double low = range.min - padding + 0.0, high = range.max + padding;
    fj_bins bins = fj_bins_uniform(bin_count, low, high);
    for (double margin = 0; !has_ascending_edges(&bins);) {
        double ulp = fmax(fmax(fabs(range.min), fabs(range.max)) * DBL_EPSILON, DBL_TRUE_MIN);
        margin = fmax(2 * margin, ulp);
        bins.low = fmax(low - margin, -DBL_MAX);
        bins.high = fmin(high + margin, DBL_MAX);
    }
    return bins;
}

int fj_bins_fit(fj_array values, size_t count, fj_bins *bins, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_bins_fit", opts, FJ_ANY_ORDER | FJ_SKIP_NAN);
    if (status || (status = fj_view_check(&call, "values", &values, FJ_INPUT)) ||
        (status = fj_check_bin_count(&call, "count", count)))
        return status;
    if (!bins)
        return fj_call_fail(&call, FJ_EINVAL, "bins is NULL");
    fj_array output = FJ_BYTES(bins, sizeof *bins);
    if ((status = fj_check_no_overlap(&call, "bins", &output, "values", &values)))
        return status;

    fj_call_use_standard_fp_control(&call);
    values = fj_view_flatten(values);
    fj_value_range range;
    status = fj_find_finite_range(&call, &values, (fj_progress_range){}, &range);
    if (!status)
        *bins = make_covering_bins(count, range);
    return fj_call_end(&call, status);
}
