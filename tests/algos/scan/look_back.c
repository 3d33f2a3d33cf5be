/* Decoupled look-back with a stalled thread, with many rounds, and without memory. */
#include "algos/scan/look_back.h"

#include <unistd.h>

#include "generators.h"

enum { BLOCK_COUNT = 40, STALLED_BLOCK = 3 };

typedef struct stalled_scan {
    fj_look_back table;
    uint64_t carries[BLOCK_COUNT];
    _Atomic size_t finished_count;
} stalled_scan;

/* Neither commutative nor associative, so only a left-to-right order gives the expected carry. */
static uint64_t append_total(uint64_t carry, uint64_t total)
{
    return carry * 31 + total;
}

/* The total of a block is its index. */
static bool add_total(void *, size_t block, void *carry, const void *total)
{
    *(uint64_t *)carry = append_total(*(uint64_t *)carry, total ? *(const uint64_t *)total : block);
    return true;
}

static int scan_block(size_t block, size_t, void *ctx)
{
    stalled_scan *scan = ctx;
    while (block == STALLED_BLOCK && scan->finished_count != BLOCK_COUNT - 1)
        usleep(100);
    *(uint64_t *)fj_get_block_total(&scan->table, block) = block;
    fj_publish_block(&scan->table, block, FJ_BLOCK_HAS_TOTAL);
    int status = fj_look_back_for_carry(&scan->table, 0, block, &scan->carries[block]);
    *(uint64_t *)fj_get_block_prefix(&scan->table, block) =
        append_total(scan->carries[block], block);
    fj_publish_block(&scan->table, block, FJ_BLOCK_HAS_PREFIX);
    scan->finished_count++;
    return status;
}

static void run_stalled_scan(stalled_scan *scan, uint64_t *carry, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    EXPECT_OK(fj_call_begin(&call, "test", opts, 0));
    scan->table =
        (fj_look_back){&call, carry, sizeof *carry, sizeof *carry, add_total, .has_fallback = true};
    FJ_HEAP_BUFFER(buffer);
    ck_assert(fj_look_back_allocate(&scan->table, &buffer, BLOCK_COUNT, 1));
    EXPECT_OK(fj_look_back_run(
        &scan->table,
        (fj_job){.end = BLOCK_COUNT, .leaf = scan_block, .ctx = scan, .block = 1, .grain = 1}));
}

TEST(later_blocks_finish_while_one_is_stalled)
{
    fj_pool *pool = test_pool(4);
    stalled_scan scan = {};
    uint64_t carry = 7, expected = carry;
    run_stalled_scan(&scan, &carry, FJ_OPTS(.pool = pool));
    for (size_t block = 0; block < BLOCK_COUNT; expected = append_total(expected, block++))
        ck_assert_uint_eq(scan.carries[block], expected);
    ck_assert_uint_eq(carry, expected);
    EXPECT_OK(fj_pool_destroy(pool));
}

enum { COUNT = 1 << 20 };

/* The shortest blocks of a scan, a segmented scan or an in-place filter. */
static void check_short_blocks(int call_index, uint32_t *values, fj_pool *pool)
{
    fj_array ones = FJ_STRIDED(&(uint32_t){1}, COUNT, 0), out = FJ_ARRAY(values, COUNT);
    const fj_opts *opts = FJ_OPTS(.pool = pool, .grain = 1);
    size_t kept_count;
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i % 2 ? 0 : (uint32_t)i / 2 + 1;
    if (call_index == 0)
        EXPECT_OK(fj_scan(ones, FJ_SUM, out, opts));
    else if (call_index == 1)
        EXPECT_OK(fj_scan_segments(ones, FJ_ARRAY(((int[]){0, COUNT}), 2), FJ_SUM, out, opts));
    else
        EXPECT_OK(fj_filter(out, out, out, &kept_count, opts));
    for (size_t i = 0; i < (call_index == 2 ? COUNT / 2 : COUNT); i++)
        EXPECT(values[i] == i + 1, "values[%zu] is %u", i, values[i]);
}

/* With far more threads than cores, some are descheduled while they own a block. */
TEST(in_place_calls_survive_oversubscription)
{
    fj_pool *pool = test_pool(32);
    uint32_t *values = test_alloc(COUNT, sizeof *values);
    uint8_t *mask = test_alloc(COUNT, 1);
    fj_array view = FJ_ARRAY(values, COUNT);
    const fj_opts *opts = FJ_OPTS(.pool = pool, .grain = 4096);
    for (size_t trial = 0; trial < test_trials(15); trial++) {
        size_t period = test_random_length(5000) + 1, kept_count;
        for (size_t i = 0; i < COUNT; i++) {
            values[i] = 1;
            mask[i] = (i + 1) % period != 0;
        }
        EXPECT_OK(fj_scan(view, FJ_SUM, view, opts));
        EXPECT_OK(fj_filter(view, FJ_ARRAY(mask, COUNT), view, &kept_count, opts));
        ck_assert_uint_eq(kept_count, COUNT - COUNT / period);
        for (size_t i = 0; i < kept_count; i++)
            EXPECT(values[i] == i + 1 + i / (period - 1), "values[%zu] is %u", i, values[i]);
    }
    free(values);
    free(mask);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST_ROUNDS(descriptors_are_reused_and_optional, 3)
{
    fj_pool *pool = test_pool(2);
    uint32_t *values = test_alloc(COUNT, sizeof *values);
    check_short_blocks(round, values, pool);
    size_t allocated_bytes = test_allocated_bytes();
    check_short_blocks(round % 2, values, pool);
    ck_assert_uint_lt(test_allocated_bytes() - allocated_bytes, 2 * 300000);

    /* The table, and then the buffers of the filter. */
    for (size_t success_count = 0; success_count < 2; success_count++) {
        test_fail_allocation(success_count, true);
        check_short_blocks(round, values, pool);
        ck_assert(test_restore_allocation() || success_count != 0);
    }
    free(values);
    EXPECT_OK(fj_pool_destroy(pool));
}
