/* Times one case: interleaves the implementations' repetitions and verifies each result. */
#include "internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POISON_BYTE = 0xa5, MIN_REPETITIONS = 3 };

static size_t get_copy_count(const bench_case *benchmark)
{
    return benchmark->copy_count ? benchmark->copy_count : 1;
}

/* Advances the job's pointers to the next copy of its buffers. */
static void advance_buffers(bench_job *job)
{
    job->in = job->in ? (const char *)job->in + job->in_size : nullptr;
    job->in2 = job->in2 ? (const char *)job->in2 + job->in2_size : nullptr;
    job->out = job->out ? (char *)job->out + job->out_size : nullptr;
}

static void prepare_output(const bench_case *benchmark, bench_job job)
{
    for (size_t copy = 0; copy < get_copy_count(benchmark); copy++, advance_buffers(&job)) {
        if (benchmark->prepare)
            benchmark->prepare(&job);
        else if (job.out && job.in && benchmark->in_place)
            memcpy(job.out, job.in, job.in_size < job.out_size ? job.in_size : job.out_size);
        else if (job.out)
            memset(job.out, POISON_BYTE, job.out_size);
    }
}

static const void *run_oracle(const bench_case *benchmark, bench_job job)
{
    void *expected = job.out = bench_alloc(get_copy_count(benchmark), job.out_size);
    prepare_output(benchmark, job);
    for (size_t copy = 0; copy < get_copy_count(benchmark); copy++, advance_buffers(&job))
        benchmark->oracle(&job);
    return expected;
}

static bool matches_expected(const bench_job *job, const void *expected, double tolerance)
{
    if (memcmp(job->out, expected, job->out_size) == 0)
        return true;
    if (tolerance == 0 || !job->out_type)
        return false;
    double max_magnitude = 0, max_error = 0;
    for (size_t i = 0; i < job->out_count; i++) {
        double expected_value = bench_load_element(expected, job->out_type, i);
        double actual_value = bench_load_element(job->out, job->out_type, i);
        if (isnan(expected_value) != isnan(actual_value) ||
            (isinf(expected_value) && actual_value != expected_value))
            return false;
        if (isfinite(expected_value)) {
            max_magnitude = fmax(max_magnitude, fabs(expected_value));
            max_error = fmax(max_error, fabs(actual_value - expected_value));
        }
    }
    return max_error <= tolerance * max_magnitude;
}

static void verify_output(const bench_case *benchmark, measurement *entry)
{
    size_t copy_count = get_copy_count(benchmark);
    double tolerance =
        fmax(benchmark->tolerance, entry->role == ROLE_LIBFJ ? 0 : benchmark->peer_tolerance);
    bench_job job = entry->job;
    for (size_t copy = 0; copy < copy_count && copy < entry->call_count;
         copy++, advance_buffers(&job)) {
        job.call_count = (entry->call_count - copy + copy_count - 1) / copy_count;
        if (benchmark->check)
            entry->is_wrong |= !benchmark->check(&job);
        else
            entry->is_wrong |= !matches_expected(
                &job, (const char *)entry->expected + copy * job.out_size, tolerance);
    }
}

/* Returns the nanoseconds spent in the calls, excluding pauses. */
static double time_calls(const bench_case *benchmark, const measurement *entry, size_t call_count)
{
    bench_job job = entry->job;
    bench_fn *run = entry->run;
    size_t copy_count = get_copy_count(benchmark), copy = 0;
    double pause_ns = benchmark->pause_ns, start = bench_get_monotonic_ns();
    for (size_t call = 0; call < call_count; call++) {
        if (pause_ns > 0) {
            double paused = bench_get_monotonic_ns();
            bench_sleep_ns(pause_ns);
            start += bench_get_monotonic_ns() - paused;
        }
        run(&job);
        if (copy_count > 1 && ++copy < copy_count) {
            advance_buffers(&job);
        } else if (copy_count > 1) {
            copy = 0;
            job.in = entry->job.in;
            job.in2 = entry->job.in2;
            job.out = entry->job.out;
        }
    }
    return benchmark->metric == BENCH_SELF_TIMED ? job.self_timed_ns
                                                 : bench_get_monotonic_ns() - start;
}

