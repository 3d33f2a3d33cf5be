/* Records trace events in bounded per-thread buffers, and writes them when the trace stops. */
#include "core/base/trace.h"

#include <fj/trace.h>

#include <pthread.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/cancellation.h"
#include "core/base/env.h"
#include "core/base/process_lock.h"
#include "core/base/spin_lock.h"
#include "core/base/status.h"
#include "core/base/trace_json.h"
#include "core/base/tsan.h"

enum { DEFAULT_MAX_EVENTS = 1 << 16, INITIAL_CAPACITY = 256 };

/* Owned by its thread until that exits, and by the trace while is_registered. The last frees it. */
typedef struct event_buffer {
    struct event_buffer *next;
    fj_spin_lock lock; /* guards the rest against fj_trace_stop() */
    bool is_registered, has_thread_exited;
    fj_trace_event *events;
    size_t event_count, capacity, max_events;
    uint64_t dropped_count;
    pid_t tid;
    char thread_name[16];
} event_buffer;

atomic_bool fj_tracing;

/* Guards `trace`. A holder that does I/O must disable cancellation. */
static pthread_mutex_t trace_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    FILE *file;
    event_buffer *buffers;
    size_t max_events;
    uint64_t start_ns;
    uint64_t dropped_count; /* of threads with no buffer, and of buffers already written */
} trace;

/* A key and not a thread-local variable, because static TLS is scarce. */
static pthread_key_t buffer_key;
static atomic_bool has_buffer_key; /* its store publishes buffer_key */

static event_buffer *get_thread_buffer(void)
{
    return has_buffer_key ? pthread_getspecific(buffer_key) : nullptr;
}

static void release_thread_buffer(void *argument)
{
    event_buffer *buffer = argument;
    pthread_mutex_lock(&trace_mutex);
    buffer->has_thread_exited = true;
    if (!buffer->is_registered)
        free(buffer);
    pthread_mutex_unlock(&trace_mutex);
}

static event_buffer *create_thread_buffer(void)
{
    event_buffer *buffer = malloc(sizeof *buffer);
    if (buffer && pthread_setspecific(buffer_key, buffer) == 0)
        return buffer;
    free(buffer);
    return nullptr;
}

/* Adds this thread's buffer to the running trace. Returns false, and counts a dropped event, if
 * there is no trace or no memory. */
static bool register_thread_buffer(void)
{
    pthread_mutex_lock(&trace_mutex);
    event_buffer *buffer = nullptr;
    if (trace.file && !(buffer = get_thread_buffer()))
        buffer = create_thread_buffer();
    if (buffer) {
        *buffer = (event_buffer){.next = trace.buffers,
                                 .is_registered = true,
                                 .max_events = trace.max_events,
                                 .tid = gettid()};
        pthread_getname_np(pthread_self(), buffer->thread_name, sizeof buffer->thread_name);
        trace.buffers = buffer;
    } else {
        trace.dropped_count++;
    }
    pthread_mutex_unlock(&trace_mutex);
    return buffer;
}

static bool reserve_event(event_buffer *buffer)
{
    if (buffer->event_count < buffer->capacity)
        return true;
    size_t capacity =
        FJ_MIN_OF(FJ_MAX_OF(2 * buffer->capacity, INITIAL_CAPACITY), buffer->max_events);
    fj_trace_event *events = capacity > buffer->event_count
                                 ? realloc(buffer->events, capacity * sizeof *events)
                                 : nullptr;
    if (!events)
        return false;
    buffer->events = events;
    buffer->capacity = capacity;
    fj_annotate_release(buffer);
    return true;
}

/* Returns false if this thread has no registered buffer. */
static bool append_event(const fj_trace_event *event)
{
    event_buffer *buffer = get_thread_buffer();
    if (!buffer)
        return false;
    fj_acquire_lock(&buffer->lock);
    bool is_registered = buffer->is_registered;
    if (is_registered && reserve_event(buffer))
        buffer->events[buffer->event_count++] = *event;
    else
        buffer->dropped_count++;
    fj_release_lock(&buffer->lock);
    return is_registered;
}

void fj_trace_record(uint64_t start_ns, fj_event_kind kind, const char *name, uint64_t first,
                     uint64_t second)
{
    fj_trace_event event = {start_ns, fj_get_monotonic_ns(), first, second, name, kind};
    if (!append_event(&event) && register_thread_buffer())
        append_event(&event);
}

/* Unregisters the buffer, writes its events and frees them. */
static void flush_buffer(event_buffer *buffer)
{
    fj_acquire_lock(&buffer->lock);
    buffer->is_registered = false;
    trace.dropped_count += buffer->dropped_count;
    fj_release_lock(&buffer->lock);
    fj_annotate_acquire(buffer);
    fj_write_thread_name(trace.file, buffer->tid, buffer->thread_name);
    for (size_t i = 0; i < buffer->event_count; i++)
        fj_write_trace_event(trace.file, buffer->tid, &buffer->events[i], trace.start_ns);
    free(buffer->events);
    if (buffer->has_thread_exited)
        free(buffer);
}

