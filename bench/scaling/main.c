/* The command line of `./run scaling`, and the check of predictions against real threads. */
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/scaling/measure.h"
#include "bench/scaling/replay.h"
#include "bench/scaling/report.h"
#include "core/scheduler/pool_internal.h"

static const char USAGE[] =
    "usage: ./run scaling [FILTER...] [OPTION...]\n"
    "Predicts the speed-up of the cases whose names contain a FILTER. See docs/scaling.md.\n"
    "  --size N,...     element counts, from 1e4 to 2e9; the default is 1e6,1e8\n"
    "  --threads N,...  ascending thread counts, from 2 to 1024\n"
    "  --jobs           show each job's share of the time, at the highest thread count\n"
    "  --check          compare predictions with real runs, on this machine's cores\n"
    "  --csv FILE       also write the predictions to FILE\n"
    "  --list           print the names of the cases\n"
    "Alone:\n"
    "  --publish        predict every case, and rewrite the charts and table of docs/scaling.md\n"
    "  --render         rewrite them from docs/scaling/predicted.csv\n";

enum { MAX_LIST_LENGTH = MAX_CURVE_LENGTH - 1, LARGE_ELEMENT_COUNT = 30'000'000 };

/* For the repetitions of one point. */
constexpr double BUDGET_NS = 0.06e9;
constexpr double LONG_CALL_NS = 0.25e9;

typedef struct number_list {
    size_t values[MAX_LIST_LENGTH];
    unsigned count;
} number_list;

static struct {
    char **filters; /* ends with nullptr */
    number_list sizes, thread_counts;
    bool shows_jobs, checks_model, lists_cases;
    FILE *csv_file;
} options = {.sizes = {{1'000'000, 100'000'000}, 2}};

static struct {
    unsigned curve_count, below_target_count, checked_count, close_count;
    double log_error_sum;
} totals;

static number_list parse_list(const char *option, char *text, double min, double max)
{
    number_list list = {};
    for (char *item, *end; (item = strsep(&text, ","));) {
        double value = strtod(item, &end);
        if (*end || !(value >= min && value <= max) || value != floor(value))
            errx(2, "%s: '%s' is not an integer from %.0f to %.0f (lists must ascend)", option,
                 item, min, max);
        if (list.count == MAX_LIST_LENGTH)
            errx(2, "%s: more than %d values", option, MAX_LIST_LENGTH);
        list.values[list.count++] = (size_t)value;
        min = value + 1;
    }
    return list;
}

static void parse_options(int argc, char **argv)
{
    static const struct option long_options[] = {
        {"size", required_argument, nullptr, 's'}, {"threads", required_argument, nullptr, 't'},
        {"csv", required_argument, nullptr, 'o'},  {"jobs", no_argument, nullptr, 'j'},
        {"check", no_argument, nullptr, 'c'},      {"list", no_argument, nullptr, 'l'},
        {"help", no_argument, nullptr, 'h'},       {}};
    for (int option; (option = getopt_long(argc, argv, "h", long_options, nullptr)) != -1;) {
        switch (option) {
        case 's':
            options.sizes = parse_list("--size", optarg, 1e4, 2e9);
            break;
        case 't':
            options.thread_counts = parse_list("--threads", optarg, 2, MAX_THREAD_COUNT);
            break;
        case 'o':
            if (!(options.csv_file = fopen(optarg, "w")))
                err(2, "--csv: %s", optarg);
            write_csv_header(options.csv_file);
            break;
        case 'j':
            options.shows_jobs = true;
            break;
        case 'c':
            options.checks_model = true;
            break;
        case 'l':
            options.lists_cases = true;
            break;
        default:
            fputs(USAGE, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : 2);
        }
    }
    options.filters = argv + optind;
}

static bool is_selected(const char *name)
{
    for (char **filter = options.filters; *filter; filter++)
        if (strstr(name, *filter))
            return true;
    return !options.filters[0];
}

static number_list get_thread_counts(size_t element_count)
{
    if (options.thread_counts.count != 0)
        return options.thread_counts;
    if (!options.checks_model)
        return element_count >= LARGE_ELEMENT_COUNT
                   ? (number_list){{2, 16, 64, 256}, 4}
                   : (number_list){{2, 4, 8, 16, 32, 64, 128, 256}, 8};
    size_t cpu_count = FJ_MIN_OF(fj_get_parallelism(fj_common_pool()), MAX_THREAD_COUNT);
    if (cpu_count < 2)
        errx(2, "--check needs at least 2 CPUs, and this process has 1");
    number_list list = {};
    for (size_t count = 2; count < cpu_count; count *= 2)
        list.values[list.count++] = count;
    list.values[list.count++] = cpu_count;
    return list;
}

