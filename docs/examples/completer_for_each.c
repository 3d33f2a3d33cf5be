/* A for-each built on completers. Each task forks right halves until its range is at most GRAIN,
 * processes that range, and returns. No task waits for another. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>

enum { PRICE_COUNT = 1000000, GRAIN = 4096 };

typedef struct range_task {
    fj_completer completer; /* first, so that its address is also the range_task's */
    double *prices;
    size_t begin, end;
} range_task;

static int free_task(fj_completer *self, int status)
{
    (void)status; /* the hook runs after a failure too, so nothing leaks */
    free(self);
    return FJ_OK;
}

static int apply_discount(fj_completer *self)
{
    range_task *task = (range_task *)self;
    while (task->end - task->begin > GRAIN) {
        range_task *right = malloc(sizeof *right);
        if (!right)
            return FJ_ENOMEM;
        size_t middle = task->begin + (task->end - task->begin) / 2;
        *right = (range_task){.prices = task->prices, .begin = middle, .end = task->end};
        task->end = middle;
        fj_completer_init(&right->completer, self, apply_discount, free_task);
        fj_completer_fork(&right->completer);
    }
    for (size_t i = task->begin; i < task->end; i++)
        task->prices[i] *= 0.75;
    return FJ_OK;
}

static int print_completion(fj_completer *self, int status)
{
    (void)self;
    printf("Discount applied: %s\n", fj_strerror(status));
    return FJ_OK;
}

int main(void)
{
    static double prices[PRICE_COUNT];
    for (size_t i = 0; i < PRICE_COUNT; i++)
        prices[i] = 4.0 * (double)i;

    range_task root = {.prices = prices, .end = PRICE_COUNT};
    fj_completer_init(&root.completer, nullptr, apply_discount, print_completion);
    if (fj_completer_invoke(&root.completer, nullptr) != FJ_OK)
        return EXIT_FAILURE;

    for (size_t i = 0; i < PRICE_COUNT; i++)
        if (prices[i] != 3.0 * (double)i)
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
