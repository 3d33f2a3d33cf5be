/* Serial tree traversals. */
#include "task_trees.hpp"

struct SerialForkJoin {
    template <typename A, typename B> static void run(A a, B b)
    {
        a();
        b();
    }
};

PEER(count_queens)
{
    run_queens<SerialForkJoin>(job);
}

PEER(walk_unbalanced)
{
    run_unbalanced<SerialForkJoin>(job);
}
