/* Prints the nanoseconds that a process's first fj_for_each() takes, for 100 cheap indices. */
#include <fj.h>

#include <stdio.h>
#include <time.h>

enum { INDEX_COUNT = 100 };

static int store_indices(size_t begin, size_t end, void *indices)
{
    for (size_t i = begin; i < end; i++)
        ((size_t *)indices)[i] = i;
    return FJ_OK;
}

int main(void)
{
    size_t indices[INDEX_COUNT] = {};
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    int status = fj_for_each(0, INDEX_COUNT, store_indices, indices, nullptr);
    clock_gettime(CLOCK_MONOTONIC, &end);
    for (size_t i = 0; i < INDEX_COUNT; i++)
        status |= indices[i] != i;
    printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
    return status != FJ_OK;
}
