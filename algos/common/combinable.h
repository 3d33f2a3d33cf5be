/* One accumulator for each slot of a job, as oneTBB's `combinable`. It serves side results whose
 * merge is exact and commutative, such as counts and bounds, without a shared cache line. A result
 * that depends on the grouping needs tree_reduction.h. */
#ifndef FJ_COMMON_COMBINABLE_H
#define FJ_COMMON_COMBINABLE_H

#include <string.h>

#include "algos/common/arena.h"

typedef struct fj_combinable {
    char *accumulators;
    size_t stride;
    unsigned slot_count;
} fj_combinable;

/* Gives each slot of `job` a copy of the `size` bytes at `identity`, in memory from `buffer`. Sets
 * job->thread_count if it is 0. Returns false if the allocation fails. */
static inline bool fj_combinable_init(fj_combinable *combinable, fj_small_buffer *buffer,
                                      const fj_call *call, fj_job *job, const void *identity,
                                      size_t size)
{
    if (job->thread_count == 0)
        job->thread_count = fj_get_useful_thread_count(call, job);
    size_t stride = fj_round_up_to_cache_line(size);
    char *accumulators = fj_small_buffer_allocate(buffer, job->thread_count, stride);
    *combinable = (fj_combinable){accumulators, stride, job->thread_count};
    for (unsigned slot = 0; accumulators && slot < job->thread_count; slot++)
        memcpy(accumulators + slot * stride, identity, size);
    return accumulators != nullptr;
}

/* The same, but if the allocation fails it limits `job` to one thread. The stack storage of
 * `buffer` must hold `size` bytes, rounded up to a cache line. */
static inline void fj_combinable_init_or_serialize(fj_combinable *combinable,
                                                   fj_small_buffer *buffer, const fj_call *call,
                                                   fj_job *job, const void *identity, size_t size)
{
    while (!fj_combinable_init(combinable, buffer, call, job, identity, size))
        job->thread_count = 1;
}

/* In a leaf: this thread's accumulator. */
static inline void *fj_combinable_get_local(const fj_combinable *combinable)
{
    return combinable->accumulators + fj_slot() * combinable->stride;
}

/* After the job: merges every accumulator into `result`. */
static inline void fj_combinable_merge(const fj_combinable *combinable, void *result,
                                       void (*merge)(void *result, const void *accumulator))
{
    for (unsigned slot = 0; slot < combinable->slot_count; slot++)
        merge(result, combinable->accumulators + slot * combinable->stride);
}

#endif
