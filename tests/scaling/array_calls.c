/* Bounds on each array call's jobs, threads and scratch in a pool of 256, for the cases and with
 * the recorder of bench/scaling/. The tuner measures nothing here, so the counts repeat. */
#include "bench/scaling/measure.h"
#include "core/loop/site_table.h"
#include "pool_fixture.h"

enum {
    THREAD_COUNT = 256,
    MAX_JOB_COUNT = 40,
    MIN_THREAD_COUNT = 32,
    MAX_SCRATCH_BYTES_PER_THREAD = 1 << 20,
};

WRAP(fj_update_site);
WRAP(fj_choose_thread_count);
WRAP(fj_should_parallelize);

/* Costs stay at the drivers' estimates. */
void wrap_fj_update_site(fj_site *, const fj_site_report *) {}

unsigned wrap_fj_choose_thread_count(fj_call_history *, uint64_t now, double expected_ns, bool)
{
    fj_call_history history = {.last_end_ns = UINT64_MAX, .workers_are_spinning = true};
    return real_fj_choose_thread_count(&history, now, expected_ns, true);
}

bool wrap_fj_should_parallelize(unsigned *, double, uint64_t, double)
{
    return false;
}

static void check_case(const scaling_case *test_case, size_t element_count, bool is_skewed)
{
    scaling_input input = generate_input(test_case, element_count, is_skewed);
    call_profile profile = predict_call(test_case, input, THREAD_COUNT, 0);
    const char *name = test_case->name, *data = is_skewed ? "skewed" : "uniform";
    EXPECT(profile.job_count <= MAX_JOB_COUNT, "%s/%s runs %zu parallel jobs", name, data,
           profile.job_count);
    EXPECT(profile.max_thread_count >= MIN_THREAD_COUNT, "%s/%s uses at most %u threads", name,
           data, profile.max_thread_count);
    /* Beyond the scratch of two threads, which is measured only if it matters. */
    size_t max_bytes = (size_t)profile.max_thread_count * MAX_SCRATCH_BYTES_PER_THREAD;
    if (profile.scratch_bytes > max_bytes)
        max_bytes += predict_call(test_case, input, 2, 0).scratch_bytes;
    EXPECT(profile.scratch_bytes <= max_bytes, "%s/%s needs %zu bytes of scratch, above %zu", name,
           data, profile.scratch_bytes, max_bytes);
}

static void check_family(const scaling_case *family, size_t element_count)
{
    for (int is_skewed = 0; is_skewed < 2; is_skewed++)
        for (const scaling_case *test_case = family; test_case->name; test_case++)
            if (!is_skewed || !test_case->is_data_independent)
                check_case(test_case, element_count, is_skewed);
}

TEST_SLOW_ROUNDS(array_calls_stay_within_bounds_on_256_threads, SCALING_FAMILY_COUNT)
{
    check_family(scaling_families[round], 1 << 23);
}

/* Only at this size are the buckets of the first pass long enough to be sorted in parallel. */
TEST_LONG(sort_of_1e8_keys_stays_within_bounds_on_256_threads)
{
    check_case(&sort_cases[0], 100'000'000, false);
}
