/* Cases for applications of several phases: their inputs, verification and times by phase. */
#include "application.h"

#include <stdio.h>

/* ---- Outputs, which are compared with those of the serial version ---- */

static struct output {
    fj_type type;
    size_t count, size;
    void *actual, *expected;
} outputs[16];
static size_t output_count;

static void *add_output(fj_type type, size_t count, size_t element_size)
{
    struct output *output = &outputs[output_count++];
    *output = (struct output){type, count, count * element_size, bench_alloc(count, element_size),
                              bench_alloc(count, element_size)};
    return output->actual;
}

#define ALLOCATE(pointer, count) ((pointer) = bench_alloc(count, sizeof *(pointer)))
#define ADD_OUTPUT(pointer, count)                                                                 \
    ((pointer) = add_output(FJ_SCALAR(pointer).type, count, sizeof *(pointer)))

static void poison_outputs(bench_job *)
{
    for (size_t k = 0; k < output_count; k++)
        memset(outputs[k].actual, 0x5a, outputs[k].size);
}

static bool matches_serial(const struct output *output, double tolerance)
{
    if (memcmp(output->actual, output->expected, output->size) == 0)
        return true;
    if (output->type != FJ_F32 && output->type != FJ_F64)
        return false;
    double max_error = 0, max_magnitude = 0;
    for (size_t i = 0; i < output->count; i++) {
        double expected = bench_load_element(output->expected, output->type, i);
        double error = fabs(bench_load_element(output->actual, output->type, i) - expected);
        if (isnan(error))
            return false;
        max_error = error > max_error ? error : max_error;
        max_magnitude = fabs(expected) > max_magnitude ? fabs(expected) : max_magnitude;
    }
    return max_error <= tolerance * max_magnitude;
}

static bool check_outputs(const bench_job *job)
{
    for (size_t k = 0; k < output_count; k++)
        if (!matches_serial(&outputs[k], job->float_args[0]))
            return false;
    return true;
}

/* ---- Inputs ---- */

static uint32_t draw_below(size_t limit)
{
    return (uint32_t)(bench_draw_random() % limit);
}

static void *generate_values(fj_type type, size_t n, bench_distribution distribution, double low,
                             double high)
{
    return bench_generate_data(type, n, 1, (bench_values){distribution, low, high});
}

/* A tone with noise, and an offset in each channel. */
static void *make_signal_data(void)
{
    signal_data *d = bench_alloc(1, sizeof *d);
    d->pcm = generate_values(FJ_I16, (size_t)PADDED_SAMPLE_COUNT * CHANNEL_COUNT, BENCH_NORMAL,
                             -4000, 4000);
    for (size_t i = 0; i < PADDED_SAMPLE_COUNT; i++)
        for (int c = 0, tone = (int)(3000 * sin(0.0627 * (double)i)); c < CHANNEL_COUNT; c++)
            d->pcm[i * CHANNEL_COUNT + c] += tone + 40 * c;
    ALLOCATE(d->taps, TAP_COUNT);
    for (int k = 0; k < TAP_COUNT; k++)
        d->taps[k] = (float)((0.54 - 0.46 * cos(2 * M_PI * k / (TAP_COUNT - 1))) / 16);
    ALLOCATE(d->is_crossing, SAMPLE_COUNT);
    ADD_OUTPUT(d->channel_means, CHANNEL_COUNT);
    ADD_OUTPUT(d->mono, PADDED_SAMPLE_COUNT);
    ADD_OUTPUT(d->filtered, SAMPLE_COUNT);
    ADD_OUTPUT(d->peaks, FRAME_COUNT);
    ADD_OUTPUT(d->medians, FRAME_COUNT);
    ADD_OUTPUT(d->correlations, (size_t)FRAME_COUNT * LAG_COUNT);
    ADD_OUTPUT(d->energy, SAMPLE_COUNT);
    ADD_OUTPUT(d->crossings, SAMPLE_COUNT);
    return d;
}

/* Reads of a random genome, with 0.5% of errors and qualities that fall along each read. */
static void *make_genomics_data(void)
{
    genomics_data *d = bench_alloc(1, sizeof *d);
    const uint8_t *genome = generate_values(FJ_U8, GENOME_LENGTH, BENCH_UNIFORM, 0, 4);
    d->starts = generate_values(FJ_U32, READ_COUNT, BENCH_UNIFORM, 0, GENOME_LENGTH - READ_LENGTH);
    d->sites = generate_values(FJ_U32, SITE_COUNT, BENCH_UNIFORM, 0, GENOME_LENGTH);
    size_t base_count = (size_t)READ_COUNT * READ_LENGTH;
    ALLOCATE(d->bases, base_count);
    ALLOCATE(d->qualities, base_count);
    for (size_t i = 0; i < base_count; i++) {
        size_t cycle = i % READ_LENGTH;
        d->bases[i] = genome[d->starts[i / READ_LENGTH] + cycle] ^ (draw_below(200) == 0);
        d->qualities[i] = (uint8_t)(40 - draw_below(4 + cycle / 8));
    }
    ALLOCATE(d->scratch, 2 * KMER_COUNT + 1);
    ADD_OUTPUT(d->cycle_means, READ_LENGTH);
    ADD_OUTPUT(d->read_qualities, READ_COUNT);
    ADD_OUTPUT(d->kmers, KMER_COUNT);
    ADD_OUTPUT(d->unique_kmers, KMER_COUNT);
    ADD_OUTPUT(d->kmer_counts, KMER_COUNT);
    ADD_OUTPUT(d->sorted_starts, READ_COUNT);
    ADD_OUTPUT(d->site_ranks, SITE_COUNT);
    ADD_OUTPUT(d->depths, GENOME_LENGTH);
    ADD_OUTPUT(d->depth_counts, MAX_DEPTH + 1);
    return d;
}

