/* Command-line parsing and the registry of suites. */
#include "internal.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

static const char usage[] =
    "usage: ./run bench [OPTION...] [FILTER...]\n"
    "Runs the cases whose names contain a FILTER, in which * and ? are wildcards.\n"
    "  --list           print the case names and exit\n"
    "  --csv FILE       also write the results to FILE\n"
    "  --repetitions N  samples per implementation (9)\n"
    "  --no-peers       time only libfj\n"
    "Random cases:\n"
    "  --sweep          time random cases of the matching calls, and list the slowest\n"
    "  --long           sweep only hot calls of at least 1,000 elements\n"
    "  --growth         check how time and memory grow with ten times the length\n"
    "  --case ID        rerun one random case\n"
    "  --seed N         random seed (from the clock)\n"
    "  --cases N        maximum number of cases (1000)\n"
    "  --seconds N      start no case after N seconds (120)\n"
    "  --worst N        cases to print in each list (10)\n"
    "  --max-length N   maximum input length (1e8)\n";

enum { MAX_SUITES = 256 };

static void (*suites[MAX_SUITES])(void);
static size_t suite_count;

unsigned runtime_thread_count;

static char **filters;
static bool list_only, skip_peers;
static timing_config config = {.repetition_count = 9, .repetition_ns = 2e6, .budget_ns = 0.6e9};
static char case_name[NAME_SIZE];

void bench_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "bench: %s%s", case_name, *case_name ? ": " : "");
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void bench_register_suite(void (*suite)(void))
{
    if (suite_count == MAX_SUITES)
        bench_fail("more than %d BENCH functions", MAX_SUITES);
    suites[suite_count++] = suite;
}

const char *bench_format_count(size_t count)
{
    static char text[32];
    size_t mantissa = count, exponent = 0;
    for (; mantissa >= 10 && mantissa % 10 == 0; mantissa /= 10)
        exponent++;
    if (mantissa < 10 && exponent > 0)
        snprintf(text, sizeof text, "%zue%zu", mantissa, exponent);
    else
        snprintf(text, sizeof text, "%zu", count);
    return text;
}

