/* The environment variables that configure the common pool. */
#include "core/scheduler/pool_internal.h"
#include "mock_topology.h"

static void set_variable(const char *name, const char *value)
{
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static void expect_warning(const char *substring)
{
    const char *text = end_stderr_capture();
    if (substring)
        EXPECT(strstr(text, substring) && strchr(text, '\n')[1] == '\0', "stderr has '%s'", text);
    else
        ck_assert_str_eq(text, "");
}

static const struct {
    const char *fj_threads, *omp_num_threads;
    unsigned parallelism;
    const char *expected_warning;
} thread_cases[] = {
    {nullptr, nullptr, 6, nullptr},
    {"3", "5", 3, nullptr},
    {" 12 \r\n", nullptr, 12, nullptr},
    {"+4", nullptr, 4, nullptr},
    {"010", nullptr, 10, nullptr},
    {"0", "5", 6, nullptr},
    {"", "5", 5, nullptr},
    {nullptr, "4,2,1", 4, nullptr},
    {nullptr, " ", 6, nullptr},
    {nullptr, "0", 6, "ignoring OMP_NUM_THREADS=0"},
    {"four", "5", 5, "ignoring FJ_THREADS=four: expected an integer"},
    {"-1", nullptr, 6, "FJ_THREADS=-1"},
    {"2.5", nullptr, 6, "FJ_THREADS=2.5"},
    {"4,2", nullptr, 6, "FJ_THREADS=4,2"},
    {"8x", nullptr, 6, "FJ_THREADS=8x"},
    {"4294967298", nullptr, 6, "FJ_THREADS=4294967298"},
    {"99999999999999999999", nullptr, 6, "FJ_THREADS=9999"},
};

TEST_ROUNDS(variables_set_common_pool_parallelism, COUNT_OF(thread_cases))
{
    mock_topology("core:6 pu:1", "0-5");
    set_variable("FJ_THREADS", thread_cases[round].fj_threads);
    set_variable("OMP_NUM_THREADS", thread_cases[round].omp_num_threads);
    begin_stderr_capture();
    ck_assert_uint_eq(get_stats(nullptr).parallelism, thread_cases[round].parallelism);
    fj_pool *pool = test_pool(0);
    ck_assert_uint_eq(get_stats(pool).parallelism, 6);
    EXPECT_OK(fj_pool_destroy(pool));
    expect_warning(thread_cases[round].expected_warning);
}

static const struct {
    const char *pin, *spares;
    fj_pinning pinning;
    unsigned spare_count;
    const char *expected_warning;
} pinning_and_spare_cases[] = {
    {"cores", "0", FJ_PIN_CORES, 0, nullptr},
    {" None ", "7", FJ_PIN_NONE, 7, nullptr},
    {"AUTO", "", FJ_PIN_AUTO, 256, nullptr},
    {"core", nullptr, FJ_PIN_AUTO, 256, "FJ_PIN=core: expected auto, cores or none"},
    {nullptr, "many", FJ_PIN_AUTO, 256, "FJ_MAX_SPARES=many"},
};

TEST_ROUNDS(variables_set_pinning_and_spare_count, COUNT_OF(pinning_and_spare_cases))
{
    set_variable("FJ_PIN", pinning_and_spare_cases[round].pin);
    set_variable("FJ_MAX_SPARES", pinning_and_spare_cases[round].spares);
    begin_stderr_capture();
    fj_stats stats = get_stats(nullptr);
    ck_assert_uint_eq(stats.max_size - stats.parallelism,
                      pinning_and_spare_cases[round].spare_count);
    ck_assert_int_eq(fj_common_pool()->config.pinning, pinning_and_spare_cases[round].pinning);
    expect_warning(pinning_and_spare_cases[round].expected_warning);
}

TEST(config_overrides_environment_and_is_rejected_after_first_use)
{
    setenv("FJ_THREADS", "9", 1);
    setenv("FJ_MAX_SPARES", "1", 1);
    EXPECT_OK(fj_common_pool_configure(&(fj_pool_config){.parallelism = 3}));
    ck_assert(get_stats(nullptr).parallelism == 3 && get_stats(nullptr).max_size == 4);
    EXPECT_ERROR(fj_common_pool_configure(nullptr), FJ_EINVAL, "already in use");
    EXPECT_OK(fj_pool_set_parallelism(nullptr, 4));
    ck_assert_uint_eq(get_stats(fj_common_pool()).parallelism, 4);
}

static int exit_normally(void *ctx)
{
    (void)ctx;
    exit(0);
}

TEST_ROUNDS(stats_are_printed_at_exit_on_request, 4)
{
    setenv("FJ_THREADS", "3", 1);
    setenv("FJ_STATS", ((const char *[]){"1", "Yes", "0", "off"})[round], 1);
    begin_stderr_capture();
    ck_assert_int_eq(run_in_child(exit_normally, nullptr), 0);
    unsetenv("FJ_STATS");
    expect_warning(round < 2 ? "fj [running]: parallelism 3, size 0, active 0" : nullptr);
}
