/* Zero-filling of a table, in parallel if it is large. */
#ifndef FJ_COMMON_CLEAR_H
#define FJ_COMMON_CLEAR_H

#include <string.h>

#include "core/engine.h"

int fj_clear_in_parallel(fj_call *call, void *table, size_t size, fj_progress_range progress);

/* `size` is in bytes. The call's progress stays at the start of `progress`. */
static inline int fj_clear_table(fj_call *call, void *table, size_t size,
                                 fj_progress_range progress)
{
    enum { MAX_SERIAL_SIZE = 256 << 10 };
    if (size > MAX_SERIAL_SIZE)
        return fj_clear_in_parallel(call, table, size, progress);
    memset(table, 0, size);
    return FJ_OK;
}

#endif
