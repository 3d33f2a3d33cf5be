/** @file
 * Recording what each thread does, as Chrome trace JSON that Perfetto opens. Setting `FJ_TRACE` to
 * a path records a whole run. */
#ifndef FJ_TRACE_H
#define FJ_TRACE_H

#include <fj/base.h>

/** Starts recording leaves, tasks, steals, sleeps and blocking. Each thread keeps its first
 * @p events_per_thread events (0: 65,536, at 48 bytes each), and the file counts those it dropped.
 * Returns #FJ_EINVAL if @p path cannot be written or a trace is already running. */
FJ_API int fj_trace_start(const char *path, size_t events_per_thread);

/** Stops recording and writes the file, as exit does for a trace that is still running. Returns
 * #FJ_EINVAL if there is no trace, or if writing fails. */
FJ_API int fj_trace_stop(void);

#endif
