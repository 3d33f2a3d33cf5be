/* Cases for whole programs, against OpenMP with each runtime and schedule. */
#include "program.h"

#include <stdio.h>

static size_t count_function_lines(const char *file, const char *prefix, const char *name)
{
    char first_line[100];
    snprintf(first_line, sizeof first_line, "%s%s", prefix, name);
    return bench_count_lines(file, first_line);
}

/* Completes `benchmark`, whose line_count has any lines outside run_NAME(), and runs it. */
static void run_program(const char *name, bench_case benchmark)
{
    static const char *const schedules[] = {"static", "dynamic", "guided"};
    char functions[COUNT_OF(schedules)][100];
    size_t line_count = count_function_lines("peers/program_template.h", "PROGRAM(", name);
    bench_implementation *peer = benchmark.peers;
    for (size_t i = 0; i < COUNT_OF(schedules); i++) {
        snprintf(functions[i], sizeof functions[i], "%s_%s", name, schedules[i]);
        const bench_implementation runtimes[] = {
            OPENMP(functions[i], .label = schedules[i], .line_count = line_count)};
        for (size_t runtime = 0; runtime < COUNT_OF(runtimes); runtime++)
            *peer++ = runtimes[runtime];
    }
    char own_function[100];
    snprintf(own_function, sizeof own_function, "run_%s", name);
    *peer++ = (bench_implementation){"clang", own_function, .label = "with libfj",
                                     .is_informational = true};
    *peer = (bench_implementation){"serial", name, .is_informational = true};
    benchmark.line_count += count_function_lines("cases/program_libfj.c", "void run_", name);
    benchmark.oracle = bench_find_peer("serial", name);
    benchmark.tolerance = 1e-9;
    if (benchmark.min_speedup == 0) {
        benchmark.min_speedup = 1;
        benchmark.target_speedup = 1.3;
    }
    bench_run_case(&benchmark);
}

/* A job of `n` items, each of `width` uniform values. */
static bench_job make_item_job(fj_type type, size_t n, size_t width, size_t out_count)
{
    bench_job job =
        bench_make_job(type, n * width, 1, (bench_values){BENCH_UNIFORM}, FJ_F64, out_count);
    job.n = n;
    return job;
}

/* The five-point Laplacian of a nearly square grid of `n` points. */
static linear_system *make_poisson_system(size_t n)
{
    linear_system *system = bench_alloc(1, sizeof *system);
    *system = (linear_system){.row_offsets = bench_alloc(n + 1, sizeof(uint32_t)),
                              .columns = bench_alloc(5 * n, sizeof(uint32_t)),
                              .values = bench_alloc(5 * n, sizeof(double)),
                              .residual = bench_alloc(n, sizeof(double)),
                              .direction = bench_alloc(n, sizeof(double)),
                              .product = bench_alloc(n, sizeof(double))};
    size_t side = (size_t)sqrt((double)n);
    uint32_t entry_count = 0;
    for (size_t row = 0; row < n; row++) {
        const size_t columns[] = {row - side, row % side ? row - 1 : n, row,
                                  (row + 1) % side ? row + 1 : n, row + side};
        for (size_t k = 0; k < COUNT_OF(columns); k++)
            if (columns[k] < n) {
                system->columns[entry_count] = (uint32_t)columns[k];
                system->values[entry_count++] = columns[k] == row ? 4 : -1;
            }
        system->row_offsets[row + 1] = entry_count;
    }
    return system;
}

BENCH(programs)
{
    for (size_t n = 10000; n <= 1000000; n *= 10)
        if (bench_begin_case("program/conjugate gradient/%s", bench_format_count(n))) {
            bench_job job = make_item_job(FJ_F64, n, 1, n);
            job.ctx = make_poisson_system(n);
            run_program("conjugate_gradient", (bench_case){job, run_conjugate_gradient});
        }
    if (bench_begin_case("program/k-means/2e5")) {
        bench_job job =
            make_item_job(FJ_F64, 200000, DIMENSION_COUNT, (size_t)CLUSTER_COUNT * DIMENSION_COUNT);
        run_program("kmeans", (bench_case){job, run_kmeans});
    }
    if (bench_begin_case("program/n-body/2e3")) {
        bench_job job = make_item_job(FJ_F64, 2000, 3, 6000);
        job.ctx = bench_alloc(1, job.out_size);
        run_program("nbody", (bench_case){job, run_nbody});
    }
    for (int megabytes = 1; megabytes <= 2; megabytes++)
        if (bench_begin_case("program/particle deposit, %d MB grid/4e6", megabytes)) {
            size_t side = (size_t)sqrt(megabytes * 1e6 / sizeof(double));
            bench_job job = make_item_job(FJ_F32, 4000000, 2, side * side);
            job.args[0] = (int64_t)side;
            size_t line_count =
                bench_count_lines("cases/program_libfj.c", "static int deposit_range");
            run_program("deposit", (bench_case){job, run_deposit, line_count, .min_speedup = 0.8,
                                                .target_speedup = 1});
        }
    for (size_t n = 100000; n <= 10000000; n *= 100)
        if (bench_begin_case("program/four statistics/%s", bench_format_count(n)))
            run_program("statistics", (bench_case){make_item_job(FJ_F64, n, 1, 4), run_statistics});
}
