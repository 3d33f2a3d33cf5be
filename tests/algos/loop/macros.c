/* FJ_FOR and its variants against serial loops. tests/packaging/loop_macros.py covers the other
 * compilers and the compile errors. */
#include <complex.h>
#include <math.h>

#include "test.h"

static const size_t lengths[] = {0, 1, 7, 8, 9, 63, 64, 65, 500, 513, 700, 1025, 4099, 300001};

static double *make_values(size_t count)
{
    double *values = test_alloc(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = ldexp(test_unit() - 0.5, (int)test_below(40));
    return values;
}

TEST(for_visits_each_index_once)
{
    fj_pool *pool = test_pool(4);
    for (size_t k = 0; k < COUNT_OF(lengths); k++) {
        size_t n = lengths[k], first = k % 2 ? SIZE_MAX - n : 3;
        unsigned char *visits = test_alloc(n + 1, 1);
        EXPECT_OK(FJ_FOR_OPTS(FJ_OPTS(.pool = pool, .grain = k % 3 * 50), i, first, first + n,
                              (visits, first), visits[i - first]++));
        for (size_t i = 0; i <= n; i++)
            EXPECT(visits[i] == (i < n), "index %zu of %zu ran %d times", i, n, visits[i]);
        free(visits);
    }
    fj_pool_destroy(pool);
}

TEST(for_2d_visits_each_point_once)
{
    fj_pool *pool = test_pool(4);
    for (size_t trial = 0; trial < test_trials(200); trial++) {
        size_t top = test_below(5), bottom = top + test_below(20);
        size_t left = test_below(5), right = left + test_below(20);
        unsigned char visits[25][25] = {};
        EXPECT_OK(FJ_FOR_2D_OPTS(FJ_OPTS(.pool = pool, .grain = test_below(30)), r, top, bottom, c,
                                 left, right, (visits), visits[r][c]++));
        for (size_t r = 0; r < 25; r++)
            for (size_t c = 0; c < 25; c++)
                EXPECT(visits[r][c] == (r >= top && r < bottom && c >= left && c < right),
                       "point (%zu, %zu) ran %d times", r, c, visits[r][c]);
    }
    fj_pool_destroy(pool);
}

TEST(reductions_match_the_serial_loop_and_include_the_initial_value)
{
    for (size_t k = 0; k < COUNT_OF(lengths); k++) {
        size_t n = lengths[k];
        double *x = make_values(n), low = 0.25, expected_low = low;
        uint64_t checksum = 5, expected_checksum = checksum;
        int16_t high = -7, expected_high = high;
        for (size_t i = 0; i < n; i++) {
            if (i % 3 == 1)
                continue;
            expected_checksum += (i + 1) * (i + 1);
            expected_low = fmin(expected_low, x[i]);
            expected_high = (int)(i % 1000) > expected_high ? (int16_t)(i % 1000) : expected_high;
        }
        EXPECT_OK(FJ_FOR_REDUCE(i, 10, 10 + n, (x), ((sum, checksum), (min, low), (max, high)), {
            size_t offset = i - 10;
            if (offset % 3 == 1)
                continue;
            checksum += (offset + 1) * (offset + 1);
            low = x[offset] < low ? x[offset] : low;
            high = (int)(offset % 1000) > high ? (int16_t)(offset % 1000) : high;
        }));
        EXPECT(checksum == expected_checksum && low == expected_low && high == expected_high,
               "wrong result at length %zu", n);
        free(x);
    }
}

TEST(reduction_accepts_each_kind_of_arithmetic_type)
{
    bool has_last = false;
    float count = 1;
    long double total = 0;
    double complex rotation = 0;
    EXPECT_OK(FJ_FOR_REDUCE(i, 0, 1000, (),
                            ((max, has_last), (sum, count), (sum, total), (sum, rotation)), {
                                has_last |= i == 999;
                                count += 1;
                                total += (long double)i;
                                rotation += 1 + 2 * I;
                            }));
    ck_assert(has_last && count == 1001 && total == 499500 && rotation == 1000 + 2000 * I);
}

TEST(min_and_max_propagate_a_nan_from_any_lane_or_block)
{
    for (size_t nan_index = 0; nan_index < 700; nan_index++) {
        double low = 0, high = 0;
        EXPECT_OK(FJ_FOR_REDUCE(i, 0, 700, (nan_index), ((min, low), (max, high)), {
            double value = i == nan_index ? NAN : (double)i - 300;
            low = value < low || isnan(value) ? value : low;
            high = value > high || isnan(value) ? value : high;
        }));
        EXPECT(isnan(low) && isnan(high), "lost the NaN at index %zu", nan_index);
    }
}

static double sum_squares(const double *x, size_t n, const fj_opts *opts)
{
    double total = 0;
    EXPECT_OK(FJ_FOR_REDUCE_OPTS(opts, i, 0, n, (x), ((sum, total)), total += x[i] * x[i]));
    return total;
}

TEST(reduction_bits_do_not_depend_on_threads_or_grain)
{
    fj_pool *pool = test_pool(7);
    for (size_t k = 0; k < COUNT_OF(lengths); k++) {
        double *x = make_values(lengths[k]);
        double expected = sum_squares(x, lengths[k], FJ_OPTS(.max_workers = 1));
        for (unsigned threads = 2; threads <= 7; threads++)
            EXPECT(sum_squares(x, lengths[k],
                               FJ_OPTS(.pool = pool, .max_workers = threads,
                                       .grain = test_below(3) * 100)) == expected,
                   "length %zu differs on %u threads", lengths[k], threads);
        free(x);
    }
    fj_pool_destroy(pool);
}

TEST(nested_loops_propagate_a_stop_and_leave_the_variable_unchanged)
{
    for (size_t failing_row = 49; failing_row <= 50; failing_row++) {
        size_t total = 3;
        int status = FJ_FOR_REDUCE(row, 0, 50, (failing_row), ((sum, total)), {
            size_t row_total = 0;
            FJ_STOP(FJ_FOR_REDUCE(column, 0, 100, (row, failing_row), ((sum, row_total)), {
                if (row == failing_row && column == 70)
                    FJ_STOP(42);
                row_total += row * column;
            }));
            total += row_total;
        });
        ck_assert_int_eq(status, failing_row < 50 ? 42 : FJ_OK);
        ck_assert_uint_eq(total, failing_row < 50 ? 3 : 3 + 1225 * 4950);
    }
}

TEST(stop_skips_the_remaining_indices)
{
    size_t visit_count = 0, *counter = &visit_count;
    ck_assert_int_eq(FJ_FOR_OPTS(FJ_OPTS(.max_workers = 1), i, 0, 1000, (counter),
                                 FJ_STOP(++*counter == 10 ? 9 : FJ_OK)),
                     9);
    ck_assert_int_eq(FJ_FOR_2D_OPTS(FJ_OPTS(.max_workers = 1), r, 0, 30, c, 0, 30, (counter),
                                    FJ_STOP(++*counter == 50 ? 8 : FJ_OK)),
                     8);
    ck_assert_uint_eq(visit_count, 50);
}

TEST(arguments_are_evaluated_once)
{
    size_t begin = 0, end = 5, opts_count = 0, total = 0;
    EXPECT_OK(FJ_FOR_OPTS((opts_count++, nullptr), i, begin++, end++, (), continue));
    EXPECT_OK(FJ_FOR_2D(r, begin++, end++, c, 0, 1, (), continue));
    EXPECT_OK(FJ_FOR_REDUCE(i, begin++, end++, (), ((sum, total)), total += i));
    ck_assert(opts_count == 1 && begin == 3 && end == 8 && total == 20);
}

TEST(invalid_ranges_are_rejected_by_name)
{
    int negative = -1, total = 0;
    EXPECT_ERROR(FJ_FOR(i, 5, 2, (), abort()), FJ_EINVAL, "FJ_FOR: begin (5)");
    EXPECT_ERROR(FJ_FOR_REDUCE(i, 0, negative, (), ((sum, total)), abort()), FJ_EINVAL,
                 "FJ_FOR_REDUCE: end - begin");
    EXPECT_ERROR(FJ_FOR_2D(r, 0, 1, c, 4, 3, (), abort()), FJ_EINVAL, "FJ_FOR_2D: begin (4)");
    EXPECT_ERROR(FJ_FOR_2D(r, 0, 1UL << 32, c, 0, 1UL << 31, (), abort()), FJ_EINVAL,
                 "4294967296 rows");
    EXPECT_ERROR(FJ_FOR_OPTS(FJ_OPTS(.flags = FJ_WRAP), i, 0, 1, (), abort()), FJ_EINVAL, "flags");
}

TEST(reduction_reports_a_failed_allocation)
{
    double total = 1;
    test_fail_allocation(0, false);
    int status = FJ_FOR_REDUCE(i, 0, 1UL << 40, (), ((sum, total)), abort());
    test_restore_allocation();
    EXPECT_ERROR(status, FJ_ENOMEM, "partial results");
    ck_assert(total == 1);
}

TEST(body_gets_the_scratch_of_its_slot)
{
    fj_pool *pool = test_pool(4);
    size_t first_use_count = 0;
    EXPECT_OK(FJ_FOR_REDUCE_OPTS(FJ_OPTS(.pool = pool, .grain = 1, .scratch_size = 8), i, 0, 10000,
                                 (), ((sum, first_use_count)), {
                                     size_t *use_count = fj_get_scratch();
                                     first_use_count += (*use_count)++ == 0;
                                 }));
    ck_assert(first_use_count >= 1 && first_use_count <= fj_slot_count(FJ_OPTS(.pool = pool)));
    fj_pool_destroy(pool);
}
