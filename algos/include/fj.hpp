/** @file
 * The C++23 interface: loops, reductions and tasks over lambdas, an owning pool, and views.
 *
 * A callable that does work returns `void` or a status, and a nonzero status stops the call. The
 * first exception from any thread stops the call too, and is rethrown on the caller once no thread
 * is running it. Functions that produce a value or an object throw fj::error on failure, and the
 * others return the status. Each lambda is its own tuner site. */
#ifndef FJ_HPP
#define FJ_HPP

#if __cplusplus <= 202002L
#error "<fj.hpp> requires -std=c++23 or later"
#endif

#include <fj.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <version>
#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif

namespace fj
{

/** A failed call. `what()` is the text of fj_last_error(). */
class error : public std::runtime_error
{
  public:
    explicit error(int status) : std::runtime_error(fj_last_error()), status_(status) {}

    /** The call's nonzero status. */
    [[nodiscard]] int status() const noexcept
    {
        return status_;
    }

  private:
    int status_;
};

/** Throws fj::error if @p status, which a call on this thread has just returned, is nonzero. */
inline void throw_on_error(int status)
{
    if (status != FJ_OK)
        throw error(status);
}

/** A range whose elements can be addressed by index. */
template <class Range>
concept indexed_range = std::ranges::random_access_range<Range> && std::ranges::sized_range<Range>;

namespace detail
{

template <class Function, class... Args> int invoke_for_status(Function &function, Args &&...args)
{
    using result = std::invoke_result_t<Function &, Args...>;
    static_assert(std::is_void_v<result> || std::is_same_v<result, int> || std::is_enum_v<result>,
                  "the callable must return void or an int status");
    if constexpr (std::is_void_v<result>) {
        std::invoke(function, std::forward<Args>(args)...);
        return FJ_OK;
    } else {
        return static_cast<int>(std::invoke(function, std::forward<Args>(args)...));
    }
}

/* A leaf's own copy of a small closure stays in registers, where the body's stores cannot alias it.
 */
template <class Function, class... Args>
using leaf_callable = std::conditional_t<requires {
    requires std::is_class_v<Function> && std::is_trivially_copy_constructible_v<Function>;
    requires sizeof(Function) <= 128 && std::invocable<const Function &, Args...>;
}, Function, Function &>;

/* The context of a C callback. */
template <class Function> struct guarded_callable {
    Function &function;
    fj_exception_slot_ &exception;

    template <class... Args> int operator()(Args... args) const
    {
        return exception.run([&] { return invoke_for_status(function, args...); });
    }
    static int run_range(size_t begin, size_t end, void *self)
    {
        return (*static_cast<guarded_callable *>(self))(begin, end);
    }
    static int run_task(void *self)
    {
        return (*static_cast<guarded_callable *>(self))();
    }
};

template <class Range> auto make_accessor(Range &range)
{
    return [first = std::ranges::begin(range)](size_t index) -> decltype(auto) {
        return first[static_cast<std::ranges::range_difference_t<Range>>(index)];
    };
}

/* The callbacks of fj_reduce_with(). It moves accumulators as bytes, so a T that does not allow
 * that is on the heap, where nullptr stands for the identity. */
template <class T, class Transform, class Combine> struct reduction {
    static constexpr bool is_inline = std::is_trivially_copyable_v<T> && alignof(T) <= 64;

    /* NOLINTBEGIN(misc-non-private-member-variables-in-classes): an aggregate */
    const T &identity;
    Transform &transform;
    Combine &combine;
    fj_exception_slot_ exception = {};
    /* NOLINTEND(misc-non-private-member-variables-in-classes) */

    T &get_value(void *accumulator) const
    {
        if constexpr (is_inline) {
            return *static_cast<T *>(accumulator);
        } else {
            T *&value = *static_cast<T **>(accumulator);
            return *(value ? value : value = new T(identity));
        }
    }
    T fold_range(T value, size_t begin, size_t end) const
    {
        for (size_t index = begin; index < end; index++)
            value = std::invoke(combine, std::move(value), std::invoke(transform, index));
        return value;
    }
    static int fold(void *accumulator, size_t begin, size_t end, void *ctx)
    {
        auto &self = *static_cast<reduction *>(ctx);
        if (self.exception.has_exception())
            return FJ_ECANCELED;
        return self.exception.run([&] {
            T &total = self.get_value(accumulator);
            total = self.fold_range(std::move(total), begin, end);
            return FJ_OK;
        });
    }
    static void merge(void *left, const void *right, void *ctx)
    {
        auto &self = *static_cast<reduction *>(ctx);
        if (self.exception.has_exception())
            return;
        self.exception.run([&] {
            T &total = self.get_value(left);
            total = std::invoke(self.combine, std::move(total),
                                std::move(self.get_value(const_cast<void *>(right))));
            return FJ_OK;
        });
    }
    static void release(void *accumulator, void * /*ctx*/)
    {
        delete *static_cast<T **>(accumulator);
    }
    /* A small T takes the blocked two-pass reduce of FJ_FOR_REDUCE, which makes no indirect call
     * for each block. */
    T run_in_two_passes(size_t begin, size_t end, const fj_opts *opts)
    {
        fj_loop_blocks_ blocks = {{begin, end}, 0, nullptr, 0};
        T result = identity;
        auto fold_blocks = [&](size_t first_block, size_t end_block) {
            const fj_loop_blocks_ layout = blocks;
            for (size_t block = first_block; block < end_block; block++) {
                size_t first = layout.range.begin + block * layout.block_length;
                size_t count = std::min(layout.block_length, layout.range.end - first);
                ::new (static_cast<T *>(layout.partials) + block)
                    T(fold_range(identity, first, first + count));
            }
        };
        auto combine_blocks = [&](size_t first_block, size_t end_block) {
            T total = identity;
            for (size_t block = first_block; block < end_block; block++)
                total = std::invoke(combine, std::move(total),
                                    std::move(static_cast<T *>(blocks.partials)[block]));
            result = total;
        };
        guarded_callable<decltype(fold_blocks)> first_pass = {fold_blocks, exception};
        guarded_callable<decltype(combine_blocks)> second_pass = {combine_blocks, exception};
        throw_on_error(exception.rethrow_or_return(fj_run_loop_reduction_(
            &blocks, sizeof(T),
            {first_pass.run_range, &first_pass, reinterpret_cast<uintptr_t>(first_pass.run_range)},
            {second_pass.run_range, &second_pass, 0}, opts)));
        return result;
    }
    T run(size_t begin, size_t end, const fj_opts *opts)
    {
        if constexpr (is_inline && sizeof(T) <= 16) {
            return run_in_two_passes(begin, end, opts);
        } else if constexpr (is_inline) {
            const fj_reducer reducer = {sizeof(T), std::addressof(identity), fold, merge, 0,
                                        nullptr};
            T result = identity;
            throw_on_error(exception.rethrow_or_return(
                fj_reduce_with(begin, end, &reducer, this, std::addressof(result), opts)));
            return result;
        } else {
            const fj_reducer reducer = {sizeof(T *), nullptr, fold, merge, 0, release};
            T *pointer = nullptr;
            int status =
                fj_reduce_with(begin, end, &reducer, this, static_cast<void *>(&pointer), opts);
            std::unique_ptr<T> result(pointer);
            throw_on_error(exception.rethrow_or_return(status));
            return result ? T(std::move(*result)) : identity;
        }
    }
};

} // namespace detail

/** Calls `body(leaf_begin, leaf_end)` on disjoint ranges that cover `[begin, end)`. */
template <class Body>
int for_each_range(size_t begin, size_t end, Body &&body, const fj_opts *opts = nullptr)
{
    fj_exception_slot_ exception;
    detail::guarded_callable<std::remove_reference_t<Body>> leaf = {body, exception};
    return exception.rethrow_or_return(fj_for_each(begin, end, leaf.run_range, &leaf, opts));
}

/** Calls `body(index)` for each index in `[begin, end)`. A leaf may call a copy of @p body, if that
 * is trivially copyable and callable as const. */
template <class Body>
int for_each(size_t begin, size_t end, Body &&body, const fj_opts *opts = nullptr)
{
    auto leaf = [&body](size_t leaf_begin, size_t leaf_end) {
        detail::leaf_callable<std::remove_reference_t<Body>, size_t> function = body;
        for (size_t index = leaf_begin; index < leaf_end; index++)
            if (int status = detail::invoke_for_status(function, size_t{index}))
                return status;
        return FJ_OK;
    };
    return fj::for_each_range(begin, end, leaf, opts);
}

/** Calls `body(element)` for each element of @p range. It may copy @p body, as above. */
template <indexed_range Range, class Body>
int for_each(Range &&range, Body &&body, const fj_opts *opts = nullptr)
{
    using callable =
        detail::leaf_callable<std::remove_reference_t<Body>, std::ranges::range_reference_t<Range>>;
    using holder =
        std::conditional_t<std::is_reference_v<callable>,
                           std::reference_wrapper<std::remove_reference_t<Body>>, callable>;
    auto visit = [get_element = detail::make_accessor(range),
                  function = holder(body)](size_t index) {
        return detail::invoke_for_status(function, get_element(index));
    };
    return fj::for_each(0, std::ranges::size(range), visit, opts);
}

/** Combines `transform(index)` for each index in `[begin, end)`, in order, in a tree that depends
 * on the length alone. @p combine must be associative, and @p identity its identity. */
template <class T, class Combine, class Transform>
T transform_reduce(size_t begin, size_t end, const T &identity, Combine combine,
                   Transform transform, const fj_opts *opts = nullptr)
{
    return detail::reduction<T, Transform, Combine>{identity, transform, combine}.run(begin, end,
                                                                                      opts);
}

/** As transform_reduce(), over the elements of @p range. */
template <indexed_range Range, class T, class Combine>
T reduce(Range &&range, const T &identity, Combine combine, const fj_opts *opts = nullptr)
{
    return fj::transform_reduce(0, std::ranges::size(range), identity, std::move(combine),
                                detail::make_accessor(range), opts);
}

/** The sum of `term(index)` over `[begin, end)`, vectorized as by #FJ_FOR_REDUCE. Its type is that
 * of the sum of two terms, which must be arithmetic. */
template <class Term> auto sum(size_t begin, size_t end, Term term, const fj_opts *opts = nullptr)
{
    decltype(term(begin) + term(begin)) total = 0;
    Term *function = &term;
    throw_on_error(FJ_FOR_REDUCE_OPTS(opts, i, begin, end, (function), ((sum, total)),
                                      total += (*function)(i)));
    return total;
}

/** Runs the @p tasks in parallel, as fj_invoke_all() does. */
template <std::invocable... Tasks> int invoke(const fj_opts *opts, Tasks &&...tasks)
{
    fj_exception_slot_ exception;
    auto run_all = [opts](auto... guarded) {
        const std::array<fj_action, sizeof...(Tasks)> actions = {
            fj_action{guarded.run_task, &guarded}...};
        return fj_invoke_all(actions.data(), actions.size(), opts);
    };
    return exception.rethrow_or_return(
        run_all(detail::guarded_callable<std::remove_reference_t<Tasks>>{tasks, exception}...));
}

/** The same, with the default options. */
template <std::invocable... Tasks> int invoke(Tasks &&...tasks)
{
    return fj::invoke(nullptr, tasks...);
}

/** The tasks of one fj::scope(). */
class task_scope
{
  public:
    task_scope(const task_scope &) = delete;
    task_scope &operator=(const task_scope &) = delete;

