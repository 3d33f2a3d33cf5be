/* fj_reduce_with(), fj_sum_with() and fj_sum_array_with(). */
#include "test.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "algos/common/reducer.h"

/* ---- String concatenation, which is not commutative and whose accumulators own memory ---- */

typedef struct {
    char *characters;
    size_t length;
} string;

typedef struct {
    size_t failing_index;
    atomic_long live_count, max_live_count;
} concat_state;

static void append_characters(string *target, const char *characters, size_t length,
                              concat_state *state)
{
    if (!target->characters) {
        long live_count = ++state->live_count, max_count = state->max_live_count;
        while (live_count > max_count &&
               !atomic_compare_exchange_weak(&state->max_live_count, &max_count, live_count))
            continue;
    }
    /* The allocation failure tests do not intercept memalign(). */
    char *resized = memalign(8, target->length + length + 1);
    if (target->characters)
        memcpy(resized, target->characters, target->length);
    memcpy(resized + target->length, characters, length);
    free(target->characters);
    *target = (string){resized, target->length + length};
}

static char get_character(size_t index)
{
    return (char)('a' + index % 23);
}

static int fold_characters(void *accumulator, size_t begin, size_t end, void *ctx)
{
    concat_state *state = ctx;
    if ((uintptr_t)accumulator % 64 != 0 || begin >= end)
        return -1;
    for (size_t i = begin; i < end; i++) {
        append_characters(accumulator, &(char){get_character(i)}, 1, state);
        if (i == state->failing_index)
            return 9;
    }
    return 0;
}

static void concatenate(void *left, const void *right, void *ctx)
{
    const string *suffix = right;
    append_characters(left, suffix->characters, suffix->length, ctx);
}

static void release_string(void *accumulator, void *ctx)
{
    string *owner = accumulator;
    ((concat_state *)ctx)->live_count -= owner->characters != nullptr;
    free(owner->characters);
}

/* Bytes of `size` beyond a string are padding. */
static int concatenate_range(size_t begin, size_t end, size_t size, size_t block,
                             concat_state *state, const fj_opts *opts)
{
    static const string sentinel = {.length = 7};
    string *result = memalign(64, size);
    *result = sentinel;
    fj_reducer reducer = {size, nullptr, fold_characters, concatenate, block, release_string};
    int status = fj_reduce_with(begin, end, &reducer, state, result, opts);
    EXPECT(result->length == (status ? sentinel.length : end - begin), "length %zu",
           result->length);
    for (size_t i = 0; !status && i < end - begin; i++)
        EXPECT(result->characters[i] == get_character(begin + i), "index %zu of %zu", i,
               end - begin);
    release_string(result, state);
    free(result);
    EXPECT(state->live_count == 0, "%ld accumulators were not released", (long)state->live_count);
    return status;
}

TEST(combine_preserves_the_order)
{
    concat_state state = {.failing_index = SIZE_MAX};
    fj_reducer reducer = {.size = sizeof(string),
                          .fold = fold_characters,
                          .combine = concatenate,
                          .release = release_string};
    string result;
    EXPECT_OK(fj_reduce_with(0, 4, &reducer, &state, &result, FJ_OPTS(.grain = 1)));
    ck_assert_uint_eq(result.length, 4);
    ck_assert_mem_eq(result.characters, "abcd", 4);
    free(result.characters);
}

static const unsigned pool_sizes[] = {1, 3, 16, 128};

