/* The applications' data, serial kernels and phase timer, shared by libfj and its peers.
 * A job's `in` is one of the *_data structs, and its `ctx` is a phase_log. */
#ifndef BENCH_APPLICATION_WORKLOADS_H
#define BENCH_APPLICATION_WORKLOADS_H

#include <math.h>
#include <string.h>
#include <time.h>

#include "job.h"

/* ---- The phase timer. A job's `variant` identifies the implementation. ---- */

enum { VARIANT_LIBFJ, VARIANT_SERIAL, VARIANT_LIBGOMP, VARIANT_LIBOMP, VARIANT_COUNT };
enum { MAX_PHASE_COUNT = 12 };

typedef struct phase_log {
    const char *names[MAX_PHASE_COUNT];
    double min_ns[MAX_PHASE_COUNT][VARIANT_COUNT];
    size_t phase_count;
    struct timespec start;
} phase_log;

/* Starts the first phase, and returns the application's data. */
static inline const void *begin_phases(const bench_job *job)
{
    phase_log *phases = (phase_log *)job->ctx;
    phases->phase_count = 0;
    clock_gettime(CLOCK_MONOTONIC, &phases->start);
    return job->in;
}

static inline void end_phase(const bench_job *job, const char *name)
{
    phase_log *phases = (phase_log *)job->ctx;
    struct timespec start = phases->start;
    clock_gettime(CLOCK_MONOTONIC, &phases->start);
    double ns = 1e9 * (double)(phases->start.tv_sec - start.tv_sec) +
                (double)(phases->start.tv_nsec - start.tv_nsec);
    double *min_ns = &phases->min_ns[phases->phase_count][job->variant];
    *min_ns = *min_ns == 0 ? ns : fmin(*min_ns, ns);
    phases->names[phases->phase_count++] = name;
}

/* ---- Signal processing: the level and pitch of a six-channel recording ---- */

enum { CHANNEL_COUNT = 6, TAP_COUNT = 31, FRAME_LENGTH = 1764, FRAME_COUNT = 523, LAG_COUNT = 24 };
enum { SAMPLE_COUNT = FRAME_LENGTH * FRAME_COUNT, PADDED_SAMPLE_COUNT = SAMPLE_COUNT + TAP_COUNT };

typedef struct signal_data {
    int16_t *pcm; /* interleaved */
    float *taps, *mono, *filtered, *peaks, *correlations;
    double *channel_means, *energy, *medians;
    uint8_t *is_crossing;
    uint32_t *crossings;
} signal_data;

static inline float mix_channels(const int16_t *samples, const double *means)
{
    int total = 0, offset = 0;
    for (size_t c = 0; c < CHANNEL_COUNT; c++) {
        total += samples[c];
        offset += (int)means[c];
    }
    return (float)(total - offset);
}

static inline float apply_taps(const float *samples, const float *taps)
{
    float total = 0;
#pragma GCC unroll 31
    for (size_t k = 0; k < TAP_COUNT; k++)
        total += taps[k] * samples[k];
    return total;
}

/* ---- Genomics: quality control, k-mer counts and coverage of short reads ---- */

enum { READ_LENGTH = 151, GENOME_LENGTH = 580076, SITE_COUNT = 73019, MAX_DEPTH = 63 };
enum { READ_COUNT = 41257, KMER_LENGTH = 21, KMER_STEP = 10, KMERS_PER_READ = 14 };
enum { KMER_COUNT = READ_COUNT * KMERS_PER_READ };

typedef struct genomics_data {
    uint8_t *bases, *qualities; /* a row for each read; bases are 0 to 3 */
    uint32_t *starts, *sites, *read_qualities, *sorted_starts, *site_ranks;
    double *cycle_means;
    uint64_t *kmers, *unique_kmers, *kmer_counts, *scratch, *depth_counts;
    int32_t *depths;
} genomics_data;

static inline void encode_kmers(const uint8_t *bases, uint64_t *kmers)
{
    uint64_t kmer = bases[0];
    for (size_t step = 1; step <= (READ_LENGTH - 1) / KMER_STEP; step++) {
        for (size_t i = 1; i <= KMER_STEP; i++)
            kmer = kmer << 2 | bases[(step - 1) * KMER_STEP + i];
        if (step >= 2)
            kmers[step - 2] = kmer & ((UINT64_C(1) << 2 * KMER_LENGTH) - 1);
    }
}

