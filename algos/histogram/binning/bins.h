/* The edges of a set of bins. Every binning kernel agrees with fj_compute_edge(). */
#ifndef FJ_HISTOGRAM_BINS_H
#define FJ_HISTOGRAM_BINS_H

#include <fj/histogram.h>

#include "core/engine.h"

typedef struct fj_bin_geometry {
    fj_bins bins;
    double low, high;    /* the outer edges, for every kind */
    double origin, step; /* of uniform edges, or of the logarithms of log edges */
    bool is_halved;      /* origin and step are halved, because high - low overflows */
    double max_error;    /* a bound on the rounding error of an edge, in bins */
} fj_bin_geometry;

/* If true, the edges are strictly ascending, and arithmetic finds the edge nearest to a value. */
static inline bool fj_has_bounded_error(const fj_bin_geometry *geometry)
{
    return geometry->max_error <= 0.25;
}

void fj_bin_geometry_init(fj_bin_geometry *geometry, const fj_bins *bins);
double fj_compute_edge(const fj_bin_geometry *geometry, size_t index);

/* The first bin whose edges are not in order, or the bin count if none. Explicit edges may be
 * equal, but computed ones must differ. */
size_t fj_find_degenerate_bin(const fj_bin_geometry *geometry);

/* FJ_EINVAL, naming the argument `name`, unless bin_count is in [1, FJ_MAX_BINS]. */
int fj_check_bin_count(fj_call *call, const char *name, size_t bin_count);

/* Initializes `geometry`, or returns FJ_EINVAL if `bins` is invalid for values of `type`. */
int fj_check_bins(fj_call *call, const char *name, const fj_bins *bins, fj_type type,
                  fj_bin_geometry *geometry);

#endif
