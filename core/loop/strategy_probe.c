/* An explore-then-commit choice between two strategies, repeated at long intervals. */
#include "core/loop/strategy_probe.h"

#include <math.h>

enum {
    CALLS_BEFORE_FIRST_PROBE = 24,
    TIMED_CALL_COUNT = 4,
    WARM_UP_NS = 200000, /* for parked workers to wake and to load their data */
    IDLE_TO_PROBE_RATIO = 200,
    IDLE_TO_PROBE_RATIO_AFTER_SWITCH = 20, /* noise may have caused the switch */
};

fj_strategy_probe *fj_begin_probed_call(fj_strategy_probe *probes, unsigned site_index,
                                        size_t length)
{
    uint32_t length_bits = 64 - (uint32_t)__builtin_clzll(length);
    uint32_t key = site_index << 8 | length_bits;
    fj_strategy_probe *probe = &probes[(site_index + length_bits) % FJ_PROBE_COUNT];
    if (probe->key != key)
        *probe = (fj_strategy_probe){.key = key, .call_count = CALLS_BEFORE_FIRST_PROBE};
    if (probe->phase == FJ_PROBE_IDLE && --probe->call_count == 0) {
        probe->phase = FJ_PROBE_TIMING_CURRENT;
        probe->current_ns = probe->alternative_ns = INFINITY;
    }
    return probe;
}

static void finish_probe(fj_strategy_probe *probe)
{
    bool should_switch = probe->alternative_ns < 0.95F * probe->current_ns;
    float idle_call_count =
        (float)probe->call_count * fmaxf(probe->alternative_ns / probe->current_ns, 1) *
        (should_switch ? IDLE_TO_PROBE_RATIO_AFTER_SWITCH : IDLE_TO_PROBE_RATIO);
    probe->is_serial_current ^= should_switch;
    probe->phase = FJ_PROBE_IDLE;
    probe->call_count = (uint16_t)fminf(idle_call_count, UINT16_MAX);
}

void fj_record_probed_call(fj_strategy_probe *probe, size_t length, uint64_t duration_ns)
{
    float index_ns = (float)(duration_ns + 1) / (float)length;
    bool has_enough_calls = ++probe->call_count >= TIMED_CALL_COUNT;
    if (probe->phase == FJ_PROBE_TIMING_CURRENT) {
        probe->current_ns = fminf(probe->current_ns, index_ns);
        if (has_enough_calls) {
            probe->phase = FJ_PROBE_TIMING_ALTERNATIVE;
            probe->call_count = 0;
        }
        return;
    }
    probe->alternative_ns = fminf(probe->alternative_ns, index_ns);
    if (has_enough_calls &&
        (!probe->is_serial_current || probe->call_count * (duration_ns + 100) >= WARM_UP_NS))
        finish_probe(probe);
}
