/* fj_opts.scratch_size and fj_get_scratch(). */
#include "test.h"

enum { SCRATCH_SIZE = 200, MAX_SLOTS = 512, INDEX_COUNT = 3000 };

typedef struct slot_records {
    void *addresses[MAX_SLOTS];
    size_t counts[MAX_SLOTS];
} slot_records;

static int expect_no_scratch_in_leaf(size_t, size_t, void *)
{
    return fj_get_scratch() != nullptr;
}

/* Keeps a running count in the scratch, and checks it against the count kept by slot. */
static int count_in_scratch(size_t begin, size_t end, void *ctx)
{
    slot_records *records = ctx;
    size_t *scratch = fj_get_scratch();
    unsigned slot = fj_slot();
    EXPECT(scratch && (uintptr_t)scratch % 64 == 0, "slot %u has scratch %p", slot,
           (void *)scratch);
    EXPECT(!records->addresses[slot] || records->addresses[slot] == scratch, "the scratch moved");
    records->addresses[slot] = scratch;
    for (size_t i = 0; i < SCRATCH_SIZE / sizeof *scratch; i++) {
        EXPECT(scratch[i] == records->counts[slot], "word %zu of slot %u is wrong", i, slot);
        scratch[i] += end - begin;
    }
    records->counts[slot] += end - begin;
    EXPECT_OK(fj_for_each(0, 3, expect_no_scratch_in_leaf, nullptr, nullptr));
    EXPECT(fj_get_scratch() == scratch, "a nested call changed the scratch");
    return FJ_OK;
}

TEST_ROUNDS(scratch_is_zeroed_aligned_private_and_kept_between_leaves, 4)
{
    fj_pool *pool = test_pool((unsigned[]){1, 2, 7, 64}[round]);
    for (size_t call = 0; call < 40; call++) {
        static slot_records records;
        records = (slot_records){};
        EXPECT_OK(fj_for_each(
            0, INDEX_COUNT, count_in_scratch, &records,
            FJ_OPTS(.pool = pool, .grain = call % 2 * 16, .scratch_size = SCRATCH_SIZE)));
        size_t total = 0;
        for (size_t slot = 0; slot < MAX_SLOTS; slot++)
            total += records.counts[slot];
        EXPECT(total == INDEX_COUNT && !fj_get_scratch(), "%zu indices ran", total);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static int expect_scratch_in_leaf(size_t, size_t, void *)
{
    EXPECT(fj_get_scratch(), "a leaf has no scratch");
    return FJ_OK;
}

static double count_indices(size_t begin, size_t end, void *ctx)
{
    expect_scratch_in_leaf(begin, end, ctx);
    return (double)(end - begin);
}

static int compare_integers(const void *left, const void *right, void *ctx)
{
    expect_scratch_in_leaf(0, 0, ctx);
    return *(const int *)left - *(const int *)right;
}

TEST_ROUNDS(reductions_and_comparators_have_scratch, 3)
{
    size_t count = (size_t[]){2, 700, 100000}[round];
    fj_pool *pool = test_pool(4);
    const fj_opts *opts = FJ_OPTS(.pool = pool, .scratch_size = 1);
    double sum;
    EXPECT_OK(fj_sum_with(0, count, count_indices, nullptr, &sum, opts));
    ck_assert_double_eq(sum, (double)count);
    int *keys = test_alloc(count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = (int)test_below(1000);
    EXPECT_OK(fj_sort_with(keys, count, sizeof *keys, compare_integers, nullptr, opts));
    free(keys);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(failed_scratch_allocation_returns_enomem_before_any_leaf_without_scratch)
{
    EXPECT_ERROR(
        fj_for_each(0, 9, expect_scratch_in_leaf, nullptr, FJ_OPTS(.scratch_size = SIZE_MAX)),
        FJ_ENOMEM, "scratch_size");
    fj_pool *pool = test_pool(4);
    for (size_t success_count = 0; success_count < 24; success_count++) {
        test_fail_allocation(success_count, true);
        int status = fj_for_each(0, 100000, expect_scratch_in_leaf, nullptr,
                                 FJ_OPTS(.pool = pool, .grain = 1, .scratch_size = 64));
        bool has_failed = test_restore_allocation();
        EXPECT(status == FJ_OK || (status == FJ_ENOMEM && has_failed), "status %d", status);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}