bool matches_filters(const char *name)
{
    for (char **filter = filters; *filter; filter++) {
        char pattern[NAME_SIZE];
        snprintf(pattern, sizeof pattern, "*%s*", *filter);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return !*filters;
}

static size_t selected_count;

bool bench_begin_case(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(case_name, sizeof case_name, format, args);
    va_end(args);
    reset_data(1);
    if (!matches_filters(case_name))
        return false;
    selected_count++;
    if (list_only)
        puts(case_name);
    return !list_only;
}

void bench_run_case(const bench_case *benchmark)
{
    static comparison_state comparison;
    bench_case effective = *benchmark;
    if (skip_peers) {
        for (size_t i = 0; i < BENCH_MAX_PEERS; i++)
            effective.peers[i] = (bench_implementation){};
        effective.bandwidth_bound = BENCH_NO_BOUND;
        effective.min_speedup = effective.target_speedup = 0;
    }
    run_comparison(&comparison, &effective, config);
    report_case(case_name, &effective, &comparison);
}

/* Gives every runtime libfj's thread count, and stops OpenMP from pinning the shared main
 * thread. Sweep processes inherit the count, so that they call nothing in libfj before the timed
 * call. */
static void configure_runtimes(void)
{
    const char *inherited = getenv("FJ_BENCH_THREADS");
    fj_stats stats = {};
    if (!inherited)
        bench_check_status(fj_pool_stats(nullptr, &stats));
    runtime_thread_count =
        inherited ? parse_number(inherited, 1, FJ_MAX_THREADS) : stats.parallelism;
    char count[16];
    snprintf(count, sizeof count, "%u", runtime_thread_count);
    setenv("FJ_BENCH_THREADS", count, true);
    setenv("OMP_NUM_THREADS", count, true);
    setenv("OMP_PROC_BIND", "false", true);
    /* By default libomp spins for 200 ms, which delays the next repetition. No case pauses for
     * as long as 10 ms. */
    setenv("KMP_BLOCKTIME", "10", false);
}

size_t parse_number(const char *text, size_t min, size_t max)
{
    char *end = nullptr;
    double number = text ? strtod(text, &end) : 0;
    if (end == text || *end || !(number >= (double)min && number <= (double)max))
        bench_fail("'%s' is not a number from %zu to %zu", text ? text : "", min, max);
    return (size_t)number;
}

static bool run_suites(const char *csv_path)
{
    if (!list_only)
        start_report(csv_path);
    for (size_t i = 0; i < suite_count; i++)
        suites[i]();
    *case_name = '\0';
    if (selected_count == 0)
        bench_fail("no case matches the filters; --list prints the names");
    return list_only || finish_report();
}

static const struct option long_options[] = {
    {"list", no_argument, nullptr, 'l'},
    {"csv", required_argument, nullptr, 'c'},
    {"repetitions", required_argument, nullptr, 't'},
    {"no-peers", no_argument, nullptr, 'o'},
    {"sweep", no_argument, nullptr, 'w'},
    {"long", no_argument, nullptr, 'H'},
    {"growth", no_argument, nullptr, 'g'},
    {"seed", required_argument, nullptr, 'e'},
    {"cases", required_argument, nullptr, 'n'},
    {"seconds", required_argument, nullptr, 's'},
    {"worst", required_argument, nullptr, 'W'},
    {"max-length", required_argument, nullptr, 'L'},
    {"case", required_argument, nullptr, 'C'},
    {"help", no_argument, nullptr, 'h'},
    /* Internal: the sweep passes these to a case's process. */
    {"case-as-table", required_argument, nullptr, 'T'},
    {"case-as-record", required_argument, nullptr, 'R'},
    {},
};

int main(int argc, char **argv)
{
    configure_runtimes();
    const char *csv_path = nullptr;
    bool is_sweep = false;
    sweep_config sweep = {.seed = (size_t)time(nullptr) % 1000000,
                          .max_case_count = 1000,
                          .list_length = 10,
                          .max_length = 100000000,
                          .deadline_ns = bench_get_monotonic_ns() + 120e9};
    for (int option; (option = getopt_long(argc, argv, "", long_options, nullptr)) != -1;) {
        switch (option) {
        case 'l':
            list_only = true;
            break;
        case 'c':
            csv_path = optarg;
            break;
        case 't':
            config.repetition_count = parse_number(optarg, 1, MAX_REPETITIONS);
            config.budget_ns *= (double)config.repetition_count;
            break;
        case 'o':
            skip_peers = true;
            break;
        case 'w':
        case 'g':
            is_sweep = true;
            sweep.checks_growth |= option == 'g';
            break;
        case 'H':
            sweep.is_hot_long_only = true;
            break;
        case 'e':
            sweep.seed = parse_number(optarg, 0, UINT32_MAX);
            break;
        case 'n':
            sweep.max_case_count = parse_number(optarg, 1, 1000000);
            break;
        case 'W':
            sweep.list_length = parse_number(optarg, 1, 1000000);
            break;
        case 's':
            sweep.deadline_ns =
                bench_get_monotonic_ns() + 1e9 * (double)parse_number(optarg, 1, UINT32_MAX);
            break;
        case 'L':
            sweep.max_length = parse_number(optarg, 1, PTRDIFF_MAX);
            break;
        case 'C':
            rerun_sweep_case(optarg);
        case 'T':
        case 'R':
            return run_sweep_child(optarg, option == 'T') ? EXIT_SUCCESS : EXIT_FAILURE;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? EXIT_SUCCESS : EXIT_FAILURE;
        }
    }
    filters = argv + optind;
    return (is_sweep ? run_sweep(&sweep) : run_suites(csv_path)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