/* Trades in time order, in round lots and whole cents. Low symbols trade most often. */
static void *make_finance_data(void)
{
    finance_data *d = bench_alloc(1, sizeof *d);
    ALLOCATE(d->trades, TRADE_COUNT);
    int64_t time = 0;
    for (size_t i = 0; i < TRADE_COUNT; i++) {
        uint32_t symbol = draw_below(1 + draw_below(1 + draw_below(SYMBOL_COUNT)));
        symbol = i < SYMBOL_COUNT ? (uint32_t)i : symbol;
        int32_t lots = (int32_t)(5000 / (1 + draw_below(5000))) * (draw_below(2) ? 1 : -1);
        time += draw_below(76000);
        d->trades[i] =
            (trade){time, (500 + 13 * symbol + draw_below(90)) / 100.0, 100 * lots, symbol};
    }
    ALLOCATE(d->quote_times, QUOTE_COUNT);
    for (size_t i = 1; i < QUOTE_COUNT; i++)
        d->quote_times[i] = d->quote_times[i - 1] + draw_below(200000);
    d->quotes = generate_values(FJ_F64, QUOTE_COUNT, BENCH_NORMAL, 4100, 4200);
    d->profits =
        generate_values(FJ_F64, (size_t)PORTFOLIO_COUNT * DAY_COUNT, BENCH_NORMAL, -5e4, 5.1e4);
    ALLOCATE(d->quote_indices, TRADE_COUNT);
    d->grouped = add_output(FJ_U8, TRADE_COUNT * sizeof(trade), 1);
    ADD_OUTPUT(d->net_quantities, SYMBOL_COUNT);
    ADD_OUTPUT(d->highs, SYMBOL_COUNT);
    ADD_OUTPUT(d->offsets, SYMBOL_COUNT + 1);
    ADD_OUTPUT(d->positions, TRADE_COUNT);
    ADD_OUTPUT(d->trade_quotes, TRADE_COUNT);
    ADD_OUTPUT(d->largest, LARGEST_COUNT);
    ADD_OUTPUT(d->drawdowns, PORTFOLIO_COUNT);
    ADD_OUTPUT(d->values_at_risk, PORTFOLIO_COUNT);
    return d;
}

/* A jittered grid, with each cell split along a random diagonal. */
static void *make_mesh_data(void)
{
    mesh_data *d = bench_alloc(1, sizeof *d);
    d->points = generate_values(FJ_F64, (size_t)3 * VERTEX_COUNT, BENCH_UNIFORM, 0, 0.4);
    ALLOCATE(d->corners, CORNER_COUNT);
    ALLOCATE(d->next_corners, CORNER_COUNT);
    ALLOCATE(d->boundary, BOUNDARY_COUNT);
    size_t corner_count = 0, boundary_count = 0;
    for (uint32_t vertex = 0; vertex < VERTEX_COUNT; vertex++) {
        uint32_t x = vertex % MESH_WIDTH, y = vertex / MESH_WIDTH;
        d->points[3 * (size_t)vertex] += x;
        d->points[3 * (size_t)vertex + 1] += y;
        bool is_last = x == MESH_WIDTH - 1 || y == MESH_HEIGHT - 1;
        if (x == 0 || y == 0 || is_last)
            d->boundary[boundary_count++] = vertex;
        const uint32_t cell[] = {vertex, vertex + 1, vertex + MESH_WIDTH + 1, vertex + MESH_WIDTH};
        for (uint32_t k = 0, diagonal = draw_below(2); k < 6 && !is_last; k++) {
            d->corners[corner_count] = cell[(diagonal + k / 3 * 2 + k % 3) % 4];
            d->next_corners[corner_count++] = cell[(diagonal + k / 3 * 2 + (k + 1) % 3) % 4];
        }
    }
    ALLOCATE(d->corner_areas, CORNER_COUNT);
    ALLOCATE(d->temperatures[1], VERTEX_COUNT);
    ADD_OUTPUT(d->bounds, 6);
    ADD_OUTPUT(d->masses, VERTEX_COUNT);
    ADD_OUTPUT(d->offsets, VERTEX_COUNT + 1);
    ADD_OUTPUT(d->neighbors, CORNER_COUNT);
    ADD_OUTPUT(d->temperatures[0], VERTEX_COUNT);
    ADD_OUTPUT(d->residuals, STEP_COUNT);
    ADD_OUTPUT(d->fluxes, STEP_COUNT);
    return d;
}

