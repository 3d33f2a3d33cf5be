/* Memory on transparent huge pages, in mappings that libfj owns. MADV_HUGEPAGE cannot be undone, so
 * it must never be applied to the application's heap. */
#ifndef FJ_BASE_HUGE_PAGES_H
#define FJ_BASE_HUGE_PAGES_H

#include <stddef.h>

constexpr size_t FJ_HUGE_PAGE_SIZE = 2 << 20;

/* Writable bytes before each mapping, on base pages, so that writing a header does not make one
 * thread fault in a huge page while the others wait. A multiple of every base page size. */
constexpr size_t FJ_HUGE_PAGE_PREFIX_SIZE = 64 << 10;

/* A request of up to FJ_CACHED_MAPPING_SIZE bytes reuses one of FJ_CACHED_MAPPING_COUNT mappings,
 * so a repeated call takes no page faults. They stay resident when idle. */
constexpr size_t FJ_CACHED_MAPPING_SIZE = 32 << 20;
constexpr size_t FJ_CACHED_MAPPING_COUNT = 4;

/* Lets two more mappings be cached, of FJ_CACHED_SIZE_PER_THREAD bytes for each of thread_count
 * threads. Unmapping is serial, so it would dominate a call on many threads. */
constexpr size_t FJ_CACHED_SIZE_PER_THREAD = 1 << 20;
void fj_extend_huge_page_cache(unsigned thread_count);

/* Returns `size` uninitialized bytes, aligned to a huge page. Returns nullptr if mmap() fails, or
 * if `size` fits FJ_CACHED_MAPPING_SIZE and all such mappings are in use. `size` must not exceed
 * PTRDIFF_MAX. */
void *fj_acquire_huge_pages(size_t size);

/* Whether the result of fj_acquire_huge_pages() stays mapped after it is released. */
bool fj_is_cached_mapping(const void *pages);

/* `size` is the value that was passed to fj_acquire_huge_pages(). */
void fj_release_huge_pages(void *pages, size_t size);

#endif