TEST_ROUNDS(every_accumulator_is_combined_in_order_or_released, COUNT_OF(pool_sizes))
{
    fj_pool *pool = test_pool(pool_sizes[round]);
    for (int trial = 0; trial < 300; trial++) {
        size_t length = test_below(trial % 10 ? 300 : 12000);
        size_t begin = test_below(2) ? test_below(100) : SIZE_MAX - length;
        size_t block_lengths[] = {0, 0, 1, 1 + test_below(50), SIZE_MAX};
        bool should_fail = length != 0 && test_below(3) == 0;
        concat_state state = {.failing_index = should_fail ? begin + test_below(length) : SIZE_MAX};
        int status = concatenate_range(begin, begin + length, test_below(2) ? sizeof(string) : 1000,
                                       block_lengths[test_below(COUNT_OF(block_lengths))], &state,
                                       FJ_OPTS(.pool = pool, .flags = test_below(2) * FJ_ANY_ORDER,
                                               .grain = test_below(3) * test_below(20)));
        EXPECT(status == (should_fail ? 9 : FJ_OK), "trial %d gave %d", trial, status);
    }
    fj_pool_destroy(pool);
}

TEST_ROUNDS(reduce_with_survives_each_allocation_failure, 4)
{
    fj_pool *pool = test_pool(3);
    bool has_failed = true;
    for (size_t success_count = 0; has_failed; success_count++) {
        concat_state state = {.failing_index = SIZE_MAX};
        test_fail_allocation(success_count, success_count % 2);
        int status = concatenate_range(0, 2000, round / 2 ? sizeof(string) : 5000, 1, &state,
                                       FJ_OPTS(.pool = pool, .flags = round % 2 * FJ_ANY_ORDER));
        has_failed = test_restore_allocation();
        ck_assert(status == FJ_OK || (has_failed && status == FJ_ENOMEM));
    }
    fj_pool_destroy(pool);
}

TEST(live_accumulators_grow_with_threads_times_log_blocks)
{
    enum { THREAD_COUNT = 4, BLOCKS_LOG2 = 15 };
    fj_pool *pool = test_pool(THREAD_COUNT);
    concat_state state = {.failing_index = SIZE_MAX};
    EXPECT_OK(
        concatenate_range(0, 1 << BLOCKS_LOG2, 4096, 1, &state, FJ_OPTS(.pool = pool, .grain = 1)));
    ck_assert_int_le(state.max_live_count, 2 * THREAD_COUNT * BLOCKS_LOG2);
    fj_pool_destroy(pool);
}

/* ---- Sums ---- */

static double sum_harmonic_terms(size_t begin, size_t end, void *)
{
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += 1 / (double)i;
    return sum;
}

TEST_ROUNDS(sum_with_has_the_same_bits_on_any_pool, COUNT_OF(pool_sizes))
{
    fj_pool *pool = test_pool(pool_sizes[round]);
    for (size_t end = 1; end < 3000000; end = 7 * end + 1) {
        double serial_sum, parallel_sum;
        EXPECT_OK(fj_sum_with(1, end, sum_harmonic_terms, nullptr, &serial_sum,
                              FJ_OPTS(.max_workers = 1)));
        ck_assert_double_eq_tol(serial_sum, sum_harmonic_terms(1, end, nullptr), 1e-11);
        for (size_t grain = 0; grain < 2 * end; grain = 100 * grain + 1) {
            EXPECT_OK(fj_sum_with(1, end, sum_harmonic_terms, nullptr, &parallel_sum,
                                  FJ_OPTS(.pool = pool, .grain = grain)));
            ck_assert_mem_eq(&serial_sum, &parallel_sum, sizeof serial_sum);
        }
    }
    fj_pool_destroy(pool);
}

/* The documented tree, over blocks of `block_length` indices. */
static double sum_harmonic_tree(size_t begin, size_t end, size_t block_length)
{
    size_t left_length = block_length;
    if (end - begin <= left_length)
        return sum_harmonic_terms(begin, end, nullptr);
    while (2 * left_length < end - begin)
        left_length *= 2;
    return sum_harmonic_tree(begin, begin + left_length, block_length) +
           sum_harmonic_tree(begin + left_length, end, block_length);
}

/* Adds the harmonic terms to the last sum, and counts the indices in the first. */
static int fold_harmonic_terms(double *sums, size_t begin, size_t end, void *sum_count)
{
    sums[0] += (double)(end - begin);
    sums[*(size_t *)sum_count - 1] += sum_harmonic_terms(begin, end, nullptr);
    return (uintptr_t)sums % 64 == 0 && fj_get_scratch() ? FJ_OK : 9;
}

