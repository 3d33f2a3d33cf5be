/* Finds whether a short loop is faster in parallel or serially, by periodically timing both.
 *
 * The cost estimate cannot show that: parallel leaves that share cache lines measure as expensive,
 * which would keep them parallel. Like the tuner, this reads no clock. */
#ifndef FJ_LOOP_STRATEGY_PROBE_H
#define FJ_LOOP_STRATEGY_PROBE_H

#include <stddef.h>
#include <stdint.h>

enum { FJ_MAX_PROBED_NS = 100000, FJ_PROBE_COUNT = 8 };

typedef enum { FJ_PROBE_IDLE, FJ_PROBE_TIMING_CURRENT, FJ_PROBE_TIMING_ALTERNATIVE } fj_probe_phase;

/* One thread's measurements of one site, at lengths within a factor of 2. */
typedef struct fj_strategy_probe {
    uint32_t key;
    uint16_t call_count; /* left until the next probe while idle; else timed so far */
    uint8_t phase;
    bool is_serial_current;
    float current_ns, alternative_ns; /* per index, in the fastest call */
} fj_strategy_probe;

/* Counts a call, and returns its entry in `probes`, which are FJ_PROBE_COUNT and start as zero. */
fj_strategy_probe *fj_begin_probed_call(fj_strategy_probe *probes, unsigned site_index,
                                        size_t length);

static inline bool fj_probe_selects_serial(const fj_strategy_probe *probe)
{
    return probe->is_serial_current != (probe->phase == FJ_PROBE_TIMING_ALTERNATIVE);
}

/* After a call that began in a phase other than FJ_PROBE_IDLE. */
void fj_record_probed_call(fj_strategy_probe *probe, size_t length, uint64_t duration_ns);

#endif
