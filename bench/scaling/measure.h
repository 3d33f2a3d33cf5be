/* Repeats a case on a pool of a given parallelism, simulated or real. */
#ifndef SCALING_MEASURE_H
#define SCALING_MEASURE_H

#include "bench/scaling/case.h"
#include "bench/scaling/recorder.h"

enum { SCALING_FAMILY_COUNT = 7 };

extern const scaling_case *const scaling_families[SCALING_FAMILY_COUNT];

/* The profile of the fastest repetition. It repeats for about `budget_ns` of CPU time. */
call_profile predict_call(const scaling_case *test_case, scaling_input input, unsigned thread_count,
                          double budget_ns);

/* The wall time of the fastest repetition, on real threads. */
double measure_call_ns(const scaling_case *test_case, scaling_input input, unsigned thread_count,
                       double budget_ns);

#endif