    /** Queues a copy of @p task, from the scope's body or from its tasks. Once the scope has
     * failed, tasks are destroyed without running. */
    template <std::invocable Task> void spawn(Task &&task)
    {
        using child_type = child<std::decay_t<Task>>;
        auto *spawned = new child_type{{}, std::forward<Task>(task), exception_};
        fj_completer_init(spawned, &scope_.root_, child_type::run, child_type::destroy);
        fj_completer_fork(spawned);
    }

  private:
    template <class Task> struct child : fj_completer {
        Task task;
        fj_exception_slot_ &exception;

        static int run(fj_completer *completer)
        {
            auto *self = static_cast<child *>(completer);
            return detail::guarded_callable<Task>{self->task, self->exception}();
        }
        static int destroy(fj_completer *completer, int /*status*/)
        {
            delete static_cast<child *>(completer);
            return FJ_OK;
        }
    };

    task_scope() = default;
    /* Only pthread_cancel and pthread_exit leave the scope open. */
    ~task_scope()
    {
        if (is_open_)
            fj_scope_end(&scope_);
    }

    template <class Body> int run(Body &body, const fj_opts *opts)
    {
        is_open_ = true;
        if (fj_scope_begin(&scope_, opts) == FJ_OK) {
            int status = exception_.run([&] { return detail::invoke_for_status(body, *this); });
            /* The body counts as one more task, so its failure stops the others. */
            fj_completer_add_pending(&scope_.root_, 1);
            fj_completer_arrive(&scope_.root_, status);
        }
        is_open_ = false;
        return exception_.rethrow_or_return(fj_scope_end(&scope_));
    }

