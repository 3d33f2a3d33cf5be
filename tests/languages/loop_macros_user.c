/* A program that uses each loop macro, in the common subset of C11 and C++11. */
#include <fj.h>

#include <stdio.h>

#define CHECK(condition) ((condition) ? 0 : printf("failed: %s\n", #condition))

struct affine {
    double scale, offset;
};

static double sum_products(const double *x, const double *y, size_t n, const fj_opts *opts)
{
    double total = 0;
    FJ_FOR_REDUCE_OPTS(opts, i, 0, n, (x, y), ((sum, total)), total += x[i] * y[i]);
    return total;
}

/* Has more variables than one level of the list expansion. */
static int test_long_list(void)
{
    int a = 1, b = 1, c = 1, d = 1, e = 1, f = 1, g = 1, h = 1, j = 1, k = 1, l = 1, m = 1, n = 1;
    int o = 1, p = 1, q = 1, r = 1, total = 0;
    FJ_FOR_REDUCE(i, 0, 2, (a, b, c, d, e, f, g, h, j, k, l, m, n, o, p, q, r), ((sum, total)),
                  total += a + b + c + d + e + f + g + h + j + k + l + m + n + o + p + q + r);
    return CHECK(total == 34);
}

/* Vector lanes must not share an array that the body declares. */
static int test_local_array(void)
{
    enum { COUNT = 4096 };
    int values[COUNT], total = 0, expected = 0;
    for (int i = 0; i < COUNT; i++) {
        values[i] = i * i % 101;
        expected += values[i] & 2 ? -3 * values[i] : values[i];
    }
    FJ_FOR_REDUCE(i, 0, COUNT, (values), ((sum, total)), {
        int pair[2], first = values[i] & 1;
        pair[first] = values[i];
        pair[1 - first] = -3 * values[i];
        total += pair[first ^ (values[i] >> 1 & 1)];
    });
    return CHECK(total == expected);
}

static int test_sites(void)
{
    size_t site_count = fj_tuner_sites(NULL, 0);
    int out[2] = {0, 0};
    FJ_FOR(i, 0, 1, (out), out[0] = 1);
    FJ_FOR(i, 0, 1, (out), out[1] = 2);
    return CHECK(fj_tuner_sites(NULL, 0) == site_count + 2 && out[0] == 1 && out[1] == 2);
}

int main(void)
{
    enum { ROWS = 100, COLUMNS = 211, COUNT = ROWS * COLUMNS };
    static double x[COUNT];
    double y[COUNT];
    const struct affine map = {2, 1};
    int failures = test_long_list() + test_local_array() + test_sites();

    failures += CHECK(FJ_FOR(i, 0, COUNT, (), x[i] = 1 / (double)(i + 1)) == FJ_OK);
    FJ_FOR_2D(row, 0, ROWS, column, 0, COLUMNS, (y, map),
              y[row * COLUMNS + column] = map.scale * (double)row + map.offset);
    failures += CHECK(y[0] == 1 && y[COUNT - 1] == 2 * ROWS - 1);

    double serial = sum_products(x, y, COUNT, FJ_OPTS(.max_workers = 1));
    failures += CHECK(serial > 200 && serial == sum_products(x, y, COUNT, FJ_OPTS(.grain = 1)));

    long even_count = 0;
    double largest = -1;
    int status = FJ_FOR_REDUCE(row, 0, ROWS, (y), ((sum, even_count), (max, largest)), {
        if (row % 2)
            continue;
        double row_largest = 0;
        FJ_STOP(FJ_FOR_REDUCE(column, 0, COLUMNS, (y, row), ((max, row_largest)), {
            double value = y[row * COLUMNS + column];
            row_largest = value > row_largest ? value : row_largest;
        }));
        for (;;)
            break;
        even_count++;
        largest = row_largest > largest ? row_largest : largest;
    });
    failures += CHECK(status == FJ_OK && even_count == ROWS / 2 && largest == 2 * ROWS - 3);
    failures += CHECK(FJ_FOR(k, 0, COUNT, (), FJ_STOP(k == 5000 ? 3 : 0)) == 3);
    return failures != 0;
}