/* Targets that depend on two features, and logits that favor each row's label. */
static void *make_learning_data(void)
{
    learning_data *d = bench_alloc(1, sizeof *d);
    d->features = generate_values(FJ_F32, (size_t)ROW_COUNT * FEATURE_COUNT, BENCH_NORMAL, -9, 72);
    d->targets = generate_values(FJ_F32, ROW_COUNT, BENCH_NORMAL, -9, 9);
    d->logits = generate_values(FJ_F32, (size_t)ROW_COUNT * CLASS_COUNT, BENCH_NORMAL, -6, 6);
    d->labels = generate_values(FJ_U8, ROW_COUNT, BENCH_EXPONENTIAL, 0, CLASS_COUNT);
    for (size_t row = 0; row < ROW_COUNT; row++) {
        d->targets[row] += d->features[row * FEATURE_COUNT] - d->features[row * FEATURE_COUNT + 7];
        d->logits[row * CLASS_COUNT + d->labels[row]] += 3;
    }
    ALLOCATE(d->scratch, (size_t)2 * ROW_COUNT);
    ALLOCATE(d->standardized, (size_t)ROW_COUNT * FEATURE_COUNT);
    ADD_OUTPUT(d->means, FEATURE_COUNT);
    ADD_OUTPUT(d->variances, FEATURE_COUNT);
    ADD_OUTPUT(d->weights, FEATURE_COUNT);
    ADD_OUTPUT(d->residuals, ROW_COUNT);
    ADD_OUTPUT(d->split_sums, (size_t)SPLIT_FEATURE_COUNT * SPLIT_BIN_COUNT);
    ADD_OUTPUT(d->predictions, ROW_COUNT);
    ADD_OUTPUT(d->confusion, (size_t)CLASS_COUNT * CLASS_COUNT);
    ADD_OUTPUT(d->ranking, ROW_COUNT);
    return d;
}

/* ---- Cases ---- */

static void print_phases(const phase_log *phases)
{
    printf("    %-22s %8s %8s %8s %8s %7s\n", "minimum microseconds", "libfj", "serial", "libgomp",
           "libomp", "ratio");
    for (size_t phase = 0; phase < phases->phase_count; phase++) {
        const double *ns = phases->min_ns[phase];
        double best_ns = ns[VARIANT_SERIAL];
        printf("    %-22s", phases->names[phase]);
        for (int variant = 0; variant < VARIANT_COUNT; variant++) {
            printf(" %8.0f", ns[variant] / 1e3);
            if (variant != VARIANT_LIBFJ && ns[variant] != 0)
                best_ns = fmin(best_ns, ns[variant]);
        }
        printf(" %7.2f\n", best_ns / ns[VARIANT_LIBFJ]);
    }
}

static void run_application(const char *field, void *(*make_data)(void), bench_fn *run_libfj,
                            const char *peer, double tolerance)
{
    if (!bench_begin_case("application/%s", field))
        return;
    bench_fn *run_serial = bench_find_peer("serial", peer);
    if (!run_serial)
        bench_fail("the serial peer %s is not built", peer);
    output_count = 0;
    phase_log phases = {};
    bench_job job = {
        .in = make_data(), .ctx = &phases, .float_args = {tolerance}, .variant = VARIANT_SERIAL};
    poison_outputs(&job);
    run_serial(&job);
    for (size_t k = 0; k < output_count; k++)
        memcpy(outputs[k].expected, outputs[k].actual, outputs[k].size);
    bench_run_case(&(bench_case){job, run_libfj,
                                 .peers = {{"serial", peer, .variant = VARIANT_SERIAL},
                                           {"libgomp", peer, .variant = VARIANT_LIBGOMP},
                                           {"libomp", peer, .variant = VARIANT_LIBOMP}},
                                 .min_speedup = 0.8, .target_speedup = 1, .check = check_outputs,
                                 .prepare = poison_outputs, .call_count = 1});
    print_phases(&phases);
}

BENCH(applications)
{
    run_application("signal processing", make_signal_data, analyze_signal, "analyze_signal", 1e-5);
    run_application("genomics", make_genomics_data, analyze_reads, "analyze_reads", 1e-12);
    run_application("finance", make_finance_data, analyze_trades, "analyze_trades", 1e-12);
    run_application("mesh simulation", make_mesh_data, simulate_heat, "simulate_heat", 1e-12);
    run_application("machine learning", make_learning_data, train_model, "train_model", 1e-5);
}
