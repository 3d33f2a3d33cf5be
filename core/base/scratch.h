/* Temporary heap memory for one call. */
#ifndef FJ_BASE_SCRATCH_H
#define FJ_BASE_SCRATCH_H

#include <stddef.h>

/* Uninitialized, aligned to a cache line, and on huge pages if large. Returns nullptr if the
 * allocation fails or count * size overflows. */
void *fj_allocate_scratch(size_t count, size_t size);

/* The number of huge pages, from `memory` on, that fj_free_scratch() will unmap. */
size_t fj_count_uncached_pages(const void *memory);

/* Accepts nullptr. */
void fj_free_scratch(void *memory);

#endif
