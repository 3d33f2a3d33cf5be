/* The lookup table that narrows a binary search over edges. */
#ifndef FJ_HISTOGRAM_GUIDE_TABLE_H
#define FJ_HISTOGRAM_GUIDE_TABLE_H

#include "algos/histogram/kernels.h"

/* Sets params->guide_table to the table with the shortest search that value_count values amortize.
 * Returns its storage, for free(), or nullptr. */
void *fj_build_guide_table(fj_binning_params *params, size_t value_count);

#endif