TEST(sums_follow_the_documented_tree)
{
    fj_pool *pool = test_pool(3);
    static double sums[100000];
    for (size_t trial = 0; trial < test_trials(200); trial++) {
        size_t sum_count = 2 + test_below(trial % 8 ? 40 : COUNT_OF(sums) - 2);
        size_t length = trial == 1 ? 5000000 : 1 + test_below(trial % 3 ? 300 : 300000);
        fj_opts opts = {.pool = pool, .grain = test_below(2) * 50, .scratch_size = 1};
        fj_reducer reducer = {.size = sizeof(double)};
        double sum, block_sum = sum_harmonic_tree(1, 1 + length,
                                                  fj_reducer_get_block_length(&reducer, length));
        EXPECT_OK(fj_sum_with(1, 1 + length, sum_harmonic_terms, nullptr, &sum, &opts));
        EXPECT(sum == block_sum, "fj_sum_with, length %zu", length);

        reducer.size = sum_count * sizeof(double);
        double expected =
            sum_harmonic_tree(1, 1 + length, fj_reducer_get_block_length(&reducer, length));
        for (int repeat_count = 1; repeat_count <= 2; repeat_count++) {
            EXPECT_OK(fj_sum_array_with(1, 1 + length, fold_harmonic_terms, &sum_count, sums,
                                        sum_count, &opts));
            EXPECT(sums[0] == repeat_count * (double)length &&
                       sums[sum_count - 1] == repeat_count * expected &&
                       (sum_count == 2 || sums[sum_count / 2] == 0),
                   "length %zu, sum_count %zu", length, sum_count);
            opts.flags = FJ_ACCUMULATE;
        }
        opts.flags = FJ_ANY_ORDER;
        EXPECT_OK(fj_sum_with(1, 1 + length, sum_harmonic_terms, nullptr, &sum, &opts));
        ck_assert_double_eq_tol(sum, expected, 1e-10);
        EXPECT_OK(fj_sum_array_with(1, 1 + length, fold_harmonic_terms, &sum_count, sums, sum_count,
                                    &opts));
        ck_assert_double_eq_tol(sums[sum_count - 1], expected, 1e-10);
    }
    fj_pool_destroy(pool);
}

static int count_indices(double *, size_t begin, size_t end, void *index_count)
{
    *(atomic_size_t *)index_count += end - begin;
    return FJ_OK;
}

TEST(sum_array_with_handles_empty_and_invalid_arguments)
{
    double sums[] = {7, 7};
    size_t count = COUNT_OF(sums);
    EXPECT_ERROR(fj_sum_array_with(0, 1, nullptr, nullptr, sums, 2, nullptr), FJ_EINVAL,
                 "fold is NULL");
    EXPECT_ERROR(fj_sum_array_with(0, 1, count_indices, nullptr, nullptr, 2, nullptr), FJ_EINVAL,
                 "sums is NULL");
    EXPECT_ERROR(fj_sum_array_with(0, 1, count_indices, nullptr, sums, SIZE_MAX, nullptr),
                 FJ_EINVAL, "sum_count");
    /* Without scratch, the fold fails. */
    ck_assert_int_eq(fj_sum_array_with(1, 99, fold_harmonic_terms, &count, sums, 2, nullptr), 9);
    EXPECT_OK(
        fj_sum_array_with(5, 5, count_indices, nullptr, sums, 2, FJ_OPTS(.flags = FJ_ACCUMULATE)));
    ck_assert(sums[0] == 7 && sums[1] == 7);
    EXPECT_OK(fj_sum_array_with(5, 5, count_indices, nullptr, sums, 2, nullptr));
    ck_assert(sums[0] == 0 && sums[1] == 0);
    atomic_size_t index_count = 0;
    EXPECT_OK(fj_sum_array_with(0, 99, count_indices, &index_count, nullptr, 0, nullptr));
    ck_assert_uint_eq(index_count, 99);
}

