/* Formats predictions, and compares them with the targets of docs/scaling.md. */
#include "bench/scaling/report.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static bool is_skipped(const call_profile *profile)
{
    return profile->duration_ns == 0;
}

/* The least CPU time of any plan, so that a noisy run on one thread cannot inflate speed-ups. */
static double get_baseline_ns(const scaling_curve *curve)
{
    double baseline_ns = INFINITY;
    for (const call_profile *profile = curve->profiles;
         profile != curve->profiles + curve->point_count; profile++)
        if (!is_skipped(profile))
            baseline_ns = fmin(baseline_ns, profile->serial_ns + profile->parallel_work_ns);
    return baseline_ns;
}

double get_speedup(const scaling_curve *curve, unsigned point)
{
    return get_baseline_ns(curve) / curve->profiles[point].duration_ns;
}

/* As in Amdahl's law: relative to the duration on one thread. */
static double get_serial_fraction(const scaling_curve *curve, unsigned point)
{
    return curve->profiles[point].serial_ns / get_baseline_ns(curve);
}

static double get_min_speedup(const scaling_curve *curve, unsigned point)
{
    unsigned thread_count = curve->thread_counts[point];
    if (curve->element_count >= 100'000'000)
        return thread_count >= 256 ? 64 : thread_count >= 64 ? 32 : 0;
    double best_speedup = 0;
    for (unsigned earlier = 0; earlier < point; earlier++)
        best_speedup = fmax(best_speedup, get_speedup(curve, earlier));
    return 0.9 * best_speedup;
}

bool meets_target(const scaling_curve *curve, unsigned point)
{
    return get_speedup(curve, point) >= get_min_speedup(curve, point);
}

void print_table_header(const scaling_curve *curve)
{
    printf("\nPredicted speed-up for %zu elements, without memory bandwidth; ! is below target\n"
           "%-32s %9s",
           curve->element_count, "threads:", "1 (ms)");
    for (unsigned point = 1; point < curve->point_count; point++)
        printf(" %6u ", curve->thread_counts[point]);
    printf(" %7s %5s %10s\n", "serial", "jobs", "scratch MB");
}

bool print_table_row(const scaling_curve *curve)
{
    bool meets_targets = true;
    printf("%-32s %9.2f", curve->name, get_baseline_ns(curve) / 1e6);
    for (unsigned point = 1; point < curve->point_count; point++) {
        if (is_skipped(&curve->profiles[point])) {
            printf(" %6s ", "-");
            continue;
        }
        printf(" %6.1f%c", get_speedup(curve, point), meets_target(curve, point) ? ' ' : '!');
        meets_targets &= meets_target(curve, point);
    }
    unsigned last = curve->point_count - 1;
    printf(" %6.2f%% %5zu %10.1f\n", 100 * get_serial_fraction(curve, last),
           curve->profiles[last].job_count, (double)curve->profiles[last].scratch_bytes / 1e6);
    return meets_targets;
}

/* Leaf functions are static, so dladdr() alone cannot name them. */
static void print_function_name(fj_range_fn function)
{
    char command[96], name[64] = "?";
    const void *address;
    memcpy(&address, &function, sizeof address);
    Dl_info object = {};
    dladdr(address, &object);
    snprintf(command, sizeof command, "addr2line -f -e /proc/%d/exe %#tx", getpid(),
             (const char *)address - (const char *)object.dli_fbase);
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): it holds only numbers
    FILE *output = popen(command, "r");
    if (output && fgets(name, sizeof name, output))
        name[strcspn(name, "\n")] = 0;
    if (output)
        pclose(output);
    printf("    %-32s", name);
}

void print_breakdown(const scaling_curve *curve)
{
    unsigned last = curve->point_count - 1;
    const call_profile *profile = &curve->profiles[last];
    printf("    on %-4u threads, in us %23s %10s %11s %9s %5s %7s %7s\n",
           curve->thread_counts[last], "serial before", "span", "work", "max leaf", "jobs",
           "threads", "leaves");
    for (unsigned index = 0; index < profile->phase_count; index++) {
        const call_phase *phase = &profile->phases[index];
        print_function_name(phase->leaf);
        printf(" %13.1f %10.1f %11.1f %9.1f %5zu %7u %7zu\n", phase->serial_ns / 1e3,
               phase->span_ns / 1e3, phase->work_ns / 1e3, phase->max_leaf_ns / 1e3,
               phase->job_count, phase->max_thread_count, phase->leaf_count);
    }
    printf("    %-32s %13.1f\n", "(return)", profile->final_serial_ns / 1e3);
}

void write_csv_header(FILE *file)
{
    fputs("case,element_count,thread_count,speedup,serial_fraction,scratch_bytes\n", file);
}

void write_csv_rows(FILE *file, const scaling_curve *curve)
{
    for (unsigned point = 1; point < curve->point_count; point++)
        if (!is_skipped(&curve->profiles[point]))
            fprintf(file, "%s,%zu,%u,%.2f,%.5f,%zu\n", curve->name, curve->element_count,
                    curve->thread_counts[point], get_speedup(curve, point),
                    get_serial_fraction(curve, point), curve->profiles[point].scratch_bytes);
}
