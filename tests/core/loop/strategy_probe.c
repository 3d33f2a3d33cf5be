/* The choice between serial and parallel execution, from simulated durations. */
#include "test.h"

#include "core/loop/strategy_probe.h"

enum { LENGTH = 1000, CALL_COUNT = 100000 };

/* Returns the mean duration of a call, given the duration of each strategy. */
static double simulate_mean_call_ns(fj_strategy_probe *probes, uint64_t serial_ns,
                                    uint64_t parallel_ns)
{
    double total_ns = 0;
    for (int call = 0; call < CALL_COUNT; call++) {
        fj_strategy_probe *probe = fj_begin_probed_call(probes, 7, LENGTH);
        uint64_t duration_ns = fj_probe_selects_serial(probe) ? serial_ns : parallel_ns;
        if (probe->phase != FJ_PROBE_IDLE)
            fj_record_probed_call(probe, LENGTH, duration_ns);
        total_ns += (double)duration_ns;
    }
    return total_ns / CALL_COUNT;
}

TEST(probing_costs_under_one_percent)
{
    ck_assert_double_lt(simulate_mean_call_ns((fj_strategy_probe[FJ_PROBE_COUNT]){}, 100000, 3000),
                        1.01 * 3000);
    ck_assert_double_lt(simulate_mean_call_ns((fj_strategy_probe[FJ_PROBE_COUNT]){}, 4000, 9000),
                        1.01 * 4000);
}

TEST(probe_switches_back_when_parallel_becomes_faster)
{
    fj_strategy_probe probes[FJ_PROBE_COUNT] = {};
    simulate_mean_call_ns(probes, 8000, 16000);
    ck_assert_double_lt(simulate_mean_call_ns(probes, 8000, 4000), 1.1 * 4000);
}

TEST(result_applies_only_to_same_site_and_similar_length)
{
    fj_strategy_probe probes[FJ_PROBE_COUNT] = {};
    simulate_mean_call_ns(probes, 4000, 9000);
    ck_assert(fj_begin_probed_call(probes, 7, LENGTH + 1)->is_serial_current);
    ck_assert(!fj_begin_probed_call(probes, 7, 4 * LENGTH)->is_serial_current);
    ck_assert(!fj_begin_probed_call(probes, 7 + FJ_PROBE_COUNT, LENGTH)->is_serial_current);
}
