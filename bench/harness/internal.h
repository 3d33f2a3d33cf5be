/* Declarations private to the harness. Cases include bench.h or sweep.h instead. */
#ifndef BENCH_INTERNAL_H
#define BENCH_INTERNAL_H

#include <stdio.h>
#include <sys/types.h>

#include "bench.h"

enum { MAX_REPETITIONS = 101, MAX_IMPLEMENTATIONS = BENCH_MAX_PEERS + 4, NAME_SIZE = 200 };

typedef enum { ROLE_LIBFJ, ROLE_PEER, ROLE_INFORMATIONAL, ROLE_BOUND } implementation_role;
typedef struct remote_peer remote_peer;

/* An implementation's state and samples in the running case. */
typedef struct measurement {
    char label[NAME_SIZE];
    implementation_role role;
    bench_job job;
    bench_fn *run;
    remote_peer *process; /* instead of `run` */
    const char *function;
    const void *expected;
    bool is_skipped, is_wrong;

    size_t call_count; /* per repetition */
    size_t repetition_count;
    double samples[MAX_REPETITIONS];
    double elapsed_ns;
    double ns; /* of one call: the median or mean of the samples */
    double peak_bytes;
    size_t line_count;
} measurement;

typedef struct comparison_state {
    measurement measurements[MAX_IMPLEMENTATIONS]; /* libfj is the first */
    size_t count;
} comparison_state;

/* main.c */
extern unsigned runtime_thread_count;
bool matches_filters(const char *name);
size_t parse_number(const char *text, size_t min, size_t max);

/* data.c */
void reset_data(uint64_t seed);
/* Independent of the data's stream, so that a case draws the same parameters at any length. */
uint64_t draw_parameter_bits(void);

/* system.c */
double get_thread_cpu_ns(void);
void wait_until_asleep(pid_t process);
double reset_peak_memory(void);
double get_peak_memory(void);

/* remote.c */
bool is_remote_runtime(const char *runtime);
remote_peer *get_remote_peer(const char *runtime);
/* Runs one repetition, copies back `out` and returns the nanoseconds, or a negative value if the
 * peer is not installed. */
double run_remote_repetition(const measurement *entry, size_t copy_count, bool send_inputs);

/* comparison.c */
typedef struct timing_config {
    size_t repetition_count;
    double repetition_ns; /* short calls are repeated for this long */
    double budget_ns;     /* after this, an implementation stops at MIN_REPETITIONS */
    bool first_call_only;
} timing_config;
void run_comparison(comparison_state *comparison, const bench_case *benchmark,
                    timing_config config);
const measurement *find_fastest(const comparison_state *comparison, implementation_role role);

/* report.c */
const char *format_time(double ns, char text[static 16]);
void start_report(const char *csv_path);
void report_case(const char *name, const bench_case *benchmark, const comparison_state *comparison);
bool finish_report(void);

/* sweep_case.c */
typedef enum {
    TIMING_HOT,
    TIMING_HOT_LONG, /* of at least 1,000 elements */
    TIMING_PAUSED,
    TIMING_FIRST,
    TIMING_TENTH_LENGTH,
    TIMING_MAX_LENGTH
} sweep_timing;

/* The parameters that reproduce a sweep case. */
typedef struct sweep_id {
    size_t call, tier;
    bool is_static;
    sweep_timing timing;
    size_t seed, max_length;
} sweep_id;

typedef struct sweep_result {
    char description[NAME_SIZE], peer[NAME_SIZE];
    double libfj_ns, plain_ns, peer_ns, peak_bytes;
    bool is_wrong, has_callbacks;
} sweep_result;

void run_generator(const sweep_id *id, void (*draw)(void), sweep_result *output, bool as_table);

/* sweep.c. The functions that return bool return false if a result was wrong. */
typedef struct sweep_config {
    size_t seed, max_case_count, max_length, list_length;
    double deadline_ns;
    bool checks_growth, is_hot_long_only;
} sweep_config;

bool run_sweep(const sweep_config *sweep);
[[noreturn]] void rerun_sweep_case(const char *text);
bool run_sweep_child(const char *text, bool as_table);

#endif
