/* The sum and the argmax of many orders: first with pthreads, then with libfj. */
#include <fj.h>

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ORDER_COUNT = 2000000, THREAD_COUNT = 4 };

typedef struct {
    int customer;
    double total;
} order;

typedef struct {
    double revenue;
    size_t largest;
} summary;

/* ---- With pthreads. The thread count is fixed, and the revenue's last bits depend on it. ---- */

typedef struct {
    const order *orders;
    size_t begin, end;
    summary partial;
} chunk;

static void *summarize_chunk(void *argument)
{
    chunk *input = argument;
    summary partial = {0, input->begin};
    for (size_t i = input->begin; i < input->end; i++) {
        partial.revenue += input->orders[i].total;
        if (input->orders[i].total > input->orders[partial.largest].total)
            partial.largest = i;
    }
    input->partial = partial;
    return nullptr;
}

static summary summarize_with_pthreads(const order *orders, size_t count)
{
    chunk chunks[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    bool is_started[THREAD_COUNT];
    for (size_t t = 0; t < THREAD_COUNT; t++) {
        chunks[t] =
            (chunk){orders, count * t / THREAD_COUNT, count * (t + 1) / THREAD_COUNT, {0, 0}};
        is_started[t] = pthread_create(&threads[t], nullptr, summarize_chunk, &chunks[t]) == 0;
    }
    summary result = {0, 0};
    for (size_t t = 0; t < THREAD_COUNT; t++) {
        if (is_started[t])
            pthread_join(threads[t], nullptr);
        else
            summarize_chunk(&chunks[t]);
        result.revenue += chunks[t].partial.revenue;
        if (orders[chunks[t].partial.largest].total > orders[result.largest].total)
            result.largest = chunks[t].partial.largest;
    }
    return result;
}

/* ---- With libfj ---- */

static int summarize_with_libfj(const order *orders, size_t count, summary *result)
{
    fj_array totals = FJ_FIELD(orders, count, total);
    int status = fj_reduce(totals, FJ_SUM, FJ_SCALAR(&result->revenue), nullptr);
    return status ? status : fj_reduce(totals, FJ_ARGMAX, FJ_SCALAR(&result->largest), nullptr);
}

int main(void)
{
    order *orders = malloc(ORDER_COUNT * sizeof *orders);
    if (!orders)
        return 1;
    for (size_t i = 0; i < ORDER_COUNT; i++)
        orders[i] = (order){(int)(i % 1000), (double)(i * 7919 % 100003) / 100};

    summary expected = summarize_with_pthreads(orders, ORDER_COUNT), actual;
    int status = summarize_with_libfj(orders, ORDER_COUNT, &actual);
    free(orders);
    if (status) {
        fprintf(stderr, "%s\n", fj_last_error());
        return 1;
    }
    printf("pthreads: revenue %.2f, largest order %zu\n", expected.revenue, expected.largest);
    printf("libfj:    revenue %.2f, largest order %zu\n", actual.revenue, actual.largest);
    return fabs(actual.revenue - expected.revenue) < 0.01 && actual.largest == expected.largest ? 0
                                                                                                : 1;
}
