/* The exact mapping from the values of one coordinate to bin indices. */
#ifndef FJ_HISTOGRAM_BIN_MAPPER_H
#define FJ_HISTOGRAM_BIN_MAPPER_H

#include "algos/histogram/binning/bins.h"
#include "algos/histogram/kernels.h"

typedef struct fj_bin_mapper {
    fj_bin_geometry geometry;
    fj_binning_params params;
    fj_binning_fn *kernel; /* nullptr: a scalar search that computes each edge */
    fj_type kernel_type;   /* the element type that it reads */
    void *edge_storage, *guide_table_storage;
} fj_bin_mapper;

/* Chooses the kernel for about value_count values of `type`. mapper->geometry must be initialized.
 * It cannot fail, since it omits any lookup table that it cannot allocate. */
void fj_bin_mapper_init(fj_bin_mapper *mapper, fj_type type, size_t value_count);

/* The same for index bins. It sets only the part of mapper->geometry that they use, and the mapper
 * needs no release. */
void fj_index_mapper_init(fj_bin_mapper *mapper, fj_type type, size_t bin_count);

void fj_bin_mapper_release(fj_bin_mapper *mapper);

/* Maps up to FJ_BIN_BLOCK_LENGTH elements, and returns whether it wrote a sentinel. */
bool fj_compute_bin_indices(const fj_bin_mapper *mapper, const fj_array *values, size_t begin,
                            size_t count, uint32_t *indices);

#endif
