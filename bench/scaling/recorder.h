/* Runs a call on this thread as if its pool had all its workers, and predicts its duration. */
#ifndef SCALING_RECORDER_H
#define SCALING_RECORDER_H

#include <fj/opts.h>

enum { MAX_PHASE_COUNT = 32 };

/* The sums over a call's parallel jobs that have one leaf function. */
typedef struct call_phase {
    fj_range_fn leaf;
    size_t job_count, leaf_count;
    unsigned max_thread_count;
    double serial_ns; /* on the caller, before those jobs */
    double work_ns, span_ns, max_leaf_ns;
} call_phase;

typedef struct call_profile {
    double duration_ns;
    double parallel_work_ns; /* summed over leaves */
    double serial_ns;        /* outside parallel jobs */
    double final_serial_ns;  /* the part of that after the last */
    size_t job_count;        /* of parallel jobs */
    unsigned max_thread_count;
    size_t scratch_bytes; /* the peak of fj_allocate_scratch() */
    call_phase phases[MAX_PHASE_COUNT];
    unsigned phase_count;
} call_profile;

/* Between these two, every parallel job is simulated. If the call repeats the previous one, each
 * leaf and serial interval counts with its minimum duration so far, which removes interrupts. */
void begin_recording(bool repeats_previous_call);
call_profile end_recording(void);

#endif
