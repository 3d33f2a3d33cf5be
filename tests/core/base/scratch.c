/* Scratch memory and its huge-page mappings. */
#include "test.h"

#include <malloc.h>
#include <stdio.h>

#include "core/base/huge_pages.h"
#include "core/base/macros.h"
#include "core/base/scratch.h"

static const size_t sizes[] = {0,
                               1,
                               4096,
                               FJ_HUGE_PAGE_SIZE - 1,
                               FJ_HUGE_PAGE_SIZE,
                               5 << 20,
                               FJ_CACHED_MAPPING_SIZE - 4096,
                               FJ_CACHED_MAPPING_SIZE,
                               FJ_CACHED_MAPPING_SIZE + (3 << 20)};

/* The total size of the MADV_HUGEPAGE mappings that intersect the addresses [begin, end). */
static size_t count_advised_bytes(uintptr_t begin, uintptr_t end)
{
    FILE *file = fopen("/proc/self/smaps", "r");
    ck_assert_ptr_nonnull(file);
    size_t advised_bytes = 0;
    uintptr_t mapping_begin = 0, mapping_end = 0;
    for (char line[4096], *rest; fgets(line, sizeof line, file);) {
        uintptr_t address = strtoul(line, &rest, 16);
        if (*rest == '-') {
            mapping_begin = address;
            mapping_end = strtoul(rest + 1, nullptr, 16);
        } else if (strstr(line, "VmFlags:") && strstr(line, " hg") && mapping_begin < end &&
                   begin < mapping_end) {
            advised_bytes += mapping_end - mapping_begin;
        }
    }
    fclose(file);
    return advised_bytes;
}

TEST_ROUNDS(live_blocks_are_aligned_disjoint_and_counted, COUNT_OF(sizes))
{
    size_t size = sizes[round], initial_bytes = test_allocated_bytes();
    unsigned char *blocks[FJ_CACHED_MAPPING_COUNT + 2];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = fj_allocate_scratch(size, 1);
        EXPECT(blocks[i] && (uintptr_t)blocks[i] % FJ_CACHE_LINE == 0, "block %zu is at %p", i,
               (void *)blocks[i]);
        if (size != 0)
            blocks[i][0] = blocks[i][size - 1] = (unsigned char)i;
    }
    size_t allocated_bytes = test_allocated_bytes() - initial_bytes;
    ck_assert_uint_ge(allocated_bytes, COUNT_OF(blocks) * size);
    ck_assert_uint_le(allocated_bytes, COUNT_OF(blocks) * (size + 128));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        ck_assert(size == 0 || (blocks[i][0] == i && blocks[i][size - 1] == i));
        fj_free_scratch(blocks[i]);
    }
}

TEST(allocation_failure_returns_null_and_releases_the_mapping)
{
    ck_assert_ptr_null(fj_allocate_scratch(SIZE_MAX / 2 + 1, 2));
    ck_assert_ptr_null(fj_allocate_scratch(PTRDIFF_MAX, 1));
    void *first_mapping = fj_acquire_huge_pages(1);
    fj_release_huge_pages(first_mapping, 1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        test_fail_allocation(0, false);
        void *memory = fj_allocate_scratch(sizes[i], 1);
        ck_assert(test_restore_allocation() && !memory);
    }
    ck_assert_ptr_eq(fj_acquire_huge_pages(1), first_mapping);
}

TEST(cached_mapping_keeps_its_pages_between_calls)
{
    char *pages = fj_acquire_huge_pages(3 << 20);
    ck_assert(pages && (uintptr_t)pages % FJ_HUGE_PAGE_SIZE == 0);
    pages[1 << 20] = 42;
    fj_release_huge_pages(pages, 3 << 20);
    ck_assert_ptr_eq(fj_acquire_huge_pages(FJ_CACHED_MAPPING_SIZE), pages);
    ck_assert_int_eq(pages[1 << 20], 42);
}

TEST(large_mappings_are_cached_up_to_the_size_for_the_thread_count)
{
    for (unsigned thread_count = 40; thread_count <= 80; thread_count *= 2) {
        size_t size = thread_count * FJ_CACHED_SIZE_PER_THREAD;
        fj_extend_huge_page_cache(thread_count);
        fj_extend_huge_page_cache(1);
        /* Mapping 0 is too large for the cache, and mapping 3 finds both entries in use. */
        for (int pass = 0; pass < 2; pass++) {
            char *pages[4];
            for (size_t i = 0; i < COUNT_OF(pages); i++) {
                ck_assert_ptr_nonnull(pages[i] = fj_acquire_huge_pages(size + (i == 0)));
                ck_assert_int_eq(pages[i][size - 1], pass == 1 && (i == 1 || i == 2));
                pages[i][size - 1] = 1;
            }
            for (size_t i = 0; i < COUNT_OF(pages); i++)
                fj_release_huge_pages(pages[i], size + (i == 0));
        }
    }
}

TEST(huge_page_advice_stays_off_the_heap_and_idle_memory_is_bounded)
{
    size_t initial_bytes = count_advised_bytes(0, UINTPTR_MAX);
    void *pages = fj_acquire_huge_pages(1);
    fj_release_huge_pages(pages, 1);
    if (count_advised_bytes(0, UINTPTR_MAX) == initial_bytes)
        test_skip("/proc/self/smaps does not report MADV_HUGEPAGE");
#ifdef M_MMAP_MAX
    /* Makes the heap serve every size, and keep freed blocks. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
#endif
    void *blocks[2 * COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        ck_assert_ptr_nonnull(blocks[i] = fj_allocate_scratch(sizes[i / 2], 1));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        fj_free_scratch(blocks[i]);
    ck_assert_uint_le(count_advised_bytes(0, UINTPTR_MAX) - initial_bytes,
                      FJ_CACHED_MAPPING_COUNT * FJ_CACHED_MAPPING_SIZE);

    enum { HEAP_BYTES = 64 << 20 };
    char *heap_block = malloc(HEAP_BYTES);
    ck_assert_ptr_nonnull(heap_block);
    uintptr_t address = (uintptr_t)heap_block;
    ck_assert_uint_eq(count_advised_bytes(address, address + HEAP_BYTES), 0);
    free(heap_block);
}
