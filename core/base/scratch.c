/* Scratch memory: from the heap if small, and from huge pages if large, because faulting in base
 * pages would cost more than most algorithms spend on the memory. */
#include "core/base/scratch.h"

#include <stdckdint.h>
#include <stdlib.h>

#include "core/base/huge_pages.h"
#include "core/base/macros.h"
#include "core/base/tsan.h"

/* Stored immediately before the scratch memory. */
typedef struct scratch_header {
    /* On huge pages this block holds only the mapping's size. It lets leak checkers and heap
     * profilers, which see only malloc(), still see the allocation. */
    size_t *heap_block;
    void *pages; /* nullptr if the memory is inside heap_block */
} scratch_header;

/* Sanitizers track bounds and reuse only for heap memory. */
static bool should_use_huge_pages(size_t bytes)
{
    return bytes >= FJ_HUGE_PAGE_SIZE && !__has_feature(address_sanitizer) && !fj_is_tsan_active();
}

/* Aligns by hand, because glibc seldom reuses a block from aligned_alloc(): each of a series of
 * calls would fault in new pages. */
void *fj_allocate_scratch(size_t count, size_t size)
{
    constexpr size_t PREFIX_SIZE = sizeof(size_t) + sizeof(scratch_header);
    constexpr size_t MAX_OVERHEAD = PREFIX_SIZE + FJ_CACHE_LINE;
    size_t bytes;
    if (ckd_mul(&bytes, count, size) || bytes > PTRDIFF_MAX - MAX_OVERHEAD)
        return nullptr;
    char *pages = should_use_huge_pages(bytes) ? fj_acquire_huge_pages(bytes) : nullptr;
    size_t *heap_block = malloc(pages ? sizeof *heap_block : bytes + MAX_OVERHEAD);
    if (!heap_block) {
        if (pages)
            fj_release_huge_pages(pages, bytes);
        return nullptr;
    }
    *heap_block = bytes;
    char *memory = pages ? pages : (char *)heap_block + PREFIX_SIZE;
    memory += -(uintptr_t)memory % FJ_CACHE_LINE;
    ((scratch_header *)memory)[-1] = (scratch_header){heap_block, pages};
    return memory;
}

size_t fj_count_uncached_pages(const void *memory)
{
    scratch_header header = ((const scratch_header *)memory)[-1];
    return header.pages && !fj_is_cached_mapping(header.pages)
               ? fj_div_up(*header.heap_block, FJ_HUGE_PAGE_SIZE)
               : 0;
}

void fj_free_scratch(void *memory)
{
    if (!memory)
        return;
    scratch_header header = ((scratch_header *)memory)[-1];
    if (header.pages)
        fj_release_huge_pages(header.pages, *header.heap_block);
    free(header.heap_block);
}
