/* The real affinity masks of workers, on two CPUs: when they are pinned, and what they inherit. */
#include <dirent.h>
#include <dlfcn.h>
#include <hwloc.h>
#include <stdio.h>
#include <sys/mman.h>

#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"
#include "entry_points.h"
#include "mock_kernel.h"
#include "mock_topology.h"

static unsigned cpus[2];

/* As `taskset --all-tasks --pid` does. */
static void set_process_affinity(const unsigned *cpu_list, size_t count)
{
    fj_cpu_set mask = {};
    for (size_t i = 0; i < count; i++)
        fj_cpu_set_add(&mask, cpu_list[i]);
    DIR *directory = opendir("/proc/self/task");
    ck_assert_ptr_nonnull(directory);
    for (struct dirent *entry; (entry = readdir(directory));) {
        pid_t thread = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (thread > 0)
            fj_set_thread_affinity(thread, &mask);
    }
    closedir(directory);
}

static void restrict_to_two_cpus(void)
{
    require_two_cpus();
    fj_cpu_set mask;
    fj_get_thread_affinity(0, &mask);
    for (unsigned cpu = 0, count = 0; count < 2; cpu++)
        if (fj_cpu_set_contains(&mask, cpu))
            cpus[count++] = cpu;
    set_process_affinity(cpus, 2);
}

static fj_pool *create_default_pool(void)
{
    fj_pool *pool;
    EXPECT_OK(fj_pool_create(&pool, nullptr));
    return pool;
}

static void run_task_on_both_workers(fj_pool *pool)
{
    latch release = {};
    block_workers(pool, &release, 2);
    release.is_open = true;
    EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
}

static void wait_until_workers_are_pinned(const fj_pool *pool)
{
    WAIT_UNTIL(get_stats(pool).pinned >= FJ_MIN_OF(get_stats(pool).size, 2));
}

/* ---- FJ_PIN_AUTO ---- */

typedef struct mask_check {
    const char *name;
    int expected_cpu_count; /* on a worker; 0: not checked */
    bool waits_for_worker;
    uint64_t index_ns;
    atomic_bool has_run_on_worker;
} mask_check;

static int check_worker_mask(void *ctx)
{
    mask_check *check = ctx;
    if (is_worker_thread()) {
        int count = check->expected_cpu_count ? count_allowed_cpus(nullptr) : 0;
        EXPECT(count == check->expected_cpu_count, "a worker had %d CPUs in %s", count,
               check->name);
        check->has_run_on_worker = true;
    }
    WAIT_UNTIL(!check->waits_for_worker || check->has_run_on_worker);
    return FJ_OK;
}

static int check_worker_mask_in_range(size_t begin, size_t end, void *check)
{
    advance_clock((end - begin) * ((mask_check *)check)->index_ns);
    return check_worker_mask(check);
}

static void check_mask_at_start(unsigned, void *)
{
    ck_assert_int_eq(count_allowed_cpus(nullptr), 2);
}

TEST(workers_are_unpinned_in_tasks_hooks_and_first_calls)
{
    restrict_to_two_cpus();
    FOR_EACH_ENTRY_POINT (entry, IS_PARALLEL) {
        fj_pool *pool;
        EXPECT_OK(fj_pool_create(&pool, &(fj_pool_config){.core_size = 2,
                                                          .on_start = check_mask_at_start,
                                                          .on_stop = check_mask_at_start}));
        run_task_on_both_workers(pool);
        wait_until_workers_are_pinned(pool);
        mask_check check = {entry->name, 2, true};
        EXPECT_OK(entry->call(FJ_OPTS(.pool = pool, .grain = 1),
                              &(fj_action){check_worker_mask, &check}));
        EXPECT_OK(fj_pool_destroy(pool));
    }
}

