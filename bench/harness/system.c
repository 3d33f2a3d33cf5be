/* Linux clocks, peak resident memory and thread states. */
#include "internal.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double read_clock_ns(clockid_t clock)
{
    struct timespec now = {};
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double bench_get_monotonic_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

/* A running thread's time is added to the process's CPU clock only at a scheduler tick, or when
 * its own clock is read. Linux derives that clock's id from the thread id. */
double bench_get_cpu_ns(void)
{
    enum { THREAD_CPU_CLOCK_BITS = 6 };
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; threads && (thread = readdir(threads));)
        read_clock_ns(
            (clockid_t)(~strtoul(thread->d_name, nullptr, 10) << 3 | THREAD_CPU_CLOCK_BITS));
    if (threads)
        closedir(threads);
    return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

double get_thread_cpu_ns(void)
{
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void bench_sleep_ns(double ns)
{
    long integer_ns = (long)ns;
    nanosleep(&(struct timespec){integer_ns / 1000000000, integer_ns % 1000000000}, nullptr);
}

/* Returns the text after `key` in a /proc status file, or "", in a static buffer. */
static const char *read_status_field(const char *path, const char *key)
{
    static char line[256];
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    return found ? line + strlen(key) : "";
}

static size_t count_running_threads(pid_t process)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/status", process);
    glob_t threads;
    size_t running_count = 0;
    if (glob(pattern, GLOB_NOSORT, nullptr, &threads) == 0)
        for (size_t i = 0; i < threads.gl_pathc; i++)
            running_count += read_status_field(threads.gl_pathv[i], "State:\t")[0] == 'R';
    globfree(&threads);
    return running_count;
}

/* Runtimes spin after a call, which would take a core from the next implementation. */
void wait_until_asleep(pid_t process)
{
    size_t caller_count = process == getpid();
    double deadline = bench_get_monotonic_ns() + 0.5e9;
    do
        bench_sleep_ns(1e6);
    while (count_running_threads(process) > caller_count && bench_get_monotonic_ns() < deadline);
}

double get_peak_memory(void)
{
    return 1024 * strtod(read_status_field("/proc/self/status", "VmHWM:"), nullptr);
}

double reset_peak_memory(void)
{
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (!file || fputs("5", file) < 0 || fclose(file) != 0)
        bench_fail("cannot reset peak resident memory through /proc/self/clear_refs");
    return get_peak_memory();
}

const char *bench_get_sibling_path(const char *name)
{
    static char path[PATH_MAX + NAME_SIZE];
    if (!realpath("/proc/self/exe", path))
        bench_fail("cannot resolve /proc/self/exe");
    snprintf(strrchr(path, '/') + 1, NAME_SIZE, "%s", name);
    return path;
}

size_t bench_count_lines(const char *file, const char *first_line)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/%s", BENCH_SOURCES, file);
    FILE *source = fopen(line, "re");
    if (!source)
        return 0;
    size_t line_count = 0;
    while (fgets(line, sizeof line, source)) {
        const char *text = line + strspn(line, " ");
        if (line_count != 0 || strncmp(line, first_line, strlen(first_line)) == 0)
            line_count += strcmp(text, "\n") != 0 && strncmp(text, "/*", 2) != 0;
        if (line_count != 0 && line[0] == '}')
            break;
    }
    fclose(source);
    return line_count;
}