static double run_local_repetition(const bench_case *benchmark, const measurement *entry,
                                   bool warm_up)
{
    if (warm_up) {
        prepare_output(benchmark, entry->job);
        time_calls(benchmark, entry, entry->call_count / 2 + 1);
    }
    prepare_output(benchmark, entry->job);
    double cpu_start = benchmark->metric == BENCH_CPU_TIME ? bench_get_cpu_ns() : 0;
    double ns = time_calls(benchmark, entry, entry->call_count);
    /* Include the CPU time of workers that spin before they sleep, but not that of polling them. */
    double poll_start = get_thread_cpu_ns();
    wait_until_asleep(getpid());
    double cpu_end = bench_get_cpu_ns(), poll_ns = get_thread_cpu_ns() - poll_start;
    return benchmark->metric == BENCH_CPU_TIME ? cpu_end - cpu_start - poll_ns : ns;
}

/* Returns the case's metric per call. */
static double run_repetition(const bench_case *benchmark, measurement *entry, bool is_first,
                             bool warm_up)
{
    double ns = entry->process ? run_remote_repetition(entry, get_copy_count(benchmark), is_first)
                               : run_local_repetition(benchmark, entry, warm_up);
    entry->is_skipped = ns < 0;
    if (entry->role != ROLE_BOUND && !entry->is_skipped)
        verify_output(benchmark, entry);
    return ns / (double)entry->call_count;
}

