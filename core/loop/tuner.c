/* An asymmetric moving average with an outlier filter, and the cost model for helper threads. */
#include "core/loop/tuner.h"

#include <math.h>
#include <stdlib.h>

#include "core/loop/grain_controller.h"

enum {
    CLOCK_READ_NS = 25,
    MAX_STALL_NS = 20000000, /* longer than a page fault or a lost time slice */
    OUTLIER_WINDOW = 8,
    MAX_BURST_GAP_NS = 40000, /* within a worker's spin */
    MIN_BURST_NS = 3 * FJ_PARKED_HELPER_NS,
};

fj_estimate fj_update_estimate(fj_estimate estimate, double element_count, uint64_t duration_ns)
{
    double known_ns = estimate.element_ns;
    uint64_t net_ns = duration_ns > 2 * CLOCK_READ_NS ? duration_ns - CLOCK_READ_NS : CLOCK_READ_NS;
    double sample_ns = (double)net_ns / element_count;
    if (known_ns == 0)
        return (fj_estimate){.element_ns = (float)sample_ns};
    /* A call below FJ_MIN_PARALLEL_NS is mostly overhead, and does not raise the estimate. */
    if (sample_ns > 1.3 * known_ns && duration_ns >= FJ_MIN_PARALLEL_NS) {
        bool is_confirmed = estimate.outlier_window != 0 || duration_ns >= MAX_STALL_NS;
        return is_confirmed ? (fj_estimate){(float)sample_ns, OUTLIER_WINDOW, false}
                            : (fj_estimate){estimate.element_ns, OUTLIER_WINDOW,
                                            duration_ns > FJ_TARGET_LEAF_NS};
    }
    estimate.was_underestimated = false;
    if (sample_ns < known_ns / 4)
        estimate.element_ns = (float)sqrt(sample_ns * known_ns);
    else if (sample_ns < known_ns / 1.3)
        estimate.element_ns = (float)(0.75 * known_ns + 0.25 * sample_ns);
    estimate.outlier_window -= estimate.outlier_window != 0;
    return estimate;
}

unsigned fj_choose_thread_count(fj_call_history *history, uint64_t now, double expected_ns,
                                bool has_workers)
{
    if (now >= history->last_end_ns) {
        if (now - history->last_end_ns > MAX_BURST_GAP_NS)
            history->burst_ns = 0;
        history->workers_are_spinning = history->burst_ns >= MIN_BURST_NS;
        history->burst_ns += (float)fmin(expected_ns, MIN_BURST_NS);
        history->total_ns += (float)fmin(expected_ns, FJ_FIRST_THREAD_NS);
        history->last_end_ns = now + (uint64_t)fmin(expected_ns, MAX_BURST_GAP_NS);
    }
    if (!has_workers && history->total_ns < FJ_FIRST_THREAD_NS)
        return 1;
    double thread_count =
        expected_ns / (history->workers_are_spinning ? FJ_SPINNING_HELPER_NS : FJ_PARKED_HELPER_NS);
    return thread_count < 1 ? 1 : (unsigned)fmin(thread_count, UINT16_MAX);
}

double fj_choose_caller_bias(fj_call_history *history, double element_count, double expected_ns)
{
    enum { MAX_AGE = 16 };
    /* A job may round its length up to whole blocks. */
    bool has_same_length =
        fabs(element_count - history->longest_call_element_count) <= element_count / 16;
    if (!has_same_length || expected_ns >= history->longest_call_ns ||
        ++history->longest_call_age > MAX_AGE) {
        history->longest_call_ns = (float)expected_ns;
        history->longest_call_element_count = (float)element_count;
        history->longest_call_age = 0;
    }
    return FJ_MIN_OF((double)history->caller_bias_ns / history->longest_call_ns, 0.5);
}

void fj_update_caller_bias(fj_call_history *history, bool was_helper_late)
{
    /* A waiting caller costs more than a waiting helper. Each step moves data between the caches of
     * two cores, so steps are rare. */
    enum { LATE_VOTES = 3, VOTES_PER_STEP = 32, STEP_NS = 150, MAX_BIAS_NS = 3000 };
    history->bias_votes += was_helper_late ? LATE_VOTES : -1;
    if (abs(history->bias_votes) < VOTES_PER_STEP)
        return;
    int bias_ns = history->caller_bias_ns + (history->bias_votes > 0 ? STEP_NS : -STEP_NS);
    if (bias_ns >= 0 && bias_ns <= MAX_BIAS_NS)
        history->caller_bias_ns = (int16_t)bias_ns;
    history->bias_votes = 0;
}

bool fj_should_parallelize(unsigned *slow_leaf_count, double expected_ns, uint64_t duration_ns,
                           double leaf_to_rest_ratio)
{
    bool is_slow = (double)duration_ns > 2 * expected_ns + 4 * CLOCK_READ_NS &&
                   (double)duration_ns > leaf_to_rest_ratio * 2 * FJ_PARKED_HELPER_NS;
    *slow_leaf_count = is_slow ? *slow_leaf_count + 1 : 0;
    return *slow_leaf_count >= 2 || (is_slow && duration_ns >= MAX_STALL_NS);
}
