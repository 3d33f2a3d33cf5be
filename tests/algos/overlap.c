/* Aliasing tests against an oracle that counts references to each byte. */
#include "generators.h"

#include "algos/common/overlap.h"

enum { MEMORY_SIZE = 1024 };
static char memory[MEMORY_SIZE];

static fj_array create_random_view(void)
{
    return fj_array_2d(memory + MEMORY_SIZE / 2 - 20 + test_below(40), 1 + test_below(4),
                       test_below(5), test_random_type(), (ptrdiff_t)test_below(129) - 64,
                       (ptrdiff_t)test_below(49) - 24);
}

/* Adds one for each element that covers a byte, and returns the maximum count. */
static int count_references(const fj_array *view, char *counts)
{
    int max_count = 0;
    for (size_t i = 0; i < fj_view_get_count(view); i++)
        for (size_t byte = 0; byte < fj_get_type_size(view->type); byte++) {
            int count = ++counts[(char *)fj_view_get_address(view, i) - memory + byte];
            max_count = FJ_MAX_OF(max_count, count);
        }
    return max_count;
}

TEST(overlap_matches_byte_counting_oracle)
{
    for (int trial = 0; trial < 100000; trial++) {
        fj_array a = create_random_view(), b = create_random_view();
        char a_counts[MEMORY_SIZE] = {}, b_counts[MEMORY_SIZE] = {};
        int max_count = count_references(&a, a_counts);
        count_references(&b, b_counts);
        bool is_shared = false;
        for (size_t i = 0; i < MEMORY_SIZE; i++)
            is_shared |= a_counts[i] && b_counts[i];
        EXPECT(fj_views_overlap(&a, &b) == is_shared, "two views, trial %d", trial);
        EXPECT(a.columns == 0 || fj_view_overlaps_itself(&a) == (max_count > 1), "trial %d", trial);
    }
}

TEST(interleaved_views_are_proved_disjoint_in_constant_time)
{
    size_t huge_count = (size_t)1 << 40;
    fj_array price = fj_array_strided(memory, huge_count, FJ_F64, 24);
    fj_array total = fj_array_strided(memory + 8, huge_count, FJ_F64, 24);
    ck_assert(!fj_views_overlap(&price, &total));
    fj_array left = fj_array_2d(memory, huge_count, 50, FJ_U8, 100, 1);
    fj_array right = fj_array_2d(memory + 50, huge_count, 50, FJ_U8, 100, 1);
    ck_assert(!fj_views_overlap(&left, &right));
}
