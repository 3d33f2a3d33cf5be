/* The process's list of pools, which a fork() child resets. Both require the process lock. */
#ifndef FJ_SCHEDULER_ATFORK_H
#define FJ_SCHEDULER_ATFORK_H

#include <fj/opts.h>

#include "core/base/process_lock.h"

void fj_register_pool(fj_pool *pool);
void fj_unregister_pool(fj_pool *pool);

#endif