/* Runs unrecorded repetitions, which start the threads and set `call_count`. */
static void calibrate_call_count(const bench_case *benchmark, measurement *entry,
                                 timing_config config)
{
    bool is_fixed = benchmark->call_count || benchmark->in_place ||
                    benchmark->metric != BENCH_WALL_TIME || benchmark->pause_ns > 0;
    bool measures_memory =
        benchmark->measure_memory && !entry->process && entry->role != ROLE_BOUND;
    double resident = measures_memory ? reset_peak_memory() : 0;
    entry->call_count = 1;
    entry->ns = run_repetition(benchmark, entry, true, false);
    entry->peak_bytes = measures_memory ? fmax(get_peak_memory() - resident, 0) : -1;
    if (config.first_call_only)
        return;
    if (is_fixed) {
        entry->call_count =
            benchmark->call_count ? benchmark->call_count : get_copy_count(benchmark);
        return;
    }
    /* A first call may be slow only because it starts threads and loads the topology. */
    double long_call_ns = fmax(20 * config.repetition_ns, 40e6);
    for (int step = 0; step < 3 && !entry->is_skipped && entry->ns < long_call_ns; step++) {
        entry->ns = run_repetition(benchmark, entry, false, true);
        double estimate =
            fmin(ceil(config.repetition_ns / fmax(entry->ns, 1)), 1000 * (double)entry->call_count);
        bool has_converged = estimate < 2 * (double)entry->call_count;
        entry->call_count = (size_t)estimate;
        if (has_converged)
            break;
    }
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double summarize_samples(double *samples, size_t count, bool use_mean)
{
    qsort(samples, count, sizeof *samples, compare_doubles);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    return use_mean ? sum / (double)count : (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static void add_implementation(comparison_state *comparison, const bench_case *benchmark,
                               bench_implementation implementation, implementation_role role)
{
    measurement *entry = &comparison->measurements[comparison->count++];
    *entry = (measurement){.role = role,
                           .run = implementation.run,
                           .function = implementation.function,
                           .line_count = implementation.line_count};
    const char *prefix = role == ROLE_BOUND ? nullptr : implementation.runtime;
    if (implementation.job && implementation.run == benchmark->run_libfj)
        prefix = "libfj on";
    const char *label = implementation.label ? implementation.label : implementation.function;
    snprintf(entry->label, NAME_SIZE, "%s%s%s", prefix ? prefix : "", prefix ? " " : "",
             label ? label : "unnamed");

    if (implementation.runtime && is_remote_runtime(implementation.runtime))
        entry->process = get_remote_peer(implementation.runtime);
    else if (implementation.runtime)
        entry->run = bench_find_peer(implementation.runtime, implementation.function);
    entry->is_skipped = !entry->run && !entry->process;

    bench_job *job = &entry->job;
    *job = implementation.job ? *implementation.job : benchmark->job;
    job->threads = runtime_thread_count;
    job->variant = implementation.variant;
    job->out_stride = (ptrdiff_t)fj_type_size(job->out_type ? job->out_type : FJ_U8);
    job->out_count = job->out_size / job->out_stride;
    if (job->rows == 0) {
        job->rows = 1;
        job->columns = job->n;
        job->stride = (ptrdiff_t)fj_type_size(job->type);
    }
    if (!benchmark->check)
        entry->expected = role == ROLE_LIBFJ || implementation.job
                              ? run_oracle(benchmark, *job)
                              : comparison->measurements[0].expected;
}

static void add_implementations(comparison_state *comparison, const bench_case *benchmark)
{
    if (!benchmark->check && !(benchmark->oracle && benchmark->job.out_size))
        bench_fail("a case must set .check, or .oracle and a nonzero .job.out_size");
    comparison->count = 0;
    add_implementation(comparison, benchmark,
                       (bench_implementation){.run = benchmark->run_libfj,
                                              .label = "libfj",
                                              .line_count = benchmark->line_count},
                       ROLE_LIBFJ);
    for (const bench_implementation *peer = benchmark->peers;
         peer < benchmark->peers + BENCH_MAX_PEERS; peer++)
        if (peer->runtime || peer->run)
            add_implementation(comparison, benchmark, *peer,
                               peer->is_informational ? ROLE_INFORMATIONAL : ROLE_PEER);
    /* The bound is the fastest of those of its kind. */
    static const bench_implementation read_bounds[] = {
        {"libgomp", "read_one_stream", .label = "1-stream read bandwidth"},
        {"libgomp", "read_two_streams", .label = "2-stream read bandwidth"},
        {"libgomp", "read_four_streams", .label = "4-stream read bandwidth"}};
    static const bench_implementation copy_bound = {"libgomp", "copy_input",
                                                    .label = "copy bandwidth"};
    for (size_t i = 0; benchmark->bandwidth_bound == BENCH_READ && i < COUNT_OF(read_bounds); i++)
        add_implementation(comparison, benchmark, read_bounds[i], ROLE_BOUND);
    if (benchmark->bandwidth_bound == BENCH_COPY)
        add_implementation(comparison, benchmark, copy_bound, ROLE_BOUND);
}

void run_comparison(comparison_state *comparison, const bench_case *benchmark, timing_config config)
{
    add_implementations(comparison, benchmark);
    measurement *end = comparison->measurements + comparison->count;
    for (measurement *entry = comparison->measurements; entry < end; entry++)
        if (!entry->is_skipped)
            calibrate_call_count(benchmark, entry, config);
    if (config.first_call_only)
        return;

    for (size_t repetition = 0; repetition < config.repetition_count; repetition++) {
        for (measurement *entry = comparison->measurements; entry < end; entry++) {
            if (entry->is_skipped ||
                (repetition >= MIN_REPETITIONS && entry->elapsed_ns > config.budget_ns))
                continue;
            /* Workers sleep between repetitions, so without a warm-up a short call would mostly
             * measure their wake-up latency. */
            bool warm_up = benchmark->metric == BENCH_WALL_TIME && benchmark->pause_ns == 0 &&
                           entry->ns < config.repetition_ns;
            double start = bench_get_monotonic_ns();
            entry->samples[entry->repetition_count++] =
                run_repetition(benchmark, entry, false, warm_up);
            entry->elapsed_ns += bench_get_monotonic_ns() - start;
        }
    }
    for (measurement *entry = comparison->measurements; entry < end; entry++)
        if (!entry->is_skipped)
            entry->ns =
                summarize_samples(entry->samples, entry->repetition_count, benchmark->use_mean);
}

const measurement *find_fastest(const comparison_state *comparison, implementation_role role)
{
    const measurement *fastest = nullptr;
    for (const measurement *entry = comparison->measurements;
         entry < comparison->measurements + comparison->count; entry++)
        if (entry->role == role && !entry->is_skipped && (!fastest || entry->ns < fastest->ns))
            fastest = entry;
    return fastest;
}
