/* What every suite shares. Tests register themselves, and each runs in its own process.
 *
 * CK_RUN_SUITE=file.c and CK_RUN_CASE=name pick tests. FJ_TEST_LONG=1 adds the slow ones, and
 * FJ_TEST_SEED=N changes the random inputs. */
#ifndef FJ_TEST_H
#define FJ_TEST_H

#include <fj.h>

#include <check.h>
#include <stdlib.h>
#include <string.h>

enum { TEST_PER_TIER = 1, TEST_IS_LONG = 2, TEST_HAS_SLOW_ROUNDS = 4 };

void test_register(const TTest *test, int rounds, unsigned traits);
void test_run(const char *name, void (*body)(int round), int round, unsigned traits);

/* Ends the current test, which tests/summary.py then reports as skipped, with `reason`. Call it on
 * the test's own thread. */
[[noreturn]] void test_skip(const char *reason);

#define TEST_WITH(name, rounds, traits)                                                            \
    static void name(int round);                                                                   \
    static void name##_entry(int round)                                                            \
    {                                                                                              \
        test_run(#name, name, round, traits);                                                      \
    }                                                                                              \
    [[gnu::constructor]] static void name##_register(void)                                         \
    {                                                                                              \
        static const TTest test = {#name, name##_entry, __FILE__, __LINE__};                       \
        test_register(&test, rounds, traits);                                                      \
    }                                                                                              \
    static void name([[maybe_unused]] int round)

#define TEST(name) TEST_WITH(name, 1, 0)
/* Runs with `round` from 0 to rounds - 1. */
#define TEST_ROUNDS(name, rounds) TEST_WITH(name, rounds, 0)
/* The same, or only every third round if FJ_TEST_BRIEF is set. */
#define TEST_SLOW_ROUNDS(name, rounds) TEST_WITH(name, rounds, TEST_HAS_SLOW_ROUNDS)
/* Runs once on each tier that this machine has. */
#define TEST_TIERS(name) TEST_WITH(name, 1, TEST_PER_TIER)
#define TEST_LONG(name) TEST_WITH(name, 1, TEST_IS_LONG)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A passing ck_assert costs a system call, which is too slow for a check on every element. */
#define EXPECT(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg(__VA_ARGS__);                                                             \
    } while (0)

#define EXPECT_OK(call)                                                                            \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        EXPECT(status_ == FJ_OK, "%s gave %d: %s", #call, status_, fj_last_error());               \
    } while (0)

/* The call gives this status, and fj_last_error() holds the words. */
#define EXPECT_ERROR(call, status, words)                                                          \
    do {                                                                                           \
        int actual_status_ = (call);                                                               \
        ck_assert_int_eq(actual_status_, (status));                                                \
        EXPECT(strstr(fj_last_error(), (words)), "'%s' lacks '%s'", fj_last_error(), (words));     \
    } while (0)

/* A seeded stream for each thread, which starts afresh in each test. */
uint64_t test_random(void);
size_t test_below(size_t bound);
double test_unit(void); /* in [0, 1) */
void test_fill_random(void *bytes, size_t size);

/* That many random trials, or a third of them if FJ_TEST_BRIEF is set. */
size_t test_trials(size_t count);

/* Zeroed, and never nullptr. Release it with free(). */
void *test_alloc(size_t count, size_t size);

/* An unpinned pool of any size, whatever the machine has. Destroy it before the test ends. */
fj_pool *test_pool(unsigned parallelism);

/* Makes the allocation after the next `successes` fail, and with `lasting` all later ones too. */
void test_fail_allocation(size_t successes, bool lasting);

/* Ends that, and returns whether any allocation failed. */
bool test_restore_allocation(void);

/* Bytes requested from the allocator so far, by the library and the test. */
size_t test_allocated_bytes(void);

#endif
