/* The communication cost of a tree reduction on many threads, measured by counting. */
#include "test.h"

#include <pthread.h>

enum { THREAD_COUNT_LOG2 = 8, THREAD_COUNT = 1 << THREAD_COUNT_LOG2 };

typedef struct {
    size_t index_count;
    unsigned last_slot; /* of the thread that wrote it last */
} partial_count;

typedef struct {
    pthread_barrier_t barrier;
    unsigned remote_combine_counts[THREAD_COUNT];
} scaling_state;

/* The barrier makes the threads advance as if each had its own core. */
static int fold_in_lockstep(void *acc, size_t begin, size_t end, void *ctx)
{
    scaling_state *state = ctx;
    pthread_barrier_wait(&state->barrier);
    *(partial_count *)acc = (partial_count){end - begin, fj_slot()};
    return 0;
}

static void count_remote_combine(void *left, const void *right, void *ctx)
{
    scaling_state *state = ctx;
    partial_count *left_count = left;
    const partial_count *right_count = right;
    unsigned slot = fj_slot();
    state->remote_combine_counts[slot] +=
        left_count->last_slot != slot || right_count->last_slot != slot;
    *left_count = (partial_count){left_count->index_count + right_count->index_count, slot};
}

TEST_ROUNDS(remote_combines_per_thread_are_logarithmic, 3)
{
    size_t block_count = THREAD_COUNT * (size_t[]){1, 5, 16}[round];
    fj_pool *pool = test_pool(THREAD_COUNT);
    scaling_state state = {};
    pthread_barrier_init(&state.barrier, nullptr, THREAD_COUNT);
    fj_reducer reducer = {.size = sizeof(partial_count),
                          .fold = fold_in_lockstep,
                          .combine = count_remote_combine,
                          .block = 1};
    partial_count result;
    EXPECT_OK(fj_reduce_with(0, block_count, &reducer, &state, &result,
                             FJ_OPTS(.pool = pool, .max_workers = THREAD_COUNT, .grain = 1)));
    ck_assert_uint_eq(result.index_count, block_count);
    unsigned total = 0;
    for (unsigned slot = 0; slot < THREAD_COUNT; slot++) {
        ck_assert_uint_le(state.remote_combine_counts[slot],
                          (round == 0 ? 1 : 3) * THREAD_COUNT_LOG2);
        total += state.remote_combine_counts[slot];
    }
    ck_assert_uint_ge(total, THREAD_COUNT - 1);
    pthread_barrier_destroy(&state.barrier);
    fj_pool_destroy(pool);
}
