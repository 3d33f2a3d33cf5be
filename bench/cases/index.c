/* Cases and sweep generators for indexed copies, and for operations on sorted arrays.
 * peers/index_serial.cpp describes their jobs. */
#include "harness/sweep.h"

enum { MILLION = 1000000, TEN_MILLION = 10000000, MAX_SWEEP_LENGTH = 5000000 };

static fj_array get_index_view(const bench_job *job)
{
    return FJ_ARRAY((const uint32_t *)job->in2, job->n);
}

static fj_array get_second_view(const bench_job *job, size_t count)
{
    return fj_array_of((void *)job->in2, count, job->type);
}

static void call_gather(bench_job *job)
{
    bench_check_status(fj_gather_values(bench_get_input_view(job), get_index_view(job),
                                        bench_get_output_view(job), nullptr));
}

static void call_scatter(bench_job *job)
{
    bench_check_status(fj_scatter_values(bench_get_input_view(job), get_index_view(job),
                                         bench_get_output_view(job), nullptr));
}

static void call_search(bench_job *job)
{
    bench_check_status(fj_search_sorted(get_second_view(job, job->args[0]),
                                        bench_get_input_view(job), bench_get_output_view(job),
                                        nullptr));
}

static void call_merge(bench_job *job)
{
    bench_check_status(fj_merge_sorted(bench_get_input_view(job), get_second_view(job, job->n),
                                       bench_get_output_view(job), nullptr));
}

/* An inside-out Fisher-Yates shuffle. */
static uint32_t *generate_permutation(size_t count)
{
    uint32_t *permutation = bench_alloc(count, sizeof *permutation);
    for (uint32_t i = 0; i < count; i++) {
        size_t other = bench_draw_random() % (i + 1);
        permutation[i] = permutation[other];
        permutation[other] = i;
    }
    return permutation;
}

static void run_copy_case(const char *name, bench_fn *run_libfj, fj_type type)
{
    if (!bench_begin_case("index/%s/%s/1e7", name, fj_type_name(type)))
        return;
    bench_job job =
        bench_make_job(type, TEN_MILLION, 1, (bench_values){BENCH_UNIFORM}, type, TEN_MILLION);
    job.in2 = generate_permutation(job.n);
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = run_libfj,
                                 .peers = {OPENMP(name)},
                                 .min_speedup = 1,
                                 .target_speedup = 1.5,
                                 .oracle = bench_find_peer("serial", name)});
}

/* Uniform values, sorted, so that two such arrays interleave at random. */
static void *generate_sorted_data(fj_type type, size_t count)
{
    void *data = bench_generate_data(type, count, 1, (bench_values){BENCH_UNIFORM});
    bench_check_status(fj_sort(fj_array_of(data, count, type), nullptr));
    return data;
}

static void run_search_case(fj_type type)
{
    if (!bench_begin_case("index/search/1e6-keys/%s/3e6", fj_type_name(type)))
        return;
    size_t n = 3 * (size_t)MILLION;
    bench_job job = bench_make_job(type, n, 1, (bench_values){BENCH_UNIFORM}, FJ_U32, n);
    job.in2 = generate_sorted_data(type, MILLION);
    job.args[0] = MILLION;
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_search,
                                 .peers = {OPENMP("search_sorted")},
                                 .min_speedup = 2,
                                 .target_speedup = 5,
                                 .oracle = bench_find_peer("serial", "search_sorted")});
}

static void run_merge_case(fj_type type)
{
    if (!bench_begin_case("index/merge/%s/1e7", fj_type_name(type)))
        return;
    bench_job job =
        bench_make_job(type, TEN_MILLION / 2, 1, (bench_values){BENCH_UNIFORM}, type, TEN_MILLION);
    job.in = generate_sorted_data(type, job.n);
    job.in2 = generate_sorted_data(type, job.n);
    bench_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_merge,
                                 .peers = {{"serial", "merge_sorted", .label = "std::merge"}},
                                 .min_speedup = 4,
                                 .target_speedup = 8,
                                 .oracle = bench_find_peer("serial", "merge_sorted")});
}

BENCH(index_calls)
{
    static const fj_type types[] = {FJ_U32, FJ_F64};
    for (const fj_type *type = types; type < types + COUNT_OF(types); type++) {
        run_copy_case("gather", call_gather, *type);
        run_copy_case("scatter", call_scatter, *type);
        run_search_case(*type);
        run_merge_case(*type);
    }
}

static bench_job draw_values(bench_distribution distribution)
{
    fj_type type = sweep_draw_type(FJ_I8, FJ_F64);
    size_t n = sweep_draw_length(MAX_SWEEP_LENGTH);
    return sweep_draw_input(type, n, (bench_values){distribution}, SWEEP_PACKED);
}

static void sweep_copy(const char *name, bench_fn *run_libfj)
{
    bench_job job = draw_values(BENCH_UNIFORM);
    sweep_add_second_input(&job, FJ_U32,
                           (bench_values){sweep_draw_distribution(), 0, (double)job.n});
    sweep_add_output(&job, job.type, job.n);
    sweep_run_case(&(bench_case){.job = job, .run_libfj = run_libfj, .peers = {{"serial", name}}});
}

SWEEP(index, gather)
{
    sweep_copy("gather", call_gather);
}

SWEEP(index, scatter)
{
    sweep_copy("scatter", call_scatter);
}

SWEEP(index, search)
{
    bench_job job = draw_values(sweep_draw_distribution());
    size_t sorted_count = sweep_draw_size(1, MILLION);
    sweep_describe("sorted=%zu", sorted_count);
    job.in2 = bench_generate_data(job.type, sorted_count, 1, (bench_values){BENCH_SORTED});
    job.args[0] = (int64_t)sorted_count;
    sweep_add_output(&job, FJ_U32, job.n);
    sweep_run_case(&(bench_case){.job = job,
                                 .run_libfj = call_search,
                                 .peers = {{"serial", "search_sorted"}, OPENMP("search_sorted")}});
}

SWEEP(index, merge)
{
    bench_job job = draw_values(BENCH_SORTED);
    sweep_add_second_input(&job, job.type, (bench_values){BENCH_SORTED});
    sweep_add_output(&job, job.type, 2 * job.n);
    sweep_run_case(
        &(bench_case){.job = job, .run_libfj = call_merge, .peers = {{"serial", "merge_sorted"}}});
}
