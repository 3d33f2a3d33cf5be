/* fj_for_each_2d() and fj_for_each_3d(): coverage, tile bounds and errors. */
#include "generators.h"

typedef struct iteration_space {
    fj_axis axes[3];
    _Atomic unsigned char *visit_counts; /* for each point */
    _Atomic size_t box_count;
} iteration_space;

static size_t get_length(fj_axis axis)
{
    return axis.end - axis.begin;
}

/* Whether `range` is a non-empty part of `axis`, and exactly one tile if it has tiles. */
static bool is_valid_range(fj_range range, fj_axis axis)
{
    if (range.begin < axis.begin || range.begin >= range.end || range.end > axis.end)
        return false;
    return !axis.tile || ((range.begin - axis.begin) % axis.tile == 0 &&
                          range.end - range.begin == FJ_MIN_OF(axis.tile, axis.end - range.begin));
}

static int visit_box(fj_range planes, fj_range rows, fj_range columns, void *ctx)
{
    iteration_space *space = ctx;
    const fj_axis *axes = space->axes;
    if (!is_valid_range(planes, axes[0]) || !is_valid_range(rows, axes[1]) ||
        !is_valid_range(columns, axes[2]))
        return 1;
    space->box_count++;
    for (size_t i = planes.begin - axes[0].begin; i < planes.end - axes[0].begin; i++)
        for (size_t j = rows.begin - axes[1].begin; j < rows.end - axes[1].begin; j++)
            for (size_t k = columns.begin - axes[2].begin; k < columns.end - axes[2].begin; k++)
                space->visit_counts[(i * get_length(axes[1]) + j) * get_length(axes[2]) + k]++;
    return 0;
}

static int visit_rectangle(fj_range rows, fj_range columns, void *ctx)
{
    return visit_box((fj_range){0, 1}, rows, columns, ctx);
}

static fj_axis generate_axis(void)
{
    size_t length = test_below(40), begin = test_below(4) ? test_below(9) : SIZE_MAX - length;
    size_t tile = test_below(2) ? 0 : test_below(9) ? test_random_length(50) : SIZE_MAX;
    return fj_axis_of(begin, begin + length, tile);
}

TEST_ROUNDS(boxes_cover_each_point_once_and_match_tiles, 3)
{
    fj_pool *pool = test_pool((unsigned[]){1, 4, 128}[round]);
    for (size_t trial = 0; trial < test_trials(400); trial++) {
        bool is_3d = trial % 2;
        iteration_space space = {.axes = {is_3d ? generate_axis() : fj_axis_of(0, 1, 0),
                                          generate_axis(), generate_axis()}};
        const fj_axis *axes = space.axes;
        size_t point_count = get_length(axes[0]) * get_length(axes[1]) * get_length(axes[2]);
        space.visit_counts = test_alloc(point_count, 1);
        const fj_opts *opts =
            FJ_OPTS(.pool = pool, .grain = test_random_length(point_count + 2) - 1);
        EXPECT_OK(is_3d ? fj_for_each_3d(axes[0], axes[1], axes[2], visit_box, &space, opts)
                        : fj_for_each_2d(axes[1], axes[2], visit_rectangle, &space, opts));
        for (size_t i = 0; i < point_count; i++)
            EXPECT(space.visit_counts[i] == 1, "point %zu has %d visits", i, space.visit_counts[i]);
        free((void *)space.visit_counts);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(untiled_rows_are_merged)
{
    static _Atomic unsigned char visit_counts[100 * 10];
    iteration_space space = {{{0, 1, 0}, {0, 100, 0}, {0, 10, 0}}, visit_counts, 0};
    EXPECT_OK(fj_for_each_2d(space.axes[1], space.axes[2], visit_rectangle, &space,
                             FJ_OPTS(.max_workers = 1, .grain = 250)));
    ck_assert_uint_eq(space.box_count, 4);
}

static int fail_third_call(fj_range, fj_range, void *call_count)
{
    return ++*(int *)call_count == 3 ? 5 : 0;
}

TEST(body_failure_stops_loop)
{
    int call_count = 0;
    fj_axis axis = fj_axis_of(0, 100, 2);
    ck_assert_int_eq(fj_for_each_2d(axis, axis, fail_third_call, &call_count,
                                    FJ_OPTS(.max_workers = 1, .grain = 1000)),
                     5);
    ck_assert_int_eq(call_count, 3);
}

TEST(invalid_axes_are_rejected)
{
    fj_axis valid = {0, 4, 0}, reversed = {3, 2, 0}, huge = {0, (size_t)1 << 32, 0}, empty = {};
    EXPECT_ERROR(fj_for_each_2d(valid, valid, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "body is NULL");
    EXPECT_ERROR(fj_for_each_2d(reversed, valid, visit_rectangle, nullptr, nullptr), FJ_EINVAL,
                 "fj_for_each_2d: rows.begin (3) exceeds rows.end (2)");
    EXPECT_ERROR(fj_for_each_3d(valid, huge, huge, visit_box, nullptr, nullptr), FJ_EINVAL,
                 "(4 x 4294967296 x 4294967296) exceeds PTRDIFF_MAX");
    EXPECT_ERROR(
        fj_for_each_3d(valid, valid, valid, visit_box, nullptr, FJ_OPTS(.flags = FJ_PER_ROW)),
        FJ_EINVAL, "FJ_PER_ROW");
    EXPECT_OK(fj_for_each_3d(empty, huge, huge, visit_box, nullptr, nullptr));
}
