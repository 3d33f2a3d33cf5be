/* Bounds on the scheduler's work in a pool of 256 threads. They count events, and never time. */
#include <semaphore.h>

#include "core/loop/stealable_range.h"
#include "core/scheduler/completer_internal.h"
#include "core/scheduler/park.h"
#include "mock_topology.h"

/* This program has its own copy of range_set.c, which counts its probes. */
static atomic_uint probe_count;
#define fj_steal_half(...) (atomic_fetch_add(&probe_count, 1), fj_steal_half(__VA_ARGS__))
#include "core/loop/range_set.c" // NOLINT(bugprone-suspicious-include)

enum { THREAD_COUNT = 256, LOG_THREAD_COUNT = 8 };

static pthread_barrier_t barrier;

static fj_pool *create_large_pool(fj_pinning pinning)
{
    pthread_barrier_init(&barrier, nullptr, THREAD_COUNT);
    return CREATE_POOL(.parallelism = THREAD_COUNT, .pinning = pinning, .stack_size = 1 << 20,
                       .keep_alive_ms = UINT_MAX);
}

static int wait_at_barrier(void *)
{
    pthread_barrier_wait(&barrier);
    return FJ_OK;
}

/* `fn` must wait at the barrier, so that each worker runs it once. */
static void run_on_every_worker(fj_pool *pool, fj_fn fn, void *ctx)
{
    for (unsigned index = 0; index < THREAD_COUNT; index++)
        EXPECT_OK(fj_submit(pool, nullptr, fn, ctx));
    WAIT_UNTIL(fj_get_thread_counts(pool).active == 0 &&
               !fj_pool_has_work(pool, FJ_SUBMITTED_WORK));
}

/* ---- Range stealing, simulated on one thread ---- */

typedef struct simulated_loop {
    fj_range_set set;
    fj_stealable_range inline_ranges[FJ_INLINE_RANGE_COUNT];
    fj_work_queue queues[THREAD_COUNT];
} simulated_loop;

static simulated_loop loop;

static void begin_simulated_loop(fj_pool *pool, uint32_t unit_count, unsigned caller)
{
    for (unsigned index = 0; index < THREAD_COUNT; index++)
        loop.queues[index] = (fj_work_queue){.pool = pool, .kind = FJ_QUEUE_WORKER, .index = index};
    fj_init_range_set(&loop.set, loop.inline_ranges, THREAD_COUNT, unit_count, 0,
                      &loop.queues[caller]);
}

/* In a loop whose caller is worker 0. */
static bool claim_leaf(unsigned worker, fj_block_range *leaf)
{
    fj_range_thief thief = {&loop.queues[worker], &loop.set.ranges[worker], {1, 1}};
    return fj_take_leaf(thief.own_range, thief.grain, leaf) ||
           fj_steal_leaf(&loop.set, &thief, leaf);
}

/* The round selects equal speeds, speeds that rise with the index, or one late half. */
TEST_ROUNDS(loop_ends_in_p_log_p_probes, 3)
{
    enum { UNIT_COUNT = 100 * THREAD_COUNT };
    static bool is_claimed[UNIT_COUNT], has_finished[THREAD_COUNT];
    fj_pool *pool = create_large_pool(FJ_PIN_NONE);
    begin_simulated_loop(pool, UNIT_COUNT, 0);
    unsigned claimed_count = 0;
    for (unsigned finished_count = 0; finished_count < THREAD_COUNT;) {
        unsigned worker = (unsigned)test_below(THREAD_COUNT);
        if (has_finished[worker] || (round == 1 && test_below(THREAD_COUNT) > worker) ||
            (round == 2 && worker >= THREAD_COUNT / 2 && finished_count == 0))
            continue;
        fj_block_range leaf;
        if (claim_leaf(worker, &leaf)) {
            EXPECT(!is_claimed[leaf.begin], "unit %u was claimed twice", leaf.begin);
            is_claimed[leaf.begin] = true;
            claimed_count++;
        } else {
            has_finished[worker] = true;
            finished_count++;
        }
    }
    ck_assert_uint_eq(claimed_count, UNIT_COUNT);
    ck_assert_uint_ge(probe_count, THREAD_COUNT);
    ck_assert_uint_le(probe_count, 3 * THREAD_COUNT * LOG_THREAD_COUNT);
    fj_free_range_set(&loop.set);
    EXPECT_OK(fj_pool_destroy(pool));
}

static int wait_in_leaf(size_t, size_t, void *)
{
    return wait_at_barrier(nullptr);
}

