/* Pools, threads, child processes and latches for the tests of core/. */
#include "pool_fixture.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "core/scheduler/pool_context.h"

/* ---- Pools ---- */

fj_pool *create_pool(fj_pool_config config)
{
    if (config.pinning == FJ_PIN_AUTO)
        config.pinning = FJ_PIN_NONE;
    fj_pool *pool;
    EXPECT_OK(fj_pool_create(&pool, &config));
    return pool;
}

fj_stats get_stats(const fj_pool *pool)
{
    fj_stats stats;
    EXPECT_OK(fj_pool_stats(pool, &stats));
    return stats;
}

void check_and_destroy_pool(fj_pool *pool)
{
    EXPECT_OK(fj_pool_shutdown(pool));
    EXPECT_OK(fj_pool_await_termination(pool, FJ_FOREVER));
    EXPECT(pool->control == 0, "permits leaked: control is %#llx",
           (unsigned long long)pool->control);
    EXPECT_OK(fj_pool_destroy(pool));
}

bool is_worker_thread(void)
{
    return fj_self.worker;
}

int run_on_worker(fj_pool *pool, fj_fn fn, void *ctx)
{
    fj_task task;
    EXPECT_OK(fj_submit(pool, &task, fn, ctx));
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    return fj_join(&task);
}

int start_thread_with_quota(void *(*run)(void *), void *argument, void *quota)
{
    if (atomic_fetch_sub((atomic_int *)quota, 1) <= 0)
        return EAGAIN;
    return pthread_detach(start_thread(run, argument));
}

void add_status(int status, void *sum)
{
    *(atomic_int *)sum += status;
}

/* ---- The environment ---- */

bool is_emulated(void)
{
    return getenv("FJ_TEST_EMULATED");
}

bool has_address_sanitizer(void)
{
    return __has_feature(address_sanitizer);
}

bool has_thread_sanitizer(void)
{
    return __has_feature(thread_sanitizer);
}

bool can_fork_with_threads(void)
{
    return !is_emulated() && !has_thread_sanitizer();
}

void require_fork_with_threads(void)
{
    if (!can_fork_with_threads())
        test_skip("a fork() child cannot start threads under qemu or ThreadSanitizer");
}

void require_two_cpus(void)
{
    if (count_allowed_cpus(nullptr) < 2 || fj_read_cpu_quota("") < 2)
        test_skip("it needs two CPUs");
}

int count_allowed_cpus(void *)
{
    fj_cpu_set cpus;
    fj_get_thread_affinity(0, &cpus);
    return (int)fj_cpu_set_count(&cpus);
}

/* ---- Threads and processes ---- */

pthread_t start_thread_with_stack(void *(*run)(void *), void *argument, size_t stack_size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    int error = pthread_create(&thread, &attributes, run, argument);
    EXPECT(error == 0, "pthread_create() returned %d", error);
    pthread_attr_destroy(&attributes);
    return thread;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    return start_thread_with_stack(run, argument, 1 << 20);
}

void *join_thread(pthread_t thread)
{
    void *result = nullptr;
    int error = pthread_join(thread, &result);
    EXPECT(error == 0, "pthread_join() returned %d", error);
    return result;
}

void check_thread_cancellation(void)
{
#if __has_feature(address_sanitizer)
    extern void unpoison_stack(void) __asm__("__asan_handle_no_return");
    unpoison_stack();
#endif
    pthread_testcancel();
}

pid_t start_child(fj_fn fn, void *ctx)
{
    fflush(nullptr);
    pid_t child = fork();
    EXPECT(child >= 0, "fork() failed with errno %d", errno);
    if (child == 0)
        _exit(fn(ctx));
    return child;
}

int wait_for_child(pid_t child)
{
    int status;
    EXPECT(waitpid(child, &status, 0) == child, "waitpid() failed with errno %d", errno);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int run_in_child(fj_fn fn, void *ctx)
{
    return wait_for_child(start_child(fn, ctx));
}

int run_plugin(const char *path, int unjoined_task_count)
{
    void *plugin = dlopen(path, RTLD_NOW);
    EXPECT(plugin, "%s", dlerror());
    int (*run)(int);
    *(void **)&run = dlsym(plugin, "plugin_run");
    return run(unjoined_task_count) || dlclose(plugin);
}

static int saved_stderr;

void begin_stderr_capture(void)
{
    int file = memfd_create("stderr", 0);
    saved_stderr = dup(STDERR_FILENO);
    EXPECT(dup2(file, STDERR_FILENO) >= 0, "cannot redirect stderr");
    close(file);
}

const char *end_stderr_capture(void)
{
    static char text[1024];
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    EXPECT(length >= 0 && dup2(saved_stderr, STDERR_FILENO) >= 0, "cannot restore stderr");
    close(saved_stderr);
    text[length] = '\0';
    return text;
}

/* ---- Tasks ---- */

int do_nothing(void *)
{
    return FJ_OK;
}

int increment_counter(void *counter)
{
    ++*(atomic_uint *)counter;
    return FJ_OK;
}

int return_status(void *status)
{
    return (int)(intptr_t)status;
}

int join_task(void *task)
{
    return fj_join(task);
}

int wait_on_latch(void *ctx)
{
    latch *self = ctx;
    self->waiter_count++;
    WAIT_UNTIL(self->is_open);
    return FJ_OK;
}

int block_on_latch(void *ctx)
{
    return fj_managed_block(wait_on_latch, ctx);
}

int open_latch(void *ctx)
{
    ((latch *)ctx)->is_open = true;
    return FJ_OK;
}

void block_workers(fj_pool *pool, latch *release, unsigned worker_count)
{
    for (unsigned i = 0; i < worker_count; i++)
        EXPECT_OK(fj_submit(pool, nullptr, wait_on_latch, release));
    WAIT_UNTIL(release->waiter_count == worker_count);
}

static int add_indices(size_t begin, size_t end, void *sum)
{
    /* Relaxed, so that it hides no race from ThreadSanitizer. */
    atomic_fetch_add_explicit((_Atomic uint64_t *)sum, (begin + end - 1) * (end - begin) / 2,
                              memory_order_relaxed);
    return FJ_OK;
}

uint64_t sum_integers(size_t last, const fj_opts *opts)
{
    _Atomic uint64_t sum = 0;
    EXPECT_OK(fj_for_each(1, last + 1, add_indices, &sum, opts));
    return sum;
}

typedef struct subtree {
    unsigned depth;
    uint64_t leaf_count;
} subtree;

static int count_subtree_leaves(void *ctx)
{
    subtree *tree = ctx;
    tree->leaf_count = count_leaves(tree->depth);
    return FJ_OK;
}

uint64_t count_leaves(unsigned depth)
{
    if (depth == 0)
        return 1;
    subtree left = {depth - 1, 0};
    fj_task task;
    fj_fork(&task, count_subtree_leaves, &left);
    uint64_t right_leaf_count = count_leaves(depth - 1);
    if (depth % 2 && fj_unfork(&task))
        count_subtree_leaves(&left);
    else
        EXPECT_OK(fj_join(&task));
    return left.leaf_count + right_leaf_count;
}

uint64_t count_leaves_in_pool(fj_pool *pool, unsigned depth)
{
    subtree tree = {depth, 0};
    EXPECT_OK(fj_invoke(pool, count_subtree_leaves, &tree));
    return tree.leaf_count;
}
