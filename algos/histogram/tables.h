/* Histograms per row or per column. */
#ifndef FJ_HISTOGRAM_TABLES_H
#define FJ_HISTOGRAM_TABLES_H

#include "algos/histogram/binning/bin_mapper.h"
#include "algos/histogram/binning/mask.h"

/* Counts one table for each row or column, as FJ_PER_ROW or FJ_PER_COLUMN selects. table_outside is
 * nullptr or has an entry for each table. The sum over all tables is added to total_outside.
 * `mask` may be nullptr. */
int fj_count_tables(fj_call *call, const fj_bin_mapper *mapper, fj_array values,
                    const fj_mask *mask, uint64_t *counts, fj_outside *table_outside,
                    fj_outside *total_outside);

/* The same for 1 to FJ_BIN_BLOCK_LENGTH values and no mask, directly in the output.
 * Without either flag, it counts one table. */
int fj_count_short_tables(fj_call *call, const fj_bin_mapper *mapper, const fj_array *values,
                          uint64_t *counts, fj_outside *table_outside, fj_outside *total_outside);

#endif
