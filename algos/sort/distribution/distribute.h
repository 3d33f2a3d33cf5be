/* A stable, out-of-place distribution of records into buckets: one pass of a parallel counting
 * sort. Call fj_count_buckets(), then fj_scatter_records(). */
#ifndef FJ_SORT_DISTRIBUTE_H
#define FJ_SORT_DISTRIBUTE_H

#include "algos/common/small_buffer.h"

enum {
    FJ_DISTRIBUTION_BATCH_LENGTH = 256,
    FJ_MAX_STAGED_RECORD_SIZE = 80,
    FJ_MAX_BUFFERED_BUCKET_COUNT = 2048 /* beyond it, write-combining buffers exceed the L2 cache */
};

/* Records [begin, begin + count), and the output array for their bucket indices. */
typedef struct fj_record_batch {
    size_t begin, count;
    uint32_t *buckets;
} fj_record_batch;

/* The callbacks run in leaves whose slot is below thread_count. */
typedef struct fj_distribution {
    fj_call *call;
    size_t count, record_size, bucket_count;
    unsigned thread_count;
    /* Stores the bucket indices. A nonzero result stops the call. */
    int (*classify)(void *ctx, fj_record_batch batch);
    /* Stores the same indices, and returns the contiguous records. It may build them in `staging`
     * if record_size is at most FJ_MAX_STAGED_RECORD_SIZE. */
    const void *(*load)(void *ctx, fj_record_batch batch, void *staging);
    void *ctx;

    /* Set by fj_count_buckets(). */
    size_t *bucket_starts; /* bucket_count + 1 indices in the output */
    size_t chunk_length, chunk_count;
    size_t *chunk_offsets; /* for each chunk and bucket: the bucket's records in earlier chunks */
} fj_distribution;

/* `memory` owns the arrays that it sets. */
int fj_count_buckets(fj_distribution *distribution, fj_small_buffer *memory,
                     fj_progress_range progress);

/* After a failure, `output` is unspecified. */
int fj_scatter_records(const fj_distribution *distribution, void *output,
                       fj_progress_range progress);

#endif