TEST(loop_on_real_threads_ends_in_p_log_p_probes)
{
    fj_pool *pool = create_large_pool(FJ_PIN_NONE);
    EXPECT_OK(
        fj_for_each(0, THREAD_COUNT, wait_in_leaf, nullptr, FJ_OPTS(.pool = pool, .grain = 1)));
    ck_assert_uint_ge(probe_count, THREAD_COUNT);
    ck_assert_uint_le(probe_count, 3 * THREAD_COUNT * LOG_THREAD_COUNT);
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(initial_range_depends_on_worker_index_and_not_on_arrival_order)
{
    fj_pool *pool = create_large_pool(FJ_PIN_NONE);
    for (unsigned trial = 0; trial < 20; trial++) {
        unsigned caller = (unsigned)test_below(THREAD_COUNT);
        begin_simulated_loop(pool, THREAD_COUNT, caller);
        /* An odd step visits every worker. */
        size_t step = 2 * test_below(THREAD_COUNT) + 1;
        for (size_t arrival = 1; arrival < THREAD_COUNT; arrival++) {
            unsigned worker = (unsigned)((caller + arrival * step) % THREAD_COUNT);
            const fj_stealable_range *range =
                fj_claim_initial_range(&loop.set, &loop.queues[worker]);
            EXPECT(range && fj_load_range(range).begin == worker + (worker < caller),
                   "worker %u has the wrong range when the caller is worker %u", worker, caller);
        }
        fj_free_range_set(&loop.set);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}

/* A job of 10 ms, whose leaves shrink towards its end. */
TEST(ordered_job_makes_few_claims_for_each_thread)
{
    enum { BLOCK_COUNT = 10'000'000 };
    fj_grain_controller controller = fj_make_grain_controller(1, BLOCK_COUNT);
    fj_allow_for_uneven_cost(&controller, BLOCK_COUNT, THREAD_COUNT);
    fj_allow_for_shared_counter(&controller, 1, BLOCK_COUNT, THREAD_COUNT);
    unsigned claim_count = 0;
    for (size_t claimed_count = 0; claimed_count < BLOCK_COUNT; claim_count++)
        claimed_count += fj_get_ordered_leaf_length(controller.grain, controller.grain,
                                                    BLOCK_COUNT - claimed_count, THREAD_COUNT);
    ck_assert_uint_ge(claim_count, THREAD_COUNT);
    ck_assert_uint_le(claim_count, 2 * THREAD_COUNT);
}

/* ---- The order of victims ---- */

static const struct two_socket_machine {
    const char *topology;
    unsigned cpus_per_cache, cpus_per_node;
} machines[] = {
    {"pack:2 [numa] l3:8 core:16 pu:1", 16, 128},
    {"pack:2 [numa] l3:8 core:8 pu:2", 16, 128},
    {"pack:2 numa:4 l3:2 core:8 pu:2", 16, 32},
    {"pack:2 [numa] l3:1 core:64 pu:2", 128, 128},
};

static struct {
    const struct two_socket_machine *machine;
    fj_pool *pool;
    unsigned thief, victim_count, last_distance;
} steals;

static void create_two_socket_pool(int machine_index)
{
    steals.machine = &machines[machine_index];
    mock_topology(steals.machine->topology, "0-255");
    steals.pool = create_large_pool(FJ_PIN_CORES);
    fj_compute_pin_order(steals.pool);
    steals.thief = (unsigned)test_below(THREAD_COUNT);
}

static void expect_no_nearer_than_last_victim(unsigned victim)
{
    unsigned thief_cpu = (unsigned)fj_get_worker_cpu(steals.pool, steals.thief);
    unsigned victim_cpu = (unsigned)fj_get_worker_cpu(steals.pool, victim);
    unsigned per_cache = steals.machine->cpus_per_cache, per_node = steals.machine->cpus_per_node;
    unsigned distance = (thief_cpu / per_cache != victim_cpu / per_cache) +
                        (thief_cpu / per_node != victim_cpu / per_node);
    EXPECT(distance >= steals.last_distance, "CPU %u stole from CPU %u after a farther one",
           thief_cpu, victim_cpu);
    steals.last_distance = distance;
    steals.victim_count++;
}

static void expect_every_victim_was_visited(void)
{
    ck_assert_uint_eq(steals.victim_count, THREAD_COUNT - 1);
    ck_assert_uint_eq(steals.last_distance, 2);
    EXPECT_OK(fj_pool_destroy(steals.pool));
}

TEST_ROUNDS(ranges_are_stolen_from_nearest_victims_first, COUNT_OF(machines))
{
    create_two_socket_pool(round);
    begin_simulated_loop(steals.pool, THREAD_COUNT, 0);
    for (fj_block_range leaf; claim_leaf(steals.thief, &leaf);)
        if (leaf.begin != steals.thief)
            expect_no_nearer_than_last_victim(leaf.begin);
    fj_free_range_set(&loop.set);
    expect_every_victim_was_visited();
}

static int record_victim(void *victim)
{
    expect_no_nearer_than_last_victim((unsigned)(intptr_t)victim);
    return steals.victim_count == THREAD_COUNT - 1 ? wait_at_barrier(nullptr) : FJ_OK;
}

/* The thief returns when all other workers have forked, and they wait for its last steal. */
static int fork_unless_thief(void *)
{
    unsigned worker = fj_self.worker->index;
    wait_at_barrier(nullptr);
    if (worker == steals.thief)
        return wait_at_barrier(nullptr);
    fj_task task;
    fj_fork(&task, record_victim, INT_TO_POINTER(worker));
    wait_at_barrier(nullptr);
    wait_at_barrier(nullptr);
    return fj_join(&task);
}

TEST_SLOW_ROUNDS(tasks_are_stolen_from_nearest_victims_first, COUNT_OF(machines))
{
    create_two_socket_pool(round);
    run_on_every_worker(steals.pool, fork_unless_thief, nullptr);
    expect_every_victim_was_visited();
}

/* ---- Wake-up chains ----
 *
 * An unparked worker is held until the test releases its generation. So the number of generations
 * is the chain's length when every wake-up takes equally long, whatever the kernel schedules. */

static struct {
    atomic_bool is_enabled, is_held[THREAD_COUNT];
    sem_t releases[THREAD_COUNT];
    atomic_uint held_count, started_count;
} wakeups;

WRAP(fj_park_worker);

bool wrap_fj_park_worker(fj_work_queue *worker)
{
    bool is_unparked = real_fj_park_worker(worker);
    if (wakeups.is_enabled) {
        wakeups.is_held[worker->index] = true;
        wakeups.held_count++;
        sem_wait(&wakeups.releases[worker->index]);
    }
    return is_unparked;
}

static int start_burst_task(void *)
{
    wakeups.started_count++;
    return wait_at_barrier(nullptr);
}

static int start_burst_leaf(size_t, size_t, void *)
{
    return start_burst_task(nullptr);
}

static void *run_loop_burst(void *pool)
{
    EXPECT_OK(
        fj_for_each(0, THREAD_COUNT, start_burst_leaf, nullptr, FJ_OPTS(.pool = pool, .grain = 1)));
    return nullptr;
}

/* A searching worker suppresses signals. That is the worst case: the whole burst wakes only one. */
static void set_searching_worker(fj_pool *pool, bool is_searching)
{
    pool->groups[0].searching_bits = is_searching;
}

static void end_burst(fj_pool *pool, fj_work_kind kind)
{
    set_searching_worker(pool, false);
    fj_signal_work(pool, kind);
    start_burst_task(nullptr);
}

static void *run_spawn_burst(void *pool)
{
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, FJ_OPTS(.pool = pool)));
    set_searching_worker(pool, true);
    for (unsigned index = 1; index < THREAD_COUNT; index++)
        EXPECT_OK(fj_spawn(&scope, start_burst_task, nullptr));
    end_burst(pool, FJ_FORKED_WORK);
    EXPECT_OK(fj_scope_end(&scope));
    return nullptr;
}

