/* pthread_exit() from each user callback of a scan, filter, search or tiled loop. A helper that is
 * left waiting for its turn makes the test time out. */
#include <malloc.h>
#include <pthread.h>

#include "generators.h"

typedef enum {
    FOLD,
    COMBINE,
    EMIT,
    RELEASE,
    PREDICATE,
    SEARCH,
    TILE_BODY,
    CALLBACK_COUNT
} callback;

enum { LARGE_SIZE = 1 << 18 }; /* of a heap allocation whose leak is measurable */

typedef struct exit_case {
    callback exiting_callback;
    size_t calls_before_exit; /* on the calling thread */
    size_t count, accumulator_size;
    fj_opts opts;
    bool has_exited;
    _Atomic long live_count; /* of accumulators that are not the identity */
} exit_case;

static thread_local bool is_calling_thread;

static void exit_if_due(exit_case *test, callback current)
{
    if (is_calling_thread && current == test->exiting_callback && test->calls_before_exit-- == 0) {
        test->has_exited = true;
        pthread_exit(nullptr);
    }
}

static void mark_live(void *accumulator, exit_case *test)
{
    test->live_count += !*(bool *)accumulator;
    *(bool *)accumulator = true;
}

static int fold_range(void *accumulator, size_t, size_t, void *ctx)
{
    mark_live(accumulator, ctx);
    exit_if_due(ctx, FOLD);
    return 0;
}

static void combine_accumulators(void *left, const void *, void *ctx)
{
    mark_live(left, ctx);
    exit_if_due(ctx, COMBINE);
}

static int emit_range(void *before, size_t, size_t, void *ctx)
{
    mark_live(before, ctx);
    exit_if_due(ctx, EMIT);
    return 0;
}

/* The flag stays set, so a second release makes live_count negative. */
static void release_accumulator(void *accumulator, void *ctx)
{
    ((exit_case *)ctx)->live_count -= *(bool *)accumulator;
    exit_if_due(ctx, RELEASE);
}

static int keep_all(size_t begin, size_t end, bool *keep, void *ctx)
{
    memset(keep, true, end - begin);
    exit_if_due(ctx, PREDICATE);
    return 0;
}

static size_t match_nothing(size_t, size_t end, void *ctx)
{
    exit_if_due(ctx, SEARCH);
    return end;
}

static int visit_tile(fj_range, fj_range, void *ctx)
{
    exit_if_due(ctx, TILE_BODY);
    return 0;
}

/* Returns `ctx` if the call returns. */
static void *make_call(void *ctx)
{
    static char records[8 * LARGE_SIZE];
    exit_case *test = ctx;
    size_t result;
    fj_axis axis = {0, test->count, 4};
    fj_reducer reducer = {.size = test->accumulator_size,
                          .fold = fold_range,
                          .combine = combine_accumulators,
                          .release = release_accumulator};
    is_calling_thread = true;
    if (test->exiting_callback == PREDICATE)
        fj_filter_with(records, test->count, 1, keep_all, test, records, &result, &test->opts);
    else if (test->exiting_callback == SEARCH)
        fj_find_first(0, test->count, match_nothing, test, &result, &test->opts);
    else if (test->exiting_callback == TILE_BODY)
        fj_for_each_2d(axis, (fj_axis){0, 2, 1}, visit_tile, test, &test->opts);
    else
        fj_scan_with(0, test->count, &reducer, emit_range, test, nullptr, &test->opts);
    return ctx;
}

static void run_case(exit_case *test)
{
    pthread_t thread;
    void *result;
    ck_assert_int_eq(pthread_create(&thread, nullptr, make_call, test), 0);
    ck_assert_int_eq(pthread_join(thread, &result), 0);
    ck_assert_ptr_eq(result, test->has_exited ? nullptr : test);
    ck_assert_int_eq(test->live_count, 0);
}

TEST_ROUNDS(thread_exit_stops_call_and_releases_each_accumulator_once, CALLBACK_COUNT)
{
    size_t exit_count = 0;
    for (size_t trial = 0; trial < test_trials(150); trial++) {
        exit_case test = {.exiting_callback = (callback)round,
                          .calls_before_exit = test_random_length(130) - 1,
                          .count = test_random_length(3000),
                          .accumulator_size = test_random_length(2000),
                          .opts = test_random_opts(test_random() & FJ_ANY_ORDER)};
        run_case(&test);
        exit_count += test.has_exited;
    }
    ck_assert_uint_gt(exit_count, 0);
    test_destroy_pools();
}

static size_t get_heap_usage(void)
{
#ifdef __GLIBC__
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
#else
    return 0;
#endif
}

TEST_ROUNDS(thread_exit_frees_scratch_memory, PREDICATE + 1)
{
    size_t initial_usage = get_heap_usage();
    void *volatile probe = test_alloc(LARGE_SIZE, 1);
    bool is_measurable = get_heap_usage() >= initial_usage + LARGE_SIZE;
    free(probe);
    if (!is_measurable)
        test_skip("mallinfo2() does not report this allocator");

    for (int trial = 0; trial < 8; trial++) {
        exit_case test = {.exiting_callback = (callback)round,
                          .count = 8 * LARGE_SIZE,
                          .accumulator_size = LARGE_SIZE,
                          .opts = {.max_workers = 1, .grain = 8 * LARGE_SIZE}};
        size_t allocated_bytes = test_allocated_bytes();
        run_case(&test);
        ck_assert(test.has_exited && test_allocated_bytes() >= allocated_bytes + LARGE_SIZE);
    }
    ck_assert_uint_lt(get_heap_usage(), initial_usage + 4 * LARGE_SIZE);
}
