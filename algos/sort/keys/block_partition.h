/* The in-place parallel k-way partition of IPS4o, which moves keys in blocks. */
#ifndef FJ_SORT_BLOCK_PARTITION_H
#define FJ_SORT_BLOCK_PARTITION_H

#include "algos/sort/keys/sorter.h"

typedef struct fj_block_partition_plan {
    size_t key_count, bucket_count;
    size_t block_length; /* in keys; a power of two */
    unsigned thread_count;
    size_t scratch_bytes;
    /* The calling thread writes the headers. In `scratch`, that would fault in a huge page while
     * the workers wait. */
    size_t header_bytes;
} fj_block_partition_plan;

fj_block_partition_plan fj_plan_block_partition(size_t key_count, size_t key_size,
                                                unsigned max_thread_count);

/* Afterwards bucket b is keys[bucket_starts[b], bucket_starts[b + 1]). Some keys are in `scratch`
 * until the last phase, so it completes even if the call is canceled, and then returns the call's
 * status. */
int fj_partition_blocks(const fj_sorter *sorter, void *keys, const fj_block_partition_plan *plan,
                        const fj_classifier *classifier, void *scratch, void *headers,
                        size_t *bucket_starts, fj_progress_range progress);

#endif
