/* Predicts the duration of a parallel job from the recorded durations of its leaves. */
#ifndef SCALING_REPLAY_H
#define SCALING_REPLAY_H

#include "core/loop/parallel_loop.h"

enum { MAX_THREAD_COUNT = 1024 };

typedef enum { STEP_ENDS_LEAF, STEP_WAITS, STEP_ADVANCES } step_kind;

/* A leaf, or its part up to an operation on a sequencer. */
typedef struct leaf_step {
    float duration_ns;
    step_kind kind;
    const fj_sequencer *sequencer;
    size_t turn;
    double end_ns; /* set by the replay */
} leaf_step;

typedef struct leaf_record {
    size_t first_block, block_count;
    size_t first_step;
    unsigned slot;
} leaf_record;

/* Leaves are in ascending order of blocks, and so of slots. */
typedef struct job_record {
    fj_loop_plan plan;
    double serial_ns; /* on the caller, since the previous parallel job */
    leaf_record *leaves;
    leaf_step *steps;
    size_t leaf_count, step_count;
} job_record;

/* When each worker last had work. It parks FJ_SPIN_NS later. */
typedef struct worker_states {
    double idle_since_ns[MAX_THREAD_COUNT];
} worker_states;

double get_leaf_ns(const job_record *job, size_t leaf_index);

/* Returns the time at which the caller has joined its helpers. */
double replay_job(job_record *job, double start_ns, worker_states *workers);

#endif
