/* Generates and times one sweep case, in its own process. */
#include "internal.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "sweep.h"

enum {
    MIN_PEER_LENGTH = 100000,  /* shorter cases run no peers */
    ROTATED_ELEMENTS = 100000, /* more branches than a predictor learns */
    MAX_COPIES = 1024,
    MAX_ROTATED_OUTPUT_BYTES = 4 << 20,
    MAX_STRIDED_BYTES = 1 << 30
};

static const sweep_id *current_id;
static sweep_result *result;
static bool prints_table;
static size_t copy_count = 1;

void sweep_describe(const char *format, ...)
{
    char text[NAME_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    size_t length = strlen(result->description);
    snprintf(result->description + length, NAME_SIZE - length, "%s%s", length ? " " : "", text);
}

size_t sweep_draw_below(size_t bound)
{
    return bound ? draw_parameter_bits() % bound : 0;
}

size_t sweep_draw_size(size_t min, size_t max)
{
    double fraction = (double)sweep_draw_below(1 << 30) / (1 << 30);
    return (size_t)((double)min * pow(((double)max + 1) / (double)min, fraction));
}

size_t sweep_draw_choice(const char *const *names, size_t count)
{
    size_t index = sweep_draw_below(count);
    if (*names[index])
        sweep_describe("%s", names[index]);
    return index;
}

fj_type sweep_draw_type(fj_type first, fj_type last)
{
    fj_type type = first + sweep_draw_below(last - first + 1);
    sweep_describe("%s", fj_type_name(type));
    return type;
}

bench_distribution sweep_draw_distribution(void)
{
    /* At least half of the cases are uniform, the most common input. */
    return sweep_draw_choice(bench_distribution_names,
                             sweep_draw_below(2) ? BENCH_DISTRIBUTION_COUNT : 1);
}

size_t sweep_draw_length(size_t max_length)
{
    max_length = max_length < current_id->max_length ? max_length : current_id->max_length;
    size_t min_length = current_id->timing == TIMING_HOT_LONG && max_length > 1000 ? 1000 : 1;
    size_t n = sweep_draw_size(min_length, max_length);
    if (current_id->timing == TIMING_MAX_LENGTH)
        n = max_length;
    if (current_id->timing == TIMING_TENTH_LENGTH)
        n = (max_length + 9) / 10;
    sweep_describe("n=%zu", n);
    return n;
}

static unsigned draw_view(unsigned views)
{
    unsigned view;
    do
        view = 1U << sweep_draw_below(5);
    while (!(view & views));
    return view;
}

static void draw_layout(bench_job *job, unsigned view)
{
    size_t size = fj_type_size(job->type), step = 1;
    job->rows = 1;
    job->columns = job->n;
    if (view == SWEEP_STRIDED || view == SWEEP_FIELD) {
        step =
            view == SWEEP_STRIDED ? 2 + sweep_draw_below(3) : (2 + sweep_draw_below(7)) * 8 / size;
        while (step > 2 && job->n * step * size > MAX_STRIDED_BYTES)
            step /= 2;
        sweep_describe(view == SWEEP_FIELD ? "field/%zuB" : "stride=%zuB", step * size);
    }
    job->stride = (ptrdiff_t)(step * size);
    job->in_size = job->n * step * size;
    if (view == SWEEP_2D) {
        job->columns = sweep_draw_size(1, job->n);
        job->rows = job->n / job->columns;
        job->n = job->rows * job->columns;
        size_t pitch = job->columns + sweep_draw_below(2);
        job->pitch = (ptrdiff_t)(pitch * size);
        job->in_size = job->rows * pitch * size;
        sweep_describe("%zux%zu%s", job->rows, job->columns, pitch > job->columns ? "+pad" : "");
    }
    if (view == SWEEP_MISALIGNED)
        sweep_describe("misaligned");
}

bench_job sweep_draw_input(fj_type type, size_t n, bench_values values, unsigned views)
{
    unsigned view = draw_view(views);
    bench_job job = {.n = n, .type = type};
    draw_layout(&job, view);
    copy_count = (size_t)fmax(fmin((double)ROTATED_ELEMENTS / (double)n, MAX_COPIES), 1);
    const char *packed = job.in = bench_generate_data(type, job.n, copy_count, values);
    if (view == SWEEP_PACKED)
        return job;

    size_t size = fj_type_size(type);
    char *strided = bench_alloc(copy_count * job.in_size + size, 1);
    job.in = strided += view == SWEEP_MISALIGNED ? size : 0;
    for (size_t copy = 0; copy < copy_count; copy++, strided += job.in_size)
        for (size_t row = 0; row < job.rows; row++)
            for (size_t column = 0; column < job.columns; column++, packed += size)
                memcpy(strided + row * job.pitch + column * job.stride, packed, size);
    return job;
}

void sweep_add_second_input(bench_job *job, fj_type type, bench_values values)
{
    job->in2_type = type;
    job->in2 = bench_generate_data(type, job->n, copy_count, values);
    job->in2_size = job->n * fj_type_size(type);
}

void sweep_add_output(bench_job *job, fj_type type, size_t count)
{
    job->out_type = type;
    job->out_size = count * fj_type_size(type);
    while (copy_count > 1 && copy_count * job->out_size > MAX_ROTATED_OUTPUT_BYTES)
        copy_count /= 2;
    job->out = bench_alloc(copy_count, job->out_size);
}

void sweep_add_in_place_output(bench_job *job)
{
    size_t misalignment = (uintptr_t)job->in % 64;
    job->out_type = job->type;
    job->out_size = job->in_size;
    job->out = (char *)bench_alloc(copy_count * job->in_size + misalignment, 1) + misalignment;
}

void sweep_mark_callback_reduction(void)
{
    result->has_callbacks = true;
}

static size_t get_peer_limit(const bench_job *job)
{
    if (current_id->timing == TIMING_MAX_LENGTH || current_id->timing == TIMING_TENTH_LENGTH)
        return 0;
    bool is_packed =
        job->rows == 0 || (job->rows == 1 && job->stride == (ptrdiff_t)fj_type_size(job->type));
    return current_id->timing <= TIMING_HOT_LONG && is_packed && job->n >= MIN_PEER_LENGTH
               ? BENCH_MAX_PEERS
               : 1;
}

static void record_result(const comparison_state *comparison)
{
    const measurement *libfj = &comparison->measurements[0];
    result->libfj_ns = libfj->ns;
    result->peak_bytes = libfj->peak_bytes;
    result->plain_ns = comparison->count > 1 ? libfj[1].ns : 0;
    for (const measurement *entry = libfj; entry < libfj + comparison->count; entry++) {
        result->is_wrong |= entry->is_wrong;
        bool is_peer = entry > libfj + 1 && entry->role == ROLE_PEER && !entry->is_skipped;
        if (is_peer && (result->peer_ns == 0 || entry->ns < result->peer_ns)) {
            result->peer_ns = entry->ns;
            memcpy(result->peer, entry->label, NAME_SIZE);
        }
    }
}

void sweep_run_case(const bench_case *generated)
{
    bench_case benchmark = *generated;
    bench_implementation *plain_loop = &benchmark.peers[0];
    plain_loop->label = "plain loop";
    if (!benchmark.oracle && !benchmark.check)
        benchmark.oracle = plain_loop->run
                               ? plain_loop->run
                               : bench_find_peer(plain_loop->runtime, plain_loop->function);
    size_t peer_limit = get_peer_limit(&benchmark.job);
    for (size_t i = peer_limit; i < BENCH_MAX_PEERS; i++)
        benchmark.peers[i] = (bench_implementation){};
    benchmark.bandwidth_bound = BENCH_NO_BOUND;
    benchmark.min_speedup = benchmark.target_speedup = 0;
    benchmark.copy_count = copy_count;
    benchmark.measure_memory = peer_limit == 0;

    timing_config config = {.repetition_count = 5, .repetition_ns = 0.3e6, .budget_ns = 0.1e9};
    config.first_call_only = current_id->timing == TIMING_FIRST;
    if (current_id->timing == TIMING_PAUSED) {
        benchmark.pause_ns = 2e6;
        benchmark.call_count = copy_count < 3 ? 1 : 3;
    }
    static comparison_state comparison;
    run_comparison(&comparison, &benchmark, config);
    record_result(&comparison);
    if (prints_table)
        report_case(result->description, &benchmark, &comparison);
}

void run_generator(const sweep_id *id, void (*draw)(void), sweep_result *output, bool as_table)
{
    current_id = id;
    result = output;
    prints_table = as_table;
    reset_data(id->seed);
    draw();
}
