/* The repetition loops of a prediction and of a real measurement. */
#include "bench/scaling/measure.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "bench/scaling/clock.h"
#include "core/base/clock.h"

enum { MAX_RECORDING_COUNT = 15 };

const scaling_case *const scaling_families[] = {
    loop_cases, reduce_cases, scan_cases, histogram_cases, sort_cases, select_cases, keys_cases};

static fj_pool *create_pool(unsigned parallelism)
{
    fj_pool *pool;
    if (fj_pool_create(&pool, &(fj_pool_config){.parallelism = parallelism}) != FJ_OK)
        errx(EXIT_FAILURE, "%s", fj_last_error());
    return pool;
}

static void prepare_call(const scaling_case *test_case, const scaling_input *input)
{
    if (test_case->prepare)
        test_case->prepare(input);
}

static void run_call(const scaling_case *test_case, const scaling_input *input)
{
    if (test_case->run(input) != FJ_OK)
        errx(EXIT_FAILURE, "%s: %s", test_case->name, fj_last_error());
}

/* The first call also fills caches and trains the tuner, which only a long one amortizes. */
static bool should_repeat(unsigned repetition_count, double elapsed_ns, double budget_ns)
{
    return repetition_count == 0 || elapsed_ns < (repetition_count == 1 ? 2 : 1) * budget_ns;
}

call_profile predict_call(const scaling_case *test_case, scaling_input input, unsigned thread_count,
                          double budget_ns)
{
    fj_opts opts = {.pool = create_pool(thread_count)};
    input.opts = &opts;
    call_profile best = {.duration_ns = INFINITY};
    uint64_t start_ns = get_cpu_ns();
    for (unsigned count = 0; count < MAX_RECORDING_COUNT &&
                             should_repeat(count, (double)(get_cpu_ns() - start_ns), budget_ns);
         count++) {
        prepare_call(test_case, &input);
        begin_recording(count != 0);
        run_call(test_case, &input);
        call_profile profile = end_recording();
        if (profile.duration_ns < best.duration_ns)
            best = profile;
    }
    fj_pool_destroy(opts.pool);
    return best;
}

double measure_call_ns(const scaling_case *test_case, scaling_input input, unsigned thread_count,
                       double budget_ns)
{
    fj_opts opts = {.pool = create_pool(thread_count)};
    input.opts = &opts;
    double best_ns = INFINITY;
    uint64_t first_ns = fj_get_monotonic_ns(), end_ns = first_ns;
    for (unsigned count = 0; should_repeat(count, (double)(end_ns - first_ns), budget_ns);
         count++) {
        prepare_call(test_case, &input);
        uint64_t start_ns = fj_get_monotonic_ns();
        run_call(test_case, &input);
        end_ns = fj_get_monotonic_ns();
        best_ns = fmin(best_ns, (double)(end_ns - start_ns));
    }
    fj_pool_destroy(opts.pool);
    return best_ns;
}
