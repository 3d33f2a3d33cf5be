/* The harness's interface for the sweep, a randomized search for slow cases. bench/README.md has
 * an example.
 *
 * Each case runs in its own process, with a random tier, linkage and timing mode (hot, after a
 * pause, or the process's first call). The sweep_draw functions derive the other parameters from
 * the case's seed, and append them to its description. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "bench.h"

void sweep_register(const char *name, void (*draw)(void));

/* Defines a generator, which draws one case and calls sweep_run_case(). Filters match
 * "family/call". Neither it nor its oracle may call a libfj algorithm, because the timed call
 * may have to be the process's first. */
#define SWEEP(family, call)                                                                        \
    static void sweep_##family##_##call(void);                                                     \
    [[gnu::constructor]] static void register_##family##_##call(void)                              \
    {                                                                                              \
        sweep_register(#family "/" #call, sweep_##family##_##call);                                \
    }                                                                                              \
    static void sweep_##family##_##call(void)

/* Appends to the case's description. */
[[gnu::format(printf, 1, 2)]] void sweep_describe(const char *format, ...);

/* Uniform in [0, bound), and log-uniform in [min, max]. Neither changes the description. */
size_t sweep_draw_below(size_t bound);
size_t sweep_draw_size(size_t min, size_t max);

/* Returns a random index into `names`. */
size_t sweep_draw_choice(const char *const *names, size_t count);

/* From `first` to `last` in the order of fj_type: FJ_I8 to FJ_U64 are the integers. */
fj_type sweep_draw_type(fj_type first, fj_type last);

bench_distribution sweep_draw_distribution(void);

/* Returns a length in [1, max_length], at which the serial loop should take under a second. */
size_t sweep_draw_length(size_t max_length);

enum {
    SWEEP_PACKED = 1,
    SWEEP_MISALIGNED = 2, /* packed, one element past a cache line */
    SWEEP_STRIDED = 4,
    SWEEP_FIELD = 8,
    SWEEP_2D = 16, /* any aspect ratio, optionally padded; job.n may be below n */
    SWEEP_1D = 15,
    SWEEP_ANY_VIEW = 31
};

/* Returns a job whose `in` has one of the layouts in the mask `views`. Short inputs have several
 * copies, which calls cycle through. */
bench_job sweep_draw_input(fj_type type, size_t n, bench_values values, unsigned views);

/* Allocates a packed `in2` of job->n values. */
void sweep_add_second_input(bench_job *job, fj_type type, bench_values values);

/* Allocates a packed `out` of `count` elements. */
void sweep_add_output(bench_job *job, fj_type type, size_t count);

/* Allocates an `out` with the layout of `in`, for a case that sets .in_place. */
void sweep_add_in_place_output(bench_job *job);

/* Reports the case in the separate list of reductions through callbacks. */
void sweep_mark_callback_reduction(void);

/* peers[0] is the plain serial loop, which must support the job's view. It is also the oracle,
 * unless the case sets `oracle` or `check`. The other peers run only on long, packed, hot cases.
 * The sweep sets the copy count, pauses and thresholds. */
void sweep_run_case(const bench_case *generated);

#endif
