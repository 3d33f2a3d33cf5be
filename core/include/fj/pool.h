/** @file
 * Pools: creating them, their settings, and ending them. */
#ifndef FJ_POOL_H
#define FJ_POOL_H

#include <fj/opts.h>

/** The most threads that one pool may have. */
#define FJ_MAX_THREADS 32767

/** A timeout that never expires. */
#define FJ_FOREVER UINT64_MAX

/** Whether workers are bound to CPUs. Callers and spare workers never are. */
typedef enum {
    FJ_PIN_AUTO,  /**< Pin outside tasks and expensive loops, if the pool covers all its CPUs. */
    FJ_PIN_CORES, /**< Pin: separate cores first, and fast cores before slow ones. */
    FJ_PIN_NONE   /**< Leave placement to the kernel. */
} fj_pinning;

/** Settings of a pool. Zero in a field means its default. Strings and arrays are copied. */
typedef struct fj_pool_config {
    /** The most workers that compute at once. 0: the CPUs this process may use. */
    unsigned parallelism;
    /** A worker takes its own unjoined tasks first in, first out. */
    bool async_mode;
    /** See #fj_pinning. */
    fj_pinning pinning;
    /** Threads are called NAME-N, with NAME cut so that the whole fits 15 bytes. NULL: "fj". */
    const char *name;
    /** Bytes of stack for each worker, raised to at least 256 KiB. 0: 8 MiB. */
    size_t stack_size;
    /** The most workers, spares included. 0: parallelism + 256. */
    unsigned max_size;
    /** How long a worker beyond #core_size stays idle before it ends. 0: two seconds. */
    unsigned keep_alive_ms;
    /** Called by fj_managed_block() when the pool is saturated. True blocks without a spare, and
     * false gives #FJ_EREJECTED. NULL: reject if #max_size was set, else block. */
    bool (*saturate)(fj_pool *pool, void *ctx);
    /** Receives the failure of a task that is never joined. NULL: one line on stderr. */
    void (*on_error)(int status, void *ctx);
    /** Passed to every callback in this struct. */
    void *ctx;
    /** Workers that stay however long they are idle. */
    unsigned core_size;
    /** The pool is saturated when one more fj_managed_block() would leave fewer than this many of
     * its #max_size workers free to run. 0: 1. */
    unsigned min_runnable;
    /** The kernel's numbers of the CPUs to run on. Those outside the process's affinity mask are
     * left out. NULL: the whole mask. */
    const unsigned *cpus;
    /** The length of #cpus. */
    size_t cpu_count;
    /** The thread factory: starts a detached thread that calls `run(argument)`, and returns 0. On
     * any other value the pool goes on with the threads it has. NULL: `pthread_create`. */
    int (*start_thread)(void *(*run)(void *), void *argument, void *ctx);
    /** Runs on each new worker before its first task. */
    void (*on_start)(unsigned worker, void *ctx);
    /** Runs on a worker just before it ends. */
    void (*on_stop)(unsigned worker, void *ctx);
    /** For later versions. Leave it zero. */
    uint64_t reserved[4];
} fj_pool_config;

/** Creates a pool. Its threads start when work first needs them. @p config may be NULL. */
FJ_API int fj_pool_create(fj_pool **pool, const fj_pool_config *config);

/** Finishes queued work and running calls, with all that it submits in turn, then ends the threads
 * and frees the pool. NULL is accepted. Destroying the common pool, or a pool from inside its own
 * work, gives #FJ_EINVAL. */
FJ_API int fj_pool_destroy(fj_pool *pool);

/** The pool that calls use by default. It reads `FJ_THREADS` (else `OMP_NUM_THREADS`), `FJ_PIN` and
 * `FJ_MAX_SPARES`. NULL only if there was no memory for it; calls then run on their caller. */
FJ_API fj_pool *fj_common_pool(void);

/** Gives the common pool its settings, or #FJ_EINVAL if it already exists. The environment fills
 * the fields that are left zero. */
FJ_API int fj_common_pool_configure(const fj_pool_config *config);

/** The default pool of this thread: the one it is working in, else the common pool. */
FJ_API fj_pool *fj_current_pool(void);

/** Changes the parallelism, up to `max_size`. 0: the CPUs the pool may use. Workers beyond a
 * lowered value stop after their current task or loop. */
FJ_API int fj_pool_set_parallelism(fj_pool *pool, unsigned parallelism);

/** Lets the work that is queued or running finish. Submissions, and calls from external threads,
 * then give #FJ_ESHUTDOWN. The common pool cannot be shut down. */
FJ_API int fj_pool_shutdown(fj_pool *pool);

/** As fj_pool_shutdown(), and tasks and leaves that have not started end with #FJ_ECANCELED. */
FJ_API int fj_pool_shutdown_now(fj_pool *pool);

/** Waits until the pool is shut down, its work and calls are done and its threads have ended, or
 * gives #FJ_ETIMEDOUT. A timeout of 0 only tests. From inside the pool it gives #FJ_EINVAL. */
FJ_API int fj_pool_await_termination(fj_pool *pool, uint64_t timeout_ms);

/** Waits until no task is queued or running, or gives #FJ_ETIMEDOUT. A timeout of 0 only tests.
 * From inside the pool it gives #FJ_EINVAL. */
FJ_API int fj_pool_await_quiescence(fj_pool *pool, uint64_t timeout_ms);

#endif
