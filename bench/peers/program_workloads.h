/* The data and the serial kernels of the whole programs, shared by libfj and OpenMP. */
#ifndef BENCH_PROGRAM_WORKLOADS_H
#define BENCH_PROGRAM_WORKLOADS_H

#include <math.h>
#include <string.h>

#include "job.h"

/* ---- Conjugate gradient: `in` is b, `ctx` the linear_system, and `out` is x ---- */

enum { CG_ITERATION_COUNT = 20 };

/* A matrix in compressed sparse row form, and the solver's vectors. */
typedef struct linear_system {
    uint32_t *row_offsets, *columns;
    double *values, *residual, *direction, *product;
} linear_system;

static inline double multiply_row(const linear_system *system, size_t row, const double *vector)
{
    double total = 0;
    for (size_t k = system->row_offsets[row]; k < system->row_offsets[row + 1]; k++)
        total += system->values[k] * vector[system->columns[k]];
    return total;
}

/* ---- Lloyd's k-means: `in` has the points, and `out` the centers ---- */

enum { CLUSTER_COUNT = 16, DIMENSION_COUNT = 8, KMEANS_ITERATION_COUNT = 5 };
/* Each cluster has its coordinates' sums, then its size. */
enum { CLUSTER_SUM_COUNT = CLUSTER_COUNT * (DIMENSION_COUNT + 1) };

/* The centers are stored by dimension, so that the distances vectorize. */
static inline void seed_centers(double *centers, const double *points)
{
    for (size_t k = 0; k < CLUSTER_COUNT; k++)
        for (size_t d = 0; d < DIMENSION_COUNT; d++)
            centers[d * CLUSTER_COUNT + k] = points[k * DIMENSION_COUNT + d];
}

static inline void add_to_nearest_cluster(double *restrict sums, const double *centers,
                                          const double *point)
{
    double distances[CLUSTER_COUNT] = {};
    for (size_t d = 0; d < DIMENSION_COUNT; d++)
        for (size_t k = 0; k < CLUSTER_COUNT; k++) {
            double difference = point[d] - centers[d * CLUSTER_COUNT + k];
            distances[k] += difference * difference;
        }
    size_t nearest = 0;
    for (size_t k = 1; k < CLUSTER_COUNT; k++)
        nearest = distances[k] < distances[nearest] ? k : nearest;
    double *cluster = sums + nearest * (DIMENSION_COUNT + 1);
    for (size_t d = 0; d < DIMENSION_COUNT; d++)
        cluster[d] += point[d];
    cluster[DIMENSION_COUNT]++;
}

static inline void update_centers(double *centers, const double *sums)
{
    for (size_t k = 0; k < CLUSTER_COUNT; k++, sums += DIMENSION_COUNT + 1)
        for (size_t d = 0; d < DIMENSION_COUNT && sums[DIMENSION_COUNT] != 0; d++)
            centers[d * CLUSTER_COUNT + k] = sums[d] / sums[DIMENSION_COUNT];
}

/* ---- All-pairs n-body: `in` and `out` have x, y and z in turn, and `ctx` the velocities ---- */

enum { NBODY_STEP_COUNT = 4 };
static const double TIME_STEP = 1e-3;

static inline void accelerate_body(double *velocities, const double *positions, size_t n, size_t i)
{
    const double *x = positions, *y = x + n, *z = y + n;
    double ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
    for (size_t j = 0; j < n; j++) {
        double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
        double squared = dx * dx + dy * dy + dz * dz + 1e-2, scale = 1 / (squared * sqrt(squared));
        ax += scale * dx;
        ay += scale * dy;
        az += scale * dz;
    }
    velocities[i] += TIME_STEP * ax;
    velocities[n + i] += TIME_STEP * ay;
    velocities[2 * n + i] += TIME_STEP * az;
}

/* ---- Cloud-in-cell deposit: `in` has (x, y) pairs, and `out` is a grid of args[0] squared ---- */

static inline void deposit_particle(double *grid, size_t side, const float *position)
{
    double x = position[0] * (double)(side - 2), y = position[1] * (double)(side - 2);
    int column = (int)x, row = (int)y;
    double right = x - column, down = y - row, *cell = grid + (size_t)row * side + column;
    cell[0] += (1 - down) * (1 - right);
    cell[1] += (1 - down) * right;
    cell[side] += down * (1 - right);
    cell[side + 1] += down * right;
}

#endif
