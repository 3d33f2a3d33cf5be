/* Correctly rounded sums and means of selected bins. */
#ifndef FJ_HISTOGRAM_EXACT_BY_KEY_H
#define FJ_HISTOGRAM_EXACT_BY_KEY_H

#include "algos/histogram/binning/source.h"

/* Each view is flattened, has one element for each bin, and may alias the others. */
typedef struct fj_exact_reduction {
    const fj_bin_source *source; /* with FJ_PAYLOAD_F64; its outside counts stay unchanged */
    const fj_array *estimates;   /* doubles: selects the bins whose estimate is not finite. nullptr
                                    selects all. */
    const fj_array *initial;     /* an additional summand for each bin, or nullptr */
    const fj_array *results;     /* floating point; only selected bins are written */
    fj_type rounding_type;       /* if set, the type that the caller converts `results` to */
    bool is_mean;
    fj_outside *outside; /* receives the counts of the values in no bin, or is nullptr */
} fj_exact_reduction;

/* Takes linear time, and at most 8 bytes for each value and for each selected bin, 2 bits for each
 * bin, and 16 KB. FJ_ENOMEM leaves `results` unchanged. With `estimates` it never returns
 * FJ_ENOMEM, but then reads the source once for every few selected bins. */
int fj_reduce_by_key_exactly(fj_call *call, const fj_exact_reduction *reduction);

#endif
