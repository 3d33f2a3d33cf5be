/* Evaluates cases against their thresholds, and prints them as a table and as CSV. */
#include "internal.h"

#include <errno.h>
#include <string.h>

typedef enum {
    RESULT_WRONG,
    RESULT_BELOW_MIN,
    RESULT_MIN_MET,
    RESULT_TARGET_MET,
    RESULT_NO_TARGET,
    RESULT_NO_BASELINE,
    RESULT_COUNT
} case_result;

static const char *const result_names[] = {"WRONG",      "BELOW MIN", "min met",
                                           "target met", "no target", "no baseline"};
static const char *const role_names[] = {"libfj", "peer", "informational", "bound"};
static const char *const metric_names[] = {"wall", "cpu", "self-timed"};

static const double BANDWIDTH_MARGIN = 1.1;

static FILE *csv;
static size_t result_counts[RESULT_COUNT];

const char *format_time(double ns, char text[static 16])
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; ns >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        ns /= 1000;
    snprintf(text, 16, "%.*f %s", ns < 10 ? 2 : ns < 100, ns, units[unit]);
    return text;
}

static const char *format_threshold(double speedup, double allowance_ns, char text[static 32])
{
    char time[16];
    if (speedup == BENCH_AT_BANDWIDTH_BOUND)
        return "bandwidth";
    if (speedup == 0)
        return "-";
    if (allowance_ns > 0)
        snprintf(text, 32, "%g (+%s)", speedup, format_time(allowance_ns, time));
    else
        snprintf(text, 32, "%g", speedup);
    return text;
}

static bool has_peers(const comparison_state *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        if (comparison->measurements[i].role == ROLE_PEER)
            return true;
    return false;
}

static case_result evaluate_case(const bench_case *benchmark, const comparison_state *comparison,
                                 const measurement *baseline)
{
    for (size_t i = 0; i < comparison->count; i++)
        if (comparison->measurements[i].is_wrong)
            return RESULT_WRONG;
    if (benchmark->min_speedup == 0 && benchmark->target_speedup == 0)
        return RESULT_NO_TARGET;
    double libfj_ns = comparison->measurements[0].ns, baseline_ns = baseline ? baseline->ns : 0;
    const measurement *bandwidth_bound = find_fastest(comparison, ROLE_BOUND);
    if (bandwidth_bound && libfj_ns <= BANDWIDTH_MARGIN * bandwidth_bound->ns)
        return RESULT_TARGET_MET;
    if (!baseline && (has_peers(comparison) || benchmark->bandwidth_bound))
        return RESULT_NO_BASELINE;
    if (benchmark->target_speedup > 0 &&
        baseline_ns + benchmark->target_allowance_ns >= benchmark->target_speedup * libfj_ns)
        return RESULT_TARGET_MET;
    return baseline_ns + benchmark->min_allowance_ns >= benchmark->min_speedup * libfj_ns
               ? RESULT_MIN_MET
               : RESULT_BELOW_MIN;
}

void start_report(const char *csv_path)
{
    printf("libfj %s, tier %s, peers built for %s\n", fj_version(), fj_isa(), BENCH_ISA);
    printf("A ratio is an implementation's time divided by libfj's. * marks the baseline.\n\n");
    printf("%-46s %9s %7s  %-14s %-14s %s\n", "case", "time", "ratio", "min", "target", "result");
    if (!csv_path)
        return;
    csv = fopen(csv_path, "we");
    if (!csv)
        bench_fail("%s: %s", csv_path, strerror(errno));
    fputs("case,tier,threads,metric,n,implementation,role,ns,peak_bytes,min_speedup,"
          "min_allowance_ns,target_speedup,target_allowance_ns,result,line_count\n",
          csv);
}

static void print_resources(const measurement *entry)
{
    if (entry->peak_bytes >= 0)
        printf("  peak %.1f MB", entry->peak_bytes / 1e6);
    if (entry->line_count != 0)
        printf("  %zu lines", entry->line_count);
}

static void print_peer(const measurement *entry, bool is_baseline, double libfj_ns)
{
    char time[16];
    printf("  %c %-42s ", is_baseline ? '*' : ' ', entry->label);
    if (entry->is_skipped) {
        puts("skipped: not installed");
        return;
    }
    printf("%9s %7.2f%s", format_time(entry->ns, time), entry->ns / libfj_ns,
           entry->is_wrong ? "  WRONG" : "");
    print_resources(entry);
    putchar('\n');
}

static void write_csv(const char *name, const bench_case *benchmark, const measurement *entry,
                      bool is_baseline, case_result result)
{
    const char *role = entry->is_skipped ? "skipped"
                       : is_baseline     ? "baseline"
                                         : role_names[entry->role];
    fprintf(csv, "\"%s\",%s,%u,%s,%zu,\"%s\",%s,%.1f,%.0f,%g,%g,%g,%g,%s,%zu\n", name, fj_isa(),
            entry->job.threads, metric_names[benchmark->metric], benchmark->job.n, entry->label,
            role, entry->is_skipped ? 0 : entry->ns, entry->is_skipped ? -1 : entry->peak_bytes,
            benchmark->min_speedup, benchmark->min_allowance_ns, benchmark->target_speedup,
            benchmark->target_allowance_ns, result_names[result], entry->line_count);
    fflush(csv);
}

void report_case(const char *name, const bench_case *benchmark, const comparison_state *comparison)
{
    const measurement *libfj = &comparison->measurements[0];
    const measurement *baseline =
        find_fastest(comparison, has_peers(comparison) ? ROLE_PEER : ROLE_BOUND);
    case_result result = evaluate_case(benchmark, comparison, baseline);
    result_counts[result]++;

    char time[16], ratio[16] = "-", min_speedup[32], target_speedup[32];
    if (baseline)
        snprintf(ratio, sizeof ratio, "%.2f", baseline->ns / libfj->ns);
    printf(
        "%-46s %9s %7s  %-14s %-14s %s%s", name, format_time(libfj->ns, time), ratio,
        format_threshold(benchmark->min_speedup, benchmark->min_allowance_ns, min_speedup),
        format_threshold(benchmark->target_speedup, benchmark->target_allowance_ns, target_speedup),
        result == RESULT_NO_TARGET ? "-" : result_names[result], libfj->is_wrong ? " (libfj)" : "");
    print_resources(libfj);
    puts(benchmark->metric == BENCH_CPU_TIME ? "  (CPU time)" : "");
    for (const measurement *entry = libfj; entry < libfj + comparison->count; entry++) {
        if (entry != libfj)
            print_peer(entry, entry == baseline, libfj->ns);
        if (csv)
            write_csv(name, benchmark, entry, entry == baseline, result);
    }
    fflush(stdout);
}

/* Returns false if any result was wrong. Missed thresholds depend on the machine, so they are
 * not failures. */
bool finish_report(void)
{
    printf(
        "\n%zu met the target, %zu met the minimum, %zu below it, %zu wrong, %zu not evaluated\n",
        result_counts[RESULT_TARGET_MET], result_counts[RESULT_MIN_MET],
        result_counts[RESULT_BELOW_MIN], result_counts[RESULT_WRONG],
        result_counts[RESULT_NO_TARGET] + result_counts[RESULT_NO_BASELINE]);
    if (csv && fclose(csv) != 0)
        bench_fail("cannot write the CSV file: %s", strerror(errno));
    return result_counts[RESULT_WRONG] == 0;
}