    template <class Body> friend int scope(Body &&body, const fj_opts *opts);

    fj_scope scope_;
    fj_exception_slot_ exception_;
    bool is_open_ = false;
};

/** Calls `body(task_scope &)`, and returns when every task that was spawned has ended. Tasks may
 * outlive the local variables of @p body, but not those of the caller. */
template <class Body> int scope(Body &&body, const fj_opts *opts)
{
    return task_scope().run(body, opts);
}

/** The same, with the default options. */
template <class Body> int scope(Body &&body)
{
    return fj::scope(body, nullptr);
}

/** Owns an #fj_pool, and converts to one: `FJ_OPTS(.pool = pool)`. Its destructor finishes queued
 * work, as fj_pool_destroy() does, and must not run inside that work. */
class pool
{
  public:
    /** See fj_pool_create(). */
    explicit pool(const fj_pool_config &config)
    {
        fj_pool *created = nullptr;
        throw_on_error(fj_pool_create(&created, &config));
        pool_.reset(created);
    }

    /** @p parallelism is as in #fj_pool_config. */
    explicit pool(unsigned parallelism = 0) : pool(make_config(parallelism)) {}

    operator fj_pool *() const noexcept
    {
        return pool_.get();
    }

    /** Runs @p task on this thread, with this pool as the default of the calls that it makes. */
    template <std::invocable Task> int invoke(Task &&task) const
    {
        fj_exception_slot_ exception;
        detail::guarded_callable<std::remove_reference_t<Task>> guarded = {task, exception};
        return exception.rethrow_or_return(fj_invoke(pool_.get(), guarded.run_task, &guarded));
    }