TEST_ROUNDS(workers_are_pinned_in_repeated_loop_only_if_index_is_cheap, 2)
{
    restrict_to_two_cpus();
    mock_clocks(0, 100);
    fj_pool *pool = create_default_pool();
    bool is_cheap = round == 0;
    for (int call = 0; call < 20; call++) {
        mask_check check = {"a loop", is_cheap && call != 0 ? 1 : 2, true,
                            is_cheap ? 10 : 50 * FJ_US};
        EXPECT_OK(fj_for_each(0, is_cheap ? 200000 : 200, check_worker_mask_in_range, &check,
                              FJ_OPTS(.pool = pool)));
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(workers_stay_pinned_in_histogram)
{
    enum { COUNT = 1 << 20, BIN_COUNT = 100 };
    static float values[COUNT];
    uint64_t counts[BIN_COUNT];
    restrict_to_two_cpus();
    mock_clocks(0, 100);
    fj_pool *pool = create_default_pool();
    run_task_on_both_workers(pool);
    ck_assert_uint_eq(get_stats(pool).pinned, 2);
    unsigned initial_call_count = get_affinity_call_count();
    uint64_t initial_steal_count = get_stats(pool).steals;
    /* The grain keeps the call parallel, although it takes no time on the caller's clock. */
    WAIT_UNTIL(fj_histogram(FJ_ARRAY(values, COUNT), fj_bins_uniform(BIN_COUNT, 0, 1), counts,
                            nullptr, FJ_OPTS(.pool = pool, .grain = 1 << 14)) != FJ_OK ||
               get_stats(pool).steals > initial_steal_count + 4);
    ck_assert_uint_eq(counts[0], COUNT);
    ck_assert_uint_eq(get_affinity_call_count(), initial_call_count);
    ck_assert_uint_eq(get_stats(pool).pinned, 2);
    EXPECT_OK(fj_pool_destroy(pool));
}

enum { RUNS_TASKS = 1, RUNS_LOOPS = 2 };

static void run_steady_workload(fj_pool *pool, int workload, int iteration_count)
{
    for (int iteration = 0; iteration < iteration_count; iteration++) {
        if (workload & RUNS_TASKS)
            run_task_on_both_workers(pool);
        if (workload & RUNS_LOOPS)
            EXPECT_OK(fj_for_each(0, 64, check_worker_mask_in_range,
                                  &(mask_check){.waits_for_worker = true},
                                  FJ_OPTS(.pool = pool, .grain = 1)));
        EXPECT_OK(fj_pool_await_quiescence(pool, FJ_FOREVER));
    }
}

TEST_ROUNDS(steady_workload_makes_no_affinity_calls, 3)
{
    restrict_to_two_cpus();
    mock_clocks(0, 100 * FJ_US);
    fj_pool *pool = create_default_pool();
    EXPECT_OK(
        fj_for_each(0, 64, check_worker_mask_in_range, &(mask_check){}, FJ_OPTS(.max_workers = 1)));
    run_task_on_both_workers(pool);
    run_steady_workload(pool, round + 1, 3);
    unsigned initial_call_count = get_affinity_call_count();
    ck_assert_uint_gt(initial_call_count, 0);
    /* Several times the delay before a worker is pinned again, on the workers' clocks. */
    run_steady_workload(pool, round + 1, 50);
    ck_assert_uint_eq(get_affinity_call_count(), initial_call_count);
    EXPECT_OK(fj_pool_destroy(pool));
}

/* ---- FJ_PIN_CORES ---- */

static int count_cpus_in_managed_block(void *)
{
    return fj_managed_block(count_allowed_cpus, nullptr);
}

static int count_cpus_in_child(void *)
{
    return run_in_child(count_allowed_cpus, nullptr);
}

static int count_cpus_of_new_pool(void *)
{
    fj_pool *pool = create_default_pool();
    int parallelism = (int)get_stats(pool).parallelism;
    EXPECT_OK(fj_pool_destroy(pool));
    return parallelism;
}

TEST(pin_cores_applies_to_tasks_but_not_to_blocks_children_or_new_pools)
{
    restrict_to_two_cpus();
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .pinning = FJ_PIN_CORES, .core_size = 1);
    ck_assert_int_eq(run_on_worker(pool, count_allowed_cpus, nullptr), 1);
    ck_assert_uint_eq(get_stats(pool).pinned, 1);
    ck_assert_int_eq(run_on_worker(pool, count_cpus_of_new_pool, nullptr), 2);
    ck_assert_int_eq(run_on_worker(pool, count_cpus_in_child, nullptr), 2);
    ck_assert_int_eq(run_on_worker(pool, count_cpus_in_managed_block, nullptr), 2);
    ck_assert_int_eq(run_on_worker(pool, count_allowed_cpus, nullptr), 1);
    ck_assert_int_eq(fj_invoke(pool, count_allowed_cpus, nullptr), 2);
    EXPECT_OK(fj_pool_destroy(pool));
}

/* A joiner that is preempted may unpin its task's executor after that worker has parked. */
TEST(worker_unpinned_while_parked_is_pinned_for_next_task)
{
    restrict_to_two_cpus();
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .pinning = FJ_PIN_CORES, .core_size = 1);
    EXPECT_OK(run_on_worker(pool, do_nothing, nullptr));
    WAIT_UNTIL(get_untimed_waiter_count() == 1);
    fj_unpin_worker(pool->workers.entries[0]);
    ck_assert_int_eq(run_on_worker(pool, count_allowed_cpus, nullptr), 1);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int signal_and_count_cpus_in_child(void *has_started)
{
    *(atomic_bool *)has_started = true;
    return count_cpus_in_child(nullptr);
}

/* fork() copies the mask before the memory, so the child may see the state of a later unpin. */
static int fork_with_stale_pin_state(void *)
{
    int cpu = atomic_exchange(&fj_self.worker->pin.cpu, FJ_NO_CPU);
    int cpu_count = count_cpus_in_child(nullptr);
    fj_self.worker->pin.cpu = cpu;
    return cpu_count;
}

TEST(child_is_unpinned_while_joiner_unpins_its_parent)
{
    restrict_to_two_cpus();
    fj_pool *pool = CREATE_POOL(.parallelism = 1, .pinning = FJ_PIN_CORES, .core_size = 1);
    ck_assert_int_eq(run_on_worker(pool, fork_with_stale_pin_state, nullptr), 2);
    for (size_t trial = 0; trial < test_trials(60); trial++) {
        fj_task task;
        atomic_bool has_started = false;
        EXPECT_OK(fj_submit(pool, &task, signal_and_count_cpus_in_child, &has_started));
        WAIT_UNTIL(has_started);
        ck_assert_int_eq(fj_join(&task), 2);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

enum { FROM_XML, FROM_SYNTHETIC, FROM_XML_OF_THIS_SYSTEM, TOPOLOGY_SOURCE_COUNT };

static void use_exported_topology(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("topology", 0));
    hwloc_topology_t topology;
    ck_assert(hwloc_topology_init(&topology) == 0 && hwloc_topology_load(topology) == 0 &&
              hwloc_topology_export_xml(topology, path, 0) == 0);
    hwloc_topology_destroy(topology);
    setenv("HWLOC_XMLFILE", path, 1);
}

TEST_ROUNDS(pinned_count_matches_masks_with_imported_topology, TOPOLOGY_SOURCE_COUNT)
{
    restrict_to_two_cpus();
    bool can_bind = round == FROM_XML_OF_THIS_SYSTEM;
    if (round == FROM_SYNTHETIC)
        setenv("HWLOC_SYNTHETIC", "core:512 pu:1", 1);
    else
        use_exported_topology();
    if (can_bind)
        setenv("HWLOC_THISSYSTEM", "1", 1);
    fj_pool *pool = CREATE_POOL(.parallelism = 2, .pinning = FJ_PIN_CORES, .core_size = 2);
    run_task_on_both_workers(pool);
    ck_assert_int_eq(run_on_worker(pool, count_allowed_cpus, nullptr), can_bind ? 1 : 2);
    ck_assert_uint_eq(get_stats(pool).pinned, can_bind ? 2 : 0);
    EXPECT_OK(fj_pool_destroy(pool));
}

/* ---- Masks that others change ---- */

static int expect_only_cpu(void *cpu)
{
    fj_cpu_set mask;
    fj_get_thread_affinity(0, &mask);
    EXPECT(fj_cpu_set_count(&mask) == 1 && fj_cpu_set_contains(&mask, *(unsigned *)cpu),
           "a thread may run outside CPU %u", *(unsigned *)cpu);
    return FJ_OK;
}

typedef struct narrowed_process {
    fj_pool *pool;
    unsigned cpu;
    latch release;
} narrowed_process;

static int check_mask_and_block(void *ctx)
{
    narrowed_process *process = ctx;
    expect_only_cpu(&process->cpu);
    block_on_latch(&process->release);
    return expect_only_cpu(&process->cpu);
}

/* Four blocked tasks involve the existing workers and new spare ones. */
static int narrow_and_check_masks(void *ctx)
{
    narrowed_process *process = ctx;
    set_process_affinity(&process->cpu, 1);
    for (int repetition = 0; repetition < 3; repetition++) {
        process->release = (latch){};
        for (int i = 0; i < 4; i++)
            EXPECT_OK(fj_submit(process->pool, nullptr, check_mask_and_block, process));
        WAIT_UNTIL(process->release.waiter_count == 4);
        process->release.is_open = true;
        EXPECT_OK(fj_pool_await_quiescence(process->pool, FJ_FOREVER));
    }
    return 0;
}

enum { WITH_PARKED_WORKERS, WITH_EXPIRED_WORKERS, IN_FORK_CHILD, NARROWING_CASE_COUNT };

TEST_ROUNDS(narrowed_process_mask_is_never_widened, NARROWING_CASE_COUNT)
{
    restrict_to_two_cpus();
    if (round == IN_FORK_CHILD)
        require_fork_with_threads();
    for (int index = 0; index < 2 * (FJ_PIN_NONE + 1); index++) {
        narrowed_process process = {.cpu = cpus[index % 2]};
        fj_pool_config config = {.pinning = (fj_pinning)(index / 2),
                                 .keep_alive_ms = round == WITH_EXPIRED_WORKERS ? 1 : UINT_MAX};
        EXPECT_OK(fj_pool_create(&process.pool, &config));
        run_task_on_both_workers(process.pool);
        WAIT_UNTIL(round != WITH_EXPIRED_WORKERS || get_stats(process.pool).size == 0);
        if (config.pinning != FJ_PIN_NONE)
            wait_until_workers_are_pinned(process.pool);
        ck_assert_int_eq(round == IN_FORK_CHILD ? run_in_child(narrow_and_check_masks, &process)
                                                : narrow_and_check_masks(&process),
                         0);
        EXPECT_OK(fj_pool_destroy(process.pool));
        set_process_affinity(cpus, 2);
    }
}

static void load_openmp(void)
{
    if (!dlopen("libgomp.so.1", RTLD_NOW))
        test_skip("libgomp is not installed");
    /* This is the binding that libfj must not mistake for the process's mask. */
    if (count_allowed_cpus(nullptr) != 1)
        test_skip("libgomp did not bind the main thread");
}

TEST_ROUNDS(openmp_binding_of_main_thread_does_not_narrow_pool, 4)
{
    restrict_to_two_cpus();
    setenv(round % 2 ? "OMP_PROC_BIND" : "OMP_PLACES", round % 2 ? "true" : "threads", 1);
    fj_pool *pool = round / 2 ? create_default_pool() : nullptr;
    load_openmp();
    if (!pool)
        pool = create_default_pool();
    ck_assert_uint_eq(get_stats(pool).parallelism, 2);
    for (int repetition = 0; repetition < 2; repetition++) {
        ck_assert_int_eq(run_on_worker(pool, count_allowed_cpus, nullptr), 2);
        wait_until_workers_are_pinned(pool);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(pool_uses_only_cpus_of_openmp_places)
{
    restrict_to_two_cpus();
    char places[32];
    snprintf(places, sizeof places, "{%u}", cpus[1]);
    setenv("OMP_PLACES", places, 1);
    load_openmp();
    if (has_thread_sanitizer() || is_emulated())
        test_skip("the runtime's own threads keep both CPUs in the process's mask");
    fj_pool *pool = create_default_pool();
    ck_assert_uint_eq(get_stats(pool).parallelism, 1);
    EXPECT_OK(run_on_worker(pool, expect_only_cpu, &cpus[1]));
    EXPECT_OK(fj_pool_destroy(pool));
}
