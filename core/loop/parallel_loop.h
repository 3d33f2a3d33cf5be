/* A job on several threads, by range stealing.
 *
 * Threads join the loop through helper tasks, which form a binary tree: the caller forks two, and
 * so does each thread that steals one. A participant that runs out of leaves dequeues its helper
 * tasks that have not started, and joins the others. So no thread waits for a helper that has not
 * started, each wakes at most two others, and no completion counter is shared. */
#ifndef FJ_LOOP_PARALLEL_LOOP_H
#define FJ_LOOP_PARALLEL_LOOP_H

#include "core/engine.h"
#include "core/loop/grain_controller.h"

typedef struct fj_loop_plan {
    fj_job job; /* block is nonzero, and includes a fixed grain */
    fj_grain_controller controller;
    fj_fp_control fp_control; /* the caller's, for every leaf */
    bool is_static;           /* each range is one leaf, and each cache miss is significant */
    bool is_adaptive;         /* leaves are timed, and the grain follows their durations */
    bool allows_pinning;      /* an index is too cheap to create a thread */
    size_t caller_bias;       /* blocks that the caller gets beyond an equal part */
    unsigned thread_count;    /* the caller included */
    unsigned slot_count;      /* compensation threads may raise the thread count to this */
} fj_loop_plan;

typedef struct fj_loop_timing {
    uint64_t duration_ns; /* summed over the threads that timed their leaves */
    size_t index_count;
    bool was_helper_late, has_helpers; /* set for a static plan only */
} fj_loop_timing;

/* Requires a work queue in the pool. A failure is recorded in `call`. */
fj_loop_timing fj_run_parallel_loop(fj_call *call, const fj_loop_plan *plan, uint64_t now);

#endif