  private:
    struct deleter {
        void operator()(fj_pool *owned) const noexcept
        {
            fj_pool_destroy(owned);
        }
    };

    static fj_pool_config make_config(unsigned parallelism)
    {
        fj_pool_config config = {};
        config.parallelism = parallelism;
        return config;
    }

    std::unique_ptr<fj_pool, deleter> pool_;
};

/** A view of a contiguous range, such as a `std::vector` or `std::span`, as by #FJ_ARRAY. */
template <std::ranges::contiguous_range Range>
    requires std::ranges::sized_range<Range> && std::ranges::borrowed_range<Range>
fj_array view(Range &&range)
{
    return FJ_ARRAY(std::ranges::data(range), std::ranges::size(range));
}

#ifdef __cpp_lib_mdspan
/** A view of a strided `std::mdspan` of rank 1 or 2. */
template <class T, class Extents, class Layout>
    requires(Extents::rank() == 1 || Extents::rank() == 2) &&
            (std::mdspan<T, Extents, Layout>::is_always_strided())
fj_array view(std::mdspan<T, Extents, Layout> span)
{
    constexpr size_t last = Extents::rank() - 1;
    fj_array result = FJ_STRIDED(span.data_handle(), static_cast<size_t>(span.extent(last)),
                                 static_cast<ptrdiff_t>(span.stride(last)));
    if constexpr (Extents::rank() == 2) {
        result.rows = static_cast<size_t>(span.extent(0));
        result.pitch =
            FJ_STRIDED(span.data_handle(), result.rows, static_cast<ptrdiff_t>(span.stride(0)))
                .stride;
    }
    return result;
}
#endif

} // namespace fj

#endif