static void check_curve(const scaling_curve *curve, const scaling_case *test_case,
                        scaling_input input)
{
    double serial_ns = measure_call_ns(test_case, input, 1, BUDGET_NS);
    printf("%32s %9.2f", "measured", serial_ns / 1e6);
    for (unsigned point = 1; point < curve->point_count; point++) {
        double speedup =
            serial_ns / measure_call_ns(test_case, input, curve->thread_counts[point], BUDGET_NS);
        printf(" %6.1f ", speedup);
        double log_error = fabs(log(get_speedup(curve, point) / speedup));
        totals.checked_count++;
        totals.close_count += log_error <= log(1.2);
        totals.log_error_sum += log_error;
    }
    putchar('\n');
}

/* To keep a default run short, a long call is predicted only at the thread counts with a target. */
static bool should_skip(const scaling_curve *curve, unsigned point)
{
    return options.thread_counts.count == 0 && !options.checks_model &&
           curve->element_count >= LARGE_ELEMENT_COUNT && curve->thread_counts[point] < 64 &&
           curve->profiles[0].duration_ns > LONG_CALL_NS;
}

static void run_case(scaling_curve *curve, const scaling_case *test_case, bool is_skewed)
{
    scaling_input input = generate_input(test_case, curve->element_count, is_skewed);
    for (unsigned point = 0; point < curve->point_count; point++)
        curve->profiles[point] =
            should_skip(curve, point)
                ? (call_profile){}
                : predict_call(test_case, input, curve->thread_counts[point], BUDGET_NS);
    /* Noise only lengthens a prediction, so a miss of a short call gets more repetitions. */
    for (unsigned point = 1; point < curve->point_count; point++) {
        if (curve->profiles[0].duration_ns > 8 * BUDGET_NS || meets_target(curve, point))
            continue;
        call_profile retry =
            predict_call(test_case, input, curve->thread_counts[point], 2 * BUDGET_NS);
        if (retry.duration_ns < curve->profiles[point].duration_ns)
            curve->profiles[point] = retry;
    }
    totals.below_target_count += !print_table_row(curve);
    if (options.checks_model)
        check_curve(curve, test_case, input);
    if (options.shows_jobs)
        print_breakdown(curve);
    if (options.csv_file)
        write_csv_rows(options.csv_file, curve);
    fflush(nullptr);
}

/* Uniform cases come first, so that the input is generated twice only. */
static void run_cases(size_t element_count)
{
    static char name[64];
    static scaling_curve curve = {.name = name, .thread_counts = {1}};
    number_list thread_counts = get_thread_counts(element_count);
    curve.element_count = element_count;
    curve.point_count = thread_counts.count + 1;
    for (unsigned index = 0; index < thread_counts.count; index++)
        curve.thread_counts[index + 1] = (unsigned)thread_counts.values[index];
    unsigned first_curve = totals.curve_count;
    for (int is_skewed = 0; is_skewed < 2; is_skewed++) {
        for (unsigned family = 0; family < SCALING_FAMILY_COUNT; family++) {
            for (const scaling_case *test_case = scaling_families[family]; test_case->name;
                 test_case++) {
                snprintf(name, sizeof name, "%s/%s", test_case->name,
                         is_skewed ? "skewed" : "uniform");
                if (!is_selected(name) || (is_skewed && test_case->is_data_independent))
                    continue;
                if (totals.curve_count++ == first_curve && !options.lists_cases)
                    print_table_header(&curve);
                if (options.lists_cases)
                    puts(name);
                else
                    run_case(&curve, test_case, is_skewed);
            }
        }
    }
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    for (unsigned index = 0; index < (options.lists_cases ? 1 : options.sizes.count); index++)
        run_cases(options.sizes.values[index]);
    if (totals.curve_count == 0)
        errx(2, "no case name contains '%s'; see --list", argv[optind]);
    if (!options.lists_cases)
        printf("\n%u of %u rows are below a target.\n", totals.below_target_count,
               totals.curve_count);
    if (totals.checked_count != 0)
        printf(
            "%u of %u predictions are within 20%% of the measurement. The mean error is %.0f%%.\n",
            totals.close_count, totals.checked_count,
            100 * expm1(totals.log_error_sum / totals.checked_count));
    if (options.csv_file && (ferror(options.csv_file) || fclose(options.csv_file) != 0))
        err(EXIT_FAILURE, "--csv");
    return EXIT_SUCCESS;
}
