/* Constructors, edge arithmetic and validation of fj_bins. Edges follow numpy.linspace() and
 * numpy.geomspace(). */
#include "algos/histogram/binning/bins.h"

#include <float.h>
#include <math.h>

#include "algos/common/types.h"
#include "algos/histogram/kernels.h"

fj_bins fj_bins_uniform(size_t count, double low, double high)
{
    return (fj_bins){.kind = FJ_BINS_UNIFORM, .count = count, .low = low, .high = high};
}

fj_bins fj_bins_log(size_t count, double low, double high)
{
    return (fj_bins){.kind = FJ_BINS_LOG, .count = count, .low = low, .high = high};
}

fj_bins fj_bins_edges(size_t count, const double *edges)
{
    return (fj_bins){.kind = FJ_BINS_EDGES, .count = count, .edges = edges};
}

fj_bins fj_bins_index(size_t count)
{
    return (fj_bins){.kind = FJ_BINS_INDEX, .count = count};
}

fj_bins fj_bins_modulo(size_t count)
{
    return (fj_bins){.kind = FJ_BINS_MODULO, .count = count};
}

/* Divides [first, last] into equal steps. Errors are relative to at least min_magnitude. */
static void set_steps(fj_bin_geometry *geometry, double first, double last, double min_magnitude)
{
    double magnitude = FJ_MAX_OF(fabs(first), fabs(last));
    geometry->origin = first;
    geometry->step = (last - first) / (double)geometry->bins.count;
    geometry->max_error = 8 * DBL_EPSILON * FJ_MAX_OF(magnitude, min_magnitude) / geometry->step;
}

void fj_bin_geometry_init(fj_bin_geometry *geometry, const fj_bins *bins)
{
    double low = bins->low, high = bins->high;
    *geometry = (fj_bin_geometry){.bins = *bins, .low = low, .high = high};
    if (bins->kind == FJ_BINS_UNIFORM) {
        geometry->is_halved = isinf(high - low);
        if (FJ_UNLIKELY(geometry->is_halved)) {
            set_steps(geometry, low / 2, high / 2, 0);
            geometry->max_error = INFINITY;
        } else {
            set_steps(geometry, low, high, 0x1p-950); /* a subnormal step has no error bound */
        }
    } else if (bins->kind == FJ_BINS_LOG) {
        set_steps(geometry, log10(low), log10(high), 1);
        if (low < DBL_MIN)
            geometry->max_error = INFINITY;
    } else if (bins->kind == FJ_BINS_EDGES) {
        geometry->low = bins->edges[0];
        geometry->high = bins->edges[bins->count];
        geometry->max_error = INFINITY;
    } else {
        geometry->low = 0;
        geometry->high = (double)bins->count;
        geometry->step = 1;
    }
}

double fj_compute_edge(const fj_bin_geometry *geometry, size_t index)
{
    if (geometry->bins.kind == FJ_BINS_EDGES)
        return geometry->bins.edges[index];
    if (index == 0 || index == geometry->bins.count)
        return index == 0 ? geometry->low : geometry->high;
    double coordinate = (double)index * geometry->step + geometry->origin;
    if (geometry->bins.kind == FJ_BINS_LOG)
        return pow(10, coordinate);
    return geometry->is_halved ? 2 * coordinate : coordinate;
}

size_t fj_find_degenerate_bin(const fj_bin_geometry *geometry)
{
    size_t bin_count = geometry->bins.count, bin = 0;
    if (fj_has_bounded_error(geometry))
        return bin_count;
    bool is_explicit = geometry->bins.kind == FJ_BINS_EDGES;
    if (is_explicit && fj_get_remap_kernels()->are_edges_sorted(geometry->bins.edges, bin_count))
        return bin_count;
    for (double lower = geometry->low; bin < bin_count; bin++) {
        double upper = fj_compute_edge(geometry, bin + 1);
        if (!(is_explicit ? lower <= upper : lower < upper))
            break;
        lower = upper;
    }
    return bin;
}

static bool is_valid_kind(fj_bins_kind kind)
{
    return kind >= FJ_BINS_UNIFORM && kind <= FJ_BINS_MODULO;
}

double fj_bin_edge(fj_bins bins, size_t i)
{
    if (!is_valid_kind(bins.kind) || bins.count == 0 || bins.count > FJ_MAX_BINS ||
        i > bins.count || (bins.kind == FJ_BINS_EDGES && !bins.edges))
        return NAN;
    FJ_SCOPED_CALL call;
    fj_call_init(&call, "fj_bin_edge", &fj_default_opts);
    fj_call_use_standard_fp_control(&call);
    /* Volatile keeps the arithmetic between the two changes of the floating-point control state. */
    const fj_bins *volatile input = &bins;
    fj_bin_geometry geometry;
    fj_bin_geometry_init(&geometry, input);
    volatile double edge = fj_compute_edge(&geometry, i);
    return edge;
}

int fj_check_bin_count(fj_call *call, const char *name, size_t bin_count)
{
    if (FJ_UNLIKELY(bin_count == 0 || bin_count > FJ_MAX_BINS))
        return fj_call_fail(call, FJ_EINVAL, "%s: the bin count (%zu) must be in [1, %d]", name,
                            bin_count, FJ_MAX_BINS);
    return FJ_OK;
}

/* Returns nullptr if bins->low and bins->high are valid. */
static const char *get_violated_requirement(const fj_bins *bins)
{
    if (!isfinite(bins->low) || !isfinite(bins->high))
        return "must be finite";
    if (bins->low >= bins->high)
        return "must have low < high";
    if (bins->kind == FJ_BINS_LOG && bins->low <= 0)
        return "must have low > 0 for log bins";
    return nullptr;
}

int fj_check_bins(fj_call *call, const char *name, const fj_bins *bins, fj_type type,
                  fj_bin_geometry *geometry)
{
    if (FJ_UNLIKELY(!is_valid_kind(bins->kind)))
        return fj_call_fail(call, FJ_EINVAL, "%s: kind (%d) must be in [%d, %d]", name,
                            (int)bins->kind, FJ_BINS_UNIFORM, FJ_BINS_MODULO);
    int status = fj_check_bin_count(call, name, bins->count);
    if (status)
        return status;
    if (bins->kind == FJ_BINS_INDEX || bins->kind == FJ_BINS_MODULO) {
        if (fj_type_is_float(type))
            return fj_call_fail(call, FJ_EINVAL, "%s: %s bins require integer values, not %s", name,
                                bins->kind == FJ_BINS_INDEX ? "index" : "modulo",
                                fj_type_name(type));
    } else if (bins->kind == FJ_BINS_EDGES) {
        if (!bins->edges)
            return fj_call_fail(call, FJ_EINVAL, "%s: edges is NULL", name);
    } else if (get_violated_requirement(bins)) {
        return fj_call_fail(call, FJ_EINVAL, "%s: the range [%g, %g] %s", name, bins->low,
                            bins->high, get_violated_requirement(bins));
    }
    fj_bin_geometry_init(geometry, bins);
    size_t bin = fj_find_degenerate_bin(geometry);
    if (FJ_UNLIKELY(bin < bins->count))
        return fj_call_fail(
            call, FJ_EINVAL,
            "%s: the edges must be %s, but edge %zu is %.17g and edge %zu is %.17g", name,
            bins->kind == FJ_BINS_EDGES ? "non-decreasing" : "strictly ascending", bin,
            fj_compute_edge(geometry, bin), bin + 1, fj_compute_edge(geometry, bin + 1));
    return FJ_OK;
}
