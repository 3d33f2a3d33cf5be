/* The part of a thread's parallel-loop state that the layers below and above loop/ use. */
#ifndef FJ_BASE_PARTICIPANT_H
#define FJ_BASE_PARTICIPANT_H

#include "core/base/macros.h"

typedef struct fj_loop_participant {
    unsigned slot;
    /* Called before the thread blocks inside a leaf, so that another thread joins the loop. */
    void (*request_compensation)(struct fj_loop_participant *self);
} fj_loop_participant;

/* For the parallel loop whose leaf this thread is running. nullptr in a serial job, in a task and
 * outside libfj, where the slot is 0. */
extern FJ_THREAD_LOCAL fj_loop_participant *fj_current_participant;

/* The result of fj_get_scratch(). */
extern FJ_THREAD_LOCAL void *fj_current_scratch;

#endif
