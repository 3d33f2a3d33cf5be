/* Writes trace events in the Chrome Trace Event format. */
#ifndef FJ_BASE_TRACE_JSON_H
#define FJ_BASE_TRACE_JSON_H

#include <stdio.h>
#include <sys/types.h>

#include "core/base/trace.h"

/* `first` and `second` are the arguments that fj_event_kind describes. */
typedef struct fj_trace_event {
    uint64_t start_ns, end_ns, first, second;
    const char *name;
    fj_event_kind kind;
} fj_trace_event;

/* A file is one header, any number of thread names and events, and one footer. */
void fj_write_trace_header(FILE *file);
void fj_write_thread_name(FILE *file, pid_t tid, const char *name);
/* Timestamps are relative to `origin_ns`. */
void fj_write_trace_event(FILE *file, pid_t tid, const fj_trace_event *event, uint64_t origin_ns);
void fj_write_trace_footer(FILE *file, uint64_t dropped_count);

#endif