/* ---- Finance: a day's trades by symbol, and the risk of portfolios over ten years ---- */

enum { TRADE_COUNT = 612347, SYMBOL_COUNT = 3217, QUOTE_COUNT = 234001, LARGEST_COUNT = 100 };
enum { PORTFOLIO_COUNT = 347, DAY_COUNT = 2519 };

typedef struct trade {
    int64_t time;
    double price;
    int32_t quantity;
    uint32_t symbol;
} trade;

typedef struct finance_data {
    trade *trades, *grouped;
    int64_t *quote_times, *net_quantities, *positions;
    double *quotes, *profits, *highs, *trade_quotes, *drawdowns, *values_at_risk;
    uint32_t *offsets, *quote_indices, *largest;
} finance_data;

/* ---- Mesh simulation: heat diffusion on a triangulated surface ---- */

enum { MESH_WIDTH = 419, MESH_HEIGHT = 307, VERTEX_COUNT = MESH_WIDTH * MESH_HEIGHT };
enum { TRIANGLE_COUNT = 2 * (MESH_WIDTH - 1) * (MESH_HEIGHT - 1), STEP_COUNT = 12 };
enum { CORNER_COUNT = 3 * TRIANGLE_COUNT, BOUNDARY_COUNT = 2 * (MESH_WIDTH + MESH_HEIGHT) - 4 };

typedef struct mesh_data {
    double *points; /* x, y, z */
    uint32_t *corners, *next_corners, *boundary, *offsets, *neighbors;
    double *bounds, *corner_areas, *masses, *temperatures[2], *residuals, *fluxes;
} mesh_data;

static inline void share_area(const mesh_data *mesh, size_t triangle)
{
    const uint32_t *corners = mesh->corners + 3 * triangle;
    const double *a = mesh->points + 3 * (size_t)corners[0];
    const double *b = mesh->points + 3 * (size_t)corners[1];
    const double *c = mesh->points + 3 * (size_t)corners[2];
    double area = fabs((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])) / 2;
    for (size_t k = 0; k < 3; k++)
        mesh->corner_areas[3 * triangle + k] = area / 3;
}

/* Returns the magnitude of the change at `vertex`. */
static inline double diffuse_heat(const mesh_data *mesh, const double *current, double *next,
                                  size_t vertex)
{
    double flow = 0;
    for (size_t k = mesh->offsets[vertex]; k < mesh->offsets[vertex + 1]; k++)
        flow += current[mesh->neighbors[k]] - current[vertex];
    double change = 0.02 * flow / mesh->masses[vertex];
    next[vertex] = current[vertex] + change;
    return fabs(change);
}

/* ---- Machine learning: standardization, minibatch regression and its evaluation ---- */

enum { FEATURE_COUNT = 54, BATCH_LENGTH = 1536, BATCH_COUNT = 37, SPLIT_BIN_COUNT = 63 };
enum { ROW_COUNT = BATCH_LENGTH * BATCH_COUNT, SPLIT_FEATURE_COUNT = 10, CLASS_COUNT = 7 };

typedef struct learning_data {
    float *features, *targets, *logits, *standardized, *weights, *residuals;
    double *means, *variances, *split_sums;
    uint8_t *labels, *predictions;
    uint64_t *confusion, *scratch;
    uint32_t *ranking;
} learning_data;

static inline void compute_scales(const learning_data *data, float *shifts, float *scales)
{
    for (size_t f = 0; f < FEATURE_COUNT; f++) {
        shifts[f] = (float)data->means[f];
        scales[f] = (float)(1 / sqrt(data->variances[f]));
    }
}

static inline void add_gradient(const learning_data *data, size_t row, double *gradient)
{
    const float *features = data->standardized + row * FEATURE_COUNT;
    float prediction = 0;
#pragma omp simd reduction(+ : prediction)
    for (size_t f = 0; f < FEATURE_COUNT; f++)
        prediction += data->weights[f] * features[f];
    float residual = data->residuals[row] = prediction - data->targets[row];
    for (size_t f = 0; f < FEATURE_COUNT; f++)
        gradient[f] += residual * features[f];
}

static inline void update_weights(float *weights, const double *gradient)
{
    for (size_t f = 0; f < FEATURE_COUNT; f++)
        weights[f] -= (float)(0.1 / (double)BATCH_LENGTH * gradient[f]);
}

#endif
