/* The sweep's driver: runs each random case in a child process, retries slow cases and lists the
 * slowest. */
#include "internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sweep.h"

enum { MAX_GENERATORS = 128, MAX_ATTEMPTS = 3 };

static const char *const tier_names[] = {"baseline", "avx2", "avx512"};
static const char *const linkage_names[] = {"shared", "static"};
static const char *const timing_names[] = {"hot", "long", "paused", "first", "tenth", "longest"};

/* The target time: the plain loop's with this margin, and at most the fastest peer's. */
static const double PLAIN_FACTOR = 1.1, PLAIN_ALLOWANCE_NS = 60;
/* Permitted growth for ten times the input, which may also exceed a cache level. */
static const double MAX_TIME_GROWTH = 25, MAX_MEMORY_GROWTH = 12, MEMORY_ALLOWANCE = 8e6;

static struct {
    const char *name;
    void (*draw)(void);
} generators[MAX_GENERATORS];
static size_t generator_count;

typedef struct sweep_record {
    sweep_id id;
    sweep_result result;
    double slowdown; /* libfj's time divided by the target time */
} sweep_record;

void sweep_register(const char *name, void (*draw)(void))
{
    if (generator_count == MAX_GENERATORS)
        bench_fail("more than %d SWEEP functions", MAX_GENERATORS);
    generators[generator_count].name = name;
    generators[generator_count++].draw = draw;
}

static const char *format_case_id(const sweep_id *id)
{
    static char text[NAME_SIZE];
    snprintf(text, sizeof text, "%s:%s:%s:%s:%zu:%s", generators[id->call].name,
             tier_names[id->tier], linkage_names[id->is_static], timing_names[id->timing], id->seed,
             bench_format_count(id->max_length));
    return text;
}

static size_t find_name(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    bench_fail(
        "invalid field '%s' in the case id; expected CALL:TIER:LINKAGE:TIMING:SEED:MAX_LENGTH",
        name ? name : "");
}

static sweep_id parse_id(const char *text)
{
    const char *names[MAX_GENERATORS];
    for (size_t i = 0; i < generator_count; i++)
        names[i] = generators[i].name;
    char copy[NAME_SIZE], *rest = copy;
    snprintf(copy, sizeof copy, "%s", text);
    sweep_id id;
    id.call = find_name(strsep(&rest, ":"), names, generator_count);
    id.tier = find_name(strsep(&rest, ":"), tier_names, COUNT_OF(tier_names));
    id.is_static = find_name(strsep(&rest, ":"), linkage_names, COUNT_OF(linkage_names));
    id.timing = find_name(strsep(&rest, ":"), timing_names, COUNT_OF(timing_names));
    id.seed = parse_number(strsep(&rest, ":"), 0, UINT32_MAX);
    id.max_length = parse_number(rest, 1, PTRDIFF_MAX);
    return id;
}

/* Executes the benchmark binary that is built for the case's tier and linkage. */
[[noreturn]] static void exec_case(const sweep_id *id, const char *option)
{
    const char *tier = tier_names[id->tier];
    char name[NAME_SIZE];
    bool is_native = id->tier == COUNT_OF(tier_names) - 1 || !BENCH_HAS_TIERS;
    snprintf(name, sizeof name, "bench-%s%s", is_native ? "native" : tier,
             id->is_static ? "-static" : "");
    setenv("FJ_ISA", tier, true);
    execl(bench_get_sibling_path(name), name, option, format_case_id(id), nullptr);
    bench_fail("cannot run %s", name);
}

void rerun_sweep_case(const char *text)
{
    sweep_id id = parse_id(text);
    exec_case(&id, "--case-as-table");
}

bool run_sweep_child(const char *text, bool as_table)
{
    sweep_id id = parse_id(text);
    sweep_result result = {};
    if (as_table)
        start_report(nullptr);
    run_generator(&id, generators[id.call].draw, &result, as_table);
    return as_table ? !result.is_wrong : fwrite(&result, sizeof result, 1, stdout) == 1;
}

/* A process that fails counts as a wrong result. */
static sweep_record run_case_process(sweep_id id)
{
    int pipe_fds[2];
    fflush(stdout);
    pid_t child = pipe(pipe_fds) == 0 ? fork() : -1;
    if (child < 0)
        bench_fail("pipe() or fork() failed for case %s", format_case_id(&id));
    if (child == 0) {
        dup2(pipe_fds[1], STDOUT_FILENO);
        exec_case(&id, "--case-as-record");
    }
    close(pipe_fds[1]);
    sweep_record record = {.id = id};
    sweep_result *result = &record.result;
    if (read(pipe_fds[0], result, sizeof *result) != sizeof *result)
        *result = (sweep_result){.description = "did not finish", .is_wrong = true};
    close(pipe_fds[0]);
    waitpid(child, nullptr, 0);

    record.slowdown = result->libfj_ns / (PLAIN_FACTOR * result->plain_ns + PLAIN_ALLOWANCE_NS);
    if (result->peer_ns > 0)
        record.slowdown = fmax(record.slowdown, result->libfj_ns / result->peer_ns);
    if (result->is_wrong)
        record.slowdown = INFINITY;
    return record;
}

/* Keeps the best of MAX_ATTEMPTS runs, to reject noise. */
static sweep_record run_with_retries(sweep_id id)
{
    sweep_record best = run_case_process(id);
    for (int attempt = 1; attempt < MAX_ATTEMPTS && best.slowdown > 1 && !best.result.is_wrong;
         attempt++) {
        sweep_record retry = run_case_process(id);
        if (retry.slowdown < best.slowdown || retry.result.is_wrong)
            best = retry;
    }
    return best;
}

