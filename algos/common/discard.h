/* Returns a large buffer's pages to the kernel on several threads. Otherwise one thread would free
 * them all when it unmaps the buffer, which limits a sort's speed-up to about 100. */
#ifndef FJ_COMMON_DISCARD_H
#define FJ_COMMON_DISCARD_H

#include "algos/common/small_buffer.h"

int fj_discard_scratch(fj_call *call, void *memory, fj_progress_range progress);

/* After the last use of the buffer's contents. The call's progress goes to the end of `progress`.
 */
static inline int fj_discard_buffer(fj_call *call, const fj_small_buffer *buffer,
                                    fj_progress_range progress)
{
    return buffer->heap_storage ? fj_discard_scratch(call, buffer->heap_storage, progress) : FJ_OK;
}

#endif
