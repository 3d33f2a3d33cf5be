/* The operations of algos/simd/, on each tier and for each lane width. */
#include "checks.h"
#include "test.h"

#include <sys/mman.h>
#include <unistd.h>

#include "algos/common/dispatch.h"
#include "algos/simd/stream.h"

FJ_KERNEL_TABLE(simd_checks, FJ_SIGNED_TYPES);

static void run_check(check_id check)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(nullptr, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pages, MAP_FAILED);
    ck_assert_int_eq(mprotect(pages + page_bytes, page_bytes, PROT_NONE), 0);
    const fj_type types[] = {FJ_I8, FJ_I16, FJ_I32, FJ_I64};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (size_t trial = 0; trial < test_trials(3000); trial++)
            FJ_KERNELS(simd_checks, types[i])->run[check](pages + page_bytes);
    munmap(pages, 2 * page_bytes);
}

TEST_TIERS(min_and_max_match_scalar_oracle)
{
    run_check(CHECK_MIN_MAX);
}

TEST_TIERS(comparisons_match_scalar_oracle)
{
    run_check(CHECK_COMPARISONS);
}

TEST_TIERS(masked_loads_and_stores_match_scalar_oracle)
{
    run_check(CHECK_MASKED_ACCESS);
}

TEST_TIERS(compress_and_partition_match_scalar_oracle)
{
    run_check(CHECK_COMPRESSION);
}

TEST_TIERS(shuffles_match_scalar_oracle)
{
    run_check(CHECK_SHUFFLES);
}

TEST_TIERS(integer_arithmetic_matches_scalar_oracle)
{
    run_check(CHECK_INTEGER_ARITHMETIC);
}

TEST_TIERS(double_arithmetic_matches_scalar_oracle)
{
    run_check(CHECK_DOUBLE_ARITHMETIC);
}

TEST_TIERS(sorting_networks_match_scalar_oracle)
{
    run_check(CHECK_SORTING_NETWORKS);
}

TEST(stream_store_writes_exactly_its_range_at_any_alignment)
{
    for (size_t offset = 0; offset < 32; offset++) {
        for (size_t byte_count = 8; byte_count <= 64; byte_count += 8) {
            alignas(STREAM_ALIGNMENT) char actual[128] = {};
            char source[64], expected[128] = {};
            test_fill_random(source, sizeof source);
            memcpy(expected + offset, source, byte_count);
            stream_store(actual + offset, source, byte_count);
            stream_fence();
            EXPECT(memcmp(actual, expected, sizeof actual) == 0, "%zu bytes at offset %zu",
                   byte_count, offset);
        }
    }
}
