/* Callbacks get their caller's floating-point control state, on every thread. */
#include <fenv.h>
#include <float.h>

#include "entry_points.h"

#if defined(__x86_64__)
enum { FLUSH_TO_ZERO = 1 << 15 };
#else
enum { FLUSH_TO_ZERO = 1 << 24 };
#endif

enum { ROUNDS_UPWARD = 1, FLUSHES_TO_ZERO = 2, MODE_COUNT = 4 };

/* Flush-to-zero changes only MXCSR, and fesetround() also changes the x87 control word. */
static int set_mode(void *mode)
{
    fj_set_fp_control(FJ_STANDARD_FP_CONTROL |
                      ((intptr_t)mode & FLUSHES_TO_ZERO ? FLUSH_TO_ZERO : 0));
    return fesetround((intptr_t)mode & ROUNDS_UPWARD ? FE_UPWARD : FE_TONEAREST);
}

/* From the results of arithmetic, which also shows whether the two register sets agree. */
static int measure_mode(void *)
{
    volatile double one = 1, tiny = 0x1p-60, min_normal = DBL_MIN;
    volatile double sum = one + tiny, subnormal = min_normal / 4;
    EXPECT((sum > 1) == (fegetround() == FE_UPWARD), "fegetround() disagrees with arithmetic");
    return (sum > 1 ? ROUNDS_UPWARD : 0) | (subnormal == 0 ? FLUSHES_TO_ZERO : 0);
}

typedef struct mode_check {
    const entry_point *entry;
    int mode;
    atomic_bool has_run_on_worker, has_blocked;
} mode_check;

static int wait_for_worker(void *ctx)
{
    mode_check *check = ctx;
    WAIT_UNTIL(!(check->entry->traits & IS_PARALLEL) || check->has_run_on_worker);
    return FJ_OK;
}

/* The caller blocks in another mode, which its compensation thread must not inherit. */
static int check_mode(void *ctx)
{
    mode_check *check = ctx;
    int mode = measure_mode(nullptr);
    EXPECT(mode == check->mode, "%s ran in mode %d instead of %d", check->entry->name, mode,
           check->mode);
    if (is_worker_thread()) {
        check->has_run_on_worker = true;
    } else if (!atomic_exchange(&check->has_blocked, true)) {
        set_mode(INT_TO_POINTER(MODE_COUNT - 1 - mode));
        EXPECT_OK(fj_managed_block(wait_for_worker, check));
        set_mode(INT_TO_POINTER(mode));
    }
    return FJ_OK;
}

TEST_ROUNDS(callbacks_get_control_state_of_caller, 2)
{
    fj_pool *pool = test_pool(round ? 3 : 1);
    FOR_EACH_ENTRY_POINT (entry, 0) {
        for (int mode = 0; mode < MODE_COUNT; mode++) {
            mode_check check = {entry, mode};
            set_mode(INT_TO_POINTER(mode));
            EXPECT_OK(
                entry->call(FJ_OPTS(.pool = pool, .grain = 1), &(fj_action){check_mode, &check}));
            EXPECT(measure_mode(nullptr) == mode, "%s changed its caller's mode", entry->name);
        }
    }
    check_and_destroy_pool(pool);
}

static int store_mode(void *mode)
{
    *(int *)mode = measure_mode(nullptr);
    return FJ_OK;
}

TEST(task_does_not_inherit_control_state_of_previous_task)
{
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .core_size = 1);
    for (int pair = 0; pair < MODE_COUNT * MODE_COUNT; pair++) {
        int mode = pair / MODE_COUNT, detached_mode = -1;
        set_mode(INT_TO_POINTER(mode));
        EXPECT_OK(run_on_worker(pool, set_mode, INT_TO_POINTER(pair % MODE_COUNT)));
        EXPECT_OK(fj_submit(pool, nullptr, store_mode, &detached_mode));
        EXPECT_OK(run_on_worker(pool, set_mode, INT_TO_POINTER(pair % MODE_COUNT)));
        ck_assert_int_eq(run_on_worker(pool, measure_mode, nullptr), mode);
        ck_assert_int_eq(detached_mode, mode);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

static int fork_and_join_in_different_modes(void *)
{
    fj_task tasks[32];
    for (int pair = 0; pair < MODE_COUNT * MODE_COUNT; pair++) {
        set_mode(INT_TO_POINTER(pair / MODE_COUNT));
        for (size_t i = 0; i < COUNT_OF(tasks); i++)
            fj_fork(&tasks[i], measure_mode, nullptr);
        set_mode(INT_TO_POINTER(pair % MODE_COUNT));
        for (size_t i = COUNT_OF(tasks); i-- != 0;) {
            ck_assert_int_eq(fj_join(&tasks[i]), pair / MODE_COUNT);
            ck_assert_int_eq(measure_mode(nullptr), pair % MODE_COUNT);
        }
    }
    return FJ_OK;
}

TEST(task_run_by_its_joiner_gets_control_state_of_fork)
{
    fj_pool *pool = test_pool(1);
    EXPECT_OK(fj_invoke(pool, fork_and_join_in_different_modes, nullptr));
    EXPECT_OK(fj_pool_destroy(pool));
}

static int check_and_change_mode(size_t, size_t, void *)
{
    return measure_mode(nullptr) != 0 || set_mode(INT_TO_POINTER(MODE_COUNT - 1));
}

TEST_ROUNDS(leaf_does_not_inherit_control_state_of_previous_leaf, 2)
{
    fj_pool *pool = test_pool(3);
    EXPECT_OK(fj_for_each(0, 1000, check_and_change_mode, nullptr,
                          FJ_OPTS(.pool = pool, .grain = 1, .max_workers = round)));
    ck_assert_int_eq(measure_mode(nullptr), 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

static void enable_traps(int exceptions)
{
    feclearexcept(FE_ALL_EXCEPT);
    if (feenableexcept(exceptions) == -1)
        test_skip("this CPU has no floating-point traps");
}

static int overflow_long_double(void *)
{
    volatile long double large = LDBL_MAX;
    large *= 2;
    return large <= LDBL_MAX;
}

static int add_long_doubles(void *)
{
    volatile long double one = 1;
    return one + one != 2;
}

TEST(exception_flag_of_previous_task_does_not_trap)
{
    enable_traps(FE_OVERFLOW);
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .core_size = 1);
    for (int repetition = 0; repetition < 2; repetition++) {
        fedisableexcept(FE_OVERFLOW);
        EXPECT_OK(run_on_worker(pool, overflow_long_double, nullptr));
        enable_traps(FE_OVERFLOW);
        EXPECT_OK(run_on_worker(pool, add_long_doubles, nullptr));
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(scheduler_and_tuner_raise_no_traps)
{
    enable_traps(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    fj_pool *pool = CREATE_POOL(.parallelism = 4, .pinning = FJ_PIN_CORES);
    for (size_t last = 1; last < UINT32_MAX; last *= 3)
        for (int call = 0; call < 20; call++)
            EXPECT(sum_integers(last, FJ_OPTS(.pool = pool)) == last * (last + 1) / 2,
                   "wrong sum of 1 to %zu", last);
    EXPECT_OK(fj_pool_destroy(pool));
}
