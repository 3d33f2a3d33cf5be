/* Anonymous huge-page mappings, with a small cache. It never blocks, so it is safe in a
 * fork() child, which at worst finds some entries permanently in use. */
#include "core/base/huge_pages.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "core/base/macros.h"

enum { LARGE_MAPPING_COUNT = 2, ENTRY_COUNT = FJ_CACHED_MAPPING_COUNT + LARGE_MAPPING_COUNT };

typedef struct cache_entry {
    atomic_bool is_in_use;
    _Atomic(void *) pages; /* nullptr until first use */
    size_t size;           /* of `pages`; guarded by is_in_use */
} cache_entry;

/* The large mappings come last. */
static cache_entry cache[ENTRY_COUNT];
static atomic_size_t large_mapping_size;

static size_t get_mapping_size(size_t size)
{
    return fj_div_up(size, FJ_HUGE_PAGE_SIZE) * FJ_HUGE_PAGE_SIZE;
}

/* mmap() aligns only to a base page, so map one huge page more and trim both ends. */
static void *map_huge_pages(size_t mapping_size)
{
    char *mapping = mmap(nullptr, FJ_HUGE_PAGE_PREFIX_SIZE + mapping_size + FJ_HUGE_PAGE_SIZE,
                         PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return nullptr;
    size_t padding = -((uintptr_t)mapping + FJ_HUGE_PAGE_PREFIX_SIZE) % FJ_HUGE_PAGE_SIZE;
    char *pages = mapping + padding + FJ_HUGE_PAGE_PREFIX_SIZE;
    if (padding != 0)
        munmap(mapping, padding);
    munmap(pages + mapping_size, FJ_HUGE_PAGE_SIZE - padding);
    madvise(pages, mapping_size, MADV_HUGEPAGE);
    return pages;
}

static void unmap_huge_pages(char *pages, size_t mapping_size)
{
    munmap(pages - FJ_HUGE_PAGE_PREFIX_SIZE, FJ_HUGE_PAGE_PREFIX_SIZE + mapping_size);
}

static void replace_mapping(cache_entry *entry, size_t mapping_size)
{
    /* The address must leave the entry before munmap() lets another thread map it. */
    void *pages = atomic_exchange(&entry->pages, nullptr);
    if (pages)
        unmap_huge_pages(pages, entry->size);
    entry->pages = pages = map_huge_pages(mapping_size);
    entry->size = pages ? mapping_size : 0;
}

/* Lowest index first, so that the fewest mappings become resident. */
static void *acquire_entry(cache_entry *entries, size_t entry_count, size_t mapping_size)
{
    for (cache_entry *entry = entries; entry < entries + entry_count; entry++) {
        /* The exchange pairs with the store in fj_release_huge_pages(). */
        if (entry->is_in_use || atomic_exchange(&entry->is_in_use, true))
            continue;
        if (entry->size < mapping_size)
            replace_mapping(entry, mapping_size);
        void *pages = entry->pages;
        if (!pages)
            entry->is_in_use = false;
        return pages;
    }
    return nullptr;
}

void fj_extend_huge_page_cache(unsigned thread_count)
{
    size_t size = get_mapping_size(thread_count * FJ_CACHED_SIZE_PER_THREAD);
    size_t previous = large_mapping_size;
    while (previous < size && !atomic_compare_exchange_weak(&large_mapping_size, &previous, size)) {
    }
}

void *fj_acquire_huge_pages(size_t size)
{
    if (size <= FJ_CACHED_MAPPING_SIZE)
        return acquire_entry(cache, FJ_CACHED_MAPPING_COUNT, FJ_CACHED_MAPPING_SIZE);
    size_t mapping_size = large_mapping_size;
    void *pages = size <= mapping_size ? acquire_entry(cache + FJ_CACHED_MAPPING_COUNT,
                                                       LARGE_MAPPING_COUNT, mapping_size)
                                       : nullptr;
    return pages ? pages : map_huge_pages(get_mapping_size(size));
}

static cache_entry *find_entry(const void *pages)
{
    for (cache_entry *entry = cache; entry < cache + ENTRY_COUNT; entry++)
        if (entry->pages == pages)
            return entry;
    return nullptr;
}

bool fj_is_cached_mapping(const void *pages)
{
    return find_entry(pages);
}

void fj_release_huge_pages(void *pages, size_t size)
{
    cache_entry *entry = find_entry(pages);
    if (entry)
        entry->is_in_use = false;
    else
        unmap_huge_pages(pages, get_mapping_size(size));
}
