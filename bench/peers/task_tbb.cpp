/* Tree traversals and task submission on oneTBB. */
#include <atomic>
#include <span>
#include <thread>

#include <tbb/global_control.h>
#include <tbb/parallel_invoke.h>
#include <tbb/task_arena.h>

#include "task_trees.hpp"

struct TbbForkJoin {
    template <typename A, typename B> static void run(A a, B b)
    {
        tbb::parallel_invoke(a, b);
    }
};

PEER(count_queens)
{
    run_queens<TbbForkJoin>(job);
}

PEER(walk_unbalanced)
{
    run_unbalanced<TbbForkJoin>(job);
}

PEER(submit)
{
    // Every slot is for a worker, since the submitters never join the arena.
    tbb::global_control workers(tbb::global_control::max_allowed_parallelism, job->threads + 1);
    static tbb::task_arena arena(static_cast<int>(job->threads), 0);
    struct alignas(128) {
        std::atomic<uint64_t> completed_count{0};
        std::thread thread;
    } storage[SUBMITTER_COUNT];
    std::span submitters(storage, static_cast<size_t>(job->args[0]));
    size_t tasks_per_submitter = job->n / submitters.size();
    for (auto &submitter : submitters)
        submitter.thread = std::thread([&submitter, tasks_per_submitter] {
            for (size_t i = 0; i < tasks_per_submitter; i++)
                arena.enqueue([&submitter] { submitter.completed_count++; });
        });
    uint64_t completed_count = 0;
    for (auto &submitter : submitters) {
        submitter.thread.join();
        while (submitter.completed_count != tasks_per_submitter)
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        completed_count += submitter.completed_count;
    }
    *static_cast<uint64_t *>(job->out) = completed_count;
}
