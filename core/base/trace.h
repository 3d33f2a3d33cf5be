/* The hooks through which the scheduler records trace events. */
#ifndef FJ_BASE_TRACE_H
#define FJ_BASE_TRACE_H

#include <stdatomic.h>

#include "core/base/clock.h"
#include "core/base/macros.h"

/* Each comment gives the meaning of the event's arguments `name`, `first` and `second`. */
typedef enum {
    FJ_EVENT_LEAF,  /* the call's name, and the leaf's begin and end */
    FJ_EVENT_TASK,  /* first: the task's function */
    FJ_EVENT_STEAL, /* no duration; first: 1 for a task, 0 for a loop's subrange */
    FJ_EVENT_SLEEP, /* a parked worker */
    FJ_EVENT_JOIN,  /* a thread that sleeps in a join */
    FJ_EVENT_BLOCK  /* first: the blocking function */
} fj_event_kind;

extern atomic_bool fj_tracing;

/* Records an event that ends now. `name` must outlive the trace. */
[[gnu::cold]] void fj_trace_record(uint64_t start_ns, fj_event_kind kind, const char *name,
                                   uint64_t first, uint64_t second);

static inline bool fj_is_tracing(void)
{
    return FJ_UNLIKELY(atomic_load_explicit(&fj_tracing, memory_order_relaxed));
}

/* Returns the start_ns for fj_trace_end(), which is 0 if no trace is running. */
static inline uint64_t fj_trace_begin(void)
{
    return fj_is_tracing() ? fj_get_monotonic_ns() : 0;
}

static inline void fj_trace_end(uint64_t start_ns, fj_event_kind kind, const char *name,
                                uint64_t first, uint64_t second)
{
    if (FJ_UNLIKELY(start_ns != 0))
        fj_trace_record(start_ns, kind, name, first, second);
}

#endif
