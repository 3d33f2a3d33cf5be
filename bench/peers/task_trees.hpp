// Tree traversals, for a runtime whose ForkJoin::run(a, b) calls two functions in parallel.
#ifndef BENCH_TASK_TREES_HPP
#define BENCH_TASK_TREES_HPP

#include "job.h"
#include "task_workloads.h"

template <typename ForkJoin, auto split, typename Node> uint64_t walk_tree(Node node)
{
    Node left, right;
    uint64_t a = 0, b = 0;
    if (!split(node, &left, &right, &a))
        return a;
    ForkJoin::run([&] { a = walk_tree<ForkJoin, split>(left); },
                  [&] { b = walk_tree<ForkJoin, split>(right); });
    return a + b;
}

template <typename ForkJoin> void run_queens(bench_job *job)
{
    *static_cast<uint64_t *>(job->out) =
        walk_tree<ForkJoin, queens_split>(make_queens_root(job->n));
}

template <typename ForkJoin> void run_unbalanced(bench_job *job)
{
    *static_cast<uint64_t *>(job->out) =
        walk_tree<ForkJoin, unbalanced_split>(make_unbalanced_root(job->n));
}

#endif