static sweep_id draw_id(const sweep_config *sweep)
{
    static const sweep_timing timings[] = {TIMING_HOT, TIMING_HOT,    TIMING_HOT,
                                           TIMING_HOT, TIMING_PAUSED, TIMING_FIRST};
    sweep_id id = {.max_length = sweep->max_length};
    do
        id.call = sweep_draw_below(generator_count);
    while (!matches_filters(generators[id.call].name));
    size_t max_tier = find_name(fj_isa(), tier_names, COUNT_OF(tier_names));
    size_t random_tier = sweep_draw_below(max_tier + 1);
    id.tier = getenv("FJ_ISA") ? max_tier : random_tier;
    id.is_static = sweep_draw_below(2);
    id.timing = timings[sweep_draw_below(COUNT_OF(timings))];
    if (sweep->is_hot_long_only)
        id.timing = TIMING_HOT_LONG;
    id.seed = sweep_draw_below(1000000);
    return id;
}

static int compare_slowdowns(const void *left, const void *right)
{
    double a = ((const sweep_record *)left)->slowdown, b = ((const sweep_record *)right)->slowdown;
    return (a < b) - (a > b);
}

static const char *const list_titles[] = {"Calls", "Reductions through callbacks",
                                          "First calls in a process"};

static size_t get_list_index(const sweep_record *record)
{
    return record->id.timing == TIMING_FIRST ? 2 : record->result.has_callbacks;
}

static void print_record(const sweep_record *record)
{
    const sweep_result *result = &record->result;
    char libfj_time[16], peer_time[16];
    if (result->is_wrong)
        printf(" WRONG");
    else
        printf("%6.2f", record->slowdown);
    printf("  %s\n        %s: libfj %s, plain loop %s", format_case_id(&record->id),
           result->description, format_time(result->libfj_ns, libfj_time),
           format_time(result->plain_ns, peer_time));
    if (result->peer_ns > 0)
        printf(", %s %s", result->peer, format_time(result->peer_ns, peer_time));
    putchar('\n');
}

static void print_list(const sweep_record *records, size_t count, size_t list, size_t list_length)
{
    size_t case_count = 0, miss_count = 0, printed_count = 0;
    for (size_t i = 0; i < count; i++) {
        case_count += get_list_index(&records[i]) == list;
        miss_count += get_list_index(&records[i]) == list && records[i].slowdown > 1;
    }
    if (case_count > 0)
        printf("\n%s: %zu of %zu miss the target time\n", list_titles[list], miss_count,
               case_count);
    for (size_t i = 0; i < count && printed_count < list_length; i++) {
        if (get_list_index(&records[i]) == list) {
            print_record(&records[i]);
            printed_count++;
        }
    }
}

static bool run_speed_sweep(const sweep_config *sweep)
{
    puts(
        "Ratios are libfj's time over the target: the plain loop + 10% + 60 ns, or the best peer.");
    sweep_record *records = bench_alloc(sweep->max_case_count, sizeof *records);
    size_t count = 0;
    for (; count < sweep->max_case_count && bench_get_monotonic_ns() < sweep->deadline_ns; count++)
        records[count] = run_with_retries(draw_id(sweep));
    qsort(records, count, sizeof *records, compare_slowdowns);
    for (size_t list = 0; list < COUNT_OF(list_titles); list++)
        print_list(records, count, list, sweep->list_length);
    return !records[0].result.is_wrong;
}

/* Prints the growth in time and memory from a tenth of the maximum length to the maximum. */
static bool check_growth(sweep_id id)
{
    sweep_result small, large;
    bool is_linear = false, is_wrong = false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !is_linear && !is_wrong; attempt++) {
        id.timing = TIMING_TENTH_LENGTH;
        small = run_case_process(id).result;
        id.timing = TIMING_MAX_LENGTH;
        large = run_case_process(id).result;
        is_wrong = small.is_wrong || large.is_wrong;
        is_linear = large.libfj_ns <= MAX_TIME_GROWTH * small.libfj_ns &&
                    large.peak_bytes <= MAX_MEMORY_GROWTH * small.peak_bytes + MEMORY_ALLOWANCE;
    }
    printf("%-8s time x %4.1f, peak %.1f to %.1f MB  %s\n         %s\n",
           is_wrong    ? "WRONG"
           : is_linear ? "linear"
                       : "EXCESS",
           large.libfj_ns / small.libfj_ns, small.peak_bytes / 1e6, large.peak_bytes / 1e6,
           format_case_id(&id), large.description);
    return !is_wrong;
}

bool run_sweep(const sweep_config *sweep)
{
    size_t selected_count = 0;
    for (size_t i = 0; i < generator_count; i++)
        selected_count += matches_filters(generators[i].name);
    if (selected_count == 0)
        bench_fail("no sweep generator matches the filters");
    printf("Sweep of %zu calls with --seed %zu. Rerun a case with ./run bench --case ID.\n",
           selected_count, sweep->seed);
    reset_data(sweep->seed);
    if (!sweep->checks_growth)
        return run_speed_sweep(sweep);
    bool is_correct = true;
    for (size_t i = 0; i < sweep->max_case_count && bench_get_monotonic_ns() < sweep->deadline_ns;
         i++)
        is_correct &= check_growth(draw_id(sweep));
    return is_correct;
}
