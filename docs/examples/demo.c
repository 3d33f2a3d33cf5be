/* Times three computations, each as a serial loop and with libfj. This is `./run demo`. */
#include <fj.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    VALUE_COUNT = 200000000,
    BIN_COUNT = 64,
    ORDER_COUNT = 20000000,
    PRICE_COUNT = 20000000,
    REPETITION_COUNT = 3
};

typedef struct order {
    uint32_t customer, items;
    double total;
} order;

static double get_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(state >> 32);
}

static void require(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "demo: %s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void *allocate_array(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    require(memory, "this requires 800 MB of memory");
    return memory;
}

/* The minimum time of each implementation over all repetitions. */
typedef struct timing {
    double serial_ms, fj_ms;
} timing;

/* Records a repetition: the serial loop ran from `start` to `middle`, and libfj until now. */
static void record_timing(timing *best, double start, double middle, int status)
{
    best->fj_ms = fmin(best->fj_ms, get_time_ms() - middle);
    best->serial_ms = fmin(best->serial_ms, middle - start);
    require(status == FJ_OK, fj_last_error());
}

static void print_timing(const char *label, timing best)
{
    printf("%-42s %8.1f ms %8.1f ms %8.1fx\n", label, best.serial_ms, best.fj_ms,
           best.serial_ms / best.fj_ms);
}

static void benchmark_histogram(void)
{
    int32_t *values = allocate_array(VALUE_COUNT, sizeof *values);
    for (size_t i = 0; i < VALUE_COUNT; i++)
        values[i] = (int32_t)next_random();

    timing best = {INFINITY, INFINITY};
    for (int repetition = 0; repetition < REPETITION_COUNT; repetition++) {
        uint64_t expected[BIN_COUNT] = {}, counts[BIN_COUNT];
        double start = get_time_ms();
        for (size_t i = 0; i < VALUE_COUNT; i++)
            expected[values[i] & (BIN_COUNT - 1)]++;
        double middle = get_time_ms();
        int status = fj_histogram(FJ_ARRAY(values, VALUE_COUNT), fj_bins_modulo(BIN_COUNT), counts,
                                  nullptr, nullptr);
        record_timing(&best, start, middle, status);
        require(memcmp(counts, expected, sizeof counts) == 0, "the counts differ");
    }
    print_timing("count 200M int32 into 64 modulo bins", best);
    free(values);
}

static void benchmark_sum(void)
{
    order *orders = allocate_array(ORDER_COUNT, sizeof *orders);
    /* Multiples of 0.25 add without rounding, so the two sums must be equal in any order. */
    for (size_t i = 0; i < ORDER_COUNT; i++)
        orders[i] = (order){next_random(), 1 + next_random() % 9, next_random() % 4000 / 4.0};

    timing best = {INFINITY, INFINITY};
    for (int repetition = 0; repetition < REPETITION_COUNT; repetition++) {
        double expected = 0, revenue;
        double start = get_time_ms();
        for (size_t i = 0; i < ORDER_COUNT; i++)
            expected += orders[i].total;
        double middle = get_time_ms();
        int status =
            fj_reduce(FJ_FIELD(orders, ORDER_COUNT, total), FJ_SUM, FJ_SCALAR(&revenue), nullptr);
        record_timing(&best, start, middle, status);
        require(revenue == expected, "the sums differ");
    }
    print_timing("sum the totals of 20M order structs", best);
    free(orders);
}

/* Takes 15% off, to the nearest cent. */
static int apply_discount(size_t begin, size_t end, void *ctx)
{
    double *prices = ctx;
    for (size_t i = begin; i < end; i++)
        prices[i] = round(prices[i] * 85) / 100;
    return FJ_OK;
}

static void benchmark_loop(void)
{
    double *prices = allocate_array(PRICE_COUNT, sizeof *prices),
           *expected = allocate_array(PRICE_COUNT, sizeof *expected);
    for (size_t i = 0; i < PRICE_COUNT; i++)
        prices[i] = expected[i] = next_random() % 100000 / 100.0;

    timing best = {INFINITY, INFINITY};
    for (int repetition = 0; repetition < REPETITION_COUNT; repetition++) {
        double start = get_time_ms();
        apply_discount(0, PRICE_COUNT, expected);
        double middle = get_time_ms();
        int status = fj_for_each(0, PRICE_COUNT, apply_discount, prices, nullptr);
        record_timing(&best, start, middle, status);
        for (size_t i = 0; i < PRICE_COUNT; i++)
            require(prices[i] == expected[i], "the prices differ");
    }
    print_timing("discount 20M prices", best);
    free(prices);
    free(expected);
}

static void print_pool(void)
{
    fj_stats stats;
    require(fj_pool_stats(nullptr, &stats) == FJ_OK, fj_last_error());
    printf("\nEvery result matches the serial loop's.\nTier: %s. Threads: %u, the caller included; "
           "%u pinned.\n",
           fj_isa(), stats.parallelism, stats.pinned);
    static char workers[1 << 16];
    fj_pool_dump(nullptr, workers, sizeof workers);
    puts(workers);
}

int main(void)
{
    printf("%-42s %11s %11s %9s\n", "libfj " FJ_VERSION, "serial loop", "libfj", "speed-up");
    benchmark_histogram();
    benchmark_sum();
    benchmark_loop();
    print_pool();
    return EXIT_SUCCESS;
}
