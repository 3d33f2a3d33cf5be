/* What completers, scopes and their waiters share. */
#ifndef FJ_SCHEDULER_COMPLETER_INTERNAL_H
#define FJ_SCHEDULER_COMPLETER_INTERNAL_H

#include "core/scheduler/pool_internal.h"

/* Checks the options, enters their pool, and makes `root` accept children. This thread must then
 * call fj_tree_await() and fj_leave_pool(), unless it fails. */
int fj_tree_begin(fj_completer *root, fj_pool_context *storage, const fj_opts *opts,
                  const char *function);

/* Records the tree's first failure. */
void fj_tree_fail(fj_completer *root, fj_failure failure);

/* 0 while the tree's tasks may start, else the reason why not. */
fj_failure fj_tree_get_failure(const fj_completer *root);

/* As fj_completer_arrive(), but an exception from a completion hook stays deferred. */
void fj_tree_arrive(fj_completer *self, fj_failure failure);

/* Queues a child that its parent already counts. It may resume an exception. */
void fj_tree_enqueue(fj_completer *child);

/* Helps until the root completes, and returns its result. */
fj_failure fj_tree_await(fj_completer *root);

/* Whether this fork() child has queued or running tasks in a tree that its parent began. */
bool fj_tree_has_tasks_of_child(const fj_completer *root);

#endif
