/* OpenMP's scans of packed uint32_t and double, segmented scans, and indices of nonzero bytes. */
#include "job.h"

#define PRAGMA(text) _Pragma(#text)

#define INSCAN(type, construct)                                                                    \
    do {                                                                                           \
        const type *in = job->in;                                                                  \
        type *out = job->out, sum = 0;                                                             \
        size_t n = job->n;                                                                         \
        PRAGMA(omp construct reduction(inscan, + : sum))                                           \
        for (size_t i = 0; i < n; i++) {                                                           \
            sum += in[i];                                                                          \
            PRAGMA(omp scan inclusive(sum))                                                        \
            out[i] = sum;                                                                          \
        }                                                                                          \
    } while (0)

PEER(scan_simd)
{
    if (job->type == FJ_F64)
        INSCAN(double, simd);
    else
        INSCAN(uint32_t, simd);
}

/* Clang copies the full array to the stack, so cases run this only with libgomp. */
PEER(scan_parallel)
{
    if (job->type == FJ_F64)
        INSCAN(double, parallel for simd);
    else
        INSCAN(uint32_t, parallel for simd);
}

/* `ctx` has the offsets of args[0] segments. */
PEER(scan_segments)
{
    const size_t *offsets = job->ctx;
    const double *in = job->in;
    double *out = job->out;
#pragma omp parallel for schedule(dynamic, 1024)
    for (int64_t segment = 0; segment < job->args[0]; segment++) {
        double sum = 0;
        for (size_t i = offsets[segment]; i < offsets[segment + 1]; i++)
            out[i] = sum += in[i];
    }
}

/* Counts each chunk, and then writes it without branches. The count precedes the indices. */
PEER(find_nonzero)
{
    enum { CHUNK_COUNT = 256 };
    const uint8_t *in = job->in;
    size_t *out = job->out, n = job->n, offsets[CHUNK_COUNT + 1] = {1};
#pragma omp parallel
    {
#pragma omp for
        for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++) {
            uint32_t count = 0;
            for (size_t i = n * chunk / CHUNK_COUNT; i < n * (chunk + 1) / CHUNK_COUNT; i++)
                count += in[i] != 0;
            offsets[chunk + 1] = count;
        }
#pragma omp single
        for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++)
            offsets[chunk + 1] += offsets[chunk];
#pragma omp for
        for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++) {
            size_t offset = offsets[chunk], end = offsets[chunk + 1];
            for (size_t i = n * chunk / CHUNK_COUNT; offset < end; i++) {
                out[offset] = i;
                offset += in[i] != 0;
            }
        }
    }
    out[0] = offsets[CHUNK_COUNT] - 1;
}
