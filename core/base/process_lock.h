/* Process-wide state: the global lock, fork() handlers, and protection from dlclose(). */
#ifndef FJ_BASE_PROCESS_LOCK_H
#define FJ_BASE_PROCESS_LOCK_H

#include <stdint.h>

/* The number of fork() calls between the first process and this one. */
extern uint32_t fj_fork_generation;

/* Installs the pthread_atfork() handlers and makes this module resident. Call it before the first
 * lock, thread or thread-exit destructor. The first call takes the dynamic loader's lock. */
void fj_initialize_process(void);

/* Held across fork(). A pool's mutex may be taken under it. A holder must not take the dynamic
 * loader's lock, because a library's constructor may call libfj. Thread cancellation is disabled
 * while it is held. */
void fj_lock_process(void);
void fj_unlock_process(void);

/* As for pthread_atfork(), but they run under the process lock. Any may be nullptr. */
typedef struct fj_fork_handlers {
    void (*before_fork)(void);
    void (*after_fork_in_parent)(void);
    void (*after_fork_in_child)(void);
    struct fj_fork_handlers *next;
} fj_fork_handlers;

/* Requires the process lock. `handlers` must be static. Repeated calls have no effect. */
void fj_register_fork_handlers(fj_fork_handlers *handlers);

#endif
