/* Converts an edge list to compressed sparse rows (CSR), and computes PageRank on it. */
#include <fj.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { VERTEX_COUNT = 50000, EDGE_COUNT = 10 * VERTEX_COUNT, ITERATION_COUNT = 40 };
static const double DAMPING = 0.85;

static uint32_t sources[EDGE_COUNT], targets[EDGE_COUNT];

/* Row v of the CSR lists the sources of the edges into v. */
static uint32_t offsets[VERTEX_COUNT + 1], neighbors[EDGE_COUNT];
static uint64_t out_degrees[VERTEX_COUNT];
static double ranks[VERTEX_COUNT], shares[VERTEX_COUNT];

static int build_csr(void)
{
    int status = fj_partition_records(FJ_ARRAY(targets, EDGE_COUNT), sources, sizeof *sources,
                                      neighbors, FJ_ARRAY(offsets, VERTEX_COUNT + 1), nullptr);
    return status ? status
                  : fj_histogram(FJ_ARRAY(sources, EDGE_COUNT), fj_bins_index(VERTEX_COUNT),
                                 out_degrees, nullptr, nullptr);
}

/* Every vertex must have an outgoing edge. */
static int update_ranks(void)
{
    int status = FJ_FOR(v, 0, VERTEX_COUNT, (), shares[v] = ranks[v] / (double)out_degrees[v]);
    return status ? status : FJ_FOR(v, 0, VERTEX_COUNT, (), {
        double sum = 0;
        for (uint32_t edge = offsets[v]; edge < offsets[v + 1]; edge++)
            sum += shares[neighbors[edge]];
        ranks[v] = (1 - DAMPING) / VERTEX_COUNT + DAMPING * sum;
    });
}

int main(void)
{
    /* Cubing a uniform fraction gives the low vertices most of the incoming edges. */
    for (uint32_t edge = 0; edge < EDGE_COUNT; edge++) {
        sources[edge] = edge % VERTEX_COUNT;
        targets[edge] = (uint32_t)(pow(edge * 2654435761U / 0x1p32, 3) * VERTEX_COUNT);
        ranks[sources[edge]] = 1.0 / VERTEX_COUNT;
    }

    uint32_t top_vertex;
    double total;
    int status = build_csr();
    for (int iteration = 0; !status && iteration < ITERATION_COUNT; iteration++)
        status = update_ranks();
    if (status ||
        fj_reduce(FJ_ARRAY(ranks, VERTEX_COUNT), FJ_ARGMAX, FJ_ARRAY(&top_vertex, 1), nullptr) ||
        fj_reduce(FJ_ARRAY(ranks, VERTEX_COUNT), FJ_SUM, FJ_ARRAY(&total, 1), nullptr)) {
        fprintf(stderr, "%s\n", fj_last_error());
        return EXIT_FAILURE;
    }
    printf("vertex %u has the highest rank, %.4f of %.4f\n", top_vertex, ranks[top_vertex], total);
    return top_vertex == 0 && fabs(total - 1) < 1e-9 ? EXIT_SUCCESS : EXIT_FAILURE;
}