static int close_trace(void)
{
    FILE *file = trace.file;
    if (!file)
        return fj_fail(FJ_EINVAL, "fj_trace_stop", "no trace is running");
    fj_write_trace_header(file);
    /* Unlink each buffer first, so that a fork() child never finds a freed one in the list. */
    for (event_buffer *buffer; (buffer = trace.buffers);) {
        trace.buffers = buffer->next;
        flush_buffer(buffer);
    }
    fj_write_trace_footer(file, trace.dropped_count);
    trace.file = nullptr;
    bool has_failed = ferror(file);
    if (fclose(file) != 0 || has_failed)
        return fj_fail(FJ_EINVAL, "fj_trace_stop", "cannot write the trace: %s", strerror(errno));
    return FJ_OK;
}

int fj_trace_stop(void)
{
    FJ_SCOPED_NO_CANCELLATION;
    pthread_mutex_lock(&trace_mutex);
    fj_tracing = false;
    int status = close_trace();
    pthread_mutex_unlock(&trace_mutex);
    return status;
}

/* Opens `path`, or "PATH.PID" if another process has locked it: child processes and MPI ranks on
 * one host inherit the same FJ_TRACE. */
static FILE *open_unlocked_file(const char *path)
{
    FILE *file = fopen(path, "ae");
    struct stat file_status;
    if (!file || fstat(fileno(file), &file_status) != 0 || !S_ISREG(file_status.st_mode))
        return file;
    bool is_locked = lockf(fileno(file), F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN);
    if (!is_locked && ftruncate(fileno(file), 0) == 0)
        return file;
    fclose(file);
    char path_with_pid[PATH_MAX + 16];
    snprintf(path_with_pid, sizeof path_with_pid, "%s.%d", path, getpid());
    return fopen(path_with_pid, "we");
}

static int open_trace(const char *path, size_t events_per_thread)
{
    if (trace.file)
        return fj_fail(FJ_EINVAL, "fj_trace_start", "a trace is already running");
    if (!has_buffer_key && pthread_key_create(&buffer_key, release_thread_buffer) != 0)
        return fj_set_default_error(FJ_ENOMEM, "fj_trace_start");
    has_buffer_key = true;
    if (!(trace.file = open_unlocked_file(path)))
        return fj_fail(FJ_EINVAL, "fj_trace_start", "cannot write path (%s): %s", strerror(errno),
                       path);
    trace.max_events = events_per_thread
                           ? FJ_MIN_OF(events_per_thread, PTRDIFF_MAX / sizeof(fj_trace_event))
                           : DEFAULT_MAX_EVENTS;
    trace.start_ns = fj_get_monotonic_ns();
    trace.dropped_count = 0;
    fj_tracing = true;
    return FJ_OK;
}

static void discard_trace_in_child(void)
{
    fj_tracing = false;
    pthread_mutex_init(&trace_mutex, nullptr);
    if (trace.file)
        __fpurge(trace.file);
    trace.file = nullptr;
    event_buffer *buffer = get_thread_buffer();
    if (buffer)
        pthread_setspecific(buffer_key, nullptr);
    if (buffer && !buffer->is_registered)
        free(buffer);
    for (; (buffer = trace.buffers); free(buffer)) {
        trace.buffers = buffer->next;
        /* If the lock is held, its thread may have been in realloc() during the fork(). */
        if (fj_try_lock(&buffer->lock))
            free(buffer->events);
    }
}

int fj_trace_start(const char *path, size_t events_per_thread)
{
    if (!path)
        return fj_fail(FJ_EINVAL, "fj_trace_start", "path is NULL");
    FJ_SCOPED_NO_CANCELLATION;
    static fj_fork_handlers handlers = {.after_fork_in_child = discard_trace_in_child};
    fj_initialize_process();
    fj_lock_process();
    fj_register_fork_handlers(&handlers);
    fj_unlock_process();
    pthread_mutex_lock(&trace_mutex);
    int status = open_trace(path, events_per_thread);
    pthread_mutex_unlock(&trace_mutex);
    return status;
}

[[gnu::constructor]] static void start_trace_from_environment(void)
{
    FJ_SCOPED_NO_CANCELLATION;
    const char *path = fj_get_env("FJ_TRACE");
    if (path && fj_trace_start(path, 0) != FJ_OK)
        fprintf(stderr, "libfj: ignoring FJ_TRACE: %s\n", fj_last_error());
}

[[gnu::destructor]] static void stop_trace_at_exit(void)
{
    FJ_SCOPED_NO_CANCELLATION;
    if (fj_tracing && fj_trace_stop() != FJ_OK)
        fprintf(stderr, "libfj: %s\n", fj_last_error());
}
