/* Tree traversals with OpenMP tasks. */
#include "task_trees.hpp"

struct OpenMpForkJoin {
    template <typename A, typename B> static void run(A a, B b)
    {
#pragma omp task shared(b)
        b();
        a();
#pragma omp taskwait
    }
};

PEER(count_queens)
{
#pragma omp parallel
#pragma omp single
    run_queens<OpenMpForkJoin>(job);
}

PEER(walk_unbalanced)
{
#pragma omp parallel
#pragma omp single
    run_unbalanced<OpenMpForkJoin>(job);
}
