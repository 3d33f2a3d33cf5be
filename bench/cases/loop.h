/* Case constructors shared by the loop suites and sweep generators. */
#ifndef BENCH_LOOP_H
#define BENCH_LOOP_H

#include "harness/bench.h"

typedef enum {
    COST_EVEN,
    COST_TRIANGULAR,
    COST_HEAVY_START,
    COST_HEAVY_END,
    COST_RANDOM
} loop_cost;

extern const char *const loop_cost_names[COST_RANDOM + 1];

/* Return cases without peers or thresholds. `steps` is the mean per index. */
bench_case make_saxpy_case(size_t n);
bench_case make_uneven_case(size_t n, loop_cost cost, uint32_t steps);

#endif