static void *run_submission_burst(void *pool)
{
    set_searching_worker(pool, true);
    for (unsigned index = 1; index < THREAD_COUNT; index++)
        EXPECT_OK(fj_submit(pool, nullptr, start_burst_task, nullptr));
    end_burst(pool, FJ_SUBMITTED_WORK);
    return nullptr;
}

/* Whether every worker with a permit is held or in its task. The producer counts as started. */
static bool is_generation_complete(const fj_pool *pool)
{
    unsigned started_count = wakeups.started_count, held_count = wakeups.held_count;
    return started_count == THREAD_COUNT ||
           (started_count != 0 &&
            started_count - 1 + held_count == fj_get_thread_counts(pool).active);
}

static void release_worker(unsigned worker)
{
    wakeups.is_held[worker] = false;
    wakeups.held_count--;
    sem_post(&wakeups.releases[worker]);
}

static unsigned measure_wakeup_chain(void *(*run_burst)(void *pool))
{
    pthread_barrier_init(&barrier, nullptr, THREAD_COUNT);
    fj_pool *pool = CREATE_POOL(.parallelism = THREAD_COUNT, .max_size = THREAD_COUNT,
                                .stack_size = 1 << 20, .keep_alive_ms = UINT_MAX);
    run_on_every_worker(pool, wait_at_barrier, nullptr);
    for (unsigned worker = 0; worker < THREAD_COUNT; worker++)
        sem_init(&wakeups.releases[worker], 0, 0);
    wakeups.is_enabled = true;
    pthread_t producer = start_thread(run_burst, pool);
    WAIT_UNTIL(is_generation_complete(pool));

    unsigned chain_length = 0;
    for (; wakeups.started_count < THREAD_COUNT; chain_length++) {
        unsigned generation[THREAD_COUNT], size = 0;
        for (unsigned worker = 0; worker < THREAD_COUNT; worker++)
            if (wakeups.is_held[worker])
                generation[size++] = worker;
        EXPECT(size != 0, "no worker was unparked after %u tasks started", wakeups.started_count);
        for (unsigned index = 0; index < size; index++) {
            release_worker(generation[index]);
            WAIT_UNTIL(is_generation_complete(pool));
        }
    }
    wakeups.is_enabled = false;
    for (unsigned worker = 0; worker < THREAD_COUNT; worker++)
        sem_post(&wakeups.releases[worker]);
    join_thread(producer);
    EXPECT_OK(fj_pool_destroy(pool));
    return chain_length;
}

