/* Cases that compare libfj with itself on another number of threads. */
#include <string.h>

#include "harness/bench.h"

enum { OVERSUBSCRIPTION_FACTOR = 8, SPAWN_DEPTH = 20 };

/* Runs `benchmark`, whose job gets a pool in `ctx`: nullptr for the common pool, or one of
 * `parallelism` threads. The oversubscribed pool is measured, and a smaller one is the baseline. */
static void compare_pools(bench_case benchmark, unsigned parallelism, const char *baseline_label)
{
    bench_job baseline_job = benchmark.job;
    fj_pool *pool;
    bench_check_status(fj_pool_create(&pool, &(fj_pool_config){.parallelism = parallelism}));
    *(parallelism == 1 ? &baseline_job.ctx : &benchmark.job.ctx) = pool;
    benchmark.peers[0] = (bench_implementation){
        .run = benchmark.run_libfj, .label = baseline_label, .job = &baseline_job};
    bench_run_case(&benchmark);
    bench_check_status(fj_pool_destroy(pool));
}

/* ---- Scans with more threads than CPUs ---- */

static void call_scan(bench_job *job)
{
    bench_check_status(fj_scan(bench_get_input_view(job), FJ_SUM, bench_get_output_view(job),
                               FJ_OPTS(.pool = job->ctx)));
}

static int add_inputs(void *total, size_t begin, size_t end, void *job)
{
    const uint64_t *in = ((const bench_job *)job)->in;
    uint64_t sum = *(uint64_t *)total;
    for (size_t i = begin; i < end; i++)
        sum += in[i];
    *(uint64_t *)total = sum;
    return FJ_OK;
}

static void add_totals(void *left, const void *right, void *)
{
    *(uint64_t *)left += *(const uint64_t *)right;
}

static int emit_sums(void *before, size_t begin, size_t end, void *job)
{
    const uint64_t *in = ((const bench_job *)job)->in;
    uint64_t *out = ((const bench_job *)job)->out, sum = *(uint64_t *)before;
    for (size_t i = begin; i < end; i++)
        out[i] = sum += in[i];
    return FJ_OK;
}

static void call_scan_with(bench_job *job)
{
    fj_reducer reducer = {.size = sizeof(uint64_t), .fold = add_inputs, .combine = add_totals};
    bench_check_status(
        fj_scan_with(0, job->n, &reducer, emit_sums, job, nullptr, FJ_OPTS(.pool = job->ctx)));
}

static void scan_serially(bench_job *job)
{
    emit_sums(&(uint64_t){}, 0, job->n, job);
}

BENCH(oversubscription)
{
    enum { COUNT = 50000000 };
    fj_stats stats;
    bench_check_status(fj_pool_stats(nullptr, &stats));
    for (int has_callbacks = 0; has_callbacks <= 1; has_callbacks++)
        if (bench_begin_case("scan/%s, oversubscribed/u64/5e7",
                             has_callbacks ? "callbacks" : "sum"))
            compare_pools((bench_case){.job = bench_make_job(FJ_U64, COUNT, 1,
                                                             (bench_values){BENCH_UNIFORM, 0, 1000},
                                                             FJ_U64, COUNT),
                                       .run_libfj = has_callbacks ? call_scan_with : call_scan,
                                       .oracle = scan_serially,
                                       .min_speedup = 0.75,
                                       .target_speedup = 0.95},
                          OVERSUBSCRIPTION_FACTOR * (unsigned)stats.parallelism,
                          "one thread per CPU");
}

/* ---- A filter in place, whose mask is `in2` ---- */

static void call_filter_in_place(bench_job *job)
{
    fj_array values = bench_get_in_place_view(job);
    bench_check_status(fj_filter(values, FJ_BYTES(job->in2, job->n), values, &(size_t){},
                                 FJ_OPTS(.pool = job->ctx)));
}

static bool check_filtered(const bench_job *job)
{
    const double *in = job->in, *out = job->out;
    for (size_t i = 0; i < job->n; i++)
        if (((const uint8_t *)job->in2)[i] && *out++ != in[i])
            return false;
    return true;
}

BENCH(filter_in_place)
{
    enum { COUNT = 50000000 };
    if (!bench_begin_case("scan/filter in place/f64/5e7"))
        return;
    bench_job job = bench_make_job(FJ_F64, COUNT, 1, (bench_values){BENCH_UNIFORM}, FJ_F64, COUNT);
    job.in2 = bench_generate_data(FJ_U8, COUNT, 1, (bench_values){BENCH_UNIFORM, 0, 2});
    compare_pools((bench_case){.job = job,
                               .run_libfj = call_filter_in_place,
                               .check = check_filtered,
                               .in_place = true,
                               .min_speedup = 1.3,
                               .target_speedup = 1.7},
                  1, "one thread");
}

/* ---- A binary tree of spawns in one scope ---- */

static fj_scope spawn_scope;
static uint8_t *is_leaf_visited;

/* `ctx` is the node's index in breadth-first order, from 1. */
static int spawn_children(void *ctx)
{
    uintptr_t node = (uintptr_t)ctx;
    if (node >> SPAWN_DEPTH) {
        is_leaf_visited[node - (1 << SPAWN_DEPTH)] = 1;
        return FJ_OK;
    }
    fj_spawn(&spawn_scope, spawn_children, (void *)(2 * node));
    fj_spawn(&spawn_scope, spawn_children, (void *)(2 * node + 1));
    return FJ_OK;
}

static void call_spawn_tree(bench_job *job)
{
    is_leaf_visited = job->out;
    bench_check_status(fj_scope_begin(&spawn_scope, FJ_OPTS(.pool = job->ctx)));
    spawn_children((void *)1);
    bench_check_status(fj_scope_end(&spawn_scope));
}

static void visit_all_leaves(bench_job *job)
{
    memset(job->out, 1, job->out_size);
}

BENCH(recursive_spawn)
{
    size_t leaf_count = 1 << SPAWN_DEPTH;
    if (bench_begin_case("task/recursive spawn/2e6"))
        compare_pools((bench_case){.job = {.n = leaf_count,
                                           .out_type = FJ_U8,
                                           .out = bench_alloc(leaf_count, 1),
                                           .out_size = leaf_count},
                                   .run_libfj = call_spawn_tree,
                                   .oracle = visit_all_leaves,
                                   .min_speedup = 1.6,
                                   .target_speedup = 1.9},
                      1, "one thread");
}
