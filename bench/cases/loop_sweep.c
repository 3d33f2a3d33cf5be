/* Sweep generators for fj_for_each. */
#include "harness/sweep.h"
#include "loop.h"

SWEEP(loop, saxpy)
{
    bench_case benchmark = make_saxpy_case(sweep_draw_length(100000000));
    benchmark.peers[0] = (bench_implementation){"serial", "saxpy"};
    benchmark.peers[1] = (bench_implementation){"libgomp", "saxpy"};
    sweep_run_case(&benchmark);
}

SWEEP(loop, uneven)
{
    size_t n = sweep_draw_length(1000000);
    loop_cost cost = (loop_cost)(bench_draw_random() % (COST_RANDOM + 1));
    uint32_t steps = 1u << bench_draw_random() % 7;
    sweep_describe("%s, %u steps", loop_cost_names[cost], steps);
    bench_case benchmark = make_uneven_case(n, cost, steps);
    benchmark.peers[0] = (bench_implementation){"serial", "uneven"};
    benchmark.peers[1] = (bench_implementation){"libgomp", "uneven_guided"};
    sweep_run_case(&benchmark);
}
