/* Per-thread heap memory, for state that does not fit the budget of FJ_THREAD_LOCAL. */
#ifndef FJ_BASE_THREAD_STORAGE_H
#define FJ_BASE_THREAD_STORAGE_H

#include <stddef.h>

/* Points the thread-local `*pointer` at `size` zero bytes, and returns it. At thread exit the
 * memory is freed and `*pointer` is reset. Returns nullptr if the allocation fails. */
[[gnu::cold]] void *fj_allocate_thread_storage(void **pointer, size_t size);

#endif
