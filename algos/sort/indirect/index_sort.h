/* The stable sorting permutation of one view, by the algorithm that suits its keys. */
#ifndef FJ_SORT_INDEX_SORT_H
#define FJ_SORT_INDEX_SORT_H

#include "algos/sort/indirect/index_output.h"
#include "algos/sort/indirect/weak_order_key.h"

/* `output` has the nonzero length of reader->view. After a failure it is unspecified. */
int fj_sort_indices(fj_call *call, const fj_key_reader *reader, const fj_index_output *output,
                    fj_progress_range progress);

#endif
