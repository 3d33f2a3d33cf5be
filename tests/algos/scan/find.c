/* fj_find_first(): its result, its bound on wasted work, and its errors. */
#include "generators.h"

/* The matches are first_match + k * period. */
typedef struct periodic_matches {
    size_t first_match, period;
    _Atomic size_t searched_count;
} periodic_matches;

static size_t search_range(size_t begin, size_t end, void *ctx)
{
    periodic_matches *matches = ctx;
    matches->searched_count += end - begin;
    size_t i = begin;
    while (i < end &&
           (i < matches->first_match || (i - matches->first_match) % matches->period != 0))
        i++;
    return i;
}

TEST_ROUNDS(find_first_returns_lowest_match, 3)
{
    fj_pool *pool = test_pool((unsigned[]){1, 4, 128}[round]);
    for (int i = 0; i < 300; i++) {
        size_t count = test_random_length(300000) - 1;
        size_t begin = i % 2 ? SIZE_MAX - count : test_below(9);
        periodic_matches matches = {begin + (i % 5 ? test_below(count + 1) : count),
                                    test_random_length(9999), 0};
        size_t index, grain = test_below(2) ? 0 : 1 + count / 1000;
        EXPECT_OK(fj_find_first(begin, begin + count, search_range, &matches, &index,
                                FJ_OPTS(.pool = pool, .grain = grain)));
        ck_assert_uint_eq(index, matches.first_match);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(work_is_bounded_by_match_index)
{
    periodic_matches matches = {123456, 1, 0};
    size_t index;
    EXPECT_OK(
        fj_find_first(0, PTRDIFF_MAX, search_range, &matches, &index, FJ_OPTS(.grain = 1000)));
    ck_assert_uint_eq(index, matches.first_match);
    ck_assert_uint_le(matches.searched_count, matches.first_match + 1000 * fj_slot_count(nullptr));
}

TEST(invalid_search_arguments_are_rejected)
{
    size_t index = 77;
    fj_cancel token = {};
    fj_cancel_request(&token);
    EXPECT_ERROR(fj_find_first(2, 1, search_range, nullptr, &index, nullptr), FJ_EINVAL, "begin");
    EXPECT_ERROR(fj_find_first(0, 1, nullptr, nullptr, &index, nullptr), FJ_EINVAL,
                 "search is NULL");
    EXPECT_ERROR(fj_find_first(0, 1, search_range, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "index is NULL");
    EXPECT_ERROR(fj_find_first(0, 1, search_range, nullptr, &index, FJ_OPTS(.cancel = &token)),
                 FJ_ECANCELED, "fj_find_first");
    ck_assert_uint_eq(index, 77);
}
