/* The linker sends the allocations of the library and the tests through here. */
#include "test.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_bool armed, fails_from_then_on, has_failed;
static atomic_long successes_left;
static atomic_size_t allocated_bytes;

void test_fail_allocation(size_t successes, bool lasting)
{
    successes_left = (long)successes;
    fails_from_then_on = lasting;
    has_failed = false;
    armed = true;
}

bool test_restore_allocation(void)
{
    armed = false;
    return has_failed;
}

size_t test_allocated_bytes(void)
{
    return allocated_bytes;
}

static bool grants(size_t bytes)
{
    if (atomic_load_explicit(&armed, memory_order_relaxed)) {
        long left = successes_left--;
        if (left == 0 || (left < 0 && fails_from_then_on)) {
            has_failed = true;
            errno = ENOMEM;
            return false;
        }
    }
    /* Relaxed, so that it hides no race from ThreadSanitizer. */
    atomic_fetch_add_explicit(&allocated_bytes, bytes, memory_order_relaxed);
    return true;
}

void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__real_realloc");
void *real_aligned(size_t alignment, size_t size) __asm__("__real_aligned_alloc");
void *watched_malloc(size_t size) __asm__("__wrap_malloc");
void *watched_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *watched_realloc(void *memory, size_t size) __asm__("__wrap_realloc");
void *watched_aligned(size_t alignment, size_t size) __asm__("__wrap_aligned_alloc");

void *watched_malloc(size_t size)
{
    return grants(size) ? real_malloc(size) : nullptr;
}

void *watched_calloc(size_t count, size_t size)
{
    return grants(count * size) ? real_calloc(count, size) : nullptr;
}

void *watched_realloc(void *memory, size_t size)
{
    return grants(size) ? real_realloc(memory, size) : nullptr;
}

void *watched_aligned(size_t alignment, size_t size)
{
    return grants(size) ? real_aligned(alignment, size) : nullptr;
}

void *real_acquire_huge_pages(size_t size) __asm__("__real_fj_acquire_huge_pages");
void *count_huge_pages(size_t size) __asm__("__wrap_fj_acquire_huge_pages");

/* Only counts. Scratch memory on huge pages also calls malloc(), which injects the failures. */
void *count_huge_pages(size_t size)
{
    void *pages = real_acquire_huge_pages(size);
    if (pages)
        atomic_fetch_add_explicit(&allocated_bytes, size, memory_order_relaxed);
    return pages;
}
