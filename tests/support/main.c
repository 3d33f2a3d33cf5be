/* Runs the tests that registered themselves: a libcheck suite for each file, a case for each test.
 */
#include "test.h"

#include <stdio.h>

#include "algos/common/dispatch.h"

/* Only a guard against hangs: no test may depend on how fast it runs. */
enum { TIMEOUT_SECONDS = 240, LONG_TIMEOUT_SECONDS = 1200 };

static SRunner *runner;
static bool has_tier_tests;

static Suite *suite_for(const char *path)
{
    static const char *last_path;
    static Suite *last_suite;
    if (!last_path || strcmp(path, last_path) != 0) {
        last_path = path;
        last_suite = suite_create(basename(path));
        if (runner)
            srunner_add_suite(runner, last_suite);
        else
            runner = srunner_create(last_suite);
    }
    return last_suite;
}

void test_register(const TTest *test, int rounds, unsigned traits)
{
    if ((traits & TEST_IS_LONG) && !getenv("FJ_TEST_LONG"))
        return;
    int first_round = 0;
    if (traits & TEST_PER_TIER) {
#ifdef FJ_EMULATE_AVX512
        first_round = FJ_TIER_AVX512; /* ordinary builds test the other tiers */
#endif
        has_tier_tests = true;
        rounds = (int)fj_get_max_tier() + 1;
    }
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, traits & TEST_IS_LONG ? LONG_TIMEOUT_SECONDS : TIMEOUT_SECONDS);
    int step = (traits & TEST_HAS_SLOW_ROUNDS) && getenv("FJ_TEST_BRIEF") ? 3 : 1;
    for (int round = first_round; round < rounds; round += step)
        tcase_add_loop_test(tcase, test, round, round + 1);
    suite_add_tcase(suite_for(test->file), tcase);
}

int main(void)
{
    for (unsigned tier = fj_get_max_tier() + 1; has_tier_tests && tier < FJ_TIER_COUNT; tier++)
        printf("Tier not run: %s (not built, not on this CPU, or above FJ_ISA)\n",
               fj_tier_names[tier]);
    srunner_run_all(runner, CK_ENV);
    /* A mistyped CK_RUN_CASE runs nothing, which is no pass. */
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