TEST(loop_wakes_workers_in_logarithmic_chain)
{
    ck_assert_uint_le(measure_wakeup_chain(run_loop_burst), 2 * LOG_THREAD_COUNT);
}

TEST(spawn_burst_wakes_workers_in_logarithmic_chain)
{
    ck_assert_uint_le(measure_wakeup_chain(run_spawn_burst), 2 * LOG_THREAD_COUNT);
}

TEST(submission_burst_wakes_workers_in_logarithmic_chain)
{
    ck_assert_uint_le(measure_wakeup_chain(run_submission_burst), 2 * LOG_THREAD_COUNT);
}

/* ---- Spare threads ---- */

WRAP(fj_get_brief_join_ns);

/* On a few loaded CPUs any join can outlast the real limit, after which a spare is intended. */
uint64_t wrap_fj_get_brief_join_ns(const fj_pool *)
{
    return FJ_NEVER;
}

/* Leaves sleep, so that every thread gets to steal and to wait in a join. */
static int run_fork_tree(void *depth)
{
    if (!depth) {
        fj_sleep_ns(FJ_MS);
        return FJ_OK;
    }
    void *child_depth = INT_TO_POINTER((intptr_t)depth - 1);
    fj_task task;
    fj_fork(&task, run_fork_tree, child_depth);
    run_fork_tree(child_depth);
    return fj_join(&task);
}

TEST(fork_tree_starts_no_spare_threads)
{
    fj_pool *pool = create_large_pool(FJ_PIN_NONE);
    run_on_every_worker(pool, wait_at_barrier, nullptr);
    EXPECT_OK(run_on_worker(pool, run_fork_tree, INT_TO_POINTER(12)));
    ck_assert_uint_eq(get_stats(pool).size, THREAD_COUNT);
    EXPECT_OK(fj_pool_destroy(pool));
}

/* ---- A scope's counter ---- */

enum { SPAWNS_PER_THREAD = 200 };

/* Each of these increments is matched by one decrement. */
static atomic_uint root_increment_count;
static atomic_uint completed_count;

WRAP(fj_completer_add_pending);
WRAP(fj_tree_enqueue);

void wrap_fj_completer_add_pending(fj_completer *self, size_t count)
{
    root_increment_count += !self->parent_;
    real_fj_completer_add_pending(self, count);
}

void wrap_fj_tree_enqueue(fj_completer *child)
{
    root_increment_count += !child->parent_->parent_;
    real_fj_tree_enqueue(child);
}

static int spawn_children(void *scope)
{
    wait_at_barrier(nullptr);
    for (unsigned index = 0; index < SPAWNS_PER_THREAD; index++)
        EXPECT_OK(fj_spawn(scope, increment_counter, &completed_count));
    return wait_at_barrier(nullptr);
}

TEST(scope_writes_its_root_counter_a_few_times_for_each_thread)
{
    fj_pool *pool = create_large_pool(FJ_PIN_NONE);
    fj_scope scope;
    EXPECT_OK(fj_scope_begin(&scope, FJ_OPTS(.pool = pool)));
    for (unsigned index = 0; index < THREAD_COUNT; index++)
        EXPECT_OK(fj_spawn(&scope, spawn_children, &scope));
    EXPECT_OK(fj_scope_end(&scope));
    ck_assert_uint_eq(completed_count, THREAD_COUNT * SPAWNS_PER_THREAD);
    ck_assert_uint_ge(root_increment_count, THREAD_COUNT);
    ck_assert_uint_le(root_increment_count, 4 * THREAD_COUNT);
    EXPECT_OK(fj_pool_destroy(pool));
}