static int fold_with_scratch(void *, size_t, size_t, void *)
{
    return fj_get_scratch() ? FJ_OK : 9;
}

static void combine_with_scratch(void *, const void *, void *)
{
    EXPECT(fj_get_scratch(), "combine has no scratch");
}

static void release_with_scratch(void *, void *)
{
    EXPECT(fj_get_scratch(), "release has no scratch");
}

TEST_ROUNDS(every_reducer_callback_has_scratch, 4)
{
    fj_pool *pool = test_pool(3);
    fj_reducer reducer = {1, nullptr, fold_with_scratch, combine_with_scratch};
    reducer.release = round / 2 ? release_with_scratch : nullptr;
    char result;
    for (size_t grain = 0; grain < 2; grain++)
        EXPECT_OK(fj_reduce_with(0, 5000, &reducer, nullptr, &result,
                                 FJ_OPTS(.pool = pool, .flags = round % 2 * FJ_ANY_ORDER,
                                         .grain = grain, .scratch_size = 8)));
    fj_pool_destroy(pool);
}

typedef struct {
    fj_cancel token;
    size_t fold_count;
} cancel_state;

static int fold_and_cancel(void *, size_t, size_t, void *ctx)
{
    cancel_state *state = ctx;
    state->fold_count++;
    fj_cancel_request(&state->token);
    return 0;
}

static void abort_on_combine(void *, const void *, void *)
{
    ck_abort();
}

TEST_ROUNDS(cancellation_stops_the_next_block, 2)
{
    cancel_state state = {};
    fj_reducer reducer = {sizeof(double), nullptr, fold_and_cancel, abort_on_combine, 1, nullptr};
    double result = 7;
    EXPECT_ERROR(fj_reduce_with(0, 1000000000, &reducer, &state, &result,
                                FJ_OPTS(.flags = round * FJ_ANY_ORDER, .max_workers = 1,
                                        .cancel = &state.token)),
                 FJ_ECANCELED, "fj_reduce_with");
    ck_assert(state.fold_count == 1 && result == 7);
}

static size_t count_default_blocks(size_t length, size_t size)
{
    return fj_div_up(length, fj_reducer_get_block_length(&(fj_reducer){.size = size}, length));
}

TEST(default_block_count_grows_with_the_length_and_falls_with_the_size)
{
    ck_assert_uint_eq(count_default_blocks(64, 1 << 21), 64);
    ck_assert_uint_eq(count_default_blocks(6400, 8), 58);
    ck_assert_uint_eq(count_default_blocks(1 << 20, 8192), 512);
    ck_assert_uint_eq(count_default_blocks(1 << 20, 16384), 256);
    ck_assert_uint_eq(count_default_blocks(1 << 20, 1 << 21), 4);
    ck_assert_uint_eq(count_default_blocks(1 << 27, 1 << 21), 128);
    ck_assert_uint_eq(count_default_blocks(PTRDIFF_MAX, 8), 4096);
}

static int fold_min(void *accumulator, size_t begin, size_t, void *)
{
    *(size_t *)accumulator = FJ_MIN_OF(*(size_t *)accumulator, begin);
    return 0;
}

static void combine_min(void *left, const void *right, void *ctx)
{
    fold_min(left, *(const size_t *)right, 0, ctx);
}

TEST(identity_may_alias_the_result)
{
    size_t min = SIZE_MAX;
    fj_reducer reducer = {sizeof min, &min, fold_min, combine_min, 0, nullptr};
    EXPECT_OK(fj_reduce_with(5, 5, &reducer, nullptr, &min, nullptr));
    ck_assert_uint_eq(min, SIZE_MAX);
    EXPECT_OK(fj_reduce_with(5, 5000, &reducer, nullptr, &min, nullptr));
    ck_assert_uint_eq(min, 5);
}

