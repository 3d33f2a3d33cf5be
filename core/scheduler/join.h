/* Keeps a pool from being freed under a thread that is about to join one of its tasks. */
#ifndef FJ_SCHEDULER_JOIN_H
#define FJ_SCHEDULER_JOIN_H

/* Returns once each thread that had seen a task unfinished holds a reference to the task's pool. */
void fj_wait_for_entering_joiners(void);

/* In a fork() child. */
void fj_reset_entering_joiners(void);

#endif
