/* Small buffers, arenas and per-slot accumulators. */
#include "generators.h"

#include "algos/common/combinable.h"
#include "algos/common/discard.h"

TEST(small_buffer_allocates_only_above_its_capacity)
{
    FJ_SMALL_BUFFER(fitting, 256);
    FJ_SMALL_BUFFER(exceeding, 256);
    FJ_SMALL_BUFFER(overflowing, 256);
    size_t initial_bytes = test_allocated_bytes();
    EXPECT(fj_small_buffer_allocate(&fitting, 32, 8) && test_allocated_bytes() == initial_bytes,
           "256 bytes came from the heap");
    EXPECT(fj_small_buffer_allocate(&exceeding, 257, 1) && test_allocated_bytes() > initial_bytes,
           "257 bytes came from the stack");
    ck_assert_ptr_null(fj_small_buffer_allocate(&overflowing, SIZE_MAX / 2 + 1, 2));
}

TEST(arena_separates_arrays_by_cache_line_and_detects_overflow)
{
    FJ_HEAP_BUFFER(buffer);
    fj_arena arena = {};
    ck_assert_ptr_null(fj_arena_allocate(&arena, 65, 1));
    ck_assert_ptr_null(fj_arena_allocate(&arena, 8, 8));
    ck_assert_uint_eq(arena.size, 192);
    ck_assert(fj_arena_reserve(&arena, &buffer));
    char *first = fj_arena_allocate(&arena, 65, 1), *second = fj_arena_allocate(&arena, 8, 8);
    ck_assert((uintptr_t)first % FJ_CACHE_LINE == 0 && second == first + 128);

    FJ_SMALL_BUFFER(overflowing, 256);
    arena = (fj_arena){};
    fj_arena_allocate(&arena, SIZE_MAX / 2 + 1, 2);
    fj_arena_allocate(&arena, 1, 1);
    ck_assert(!fj_arena_reserve(&arena, &overflowing));
}

static int count_indices(size_t begin, size_t end, void *combinable)
{
    *(size_t *)fj_combinable_get_local(combinable) += end - begin;
    return FJ_OK;
}

static void add_count(void *total, const void *count)
{
    *(size_t *)total += *(const size_t *)count;
}

TEST_ROUNDS(combinable_merges_every_slot, 8)
{
    fj_opts opts = test_random_opts(0);
    FJ_SCOPED_CALL call;
    EXPECT_OK(fj_call_begin(&call, "fj_example", &opts, 0));
    FJ_SMALL_BUFFER(buffer, FJ_CACHE_LINE);
    fj_combinable counts;
    fj_job job = {.end = 1000000, .leaf = count_indices, .ctx = &counts, .cost_ns = 5};
    size_t total = 0;
    ck_assert(fj_combinable_init(&counts, &buffer, &call, &job, &total, sizeof total));
    EXPECT_OK(fj_run(&call, &job));
    fj_combinable_merge(&counts, &total, add_count);
    ck_assert_uint_eq(total, job.end);
}

TEST_ROUNDS(discard_frees_exactly_the_pages_of_an_uncached_mapping, 2)
{
    size_t page_count = round == 0 ? 3 : 100;
    FJ_SCOPED_CALL call;
    EXPECT_OK(fj_call_begin(&call, "test", nullptr, 0));
    FJ_HEAP_BUFFER(buffer);
    FJ_HEAP_BUFFER(neighbor);
    char *memory = fj_small_buffer_allocate(&buffer, page_count, FJ_HUGE_PAGE_SIZE);
    char *other = fj_small_buffer_allocate(&neighbor, page_count, FJ_HUGE_PAGE_SIZE);
    bool is_uncached = round == 1 && !__has_feature(address_sanitizer) && !fj_is_tsan_active();
    size_t offsets[] = {0, 40 * page_count / 100 * FJ_HUGE_PAGE_SIZE,
                        page_count * FJ_HUGE_PAGE_SIZE - 1};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        memory[offsets[i]] = other[offsets[i]] = 1;
    EXPECT_OK(fj_discard_buffer(&call, &buffer, (fj_progress_range){}));
    ck_assert_uint_eq(fj_count_uncached_pages(memory), is_uncached ? page_count : 0);
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        ck_assert(memory[offsets[i]] == !is_uncached && other[offsets[i]] == 1);
}
