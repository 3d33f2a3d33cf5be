/* A histogram by fork and join, on a pool of its own. fj_histogram() does this faster; the pattern
 * applies to any divide-and-conquer algorithm. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BIN_COUNT = 64, SERIAL_CUTOFF = 20000, VALUE_COUNT = 4000000 };

typedef struct subproblem {
    const uint32_t *values;
    size_t count;
    uint64_t bins[BIN_COUNT];
} subproblem;

static void count_serially(subproblem *problem)
{
    for (size_t i = 0; i < problem->count; i++)
        problem->bins[problem->values[i] % BIN_COUNT]++;
}

static int count_recursively(void *ctx)
{
    subproblem *problem = ctx;
    if (problem->count <= SERIAL_CUTOFF) {
        count_serially(problem);
        return 0;
    }
    size_t half = problem->count / 2;
    subproblem left = {.values = problem->values, .count = half};
    subproblem right = {.values = problem->values + half, .count = problem->count - half};

    /* Fork one half, compute the other, and always join: the task lives in this frame. */
    fj_task task;
    fj_fork(&task, count_recursively, &right);
    int left_status = count_recursively(&left);
    int right_status = fj_join(&task);

    for (size_t bin = 0; bin < BIN_COUNT; bin++)
        problem->bins[bin] = left.bins[bin] + right.bins[bin];
    return left_status ? left_status : right_status;
}

int main(void)
{
    static uint32_t values[VALUE_COUNT];
    for (uint32_t i = 0; i < VALUE_COUNT; i++)
        values[i] = i * 2654435761U >> 9;
    subproblem actual = {.values = values, .count = VALUE_COUNT}, expected = actual;
    count_serially(&expected);

    fj_pool *pool;
    if (fj_pool_create(&pool, &(fj_pool_config){.parallelism = 4, .name = "counting"}) != FJ_OK ||
        fj_invoke(pool, count_recursively, &actual) != FJ_OK) {
        fprintf(stderr, "%s\n", fj_last_error());
        return EXIT_FAILURE;
    }
    char line[200];
    fj_pool_format(pool, line, sizeof line);
    puts(line);
    fj_pool_destroy(pool);
    return memcmp(actual.bins, expected.bins, sizeof actual.bins) != 0;
}
