// C++ exceptions that leave a callback. On the caller's thread, the caller catches the exception
// after every helper has stopped. On a worker, it terminates the program without unwinding.
#include <fj.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace
{

using namespace std::chrono_literals;

constexpr unsigned TIMEOUT_SECONDS = 60;
constexpr size_t INDEX_COUNT = 1000000;
constexpr int TERMINATED_STATUS = 42;

struct test_exception {
};

// Each test runs in a new process, so these start at zero.
fj_pool *pool;
std::thread::id caller_thread;
std::atomic<unsigned> started_count, finished_count;
std::atomic<bool> has_thrown, has_unwound;

void expect(bool condition, const char *message)
{
    if (!condition) {
        std::fprintf(stderr, "%s\n", message);
        _exit(EXIT_FAILURE);
    }
}

// The alarm in run_test() is the timeout.
template <typename Predicate> void wait_until(Predicate predicate)
{
    while (!predicate())
        std::this_thread::sleep_for(100us);
}

bool is_caller()
{
    return std::this_thread::get_id() == caller_thread;
}

void wait_for_helper()
{
    wait_until([] { return started_count > 0; });
}

// Work for a helper, which is still running when the caller throws.
int outlast_throw(void * /*ctx*/)
{
    started_count++;
    wait_until([] { return has_thrown.load(); });
    std::this_thread::sleep_for(20ms);
    finished_count++;
    return FJ_OK;
}

int throw_exception(void * /*ctx*/)
{
    has_thrown = true;
    throw test_exception{};
}

int throw_after_helper_starts(void *ctx)
{
    wait_for_helper();
    return throw_exception(ctx);
}

int throw_from_leaf(size_t /*begin*/, size_t /*end*/, void *ctx)
{
    return is_caller() ? throw_after_helper_starts(ctx) : outlast_throw(ctx);
}

int run_throwing_loop(void *ctx)
{
    return fj_for_each(0, INDEX_COUNT, throw_from_leaf, ctx, FJ_OPTS(.pool = pool, .grain = 1));
}

void throw_from_loop_body()
{
    run_throwing_loop(nullptr);
}

void throw_from_progress_callback()
{
    auto body = [](size_t, size_t, void *ctx) -> int {
        std::this_thread::sleep_for(1ms);
        return is_caller() ? FJ_OK : outlast_throw(ctx);
    };
    auto progress = [](double, void *ctx) { return throw_after_helper_starts(ctx); };
    fj_for_each(0, INDEX_COUNT, body, nullptr,
                FJ_OPTS(.pool = pool, .grain = 1, .progress = progress));
}

// Keeps every worker busy until the throw, so that the caller runs the next task itself.
void occupy_workers(fj_scope *scope)
{
    fj_scope_begin(scope, FJ_OPTS(.pool = pool));
    fj_spawn(scope, outlast_throw, nullptr);
    wait_for_helper();
}

void throw_from_scope_task()
{
    fj_scope scope;
    occupy_workers(&scope);
    fj_spawn(&scope, throw_exception, nullptr);
    fj_scope_end(&scope);
}

// The pool's only permit is the caller's, so no worker steals the task. Its loop uses a second
// pool.
void throw_from_joined_task()
{
    fj_pool *serial_pool = nullptr;
    fj_pool_config config{};
    config.parallelism = 1;
    expect(fj_pool_create(&serial_pool, &config) == FJ_OK, "fj_pool_create failed");
    auto fork_and_join = [](void *ctx) {
        fj_task task;
        fj_fork(&task, run_throwing_loop, ctx);
        return fj_join(&task);
    };
    try {
        fj_invoke(serial_pool, fork_and_join, nullptr);
    } catch (const test_exception &) {
        expect(fj_pool_destroy(serial_pool) == FJ_OK, "the caller is still inside the task's pool");
        throw;
    }
}

void throw_from_invoke()
{
    fj_invoke(pool, run_throwing_loop, nullptr);
}

void throw_from_managed_block()
{
    fj_invoke(pool, [](void *ctx) { return fj_managed_block(run_throwing_loop, ctx); }, nullptr);
}

void expect_caller_catches(void (*scenario)())
{
    bool is_caught = false;
    try {
        scenario();
    } catch (const test_exception &) {
        is_caught = true;
    }
    unsigned count_at_catch = finished_count;
    expect(is_caught, "the exception did not reach the caller");
    expect(count_at_catch > 0 && count_at_catch == started_count, "a helper was still running");

    std::atomic<size_t> index_count = 0;
    auto count_indices = [](size_t begin, size_t end, void *total) -> int {
        *static_cast<std::atomic<size_t> *>(total) += end - begin;
        return FJ_OK;
    };
    int status =
        fj_for_each(0, 100, count_indices, &index_count, FJ_OPTS(.pool = pool, .grain = 1));
    expect(status == FJ_OK && index_count == 100, "the next loop failed");
    expect(fj_pool_destroy(pool) == FJ_OK, "the caller is still inside the pool");
    expect(started_count == count_at_catch, "a callback started after the catch");
}

int throw_on_worker(void *ctx)
{
    struct unwind_detector {
        ~unwind_detector()
        {
            has_unwound = true;
        }
    } detector;
    if (is_caller())
        wait_until([] { return false; });
    return throw_exception(ctx);
}

void throw_from_submitted_task()
{
    fj_submit(pool, nullptr, throw_on_worker, nullptr);
    fj_pool_destroy(pool);
}

void throw_from_helper_leaf()
{
    auto body = [](size_t, size_t, void *ctx) { return throw_on_worker(ctx); };
    fj_for_each(0, INDEX_COUNT, body, nullptr, FJ_OPTS(.pool = pool, .grain = 1));
}

void throw_from_loop_on_worker()
{
    auto run_loop = [](void *ctx) {
        auto body = [](size_t, size_t, void *inner_ctx) { return throw_on_worker(inner_ctx); };
        return fj_for_each(0, INDEX_COUNT, body, ctx, FJ_OPTS(.grain = 1));
    };
    fj_submit(pool, nullptr, run_loop, nullptr);
    fj_pool_destroy(pool);
}

void expect_termination(void (*scenario)())
{
    std::set_terminate(
        [] { _exit(has_thrown && !has_unwound ? TERMINATED_STATUS : EXIT_FAILURE); });
    try {
        scenario();
    } catch (const test_exception &) {
        expect(false, "a worker's exception reached the caller");
    }
}

bool run_test(const char *name, void (*scenario)(), bool is_on_worker)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(TIMEOUT_SECONDS);
        caller_thread = std::this_thread::get_id();
        fj_pool_config config{};
        config.parallelism = 2;
        expect(fj_pool_create(&pool, &config) == FJ_OK, "fj_pool_create failed");
        (is_on_worker ? expect_termination : expect_caller_catches)(scenario);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    bool has_passed = waitpid(child, &status, 0) == child && WIFEXITED(status) &&
                      WEXITSTATUS(status) == (is_on_worker ? TERMINATED_STATUS : EXIT_SUCCESS);
    std::fprintf(stderr, "%s %s (wait status %#x)\n", has_passed ? "ok    " : "FAILED", name,
                 status);
    return has_passed;
}

} // namespace

int main()
{
    bool has_passed = run_test("loop body", throw_from_loop_body, false);
    has_passed &= run_test("progress callback", throw_from_progress_callback, false);
    has_passed &= run_test("joined task", throw_from_joined_task, false);
    has_passed &= run_test("scope task", throw_from_scope_task, false);
    has_passed &= run_test("fj_invoke", throw_from_invoke, false);
    has_passed &= run_test("fj_managed_block", throw_from_managed_block, false);
    has_passed &= run_test("submitted task", throw_from_submitted_task, true);
    has_passed &= run_test("helper's leaf", throw_from_helper_leaf, true);
    has_passed &= run_test("loop on a worker", throw_from_loop_on_worker, true);
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
