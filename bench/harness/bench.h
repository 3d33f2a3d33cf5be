/* The harness's interface for benchmark cases. bench/README.md has an example. */
#ifndef BENCH_H
#define BENCH_H

#include <fj.h>

#include "peers/job.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Cases */

void bench_register_suite(void (*suite)(void));

/* Defines a suite: a function that builds and runs any number of cases. */
#define BENCH(name)                                                                                \
    static void name(void);                                                                        \
    [[gnu::constructor]] static void name##_register(void)                                         \
    {                                                                                              \
        bench_register_suite(name);                                                                \
    }                                                                                              \
    static void name(void)

/* Sets the next case's name and frees the previous case's data. Returns false if the command
 * line does not select the case. */
[[gnu::format(printf, 1, 2)]] bool bench_begin_case(const char *format, ...);

typedef struct bench_implementation {
    const char *runtime;   /* of a peer, such as "tbb" or "python" */
    const char *function;  /* the peer's symbol */
    bench_fn *run;         /* a local function, instead of runtime and function */
    const char *label;     /* nullptr: "runtime function" */
    bool is_informational; /* reported, but never the baseline */
    int64_t variant;       /* passed in the job */
    const bench_job *job;  /* nullptr: the case's job */
    size_t line_count;     /* reported beside the time, unless 0 */
} bench_implementation;

/* Expands to one implementation for each OpenMP runtime. Further fields may follow the name:
 * `OPENMP("sum", .is_informational = true)`. */
#define OPENMP(...)                                                                                \
    {"libgomp", __VA_ARGS__},                                                                      \
    {                                                                                              \
        "libomp", __VA_ARGS__                                                                      \
    }

typedef enum {
    BENCH_NO_BOUND,
    BENCH_READ, /* all threads read `in` and `in2` */
    BENCH_COPY  /* all threads copy `in` to `out` */
} bench_bandwidth_bound;

typedef enum {
    BENCH_WALL_TIME,
    BENCH_CPU_TIME,  /* of the process, until its threads sleep */
    BENCH_SELF_TIMED /* what the calls add to bench_job.self_timed_ns */
} bench_metric;

enum { BENCH_MAX_PEERS = 40 };

/* A target_speedup that is met only within 10% of the bandwidth bound. A time that close to the
 * bound meets any other target too. */
constexpr double BENCH_AT_BANDWIDTH_BOUND = -1.0;

typedef struct bench_case {
    bench_job job;
    bench_fn *run_libfj;
    size_t line_count; /* as in bench_implementation */

    /* The baseline is the fastest peer that is not informational, or else the bandwidth bound.
     * With neither, its time is zero, so the allowances are absolute time limits. */
    bench_implementation peers[BENCH_MAX_PEERS];
    bench_bandwidth_bound bandwidth_bound;

    /* A threshold is met when (baseline time + allowance) / libfj's time reaches it. 0: none. */
    double min_speedup, target_speedup;
    double min_allowance_ns, target_allowance_ns;

    /* Set either `oracle` or `check`. The oracle runs once, untimed, and `out` must match its
     * output after every repetition. */
    bench_fn *oracle;
    bool (*check)(const bench_job *job);
    double tolerance;      /* relative to the largest expected magnitude */
    double peer_tolerance; /* for peers that are less accurate than libfj */

    /* Before each repetition, untimed, `out` is poisoned unless one of these is set. */
    bool in_place; /* `out` starts as a copy of `in`, and is valid for one call */
    bench_fn *prepare;

    /* The buffers hold this many consecutive inputs and outputs. Calls cycle through them. */
    size_t copy_count;

    bench_metric metric;
    size_t call_count;   /* per repetition; 0: calibrated */
    double pause_ns;     /* slept before each call, and not timed */
    bool use_mean;       /* of the samples, instead of their median */
    bool measure_memory; /* also report the peak memory of a first call */
} bench_case;

/* Times the case that bench_begin_case() named, verifies every result and reports it. */
void bench_run_case(const bench_case *benchmark);

/* Returns the peer `function` of an in-process `runtime`, or nullptr if that is not installed. */
bench_fn *bench_find_peer(const char *runtime, const char *function);

/* Returns the path of `name` in the executable's directory, in a static buffer. */
const char *bench_get_sibling_path(const char *name);

/* Counts the lines of the function that begins with `first_line` in `file`, relative to bench/,
 * except blank lines and comments. Returns 0 if there is none. */
size_t bench_count_lines(const char *file, const char *first_line);

/* Prints the message and exits with a failure status. */
[[noreturn, gnu::format(printf, 1, 2)]] void bench_fail(const char *format, ...);

static inline void bench_check_status(int status)
{
    if (status != FJ_OK)
        bench_fail("%s", fj_last_error());
}

double bench_get_monotonic_ns(void);
double bench_get_cpu_ns(void); /* of the whole process */
void bench_sleep_ns(double ns);

/* Returns "1e8" for 100000000 and "2500" for 2500, in a static buffer. */
const char *bench_format_count(size_t count);

/* Input data. Every buffer is valid until the next bench_begin_case(). */

typedef enum {
    BENCH_UNIFORM,
    BENCH_NORMAL,
    BENCH_EXPONENTIAL,
    BENCH_LOG_UNIFORM,
    BENCH_ZIPF,
    BENCH_FEW_DISTINCT,
    BENCH_ALL_EQUAL,
    BENCH_SORTED,
    BENCH_REVERSED,
    BENCH_NEARLY_SORTED,
    BENCH_ORGAN_PIPE,
    BENCH_SAWTOOTH,
    BENCH_CLUSTERS,
    BENCH_OUTLIER,
    BENCH_TIMESTAMPS,
    BENCH_SMALL_VALUES,
    BENCH_DISTRIBUTION_COUNT
} bench_distribution;

extern const char *const bench_distribution_names[BENCH_DISTRIBUTION_COUNT];

/* Values lie in [low, high). If both are zero: an integer type's full range, or [0, 1). */
typedef struct bench_values {
    bench_distribution distribution;
    double low, high;
} bench_values;

/* Zeroed, and aligned to a cache line. */
void *bench_alloc(size_t count, size_t size);

/* Returns `copy_count` consecutive arrays of `n` values, each with the distribution. */
void *bench_generate_data(fj_type type, size_t n, size_t copy_count, bench_values values);

/* Returns a job with generated `in`, and an `out` of `out_count` elements per copy. */
bench_job bench_make_job(fj_type type, size_t n, size_t copy_count, bench_values values,
                         fj_type out_type, size_t out_count);

/* Returns data[index], converted from `type`. */
double bench_load_element(const void *data, fj_type type, size_t index);

/* A pseudorandom stream that is reseeded for each case. */
uint64_t bench_draw_random(void);

/* Views of the job's `in` and `out`. They are inline, as in a user's program. */
static inline fj_array bench_get_input_view(const bench_job *job)
{
    return (fj_array){(void *)job->in, job->rows, job->columns, job->stride, job->pitch,
                      job->type,       1};
}

static inline fj_array bench_get_output_view(const bench_job *job)
{
    return (fj_array){job->out, 1, job->out_count, job->out_stride, 0, job->out_type, 0};
}

/* `out` with the layout of `in`, for a case that sets .in_place. */
static inline fj_array bench_get_in_place_view(const bench_job *job)
{
    return (fj_array){job->out, job->rows, job->columns, job->stride, job->pitch, job->type, 0};
}

#endif
