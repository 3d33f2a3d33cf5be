/* Task workloads, shared by libfj and its C and C++ peers. Each is a binary tree that forks at
 * every node. Its split function stores a node's two children and returns true, or stores a
 * leaf's value and returns false. */
#ifndef BENCH_TASK_WORKLOADS_H
#define BENCH_TASK_WORKLOADS_H

#include <stdint.h>

enum { SUBMITTER_COUNT = 4 };

/* A board with the squares of the next row that are still to be tried. */
typedef struct queens {
    uint32_t free_columns, left_diagonals, right_diagonals, untried;
} queens;

static inline queens make_queens_root(uint64_t size)
{
    queens board = {(1u << size) - 1, 0, 0, (1u << size) - 1};
    return board;
}

static inline bool queens_split(queens board, queens *placed, queens *others, uint64_t *solutions)
{
    *solutions = board.free_columns == 0;
    if (board.untried == 0)
        return false;
    uint32_t square = board.untried & -board.untried;
    *others = board;
    others->untried ^= square;
    placed->free_columns = board.free_columns ^ square;
    placed->left_diagonals = (board.left_diagonals | square) << 1;
    placed->right_diagonals = (board.right_diagonals | square) >> 1;
    placed->untried = placed->free_columns & ~(placed->left_diagonals | placed->right_diagonals);
    return true;
}

/* A tree whose nodes assign a random, usually small, fraction of their leaves to one child. */
typedef struct unbalanced {
    uint64_t leaves, seed;
} unbalanced;

static inline unbalanced make_unbalanced_root(uint64_t leaves)
{
    unbalanced tree = {leaves, 1};
    return tree;
}

static inline bool unbalanced_split(unbalanced tree, unbalanced *left, unbalanced *right,
                                    uint64_t *value)
{
    uint64_t mixed = (tree.seed ^ tree.seed >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    *value = mixed >> 60;
    if (tree.leaves == 1)
        return false;
    uint64_t draw = mixed >> 54, split_size = 1 + ((tree.leaves - 1) * draw * draw * draw >> 30);
    left->leaves = mixed >> 40 & 1 ? split_size : tree.leaves - split_size;
    left->seed = mixed + 1;
    right->leaves = tree.leaves - left->leaves;
    right->seed = mixed + 2;
    return true;
}

#endif
