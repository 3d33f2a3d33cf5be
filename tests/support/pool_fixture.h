/* Pools, threads, child processes and latches for the tests of core/. */
#ifndef FJ_TESTS_POOL_FIXTURE_H
#define FJ_TESTS_POOL_FIXTURE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "core/base/spin_lock.h"
#include "core/engine.h"
#include "test.h"

/* Polls `condition`, and fails the test after at least 100 seconds. It counts polls instead of
 * reading the clock, which a test may have replaced. It is not a cancellation point. */
#define WAIT_UNTIL(condition)                                                                      \
    do {                                                                                           \
        unsigned poll_count_ = 0;                                                                  \
        while (!(condition)) {                                                                     \
            EXPECT(++poll_count_ < 1000000, "timed out waiting for %s", #condition);               \
            fj_sleep_ns(100 * FJ_US);                                                              \
        }                                                                                          \
    } while (0)

/* Declares real_NAME and wrap_NAME, for a function that is linked with --wrap=NAME. */
#define WRAP(name)                                                                                 \
    typeof(name) real_##name __asm__("__real_" #name);                                             \
    typeof(name) wrap_##name __asm__("__wrap_" #name)

/* ---- Pools ---- */

/* FJ_PIN_AUTO is replaced by FJ_PIN_NONE, so that results do not depend on the CPU count. */
fj_pool *create_pool(fj_pool_config config);
#define CREATE_POOL(...) create_pool((fj_pool_config){__VA_ARGS__})

fj_stats get_stats(const fj_pool *pool);

/* Shuts the pool down, checks that every permit was released, and destroys it. */
void check_and_destroy_pool(fj_pool *pool);

bool is_worker_thread(void);

/* Submits the task, waits for quiescence without helping, and returns the task's status. */
int run_on_worker(fj_pool *pool, fj_fn fn, void *ctx);

/* A thread factory that fails after starting `*quota` threads. `quota` is an atomic_int. */
int start_thread_with_quota(void *(*run)(void *), void *argument, void *quota);

/* An on_error callback. `sum` is an atomic_int. */
void add_status(int status, void *sum);

/* ---- The environment ---- */

bool is_emulated(void);
bool has_address_sanitizer(void);
bool has_thread_sanitizer(void);

/* Neither qemu-user nor ThreadSanitizer lets a fork() child of a threaded process start threads. */
bool can_fork_with_threads(void);

/* These end the test as skipped if the requirement is not met. */
void require_fork_with_threads(void);
void require_two_cpus(void);

/* The size of the calling thread's affinity mask. It has the signature of a task. */
int count_allowed_cpus(void *unused);

/* ---- Threads and processes ---- */

pthread_t start_thread(void *(*run)(void *), void *argument);
pthread_t start_thread_with_stack(void *(*run)(void *), void *argument, size_t stack_size);

/* Returns the thread's result. */
void *join_thread(pthread_t thread);

/* pthread_testcancel(), without leaving stale AddressSanitizer redzones on the stack. */
void check_thread_cancellation(void);

/* Forks a process that exits with the result of `fn(ctx)`. */
pid_t start_child(fj_fn fn, void *ctx);

/* Return the child's exit status, or 128 plus the number of the signal that killed it. */
int wait_for_child(pid_t child);
int run_in_child(fj_fn fn, void *ctx);

/* Loads a build of plugin.c, calls plugin_run() and unloads it. */
int run_plugin(const char *path, int unjoined_task_count);

/* Returns what this process and its children wrote to stderr between the two calls. */
void begin_stderr_capture(void);
const char *end_stderr_capture(void);

/* ---- Tasks ---- */

#define INT_TO_POINTER(value) ((void *)(intptr_t)(value))

int do_nothing(void *unused);
int increment_counter(void *counter); /* an atomic_uint */
int join_task(void *task);
int return_status(void *status); /* from INT_TO_POINTER() */

typedef struct latch {
    atomic_uint waiter_count;
    atomic_bool is_open;
} latch;

/* In these three, `ctx` is a latch. */
int wait_on_latch(void *ctx);  /* keeps the thread's permit */
int block_on_latch(void *ctx); /* inside fj_managed_block() */
int open_latch(void *ctx);

/* Submits `worker_count` calls of wait_on_latch(), and returns when all have started. */
void block_workers(fj_pool *pool, latch *release, unsigned worker_count);

/* Returns 1 + 2 + ... + `last`, computed by fj_for_each(). */
uint64_t sum_integers(size_t last, const fj_opts *opts);

/* Return the leaf count of a binary tree of forks, which is 2 to the power of `depth`. */
uint64_t count_leaves(unsigned depth);
uint64_t count_leaves_in_pool(fj_pool *pool, unsigned depth);

#endif
