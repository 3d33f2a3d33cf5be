/* Processing buckets of any sizes on all threads. */
#ifndef FJ_SORT_BUCKET_TASKS_H
#define FJ_SORT_BUCKET_TASKS_H

#include "core/engine.h"

typedef struct fj_bucket_task {
    fj_call *call; /* a serial call if is_serial */
    size_t bucket, begin, count;
    bool is_serial;
    /* If is_serial and the job needs_scratch: `count` packed keys, and a serial sort's scratch. */
    uint64_t *packed_keys;
    void *sort_scratch;
    size_t sort_scratch_capacity; /* in 64-bit keys */
    fj_progress_range progress;
} fj_bucket_task;

typedef struct fj_bucket_job {
    const size_t *starts; /* bucket_count + 1 ascending indices, from 0 to a nonzero total */
    size_t bucket_count;
    int (*process)(void *ctx, const fj_bucket_task *task);
    void *ctx;
    bool needs_scratch;
    fj_progress_range progress;
    /* For each bucket, or nullptr: it is only copied, which is cheap and needs no scratch. */
    const atomic_bool *is_sorted;
} fj_bucket_job;

/* Processes every bucket, until one fails: the small ones concurrently, then each large one from
 * the calling thread. */
int fj_process_buckets(fj_call *call, const fj_bucket_job *job);

#endif
