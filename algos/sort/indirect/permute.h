/* Applying a permutation, in which output i comes from input indices[i] & index_mask. */
#ifndef FJ_SORT_PERMUTE_H
#define FJ_SORT_PERMUTE_H

#include "algos/common/view.h"

/* Copies `count` records of `size` bytes, `stride` apart in `input`, to the contiguous `output`. */
void fj_gather_records(const void *input, ptrdiff_t stride, const uint64_t *indices,
                       uint64_t index_mask, size_t count, void *output, size_t size);

/* The same for the elements of `view`. */
void fj_gather_indexed(const fj_array *view, const uint64_t *indices, uint64_t index_mask,
                       size_t count, void *output);

/* What a sort moves: contiguous records, and optionally a separate view of their keys. */
typedef struct fj_sort_payload {
    void *records;
    size_t count, record_size;
    const fj_array *keys; /* or nullptr */
} fj_sort_payload;

/* FJ_EINVAL for a record size of 0, null records with a nonzero count, or more than PTRDIFF_MAX
 * bytes. The names are those of the public function's parameters. */
int fj_check_payload(fj_call *call, const fj_sort_payload *payload, const char *records_name,
                     const char *size_name);

/* After a failure, the payload is either unchanged or completely permuted. */
int fj_permute_payload(fj_call *call, const fj_sort_payload *payload, const uint64_t *indices,
                       uint64_t index_mask, fj_progress_range progress);

#endif
