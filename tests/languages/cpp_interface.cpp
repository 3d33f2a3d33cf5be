// <fj.hpp>, and FJ_OPTS and the loop macros in C++.
#include <fj.hpp>

#include <atomic>
#include <cstdio>
#include <deque>
#include <numeric>
#include <pthread.h>
#include <span>
#include <string>
#include <thread>
#include <vector>

#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __LINE__)

namespace
{

std::atomic<int> failure_count;

void expect(bool condition, const char *text, int line)
{
    if (!condition) {
        std::fprintf(stderr, "line %d: expected %s\n", line, text);
        failure_count++;
    }
}

struct test_exception {
};

template <class Exception = test_exception> bool catches_exception(auto function)
{
    try {
        function();
    } catch (const Exception &) {
        return true;
    }
    return false;
}

// Throws on any other thread than its creator's, which waits for that.
class worker_thrower
{
  public:
    void operator()()
    {
        if (std::this_thread::get_id() == caller_) {
            has_thrown_.wait(false);
            return;
        }
        has_thrown_ = true;
        has_thrown_.notify_all();
        throw test_exception();
    }

  private:
    std::thread::id caller_ = std::this_thread::get_id();
    std::atomic<bool> has_thrown_ = false;
};

size_t get_run_time_grain()
{
    static volatile size_t grain = 9;
    return grain;
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization,cert-err58-cpp)
const fj_opts *const global_opts = FJ_OPTS(.grain = get_run_time_grain(), .flags = FJ_ANY_ORDER);

void test_opts()
{
    auto get_static_opts = [] {
        static const fj_opts *opts = FJ_OPTS(.scratch_size = get_run_time_grain());
        return opts;
    };
    const fj_opts *static_opts = get_static_opts();
    for (size_t grain = 1; grain < 4; grain++)
        EXPECT(FJ_OPTS(.grain = grain)->grain == grain && FJ_OPTS()->pool == nullptr);
    EXPECT(fj::for_each(
               0, 100, [](size_t) { return fj_get_scratch() ? FJ_OK : 1; }, static_opts) == FJ_OK);
    EXPECT(static_opts->scratch_size == 9 && static_opts->grain == 0);
    EXPECT(global_opts->grain == 9 && global_opts->flags == FJ_ANY_ORDER);
    EXPECT(
        fj_for_each(0, 1, [](size_t, size_t, void *) { return FJ_OK; }, nullptr, nullptr) == FJ_OK);
}

void set_nothing(size_t /*index*/) {}

void test_for_each(const fj_opts *opts)
{
    std::vector<int> squares(1000);
    EXPECT(fj::for_each(
               0, 1000, [&](size_t i) { squares[i] += static_cast<int>(i * i); }, opts) == FJ_OK);
    std::deque<int> values(squares.begin(), squares.end());
    EXPECT(fj::for_each(values, [](int &value) { value++; }, opts) == FJ_OK);
    for (size_t i = 0; i < 1000; i++)
        EXPECT(values[i] == static_cast<int>(i * i + 1));

    std::atomic<size_t> count = 0;
    fj::for_each(std::views::iota(5, 10), [&](int value) { count += static_cast<size_t>(value); });
    fj::for_each_range(10, 110, [&](size_t begin, size_t end) { count += end - begin; }, opts);
    EXPECT(count == 135);

    auto stop_at_7 = [](size_t i) {
        if (i == 7)
            return 5;
        return FJ_OK;
    };
    EXPECT(fj::for_each(0, 10, stop_at_7, opts) == 5);
    EXPECT(fj::for_each(0, 3, set_nothing) == FJ_OK &&
           fj::for_each(3, 0, set_nothing) == FJ_EINVAL);

    auto counter = [calls = 0](size_t) mutable { return ++calls == 11 ? 1 : FJ_OK; };
    EXPECT(fj::for_each(0, 10, counter, FJ_OPTS(.max_workers = 1, .grain = 1)) == FJ_OK &&
           counter(0) == 1);

    auto element_counter = [calls = 0](int) mutable { return ++calls == 11 ? 1 : FJ_OK; };
    EXPECT(fj::for_each(std::views::iota(0, 10), element_counter, FJ_OPTS(.max_workers = 1)) ==
               FJ_OK &&
           element_counter(0) == 1);

    size_t site_count = fj_tuner_sites(nullptr, 0);
    fj::for_each(0, 1, [](size_t) {});
    fj::for_each(0, 1, [](size_t) {});
    EXPECT(fj_tuner_sites(nullptr, 0) == site_count + 2);
}

// Composes affine maps, which do not commute. The accumulator's size selects the algorithm.
template <size_t word_count> void test_reduce_preserves_order(const fj_opts *opts)
{
    using map = std::array<uint64_t, word_count>;
    auto compose = [](map f, map g) { return map{g[0] * f[0], g[0] * f[1] + g[1]}; };
    auto get_map = [](size_t i) { return map{2 * i + 1, i * i}; };
    for (int length : {0, 1, 64, 65, 2001, 70001}) {
        size_t end = 5 + static_cast<size_t>(length);
        map expected = {1};
        for (size_t i = 5; i < end; i++)
            expected = compose(expected, get_map(i));
        EXPECT(fj::transform_reduce(5, end, map{1}, compose, get_map, opts) == expected);
    }
    auto throw_at_700 = [&](size_t i) {
        return i == 700 ? throw std::range_error("") : get_map(i);
    };
    EXPECT(catches_exception<std::range_error>(
        [&] { fj::transform_reduce(0, 1000, map{1}, compose, throw_at_700, opts); }));
}

void test_reduce(const fj_opts *opts)
{
    test_reduce_preserves_order<2>(opts);
    test_reduce_preserves_order<3>(opts);
    std::vector<std::string> numbers(500);
    for (size_t i = 0; i < numbers.size(); i++)
        numbers[i] = std::to_string(i);
    EXPECT(fj::reduce(numbers, std::string(), std::plus(), opts) ==
           std::accumulate(numbers.begin(), numbers.end(), std::string()));
    EXPECT(fj::reduce(std::span(numbers).first(0), std::string(), std::plus()).empty());
    EXPECT(fj::transform_reduce(1, 21, size_t{1}, std::multiplies(), std::identity(), opts) ==
           2432902008176640000);
    EXPECT(fj::sum(0, 1000, [](size_t i) { return 0.5 * static_cast<double>(i); }, opts) == 249750);
    EXPECT(fj::sum(0, 1000, [](size_t i) { return i % 4 == 0; }) == 250);
    EXPECT(catches_exception<fj::error>([] { fj::sum(2, 1, [](size_t) { return 1; }); }));
}

void test_reduce_destroys_accumulators_after_an_exception(const fj_opts *opts)
{
    auto token = std::make_shared<int>();
    // 500 elements take about 560 combinations, so that a fold, a merge or nothing throws.
    for (int throwing_call = 1; throwing_call < 600; throwing_call += 7) {
        std::atomic<int> call_count = 0;
        auto combine = [&](std::shared_ptr<int> left, const std::shared_ptr<int> &) {
            if (++call_count == throwing_call)
                throw test_exception();
            return left;
        };
        bool has_thrown = catches_exception([&] {
            fj::transform_reduce(0, 500, token, combine, [&](size_t) { return token; }, opts);
        });
        EXPECT(has_thrown == (call_count >= throwing_call) && token.use_count() == 1);
    }
}

void test_tasks(const fj_opts *opts)
{
    int left = 0, right = 0;
    EXPECT(fj::invoke([&] { left = 1; }, [&] { right = 2; }) == FJ_OK && left + right == 3);
    EXPECT(fj::invoke(opts, [] {}, [] { return 6; }) == 6);

    std::atomic<int> total = 0;
    auto spawn_tree = [&](fj::task_scope &tasks) {
        for (int i = 0; i < 100; i++)
            tasks.spawn([&, value = std::make_unique<int>(i)] {
                tasks.spawn([&, copy = *value] { total += copy; });
            });
    };
    EXPECT(fj::scope(spawn_tree, opts) == FJ_OK && total == 4950);
    EXPECT(fj::scope([](fj::task_scope &) { return 4; }) == 4);
    EXPECT(fj::scope([](fj::task_scope &) { EXPECT(false); }, FJ_OPTS(.flags = FJ_WRAP)) ==
           FJ_EINVAL);

    auto token = std::make_shared<int>();
    auto spawn_then_throw = [&](fj::task_scope &tasks) {
        for (int i = 0; i < 1000; i++)
            tasks.spawn([token, i] { return i == 10 ? 1 : FJ_OK; });
        throw test_exception();
    };
    EXPECT(catches_exception([&] { fj::scope(spawn_then_throw, opts); }) && token.use_count() == 1);
}

void test_exceptions_from_workers(const fj_opts *opts)
{
    auto rethrows = [](auto call) {
        worker_thrower thrower;
        return catches_exception([&] { call(&thrower); });
    };
    using thrower_pointer = worker_thrower *;
    EXPECT(rethrows(
        [&](thrower_pointer run) { fj::for_each(0, 100, [&](size_t) { (*run)(); }, opts); }));
    EXPECT(rethrows([&](thrower_pointer run) { fj::invoke(opts, *run, *run); }));
    EXPECT(rethrows(
        [&](thrower_pointer run) { fj::sum(0, 100, [&](size_t) { return (*run)(), 1; }, opts); }));
    EXPECT(rethrows([&](thrower_pointer run) { FJ_FOR_OPTS(opts, i, 0, 100, (run), (*run)()); }));
    EXPECT(rethrows([&](thrower_pointer run) {
        fj::transform_reduce(0, 100, 0, std::plus(), [&](size_t) { return (*run)(), 1; }, opts);
    }));
    EXPECT(rethrows([&](thrower_pointer run) {
        fj::scope(
            [&](fj::task_scope &tasks) {
                tasks.spawn(std::ref(*run));
                tasks.spawn(std::ref(*run));
            },
            opts);
    }));
}

void test_pthread_exit_unwinds_through_a_loop()
{
    bool has_returned = false;
    std::thread([&] {
        fj::scope(
            [](fj::task_scope &) { fj::for_each(0, 1, [](size_t) { pthread_exit(nullptr); }); });
        has_returned = true;
    }).join();
    EXPECT(!has_returned);
}

void test_pool()
{
    std::atomic<bool> has_run = false;
    {
        fj::pool created(2);
        fj::pool pool = std::move(created);
        EXPECT(pool.invoke([&] { return fj_current_pool() == pool ? FJ_OK : 1; }) == FJ_OK);
        EXPECT(catches_exception([&] { pool.invoke([] { throw test_exception(); }); }));
        fj_submit(
            pool, nullptr,
            [](void *flag) { return *static_cast<std::atomic<bool> *>(flag) = true, FJ_OK; },
            &has_run);
    }
    EXPECT(has_run);
    try {
        fj::pool pool(FJ_MAX_THREADS + 1);
        EXPECT(false);
    } catch (const fj::error &error) {
        EXPECT(error.status() == FJ_EINVAL && std::string(error.what()).contains("parallelism"));
    }
}

void test_views()
{
    std::vector<int> values = {6, 5, 4, 3, 2, 1};
    EXPECT(fj_sort(fj::view(values), nullptr) == FJ_OK && values.front() == 1 &&
           values.back() == 6);
    EXPECT(fj_sort(fj::view(std::as_const(values)), nullptr) == FJ_EINVAL);
#ifdef __cpp_lib_mdspan
    std::array<long, 2> sums = {};
    auto sum_rows = [&](auto matrix) {
        fj::throw_on_error(fj_reduce(fj::view(matrix), FJ_SUM,
                                     fj::view(std::mdspan(sums.data(), 2)),
                                     FJ_OPTS(.flags = FJ_PER_ROW)));
        return sums;
    };
    EXPECT(sum_rows(std::mdspan(values.data(), 2, 3)) == std::array{6L, 15L});
    EXPECT(sum_rows(std::mdspan<const int, std::dextents<int, 2>, std::layout_left>(
               values.data(), 2, 3)) == std::array{9L, 12L});
#else
    std::puts("Not run: views of std::mdspan, which this standard library lacks");
#endif
}

void test_macro_captures_a_container()
{
    std::vector<int> values(1000, 2);
    const auto &reference = values;
    int total = 0;
    EXPECT(FJ_FOR_REDUCE(i, 0, values.size(), (reference), ((sum, total)), total += reference[i]) ==
           FJ_OK);
    EXPECT(total == 2000);
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): an unexpected exception fails the test
int main()
{
    fj::pool pool(4);
    const fj_opts opts = *FJ_OPTS(.pool = pool, .grain = 1);
    test_opts();
    test_for_each(&opts);
    test_reduce(&opts);
    test_reduce_destroys_accumulators_after_an_exception(&opts);
    test_tasks(&opts);
    test_exceptions_from_workers(&opts);
    test_pthread_exit_unwinds_through_a_loop();
    test_pool();
    test_views();
    test_macro_captures_a_container();
    return failure_count != 0;
}