TEST(invalid_reducer_or_range_is_rejected)
{
    size_t result = 7;
    double sum = 7;
    fj_reducer valid = {sizeof result, nullptr, fold_min, combine_min, 0, nullptr};
    fj_reducer empty = valid, no_fold = valid, no_combine = valid, oversized = valid;
    empty.size = 0;
    no_fold.fold = nullptr;
    no_combine.combine = nullptr;
    oversized.size = PTRDIFF_MAX;
    EXPECT_ERROR(fj_reduce_with(2, 1, &valid, nullptr, &result, nullptr), FJ_EINVAL, "past end");
    EXPECT_ERROR(fj_reduce_with(0, 1, nullptr, nullptr, &result, nullptr), FJ_EINVAL,
                 "reducer is NULL");
    EXPECT_ERROR(fj_reduce_with(0, 1, &empty, nullptr, &result, nullptr), FJ_EINVAL,
                 "reducer->size");
    EXPECT_ERROR(fj_reduce_with(0, 1, &no_fold, nullptr, &result, nullptr), FJ_EINVAL,
                 "fold is NULL");
    EXPECT_ERROR(fj_reduce_with(0, 1, &no_combine, nullptr, &result, nullptr), FJ_EINVAL,
                 "combine is");
    EXPECT_ERROR(fj_reduce_with(0, 1, &valid, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "result is NULL");
    EXPECT_ERROR(fj_reduce_with(0, 1, &oversized, nullptr, &result, nullptr), FJ_ENOMEM,
                 "fj_reduce_with");
    EXPECT_ERROR(fj_sum_with(0, 1, nullptr, nullptr, &sum, nullptr), FJ_EINVAL, "partial is NULL");
    EXPECT_ERROR(fj_sum_with(0, 1, sum_harmonic_terms, nullptr, nullptr, nullptr), FJ_EINVAL,
                 "sum is NULL");
    EXPECT_ERROR(
        fj_sum_with(0, 1, sum_harmonic_terms, nullptr, &sum, FJ_OPTS(.flags = FJ_SKIP_NAN)),
        FJ_EINVAL, "FJ_SKIP_NAN");
    ck_assert(result == 7 && sum == 7);
}

static double get_opposite_infinities(size_t begin, size_t, void *)
{
    return begin ? INFINITY : -INFINITY;
}

TEST(sum_with_returns_the_canonical_nan)
{
    double sum;
    EXPECT_OK(fj_sum_with(0, 2, get_opposite_infinities, nullptr, &sum, nullptr));
    ck_assert(isnan(sum) && !signbit(sum));
}

/* ---- Unwinding out of a callback ---- */

typedef enum { EXIT_IN_FOLD, EXIT_IN_COMBINE, EXIT_IN_RELEASE, EXIT_IN_PARTIAL } exit_point;

/* Cancellation may release an accumulator that is still the identity. */
typedef enum : char { IS_IDENTITY, IS_FOLDED, IS_RELEASED } accumulator_state;

typedef struct unwind_state {
    exit_point point;
    size_t accumulator_size;
    fj_opts opts;
    pthread_t caller;
    int calls_before_exit; /* counts only the caller's */
    bool has_exited;
    atomic_int live_count; /* accumulators that were folded and not released */
} unwind_state;

static void exit_if_due(unwind_state *state, exit_point point)
{
    if (point != state->point || !pthread_equal(pthread_self(), state->caller) ||
        state->calls_before_exit-- != 0)
        return;
    state->has_exited = true;
    pthread_exit(nullptr);
}

static int fold_or_exit(void *accumulator, size_t, size_t, void *ctx)
{
    unwind_state *state = ctx;
    state->live_count += *(accumulator_state *)accumulator == IS_IDENTITY;
    *(accumulator_state *)accumulator = IS_FOLDED;
    exit_if_due(state, EXIT_IN_FOLD);
    return FJ_OK;
}

static void combine_or_exit(void *left, const void *right, void *ctx)
{
    EXPECT(*(accumulator_state *)left == IS_FOLDED &&
               *(const accumulator_state *)right == IS_FOLDED,
           "combine received an accumulator that was released or not folded");
    exit_if_due(ctx, EXIT_IN_COMBINE);
}

static void release_or_exit(void *accumulator, void *ctx)
{
    unwind_state *state = ctx;
    EXPECT(*(accumulator_state *)accumulator != IS_RELEASED, "an accumulator was released twice");
    state->live_count -= *(accumulator_state *)accumulator == IS_FOLDED;
    *(accumulator_state *)accumulator = IS_RELEASED;
    exit_if_due(state, EXIT_IN_RELEASE);
}

static double count_or_exit(size_t begin, size_t end, void *ctx)
{
    exit_if_due(ctx, EXIT_IN_PARTIAL);
    return (double)(end - begin);
}

static void *run_exiting_reduction(void *ctx)
{
    unwind_state *state = ctx;
    state->caller = pthread_self();
    fj_reducer reducer = {state->accumulator_size, nullptr, fold_or_exit,
                          combine_or_exit,         1,       release_or_exit};
    double result[128];
    if (state->point == EXIT_IN_PARTIAL) {
        EXPECT_OK(fj_sum_with(0, 200, count_or_exit, state, result, &state->opts));
    } else {
        EXPECT_OK(fj_reduce_with(0, 200, &reducer, state, result, &state->opts));
        state->live_count--;
    }
    return state;
}

/* LeakSanitizer checks the library's own allocations. */
TEST_ROUNDS(pthread_exit_in_a_callback_releases_every_accumulator, EXIT_IN_PARTIAL + 1)
{
    fj_pool *pool = test_pool(3);
    size_t exit_count = 0;
    for (size_t trial = 0; trial < test_trials(240); trial++) {
        unwind_state state = {.point = round,
                              .accumulator_size = test_below(2) ? 1 : 1000,
                              .opts = {.pool = pool,
                                       .flags = test_below(2) * FJ_ANY_ORDER,
                                       .max_workers = test_below(2),
                                       .grain = test_below(3)},
                              .calls_before_exit = (int)test_below(trial % 2 ? 3 : 200)};
        pthread_t thread;
        void *return_value;
        ck_assert_int_eq(pthread_create(&thread, nullptr, run_exiting_reduction, &state), 0);
        pthread_join(thread, &return_value);
        EXPECT(state.has_exited == !return_value, "trial %zu did not resume unwinding", trial);
        EXPECT(state.live_count == 0, "trial %zu leaked %d", trial, (int)state.live_count);
        exit_count += state.has_exited;
    }
    ck_assert_uint_gt(exit_count, 0);
    fj_pool_destroy(pool);
}

static int fold_with_nested_overflow(void *, size_t begin, size_t end, void *failing_index)
{
    uint8_t values[] = {200, 200}, sum;
    if (*(size_t *)failing_index - begin >= end - begin)
        return FJ_OK;
    return fj_reduce(FJ_ARRAY(values, 2), FJ_SUM, FJ_SCALAR(&sum), nullptr);
}

TEST_ROUNDS(error_text_of_a_nested_call_reaches_the_caller, 2)
{
    fj_pool *pool = test_pool(4);
    fj_reducer reducer = {sizeof(size_t), nullptr, fold_with_nested_overflow, combine_min, 1};
    for (size_t failing_index = 0; failing_index < 20000; failing_index += 499) {
        size_t result;
        EXPECT_ERROR(
            fj_reduce_with(0, 20000, &reducer, &failing_index, &result,
                           FJ_OPTS(.pool = pool, .flags = round * FJ_ANY_ORDER, .grain = 1)),
            FJ_EOVERFLOW, "fj_reduce: a result does not fit type u8");
    }
    fj_pool_destroy(pool);
}
