/* The `index` argument of the indirect sorts and fj_top_k. */
#ifndef FJ_SORT_INDEX_OUTPUT_H
#define FJ_SORT_INDEX_OUTPUT_H

#include "algos/common/index_check.h"

/* The fraction of a sort's progress that precedes fj_write_indices(). */
constexpr double FJ_INDEX_OUTPUT_PROGRESS = 0.95;

/* Elements [begin, begin + count) of a flattened view. */
typedef struct fj_index_output {
    fj_array view;
    size_t begin, count;
} fj_index_output;

/* The output as an aligned array of `size`-byte integers, or nullptr if it is not one. */
static inline void *fj_get_index_array(const fj_index_output *output, size_t size)
{
    return fj_get_type_size(output->view.type) == size && fj_view_is_aligned_array(&output->view)
               ? fj_view_get_address(&output->view, output->begin)
               : nullptr;
}

/* Sets element i to indices[i] & index_mask. It completes even if the call is canceled. `indices`
 * may be the output's memory. The job reports the last part of `progress`. */
int fj_write_indices(fj_call *call, const fj_index_output *output, const uint64_t *indices,
                     uint64_t index_mask, fj_progress_range progress);

/* Fills `index` with 0, 1, 2 and so on, modulo `period`, even if the call is canceled. */
void fj_write_identity_indices(fj_call *call, fj_array index, size_t period);

#endif
