/* Estimates the cost of a site, and how many threads a call amortizes. It reads no clock, so tests
 * supply the times. */
#ifndef FJ_LOOP_TUNER_H
#define FJ_LOOP_TUNER_H

#include <stddef.h>
#include <stdint.h>

enum {
    /* The least work that amortizes a spinning worker, a parked one, and the process's first. */
    FJ_SPINNING_HELPER_NS = 1500,
    FJ_PARKED_HELPER_NS = 35000,
    FJ_FIRST_THREAD_NS = 1000000,
    FJ_MIN_PARALLEL_NS = 2 * FJ_SPINNING_HELPER_NS,
};

typedef struct fj_estimate {
    float element_ns;        /* 0: unknown */
    uint16_t outlier_window; /* calls left in which a second slow call confirms the first */
    bool was_underestimated; /* the last call took far longer than element_ns predicts */
} fj_estimate;

/* Returns the estimate after a call. It is unchanged unless it was clearly wrong. */
fj_estimate fj_update_estimate(fj_estimate estimate, double element_count, uint64_t duration_ns);

/* One thread's recent calls, which show whether workers are spinning, or would keep spinning. */
typedef struct fj_call_history {
    uint64_t last_end_ns;
    float burst_ns; /* work in calls that followed each other closely */
    float total_ns;
    bool workers_are_spinning;
    int16_t bias_votes;     /* for a larger caller_bias_ns, less those for a smaller one */
    int16_t caller_bias_ns; /* the caller's extra work, for the time that helpers take to start */
    /* The longest of the recent parallel calls of about one length, and the calls since it. */
    float longest_call_ns, longest_call_element_count;
    uint8_t longest_call_age;
} fj_call_history;

/* The fraction of a parallel call that its caller gets beyond an equal part. Consecutive calls of
 * one length get the same fraction, so that each thread finds their common data in its own cache.
 */
double fj_choose_caller_bias(fj_call_history *history, double element_count, double expected_ns);

/* After a short parallel call. `was_helper_late`: it was still running when the caller finished. */
void fj_update_caller_bias(fj_call_history *history, bool was_helper_late);

/* The threads for a call of `expected_ns`, at least 1. Two queries for one call count it once. */
unsigned fj_choose_thread_count(fj_call_history *history, uint64_t now, double expected_ns,
                                bool has_workers);

/* Selects which of a thread's very short calls are timed. */
typedef struct fj_sampler {
    uint32_t tick;
    uint8_t skipped_counts[16];
} fj_sampler;

/* Returns the number of calls that this one represents, or 0 if it is not timed. */
static inline unsigned fj_sample_call(fj_sampler *sampler, unsigned site_index, double expected_ns)
{
    enum { TIMING_COST_NS = 250 };
    unsigned period = expected_ns < TIMING_COST_NS ? 64 : 16;
    uint8_t *skipped_count = &sampler->skipped_counts[site_index % sizeof sampler->skipped_counts];
    unsigned call_count = ++*skipped_count;
    /* The period varies with the tick, so that two sites on one counter are both sampled. */
    if (call_count < period - (sampler->tick >> 22 & 1))
        return 0;
    *skipped_count = 0;
    return call_count;
}

/* Records a reading of a coarse clock. A long leaf changes it, and the rest is then timed. */
static inline bool fj_is_same_tick(fj_sampler *sampler, uint32_t tick)
{
    bool is_same = tick == sampler->tick;
    sampler->tick = tick;
    return is_same;
}

/* For a serial call: whether its last leaf shows that the rest should run in parallel.
 * `slow_leaf_count` starts at 0, and `leaf_to_rest_ratio` compares their lengths. */
bool fj_should_parallelize(unsigned *slow_leaf_count, double expected_ns, uint64_t duration_ns,
                           double leaf_to_rest_ratio);

#endif
