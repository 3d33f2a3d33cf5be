/* The CPUs assigned to workers, on mock topologies. */
#include "core/base/text.h"
#include "core/base/topology.h"
#include "mock_topology.h"

static const struct {
    const char *topology, *mask, *fast_cpus, *order;
} order_cases[] = {
    {"core:4 pu:2", "0-7", nullptr, "0 2 4 6 1 3 5 7 "},
    {"core:4 pu:2(indexes=0,4,1,5,2,6,3,7)", "0-7", nullptr, "0 1 2 3 4 5 6 7 "},
    /* Two packages with interleaved numbers: one comes first, because its cores share a cache. */
    {"pack:2 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)", "0-7", nullptr, "0 2 1 3 4 6 5 7 "},
    {"core:4 pu:2", "0-7", "4-7", "4 6 0 2 5 7 1 3 "},
    /* A core counts even if its first hardware thread is outside the mask. */
    {"core:4 pu:2", "0-1,3,6-7", nullptr, "0 3 6 1 7 "},
    {"core:2 pu:2(indexes=5,9,2000,4000)", "5,9,2000,4000", nullptr, "5 2000 9 4000 "},
    {"pu:3", "0-2", nullptr, "0 1 2 "},
    {"core:1 pu:2", "0-1,70", nullptr, "0 1 70 "},
};

static void register_fast_cpus(hwloc_topology_t topology, const char *list)
{
    hwloc_bitmap_t fast = hwloc_bitmap_alloc(), slow = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(fast, list);
    hwloc_bitmap_andnot(slow, hwloc_topology_get_topology_cpuset(topology), fast);
    ck_assert_int_eq(hwloc_cpukinds_register(topology, fast, 1, 0, nullptr, 0), 0);
    ck_assert_int_eq(hwloc_cpukinds_register(topology, slow, 0, 0, nullptr, 0), 0);
    hwloc_bitmap_free(fast);
    hwloc_bitmap_free(slow);
}

TEST_ROUNDS(pin_order_prefers_separate_and_fast_cores, COUNT_OF(order_cases))
{
    hwloc_topology_t topology;
    ck_assert_int_eq(hwloc_topology_init(&topology), 0);
    ck_assert_int_eq(hwloc_topology_set_synthetic(topology, order_cases[round].topology), 0);
    ck_assert_int_eq(hwloc_topology_load(topology), 0);
    if (order_cases[round].fast_cpus)
        register_fast_cpus(topology, order_cases[round].fast_cpus);
    fj_cpu_set cpus = parse_cpu_list(order_cases[round].mask);
    unsigned *order = fj_sort_cpus_for_pinning(topology, &cpus);
    char text[64];
    fj_text list = fj_text_begin(text, sizeof text);
    for (unsigned i = 0; i < fj_cpu_set_count(&cpus); i++)
        fj_text_add(&list, "%u ", order[i]);
    ck_assert_str_eq(text, order_cases[round].order);
    free(order);
    hwloc_topology_destroy(topology);
}

static const unsigned configured_cpus[] = {7, 1, 2, 1};

static const struct {
    const char *topology, *mask;
    fj_pool_config config;
    unsigned parallelism;
    const char *pinned, *unpinned;
} mask_cases[] = {
    {"core:4 pu:1", "2-3", {}, 2, "2-3", "2-3"},
    /* A small pool is not pinned, or several processes would share the first cores. */
    {"core:4 pu:1", "0-3", {.parallelism = 2}, 2, "", "0-3"},
    {"core:4 pu:2", "0-7", {.parallelism = 3, .pinning = FJ_PIN_CORES}, 3, "0,2,4", "0-7"},
    {"core:4 pu:1", "0-3", {.pinning = FJ_PIN_NONE}, 4, "", "0-3"},
    {"core:4 pu:1", "1-2", {.parallelism = 5}, 5, "1-2", "1-2"},
    {"core:8 pu:1", "0-3", {.cpus = configured_cpus, .cpu_count = 4}, 2, "1-2", "1-2"},
    {"core:3 pu:1(indexes=1,1500,5000)", "1,1500,5000", {}, 3, "1,1500,5000", "1,1500,5000"},
};

TEST_ROUNDS(workers_and_spare_workers_stay_inside_process_mask, COUNT_OF(mask_cases))
{
    mock_topology(mask_cases[round].topology, mask_cases[round].mask);
    fj_pool *pool;
    EXPECT_OK(fj_pool_create(&pool, &mask_cases[round].config));
    unsigned parallelism = get_stats(pool).parallelism;
    ck_assert_uint_eq(parallelism, mask_cases[round].parallelism);
    latch release = {};
    for (unsigned i = 0; i < parallelism + 2; i++)
        EXPECT_OK(fj_submit(pool, nullptr, block_on_latch, &release));
    WAIT_UNTIL(release.waiter_count == parallelism + 2);
    ck_assert_str_eq(get_pinned_cpus(), mask_cases[round].pinned);
    ck_assert_str_eq(get_unpinned_cpus(), mask_cases[round].unpinned);
    release.is_open = true;
    EXPECT_OK(fj_pool_destroy(pool));
}
