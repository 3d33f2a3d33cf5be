/** @file
 * libfj: parallel histogram, for-each, reduce, scan and sort on a work-stealing pool.
 *
 * Any call may be made from any thread, and from inside a task or a loop body. It returns #FJ_OK, a
 * library code, or the first nonzero value that a callback returned. Arguments are checked before
 * anything is written. Results are bitwise reproducible across thread counts, schedules and CPUs.
 */
#ifndef FJ_H
#define FJ_H

#include <fj/array.h>
#include <fj/completer.h>
#include <fj/histogram.h>
#include <fj/index.h>
#include <fj/keys.h>
#include <fj/loop.h>
#include <fj/loop_macros.h>
#include <fj/mpi_support.h>
#include <fj/pool.h>
#include <fj/reduce.h>
#include <fj/scan.h>
#include <fj/sort.h>
#include <fj/stats.h>
#include <fj/task.h>
#include <fj/trace.h>

#endif
